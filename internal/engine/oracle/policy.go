package oracle

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

var (
	// structural holds the dictionary views, without ALL_, USER_ or DBA_, that have
	// no values in them. Those of columns do: each one's lowest and highest.
	structural = sqlscan.Words(`TABLES ALL_TABLES VIEWS MVIEWS OBJECTS CATALOG SYNONYMS USERS INDEXES IND_COLUMNS CONSTRAINTS CONS_COLUMNS
		TAB_COMMENTS COL_COMMENTS DEPENDENCIES PROCEDURES ARGUMENTS TYPES TAB_PRIVS ROLE_PRIVS SYS_PRIVS PART_TABLES PART_KEY_COLUMNS`)
	// valueless holds Oracle's relations that show neither values nor names of tables.
	valueless = sqlscan.Words(`DUAL V_$VERSION PRODUCT_COMPONENT_VERSION V_$TIMEZONE_NAMES NLS_SESSION_PARAMETERS NLS_DATABASE_PARAMETERS SESSION_PRIVS SESSION_ROLES`)

	// roundabout holds what reaches rows without naming their table in FROM, or
	// asks a text index, which may cover other columns than the one it is on.
	roundabout = sqlscan.Words(`DEREF MAKE_REF GRAPH_TABLE CONTAINERS SHARDS CUBE_TABLE HIERARCHIES CONTAINS CATSEARCH MATCHES JSON_TEXTCONTAINS`)

	// unnamedColumn fits the words that may stand for a column, whatever its name.
	unnamedColumn = regexp.MustCompile(`(?i)rowid|sys_nc|object_(value|id)`)

	indexHint = regexp.MustCompile(`(?is)(?:/\*|--)\+.*index`)
)

// protection is the state of one call of Protect.
type protection struct {
	db        *database
	statement guard.Statement
	rules     *policy.Rules
}

func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	p := protection{db, statement, rules}
	protector := policy.SQL{Relations: p.relations, Screen: p.screen, Modifiers: modifiers, TracesViews: true}
	rewrite, err := protector.Protect(ctx, statement, rules)
	if err == nil && rewrite.Text != statement.Text && indexHint.MatchString(statement.Text) {
		return rewrite, policy.Refuse("an index hint could order the rows by a masked column", "Remove the hint.")
	}
	return rewrite, err
}

// modifiers takes SAMPLE [BLOCK] (n) [SEED (n)]. A partition's rows would tell of
// a masked key, and where a flashback clause ends is not certain.
func modifiers(tokens sqlscan.Tokens, i int) (int, error) {
	if tokens[i].Is("PARTITION", "SUBPARTITION") || tokens.Match(i, "AS", "OF") || tokens[i].Is("VERSIONS") && tokens.At(i+1).Is("BETWEEN", "PERIOD") {
		return 0, policy.Refuse("a table with masked columns cannot be read by partition or as of another time", "Remove the clause, and filter with WHERE.")
	}
	end := i + 1
	if tokens.At(end).Is("BLOCK") {
		end++
	}
	if !tokens[i].Is("SAMPLE") || !tokens.At(end).Is("(") {
		return 0, nil
	}
	if end = tokens.Closing(end); tokens.Match(end+1, "SEED", "(") {
		end = tokens.Closing(end + 2)
	}
	if slices.ContainsFunc(tokens[i:min(end, len(tokens))], func(t sqlscan.Token) bool { return t.IsName() && !t.Is("SAMPLE", "BLOCK", "SEED") }) {
		return 0, policy.Refuse("SAMPLE of a table with masked columns takes only numbers", "Write the percentage as a number.")
	}
	return end + 1 - i, nil
}

// screen holds a view to the judge's rules too, and refuses all stored code that
// the operator has not vouched for: it may read any table.
func (p protection) screen(ctx context.Context, text string, tokens sqlscan.Tokens, _ *policy.Rules) error {
	inView := text != p.statement.Text
	names, err := p.db.judgeText(guard.Statement{Tokens: tokens, Args: p.statement.Args})
	if err != nil {
		return policy.RefuseRoute(fault.From(err).Reason)
	}
	for _, name := range names {
		describes := slices.Contains(name.parts, "DBMS_METADATA") || slices.Contains(name.parts, "DBMS_XPLAN")
		internal := strings.HasPrefix(name.last(), "SYS_OP_") && name.last() != "SYS_OP_MAP_NONNULL"
		if describes || name.called && (roundabout[name.last()] || internal) && !p.db.settings.Vouches("sys", name.last()) {
			return policy.RefuseFunction(strings.ToLower(name.String()))
		}
	}
	refuse := func(function string) error { return policy.RefuseFunction(strings.ToLower(function)) }
	return (&resolver{db: p.db, refuse: refuse, underPolicy: true, anySchema: inView}).check(ctx, names)
}

