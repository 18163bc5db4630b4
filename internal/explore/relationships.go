package explore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/gate"
)

// Links is the answer to a question about relationships.
type Links struct {
	Note          string         `json:"note,omitempty"`
	Join          string         `json:"join,omitempty"`
	Relationships []Relationship `json:"relationships"`
}

// Relationship is a foreign key with its cardinality, seen from its own table.
type Relationship struct {
	ForeignKey
	Cardinality string `json:"cardinality"`
}

// Relationships returns the join path from table to another, or else the foreign
// keys of table, or else those of the schema, or else all.
func Relationships(ctx context.Context, s *gate.Session, schema, table, to string) (Links, error) {
	switch {
	case table != "" && to != "":
		return pathBetween(ctx, s, schema, table, to)
	case table != "":
		_, keys, err := s.Table(ctx, schema, table)
		return linksOf(keys), err
	case to != "":
		return Links{}, fault.New(fault.InvalidInput, "to needs table").
			WithHint("Name the table at which the join starts.")
	}
	snapshot, err := s.Catalog(ctx, gate.Recent)
	if err != nil {
		return Links{}, err
	}
	keys := snapshot.ForeignKeys
	if schema != "" {
		schema, err = gate.FindSchema(snapshot, schema)
		keys = slices.DeleteFunc(slices.Clone(keys), func(k catalog.ForeignKey) bool {
			return k.From.Table.Schema != schema
		})
	}
	return linksOf(keys), err
}

func pathBetween(ctx context.Context, s *gate.Session, schema, table, to string) (Links, error) {
	snapshot, err := s.Catalog(ctx, gate.Current)
	if err != nil {
		return Links{}, err
	}
	start, err := gate.FindTable(snapshot, schema, table)
	if err != nil {
		return Links{}, err
	}
	goal, err := gate.FindTable(snapshot, start.Schema, to)
	if err != nil {
		goal, err = gate.FindTable(snapshot, "", to)
	}
	if err != nil {
		return Links{}, err
	}
	path := shortestPath(snapshot.ForeignKeys, start.ID, goal.ID)
	links := linksOf(path)
	if path == nil {
		links.Note = "No foreign keys link these tables. Look for matching columns with search_schema."
	} else {
		links.Join = joinClause(path, start.ID, s.Language().Quote)
	}
	return links, nil
}

func linksOf(keys []catalog.ForeignKey) Links {
	found := make([]Relationship, len(keys))
	for i, key := range keys {
		found[i] = Relationship{foreignKeyOf(key), "many_to_one"}
		if key.Unique {
			found[i].Cardinality = "one_to_one"
		}
	}
	return Links{Relationships: found}
}

// KeysByTable lists each key under both of its tables.
func KeysByTable(keys []catalog.ForeignKey) map[catalog.ID][]catalog.ForeignKey {
	touching := map[catalog.ID][]catalog.ForeignKey{}
	for _, key := range keys {
		for _, id := range slices.Compact([]catalog.ID{key.From.Table, key.To.Table}) {
			touching[id] = append(touching[id], key)
		}
	}
	return touching
}

// ends returns a key's end at the table here, and its other end.
func ends(key catalog.ForeignKey, here catalog.ID) (near, far catalog.End) {
	if key.From.Table == here {
		return key.From, key.To
	}
	return key.To, key.From
}

// shortestPath returns the fewest keys that lead from one table to another, in
// either direction, or nil.
func shortestPath(keys []catalog.ForeignKey, start, goal catalog.ID) (path []catalog.ForeignKey) {
	touching := KeysByTable(keys)
	if start == goal {
		for _, key := range touching[start] {
			if key.From.Table == key.To.Table {
				return []catalog.ForeignKey{key}
			}
		}
		return nil
	}
	// The search starts at the goal, so that following via walks forwards.
	via := map[catalog.ID]catalog.ForeignKey{goal: {}}
	for queue := []catalog.ID{goal}; len(queue) > 0; queue = queue[1:] {
		for _, key := range touching[queue[0]] {
			_, far := ends(key, queue[0])
			if _, seen := via[far.Table]; !seen {
				via[far.Table], queue = key, append(queue, far.Table)
			}
		}
	}
	_, reached := via[start]
	for here := start; reached && here != goal; {
		_, far := ends(via[here], here)
		path, here = append(path, via[here]), far.Table
	}
	return path
}

// joinClause writes the FROM clause that follows a path.
func joinClause(path []catalog.ForeignKey, here catalog.ID, quote func(string) string) string {
	name := func(id catalog.ID) string { return quote(id.Schema) + "." + quote(id.Name) }
	sql := "FROM " + name(here) + " t1"
	for hop, key := range path {
		near, far := ends(key, here)
		var conditions []string
		for i := range min(len(near.Columns), len(far.Columns)) {
			conditions = append(conditions,
				fmt.Sprintf("t%d.%s = t%d.%s", hop+2, quote(far.Columns[i]), hop+1, quote(near.Columns[i])))
		}
		sql += fmt.Sprintf(" JOIN %s t%d ON %s", name(far.Table), hop+2, strings.Join(conditions, " AND "))
		here = far.Table
	}
	return sql
}
