package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/diagnose"
	"readgate/internal/engine"
	"readgate/internal/gate"
	"readgate/internal/setup"
)

type addFlags struct {
	fromStdin, noTest, manual, force bool
	dialect                          string
	path                             string // of a file or a folder, if that was an argument
}

var (
	validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	notInName = regexp.MustCompile(`^[^a-z_]+|[^a-z0-9_]+`)
)

const manualTemplate = `Add this to the config by hand, and NAME_URL='…' to the .env file beside it:

connections:
  name:
    url_env: NAME_URL
    dialect: postgres
`

func (a *app) addCommand() *cobra.Command {
	var flags addFlags
	command := &cobra.Command{
		Use:   "add [NAME] [PATH]",
		Short: "Add a connection from a pasted connection string",
		Long: "Add a connection from a URI, a SQLAlchemy URL, JDBC, ADO.NET, ODBC, libpq key=value, Go's MySQL DSN or a file path.\n" +
			"The string is asked for, so that it stays out of the shell's history. The URL is saved in .env, beside the config.",
		Example: "  readgate add\n  readgate add ./sales.xlsx\n" +
			"  printenv DATABASE_URL | readgate add shop --from-stdin",
		Args: func(_ *cobra.Command, args []string) error {
			args, path := cutPath(args)
			if _, err := os.Stat(config.Resolve("", path)); path != "" && err != nil {
				return errors.New("no file or folder has that path")
			}
			if len(args) > 1 || strings.ContainsAny(argument(args, 0), ":/=") {
				return errors.New("the connection string is no argument, since it would stay in the shell's history; " +
					"run `readgate add NAME` and paste it, or pipe it in")
			}
			if len(args) == 1 && !validName.MatchString(args[0]) {
				return errors.New("NAME takes letters, digits and _ only; the connection string is asked for next")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if flags.dialect, err = config.Dialect(flags.dialect, a.dialects()); err != nil {
				return exitError{exitUsage, err}
			}
			p, err := a.newPrompter(command.Context(), flags.fromStdin)
			if err != nil {
				return err
			}
			args, flags.path = cutPath(args)
			return p.add(strings.Join(args, ""), flags)
		},
	}
	command.Flags().BoolVar(&flags.fromStdin, "from-stdin", false, "read the string from standard input")
	command.Flags().BoolVar(&flags.noTest, "no-test", false, "save without testing the connection")
	command.Flags().BoolVar(&flags.manual, "manual", false, "take a URL as it is, with no format detection")
	command.Flags().BoolVar(&flags.force, "force", false, "replace the URL of an existing connection; its other settings stay")
	command.Flags().StringVar(&flags.dialect, "dialect-hint", "", "the `dialect`, for a string that does not name its engine")
	return command
}

// cutPath takes a last argument that is a path. Unlike a connection string, it holds no password.
func cutPath(args []string) (rest []string, path string) {
	last := argument(args, max(0, len(args)-1))
	if u, err := connstr.Parse(last, ""); err != nil || u.Scheme != "" {
		return args, ""
	}
	return args[:len(args)-1], last
}

func (p *prompter) add(name string, flags addFlags) error {
	file, err := p.configFile()
	if err != nil {
		return err
	}
	editor, err := setup.Edit(file, p.dialects())
	if err != nil {
		return err
	}
	u, dialect, err := p.askURL(flags)
	if err != nil {
		return err
	}
	if name, err = p.askName(editor, name, u, flags.force); err != nil {
		return err
	}
	const retries = 2
	for attempt := 0; !flags.noTest; attempt++ {
		failure := p.test(editor, name, dialect, u)
		if failure == nil {
			break
		}
		p.printError(failure)
		choices := "[s]ave anyway, [e]dit and retry, or [c]ancel"
		if attempt == retries {
			choices = "[s]ave anyway or [c]ancel"
		}
		choice, err := p.ask(choices, "c")
		if choice = strings.ToLower(choice); err == nil && choice[0] == 's' {
			break
		}
		if err != nil || choice[0] != 'e' || attempt == retries {
			return exitError{exitFailure, errors.New("nothing was saved; --no-test saves a connection without testing it")}
		}
		flags.path = ""
		if u, dialect, err = p.askURL(flags); err != nil {
			return err
		}
	}
	variable, err := editor.Add(name, dialect, u.Encode())
	if err != nil {
		return err
	}
	fmt.Fprintf(p.stdout, "Saved %s in %s, with its URL as %s in .env.\n", name, file.Path, variable)
	if os.Getenv(variable) != "" {
		fmt.Fprintf(p.stdout, "%s is also set in your environment, and that value wins.\n", variable)
	}
	fmt.Fprintln(p.stdout, "Next: readgate doctor, then readgate install claude-code")
	return nil
}

// askURL asks until it has a string that it understands, and previews it.
func (p *prompter) askURL(flags addFlags) (u connstr.URL, dialect string, err error) {
	for {
		question := "Paste the connection string"
		if flags.manual {
			question = "URL, as scheme://user:password@host/database"
		}
		text := flags.path
		flags.path = ""
		if text == "" {
			if text, err = p.secret(question); err != nil {
				return u, "", err
			}
		}
		if text == "" {
			return u, "", usageError("no connection string was given")
		}
		if u, dialect, err = p.understand(text, flags); err == nil {
			fmt.Fprintf(p.stdout, "Understood as %s: %s\n", dialect, escape(u.String()))
			return u, dialect, nil
		}
		if !p.interactive {
			return u, "", exitError{exitUnhealthy, err}
		}
		p.printError(err)
		choice, err := p.ask("Enter a [u]rl, print a [t]emplate, or [c]ancel", "c")
		switch choice = strings.ToLower(choice); {
		case err == nil && choice[0] == 'u':
			flags.manual = true
		case err == nil && choice[0] == 't':
			fmt.Fprint(p.stdout, manualTemplate)
			return u, "", exitError{code: exitUnhealthy}
		default:
			return u, "", errCancelled
		}
	}
}

func (p *prompter) understand(text string, flags addFlags) (u connstr.URL, dialect string, err error) {
	if flags.manual {
		u, err = connstr.ParseURL(text)
	} else {
		u, err = connstr.Parse(text, flags.dialect)
	}
	if err != nil {
		return u, "", err
	}
	driver, err := engine.DriverFor(p.drivers, "", u)
	if err != nil {
		return u, "", connstr.ErrUnknownFormat
	}
	if len(driver.Extensions) > 0 {
		u.Scheme, u.Path = driver.Name, config.DatabasePath("", u.Path)
	}
	if driver.WithDatabase != nil && u.Path == "" {
		if u, err = p.askDatabase(driver, u); err != nil {
			return u, "", err
		}
	}
	if ignored := driver.IgnoresIn(u); len(ignored) > 0 {
		fmt.Fprintln(p.stderr, "These options have no effect:", strings.Join(ignored, ", "))
	}
	return u, driver.Name, nil
}

// askDatabase leaves the URL as it is if nobody is there to answer.
func (p *prompter) askDatabase(driver engine.Driver, u connstr.URL) (connstr.URL, error) {
	fmt.Fprintln(p.stderr, "The URL names no database, so the server's default one would be read.")
	if !p.interactive {
		return u, nil
	}
	name, err := p.ask("Database", "")
	if name != "" {
		u = driver.WithDatabase(u, name)
	}
	return u, err
}

func (p *prompter) askName(editor *setup.Editor, name string, u connstr.URL, force bool) (string, error) {
	suggestion := cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(u.Name()), "_"), "_"), "conn")
	for given := name; ; given = "" {
		var err error
		if name = given; name == "" {
			if name, err = p.ask("Name", suggestion); err != nil {
				return "", err
			}
		}
		problem := "a name takes letters, digits and _ only"
		if validName.MatchString(name) {
			if editor.Find(name) == nil || force {
				return name, nil
			}
			if answer, err := p.ask(name+" exists. Replace its URL? y/n", "n"); err != nil || strings.EqualFold(answer[:1], "y") {
				return name, err
			}
			problem = name + " exists; choose another name, or pass --force to replace its URL"
		}
		if !p.interactive {
			return "", errors.New(problem)
		}
		p.printError(errors.New(problem))
	}
}

