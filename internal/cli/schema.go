package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/catalog"
	"readgate/internal/explore"
	"readgate/internal/gate"
)

func (a *app) schemaCommand() *cobra.Command {
	var format, schema, database string
	var asJSON bool
	command := &cobra.Command{
		Use:               "schema [CONNECTION [TABLE]]",
		Short:             "Print the tables, or one, as text, DDL or a Mermaid ER diagram",
		Example:           "  readgate schema shop\n  readgate schema shop --format mermaid > shop.mmd",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			if asJSON {
				format = "json"
			}
			if !slices.Contains([]string{"text", "ddl", "mermaid", "json"}, format) {
				return usageError("--format must be text, ddl, mermaid or json")
			}
			var tables []explore.Linked
			descriptions, definitions := []explore.Description{}, []string{}
			walk := explore.Walk{Call: gate.Call{Tool: "schema", Connection: argument(args, 0)}}
			walk.Call.Target, walk.Call.Database, walk.Schema = argument(args, 1), database, cmp.Or(database, schema)
			walk.Visit = func(ctx context.Context, s *gate.Session, table explore.Linked) error {
				switch format {
				case "ddl":
					ddl, err := s.DDL(ctx, table.Summary)
					definitions = append(definitions, ddl)
					return err
				case "json":
					descriptions = append(descriptions, explore.Describe(table.Table, table.Keys))
				default:
					tables = append(tables, withOwnKeys(table))
				}
				return nil
			}
			if err := a.walk(command.Context(), walk); err != nil {
				return err
			}
			switch format {
			case "ddl":
				return a.printText(joinDefinitions(definitions))
			case "mermaid":
				return a.printText(mermaid(tables))
			case "json":
				return a.printJSON(descriptions)
			}
			return a.printText(schemaText(tables))
		},
	}
	command.Flags().StringVar(&format, "format", "text", "text, ddl, mermaid or json")
	command.Flags().StringVar(&schema, "schema", "", "only this `schema` (default: all)")
	addDatabaseFlag(command, &database)
	command.Flags().BoolVar(&asJSON, "json", false, "the same as --format json")
	return command
}

// walk reports each table that cannot be read, and goes on.
func (a *app) walk(ctx context.Context, walk explore.Walk) error {
	walk.Call.Client = "cli"
	walk.PassOver = func(table catalog.ID, err error) {
		a.printError(fmt.Errorf("passing over %s: %s", table.Name, err.Error()))
	}
	return a.withGate(func(g *gate.Gate) error {
		defer a.waiting(walk.Call.Connection)()
		return walk.Run(ctx, g)
	})
}

// sharedDefinition is a type or a schema, which several tables may each bring.
var sharedDefinition = regexp.MustCompile(`(?m)^CREATE (?:TYPE|DOMAIN|SCHEMA) .*;\n`)

func joinDefinitions(definitions []string) string {
	seen := map[string]bool{}
	text := strings.Join(slices.DeleteFunc(definitions, func(ddl string) bool { return ddl == "" }), "\n\n") + "\n"
	return sharedDefinition.ReplaceAllStringFunc(text, func(statement string) string {
		if seen[statement] {
			return ""
		}
		seen[statement] = true
		return statement
	})
}

// withOwnKeys drops the foreign keys that only end at the table.
func withOwnKeys(table explore.Linked) explore.Linked {
	incoming := func(key catalog.ForeignKey) bool { return key.From.Table != table.ID }
	table.Keys = slices.DeleteFunc(slices.Clone(table.Keys), incoming)
	return table
}

func referenceOf(t explore.Linked, column string) *catalog.End {
	for _, key := range t.Keys {
		if slices.Contains(key.From.Columns, column) {
			return &key.To
		}
	}
	return nil
}

func schemaText(tables []explore.Linked) string {
	var out strings.Builder
	for _, t := range tables {
		about := t.Type
		if t.RowEstimate != nil {
			about += fmt.Sprintf(", about %d rows", *t.RowEstimate)
		}
		fmt.Fprintln(&out, escape(strings.TrimSpace(fmt.Sprintf("%s.%s (%s) %s", t.Schema, t.Name, about, t.Comment))))
		for _, column := range t.Columns {
			line := "  " + column.Name + " " + column.Type
			switch {
			case slices.Contains(t.PrimaryKey, column.Name):
				line += ", primary key"
			case !column.Nullable:
				line += ", not null"
			}
			if column.Pseudonymized {
				line += ", pseudonymized"
			} else if column.Masked {
				line += ", masked"
			}
			if reference := referenceOf(t, column.Name); reference != nil {
				line += " → " + reference.Table.Name + "(" + strings.Join(reference.Columns, ", ") + ")"
			}
			if column.Comment != "" {
				line += " -- " + column.Comment
			}
			fmt.Fprintln(&out, escape(line))
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// Mermaid has no escapes in these places, so what it cannot take becomes _.
var (
	notInLabel = regexp.MustCompile(`["%\\<>\pC]`)
	notInWord  = regexp.MustCompile(`[^\pL\d_]+`)
)

func mermaidWord(text string) string {
	word := strings.TrimRight(notInWord.ReplaceAllString(text, "_"), "_")
	if word == "" || word[0] <= '9' || slices.Contains([]string{"PK", "FK", "UK"}, strings.ToUpper(word)) {
		return "_" + word
	}
	return word
}

func mermaid(tables []explore.Linked) string {
	label := func(text string) string { return `"` + notInLabel.ReplaceAllString(text, "_") + `"` }
	entity := func(schema, name string) string {
		if schema == tables[0].Schema {
			return label(name)
		}
		return label(schema + "." + name)
	}
	var out strings.Builder
	out.WriteString("erDiagram\n")
	for _, t := range tables {
		fmt.Fprintf(&out, "  %s {\n", entity(t.Schema, t.Name))
		optional := map[string]bool{}
		for _, column := range t.Columns {
			var keys []string
			optional[column.Name] = column.Nullable
			if slices.Contains(t.PrimaryKey, column.Name) {
				keys = append(keys, "PK")
			}
			if referenceOf(t, column.Name) != nil {
				keys = append(keys, "FK")
			}
			fmt.Fprintln(&out, strings.TrimRight("    "+mermaidWord(cmp.Or(column.Type, "any"))+" "+mermaidWord(column.Name)+" "+strings.Join(keys, ", "), " "))
		}
		out.WriteString("  }\n")
		for _, key := range t.Keys {
			parent, child := "||", "o{"
			if slices.ContainsFunc(key.From.Columns, func(column string) bool { return optional[column] }) {
				parent = "|o"
			}
			if key.Unique {
				child = "o|"
			}
			fmt.Fprintf(&out, "  %s %s--%s %s : %s\n", entity(key.To.Table.Schema, key.To.Table.Name),
				parent, child, entity(t.Schema, t.Name), label(strings.Join(key.From.Columns, ", ")))
		}
	}
	return out.String()
}
