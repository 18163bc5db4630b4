package mssql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

var (
	// structural holds the views of sys that have no values, statistics or query
	// texts in them.
	structural = sqlscan.Words(`objects all_objects tables views all_views columns all_columns schemas types indexes index_columns foreign_keys
		foreign_key_columns key_constraints check_constraints default_constraints computed_columns extended_properties partitions
		procedures parameters triggers synonyms sql_modules sql_expression_dependencies databases database_principals
		database_permissions database_role_members time_zone_info sysobjects syscolumns systypes`)

	// revealing holds built-in functions that show a value of a table that they
	// take as a string. Those in naming show that a table exists, or its text.
	revealing = []string{"ident_current"}
	naming    = strings.Fields(`object_* objectproperty* col_name col_length columnproperty index_col indexproperty indexkey_property
		ident_* schema_name schema_id has_perms_by_name permissions stats_date node_id_from_parts edge_id_from_parts
		change_tracking_min_valid_version`)
)

// Protect applies default_schema first, so that it sees the tables that Run reads.
func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	shape, err := parse(statement.Tokens)
	if err != nil {
		return policy.Rewrite{}, err
	}
	qualified := statement
	qualified.Text = sqlscan.Apply(statement.Text, db.qualify(statement.Tokens, shape))
	if qualified.Tokens, err = syntax.Scan(qualified.Text); err != nil {
		return policy.Rewrite{}, err
	}
	rewrite, err := policy.SQL{
		Relations:   db.relations,
		Screen:      db.screen,
		Modifiers:   modifiers,
		TracesViews: true,
	}.Protect(
		ctx,
		qualified,
		rules,
	)
	if rewrite.Text == qualified.Text {
		return policy.Rewrite{Text: statement.Text}, err
	}
	return rewrite, err
}

// modifiers takes FOR SYSTEM_TIME, TABLESAMPLE and table hints.
func modifiers(tokens sqlscan.Tokens, i int) (int, error) {
	count := periodLength(tokens, i) + samplingLength(tokens, i)
	switch {
	case tokens.Match(i, "WITH", "("):
		count = tokens.Closing(i+1) + 1 - i
	case tokens[i].Is("(") && classOf(tokens.At(i+1)) == otherHint:
		count = tokens.Closing(i) + 1 - i
	case tokens[i].Is("("):
		return 0, errIndexHint
	}
	if slices.ContainsFunc(tokens[i:i+count], func(t sqlscan.Token) bool { return t.Is("INDEX") || fold(t.Name()) == "forceseek" }) {
		return 0, errIndexHint
	}
	return count, nil
}

var errIndexHint = policy.Refuse("a forced index or plan could sort rows by a masked column", "Remove the hint.")

// screen refuses what the catalog of this database cannot vouch for: other
// databases, temporary tables, and functions that may read any table.
func (db *database) screen(ctx context.Context, _ string, tokens sqlscan.Tokens, rules *policy.Rules) error {
	for i := range tokens {
		if tokens.Match(i, "USE", "PLAN") || tokens.At(i).Is("TABLE") && fold(tokens.At(i+1).Text) == "hint" {
			return errIndexHint
		}
	}
	var calls []reference
	var schemas []string
	for ref := range references(tokens) {
		name, schema := fold(ref.part(0)), ref.part(1)
		isCall := ref.call && !ref.hinted
		switch {
		case ref.call && db.settings.Vouches(schema, ref.part(0)) && classOf(ref.tokens[0]) != callable:
		case ref.table && isCall && ref.dots == 0 && builtInTables[name]:
		case ref.table && isCall && (ref.dots == 0 || name != "nodes"),
			ref.table && ref.call && ref.dots == 0 && classOf(ref.tokens[0]) == callable,
			ref.call && ref.dots == 0 && (matchesAny(revealing, name) || rules.Hiding() && matchesAny(naming, name)):
			return policy.RefuseFunction(name)
		case ref.table && !isCall && (ref.dots > 2 || strings.HasPrefix(name, "#") ||
			ref.dots == 2 && (schema == "" || ref.part(2) != db.config.Database)):
			return policy.Refuse("a table outside this database could show protected data", "Name a table of this database as schema.table.")
		case ref.table && !isCall && schema != "" && schema != "dbo":
			schemas = append(schemas, schema)
			fallthrough
		default:
			if ref.call && (ref.dots > 0 || ref.table) {
				calls = append(calls, ref)
			}
		}
	}
	objects, err := db.resolve(ctx, calls)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if o.Kind != "" || o.System && hasSystemPrefix(fold(o.part(0))) {
			return policy.RefuseFunction(o.part(0))
		}
	}
	return db.screenSchemas(ctx, schemas)
}

