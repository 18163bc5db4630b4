package mssql

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
)

var errIncomplete = fault.New(fault.DB, "the catalog gave an incomplete answer").WithHint("Try again; SQL Server 2016 or later is needed.")

// query runs one of our own statements, and decodes each row into a T by the
// names of its columns.
func query[T any](ctx context.Context, db *database, sql string, args ...any) ([]T, error) {
	return queryBy[T](func(b batch) error { return db.execute(ctx, b) }, sql, args...)
}

func queryBy[T any](run func(batch) error, sql string, args ...any) (rows []T, err error) {
	var document strings.Builder
	b := batch{sql: sql + " FOR JSON PATH", result: collect(&document)}
	for i, arg := range args {
		b.args = append(b.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if err := run(b); err != nil || document.Len() == 0 {
		return nil, err
	}
	err = json.Unmarshal([]byte(document.String()), &rows)
	return rows, err
}

// named is a row of a list; FOR JSON writes no arrays of plain values.
type named struct{ Name string }

func namesOf(rows []named) (names []string) {
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return names
}

func (db *database) list(ctx context.Context, sql string) ([]string, error) {
	rows, err := query[named](ctx, db, sql)
	return namesOf(rows), err
}

// flag is the SQL for a condition as a JSON boolean.
func flag(condition string) string {
	return "CAST(CASE WHEN " + condition + " THEN 1 ELSE 0 END AS bit)"
}

// comment is the SQL for a description. Class 1 is for objects and columns, and
// class 7 for indexes.
func comment(class int, major, minor string) string {
	return fmt.Sprintf(`(SELECT CAST(e.value AS nvarchar(4000)) FROM sys.extended_properties e
		WHERE e.class = %d AND e.major_id = %s AND e.minor_id = %s AND e.name = 'MS_Description')`, class, major, minor)
}

// listedTables selects those of schema @p1, or of all if that is empty. The
// catalog shows an account only the objects that it has a permission on.
const listedTables = `(SELECT o.object_id, s.name AS schema_name, o.name, o.type
	FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
	WHERE o.type IN ('U', 'V', 'ET') AND o.is_ms_shipped = 0 AND (@p1 = N'' OR s.name = @p1))`

func (db *database) Databases(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT name FROM sys.databases
		WHERE name = DB_NAME() OR database_id > 4 AND HAS_DBACCESS(name) = 1 ORDER BY name`)
}

// Schemas leaves out guest, INFORMATION_SCHEMA and sys, which are 2 to 4, and
// those of the fixed roles, unless one holds a user's table.
func (db *database) Schemas(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT s.name FROM sys.schemas s
		WHERE (s.schema_id = 1 OR s.schema_id BETWEEN 5 AND 16383) AND HAS_PERMS_BY_NAME(QUOTENAME(s.name), 'SCHEMA', 'SELECT') = 1
			OR EXISTS (SELECT 1 FROM sys.objects o WHERE o.schema_id = s.schema_id AND o.type IN ('U', 'V', 'ET') AND o.is_ms_shipped = 0)
		ORDER BY s.name`)
}

func (db *database) DefaultSchema(ctx context.Context) (string, error) {
	current, err := query[named](ctx, db, `SELECT COALESCE(SCHEMA_NAME(SCHEMA_ID(@p1)), NULLIF(@p1, N''), SCHEMA_NAME(), N'dbo') AS name`, db.settings.DefaultSchema)
	return strings.Join(namesOf(current), ""), err
}

// commonFunctions stands in for the built-in ones, which no catalog lists.
const commonFunctions = `abs avg cast ceiling charindex choose coalesce concat concat_ws convert count count_big dateadd datediff
	datefromparts datename datepart datetrunc day dense_rank eomonth first_value floor format getdate getutcdate iif isnull
	json_query json_value lag last_value lead left len log lower ltrim max min month ntile nullif patindex percentile_cont power
	rank replace replicate reverse right round row_number rtrim sqrt stdev string_agg string_split stuff substring sum
	sysdatetime trim try_cast try_convert upper year`

func (db *database) Functions(ctx context.Context) ([]string, error) {
	own, err := db.list(ctx, `SELECT SCHEMA_NAME(schema_id) + N'.' + name AS name FROM sys.objects WHERE type IN ('FN', 'IF', 'TF') AND is_ms_shipped = 0`)
	return append(strings.Fields(commonFunctions), own...), err
}

func (db *database) Tables(ctx context.Context, schema string) ([]catalog.Summary, error) {
	return query[catalog.Summary](ctx, db, `SELECT t.schema_name AS [schema], t.name,
			CASE WHEN t.type <> 'V' THEN 'table' ELSE 'view' END AS type,
			p.row_count AS row_estimate, NULLIF(p.partitions, 1) AS partitions, `+comment(1, "t.object_id", "0")+` AS comment
		FROM `+listedTables+` t LEFT JOIN (SELECT object_id, SUM([rows]) AS row_count, COUNT(*) AS partitions
			FROM sys.partitions WHERE index_id IN (0, 1) GROUP BY object_id) p ON p.object_id = t.object_id
		ORDER BY t.schema_name, t.name`, schema)
}

// dataType is a column's type, from typeFields.
type dataType struct {
	TypeName, TypeSchema string // the schema only of a type that a user made
	Length               int    // in bytes, or -1 for max
	Digits, Scale        int
}

// typeFields selects a dataType for sys.columns c and sys.types y.
const typeFields = `y.name AS typename, CASE WHEN y.is_user_defined = 1 THEN SCHEMA_NAME(y.schema_id) END AS typeschema,
	c.max_length AS length, c.[precision] AS digits, c.scale`

func (t dataType) spelling() string {
	length := t.Length
	switch kind := t.TypeName; {
	case t.TypeSchema != "":
		return syntax.Qualify(t.TypeSchema, kind)
	case kind == "timestamp":
		return "rowversion" // the same type, under a name that does not suggest a time
	case kind == "decimal", kind == "numeric":
		return fmt.Sprintf("%s(%d,%d)", kind, t.Digits, t.Scale)
	case kind == "time", kind == "datetime2", kind == "datetimeoffset":
		length = t.Scale
	case kind == "vector":
		length = (length - 8) / 4
	case !strings.HasSuffix(kind, "char") && !strings.HasSuffix(kind, "binary"):
		return kind
	case length < 0:
		return kind + "(max)"
	case kind[0] == 'n':
		length /= 2
	}
	return fmt.Sprintf("%s(%d)", t.TypeName, length)
}

// structure is all that Describe and DDL need of a table or a view.
type structure struct {
	Definition  string // of a view
	History     string // the table that keeps its old rows
	Columns     []column
	Indexes     []index
	Checks      []check
	ForeignKeys []foreignKey
}

type column struct {
	dataType
	Name, Comment, Collation, XMLSchema                string
	Default, DefaultName, Expression, Seed, Increment  string
	Nullable, Computed, Persisted, RowGUID, Sparse     bool
	ColumnSet, Hidden, XMLDocument, SystemNamedDefault bool
	Period                                             int // 1 for a row's start and 2 for its end
}

type index struct {
	Name, Method, Predicate                    string
	Unique, PrimaryKey, IsConstraint, Disabled bool
	Columns                                    []struct {
		Name                 string
		Descending, Included bool
	}
}

type check struct {
	Name, Definition string
	Disabled         bool
}

type foreignKey struct {
	Name, Schema, Table, ToSchema, ToTable, OnDelete, OnUpdate string
	OneToOne, Disabled                                         bool
	Columns                                                    []struct{ Name, Target string }
}

// foreignKeyFields selects a foreignKey for sys.foreign_keys k.
var foreignKeyFields = `k.name, OBJECT_SCHEMA_NAME(k.parent_object_id) AS [schema], OBJECT_NAME(k.parent_object_id) AS [table],
	OBJECT_SCHEMA_NAME(k.referenced_object_id) AS toschema, OBJECT_NAME(k.referenced_object_id) AS totable,
	k.delete_referential_action_desc AS ondelete, k.update_referential_action_desc AS onupdate, k.is_disabled AS disabled,
	` + flag(`EXISTS (SELECT 1 FROM sys.indexes i WHERE i.object_id = k.parent_object_id AND i.is_unique = 1 AND i.has_filter = 0
		AND NOT EXISTS (SELECT ic.column_id FROM sys.index_columns ic WHERE ic.object_id = i.object_id AND ic.index_id = i.index_id AND ic.key_ordinal > 0
			EXCEPT SELECT kc.parent_column_id FROM sys.foreign_key_columns kc WHERE kc.constraint_object_id = k.object_id))`) + ` AS onetoone,
	(SELECT COL_NAME(kc.parent_object_id, kc.parent_column_id) AS name, COL_NAME(kc.referenced_object_id, kc.referenced_column_id) AS target
		FROM sys.foreign_key_columns kc WHERE kc.constraint_object_id = k.object_id ORDER BY kc.constraint_column_id FOR JSON PATH) AS columns`

func (db *database) structureOf(ctx context.Context, table catalog.Summary) (structure, error) {
	rows, err := query[structure](ctx, db, `SELECT OBJECT_DEFINITION(o.object_id) AS definition,
		(SELECT QUOTENAME(OBJECT_SCHEMA_NAME(t.history_table_id)) + N'.' + QUOTENAME(OBJECT_NAME(t.history_table_id))
			FROM sys.tables t WHERE t.object_id = o.object_id AND t.temporal_type = 2) AS history,
		(SELECT c.name, `+typeFields+`, c.is_nullable AS nullable, c.is_computed AS computed, c.is_rowguidcol AS rowguid,
				c.is_sparse AS sparse, c.is_column_set AS columnset, c.is_hidden AS hidden, c.generated_always_type AS period,
				c.collation_name AS collation, c.is_xml_document AS xmldocument,
				(SELECT QUOTENAME(SCHEMA_NAME(x.schema_id)) + N'.' + QUOTENAME(x.name) FROM sys.xml_schema_collections x
					WHERE x.xml_collection_id = c.xml_collection_id) AS xmlschema,
				d.definition AS [default], d.name AS defaultname, d.is_system_named AS systemnameddefault,
				g.definition AS expression, g.is_persisted AS persisted,
				CAST(n.seed_value AS nvarchar(40)) AS seed, CAST(n.increment_value AS nvarchar(40)) AS increment,
				`+comment(1, "c.object_id", "c.column_id")+` AS comment
			FROM sys.columns c LEFT JOIN sys.types y ON y.user_type_id = c.user_type_id
			LEFT JOIN sys.default_constraints d ON d.object_id = c.default_object_id
			LEFT JOIN sys.computed_columns g ON g.object_id = c.object_id AND g.column_id = c.column_id
			LEFT JOIN sys.identity_columns n ON n.object_id = c.object_id AND n.column_id = c.column_id
			WHERE c.object_id = o.object_id ORDER BY c.column_id FOR JSON PATH) AS columns,
		(SELECT i.name, i.type_desc AS method, i.filter_definition AS predicate, i.is_unique AS [unique], i.is_primary_key AS primarykey,
				i.is_unique_constraint AS isconstraint, i.is_disabled AS disabled,
				(SELECT COL_NAME(ic.object_id, ic.column_id) AS name, ic.is_descending_key AS descending, ic.is_included_column AS included
					FROM sys.index_columns ic WHERE ic.object_id = i.object_id AND ic.index_id = i.index_id
						AND (ic.key_ordinal > 0 OR ic.is_included_column = 1 OR i.type NOT IN (1, 2))
					ORDER BY ic.key_ordinal, ic.index_column_id FOR JSON PATH) AS columns
			FROM sys.indexes i WHERE i.object_id = o.object_id AND i.type > 0 AND i.is_hypothetical = 0 ORDER BY i.index_id FOR JSON PATH) AS indexes,
		(SELECT k.name, k.definition, k.is_disabled AS disabled FROM sys.check_constraints k
			WHERE k.parent_object_id = o.object_id ORDER BY k.name FOR JSON PATH) AS checks,
		(SELECT `+foreignKeyFields+` FROM sys.foreign_keys k WHERE k.parent_object_id = o.object_id ORDER BY k.name FOR JSON PATH) AS foreignkeys
		FROM sys.objects o WHERE o.object_id = OBJECT_ID(@p1)`, syntax.Qualify(table.Schema, table.Name))
	if err != nil {
		return structure{}, err
	}
	if len(rows) == 0 {
		return structure{}, fault.New(fault.UnknownTable, "%s", table.Name).WithHint("It has just been dropped.")
	}
	return rows[0], nil
}

func (c column) identity() string { return "IDENTITY(" + c.Seed + "," + c.Increment + ")" }

func (i index) isTree() bool { return i.Method == "CLUSTERED" || i.Method == "NONCLUSTERED" }

func (db *database) Describe(ctx context.Context, summary catalog.Summary) (*catalog.Table, error) {
	s, err := db.structureOf(ctx, summary)
	if err != nil {
		return nil, err
	}
	table := &catalog.Table{Summary: summary}
	for _, c := range s.Columns {
		described := catalog.Column{Name: c.Name, Type: c.spelling(), Nullable: c.Nullable, Generated: c.Expression, Comment: c.Comment}
		if c.Seed != "" {
			described.Default = new(c.identity())
		} else if c.Default != "" {
			described.Default = &c.Default
		}
		table.Columns = append(table.Columns, described)
	}
	for _, i := range s.Indexes {
		described := catalog.Index{Name: i.Name, Unique: i.Unique, Method: strings.ToLower(i.Method), Predicate: i.Predicate, Unordered: !i.isTree() || i.Disabled}
		for _, c := range i.Columns {
			if !c.Included || !i.isTree() {
				described.Columns = append(described.Columns, c.Name)
			}
			if c.Descending {
				described.Descending = append(described.Descending, c.Name)
			}
		}
		if table.Indexes = append(table.Indexes, described); i.PrimaryKey {
			table.PrimaryKey = described.Columns
		} else if i.IsConstraint {
			table.Uniques = append(table.Uniques, catalog.Unique{Name: i.Name, Columns: described.Columns})
		}
	}
	for _, c := range s.Checks {
		table.Checks = append(table.Checks, catalog.Check{Name: c.Name, SQL: c.Definition})
	}
	return table, nil
}

func (k foreignKey) neutral() catalog.FlatKey {
	key := catalog.FlatKey{
		Name: k.Name, Schema: k.Schema, Table: k.Table, Unique: k.OneToOne, References: catalog.Reference{Schema: k.ToSchema, Table: k.ToTable},
	}
	for _, c := range k.Columns {
		key.Columns, key.References.Columns = append(key.Columns, c.Name), append(key.References.Columns, c.Target)
	}
	return key
}

func (db *database) ForeignKeys(ctx context.Context) (keys []catalog.FlatKey, err error) {
	rows, err := query[foreignKey](ctx, db, `SELECT `+foreignKeyFields+` FROM sys.foreign_keys k
		JOIN `+listedTables+` t ON t.object_id = k.parent_object_id ORDER BY t.schema_name, t.name, k.name`, "")
	// The far table has no name if the account may not see it.
	for _, row := range slices.DeleteFunc(rows, func(k foreignKey) bool { return k.ToTable == "" }) {
		keys = append(keys, row.neutral())
	}
	return keys, err
}

func (db *database) Parts(ctx context.Context, schema string) (parts []catalog.Part, err error) {
	type part struct {
		dataType
		Name, Comment string
	}
	tables, err := query[struct {
		Schema, Name                  string
		Columns, Constraints, Indexes []part
	}](ctx, db, `SELECT t.schema_name AS [schema], t.name,
		(SELECT c.name, `+typeFields+`, `+comment(1, "c.object_id", "c.column_id")+` AS comment
			FROM sys.columns c LEFT JOIN sys.types y ON y.user_type_id = c.user_type_id
			WHERE c.object_id = t.object_id ORDER BY c.column_id FOR JSON PATH) AS columns,
		(SELECT k.name, `+comment(1, "k.object_id", "0")+` AS comment FROM sys.objects k
			WHERE k.parent_object_id = t.object_id AND k.type IN ('PK', 'UQ', 'F', 'C') ORDER BY k.name FOR JSON PATH) AS constraints,
		(SELECT i.name, `+comment(7, "i.object_id", "i.index_id")+` AS comment FROM sys.indexes i
			WHERE i.object_id = t.object_id AND i.type > 0 AND i.is_primary_key = 0 AND i.is_unique_constraint = 0 AND i.is_hypothetical = 0
			ORDER BY i.name FOR JSON PATH) AS indexes
		FROM `+listedTables+` t ORDER BY t.schema_name, t.name`, schema)
	for _, table := range tables {
		add := func(kind string, list []part) {
			for _, p := range list {
				parts = append(parts, catalog.Part{Schema: table.Schema, Table: table.Name, Kind: kind, Name: p.Name, Type: p.spelling(), Comment: p.Comment})
			}
		}
		add(catalog.KindColumn, table.Columns)
		add(catalog.KindConstraint, table.Constraints)
		add(catalog.KindIndex, table.Indexes)
	}
	return parts, err
}
