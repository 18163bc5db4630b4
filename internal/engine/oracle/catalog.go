package oracle

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
)

// Dictionary views are named with their schema, so that no table can stand in
// for one.
const (
	userSchemas = `SELECT username FROM sys.all_users WHERE oracle_maintained = 'N' OR username = ` + currentSchema

	// listed has the users' tables and views, without those that serve an index, a
	// nested table, a log or the recycle bin. A materialized view has a TABLE too.
	listed = `SELECT owner, object_name AS name, object_type AS kind FROM sys.all_objects
		WHERE object_type IN ('TABLE', 'VIEW') AND oracle_maintained = 'N' AND secondary = 'N' AND generated = 'N'
		AND owner IN (` + userSchemas + `) AND NOT REGEXP_LIKE(object_name, '^(BIN[$]|MLOG[$]_|RUPD[$]_|SYS_FBA_)')
		AND (owner, object_name) NOT IN (SELECT owner, table_name FROM sys.all_nested_tables)`

	// columnType spells the type of the column c as CREATE TABLE takes it.
	columnType = `CASE
		WHEN c.data_type_owner IS NOT NULL AND c.data_type_owner NOT IN ('SYS', 'PUBLIC')
			THEN NVL2(c.data_type_mod, c.data_type_mod || ' ', '') || '"' || c.data_type_owner || '"."' || c.data_type || '"'
		WHEN c.data_type IN ('VARCHAR2', 'CHAR') THEN c.data_type || '(' || c.char_length || DECODE(c.char_used, 'C', ' CHAR', ' BYTE') || ')'
		WHEN c.data_type IN ('NVARCHAR2', 'NCHAR') THEN c.data_type || '(' || c.char_length || ')'
		WHEN c.data_type IN ('RAW', 'UROWID') THEN c.data_type || '(' || c.data_length || ')'
		WHEN c.data_type = 'FLOAT' THEN 'FLOAT(' || c.data_precision || ')'
		WHEN c.data_type = 'NUMBER' AND c.data_scale IS NOT NULL THEN 'NUMBER(' || NVL(TO_CHAR(c.data_precision), '*') || ',' || c.data_scale || ')'
		ELSE c.data_type END`
)

// inSchema narrows a query on listed, named t, unless schema is empty.
func inSchema(schema string) (condition string, args []any) {
	if schema == "" {
		return "", nil
	}
	return " WHERE t.owner = :1", []any{schema}
}

// Databases returns the one that the service leads to.
func (db *database) Databases(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT SYS_CONTEXT('USERENV', 'CON_NAME') FROM sys.dual`)
}

func (db *database) Schemas(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT owner FROM (`+listed+`) UNION SELECT `+currentSchema+` FROM sys.dual ORDER BY 1`)
}

func (db *database) DefaultSchema(ctx context.Context) (string, error) {
	names, err := db.list(ctx, `SELECT `+currentSchema+` FROM sys.dual`)
	return strings.Join(names, ""), err
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	return db.list(ctx, `SELECT DISTINCT NVL(procedure_name, object_name) FROM sys.all_procedures
		WHERE owner = 'SYS' AND object_name = 'STANDARD' AND procedure_name IS NOT NULL
		OR owner = `+currentSchema+` AND object_type = 'FUNCTION' ORDER BY 1`)
}

func (db *database) Tables(ctx context.Context, schema string) ([]catalog.Summary, error) {
	condition, args := inSchema(schema)
	rows, err := query[struct {
		Schema, Name, Kind, Rows string
		Partitions               float64
		Comment                  string
	}](ctx, db, `SELECT t.owner, t.name, NVL2(m.mview_name, 'MATERIALIZED_VIEW', t.kind), a.num_rows, p.n, NVL(mc.comments, c.comments)
		FROM (`+listed+`) t
		LEFT JOIN sys.all_tables a ON a.owner = t.owner AND a.table_name = t.name
		LEFT JOIN sys.all_mviews m ON m.owner = t.owner AND m.mview_name = t.name
		LEFT JOIN sys.all_tab_comments c ON c.owner = t.owner AND c.table_name = t.name
		LEFT JOIN sys.all_mview_comments mc ON mc.owner = t.owner AND mc.mview_name = t.name
		LEFT JOIN (SELECT table_owner, table_name, COUNT(*) AS n FROM sys.all_tab_partitions GROUP BY table_owner, table_name) p
			ON p.table_owner = t.owner AND p.table_name = t.name`+condition+` ORDER BY 1, 2`, args...)
	tables := make([]catalog.Summary, len(rows))
	for i, row := range rows {
		tables[i] = catalog.Summary{ID: catalog.ID{Schema: row.Schema, Name: row.Name}, Type: strings.ToLower(row.Kind), Partitions: int(row.Partitions), Comment: row.Comment}
		if n, err := strconv.ParseInt(row.Rows, 10, 64); err == nil {
			tables[i].RowEstimate = &n
		}
	}
	return tables, err
}