// errSpelling refuses a name that the server's collation may match to one that
// the policy would not recognise: by width, accent or a trailing space.
var errSpelling = policy.Refuse("a name in the query is spelt differently from the one that it matches", "Spell it as list_tables does.")

// alike is the SQL for whether the server might take the name asked.name for
// the column. The second test also ignores letter case where the server does not.
func alike(column string) string {
	return fmt.Sprintf("(%s = asked.name COLLATE CATALOG_DEFAULT OR %[1]s COLLATE Latin1_General_100_CI_AI = asked.name)", column)
}

// askedNames returns the SQL for a table of the names, and its arguments.
func askedNames(names []string) (sql string, args []any) {
	var rows []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		args = append(args, name)
		rows = append(rows, fmt.Sprintf("(@p%d)", len(args)))
	}
	return "(VALUES " + strings.Join(rows, ", ") + ") asked(name)", args
}

// match is a name that was asked for, and the one in the catalog.
type match struct{ Asked, Name string }

func (m match) misspelt() bool { return strings.ToLower(m.Asked) != strings.ToLower(m.Name) } //nolint:staticcheck // as the policy compares

func (db *database) screenSchemas(ctx context.Context, schemas []string) error {
	if len(schemas) == 0 {
		return nil
	}
	asked, args := askedNames(schemas)
	matches, err := query[match](ctx, db, `SELECT asked.name AS asked, s.name FROM `+asked+` JOIN sys.schemas s ON `+alike("s.name"), args...)
	if slices.ContainsFunc(matches, func(m match) bool { return m.misspelt() || !strings.EqualFold(m.Asked, m.Name) }) {
		return errSpelling
	}
	return err
}

// relationRow is an object that FROM can name.
type relationRow struct {
	match
	Schema, Kind, Definition              string
	Default, Shipped, External, IsHistory bool
	Kin                                   []policy.Name
	Columns                               []column
}

