// Package joins finds how tables join: keys that nobody declared, and paths.
package joins

import (
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/lexicon"
)

// Inferred is a foreign key that is not declared.
type Inferred struct {
	catalog.ForeignKey
	Confidence float64
	Evidence   string // with counts, and never a value
}

// Likely is the confidence from which a key is shown without the rows' support.
const Likely = 0.5

// parent is a table's key, to which other columns may refer.
type parent struct {
	table    *catalog.Table
	column   catalog.Column
	named    []string // the stems of the table's name
	entity   []string // those without its decoration
	own      []string // those of the column's name
	declared bool     // as a key; otherwise only its name says so
	primary  bool
}

type inference struct {
	snapshot   *catalog.Snapshot
	vocabulary *lexicon.Vocabulary
	parents    []parent
	// byEnding finds parents by the end of their entity, and of their column's name
	// before any key word. byInitial has the last stems by their first letter.
	byEnding  map[ending][]int
	byTable   map[catalog.ID][]int
	byInitial map[byte][]string
	longer    map[string][]string // by a stem: those that it abbreviates, or that abbreviate it
}

// FromNames proposes keys from names, types and views' joins. It reads no row, and
// leaves out the columns that are masked or already linked.
func FromNames(snapshot *catalog.Snapshot, joined []catalog.ForeignKey) (found []Inferred) {
	in := &inference{
		snapshot: snapshot, vocabulary: lexicon.NewVocabulary(snapshot.AllNames),
		byEnding: map[ending][]int{}, byTable: map[catalog.ID][]int{},
		byInitial: map[byte][]string{}, longer: map[string][]string{},
	}
	for i := range snapshot.Tables {
		in.addParents(&snapshot.Tables[i])
	}
	linked := map[columnID]bool{}
	link := func(key catalog.ForeignKey) {
		for _, column := range key.From.Columns {
			linked[columnID{key.From.Table, column}] = true
		}
	}
	for _, key := range slices.Concat(snapshot.ForeignKeys, snapshot.NotedKeys) {
		link(key)
	}
	for _, key := range joined {
		if !linked[columnID{key.From.Table, key.From.Columns[0]}] {
			found = append(found, Inferred{key, 0.85, "a view joins them"})
			link(key)
		}
	}
	composites := compositeKeys(snapshot)
	for i := range snapshot.Tables {
		table := &snapshot.Tables[i]
		if table.Type == catalog.TypeView {
			continue
		}
		prefix := in.sharedPrefix(table)
		for _, column := range table.Columns {
			if key, ok := in.best(table, column, prefix); ok && !linked[columnID{table.ID, column.Name}] {
				found = append(found, key)
			}
		}
		for _, key := range in.composite(table, composites) {
			if !linked[columnID{table.ID, key.From.Columns[len(key.From.Columns)-1]}] {
				found = append(found, key)
			}
		}
	}
	return withoutMirrors(found)
}

type columnID struct {
	table catalog.ID
	name  string
}

func isUsable(column catalog.Column) bool {
	return !column.Masked && column.Unreadable == "" && family(column.Type) != unlinkable
}

// Links returns the keys that are likely enough to go by. Where a table declares
// keys, its owner would have declared the doubtful ones too.
func Links(snapshot *catalog.Snapshot, inferred []Inferred) (links []catalog.ForeignKey) {
	declares := map[catalog.ID]bool{}
	for _, key := range snapshot.ForeignKeys {
		declares[key.From.Table], declares[key.To.Table] = true, true
	}
	for _, key := range inferred {
		if key.Confidence >= 0.8 || key.Confidence > 0.65 && !declares[key.From.Table] {
			links = append(links, key.ForeignKey)
		}
	}
	return links
}

// sharedPrefix returns the short word that starts the name of each of a table's
// columns, as o does in o_orderkey and o_custkey.
func (in *inference) sharedPrefix(table *catalog.Table) string {
	prefix := ""
	for _, column := range table.Columns {
		first, _, found := strings.Cut(strings.ToLower(column.Name), "_")
		if !found || len(first) > 3 || prefix != "" && first+"_" != prefix || len(table.Columns) < 3 {
			return ""
		}
		prefix = first + "_"
	}
	return prefix
}

// stems returns those of a column's name, or of a path's last two parts.
func (in *inference) stems(name, prefix string) []string {
	parts := strings.Split(name[len(prefix):], ".")
	stems := in.vocabulary.Stems(strings.Join(parts[max(0, len(parts)-2):], " "))
	return slices.DeleteFunc(slices.Clone(stems),
		func(stem string) bool { return lexicon.IsNumber(stem) || stem == "fk" })
}

