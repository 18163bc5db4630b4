package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/access"
	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/diagnose"
	"readgate/internal/engine"
	"readgate/internal/explore"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/result"
)

func (a *app) policyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "policy", Short: "Work with the columns that the model may not see",
		Example: "  readgate policy suggest shop",
		Args:    cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.policySuggestCommand(), a.policyShowCommand(), a.policyPseudonymCommand())
	return command
}

// hasPseudonyms reports whether the session's engine makes them.
func (a *app) hasPseudonyms(s *gate.Session) bool {
	return slices.ContainsFunc(a.drivers, func(d engine.Driver) bool { return d.Name == s.Dialect() && d.Pseudonyms })
}

func (a *app) policySuggestCommand() *cobra.Command {
	var schema string
	var asJSON bool
	command := &cobra.Command{
		Use:               "suggest [CONNECTION]",
		Short:             "Propose masks and pseudonyms, from the columns' names and a sample; prints no value",
		Example:           "  readgate policy suggest shop",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			a.flags.NoRateLimit = true // one sample for each table
			var suggestions []explore.Suggestion
			var keys []catalog.ForeignKey
			var hasPseudonyms bool
			walk := explore.Walk{
				Call:     gate.Call{Tool: "policy suggest", Connection: argument(args, 0)},
				Schema:   schema,
				CallEach: true,
			}
			walk.Visit = func(ctx context.Context, s *gate.Session, table explore.Linked) error {
				if table.Type == catalog.TypeView { // a view that reads a protected column is refused anyway
					return nil
				}
				found, err := explore.SuggestMasks(ctx, s, table.Table)
				suggestions, keys = append(suggestions, found...), append(keys, table.Keys...)
				hasPseudonyms = a.hasPseudonyms(s)
				if err != nil {
					// The database's complaint could quote a value.
					return fault.New(fault.From(err).Code, "its rows could not be sampled, so only its names were judged")
				}
				return nil
			}
			if err := a.walk(command.Context(), walk); err != nil {
				return err
			}
			if suggestions = explore.KeepJoins(suggestions, keys, hasPseudonyms); asJSON {
				return a.printJSON(suggestions)
			}
			return a.printText(policyYAML(suggestions))
		},
	}
	command.Flags().StringVar(&schema, "schema", "", "only this `schema` (default: all)")
	command.Flags().BoolVar(&asJSON, "json", false, "print the suggestions as JSON")
	return command
}

func policyYAML(suggestions []explore.Suggestion) string {
	if len(suggestions) == 0 {
		return "# No unmasked column looks sensitive. That is a guess, so review the schema too.\npolicy:\n  mask: []\n"
	}
	items := map[string]string{}
	for _, s := range suggestions {
		// A JSON string is a YAML string too.
		items[s.Treatment] += fmt.Sprintf("    - %s  # %s\n", result.Marshal(s.Pattern), escape(s.Reason))
	}
	text := "# A guess, to review and to put under the connection in the config.\npolicy:\n"
	if list := items[explore.Pseudonymize]; list != "" {
		text += "  # Make the key once, with `openssl rand -hex 32`, and keep it in the environment or in .env.\n" +
			"  key_env: READGATE_POLICY_KEY\n  pseudonymize:\n" + list
	}
	if list := items[explore.Mask]; list != "" {
		text += "  mask:\n" + list
	}
	return text
}

// policyOf returns a connection, and the client of that name or else the zero one.
func policyOf(cfg *config.Config, connection, client string) (config.Connection, config.Client, error) {
	list, err := access.New(cfg)
	if err != nil {
		return config.Connection{}, config.Client{}, err
	}
	grant, err := list.Find(access.Caller{}, connection)
	if err != nil {
		return config.Connection{}, config.Client{}, err
	}
	found := cfg.Connections[slices.Index(cfg.Names(), grant.Connection)]
	names := engine.Pluck(cfg.HTTP.Clients, func(c config.Client) string { return c.Name })
	if i := slices.Index(names, client); i >= 0 {
		return found, cfg.HTTP.Clients[i], nil
	} else if client != "" {
		return found, config.Client{}, usageError(
			"http.clients has no %s. %s",
			client,
			fault.Suggest("clients", client, names),
		)
	}
	return found, config.Client{}, nil
}

