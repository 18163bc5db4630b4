package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/explore"
	"readgate/internal/gate"
)

// reportCommand completes a command that makes one call, and prints its answer as
// text or as JSON. Its arguments are a connection, which may be left out, and more.
func reportCommand[T any](
	a *app, command *cobra.Command, more int,
	ask func(ctx context.Context, s *gate.Session, args []string) (T, error), text func(T) string,
) *cobra.Command {
	asJSON := command.Flags().Bool("json", false, "print the answer as JSON")
	command.Args, command.ValidArgsFunction = cobra.RangeArgs(more, more+1), a.completeConnection
	command.RunE = func(command *cobra.Command, args []string) error {
		call := gate.Call{Tool: command.Name()}
		if len(args) > more {
			call.Connection, args = args[0], args[1:]
		}
		call.Literal = strings.Join(args, " ")
		var answer T
		if err := a.withSession(command.Context(), call, func(ctx context.Context, s *gate.Session) (err error) {
			answer, err = ask(ctx, s, args)
			return err
		}); err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(answer)
		}
		return a.printText(text(answer))
	}
	return command
}

// lines ends each text that is not empty with a line break.
func lines(texts ...string) (joined string) {
	for _, text := range texts {
		if text != "" {
			joined += escape(text) + "\n"
		}
	}
	return joined
}

func scopeFlags(command *cobra.Command) (schema *string, tables *[]string) {
	return command.Flags().String("schema", "", "only this `schema` (default: all)"),
		command.Flags().StringSlice("tables", nil, "only these `tables`")
}

func (a *app) overviewCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "overview [CONNECTION]", Short: "Print every table in one line", Example: "  readgate overview shop",
	}
	schema, tables := scopeFlags(command)
	read := func(ctx context.Context, s *gate.Session, _ []string) (explore.Overview, error) {
		return explore.ReadOverview(ctx, s, *schema, *tables, math.MaxInt32)
	}
	show := func(o explore.Overview) string {
		var out strings.Builder
		server := cmp.Or(o.Server.Version, o.Server.Product)
		out.WriteString(lines(server+"; "+o.Server.Today+" in "+o.Server.TimeZone, o.About))
		for _, t := range o.Tables {
			out.WriteString("\n" + lines(fmt.Sprintf("%s.%s: %s", t.Schema, t.Name, t.Definition), t.Comment, t.Note))
		}
		return out.String() + lines(o.Note)
	}
	return reportCommand(a, command, 0, read, show)
}

func (a *app) searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "search [CONNECTION] QUESTION", Short: "Find the tables that a question needs",
		Example: `  readgate search shop "revenue by country"`,
	}
	schema := command.Flags().String("schema", "", "only this `schema` (default: all)")
	read := func(ctx context.Context, s *gate.Session, args []string) (explore.Found, error) {
		return explore.Search(ctx, s, *schema, args[0])
	}
	show := func(found explore.Found) (text string) {
		var rows [][]string
		for _, hit := range found.Tables {
			rows = append(rows, []string{hit.Schema + "." + hit.Table, strings.Join(hit.Columns, ", "), hit.Note})
		}
		for term, meaning := range found.Terms {
			text += lines(term + ": " + meaning)
		}
		if rows != nil {
			text += table([]string{"TABLE", "COLUMNS", "NOTE"}, rows, maxCellWidth)
		}
		return text + lines(found.Note)
	}
	return reportCommand(a, command, 1, read, show)
}

func (a *app) findCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "find [CONNECTION] TEXT", Short: "Find where a value is stored, ignoring case and accents",
		Example: `  readgate find shop "harbour cafe"`,
	}
	schema, tables := scopeFlags(command)
	read := func(ctx context.Context, s *gate.Session, args []string) (explore.Sightings, error) {
		return explore.FindValue(ctx, s, args[0], *schema, *tables)
	}
	show := func(all explore.Sightings) string {
		var rows [][]string
		for _, f := range all.Found {
			rows = append(rows,
				[]string{f.Schema + "." + f.Table, f.Column, f.Value.String(), strconv.Itoa(f.Count), f.Match})
		}
		text := table([]string{"TABLE", "COLUMN", "VALUE", "ROWS", "MATCH"}, rows, maxCellWidth)
		for _, skipped := range all.Skipped {
			text += lines("Skipped, " + skipped)
		}
		if all.Truncated {
			text += lines("There are more; name --tables, or a longer text.")
		}
		return text
	}
	return reportCommand(a, command, 1, read, show)
}
