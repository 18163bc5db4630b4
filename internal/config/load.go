package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/connstr"
)

// The tool sets that bring their predecessor's default limits.
const (
	SetDBMCP    = "db-mcp"
	SetSQLiteRO = "sqlite-ro"
)

// ErrMissing is returned if the file that was asked for does not exist.
var ErrMissing = errors.New("that file does not exist")

// Flags are the command-line settings that choose and override a configuration.
type Flags struct {
	DBs          []string // [NAME=]PATH_OR_URL
	Config       string
	DbreadConfig string
	Tools        []string
	TimeoutS     float64
	MaxRows      int
	Instructions string
	NoRateLimit  bool // for the operator's own commands that read every table
}

// File returns the file that the flags and the environment choose, which need
// not exist. It reports false if none is named and no usual one exists.
func (f Flags) File() (File, bool) {
	for _, file := range []File{
		{f.Config, "--config", true, false},
		{f.DbreadConfig, "--dbread-config", true, true},
		{os.Getenv("READGATE_CONFIG"), "READGATE_CONFIG", true, false},
		{os.Getenv("DBREAD_CONFIG"), "DBREAD_CONFIG", true, true},
	} {
		if file.Path != "" {
			file.Path = Resolve("", file.Path)
			file.Dbread = file.Dbread || filepath.Base(filepath.Dir(file.Path)) == ".dbread"
			return file, true
		}
	}
	own := File{Resolve("", "~/.readgate/config.yaml"), "the default location", false, false}
	for _, file := range []File{own, {Resolve("", "~/.dbread/config.yaml"), "dbread's default location", false, true}} {
		if _, err := os.Stat(file.Path); !errors.Is(err, fs.ErrNotExist) {
			return file, true
		}
	}
	return own, false
}

// Load returns the configuration in use. With nothing configured it has no
// connections. The dialects are those that the binary knows.
func Load(flags Flags, dialects []string) (config *Config, err error) {
	file, found := flags.File()
	switch {
	case len(flags.DBs) > 0:
		config, err = fromFlags(flags)
	case HasEnvironment() && (!found || flags.Config+flags.DbreadConfig == "" && slices.Contains(flags.Tools, SetDBMCP)):
		config, err = fromEnvironment(flags)
	case found:
		config, err = file.load(dialects)
	default:
		config = withoutFile("nothing is configured")
	}
	if err != nil {
		return nil, err
	}
	config.noteOwnFiles()
	if len(flags.Tools) > 0 {
		config.Tools = flags.Tools
	}
	config.Instructions = cmp.Or(flags.Instructions, config.Instructions)
	for i := range config.Connections {
		connection := &config.Connections[i]
		if flags.NoRateLimit {
			connection.RateLimitPerMin, config.GlobalRateLimitPerMin = Unlimited, 0
		}
		if err := errors.Join(
			override(connection, "StatementTimeoutS", "--timeout", flags.TimeoutS),
			override(connection, "MaxRows", "--max-rows", float64(flags.MaxRows)),
		); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// override sets a limit from outside the file, within the same bounds. Zero
// leaves it alone.
func override(connection *Connection, field, origin string, n float64) error {
	if n == 0 {
		return nil
	}
	declared, _ := reflect.TypeFor[Connection]().FieldByName(field)
	into := reflect.ValueOf(connection).Elem().FieldByName(field)
	if err := new(decoder).number(origin, 0, strconv.FormatFloat(n, 'f', -1, 64), into, declared.Tag); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), ":0: "))
	}
	return nil
}

func (f File) load(dialects []string) (*Config, error) {
	text, err := ReadText(f.Path, MaxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s names %s, but %w; correct the path, or run `readgate init`", f.Source, f.Path, ErrMissing)
	}
	if err != nil {
		return nil, err
	}
	if err := loadDotenv(f.Dotenv()); err != nil {
		return nil, err
	}
	return f.Parse(text, dialects)
}

// Dotenv returns the path of the .env file that belongs to f.
func (f File) Dotenv() string { return filepath.Join(filepath.Dir(f.Path), ".env") }

func withoutFile(source string) *Config {
	config := Default()
	config.Source, config.Audit.Path = source, Resolve("", config.Audit.Path)
	return config
}

// forTools returns a connection with the default limits of the tool sets.
func forTools(tools []string, name, url string) Connection {
	c := NewConnection(name, url)
	switch {
	case slices.Contains(tools, SetDBMCP):
		c.RateLimitPerMin, c.StatementTimeoutS, c.MaxSampleRows, c.MaxQueryLength = Unlimited, 5, 50, 10000
	case slices.Contains(tools, SetSQLiteRO):
		c.RateLimitPerMin, c.MaxRows = Unlimited, 500
	}
	return c
}

var namePrefix = regexp.MustCompile(`^([\pL\d_.-]+)=(.*)$`)

func fromFlags(flags Flags) (*Config, error) {
	config := withoutFile("--db")
	for _, target := range flags.DBs {
		name := ""
		// In Host=a;Port=1 the first word is a key, not a name.
		if match := namePrefix.FindStringSubmatch(target); match != nil && !connstr.IsKey(match[1], match[2]) {
			name, target = match[1], match[2]
		}
		u, err := connstr.Parse(target, "")
		if errors.Is(err, connstr.ErrUnknownFormat) && target != "" && !strings.ContainsAny(target, "=:@") {
			target = "./" + target
			u, err = connstr.Parse(target, "")
		}
		if err != nil {
			return nil, fmt.Errorf("--db: %w", err)
		}
		name = cmp.Or(name, u.Name(), "db")
		if slices.ContainsFunc(config.Connections, func(c Connection) bool { return c.Name == name }) {
			return nil, fmt.Errorf("--db: two databases are named %q; name them as --db NAME=PATH_OR_URL", name)
		}
		config.Connections = append(config.Connections, forTools(flags.Tools, name, target))
	}
	return config, nil
}

// HasEnvironment reports whether variables name a database.
func HasEnvironment() bool {
	return cmp.Or(os.Getenv("DATABASE_URL"), os.Getenv("PGHOST"), os.Getenv("PGDATABASE")) != ""
}

// fromEnvironment reads db-mcp's variables. PostgreSQL's driver reads PG* by
// itself, so their URL is empty.
func fromEnvironment(flags Flags) (*Config, error) {
	config, url := withoutFile("DATABASE_URL"), os.Getenv("DATABASE_URL")
	if url == "" {
		config.Source, url = "the PG* variables", "postgres://"
	}
	u, _ := connstr.Parse(url, "") // a fault is reported at first use
	connection := forTools(flags.Tools, cmp.Or(u.Name(), os.Getenv("PGDATABASE"), "db"), url)
	connection.DefaultSchema = os.Getenv("DB_MCP_DEFAULT_SCHEMA")
	for _, limit := range []struct {
		variable, field string
		perUnit         float64
	}{
		{"DB_MCP_MAX_ROWS", "MaxRows", 1},
		{"DB_MCP_SAMPLE_MAX_ROWS", "MaxSampleRows", 1},
		{"DB_MCP_MAX_QUERY_LENGTH", "MaxQueryLength", 1},
		{"DB_MCP_STATEMENT_TIMEOUT_MS", "StatementTimeoutS", 1000},
	} {
		text := strings.TrimSpace(os.Getenv(limit.variable))
		if text == "" {
			continue
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return nil, fmt.Errorf("%s must be a whole number above 0", limit.variable)
		}
		if err := override(&connection, limit.field, limit.variable, float64(n)/limit.perUnit); err != nil {
			return nil, err
		}
	}
	config.Connections = []Connection{connection}
	return config, nil
}
