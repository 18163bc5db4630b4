//go:build !noduckdb

package duckdb

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

const (
	mainSchema = "main"
	// ownSchemas leaves out the schemas inside other schemas, which two names
	// cannot address.
	ownSchemas = `duckdb_schemas() WHERE database_name = current_database() AND parent_schema IS NULL
		AND schema_name NOT IN ('information_schema', 'pg_catalog')`
	isOwn = `schema_oid IN (SELECT oid FROM ` + ownSchemas + `)`
	// inSchema takes a schema or an empty name, and ofTable a schema and a table.
	inSchema = isOwn + ` AND $1 IN ('', schema_name)`
	ofTable  = isOwn + ` AND schema_name = $1 AND table_name = $2`

	tablesAndViews = `(SELECT database_name, schema_oid, schema_name, table_oid, table_name, 'table' AS kind, estimated_size, comment, internal, sql
		FROM duckdb_tables() UNION ALL
		SELECT database_name, schema_oid, schema_name, view_oid, view_name, 'view', NULL, comment, internal, sql FROM duckdb_views())`
)

func (db *database) Databases(ctx context.Context) ([]string, error) {
	return fetch[string](ctx, db, "SELECT database_name FROM duckdb_databases() WHERE NOT internal ORDER BY 1")
}

func (db *database) Schemas(ctx context.Context) ([]string, error) {
	return fetch[string](ctx, db, "SELECT schema_name FROM "+ownSchemas+" ORDER BY 1")
}

func (db *database) DefaultSchema(ctx context.Context) (string, error) {
	if db.settings.DefaultSchema == "" {
		return mainSchema, nil
	}
	spellings, err := fetch[string](ctx, db, "SELECT schema_name FROM "+ownSchemas+" AND lower(schema_name) = lower(current_schema())")
	return append(spellings, db.settings.DefaultSchema)[0], err
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	return fetch[string](ctx, db, "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type <> 'pragma' ORDER BY 1")
}

// macro is a function that the database defines.
type macro struct{ Schema, Name string }

// macros is slow to read, so the answer is kept while the file is open: its lock
// keeps it from changing.
func (db *database) macros(ctx context.Context) ([]macro, error) {
	opened, err := db.acquire()
	if err != nil {
		return nil, err
	}
	defer db.release(opened, false)
	if known := opened.macros.Load(); known != nil {
		return *known, nil
	}
	macros, err := fetch[macro](ctx, db, "SELECT {schema: schema_name, name: function_name} FROM duckdb_functions() WHERE NOT internal")
	if err == nil && !db.remote {
		opened.macros.Store(&macros)
	}
	return macros, err
}

func (db *database) Tables(ctx context.Context, schema string) ([]catalog.Summary, error) {
	return fetch[catalog.Summary](ctx, db, `SELECT {schema: schema_name, name: table_name, type: kind, row_estimate: estimated_size, comment: comment}
		FROM `+tablesAndViews+` WHERE NOT internal AND `+inSchema+` ORDER BY schema_name, table_name`, schema)
}

func (db *database) columns(ctx context.Context, table catalog.Summary) ([]catalog.Column, error) {
	columns, err := fetch[catalog.Column](ctx, db, `SELECT {name: column_name, type: data_type, nullable: is_nullable, comment: comment,
			"default": CASE WHEN NOT is_generated THEN column_default END, generated: generation_expression}
		FROM duckdb_columns() WHERE `+ofTable+` ORDER BY column_index`, table.Schema, table.Name)
	for i, column := range columns {
		if tokens, _ := syntax.Scan(column.Type); tokens.Match(0, "ENUM", "(") {
			for _, token := range tokens {
				if token.Kind == sqlscan.String {
					columns[i].Enum = append(columns[i].Enum, token.Name())
				}
			}
			columns[i].Type = "ENUM" + column.Type[tokens.At(tokens.Closing(1)).End():]
		}
	}
	return columns, err
}

type index struct {
	Name, SQL, Comment string
	Unique             bool
}

func (db *database) indexes(ctx context.Context, table catalog.Summary) ([]index, error) {
	return fetch[index](ctx, db, `SELECT {name: index_name, sql: sql, comment: comment, "unique": is_unique}
		FROM duckdb_indexes() WHERE `+ofTable+` ORDER BY index_name`, table.Schema, table.Name)
}

