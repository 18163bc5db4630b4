package clickhouse

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// Only system tables that every account may read are used. They show what its
// grants cover.
const (
	systemDatabases = `('system', 'information_schema', 'INFORMATION_SCHEMA')`
	// inSchema takes the parameter schema, which is empty for all.
	inSchema = `(database = {schema:String} OR {schema:String} = '' AND database NOT IN ` + systemDatabases + `)`
	// listedTables leaves out the storage of materialized views.
	listedTables = `FROM system.tables WHERE ` + inSchema + ` AND NOT is_temporary AND NOT startsWith(name, '.inner')`
	oneTable     = `FROM system.tables WHERE database = {schema:String} AND name = {table:String}`
)

func naming(schema, table string) map[string]string {
	return map[string]string{"schema": escaped(schema), "table": escaped(table)}
}

func (db *database) list(ctx context.Context, sql string) ([]string, error) {
	rows, err := query[struct{ Name string }](ctx, db, sql, nil)
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.Name
	}
	return names, err
}

func (db *database) Databases(ctx context.Context) ([]string, error) { return db.Schemas(ctx) }

func (db *database) Schemas(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT name FROM system.databases WHERE name NOT IN `+systemDatabases+` ORDER BY name`)
}

func (db *database) DefaultSchema(ctx context.Context) (string, error) {
	server, err := db.currentProfile(ctx)
	if err != nil {
		return "", err
	}
	return server.database, nil
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT name FROM system.functions ORDER BY name`)
}

func (db *database) Tables(ctx context.Context, schema string) ([]catalog.Summary, error) {
	return query[catalog.Summary](ctx, db, `SELECT database AS schema, name, comment, total_rows AS row_estimate,
		multiIf(engine = 'MaterializedView', 'materialized_view', endsWith(engine, 'View'), 'view', 'table') AS type
		`+listedTables+` ORDER BY database, name`, naming(schema, ""))
}

func (*database) ForeignKeys(context.Context) ([]catalog.FlatKey, error) { return nil, nil }

// tableColumn is a row of system.columns.
type tableColumn struct{ Schema, Table, Name, Type, Kind, Expression, Comment string }

const selectColumns = `SELECT database AS schema, table, name, type, default_kind AS kind, default_expression AS expression, comment
	FROM system.columns `

// computed reports whether the column cannot be written, and * leaves it out.
func (c tableColumn) computed() bool { return c.Kind == "ALIAS" || c.Kind == "MATERIALIZED" }

// definition is what system.tables holds of one table.
type definition struct{ Schema, Name, DDL, Key string }

const selectDefinition = `SELECT database AS schema, name, create_table_query AS ddl, primary_key AS key `

func (db *database) definitionOf(ctx context.Context, table catalog.Summary) (definition, error) {
	rows, err := query[definition](ctx, db, selectDefinition+oneTable, naming(table.Schema, table.Name))
	if err != nil {
		return definition{}, err
	}
	if len(rows) == 0 {
		return definition{}, fault.New(fault.DB, "no such table: %s", table.Name).Because(fault.MissingTable, table.Name)
	}
	return rows[0], nil
}

// DDL drops the database from the table's own name, so that it can be replayed in another.
func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	d, err := db.definitionOf(ctx, table)
	tokens, _ := syntax.Scan(d.DDL) // the tokens before an error are enough
	if dot := slices.IndexFunc(tokens, func(t sqlscan.Token) bool { return t.Is(".") }); dot > 0 && unquote(tokens[dot-1]) == table.Schema {
		d.DDL = d.DDL[:tokens[dot-1].Start] + d.DDL[tokens[dot].End():]
	}
	return d.DDL + ";", err
}