func (p protection) relations(ctx context.Context, names []string) ([]policy.Relation, error) {
	capitals := engine.Pluck(names, strings.ToUpper)
	objects, err := queryIn[object](ctx, p.db, everyObject+` WHERE kind IN ('TABLE', 'VIEW', 'SYNONYM') AND (UPPER(name) IN (?) OR `+beyondASCII+`)`, capitals)
	if err != nil {
		return nil, err
	}
	// Two small letters may share a capital, as σ and ς do.
	objects = filter(objects, func(o object) bool {
		return slices.Contains(names, strings.ToLower(o.Name)) || slices.Contains(capitals, strings.ToUpper(o.Name))
	})
	synonyms := filter(objects, func(o object) bool { return o.Kind == "SYNONYM" })
	targets, err := queryIn[object](
		ctx,
		p.db,
		everyObject+` WHERE name IN (?)`,
		engine.Pluck(synonyms, func(o object) string { return o.ToName }),
	)
	if err != nil {
		return nil, err
	}
	var relations []policy.Relation
	var own []string // the names of users' tables and views
	seen := map[object]bool{}
	for _, o := range objects {
		if seen[o] {
			continue
		}
		seen[o] = true
		shadowed := slices.ContainsFunc(objects, func(other object) bool { return other.Home && other.Name == o.Name })
		relation := policy.Relation{Schema: o.Owner, Name: o.Name, Default: o.Home || o.Owner == public && !shadowed}
		_, family, _ := strings.Cut(o.Name, "_")
		switch {
		case o.Kind == "SYNONYM":
			relation.Class, relation.Definition = policy.Ordinary, "SELECT * FROM "+syntax.Qualify(o.ToOwner, o.ToName)
			// A view may read through it what the account cannot see. The class Opaque
			// would miss a public synonym that the session's schema shadows.
			if o.Link != "" || !slices.ContainsFunc(targets, func(t object) bool { return t.Owner == o.ToOwner && t.Name == o.ToName }) {
				relation.Definition = unreadable
			}
		case !o.Oracle:
			relation.Class, own = policy.Ordinary, append(own, o.Name)
		case o.Owner == "SYS" && valueless[o.Name]:
			relation.Class = policy.Ordinary
		case o.Owner == "SYS" && hasPrefix(o.Name, "ALL_", "USER_", "DBA_") && structural[family]:
			relation.Class = policy.Structure
		}
		relations = append(relations, relation)
	}
	slices.Sort(own)
	return relations, p.detail(ctx, relations, slices.Compact(own))
}

