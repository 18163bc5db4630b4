package notes

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
)

// Annotate adds the notes to a snapshot whose list of tables is the caller's own.
// It leaves out each sentence, term and entry for which withheld holds.
func (n *Notes) Annotate(snapshot *catalog.Snapshot, withheld func(text string) bool) {
	snapshot.About, snapshot.Terms = without(n.About, withheld), maps.Clone(n.Terms)
	maps.DeleteFunc(snapshot.Terms, func(term, meaning string) bool { return withheld(term + " " + meaning) })
	for i := range snapshot.Tables {
		table := &snapshot.Tables[i]
		entry, found := n.Tables[plain(table.String())]
		if !found && !withheld(table.Name) { // a bare name may be meant for a hidden namesake
			entry, found = n.Tables[plain(table.Name)]
		}
		if !found {
			continue
		}
		table.Note = without(entry.Note, withheld)
		table.Synonyms = slices.DeleteFunc(slices.Clone(entry.Synonyms), withheld)
		table.Columns = slices.Clone(table.Columns)
		for j, column := range table.Columns {
			table.Columns[j].Note = without(entry.Columns[plain(column.Name)].Note, withheld)
		}
	}
	if len(n.Joins) == 0 {
		return
	}
	tables := byName(snapshot)
	for _, join := range n.Joins {
		if key, found := join.resolve(tables); found {
			snapshot.NotedKeys = append(snapshot.NotedKeys, key)
		}
	}
}

var sentence = regexp.MustCompile(`(?s).+?(?:[.!?]\s+|\n|$)`)

func without(text string, withheld func(string) bool) string {
	if text == "" || !withheld(text) {
		return text
	}
	return strings.TrimSpace(strings.Join(slices.DeleteFunc(sentence.FindAllString(text, -1), withheld), ""))
}

// byName finds a table by either form of its name. A bare one prefers the default schema.
func byName(snapshot *catalog.Snapshot) map[string]*catalog.Table {
	tables := map[string]*catalog.Table{}
	for i, table := range snapshot.Tables {
		tables[plain(table.String())] = &snapshot.Tables[i]
		if tables[plain(table.Name)] == nil || table.Schema == snapshot.DefaultSchema {
			tables[plain(table.Name)] = &snapshot.Tables[i]
		}
	}
	return tables
}

func columnOf(table *catalog.Table, name string) (string, bool) {
	i := slices.IndexFunc(table.Columns, func(column catalog.Column) bool { return plain(column.Name) == name })
	if i < 0 {
		return "", false
	}
	return table.Columns[i].Name, true
}

// find tries each dot as the end of the table's name, since a column may be a path.
func find(tables map[string]*catalog.Table, name string) (*catalog.Table, string) {
	for at := strings.LastIndexByte(name, '.'); at > 0; at = strings.LastIndexByte(name[:at], '.') {
		if table := tables[name[:at]]; table != nil {
			if column, found := columnOf(table, name[at+1:]); found {
				return table, column
			}
		}
	}
	return nil, ""
}

// resolve returns the join as a key from its left side, unless only that side is unique.
func (j Join) resolve(tables map[string]*catalog.Table) (key catalog.ForeignKey, found bool) {
	var from, to *catalog.Table
	for i, pair := range j.pairs {
		left, leftColumn := find(tables, pair[0])
		right, rightColumn := find(tables, pair[1])
		if i == 0 {
			from, to = left, right
		} else if left != from {
			left, leftColumn, right, rightColumn = right, rightColumn, left, leftColumn
		}
		if left == nil || right == nil || left != from || right != to {
			return key, false
		}
		key.From = catalog.End{Table: from.ID, Columns: append(key.From.Columns, leftColumn)}
		key.To = catalog.End{Table: to.ID, Columns: append(key.To.Columns, rightColumn)}
	}
	key.Unique = from.IsUniqueOn(key.From.Columns)
	if key.Unique && !to.IsUniqueOn(key.To.Columns) {
		key.From, key.To, key.Unique = key.To, key.From, false
	}
	return key, true
}

// Unmatched names the entries that match nothing, each with its line.
func (n *Notes) Unmatched(snapshot *catalog.Snapshot) (entries []string) {
	tables, byLine := byName(snapshot), map[int][]string{}
	for name, entry := range n.Tables {
		table := tables[name]
		if table == nil {
			byLine[entry.line] = append(byLine[entry.line], name)
			continue
		}
		for columnName, column := range entry.Columns {
			// A sample may have missed a path.
			if _, found := columnOf(table, columnName); !found && !table.Inferred && len(table.Columns) > 0 {
				byLine[column.line] = append(byLine[column.line], name+"."+columnName)
			}
		}
	}
	for _, join := range n.Joins {
		if _, found := join.resolve(tables); !found {
			byLine[join.line] = append(byLine[join.line], join.pairs[0][0]+" = "+join.pairs[0][1])
		}
	}
	for _, line := range slices.Sorted(maps.Keys(byLine)) {
		for _, name := range slices.Sorted(slices.Values(byLine[line])) {
			entries = append(entries, fmt.Sprintf("%s (line %d)", name, line))
		}
	}
	return entries
}
