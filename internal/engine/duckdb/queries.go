//go:build !noduckdb

package duckdb

import "embed"

//go:embed sql
var queries embed.FS

var (
	ownSQL          = query("own")
	tablesSQL       = ownSQL + query("tables")
	columnsSQL      = ownSQL + query("columns")
	indexesSQL      = ownSQL + query("indexes")
	constraintsSQL  = ownSQL + query("constraints")
	createSQL       = ownSQL + query("create")
	entriesSQL      = ownSQL + query("entries")
	storedTablesSQL = query("stored_tables")
)

func query(name string) string {
	text, err := queries.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}