// detail adds columns and definitions to the relations of those names, and finds
// the ones that may hold copies of other tables' values.
func (p protection) detail(ctx context.Context, relations []policy.Relation, names []string) error {
	with := func(schema, name string, change func(*policy.Relation)) {
		for i := range relations {
			if relations[i].Schema == schema && relations[i].Name == name {
				change(&relations[i])
			}
		}
	}
	columns, err := queryIn[struct {
		Schema, Table, Name, Type string
		Invisible, Virtual        bool
		Default                   string
	}](ctx, p.db, `SELECT c.owner, c.table_name, c.column_name, `+columnType+`, c.hidden_column, c.virtual_column, c.data_default
		FROM sys.all_tab_cols c WHERE c.table_name IN (?) AND c.user_generated = 'YES' ORDER BY 1, 2, c.column_id, c.internal_column_id`, names)
	if err != nil {
		return err
	}
	for _, c := range columns {
		with(c.Schema, c.Table, func(r *policy.Relation) {
			r.Columns = append(
				r.Columns,
				policy.Column{
					Name:       c.Name,
					Mask:       maskOf(c.Type),
					Expression: engine.When(c.Virtual, c.Default),
					Implicit:   c.Invisible,
				},
			)
			if strings.HasPrefix(c.Type, "REF ") { // a dot follows it into another table
				r.Class = policy.Opaque
			}
		})
	}

	for i, source := range []string{
		`SELECT owner, view_name, text FROM sys.all_views WHERE view_name IN (?)`,
		`SELECT owner, mview_name, query FROM sys.all_mviews WHERE mview_name IN (?)`,
	} {
		views, err := queryIn[struct{ Schema, Name, Text string }](ctx, p.db, source, names)
		if err != nil {
			return err
		}
		for _, view := range views {
			// A materialized view keeps its rows and its text when a column is renamed.
			if isStored := i == 1; view.Text != "" && (isStored || unnamedColumn.MatchString(view.Text)) {
				view.Text += "\nUNION ALL SELECT * FROM sys.dual" // so that it counts as reading every column
			}
			with(view.Schema, view.Name, func(r *policy.Relation) { r.Definition = cmp.Or(view.Text, unreadable) })
		}
	}

	// Of what a view reads, the account may be unable to see some, and then the
	// names in its text match nothing.
	traits, err := queryIn[struct{ Schema, Name, Trait, ToSchema, ToName string }](ctx, p.db, `SELECT * FROM (
		SELECT owner, table_name AS name, CASE WHEN secondary = 'Y' OR nested = 'YES' OR dropped = 'YES' OR iot_name IS NOT NULL THEN 'copy'
			WHEN table_type IS NOT NULL THEN 'objects' WHEN iot_type = 'IOT' THEN 'keyed' END AS trait, NULL AS to_owner, NULL AS to_name FROM sys.all_all_tables
		UNION ALL SELECT owner, table_name, 'copy', NULL, NULL FROM sys.all_external_tables
		UNION ALL SELECT d.owner, d.name, DECODE(d.referenced_type, 'TABLE', 'reads', 'copy'), d.referenced_owner, d.referenced_name
			FROM sys.all_dependencies d WHERE d.type IN ('VIEW', 'MATERIALIZED VIEW') AND d.referenced_type <> 'NON-EXISTENT'
			AND NOT EXISTS (SELECT 1 FROM sys.all_objects o WHERE o.owner = d.referenced_owner AND o.object_name = d.referenced_name)
		) WHERE name IN (?) AND trait IS NOT NULL`, names)
	usesRowID := slices.ContainsFunc(p.statement.Tokens, func(t sqlscan.Token) bool { return t.IsName() && t.Lower() == "rowid" })
	for _, t := range traits {
		with(t.Schema, t.Name, func(r *policy.Relation) {
			switch {
			case t.Trait == "objects", t.Trait == "keyed": // the ROWID of an index-organized table spells its key
				r.Whole = t.Trait == "objects" || usesRowID
			case t.Trait == "copy", holdsCopies(t.ToName), t.ToSchema == "SYS",
				p.rules.Hides(t.ToSchema, t.ToName), len(p.rules.ColumnPatterns(t.ToSchema, t.ToName)) > 0:
				r.Class = policy.Opaque
			}
		})
	}
	for i, relation := range relations {
		if holdsCopies(relation.Name) && relation.Schema != public {
			relations[i].Class = policy.Opaque
		}
	}
	return err
}

// unreadable is a definition that cannot be scanned, and so is refused.
const unreadable = "'"

// holdsCopies knows the tables that Oracle fills from others: logs of changes and
// of errors, history, text and vector indexes, queues and the recycle bin.
func holdsCopies(table string) bool {
	return hasPrefix(table, "MLOG$_", "RUPD$_", "ERR$_", "SYS_FBA_", "SYS_JOURNAL_", "DR$", "DR#", "VECTOR$", "AQ$", "BIN$")
}

func maskOf(dataType string) string {
	mask := syntax.Literal(policy.Mask)
	switch base, _, _ := strings.Cut(dataType, "("); base {
	case "VARCHAR2", "CHAR", "LONG":
		return "CAST(" + mask + " AS VARCHAR2(3))"
	case "NVARCHAR2", "NCHAR":
		return "TO_NCHAR(" + mask + ")"
	case "CLOB", "NCLOB":
		return "TO_" + base + "(" + mask + ")"
	case "BLOB":
		return "TO_BLOB(NULL)"
	case "NUMBER", "FLOAT", "BINARY_FLOAT", "BINARY_DOUBLE", "DATE", "TIMESTAMP", "INTERVAL YEAR", "INTERVAL DAY", "RAW", "BOOLEAN":
		return "CAST(NULL AS " + dataType + ")"
	}
	return "NULL"
}
