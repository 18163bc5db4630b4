package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"readgate/internal/fault"
	"readgate/internal/gate"
)

func (a *app) checkCommand() *cobra.Command {
	var statement statementFlags
	var asJSON bool
	command := &cobra.Command{
		Use:               "check [CONNECTION] [SQL]",
		Short:             "Give the guard's verdict on a statement, without running it",
		Example:           `  readgate check shop "SELECT pg_sleep(10)"`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			call, query, err := a.statement(statement, "check", args)
			if err != nil {
				return err
			}
			err = a.withSession(command.Context(), call, func(ctx context.Context, s *gate.Session) error { return s.Check(ctx, query) })
			if err != nil && exitCode(err) != exitUsage {
				return err
			}
			verdict := struct {
				Allowed bool       `json:"allowed"`
				Code    fault.Code `json:"code,omitempty"`
				Reason  string     `json:"reason,omitempty"`
				Hint    string     `json:"hint,omitempty"`
			}{Allowed: err == nil}
			text, outcome := a.paint(green, "allowed"), error(nil)
			if err != nil {
				refusal := fault.From(err)
				verdict.Code, verdict.Reason, verdict.Hint = refusal.Code, refusal.Reason, refusal.Hint
				text, outcome = a.paint(red, "refused")+": "+escape(refusal.Error())+"\n"+escape(refusal.Hint), exitError{code: exitUsage}
			}
			if asJSON {
				return cmp.Or(a.printJSON(verdict), outcome)
			}
			fmt.Fprintln(a.stdout, text)
			return outcome
		},
	}
	statement.add(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print the verdict as JSON")
	return command
}
