package mysql

import (
	"context"
	"database/sql/driver"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

// query runs one of our own statements, under an empty sql_mode. Each field of
// T, a string or a *string, takes the column of its name, underscores aside.
// Joins are left to the caller, since MariaDB runs them on the catalog in
// quadratic time.
func query[T any](ctx context.Context, db *database, sql string, args ...any) ([]T, error) {
	return collect[T](ctx, db, statement{sql: sql, args: args})
}

func collect[T any](ctx context.Context, db *database, s statement) (rows []T, err error) {
	var fields [][]int
	s.columns = func(columns []engine.Column) {
		for _, column := range columns {
			name := strings.NewReplacer("_", "", " ", "").Replace(column.Name)
			field, _ := reflect.TypeFor[T]().FieldByNameFunc(func(own string) bool { return strings.EqualFold(own, name) })
			fields = append(fields, field.Index)
		}
	}
	s.row = func(cells []driver.Value) error {
		rows = append(rows, *new(T))
		row := reflect.ValueOf(&rows[len(rows)-1]).Elem()
		for i, cell := range cells {
			if fields[i] == nil || cell == nil {
				continue
			}
			if field := row.FieldByIndex(fields[i]); field.Kind() == reflect.Pointer {
				field.Set(reflect.ValueOf(new(text(cell))))
			} else {
				field.SetString(text(cell))
			}
		}
		return nil
	}
	err = db.execute(ctx, s)
	return rows, err
}

// list runs one of our own statements, and returns its first column.
func (db *database) list(ctx context.Context, sql string) (values []string, err error) {
	err = db.execute(ctx, statement{sql: sql, row: func(cells []driver.Value) error {
		values = append(values, text(cells[0]))
		return nil
	}})
	return values, err
}

var systemSchemas = []string{"information_schema", "performance_schema", "mysql", "sys"}

// inSchema is the condition that column is schema, or if that is empty, any but
// the system's.
func inSchema(column, schema string) string {
	if schema != "" {
		return column + " = " + plainSyntax.Literal(schema)
	}
	return column + " NOT IN ('" + strings.Join(systemSchemas, "', '") + "')"
}

// ofTable is the condition for one table. MariaDB opens only that table when
// the names are literals.
func ofTable(schema, name string) string {
	return inSchema("table_schema", schema) + " AND table_name = " + plainSyntax.Literal(name)
}

// Databases are what MySQL also calls schemas.
func (db *database) Databases(ctx context.Context) ([]string, error) { return db.Schemas(ctx) }

func (db *database) Schemas(ctx context.Context) ([]string, error) {
	return db.list(ctx, "SELECT schema_name FROM information_schema.schemata WHERE "+inSchema("schema_name", "")+" ORDER BY 1")
}

func (db *database) DefaultSchema(ctx context.Context) (string, error) {
	current, err := db.list(ctx, "SELECT DATABASE()")
	return strings.Join(current, ""), err
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	names, err := db.list(ctx, "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND routine_schema = DATABASE()")
	return append(names, slices.Sorted(maps.Keys(everyday))...), err
}

// tableID is how the catalog's views name a table.
type tableID struct{ TableSchema, TableName string }

func (db *database) Tables(ctx context.Context, schema string) ([]catalog.Summary, error) {
	rows, err := query[struct {
		tableID
		TableType, TableComment, CreateOptions string
		TableRows                              *string
	}](ctx, db, `SELECT table_schema, table_name, table_type, table_comment, create_options, table_rows FROM information_schema.tables
		WHERE table_type NOT IN ('SEQUENCE', 'TEMPORARY') AND `+inSchema("table_schema", schema)+" ORDER BY 1, 2")
	if err != nil {
		return nil, err
	}
	var partitions map[tableID]int
	tables := make([]catalog.Summary, len(rows))
	for i, row := range rows {
		tables[i] = catalog.Summary{ID: catalog.ID{Schema: row.TableSchema, Name: row.TableName}, Type: catalog.TypeView}
		if strings.HasSuffix(row.TableType, "VIEW") {
			continue
		}
		if partitions == nil && strings.Contains(row.CreateOptions, "partitioned") {
			if partitions, err = db.partitions(ctx, schema); err != nil {
				return nil, err
			}
		}
		tables[i].Type, tables[i].Comment, tables[i].Partitions = catalog.TypeTable, row.TableComment, partitions[row.tableID]
		if row.TableRows != nil {
			tables[i].RowEstimate = new(int64(integer(*row.TableRows)))
		}
	}
	return tables, nil
}

func (db *database) partitions(ctx context.Context, schema string) (map[tableID]int, error) {
	rows, err := query[tableID](ctx, db, `SELECT table_schema, table_name FROM information_schema.partitions
		WHERE partition_name IS NOT NULL AND coalesce(subpartition_ordinal_position, 1) = 1 AND `+inSchema("table_schema", schema))
	counts := map[tableID]int{}
	for _, table := range rows {
		counts[table]++
	}
	return counts, err
}

type columnRow struct {
	tableID
	ColumnName, DataType, ColumnType, IsNullable, Extra, ColumnComment string
	GenerationExpression, CharacterSetName, CollationName              string
	ColumnDefault                                                      *string
}

// indexRow is one column of an index. MySQL alone has Expression and IsVisible,
// and MariaDB alone has Ignored.
type indexRow struct {
	tableID
	IndexName, NonUnique, SeqInIndex, ColumnName, Expression, Collation, IndexType, IsVisible, Ignored string
}

// columnsAndIndexes drops namesakes in another letter case, which the catalog's
// collation may let through.
func (db *database) columnsAndIndexes(ctx context.Context, table tableID) ([]columnRow, []indexRow, error) {
	where := ofTable(table.TableSchema, table.TableName)
	columns, err := query[columnRow](ctx, db, "SELECT * FROM information_schema.columns WHERE "+where+" ORDER BY ordinal_position")
	if err != nil {
		return nil, nil, err
	}
	indexes, err := query[indexRow](ctx, db, "SELECT * FROM information_schema.statistics WHERE "+where+" ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index")
	return slices.DeleteFunc(columns, func(c columnRow) bool { return c.tableID != table }),
		slices.DeleteFunc(indexes, func(i indexRow) bool { return i.tableID != table }), err
}

func (db *database) Describe(ctx context.Context, summary catalog.Summary) (*catalog.Table, error) {
	columns, indexes, err := db.columnsAndIndexes(ctx, tableID{summary.Schema, summary.Name})
	if err != nil {
		return nil, err
	}
	table, mariaDB := &catalog.Table{Summary: summary, Indexes: []catalog.Index{}}, db.server.Load().mariaDB
	for _, row := range columns {
		table.Columns = append(table.Columns, row.column(mariaDB))
	}
	for _, row := range indexes {
		if row.SeqInIndex == "1" || len(table.Indexes) == 0 {
			table.Indexes = append(table.Indexes, catalog.Index{
				Name: row.IndexName, Unique: row.NonUnique == "0", Method: strings.ToLower(row.IndexType), Unordered: row.IndexType != "BTREE" || !row.usable(),
			})
		}
		index, key := &table.Indexes[len(table.Indexes)-1], row.ColumnName+unescaped(row.Expression, mariaDB)
		if index.Columns = append(index.Columns, key); row.Collation == "D" {
			index.Descending = append(index.Descending, key)
		}
	}
	for _, index := range table.Indexes {
		if index.Name == "PRIMARY" {
			table.PrimaryKey = index.Columns
		} else if index.Unique {
			table.Uniques = append(table.Uniques, catalog.Unique{Name: index.Name, Columns: index.Columns})
		}
	}
	table.Checks, err = db.checks(ctx, summary, mariaDB)
	return table, err
}

func (i indexRow) usable() bool { return i.IsVisible != "NO" && i.Ignored != "YES" }

// unescaped undoes the escaping that MySQL's catalog adds to an expression.
func unescaped(expression string, mariaDB bool) string {
	if mariaDB {
		return expression
	}
	return strings.NewReplacer(`\\`, `\`, `\'`, `'`).Replace(expression)
}

// column gives a default as SQL, which MariaDB does itself.
func (c columnRow) column(mariaDB bool) catalog.Column {
	column := catalog.Column{
		Name: c.ColumnName, Type: c.ColumnType, Nullable: c.IsNullable == "YES", Default: c.ColumnDefault,
		Generated: unescaped(c.GenerationExpression, mariaDB), Comment: c.ColumnComment,
	}
	switch {
	case strings.Contains(c.Extra, "auto_increment"):
		column.Default = new("AUTO_INCREMENT")
	case c.ColumnDefault == nil, mariaDB && *c.ColumnDefault == "NULL":
		column.Default = nil
	case strings.Contains(c.Extra, "DEFAULT_GENERATED"):
		column.Default = new(unescaped(*c.ColumnDefault, mariaDB))
	case !mariaDB && (c.CollationName != "" || strings.HasPrefix(c.DataType, "date") || strings.HasPrefix(c.DataType, "time")):
		column.Default = new(plainSyntax.Literal(*c.ColumnDefault))
	}
	if c.DataType == "enum" || c.DataType == "set" {
		// The labels leave the type, where a mask would not reach them.
		column.Type = c.DataType
		labels, _ := plainSyntax.Scan(c.ColumnType) // the server wrote it
		for _, label := range labels {
			if label.Kind == sqlscan.String {
				column.Enum = append(column.Enum, strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00").Replace(label.Name()))
			}
		}
	}
	return column
}

func (db *database) checks(ctx context.Context, table catalog.Summary, mariaDB bool) ([]catalog.Check, error) {
	from := "JOIN information_schema.table_constraints USING (constraint_schema, constraint_name) WHERE constraint_type = 'CHECK' AND " + ofTable(table.Schema, table.Name)
	if mariaDB {
		from = "WHERE " + inSchema("constraint_schema", table.Schema) + " AND table_name = " + plainSyntax.Literal(table.Name)
	}
	checks, err := query[catalog.Check](ctx, db, "SELECT constraint_name AS name, check_clause AS `sql` FROM information_schema.check_constraints "+from+" ORDER BY 1")
	if errorNumber(err) == unknownSystemTable || errorNumber(err) == unknownTable { // a product without check constraints
		return nil, nil
	}
	for i := range checks {
		checks[i].SQL = unescaped(checks[i].SQL, mariaDB)
	}
	return checks, err
}

const loginOption = `(?:CONNECTION|OPTION_LIST|REMOTE_PASSWORD)`

var (
	// remoteLogin is how a FEDERATED, CONNECT or Spider table reaches its source.
	// It also matches all other quoted text, so that no login is found inside that.
	remoteLogin = regexp.MustCompile(`(?is)(\b` + loginOption + ` ?= ?|["\x60]` + loginOption + `["\x60]=)?'(?:[^'\\]|\\.|'')*'|"[^"]*"|\x60[^\x60]*\x60`)
	// definer names an account that another server need not have.
	definer = regexp.MustCompile("^(CREATE ALGORITHM=\\w+) DEFINER=`(?:[^`]|``)*`(?:@`(?:[^`]|``)*`)?")
)