// test connects through the gate, with the settings that the connection will have.
func (p *prompter) test(editor *setup.Editor, name, dialect string, u connstr.URL) error {
	connection := config.NewConnection(name, "")
	if old := editor.Find(name); old != nil {
		connection = *old
	}
	connection.URL, connection.URLEnv, connection.URLFile = u.Encode(), "", ""
	connection.Dialect, connection.StatementTimeoutS = dialect, probeTimeoutS(connection)
	cfg := editor.Config()
	cfg.Connections = []config.Connection{connection}
	return p.withGateFor(&cfg, func(g *gate.Gate) error {
		done := p.waiting(name)
		health, err := diagnose.Probe(p.ctx, g, gate.Call{Tool: "add", Client: "cli", Connection: name})
		done()
		if err == nil {
			fmt.Fprintf(p.stdout, "%s %s\n", p.paint(green, "Connected:"), escape(health.Account.Version))
		}
		return err
	})
}

func (a *app) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a connection, and its URL from .env",
		Example:           "  readgate remove shop",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeConnection,
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := a.configFile()
			if err != nil {
				return err
			}
			editor, err := setup.Edit(file, a.dialects())
			if err == nil {
				err = editor.Remove(args[0])
			}
			if err == nil {
				fmt.Fprintf(a.stdout, "Removed %s from %s. The .bak files beside it hold the previous state.\n", args[0], file.Path)
			}
			return err
		},
	}
}