func (in *inference) addParents(table *catalog.Table) {
	named := in.vocabulary.Stems(table.Name)
	entity, prefix := entityOf(named), in.sharedPrefix(table)
	for i, column := range table.Columns {
		p := parent{table: table, column: column, named: named, entity: entity, own: in.stems(column.Name, prefix)}
		p.primary = slices.Equal(table.PrimaryKey, []string{column.Name})
		p.declared = p.primary || table.IsUniqueOn([]string{column.Name})
		subject, isKey := withoutKeyWords(p.own)
		// Without a declared key, a column may be named as one: id, or the table's name and id.
		namedAsKey := isKey && (len(subject) == 0 && (last(p.own) == "id" || i == 0) ||
			endsAlike(entity, subject) || startsAlike(subject, entity))
		if table.PrimaryKey != nil && (len(subject) < len(entity) || slices.Contains(table.PrimaryKey, column.Name)) {
			namedAsKey = false
		}
		if len(entity) == 0 || len(p.own) == 0 || !isUsable(column) || !p.declared && !namedAsKey ||
			strings.Contains(column.Name, ".") {
			continue
		}
		in.index(entity, table.Schema)
		if len(subject) > 0 && !slices.Equal(subject, entity) {
			in.index(subject, table.Schema)
		}
		in.byTable[table.ID] = append(in.byTable[table.ID], len(in.parents))
		in.parents = append(in.parents, p)
	}
}

// best returns the likeliest key from a column, unless two are as likely.
func (in *inference) best(table *catalog.Table, column catalog.Column, prefix string) (key Inferred, ok bool) {
	c := child{table: table, column: column, stems: in.stems(column.Name, prefix)}
	if len(c.stems) == 0 || !isUsable(column) {
		return key, false
	}
	c.named = in.vocabulary.Stems(table.Name)
	c.entity = entityOf(c.named)
	var chosen *parent
	top, tied := 0.0, false
	for _, i := range in.candidates(c) {
		p := &in.parents[i]
		confidence, evidence := c.refersTo(p)
		if confidence == 0 {
			continue
		}
		switch rank := confidence + c.closeness(p); {
		case rank > top:
			chosen, top, tied = p, rank, false
			key.Confidence, key.Evidence = confidence, evidence
		case rank == top:
			tied = true
		}
	}
	if chosen == nil {
		return key, false
	}
	if tied {
		key.Confidence, key.Evidence = key.Confidence-0.3, key.Evidence+", but another table fits as well"
	}
	key.From = catalog.End{Table: table.ID, Columns: []string{column.Name}}
	key.To = catalog.End{Table: chosen.table.ID, Columns: []string{chosen.column.Name}}
	key.Unique = table.IsUniqueOn(key.From.Columns)
	return key, true
}

// compositeKeys lists the tables whose primary key has several columns, by the last.
func compositeKeys(snapshot *catalog.Snapshot) map[string][]*catalog.Table {
	tables := map[string][]*catalog.Table{}
	for i, table := range snapshot.Tables {
		if len(table.PrimaryKey) > 1 {
			tables[last(table.PrimaryKey)] = append(tables[last(table.PrimaryKey)], &snapshot.Tables[i])
		}
	}
	return tables
}

// composite links a table to one whose whole key it holds, if the key's last column
// is that table's own, as line_no is in order_lines.
func (in *inference) composite(table *catalog.Table, composites map[string][]*catalog.Table) (keys []Inferred) {
	for _, column := range table.Columns {
		subject, _ := withoutKeyWords(in.stems(column.Name, ""))
		for _, other := range composites[column.Name] {
			lacks := func(name string) bool { return table.Column(name) == nil || !isUsable(*table.Column(name)) }
			if other.Schema == table.Schema && len(other.PrimaryKey) != len(table.PrimaryKey) &&
				endsAlike(entityOf(in.vocabulary.Stems(other.Name)), subject) &&
				len(in.byEnding[ending{stem: last(subject)}]) == 0 && !slices.ContainsFunc(other.PrimaryKey, lacks) {
				key := catalog.ForeignKey{
					From: catalog.End{Table: table.ID, Columns: other.PrimaryKey},
					To:   catalog.End{Table: other.ID, Columns: other.PrimaryKey},
				}
				keys = append(keys, Inferred{key, 0.7, "it has every column of the key"})
			}
		}
	}
	return keys
}

// withoutMirrors keeps the likelier of two keys that link the same columns both ways.
func withoutMirrors(keys []Inferred) []Inferred {
	ends := func(end catalog.End) columnID { return columnID{end.Table, strings.Join(end.Columns, ",")} }
	confidence, kept := map[[2]columnID]float64{}, map[[2]columnID]bool{}
	for _, key := range keys {
		confidence[[2]columnID{ends(key.From), ends(key.To)}] = key.Confidence
	}
	return slices.DeleteFunc(keys, func(key Inferred) bool {
		mirror := [2]columnID{ends(key.To), ends(key.From)}
		drop := confidence[mirror] > key.Confidence || kept[mirror]
		kept[[2]columnID{mirror[1], mirror[0]}] = !drop
		return drop
	})
}
