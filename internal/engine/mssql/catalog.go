package mssql

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
)

var (
	//go:embed sql/schemas.sql
	schemasSQL string
	//go:embed sql/tables.sql
	tablesSQL string
	//go:embed sql/details.sql
	detailFields string
	//go:embed sql/foreign_keys.sql
	foreignKeysSQL string
	//go:embed sql/version.sql
	versionSQL string
	//go:embed sql/filtered.sql
	filteredSQL string
	//go:embed sql/routines.sql
	routinesSQL string
)

var errIncomplete = fault.New(fault.DB, "the catalog gave an incomplete answer").
	WithHint("Try again; SQL Server 2016 or later is needed.")

// query runs one of our own statements.
func query[T any](ctx context.Context, db *database, sql string, args ...any) ([]T, error) {
	return engine.Collect[T](func(sink engine.Sink) error {
		return db.execute(ctx, batch{sql: sql, args: engine.Positional(args), sink: sink})
	})
}

// onlyRow takes the result of a statement that always gives one row.
func onlyRow[T any](rows []T, err error) (row T, _ error) {
	if len(rows) == 0 {
		return row, cmp.Or(err, error(errIncomplete))
	}
	return rows[0], err
}

// flag is the SQL for a condition as a bit.
func flag(condition string) string {
	return "CAST(CASE WHEN " + condition + " THEN 1 ELSE 0 END AS bit)"
}

func (db *database) Databases(ctx context.Context) ([]string, error) {
	return query[string](ctx, db, `SELECT name FROM sys.databases
		WHERE name = DB_NAME() OR database_id > 4 AND HAS_DBACCESS(name) = 1 ORDER BY name`)
}

// commonFunctions stands in for the built-in ones, which no catalog lists.
const commonFunctions = `abs avg cast ceiling charindex choose coalesce concat concat_ws convert count count_big dateadd datediff
	datefromparts datename datepart datetrunc day dense_rank eomonth first_value floor format getdate getutcdate iif isnull
	json_query json_value lag last_value lead left len log lower ltrim max min month ntile nullif patindex percentile_cont power
	rank replace replicate reverse right round row_number rtrim sqrt stdev string_agg string_split stuff substring sum
	sysdatetime trim try_cast try_convert upper year`

func (db *database) Functions(ctx context.Context) ([]string, error) {
	own, err := query[string](ctx, db, `SELECT SCHEMA_NAME(schema_id) + N'.' + name AS name FROM sys.objects
		WHERE type IN ('FN', 'IF', 'TF') AND is_ms_shipped = 0`)
	return append(strings.Fields(commonFunctions), own...), err
}

func (db *database) CatalogVersion(ctx context.Context) (string, error) {
	return onlyRow(query[string](ctx, db, versionSQL))
}

func (db *database) Catalog(ctx context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	home, err := onlyRow(query[struct {
		DefaultSchema string
		Schemas       []struct{ Name string }
	}](ctx, db, schemasSQL, db.settings.DefaultSchema))
	if err != nil {
		return nil, err
	}
	snapshot := &catalog.Snapshot{DefaultSchema: home.DefaultSchema}
	for _, schema := range home.Schemas {
		snapshot.Schemas = append(snapshot.Schemas, schema.Name)
	}
	tables, err := db.structures(ctx, scope.Table, engine.When(!scope.NamesOnly, detailFields))
	for _, table := range tables {
		snapshot.Tables = append(snapshot.Tables, table.neutral())
	}
	if err != nil || scope.NamesOnly {
		return snapshot, err
	}
	keys, err := within[foreignKey](ctx, db, foreignKeysSQL, scope.Table, "k.parent_object_id, k.referenced_object_id")
	for _, key := range slices.DeleteFunc(keys, func(k foreignKey) bool { return k.ToTable == "" }) {
		snapshot.ForeignKeys = append(snapshot.ForeignKeys, key.neutral())
	}
	if err == nil && scope == (catalog.Scope{}) {
		snapshot.Routines, err = query[catalog.Routine](ctx, db, routinesSQL)
	}
	return snapshot, err
}

// structures reads one table, or all for the zero ID, with more fields than a summary's if any are given.
func (db *database) structures(ctx context.Context, table catalog.ID, fields string) ([]structure, error) {
	return within[structure](ctx, db, strings.Replace(tablesSQL, "/*FIELDS*/", fields, 1), table, "o.object_id")
}

// within runs sql, and if a table is given keeps the rows that have its object ID in one of the columns.
func within[T any](ctx context.Context, db *database, sql string, table catalog.ID, columns string) ([]T, error) {
	if table == (catalog.ID{}) {
		return query[T](ctx, db, sql)
	}
	sql = strings.Replace(sql, "/*CONDITION*/", "AND OBJECT_ID(@p1) IN ("+columns+")", 1)
	return query[T](ctx, db, sql, syntax.Qualify(table.Schema, table.Name))
}