func (db *database) Describe(ctx context.Context, summary catalog.Summary) (*catalog.Table, error) {
	d, err := db.definitionOf(ctx, summary)
	if err != nil {
		return nil, err
	}
	columns, err := query[tableColumn](ctx, db, selectColumns+`WHERE database = {schema:String} AND table = {table:String} ORDER BY position`,
		naming(summary.Schema, summary.Name))
	table := &catalog.Table{Summary: summary, PrimaryKey: expressions(d.Key)}
	if table.Indexes, table.Checks = d.declarations(); len(table.PrimaryKey) > 0 {
		table.Indexes = slices.Insert(table.Indexes, 0, catalog.Index{Name: "PRIMARY", Columns: table.PrimaryKey, Method: "sparse"})
	}
	for _, c := range columns {
		if c.Kind == "EPHEMERAL" { // it exists only during an INSERT
			continue
		}
		column := catalog.Column{Name: c.Name, Type: c.Type, Comment: c.Comment}
		if c.computed() {
			column.Generated = c.Expression
		} else if c.Kind != "" {
			column.Default = &c.Expression
		}
		for t, _ := parseType(c.Type, nil); t != nil; t = t.elements[0] {
			column.Nullable = column.Nullable || t.layout == nullableLayout || t.layout == variantLayout || t.layout == dynamicLayout
			if t.layout == fixedLayout {
				column.Enum = t.names
			}
			if t.layout != nullableLayout && t.layout != dictionaryLayout {
				break
			}
		}
		table.Columns = append(table.Columns, column)
	}
	return table, err
}

// expressions splits a key into names and expressions.
func expressions(key string) (parts []string) {
	text := "(" + key + ")"
	tokens, err := syntax.Scan(text)
	if err != nil {
		return []string{key}
	}
	open := 0
	if tokens[1].Is("(") && tokens.Closing(1) == len(tokens)-2 {
		open = 1
	}
	for _, item := range items(tokens, open) {
		if len(item) == 1 {
			parts = append(parts, unquote(item[0]))
		} else {
			parts = append(parts, textOf(text, item))
		}
	}
	return parts
}

// declarations reads the indexes, projections and constraints in a table's DDL,
// where the server quotes the name of every column.
func (d definition) declarations() (indexes []catalog.Index, checks []catalog.Check) {
	tokens, _ := syntax.Scan(d.DDL)
	open := slices.IndexFunc(tokens, func(t sqlscan.Token) bool { return t.Is("(") })
	if open < 0 {
		return nil, nil
	}
	for _, item := range items(tokens, open) {
		name := unquote(item.At(1))
		method := slices.IndexFunc(item, func(t sqlscan.Token) bool { return t.Depth == 1 && t.Text == "TYPE" })
		switch {
		case item[0].Is("CONSTRAINT") && item.At(2).Is("CHECK"):
			checks = append(checks, catalog.Check{Name: name, SQL: textOf(d.DDL, item[3:])})
		case item[0].Is("INDEX") && method > 2:
			indexes = append(indexes, catalog.Index{Name: name, Columns: expressions(textOf(d.DDL, item[2:method])), Method: item.At(method + 1).Text, Unordered: true})
		case item[0].Is("PROJECTION") && len(item) > 2:
			indexes = append(indexes, catalog.Index{Name: name, Columns: []string{textOf(d.DDL, item[2:])}, Method: "projection", Unordered: true})
		}
	}
	return indexes, checks
}

func (db *database) Parts(ctx context.Context, schema string) ([]catalog.Part, error) {
	columns, err := query[tableColumn](ctx, db, selectColumns+`WHERE `+inSchema+` ORDER BY database, table, position`, naming(schema, ""))
	if err != nil {
		return nil, err
	}
	var parts []catalog.Part
	for _, c := range columns {
		if !strings.HasPrefix(c.Table, ".inner") && c.Kind != "EPHEMERAL" {
			parts = append(parts, catalog.Part{Schema: c.Schema, Table: c.Table, Kind: catalog.KindColumn, Name: c.Name, Type: c.Type, Comment: c.Comment})
		}
	}
	definitions, err := query[definition](ctx, db, selectDefinition+listedTables+
		` AND match(create_table_query, ', (INDEX|CONSTRAINT|PROJECTION) ') ORDER BY database, name`, naming(schema, ""))
	for _, d := range definitions {
		indexes, checks := d.declarations()
		for _, index := range indexes {
			parts = append(parts, catalog.Part{Schema: d.Schema, Table: d.Name, Kind: catalog.KindIndex, Name: index.Name})
		}
		for _, check := range checks {
			parts = append(parts, catalog.Part{Schema: d.Schema, Table: d.Name, Kind: catalog.KindConstraint, Name: check.Name})
		}
	}
	return parts, err
}