type tableColumn struct {
	Name, Type                           string
	Nullable, Virtual, Invisible, OnNull bool
	Identity, IdentityOptions            string // ALWAYS or BY DEFAULT, and its sequence
	Comment                              string
	Default                              string // or the expression of a virtual column
}

// constraintColumn is a column of a constraint, or a check without any.
type constraintColumn struct {
	Name, Kind, Column          string
	Named, Deferrable, Deferred bool
	Enabled, Validated          bool
	Index                       string
	ToSchema, ToTable, ToColumn string
	OnDelete                    string
	Condition                   string
}

type indexColumn struct {
	Schema, Name, Method  string
	Unique, Descending    bool
	IndexType, Parameters string // of a domain index
	Column, Expression    string
}

// key returns the column, or the expression, that the index holds here.
func (c indexColumn) key() (text string, isColumn bool) {
	// A descending column is kept as an expression.
	if tokens, _ := syntax.Scan(c.Expression); len(tokens) == 1 && tokens[0].IsName() {
		return spelling(tokens[0]), true
	}
	return cmp.Or(strings.TrimSpace(c.Expression), c.Column), c.Expression == ""
}

// structure is what the dictionary has on one table.
type structure struct {
	columns     []tableColumn
	constraints [][]constraintColumn
	indexes     [][]indexColumn
}

var notNull = lazily(`^"[^"]+" IS NOT NULL$`)

func (db *database) structureOf(ctx context.Context, table catalog.Summary) (s structure, err error) {
	// The dictionary calls an XMLTYPE or an object column virtual, with no expression.
	s.columns, err = query[tableColumn](ctx, db, `SELECT c.column_name, `+columnType+`, c.nullable,
		CASE WHEN c.default_length > 0 THEN c.virtual_column END, c.hidden_column, c.default_on_null,
		i.generation_type, i.identity_options, m.comments, c.data_default
		FROM sys.all_tab_cols c
		LEFT JOIN sys.all_tab_identity_cols i ON i.owner = c.owner AND i.table_name = c.table_name AND i.column_name = c.column_name
		LEFT JOIN sys.all_col_comments m ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
		WHERE c.owner = :1 AND c.table_name = :2 AND c.user_generated = 'YES' ORDER BY c.column_id, c.internal_column_id`, table.Schema, table.Name)
	if err == nil && len(s.columns) == 0 {
		err = fault.New(fault.DB, "no such table: %s", table.Name).Because(fault.MissingTable, table.Name)
	}
	if err != nil {
		return s, err
	}
	constraints, err := query[constraintColumn](ctx, db, `SELECT k.constraint_name, k.constraint_type, c.column_name,
		DECODE(k.generated, 'USER NAME', 'Y'), DECODE(k.deferrable, 'DEFERRABLE', 'Y'), DECODE(k.deferred, 'DEFERRED', 'Y'),
		DECODE(k.status, 'ENABLED', 'Y'), DECODE(k.validated, 'VALIDATED', 'Y'), k.index_name,
		r.owner, r.table_name, r.column_name, k.delete_rule, k.search_condition
		FROM sys.all_constraints k
		LEFT JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name AND c.position IS NOT NULL
		LEFT JOIN sys.all_cons_columns r ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name AND r.position = c.position
		WHERE k.owner = :1 AND k.table_name = :2 AND k.constraint_type IN ('P', 'U', 'R', 'C')
		ORDER BY INSTR('PURC', k.constraint_type), k.constraint_name, c.position`, table.Schema, table.Name)
	if err != nil {
		return s, err
	}
	constraints = filter(constraints, func(c constraintColumn) bool { return c.Named || !notNull().MatchString(c.Condition) })
	s.constraints = runs(constraints, func(c constraintColumn) string { return c.Name })
	indexes, err := query[indexColumn](ctx, db, `SELECT i.owner, i.index_name, i.index_type,
		DECODE(i.uniqueness, 'UNIQUE', 'Y'), DECODE(c.descend, 'DESC', 'Y'),
		NVL2(i.ityp_name, '"' || i.ityp_owner || '"."' || i.ityp_name || '"', NULL), i.parameters, c.column_name, e.column_expression
		FROM sys.all_indexes i
		JOIN sys.all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
		LEFT JOIN sys.all_ind_expressions e ON e.index_owner = i.owner AND e.index_name = i.index_name AND e.column_position = c.column_position
		WHERE i.table_owner = :1 AND i.table_name = :2 AND i.index_type <> 'LOB' ORDER BY i.index_name, i.owner, c.column_position`, table.Schema, table.Name)
	s.indexes = runs(indexes, func(c indexColumn) [2]string { return [2]string{c.Schema, c.Name} })
	return s, err
}

func columnNames(constraint []constraintColumn) []string {
	return pluck(constraint, func(c constraintColumn) string { return c.Column })
}

