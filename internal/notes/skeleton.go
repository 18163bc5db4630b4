package notes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/catalog"
)

const skeletonHead = `# What you know about this database, and its schema does not say. Empty entries do no harm.
# Units, time zones, rows to leave out: whatever holds for the whole database.
about: ""
# Words that people ask with, such as  net revenue: sum(amount) / 100.0 from payments
terms:
# Links that are not declared, such as  - orders.payer_no = customers.number
joins:
`

// Skeleton writes a file with an entry for each table and column, filled in from
// known, which may be empty. It returns how many tables that knew.
func Skeleton(snapshot *catalog.Snapshot, known *Notes) (text string, filled int) {
	var out strings.Builder
	out.WriteString(skeletonHead)
	tables := byName(snapshot)
	for _, join := range known.Joins {
		if key, found := join.resolve(tables); found {
			fmt.Fprintf(&out, "  - %s\n", quote(fmt.Sprintf("%s.%s = %s.%s",
				key.From.Table, key.From.Columns[0], key.To.Table, key.To.Columns[0])))
		}
	}
	out.WriteString("tables:\n")
	written := map[string]bool{} // names that differ only by case share an entry
	first := func(name string) bool {
		defer func() { written[plain(name)] = true }()
		return !written[plain(name)]
	}
	for _, table := range snapshot.Tables {
		entry, found := known.Tables[plain(table.String())]
		if !found {
			entry, found = known.Tables[plain(table.Name)]
		}
		if !first(table.String()) {
			continue
		}
		if found {
			filled++
		}
		fmt.Fprintf(&out, "  %s:\n    note: %s\n    synonyms: []\n    columns:\n", quote(table.String()),
			quote(entry.Note))
		for _, column := range table.Columns {
			if first(table.String() + "\x00" + column.Name) {
				fmt.Fprintf(&out, "      %s: %s\n", quote(column.Name), quote(entry.Columns[plain(column.Name)].Note))
			}
		}
	}
	return out.String(), filled
}

var bare = regexp.MustCompile(`^[\pL_][\pL\d_.]*$`)

// quote writes text for YAML, which knows all of Go's escapes.
func quote(text string) string {
	if bare.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// dbtNode is a model, a seed, a snapshot, a source or a test in dbt's manifest.json.
type dbtNode struct {
	Kind                            string `json:"resource_type"`
	Schema, Name, Alias, Identifier string
	Description                     string
	Columns                         map[string]struct{ Description string }

	// Of a test.
	Column    string                   `json:"column_name"`
	DependsOn struct{ Nodes []string } `json:"depends_on"`
	Attached  string                   `json:"attached_node"`
	Test      struct {
		Name   string
		Kwargs struct{ Field any }
	} `json:"test_metadata"`
}

func (node dbtNode) table() string { return cmp.Or(node.Alias, node.Identifier, node.Name) }

// FromDBT takes the descriptions and the relationships tests of a dbt manifest.
// Since it may be of another target, a table is known by its bare name too.
func FromDBT(text []byte) (*Notes, error) {
	var manifest struct{ Nodes, Sources map[string]dbtNode }
	if err := json.Unmarshal(text, &manifest); err != nil || manifest.Nodes == nil {
		return nil, errors.New("it is no dbt manifest; name target/manifest.json, which `dbt parse` writes")
	}
	nodes, notes := manifest.Nodes, &Notes{Tables: map[string]Table{}}
	maps.Copy(nodes, manifest.Sources)
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		switch node := nodes[id]; node.Kind {
		case "model", "seed", "snapshot", "source":
			table := Table{Note: strings.TrimSpace(node.Description), Columns: map[string]Column{}}
			for name, column := range node.Columns {
				table.Columns[plain(name)] = Column{Note: strings.TrimSpace(column.Description)}
			}
			notes.Tables[plain(node.Schema+"."+node.table())] = table
			if _, taken := notes.Tables[plain(node.table())]; !taken { // models sort before sources
				notes.Tables[plain(node.table())] = table
			}
		case "test":
			notes.addRelationship(node, nodes)
		}
	}
	return notes, nil
}

func (n *Notes) addRelationship(test dbtNode, nodes map[string]dbtNode) {
	field, _ := test.Test.Kwargs.Field.(string)
	ends := test.DependsOn.Nodes
	if test.Test.Name != "relationships" || len(ends) == 0 {
		return
	}
	// The tested table is the attached one, or for a source the last that it depends on.
	from, to := cmp.Or(test.Attached, ends[len(ends)-1]), ends[0]
	if to == from {
		to = ends[len(ends)-1]
	}
	pair := [2]string{plain(nodes[from].table() + "." + test.Column), plain(nodes[to].table() + "." + field)}
	n.Joins = append(n.Joins, Join{pairs: [][2]string{pair}})
}
