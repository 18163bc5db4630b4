package joins

import "slices"

// ending is a name's last stem, perhaps narrowed to a schema, and then to the stem before it.
type ending struct {
	stem           string
	narrowed       int // by how many of the next two fields
	schema, before string
}

// mostRivals is how many parents may share an ending. Among more, a name tells too
// little, and weighing them all for each column would take minutes on a large schema.
const mostRivals = 100

// index files the parent that is about to be added under the endings of a name.
func (in *inference) index(stems []string, schema string) {
	stem, before := last(stems), last(stems[:len(stems)-1])
	if in.byEnding[ending{stem: stem}] == nil {
		in.byInitial[stem[0]] = append(in.byInitial[stem[0]], stem)
	}
	for _, key := range []ending{{stem: stem}, {stem, 1, schema, ""}, {stem, 2, schema, before}} {
		in.byEnding[key] = append(in.byEnding[key], len(in.parents))
	}
}

// endingIn returns the parents whose name ends in a stem. If they are too many it
// keeps to the schema, and then to names that have the same stem before, or none.
func (in *inference) endingIn(stem, before, schema string) (indexes []int) {
	for _, key := range []ending{{stem: stem}, {stem, 1, schema, ""}} {
		if len(in.byEnding[key]) <= mostRivals {
			return in.byEnding[key]
		}
	}
	for _, key := range []ending{{stem, 2, schema, before}, {stem, 2, schema, ""}} {
		if len(in.byEnding[key]) <= mostRivals {
			indexes = append(indexes, in.byEnding[key]...)
		}
	}
	return indexes
}

// candidates returns the parents that a column could mean.
func (in *inference) candidates(c child) (indexes []int) {
	subject, _ := withoutKeyWords(c.stems)
	for i, stem := range subject {
		kin, known := in.longer[stem]
		if !known {
			for _, other := range in.byInitial[stem[0]] {
				if sameWord(stem, other) {
					kin = append(kin, other)
				}
			}
			in.longer[stem] = kin
		}
		if personRoles[stem] {
			kin = append(slices.Clip(kin), people...)
		}
		for _, other := range kin {
			indexes = append(indexes, in.endingIn(other, last(subject[:i]), c.table.Schema)...)
		}
	}
	meansOwnKind := slices.ContainsFunc(c.stems, isSelfRole) || slices.Equal(c.stems, []string{"id"})
	if n := len(c.entity); n > 0 && meansOwnKind {
		indexes = append(indexes, in.endingIn(c.entity[n-1], last(c.entity[:n-1]), c.table.Schema)...)
		indexes = append(indexes, in.byTable[c.table.ID]...)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}
