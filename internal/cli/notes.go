package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/config"
	"readgate/internal/gate"
	"readgate/internal/notes"
	"readgate/internal/setup"
)

// maxManifestBytes bounds a dbt manifest.
const maxManifestBytes = 256 << 20

func (a *app) notesCommand() *cobra.Command {
	var manifest string
	var printOnly bool
	initialise := &cobra.Command{
		Use:   "init [CONNECTION]",
		Short: "Write a file of notes with an entry for each table; overwrites nothing",
		Example: "  readgate notes init shop\n" +
			"  readgate notes init warehouse --from-dbt target/manifest.json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConnection,
		RunE: func(command *cobra.Command, args []string) error {
			known := &notes.Notes{}
			if manifest != "" {
				text, err := config.ReadText(manifest, maxManifestBytes)
				if err == nil {
					known, err = notes.FromDBT(text)
				}
				if err != nil {
					return usageError("--from-dbt: %w", err)
				}
			}
			return a.initNotes(command.Context(), argument(args, 0), known, printOnly)
		},
	}
	initialise.Flags().StringVar(&manifest, "from-dbt", "",
		"take descriptions and relationships from this dbt `manifest`")
	initialise.Flags().BoolVar(&printOnly, "print", false, "print the notes, and write no file")
	command := &cobra.Command{
		Use: "notes", Short: "Tell the model what the schema does not say", Example: initialise.Example,
		Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(initialise)
	return command
}

func (a *app) initNotes(ctx context.Context, connection string, known *notes.Notes, printOnly bool) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	configured := map[string]string{}
	for i, c := range cfg.Connections {
		configured[c.Name], cfg.Connections[i].Notes = c.Notes, "" // it may not exist yet
	}
	var text string
	var filled int
	if err := a.withGateFor(cfg, func(g *gate.Gate) error {
		call := gate.Call{Tool: "notes init", Client: "cli", Connection: connection}
		return g.Do(ctx, call, func(ctx context.Context, s *gate.Session) error {
			snapshot, err := s.Catalog(ctx, gate.Current)
			if err == nil {
				connection = s.Connection()
				text, filled = notes.Skeleton(snapshot, known)
			}
			return err
		})
	}); err != nil {
		return err
	}
	if known.Tables != nil {
		fmt.Fprintf(a.stderr, "The manifest describes %s of this database.\n", count(filled, "table"))
	}
	if printOnly || cfg.Path == "" {
		return a.printText(text)
	}
	name := notInName.ReplaceAllString(strings.ToLower(connection), "_") + ".notes.yaml"
	path := cmp.Or(configured[connection], filepath.Join(filepath.Dir(cfg.Path), name))
	switch created, err := setup.Create(path, text); {
	case err != nil:
		return err
	case !created:
		return fmt.Errorf("%s exists, and was left as it is; --print shows what would be written", path)
	}
	fmt.Fprintln(a.stdout, "Wrote", path)
	if configured[connection] == "" {
		fmt.Fprintf(a.stdout, "Fill it in, and add this under %s in %s:\n    notes: %s\n", connection, cfg.Path, path)
	}
	return nil
}
