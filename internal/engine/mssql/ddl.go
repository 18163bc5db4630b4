package mssql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
)

var errNoDefinition = fault.New(fault.DB, "the definition is encrypted, or this account may not see it").
	WithHint("Use describe_table. The operator can GRANT VIEW DEFINITION.")

const ddlFields = `,
	(SELECT QUOTENAME(OBJECT_SCHEMA_NAME(t.history_table_id)) + N'.' + QUOTENAME(OBJECT_NAME(t.history_table_id))
		FROM sys.tables t WHERE t.object_id = o.object_id AND t.temporal_type = 2) AS history`

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	found, err := db.structures(ctx, table.ID, detailFields+ddlFields)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", fault.New(fault.UnknownTable, "%s", table.Name).WithHint("It has just been dropped.")
	}
	s := found[0]
	if s.ForeignKeys, err = within[foreignKey](ctx, db, foreignKeysSQL, table.ID, "k.parent_object_id"); err != nil {
		return "", err
	}
	isView := table.Type == catalog.TypeView
	if isView && s.Definition == "" ||
		slices.ContainsFunc(s.Columns, func(c column) bool {
			return c.TypeName == "" || c.Computed && c.Expression == "" || c.DefaultName != "" && c.Default == ""
		}) ||
		slices.ContainsFunc(s.Checks, func(c check) bool { return c.Definition == "" }) {
		return "", errNoDefinition
	}
	name := syntax.Qualify(table.Schema, table.Name)
	rest := strings.Join(slices.Concat(s.alterations(name), s.comments(table)), "\n")
	if isView { // CREATE VIEW must be alone in its batch
		return strings.TrimSpace(s.Definition) + engine.When(rest != "", "\nGO\n"+rest), nil
	}
	return strings.TrimSpace(s.createTable(name) + "\n" + rest), nil
}

func (s structure) createTable(name string) string {
	var items []string
	period := map[int]string{}
	for _, c := range s.Columns {
		items, period[c.Period] = append(items, syntax.Quote(c.Name)+" "+c.declaration()), c.Name
	}
	if period[1] != "" {
		items = append(items, "PERIOD FOR SYSTEM_TIME "+quotedList([]string{period[1], period[2]}))
	}
	for _, i := range s.Indexes {
		if keys, _ := i.lists(); i.PrimaryKey || i.IsConstraint {
			kind := engine.When(i.PrimaryKey, "PRIMARY KEY") + engine.When(i.IsConstraint, "UNIQUE")
			items = append(items, fmt.Sprintf("CONSTRAINT %s %s %s (%s)", syntax.Quote(i.Name), kind, strings.TrimSuffix(i.Method, " HASH"), keys))
		}
	}
	for _, c := range s.Checks {
		items = append(items, "CONSTRAINT "+syntax.Quote(c.Name)+" CHECK "+c.Definition)
	}
	for _, k := range s.ForeignKeys {
		key := k.neutral()
		items = append(items, fmt.Sprintf("CONSTRAINT %s FOREIGN KEY %s REFERENCES %s %s%s%s", syntax.Quote(k.Name),
			quotedList(key.From.Columns), syntax.Qualify(k.ToSchema, k.ToTable), quotedList(key.To.Columns),
			action("DELETE", k.OnDelete), action("UPDATE", k.OnUpdate)))
	}
	return "CREATE TABLE " + name + " (\n    " + strings.Join(items, ",\n    ") + "\n)" +
		engine.When(s.History != "", " WITH (SYSTEM_VERSIONING = ON (HISTORY_TABLE = "+s.History+"))") + ";"
}

