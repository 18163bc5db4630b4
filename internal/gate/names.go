package gate

import (
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
)

// FindSchema returns a schema's name as the catalog spells it.
func FindSchema(snapshot *catalog.Snapshot, name string) (string, error) {
	if found := named(snapshot.Schemas, name, func(schema *string) string { return *schema }); len(found) == 1 {
		return found[0], nil
	}
	return "", fault.New(fault.InvalidInput, "unknown schema: %s", name).
		WithHint("%s", fault.Suggest("schemas", name, snapshot.Schemas))
}

var unquote = strings.NewReplacer(`"`, "", "`", "", "[", "", "]", "")

// FindTable resolves a name, which may be schema.table, quoted, or in the wrong
// letter case. Without a schema it prefers the default one.
func FindTable(snapshot *catalog.Snapshot, schema, name string) (*catalog.Table, error) {
	schemaOf := func(table *catalog.Table) string { return table.Schema }
	tables := snapshot.Tables
	if schema != "" {
		tables = named(tables, schema, schemaOf)
	}
	var found []catalog.Table
	for _, spelling := range slices.Compact([]string{name, unquote.Replace(name)}) {
		if len(found) == 0 {
			found = named(tables, spelling, func(table *catalog.Table) string { return table.Name })
		}
		if len(found) == 0 {
			found = named(snapshot.Tables, spelling, (*catalog.Table).String)
		}
	}
	if atHome := named(found, snapshot.DefaultSchema, schemaOf); len(atHome) > 0 {
		found = atHome
	}
	switch len(found) {
	case 1:
		return &found[0], nil
	case 0:
		return nil, fault.New(fault.UnknownTable, "%s", name).
			WithHint("%s", suggestTables(name, snapshot.DefaultSchema, snapshot.Tables))
	}
	return nil, fault.New(fault.UnknownTable, "%s is ambiguous", name).
		WithHint("%s", suggestTables(name, snapshot.DefaultSchema, found))
}

// named returns the items called name, or failing that, called so in any case.
func named[T any](items []T, name string, nameOf func(*T) string) []T {
	var exact, folded []T
	for i := range items {
		switch own := nameOf(&items[i]); {
		case own == name:
			exact = append(exact, items[i])
		case strings.EqualFold(own, name):
			folded = append(folded, items[i])
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}
