package postgres

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

var (
	//go:embed sql/catalog.sql
	catalogSQL string
	//go:embed sql/ddl.sql
	ddlSQL string
	//go:embed sql/family.sql
	familySQL string
)

// fragments fills in the pieces of SQL that several of our statements share.
var fragments = strings.NewReplacer(
	"{usable_schema}", `n.nspname !~ '^(pg_|information_schema$|crdb_internal$|_timescaledb_)'
		AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')`,
	"{key_columns}", columnNames("k.conrelid", "k.conkey"),
	"{referenced_columns}", columnNames("k.confrelid", "k.confkey"),
	"{family}", familySQL,
)

// columnNames is the SQL for the names of some columns of a table, in order.
func columnNames(table, numbers string) string {
	return `ARRAY(SELECT (SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = ` + table + ` AND attnum = u.n)
		FROM pg_catalog.unnest(` + numbers + `) WITH ORDINALITY u(n, position) ORDER BY u.position)`
}

// query runs one of our own statements; see [engine.Collect]. Its columns should
// have commonTypes, so an array is best turned into JSON.
func query[T any](ctx context.Context, db *database, sql string, args ...string) ([]T, error) {
	s := statement{sql: fragments.Replace(sql), args: sqlscan.TextArgs(args), own: true}
	return engine.Collect[T](func(sink engine.Sink) error { return db.stream(ctx, s, sink) })
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// arrayOf returns the text of an array parameter.
func arrayOf(items []string) string { return arrayText(sqlscan.TextArgs(items)) }

func arrayText(elements []sqlscan.Arg) string {
	written := slices.Repeat([]string{"NULL"}, len(elements))
	for i, element := range elements {
		if element.Kind != sqlscan.NullArg {
			written[i] = `"` + arrayEscapes.Replace(element.Text) + `"`
		}
	}
	return "{" + strings.Join(written, ",") + "}"
}

func (db *database) Databases(ctx context.Context) ([]string, error) {
	return query[string](ctx, db, `SELECT datname FROM pg_catalog.pg_database
		WHERE datallowconn AND NOT datistemplate AND pg_catalog.has_database_privilege(oid, 'CONNECT') ORDER BY 1`)
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	return query[string](ctx, db,
		`SELECT DISTINCT proname FROM pg_catalog.pg_proc WHERE pg_catalog.pg_function_is_visible(oid)`)
}

// CatalogVersion has none to give. The transaction counters move with every
// write of a row, and a digest of the catalogs has to read them all.
func (*database) CatalogVersion(context.Context) (string, error) { return "", nil }

func (db *database) Catalog(ctx context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	rows, err := query[struct {
		Head  *catalog.Snapshot
		Table *catalog.Table
		Key   *catalog.ForeignKey
	}](ctx, db, catalogSQL, scope.Table.Schema, scope.Table.Name, strconv.FormatBool(!scope.NamesOnly))
	snapshot := new(catalog.Snapshot)
	for _, row := range rows {
		switch {
		case row.Head != nil:
			snapshot.DefaultSchema, snapshot.Schemas = row.Head.DefaultSchema, row.Head.Schemas
		case row.Table != nil:
			snapshot.Tables = append(snapshot.Tables, *row.Table)
		default:
			snapshot.ForeignKeys = append(snapshot.ForeignKeys, *row.Key)
		}
	}
	return snapshot, err
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	statements, err := query[string](ctx, db, ddlSQL, syntax.Qualify(table.Schema, table.Name))
	return strings.Join(statements, ";\n") + ";", err
}