func (c column) declaration() string {
	switch {
	case c.Computed:
		return "AS " + c.Expression + engine.When(c.Persisted, " PERSISTED"+engine.When(!c.Nullable, " NOT NULL"))
	case c.ColumnSet:
		return "xml COLUMN_SET FOR ALL_SPARSE_COLUMNS"
	}
	return c.spelling() +
		engine.When(c.XMLSchema != "", "("+engine.When(c.XMLDocument, "DOCUMENT ")+c.XMLSchema+")") +
		engine.When(c.Collation != "" && c.TypeSchema == "", " COLLATE "+c.Collation) +
		engine.When(c.Sparse, " SPARSE") +
		engine.When(c.Seed != "", " "+c.identity()) +
		engine.When(c.Period == 1, " GENERATED ALWAYS AS ROW START") +
		engine.When(c.Period == 2, " GENERATED ALWAYS AS ROW END") +
		engine.When(c.Hidden && (c.Period == 1 || c.Period == 2), " HIDDEN") +
		engine.When(!c.Nullable, " NOT") + " NULL" +
		engine.When(c.RowGUID, " ROWGUIDCOL") +
		engine.When(c.Default != "",
			engine.When(!c.SystemNamedDefault, " CONSTRAINT "+syntax.Quote(c.DefaultName))+" DEFAULT "+c.Default)
}

// alterations returns the indexes, and switches off what is disabled.
func (s structure) alterations(table string) (statements []string) {
	for _, i := range s.Indexes {
		keys, included := i.lists()
		create := fmt.Sprintf("CREATE %s%s INDEX %s ON %s", engine.When(i.Unique, "UNIQUE "), i.Method,
			syntax.Quote(i.Name), table)
		filter := engine.When(i.Predicate != "", " WHERE "+i.Predicate) + ";"
		switch {
		case i.PrimaryKey, i.IsConstraint:
		case i.isTree():
			statements = append(statements,
				create+" ("+keys+")"+engine.When(included != "", " INCLUDE ("+included+")")+filter)
		case i.Method == "CLUSTERED COLUMNSTORE":
			statements = append(statements, create+";")
		case i.Method == "NONCLUSTERED COLUMNSTORE":
			statements = append(statements, create+" ("+keys+included+")"+filter)
		default:
			statements = append(statements, fmt.Sprintf("-- The %s index %q is left out.", i.Method, i.Name))
			continue
		}
		if i.Disabled {
			statements = append(statements, "ALTER INDEX "+syntax.Quote(i.Name)+" ON "+table+" DISABLE;")
		}
	}
	disable := func(constraint string, disabled bool) {
		if disabled {
			statements = append(statements, "ALTER TABLE "+table+" NOCHECK CONSTRAINT "+syntax.Quote(constraint)+";")
		}
	}
	for _, c := range s.Checks {
		disable(c.Name, c.Disabled)
	}
	for _, k := range s.ForeignKeys {
		disable(k.Name, k.Disabled)
	}
	return statements
}

func (i index) lists() (keys, included string) {
	for _, c := range i.Columns {
		if c.Included {
			included += engine.When(included != "", ", ") + syntax.Quote(c.Name)
		} else {
			keys += engine.When(keys != "", ", ") + syntax.Quote(c.Name) + engine.When(c.Descending, " DESC")
		}
	}
	return keys, included
}

func (s structure) comments(table catalog.Summary) (statements []string) {
	add := func(text, part string) {
		if text != "" {
			statements = append(statements, fmt.Sprintf("EXEC sys.sp_addextendedproperty N'MS_Description', %s, N'SCHEMA', %s, %s, %s%s;",
				literal(text), literal(table.Schema), literal(strings.ToUpper(table.Type)), literal(table.Name), part))
		}
	}
	add(table.Comment, "")
	for _, c := range s.Columns {
		add(c.Comment, ", N'COLUMN', "+literal(c.Name))
	}
	return statements
}

func action(event, rule string) string {
	return engine.When(rule != "NO_ACTION", " ON "+event+" "+strings.ReplaceAll(rule, "_", " "))
}

func quotedList(names []string) string {
	return "(" + strings.Join(engine.Pluck(names, syntax.Quote), ", ") + ")"
}

func literal(text string) string { return "N" + syntax.Literal(text) }
