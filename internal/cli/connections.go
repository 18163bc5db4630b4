package cli

import (
	"github.com/spf13/cobra"

	"readgate/internal/access"
	"readgate/internal/gate"
)

func (a *app) connectionsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "connections",
		Short:   "List the connections; connects to none",
		Example: "  readgate connections",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.withGate(func(g *gate.Gate) error {
				connections := g.Connections(gate.Caller{})
				if asJSON {
					return a.printJSON(connections)
				}
				if len(connections) == 0 {
					return access.ErrNothingConfigured.WithHint("Run `readgate add`.")
				}
				var rows [][]string
				for _, c := range connections {
					rows = append(rows, []string{c.Name, c.Dialect, c.Description})
				}
				return a.printText(table([]string{"CONNECTION", "DIALECT", "DESCRIPTION"}, rows, maxCellWidth))
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	return command
}
