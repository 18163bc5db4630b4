//go:build !noduckdb

package duckdb

import "strings"

// The policy traces a view by its tokens, which friendly SQL would mislead. So it is
// given a plain query that has the same tables, aliases and columns as DuckDB's tree.

// noteColumns records how the node takes columns from its tables.
func (t *tree) noteColumns(n node) {
	class, kind := n.text("class"), n.text("type")
	switch {
	case class == "COLUMN_REF":
		t.columns = append(t.columns, quotePath(n.texts("column_names")))
	case class == "FUNCTION" && len(n.path()) > 1: // p.email.lower() is a call with a column for its schema
		t.columns = append(t.columns, quotePath(n.path()))
	case class == "STAR" && n.text("relation_name") != "" && n["expr"] == nil:
		t.columns = append(t.columns, syntax.Quote(n.text("relation_name"))+".*")
	case class == "STAR", class == "POSITIONAL_REFERENCE", kind == "PIVOT", kind == "SHOW_REF",
		kind == "BASE_TABLE" && n["column_name_alias"] != nil,
		kind == "JOIN" && (n.text("ref_type") == "NATURAL" || n.text("alias") != "" || n["column_name_alias"] != nil):
		t.columns = append(t.columns, "*")
	}
	for _, name := range n.texts("using_columns") {
		t.columns = append(t.columns, syntax.Quote(name))
	}
}

// plainView writes that query.
func (t *tree) plainView() string {
	items := append([]string{"1"}, t.columns...)
	for _, table := range t.tables {
		alias := ""
		if table.alias != "" {
			alias = " AS " + syntax.Quote(table.alias)
		}
		items = append(items, "(SELECT 1 FROM "+table.quoted()+alias+")")
	}
	return "SELECT " + strings.Join(items, ", ")
}
