package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/setup"
	"readgate/internal/tools"
)

var clientAliases = map[string]string{"claude": "claude-code", "code": "vscode", "vs-code": "vscode", "gemini-cli": "gemini"}

func (a *app) installCommand() *cobra.Command {
	var printOnly bool
	clients := setup.Clients()
	var names []string
	for _, client := range clients {
		names = append(names, client.Name)
	}
	command := &cobra.Command{
		Use:       "install CLIENT",
		Short:     "Register readgate with an assistant",
		Long:      "Register readgate with " + strings.Join(names, ", ") + ".\nThe rest of the client's file is kept, and a .bak copy is made.",
		Example:   "  readgate install claude-code\n  readgate install cursor --tools minimal --print",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError("name a client: %s", strings.Join(names, ", "))
			}
			name := strings.ReplaceAll(strings.ToLower(args[0]), " ", "-")
			i := slices.IndexFunc(names, func(known string) bool { return known == name || known == clientAliases[name] })
			if i < 0 {
				return usageError("unknown client %q. %s", args[0], fault.Suggest("clients", name, names))
			}
			client := clients[i]
			launch, err := a.launch()
			if err != nil {
				return err
			}
			if strings.Contains(filepath.ToSlash(launch.Command), "/_npx/") {
				if launch.Command, err = setup.KeepBinary(launch.Command, !printOnly); err != nil {
					return err
				}
				fmt.Fprintln(a.stderr,
					"The entry starts a copy of this binary, which install without --print puts there.",
					"Run install again to upgrade it.")
			}
			if printOnly {
				snippet, err := client.Snippet(launch)
				fmt.Fprintln(a.stderr, "For", client.Path+":")
				fmt.Fprint(a.stdout, snippet)
				return err
			}
			if strings.Contains(launch.Command, string(filepath.Separator)+"go-build") {
				return errors.New("this binary is a temporary one from `go run`; run `go install ./cmd/readgate`, then `readgate install` again")
			}
			backedUp, err := client.Install(launch)
			if err != nil {
				return err
			}
			if fmt.Fprintf(a.stdout, "Registered in %s. Restart %s to use it.\n", client.Path, client.Title); backedUp {
				fmt.Fprintf(a.stdout, "It now runs with: %s\nThe previous file, with any earlier arguments, is %s.bak.\n", strings.Join(launch.Args, " "), client.Path)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&printOnly, "print", false, "print the entry, and change nothing")
	command.Flags().StringSliceVar(&a.flags.Tools, "tools", nil, "`names` of the tools or sets to serve")
	return command
}

// launch returns the command that serves what this one is configured for. A
// client starts it in another folder, with another environment.
func (a *app) launch() (setup.Launch, error) {
	executable, err := os.Executable()
	if err != nil {
		return setup.Launch{}, err
	}
	launch := setup.Launch{Command: executable, Args: []string{"serve"}}
	// A package manager's link outlives an upgrade; its target does not.
	if linked, err := exec.LookPath(os.Args[0]); err == nil && filepath.IsAbs(linked) && sameFile(linked, executable) {
		launch.Command = linked
	}
	if len(a.flags.Tools) > 0 {
		if err := tools.Check(a.flags.Tools); err != nil {
			return launch, exitError{exitUsage, err}
		}
		launch.Args = append(launch.Args, "--tools", strings.Join(a.flags.Tools, ","))
	}
	if a.flags.TimeoutS != 0 {
		launch.Args = append(launch.Args, "--timeout", strconv.FormatFloat(a.flags.TimeoutS, 'f', -1, 64))
	}
	if len(a.flags.DBs) == 0 {
		file, found := a.flags.File()
		if !found {
			fmt.Fprintln(a.stderr, "There is no config file yet, and the client will not see this shell's variables. Run `readgate add`.")
		}
		if found && file.Named {
			launch.Args = append(launch.Args, map[bool]string{false: "--config", true: "--dbread-config"}[file.Dbread], file.Path)
		}
		return launch, nil
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return launch, err
	}
	for _, connection := range cfg.Connections {
		u, _ := connstr.Parse(connection.URL, "") // loadConfig has parsed it
		switch {
		case len(u.Secrets()) > 0:
			return launch, usageError("that would put a password into the client's file; use `readgate add`, then install without --db")
		case u.Scheme == "":
			connection.URL = config.DatabasePath("", u.Path)
		default:
			if driver, _ := engine.DriverFor(a.drivers, "", u); len(driver.Extensions) > 0 {
				u.Path = config.DatabasePath("", u.Path)
				connection.URL = u.Encode()
			}
		}
		launch.Args = append(launch.Args, "--db", connection.Name+"="+connection.URL)
	}
	return launch, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
