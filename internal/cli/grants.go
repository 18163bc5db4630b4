package cli

import (
	"context"

	"github.com/spf13/cobra"

	"readgate/internal/engine"
	"readgate/internal/gate"
)

// passwordPlaceholder stands where the operator puts a password, so that none
// is ever printed.
const passwordPlaceholder = "REPLACE_WITH_A_PASSWORD"

func (a *app) grantsCommand() *cobra.Command {
	var user string
	var asJSON bool
	command := &cobra.Command{
		Use:               "grants CONNECTION",
		Short:             "Print the statements that create a least-privilege account; runs none of them",
		Example:           "  readgate grants shop --user assistant > grants.sql",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			if !validName.MatchString(user) {
				return usageError("--user takes letters, digits and _ only")
			}
			var statements []string
			var language engine.Language
			if err := a.withSession(command.Context(), gate.Call{Tool: "grants", Connection: args[0]}, func(ctx context.Context, s *gate.Session) (err error) {
				language = s.Language()
				statements, err = s.Grants(ctx, user, passwordPlaceholder)
				return err
			}); err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(statements)
			}
			const advice = "Replace " + passwordPlaceholder +
				", and run this in the connection's database as an administrator."
			return a.printText(language.Script(advice, statements))
		},
	}
	command.Flags().StringVar(&user, "user", "readgate", "the new account's `name`")
	command.Flags().BoolVar(&asJSON, "json", false, "print the statements as a JSON array")
	return command
}
