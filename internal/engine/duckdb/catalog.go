//go:build !noduckdb

package duckdb

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

const mainSchema = "main"

func (db *database) Databases(ctx context.Context) ([]string, error) {
	return fetch[string](ctx, db, "SELECT database_name FROM duckdb_databases() WHERE NOT internal ORDER BY 1")
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	return fetch[string](ctx, db,
		"SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type <> 'pragma' ORDER BY 1")
}

// macro is a function that the database defines.
type macro struct{ Schema, Name string }

// macros is slow to read, so the answer is kept while the file is open: its lock
// keeps it from changing.
func (db *database) macros(ctx context.Context) ([]macro, error) {
	if db.instance != nil && db.instance.macros != nil {
		return *db.instance.macros, nil
	}
	macros, err := fetch[macro](ctx, db,
		"SELECT schema_name AS schema, function_name AS name FROM duckdb_functions() WHERE NOT internal")
	if err == nil && !db.remote {
		db.instance.macros = &macros
	}
	return macros, err
}

// CatalogVersion goes by the file and its log, so it takes no lock.
func (db *database) CatalogVersion(context.Context) (version string, err error) {
	switch {
	case db.remote:
		return "", nil
	case db.config.File == "":
		return inMemory, nil
	}
	for _, path := range []string{db.config.File, db.config.File + ".wal"} {
		if info, err := os.Stat(path); err == nil {
			version += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return version, nil
}

// Catalog cuts one table out of the whole, which it keeps: DuckDB's catalog
// functions go through every table, whatever the filter.
func (db *database) Catalog(ctx context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	version, _ := db.CatalogVersion(ctx)
	if version != "" && version == db.snapshotVersion {
		return cut(db.snapshot, scope), nil
	}
	b, err := db.loadNames(ctx)
	if err != nil {
		return nil, err
	}
	if !scope.NamesOnly {
		if err := db.loadDetails(ctx, b); err != nil {
			return nil, err
		}
		db.snapshot, db.snapshotVersion = &b.Snapshot, version
	}
	return cut(&b.Snapshot, scope), nil
}

// cut returns the part of a snapshot that scope asks for.
func cut(whole *catalog.Snapshot, scope catalog.Scope) *catalog.Snapshot {
	part := &catalog.Snapshot{DefaultSchema: whole.DefaultSchema, Schemas: whole.Schemas}
	wanted := func(id catalog.ID) bool { return scope.Table == catalog.ID{} || id == scope.Table }
	for i := range whole.Tables {
		switch table := &whole.Tables[i]; {
		case !wanted(table.ID):
		case scope.NamesOnly:
			part.Tables = append(part.Tables, catalog.Table{Summary: table.Summary})
		default:
			part.Tables = append(part.Tables, *table)
		}
	}
	for _, key := range whole.ForeignKeys {
		if !scope.NamesOnly && (wanted(key.From.Table) || wanted(key.To.Table)) {
			part.ForeignKeys = append(part.ForeignKeys, key)
		}
	}
	return part
}

func (db *database) loadNames(ctx context.Context) (*catalog.Builder, error) {
	schemas, err := fetch[string](ctx, db, ownSQL+"SELECT schema_name FROM own_schemas ORDER BY 1")
	if err != nil {
		return nil, err
	}
	b := &catalog.Builder{Snapshot: catalog.Snapshot{Schemas: schemas, DefaultSchema: mainSchema}}
	for _, schema := range schemas {
		if strings.EqualFold(schema, db.config.DefaultSchema) {
			b.DefaultSchema = schema
		}
	}
	tables, err := fetch[catalog.Summary](ctx, db, tablesSQL)
	for _, table := range tables {
		b.Add(table)
	}
	return b, err
}

// owner is the table that a row of the catalog belongs to.
type owner struct{ Schema, Table string }

func (o owner) id() catalog.ID { return catalog.ID{Schema: o.Schema, Name: o.Table} }

type (
	columnRow struct {
		owner
		catalog.Column
	}
	indexRow struct {
		owner
		Name, SQL, Comment string
		Unique             bool
	}
	constraintRow struct {
		owner
		Name, Kind, Expression, Target string
		Columns, TargetColumns         []string
	}
)

func (db *database) loadDetails(ctx context.Context, b *catalog.Builder) error {
	columns, err := fetch[columnRow](ctx, db, columnsSQL, "", "")
	if err != nil {
		return err
	}
	for _, column := range columns {
		table := b.Table(column.id())
		table.Columns = append(table.Columns, withEnum(column.Column))
	}
	indexes, err := fetch[indexRow](ctx, db, indexesSQL, "", "")
	if err != nil {
		return err
	}
	for _, x := range indexes {
		*b.Table(x.id()).Index(x.Name) = catalog.Index{
			Name: x.Name, Columns: x.keys(), Unique: x.Unique, Comment: x.Comment, Unordered: true,
		}
	}
	constraints, err := fetch[constraintRow](ctx, db, constraintsSQL)
	for _, constraint := range constraints {
		constraint.addTo(b)
	}
	for i, key := range b.ForeignKeys {
		b.ForeignKeys[i].Unique = isUnique(b.Table(key.From.Table), key.From.Columns)
	}
	return err
}

func (c constraintRow) addTo(b *catalog.Builder) {
	table := b.Table(c.id())
	table.Constraints = append(table.Constraints, catalog.Constraint{Name: c.Name})
	switch c.Kind {
	case "PRIMARY KEY":
		table.PrimaryKey = c.Columns
	case "UNIQUE":
		table.Uniques = append(table.Uniques, catalog.Unique{Name: c.Name, Columns: c.Columns})
	case "CHECK":
		table.Checks = append(table.Checks, catalog.Check{Name: c.Name, SQL: c.Expression})
	case "FOREIGN KEY":
		from := catalog.End{Table: c.id(), Columns: c.Columns}
		to := catalog.End{Table: catalog.ID{Schema: c.Schema, Name: c.Target}, Columns: c.TargetColumns}
		b.ForeignKeys = append(b.ForeignKeys, catalog.ForeignKey{Name: c.Name, From: from, To: to})
	}
}

// isUnique reports whether columns hold the whole of one of the table's unique keys.
func isUnique(table *catalog.Table, columns []string) bool {
	outside := func(name string) bool { return !slices.Contains(columns, name) }
	covered := func(key []string) bool { return len(key) > 0 && !slices.ContainsFunc(key, outside) }
	return covered(table.PrimaryKey) ||
		slices.ContainsFunc(table.Uniques, func(u catalog.Unique) bool { return covered(u.Columns) }) ||
		slices.ContainsFunc(table.Indexes, func(x catalog.Index) bool { return x.Unique && covered(x.Columns) })
}

// withEnum moves an ENUM's labels out of the column's type.
func withEnum(column catalog.Column) catalog.Column {
	if !strings.HasPrefix(column.Type, "ENUM(") {
		return column
	}
	tokens, _ := syntax.Scan(column.Type) // DuckDB wrote it
	for _, token := range tokens {
		if token.Kind == sqlscan.String {
			column.Enum = append(column.Enum, token.Name())
		}
	}
	column.Type = "ENUM" + column.Type[tokens.At(tokens.Closing(1)).End():]
	return column
}

// keys returns the names and expressions in the index's definition.
func (x indexRow) keys() (keys []string) {
	tokens, _ := syntax.Scan(x.SQL) // DuckDB wrote it
	opening := slices.IndexFunc(tokens, func(t sqlscan.Token) bool { return t.Is("(") })
	if opening < 0 {
		return nil
	}
	for i, start, end := opening+1, opening+1, tokens.Closing(opening); i <= end && i < len(tokens); i++ {
		switch {
		case i < end && (tokens[i].Depth > 1 || !tokens[i].Is(",")):
			continue
		case i == start+1:
			keys = append(keys, tokens[start].Name())
		default:
			keys = append(keys, x.SQL[tokens[start].Start:tokens[i].Start])
		}
		start = i + 1
	}
	return keys
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	statements, err := fetch[string](ctx, db, createSQL, table.Schema, table.Name)
	if err != nil {
		return "", err
	}
	if len(statements) == 0 {
		return "", fault.New(fault.UnknownTable, "%s", table.Name)
	}
	if table.Schema != mainSchema {
		statements = slices.Insert(statements, 0, "CREATE SCHEMA IF NOT EXISTS "+syntax.Quote(table.Schema)+";")
	}
	columns, err := fetch[columnRow](ctx, db, columnsSQL, table.Schema, table.Name)
	if err != nil {
		return "", err
	}
	comment := func(object, text string) {
		if text != "" {
			statements = append(statements, "COMMENT ON "+object+" IS "+syntax.Literal(text)+";")
		}
	}
	name := syntax.Qualify(table.Schema, table.Name)
	comment(strings.ToUpper(table.Type)+" "+name, table.Comment)
	for _, column := range columns {
		comment("COLUMN "+name+"."+syntax.Quote(column.Name), column.Comment)
	}
	// Last, because DuckDB alters no table that an index depends on.
	indexes, err := fetch[indexRow](ctx, db, indexesSQL, table.Schema, table.Name)
	for _, x := range indexes {
		statements = append(statements, x.SQL)
		comment("INDEX "+syntax.Qualify(table.Schema, x.Name), x.Comment)
	}
	return strings.Join(statements, "\n"), err
}