// keys returns the names and expressions in the index's definition.
func (x index) keys() (keys []string) {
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

func (db *database) Describe(ctx context.Context, summary catalog.Summary) (*catalog.Table, error) {
	columns, err := db.columns(ctx, summary)
	if err != nil {
		return nil, err
	}
	constraints, err := fetch[struct {
		Name, Kind, Expression string
		Columns                []string
	}](ctx, db, `SELECT {name: constraint_name, kind: constraint_type, expression: expression, columns: constraint_column_names}
		FROM duckdb_constraints() WHERE `+ofTable+` ORDER BY constraint_index`, summary.Schema, summary.Name)
	if err != nil {
		return nil, err
	}
	table := &catalog.Table{Summary: summary, Columns: columns}
	for _, c := range constraints {
		switch c.Kind {
		case "PRIMARY KEY":
			table.PrimaryKey = c.Columns
		case "UNIQUE":
			table.Uniques = append(table.Uniques, catalog.Unique{Name: c.Name, Columns: c.Columns})
		case "CHECK":
			table.Checks = append(table.Checks, catalog.Check{Name: c.Name, SQL: c.Expression})
		}
	}
	indexes, err := db.indexes(ctx, summary)
	for _, x := range indexes {
		table.Indexes = append(table.Indexes, catalog.Index{Name: x.Name, Columns: x.keys(), Unique: x.Unique, Unordered: true})
	}
	return table, err
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	statements, err := fetch[string](ctx, db, `WITH own AS (SELECT sql FROM `+tablesAndViews+` WHERE `+ofTable+`)
		SELECT sql FROM (
			SELECT 1 AS step, s.sql FROM duckdb_sequences() s, own WHERE `+isOwn+` AND EXISTS (
				FROM unnest(regexp_extract_all(lower(own.sql), 'nextval\(''(?:[^'']*\.)?"?([^''."]+)"?''', 1)) used(name)
				WHERE name = lower(sequence_name))
			UNION ALL SELECT 2, sql FROM own)
		ORDER BY step, sql`, table.Schema, table.Name)
	if err != nil {
		return "", err
	}
	if len(statements) == 0 {
		return "", fault.New(fault.UnknownTable, "%s", table.Name)
	}
	if table.Schema != mainSchema {
		statements = slices.Insert(statements, 0, "CREATE SCHEMA IF NOT EXISTS "+syntax.Quote(table.Schema)+";")
	}
	columns, err := db.columns(ctx, table)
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
	indexes, err := db.indexes(ctx, table)
	for _, x := range indexes {
		statements = append(statements, x.SQL)
		comment("INDEX "+syntax.Qualify(table.Schema, x.Name), x.Comment)
	}
	return strings.Join(statements, "\n"), err
}

// ForeignKeys relies on DuckDB allowing none across schemas.
func (db *database) ForeignKeys(ctx context.Context) ([]catalog.FlatKey, error) {
	rows, err := fetch[struct {
		catalog.FlatKey
		Covered bool
	}](ctx, db, `WITH c AS MATERIALIZED (FROM duckdb_constraints() WHERE `+isOwn+`),
		uniques AS (
			SELECT table_oid, constraint_column_names AS names FROM c WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE')
			UNION ALL SELECT table_oid, list_transform(TRY_CAST(expressions AS VARCHAR[]), lambda e: trim(e, '"')) FROM duckdb_indexes() WHERE is_unique)
		SELECT {name: constraint_name, schema: c.schema_name, "table": c.table_name, columns: constraint_column_names,
			"references": {schema: c.schema_name, "table": coalesce(t.table_name, referenced_table), columns: referenced_column_names},
			covered: EXISTS (FROM uniques u WHERE u.table_oid = c.table_oid AND list_has_all(c.constraint_column_names, u.names))}
		FROM c LEFT JOIN duckdb_tables() t ON t.schema_oid = c.schema_oid AND lower(t.table_name) = lower(referenced_table)
		WHERE constraint_type = 'FOREIGN KEY' ORDER BY c.schema_name, c.table_name, constraint_index`)
	keys := make([]catalog.FlatKey, len(rows))
	for i, row := range rows {
		keys[i], keys[i].Unique = row.FlatKey, row.Covered
	}
	return keys, err
}

func (db *database) Parts(ctx context.Context, schema string) ([]catalog.Part, error) {
	return fetch[catalog.Part](ctx, db, `SELECT {schema: schema_name, "table": table_name, kind: kind, name: name, type: type, comment: comment} FROM (
			SELECT schema_oid, schema_name, table_name, 'column' AS kind, column_name AS name, comment, column_index AS place,
				regexp_replace(data_type, '^ENUM\(.*\)', 'ENUM', 's') AS type FROM duckdb_columns() WHERE NOT internal
			UNION ALL SELECT schema_oid, schema_name, table_name, 'constraint', constraint_name, NULL, constraint_index, NULL
				FROM duckdb_constraints() WHERE constraint_type <> 'NOT NULL'
			UNION ALL SELECT schema_oid, schema_name, table_name, 'index', index_name, comment, index_oid, NULL FROM duckdb_indexes())
		WHERE `+inSchema+` ORDER BY schema_name, table_name, kind, place`, schema)
}
