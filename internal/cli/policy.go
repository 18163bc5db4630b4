package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/catalog"
	"readgate/internal/explore"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/result"
)

func (a *app) policyCommand() *cobra.Command {
	var schema string
	var asJSON bool
	suggest := &cobra.Command{
		Use:               "suggest [CONNECTION]",
		Short:             "Propose columns to mask, from their names and a sample; prints no value",
		Example:           "  readgate policy suggest shop",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			a.flags.NoRateLimit = true // one sample for each table
			suggestions := []explore.Suggestion{}
			walk := explore.Walk{
				Call:     gate.Call{Tool: "policy suggest", Connection: argument(args, 0)},
				Schema:   schema,
				CallEach: true,
			}
			walk.Visit = func(ctx context.Context, s *gate.Session, table explore.Linked) error {
				if table.Type == catalog.TypeView { // a view of a masked table is refused anyway
					return nil
				}
				found, err := explore.SuggestMasks(ctx, s, table.Table)
				suggestions = append(suggestions, found...)
				if err != nil {
					// The database's complaint could quote a value.
					return fault.New(fault.From(err).Code, "its rows could not be sampled, so only its names were judged")
				}
				return nil
			}
			if err := a.walk(command.Context(), walk); err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(suggestions)
			}
			return a.printText(policyYAML(suggestions))
		},
	}
	suggest.Flags().StringVar(&schema, "schema", "", "only this `schema` (default: all)")
	suggest.Flags().BoolVar(&asJSON, "json", false, "print the suggestions as JSON")
	command := &cobra.Command{
		Use: "policy", Short: "Work with the columns that the model may not see", Example: suggest.Example,
		Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(suggest)
	return command
}

func policyYAML(suggestions []explore.Suggestion) string {
	if len(suggestions) == 0 {
		return "# No unmasked column looks sensitive. That is a guess, so review the schema too.\npolicy:\n  mask: []\n"
	}
	var out strings.Builder
	out.WriteString("# A guess, to review and to put under the connection in the config.\npolicy:\n  mask:\n")
	for _, suggestion := range suggestions {
		// A JSON string is a YAML string too. A pattern holds no quotes, so * stands in.
		pattern := strings.NewReplacer(`"`, "*", "`", "*").Replace(suggestion.Pattern)
		fmt.Fprintf(&out, "    - %s  # %s\n", result.Marshal(pattern), suggestion.Reason)
	}
	return out.String()
}
