package oracle

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
)

// DDL is written from the dictionary, since DBMS_METADATA shows another schema's
// objects only to those who may read the whole catalog.
func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	s, err := db.structureOf(ctx, table.ID)
	if err != nil {
		return "", err
	}
	if len(s.columns) == 0 {
		return "", fault.New(fault.DB, "no such table: %s", table.Name).Because(fault.MissingTable, table.Name)
	}
	name, subject, write := syntax.Qualify(table.Schema, table.Name), "TABLE", db.createView
	if table.Type == catalog.TypeTable {
		write = db.createTable
	}
	create, err := write(ctx, table, s)
	if err != nil {
		return "", err
	}
	statements := []string{create}
	for _, index := range s.indexes {
		first := index[0]
		enforces := slices.ContainsFunc(s.constraints, func(c []constraintColumn) bool { return c[0].Index == first.Name })
		if !enforces && !strings.HasPrefix(first.Name, "I_SNAP$_") { // which a materialized view makes itself
			statements = append(statements, createIndex(name, index))
		}
	}
	if table.Type == catalog.TypeMaterializedView {
		subject = "MATERIALIZED VIEW"
	}
	if table.Comment != "" {
		statements = append(statements, fmt.Sprintf("COMMENT ON %s %s IS %s", subject, name, syntax.Literal(table.Comment)))
	}
	for _, column := range s.columns {
		if column.Comment != "" {
			statements = append(statements, fmt.Sprintf("COMMENT ON COLUMN %s.%s IS %s", name, syntax.Quote(column.Name), syntax.Literal(column.Comment)))
		}
	}
	return strings.Join(statements, ";\n") + ";", nil
}

func (db *database) createView(ctx context.Context, view catalog.Summary, s structure) (string, error) {
	kind, source := "VIEW", `SELECT text FROM sys.all_views WHERE owner = :1 AND view_name = :2`
	if view.Type == catalog.TypeMaterializedView {
		kind, source = "MATERIALIZED VIEW", `SELECT query FROM sys.all_mviews WHERE owner = :1 AND mview_name = :2`
	}
	text, err := query[string](ctx, db, source, view.Schema, view.Name)
	columns := quoteAll(engine.Pluck(s.columns, func(c tableColumn) string { return c.Name }))
	return fmt.Sprintf("CREATE %s %s (%s) AS\n%s", kind, syntax.Qualify(view.Schema, view.Name), columns, closed(strings.Join(text, ""))), err
}

// closed trims stored text so that a comment at its end swallows nothing.
func closed(text string) string {
	if tokens, err := syntax.Scan(text); err == nil && len(tokens) > 0 {
		text = text[:tokens[len(tokens)-1].End()]
	}
	return strings.TrimSpace(text)
}

func (db *database) createTable(ctx context.Context, table catalog.Summary, s structure) (string, error) {
	traits, err := query[struct {
		Duration, Organization string
		Elaborate              bool
	}](ctx, db, `SELECT t.duration, t.iot_type, CASE WHEN t.partitioned = 'YES' OR t.table_type IS NOT NULL
			OR EXISTS (SELECT 1 FROM sys.all_external_tables e WHERE e.owner = t.owner AND e.table_name = t.table_name)
			OR EXISTS (SELECT 1 FROM sys.all_nested_tables n WHERE n.owner = t.owner AND n.parent_table_name = t.table_name) THEN 'Y' END
		FROM sys.all_all_tables t WHERE t.owner = :1 AND t.table_name = :2`, table.Schema, table.Name)
	if err != nil {
		return "", err
	}
	start, end := "CREATE TABLE ", ""
	for _, trait := range traits {
		switch {
		case trait.Elaborate:
			text, err := query[string](ctx, db, `SELECT sys.dbms_metadata.get_ddl('TABLE', :1, :2) FROM sys.dual`,
				table.Name, table.Schema)
			if err == nil || fault.From(err).Native == "" {
				return strings.TrimSpace(strings.Join(text, "")), err
			}
			start = "-- Partitions and storage are left out: this account may not read them with DBMS_METADATA.\n" + start
		case trait.Duration == "SYS$SESSION":
			start, end = "CREATE GLOBAL TEMPORARY TABLE ", " ON COMMIT PRESERVE ROWS"
		case trait.Duration != "":
			start, end = "CREATE GLOBAL TEMPORARY TABLE ", " ON COMMIT DELETE ROWS"
		case trait.Organization == "IOT":
			end = " ORGANIZATION INDEX"
		}
	}
	lines := engine.Pluck(s.columns, tableColumn.definition)
	for _, constraint := range s.constraints {
		// A foreign key has no target if the account cannot see that.
		if first := constraint[0]; slices.Contains([]string{"P", "U", "C"}, first.Kind) || first.ToTable != "" {
			lines = append(lines, constraintDefinition(constraint))
		}
	}
	return start + syntax.Qualify(table.Schema, table.Name) + " (\n  " + strings.Join(lines, ",\n  ") + "\n)" + end, nil
}

