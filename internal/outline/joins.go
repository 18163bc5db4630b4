package outline

import (
	"slices"

	"readgate/internal/catalog"
	"readgate/internal/sqlscan"
)

// Join is one SELECT over several sources, as far as that bears on repeated rows.
type Join struct {
	// Tables has an entry for each source, which is zero unless it is a table.
	Tables []catalog.ID
	// Equal has the columns that a condition makes equal in every row.
	Equal [][2]Ref
	// Grouped has the bare columns of GROUP BY.
	Grouped []Ref
	// Narrowed has the columns of any other condition that might leave one row of many.
	Narrowed []Ref
	// Sums has the columns of each sum and average.
	Sums [][]Ref
}

// Ref is a column of one of a join's sources.
type Ref struct {
	Source int // or AnySource
	Column string
}

// AnySource stands for the first source that has the column.
const AnySource = -1

func (r *reader) ref(b *block, name span) Ref {
	ref := Ref{AnySource, r.tokens[name.end-1].Name()}
	if name.end-name.start > 2 {
		qualifier := r.tokens[name.end-3].Lower()
		ref.Source = slices.IndexFunc(b.sources, func(s source) bool { return s.alias == qualifier })
		if ref.Source < 0 {
			ref.Source = len(b.sources) // of an outer query
		}
	}
	return ref
}

func (r *reader) refs(b *block, s span) (refs []Ref) {
	for i := s.start; i < s.end; i++ {
		if end := r.nameEnd(i); end > i {
			refs, i = append(refs, r.ref(b, span{i, end})), end-1
		}
	}
	return refs
}

func (r *reader) has(s span, words ...string) bool {
	return slices.ContainsFunc(r.tokens[s.start:s.end], func(t sqlscan.Token) bool { return t.Is(words...) })
}

func (r *reader) noteJoin(b *block) {
	if len(b.sources) < 2 || b.picksRows {
		return
	}
	join := Join{}
	for _, s := range b.sources {
		join.Tables = append(join.Tables, s.table)
	}
	for _, it := range b.items {
		r.noteSums(b, &join, it.span)
	}
	for _, c := range b.clauses {
		switch keyword := r.tokens.At(c.start - 1); {
		case c.role == Joined && r.tokens[c.start].Is("USING") && c.start+1 < c.end:
			for _, ref := range r.refs(b, span{c.start + 1, r.next(c.start + 1)}) {
				join.Equal = append(join.Equal, [2]Ref{ref, {c.source, ref.Column}})
			}
		case c.role == Joined:
			r.noteConditions(b, &join, span{c.start + 1, c.end})
		case keyword.Is("WHERE", "PREWHERE"):
			r.noteConditions(b, &join, c.span)
		case keyword.Is("HAVING"):
			r.noteSums(b, &join, c.span)
		case c.role == Grouped:
			r.noteGroups(b, &join, c.span)
		}
	}
	r.outline.Joins = append(r.outline.Joins, join)
}

func (r *reader) noteGroups(b *block, join *Join, s span) {
	for _, entry := range r.list(s) {
		entries := []span{entry}
		if it := r.selected(b, entry, Sorted); it != nil {
			entries = []span{it.span}
		} else if r.tokens[entry.start].Is("ALL", "ROLLUP", "CUBE", "GROUPING") {
			join.Sums = nil // the groups are not known
		}
		if r.isBare(entries[0]) {
			join.Grouped = append(join.Grouped, r.ref(b, entries[0]))
		}
	}
}

func (r *reader) noteSums(b *block, join *Join, s span) {
	for i := s.start; i+1 < s.end; i++ {
		if r.tokens[i].Is("(") && r.opensQuery(i) {
			i = r.tokens.Closing(i)
		} else if r.tokens[i].Is("sum", "avg") && r.tokens[i+1].Is("(") {
			argument := span{i + 2, r.tokens.Closing(i + 1)}
			if !r.has(argument, "DISTINCT", "SELECT") && !r.tokens.At(argument.end+1).Is("OVER", "FILTER") {
				join.Sums = append(join.Sums, r.refs(b, argument))
			}
		}
	}
}

func (r *reader) noteConditions(b *block, join *Join, s span) {
	if r.tokens.At(s.start).Is("(") && !r.opensQuery(s.start) && r.next(s.start) >= s.end-1 {
		s = span{s.start + 1, r.tokens.Closing(s.start)}
	}
	alternatives := r.split(s, func(i int) bool { return r.tokens[i].Is("OR") })
	for _, condition := range r.split(s, func(i int) bool { return r.tokens[i].Is("AND") }) {
		if r.tokens[condition.start].Is("AND") {
			condition.start++
		}
		left := span{condition.start, r.nameEnd(condition.start)}
		right := span{left.end + 1, r.nameEnd(left.end + 1)}
		ended := right.end == condition.end ||
			r.tokens.At(right.end).Kind == sqlscan.Word && joinWords[r.tokens[right.end].Lower()]
		refs := r.refs(b, condition)
		isRange := len(refs) == 1 && r.has(condition, "<", ">", "BETWEEN") && !r.has(condition, "SELECT")
		switch {
		case len(alternatives) == 1 && r.isBare(left) && r.tokens.At(left.end).Is("=") && r.isBare(right) && ended:
			join.Equal = append(join.Equal, [2]Ref{r.ref(b, left), r.ref(b, right)})
		case !isRange:
			join.Narrowed = append(join.Narrowed, refs...)
		}
	}
}