func (db *database) relations(ctx context.Context, names []string) (relations []policy.Relation, err error) {
	asked, args := askedNames(names)
	// A column's type is the one beneath any alias, since CAST takes no alias.
	rows, err := query[relationRow](ctx, db, `SELECT asked.name AS asked, o.name, SCHEMA_NAME(o.schema_id) AS [schema], RTRIM(o.type) AS kind,
			o.is_ms_shipped AS shipped, `+flag("o.object_id = OBJECT_ID(QUOTENAME(o.name))")+` AS [default],
			(SELECT t.is_external FROM sys.tables t WHERE t.object_id = o.object_id) AS [external],
			CASE WHEN o.type = 'SN' THEN (SELECT N'SELECT * FROM ' + n.base_object_name FROM sys.synonyms n WHERE n.object_id = o.object_id) COLLATE DATABASE_DEFAULT
				WHEN o.type = 'V' AND o.is_ms_shipped = 0 THEN OBJECT_DEFINITION(o.object_id) END AS definition,
			(SELECT OBJECT_SCHEMA_NAME(k.id) AS [schema], OBJECT_NAME(k.id) AS [table] FROM (
				SELECT t.history_table_id FROM sys.tables t WHERE t.object_id = o.object_id AND t.history_table_id IS NOT NULL
				UNION ALL SELECT t.object_id FROM sys.tables t WHERE t.history_table_id = o.object_id) k(id) FOR JSON PATH) AS kin,
			(SELECT c.name, `+typeFields+`, c.collation_name AS collation, c.is_hidden AS hidden, c.is_sparse AS sparse,
					c.is_column_set AS columnset, c.is_computed AS computed, g.definition AS expression
				FROM sys.columns c LEFT JOIN sys.types y ON y.user_type_id = CASE WHEN c.system_type_id = 240 THEN c.user_type_id ELSE c.system_type_id END
				LEFT JOIN sys.computed_columns g ON g.object_id = c.object_id AND g.column_id = c.column_id
				WHERE c.object_id = o.object_id ORDER BY c.column_id FOR JSON PATH) AS columns,
			`+flag(`EXISTS (SELECT 1 FROM sys.tables t WHERE t.object_id = o.object_id AND t.temporal_type = 1)`)+` AS ishistory
		FROM `+asked+` JOIN sys.all_objects o ON `+alike("o.name")+` WHERE o.type IN ('U', 'V', 'SN', 'S', 'IT', 'ET')`, args...)
	for _, row := range rows {
		if row.misspelt() {
			return nil, errSpelling
		}
		relation := row.relation()
		if relations = append(relations, relation); relation.Schema == "sys" && relation.Default {
			// The server also finds sys.sysprocesses as dbo.sysprocesses.
			relation.Schema, relation.Default = "dbo", false
			relations = append(relations, relation)
		}
	}
	return relations, err
}

// unnamedColumn fits the words that stand for a column, whatever its name.
var unnamedColumn = regexp.MustCompile(`(?i)\$(identity|rowguid)|identitycol|rowguidcol|%%`)

// relation leaves opaque whatever the account may not see the source of.
func (r relationRow) relation() policy.Relation {
	relation := policy.Relation{Schema: r.Schema, Name: r.Name, Default: r.Default, Definition: r.Definition, Kin: r.Kin}
	if unnamedColumn.MatchString(r.Definition) {
		relation.Definition += "\nUNION ALL SELECT *" // so that it counts as reading every column
	}
	var expressions, sparse []string
	hasSet := slices.ContainsFunc(r.Columns, func(c column) bool { return c.ColumnSet })
	for _, c := range r.Columns {
		if c.Computed {
			expressions = append(expressions, c.Expression)
		}
		if hasSet && (c.Sparse || c.ColumnSet) {
			sparse = append(sparse, c.Name)
		}
	}
	for _, c := range r.Columns {
		if slices.Contains(sparse, c.Name) { // the set shows them all, so they are masked together
			c.Expression = quotedList(sparse)
		}
		relation.Columns = append(relation.Columns, policy.Column{Name: c.Name, Mask: c.mask(), Expression: c.Expression, Implicit: c.Hidden || c.Sparse && hasSet})
	}
	switch {
	case r.Schema == "INFORMATION_SCHEMA", r.Schema == "sys" && structural[r.Name]:
		relation.Class = policy.Structure
	case r.Shipped, r.External, slices.Contains(expressions, ""), r.IsHistory && len(r.Kin) == 0:
	case r.Kind == "U" && expressions != nil: // a computed column may call a function
		relation.Class, relation.Definition = policy.Ordinary, "SELECT "+strings.Join(expressions, ", ")
	case r.Kind == "U", r.Definition != "":
		relation.Class = policy.Ordinary
	}
	return relation
}

// mask keeps the collation, so that comparisons resolve as before.
func (c column) mask() string {
	if c.Collation == "" {
		return "CAST(NULL AS " + strings.Replace(c.spelling(), "rowversion", "binary(8)", 1) + ")"
	}
	kind := engine.When(
		strings.HasPrefix(c.TypeName, "n"),
		"n",
	) + "varchar(" + engine.When(
		c.Length < 0,
		"max",
	) + engine.When(
		c.Length >= 0,
		"3",
	) + ")"
	return "CAST(" + syntax.Literal(policy.Mask) + " AS " + kind + ") COLLATE " + c.Collation
}