func (db *database) Describe(ctx context.Context, summary catalog.Summary) (*catalog.Table, error) {
	s, err := db.structureOf(ctx, summary)
	if err != nil {
		return nil, err
	}
	table := &catalog.Table{Summary: summary}
	for _, c := range s.columns {
		column := catalog.Column{Name: c.Name, Type: c.Type, Nullable: c.Nullable, Comment: c.Comment}
		switch text := strings.TrimSpace(c.Default); {
		case c.Virtual:
			column.Generated = text
		case c.Identity != "":
			column.Default = new("GENERATED " + c.Identity + " AS IDENTITY")
		case text != "":
			column.Default = &text
		}
		table.Columns = append(table.Columns, column)
	}
	for _, constraint := range s.constraints {
		switch first := constraint[0]; first.Kind {
		case "P":
			table.PrimaryKey = columnNames(constraint)
		case "U":
			table.Uniques = append(table.Uniques, catalog.Unique{Name: first.Name, Columns: columnNames(constraint)})
		case "C":
			table.Checks = append(table.Checks, catalog.Check{Name: first.Name, SQL: strings.TrimSpace(first.Condition)})
		}
	}
	for _, columns := range s.indexes {
		first := columns[0]
		index := catalog.Index{Name: first.Name, Unique: first.Unique, Method: strings.ToLower(first.Method)}
		index.Unordered = !strings.HasSuffix(first.Method, "NORMAL") && first.Method != "IOT - TOP"
		for _, column := range columns {
			key, _ := column.key()
			if index.Columns = append(index.Columns, key); column.Descending {
				index.Descending = append(index.Descending, key)
			}
		}
		table.Indexes = append(table.Indexes, index)
	}
	return table, nil
}

func (db *database) ForeignKeys(ctx context.Context) ([]catalog.FlatKey, error) {
	type keyColumn struct{ Schema, Table, Name, Column, ToSchema, ToTable, ToColumn string }
	byKey := func(c keyColumn) [3]string { return [3]string{c.Schema, c.Table, c.Name} }
	columnOf := func(c keyColumn) string { return c.Column }
	links, err := query[keyColumn](ctx, db, `SELECT k.owner, k.table_name, k.constraint_name, c.column_name, r.owner, r.table_name, r.column_name
		FROM sys.all_constraints k
		JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
		JOIN sys.all_cons_columns r ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name AND r.position = c.position
		WHERE k.constraint_type = 'R' AND (k.owner, k.table_name) IN (SELECT owner, name FROM (`+listed+`)) ORDER BY 1, 2, 3, c.position`)
	if err != nil {
		return nil, err
	}
	uniqueColumns, err := query[keyColumn](ctx, db, `SELECT i.table_owner, i.table_name, 'index ' || i.index_name, c.column_name
		FROM sys.all_indexes i JOIN sys.all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
		WHERE i.uniqueness = 'UNIQUE' AND i.table_owner IN (`+userSchemas+`)
		UNION ALL SELECT k.owner, k.table_name, 'key ' || k.constraint_name, c.column_name
		FROM sys.all_constraints k JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
		WHERE k.constraint_type IN ('P', 'U') AND k.owner IN (`+userSchemas+`) ORDER BY 1, 2, 3`)
	uniques := map[[2]string][][]string{}
	for _, unique := range runs(uniqueColumns, byKey) {
		table := [2]string{unique[0].Schema, unique[0].Table}
		uniques[table] = append(uniques[table], pluck(unique, columnOf))
	}
	var keys []catalog.FlatKey
	for _, link := range runs(links, byKey) {
		first, columns := link[0], pluck(link, columnOf)
		keys = append(keys, catalog.FlatKey{
			Name: first.Name, Schema: first.Schema, Table: first.Table, Columns: columns,
			References: catalog.Reference{Schema: first.ToSchema, Table: first.ToTable, Columns: pluck(link, func(c keyColumn) string { return c.ToColumn })},
			Unique: slices.ContainsFunc(uniques[[2]string{first.Schema, first.Table}], func(unique []string) bool {
				return !slices.ContainsFunc(unique, func(column string) bool { return !slices.Contains(columns, column) })
			}),
		})
	}
	return keys, err
}

func (db *database) Parts(ctx context.Context, schema string) ([]catalog.Part, error) {
	condition, args := inSchema(schema)
	return query[catalog.Part](ctx, db, `SELECT t.owner, t.name, p.kind, p.name, p.data_type, p.comments FROM (`+listed+`) t JOIN (
			SELECT c.owner, c.table_name, 'column' AS kind, c.column_name AS name, `+columnType+` AS data_type, m.comments, c.column_id AS place
			FROM sys.all_tab_cols c
			LEFT JOIN sys.all_col_comments m ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
			WHERE c.user_generated = 'YES'
			UNION ALL SELECT owner, table_name, 'constraint', constraint_name, NULL, NULL, NULL FROM sys.all_constraints WHERE generated = 'USER NAME'
			UNION ALL SELECT table_owner, table_name, 'index', index_name, NULL, NULL, NULL FROM sys.all_indexes WHERE generated = 'N'
		) p ON p.owner = t.owner AND p.table_name = t.name`+condition+` ORDER BY 1, 2, 3, p.place, 4`, args...)
}