// withoutLogins blanks the logins among a table's options, as the server prints them.
func withoutLogins(ddl string) string {
	return remoteLogin.ReplaceAllStringFunc(ddl, func(match string) string {
		if option := remoteLogin.FindStringSubmatch(match)[1]; option != "" {
			return option + "'***'"
		}
		return match
	})
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	rows, err := query[struct{ CreateTable, CreateView string }](ctx, db, "SHOW CREATE TABLE "+plainSyntax.Qualify(table.Schema, table.Name))
	if len(rows) == 0 {
		return "", err
	}
	return withoutLogins(rows[0].CreateTable) + definer.ReplaceAllString(rows[0].CreateView, "$1") + ";", err
}

func (db *database) ForeignKeys(ctx context.Context) ([]catalog.FlatKey, error) {
	rows, err := query[struct {
		tableID
		ConstraintName, ColumnName, ReferencedTableSchema, ReferencedTableName, ReferencedColumnName string
	}](ctx, db, `SELECT table_schema, table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
		FROM information_schema.key_column_usage WHERE `+inSchema("table_schema", "")+" ORDER BY table_schema, table_name, constraint_name, ordinal_position")
	var keys []catalog.FlatKey
	uniques, positions := map[tableID]map[string][]string{}, map[[3]string]int{}
	for _, row := range rows {
		if row.ReferencedTableName == "" {
			if uniques[row.tableID] == nil {
				uniques[row.tableID] = map[string][]string{}
			}
			uniques[row.tableID][row.ConstraintName] = append(uniques[row.tableID][row.ConstraintName], row.ColumnName)
			continue
		}
		id := [3]string{row.TableSchema, row.TableName, row.ConstraintName}
		if _, started := positions[id]; !started {
			positions[id], keys = len(keys), append(keys, catalog.FlatKey{
				Name: row.ConstraintName, Schema: row.TableSchema, Table: row.TableName,
				References: catalog.Reference{Schema: row.ReferencedTableSchema, Table: row.ReferencedTableName},
			})
		}
		key := &keys[positions[id]]
		key.Columns, key.References.Columns = append(key.Columns, row.ColumnName), append(key.References.Columns, row.ReferencedColumnName)
	}
	for i, key := range keys {
		for _, unique := range uniques[tableID{key.Schema, key.Table}] {
			keys[i].Unique = keys[i].Unique || !slices.ContainsFunc(unique, func(column string) bool { return !slices.Contains(key.Columns, column) })
		}
	}
	return keys, err
}

func (db *database) Parts(ctx context.Context, schema string) (parts []catalog.Part, err error) {
	for _, source := range []struct{ kind, list, from, order string }{
		{catalog.KindColumn, "column_name AS name, IF(data_type IN ('enum', 'set'), data_type, column_type) AS type, column_comment AS comment",
			"columns WHERE", "ordinal_position"},
		{catalog.KindConstraint, "constraint_name AS name", "table_constraints WHERE constraint_type IN ('FOREIGN KEY', 'CHECK') AND", "constraint_name"},
		{catalog.KindIndex, "index_name AS name, index_comment AS comment", "statistics WHERE seq_in_index = 1 AND index_name <> 'PRIMARY' AND", "index_name"},
	} {
		found, err := query[catalog.Part](ctx, db, "SELECT table_schema AS `schema`, table_name AS `table`, '"+source.kind+"' AS kind, "+source.list+
			" FROM information_schema."+source.from+" "+inSchema("table_schema", schema)+" ORDER BY table_schema, table_name, "+source.order)
		if err != nil {
			return nil, err
		}
		parts = append(parts, found...)
	}
	return parts, nil
}
