// Package sqlite serves SQLite files.
package sqlite

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/engine/worker"
	"readgate/internal/sqlscan"
)

// Driver opens SQLite files, in worker processes.
var Driver = engine.Driver{
	Name:       "sqlite",
	Schemes:    []string{"sqlite", "sqlite3"},
	Extensions: []string{".db", ".sqlite", ".sqlite3"},
	Language: engine.SQL{
		Dialect: syntax, Display: standard,
		Chance: func(share float64) string { return fmt.Sprintf("(random() & 1073741823) < %.0f", share*(1<<30)) },
	},
	Open: open,
}

func init() {
	worker.Serve("sqlite", func(config worker.Config) engine.DB { return &database{config: config} })
}

var (
	syntax = &sqlscan.Dialect{
		Backticks: true, Brackets: true, LooseQuotes: true, WordPart: "$",
		Special:     special,
		Placeholder: func(int, sqlscan.Arg) string { return "?" },
	}
	// standard quotes names for people. Our own statements use syntax, whose
	// backticks SQLite never mistakes for a string.
	standard = &sqlscan.Dialect{}

	tclVariable = regexp.MustCompile(`^[$@:#](?:[\w$:]|[^\x00-\x7f])+\(`)
)

// special skips a byte order mark as SQLite does. It refuses $name(…), a Tcl
// variable, inside which SQLite sees neither quotes nor comments.
func special(text string, at int) (sqlscan.Kind, int, error) {
	const mark = "\uFEFF"
	switch c := text[at]; {
	case strings.HasPrefix(text[at:], mark):
		return sqlscan.Space, len(mark), nil
	case (c == '$' || c == '@' || c == '#' || c == ':') && (at == 0 || text[at-1] != ':' && text[at-1] != '$') && tclVariable.MatchString(text[at:]):
		return sqlscan.None, 0, errors.New("parse_error: a bracket follows a parameter's name, or :: is used as a cast")
	}
	return sqlscan.None, 0, nil
}

func open(settings engine.Settings) (engine.DB, error) {
	config := worker.ConfigOf(settings)
	return worker.Open(worker.Options{Engine: "sqlite", Syntax: syntax, Config: config, Size: settings.MaxConnections})
}