func (a *app) policyShowCommand() *cobra.Command {
	var name string
	var asJSON bool
	command := &cobra.Command{
		Use:               "show [CONNECTION]",
		Short:             "Print who can see what",
		Example:           "  readgate policy show shop --client analyst",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			connection, client, err := policyOf(cfg, argument(args, 0), name)
			if err != nil {
				return err
			}
			clients := []config.Client{client}
			if name == "" {
				clients = append(clients, cfg.HTTP.Clients...)
			}
			all, err := a.visibilities(command.Context(), cfg, connection, clients)
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printJSON(all)
			}
			return a.printText(strings.Join(engine.Pluck(all, visibilityText), "\n"))
		},
	}
	command.Flags().StringVar(&name, "client", "", "only this entry of http.clients, by its `name`")
	command.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return command
}

// visibilities reads the schema once, as the local caller.
func (a *app) visibilities(
	ctx context.Context, cfg *config.Config, connection config.Connection, clients []config.Client,
) (all []diagnose.Visibility, _ error) {
	var snapshot *catalog.Snapshot
	var hasPseudonyms bool
	err := a.withGateFor(cfg, func(g *gate.Gate) error {
		defer a.waiting(connection.Name)()
		call := gate.Call{Tool: "policy show", Client: "cli", Connection: connection.Name}
		return g.Do(ctx, call, func(ctx context.Context, s *gate.Session) error {
			account, err := s.Account(ctx)
			if err != nil {
				return err
			}
			hasPseudonyms = a.hasPseudonyms(s) && !account.LacksHash
			snapshot, err = s.Catalog(ctx, gate.Current)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	for _, client := range clients {
		visibility, err := diagnose.VisibilityOf(connection, client, snapshot.Tables, hasPseudonyms)
		if err != nil {
			return nil, err
		}
		all = append(all, visibility)
	}
	return all, nil
}

func visibilityText(v diagnose.Visibility) string {
	var out strings.Builder
	out.WriteString(
		cmp.Or(engine.When(v.Client != "", "client "+escape(v.Client)), "local (stdio and the command line)"),
	)
	add := func(label string, items ...string) {
		for _, item := range items {
			if item != "" {
				fmt.Fprintf(&out, "\n  %-11s %s", label, escape(item))
			}
		}
	}
	if v.Denied != "" {
		add("sees", "nothing: "+v.Denied)
		return out.String() + "\n"
	}
	withheld := len(v.Hidden)+len(v.Masked)+len(v.Pseudonymized) > 0
	add("sees", "all that its "+cmp.Or(engine.When(v.Role != "", "role"), "account")+" can read"+
		engine.When(withheld, ", but for:"))
	add("hidden", v.Hidden...)
	add("masked", v.Masked...)
	add("pseudonym", v.Pseudonymized...)
	add("role", v.Role)
	for _, name := range slices.Sorted(maps.Keys(v.Settings)) {
		add("setting", name+" = "+v.Settings[name])
	}
	add("tools", strings.Join(v.Tools, ", "))
	add("max rows", strconv.Itoa(v.MaxRows))
	add("last day", v.Expires)
	return out.String() + "\n"
}

func (a *app) policyPseudonymCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:               "pseudonym CONNECTION VALUE",
		Short:             "Print a value's pseudonym, or with - that of standard input; connects to nothing",
		Example:           "  readgate policy pseudonym shop ada@example.com",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeConnection,
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			connection, client, err := policyOf(cfg, args[0], name)
			if err != nil {
				return err
			}
			rules, err := connection.Policy.With(client.AccessTo(connection.Name).Policy).Rules()
			if err != nil {
				return err
			}
			if !rules.Pseudonymizing() {
				return usageError(
					"%s has no pseudonyms; set policy.pseudonymize, or name a client that has them with --client",
					connection.Name,
				)
			}
			text := args[1]
			if text == "-" {
				if text, err = a.readInput(); err != nil {
					return err
				}
			}
			return a.printText(rules.Key().Pseudonym(text) + "\n")
		},
	}
	command.Flags().StringVar(&name, "client", "", "use the policy of this entry of http.clients, by its `name`")
	return command
}