// sequenceOption finds the parts of IDENTITY_OPTIONS that carry a number.
var sequenceOption = regexp.MustCompile(`(START WITH|INCREMENT BY|MAX_VALUE|MIN_VALUE): (-?\d+)`)

func (c tableColumn) definition() string {
	text := syntax.Quote(c.Name) + " " + c.Type + engine.When(c.Invisible, " INVISIBLE")
	switch expression := closed(c.Default); {
	case c.Virtual:
		text += " GENERATED ALWAYS AS (" + expression + ") VIRTUAL"
	case c.Identity != "":
		matches := sequenceOption.FindAllStringSubmatch(c.IdentityOptions, -1)
		options := engine.Pluck(matches, func(match []string) string {
			return strings.ReplaceAll(match[1], "_", "") + " " + match[2]
		})
		text += " GENERATED " + c.Identity + engine.When(c.OnNull, " ON NULL") +
			" AS IDENTITY (" + strings.Join(options, " ") +
			engine.When(strings.Contains(c.IdentityOptions, "CYCLE_FLAG: Y"), " CYCLE") + ")"
	case expression != "":
		text += " DEFAULT " + engine.When(c.OnNull, "ON NULL ") + expression
	}
	return text + engine.When(!c.Nullable, " NOT NULL")
}

func constraintDefinition(columns []constraintColumn) string {
	first, list := columns[0], " ("+quoteAll(columnNames(columns))+")"
	text := engine.When(first.Named, "CONSTRAINT "+syntax.Quote(first.Name)+" ")
	switch first.Kind {
	case "P":
		text += "PRIMARY KEY" + list
	case "U":
		text += "UNIQUE" + list
	case "C":
		text += "CHECK (" + closed(first.Condition) + ")"
	default:
		targets := quoteAll(engine.Pluck(columns, func(c constraintColumn) string { return c.ToColumn }))
		text += "FOREIGN KEY" + list + " REFERENCES " + syntax.Qualify(first.ToSchema, first.ToTable) + " (" + targets + ")" +
			engine.When(first.OnDelete != "NO ACTION", " ON DELETE "+first.OnDelete)
	}
	return text + engine.When(first.Deferrable, " DEFERRABLE") + engine.When(first.Deferred, " INITIALLY DEFERRED") +
		engine.When(!first.Enabled, " DISABLE") + engine.When(first.Enabled && !first.Validated, " ENABLE NOVALIDATE")
}

func createIndex(table string, columns []indexColumn) string {
	first := columns[0]
	keys := engine.Pluck(columns, func(c indexColumn) string {
		key, isColumn := c.key()
		if isColumn {
			key = syntax.Quote(key)
		}
		return key + engine.When(c.Descending, " DESC")
	})
	return "CREATE " + engine.When(first.Unique, "UNIQUE ") +
		engine.When(strings.HasSuffix(first.Method, "BITMAP"), "BITMAP ") +
		"INDEX " + syntax.Qualify(first.Schema, first.Name) + " ON " + table + " (" + strings.Join(keys, ", ") + ")" +
		engine.When(strings.HasSuffix(first.Method, "/REV"), " REVERSE") +
		engine.When(first.IndexType != "", " INDEXTYPE IS "+first.IndexType) +
		engine.When(first.Parameters != "", " PARAMETERS ("+syntax.Literal(first.Parameters)+")")
}

func quoteAll(names []string) string { return strings.Join(engine.Pluck(names, syntax.Quote), ", ") }
