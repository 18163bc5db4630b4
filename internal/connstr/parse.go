package connstr

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// maxLength is far beyond any real connection string.
const maxLength = 16 << 10

// ErrUnknownFormat is returned for a string that fits no format.
var ErrUnknownFormat = errors.New("the connection string was not understood; the known formats are " +
	"URIs (postgres://…), SQLAlchemy URLs, JDBC, ADO.NET, ODBC, libpq key=value, Go's MySQL DSN, " +
	"Oracle's user/password@host/service, md: for MotherDuck, and file paths")

var (
	assignment  = regexp.MustCompile(`^(?:export\s+|set\s+|\$env:)?[A-Z][A-Z0-9_]*\s*=\s*`)
	prisma      = regexp.MustCompile(`^sqlserver://[\w.\\-]*(?::\d+)?;`)
	commandLine = regexp.MustCompile(`^[\w./-]+ --?[A-Za-z]`)
	filePath    = regexp.MustCompile(`(?i)^(?:[a-z]:[\\/]|[/\\.~]|:memory:$)|^[^=:@]*[./\\][^=:@]*$|^[^=:@]*[/\\][^;:]*\.(?:db|sqlite3?|duckdb)$`)
)

// Parse reads a connection string in any known format. The dialect, which may
// be empty, settles formats that do not name their engine. For a bare path the
// URL's scheme is that dialect.
func Parse(text, dialect string) (URL, error) {
	if len(text) > maxLength {
		return URL{}, errors.New("the connection string is longer than 16 KiB")
	}
	u, err := parse(unwrap(text), dialect)
	if err == nil && !hostList.MatchString(u.Host) {
		return URL{}, errors.New("the connection string's host or port is malformed")
	}
	return u, err
}

func parse(text, dialect string) (URL, error) {
	lower := strings.ToLower(text)
	switch {
	case strings.HasPrefix(lower, "jdbc:"):
		return parseJDBC(text[len("jdbc:"):])
	case prisma.MatchString(lower):
		return parseJDBC(text)
	case strings.HasPrefix(lower, "md:"), strings.HasPrefix(lower, "motherduck:"):
		return ParseURL("duckdb:///" + text)
	case strings.HasPrefix(lower, "file:"):
		return ParseURL("sqlite:///" + text)
	case schemePattern.MatchString(text):
		return parseURI(text, dialect)
	case filePath.MatchString(text) && !commandLine.MatchString(text):
		return FileURL(dialect, text), nil
	case goMySQL.MatchString(text):
		return parseGoMySQL(text)
	case oracleLogin.MatchString(text), descriptor.MatchString(text):
		return parseOracle(text)
	case strings.Contains(text, "="):
		return parsePairs(text, dialect)
	}
	return URL{}, ErrUnknownFormat
}

// unwrap drops what comes along when a string is copied from a shell, a .env
// file or source code.
func unwrap(text string) string {
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	if prefix := assignment.FindString(text); prefix != "" && !IsKey(strings.TrimRight(prefix, "= \t"), text[len(prefix):]) {
		text = text[len(prefix):]
	}
	for _, quotes := range [][2]string{{`"`, `"`}, {`'`, `'`}, {"`", "`"}, {"“", "”"}, {`"`, `";`}, {`"`, `",`}} {
		if inner, ok := strings.CutPrefix(text, quotes[0]); ok && strings.HasSuffix(inner, quotes[1]) {
			return strings.TrimSuffix(inner, quotes[1])
		}
	}
	return text
}

// parseURI is ParseURL for the URLs that wrap another format, or whose scheme
// does not name an engine.
func parseURI(text, dialect string) (URL, error) {
	u, err := ParseURL(text)
	if err != nil {
		return URL{}, errors.New("the URL was not understood: " + err.Error())
	}
	if odbc := u.Option("odbc_connect"); odbc != "" {
		return parsePairs(odbc, u.Scheme)
	}
	if u.Scheme == "http" || u.Scheme == "https" {
		if dialect != "" && dialect != clickhouse {
			return URL{}, ErrUnknownFormat
		}
		if u.Scheme == "https" {
			u.Options.Set("secure", "true")
		}
		u.Scheme, u.Driver = clickhouse, "http"
	}
	if host, port := u.HostPort(""); strings.HasSuffix(host, ".clickhouse.cloud") {
		u.Options.Set("secure", "true")
		if port == "" && u.Driver != "native" {
			u.Host, u.Driver = host+":8443", "http"
		}
	}
	return u.withLoginOptions(), nil
}

// withLoginOptions moves a user and a password from the options to their own
// fields, where every engine looks for them.
func (u URL) withLoginOptions() URL {
	for key, values := range u.Options {
		switch strings.ToLower(key) {
		case "user", "username":
			u.User = values[0]
		case "password":
			u.Password = values[0]
		default:
			continue
		}
		delete(u.Options, key)
	}
	return u
}

var goMySQL = regexp.MustCompile(`^(?:([^:@/]*)(?::(.*))?@)?(tcp|unix)\(([^)]*)\)/([^?]*)(\?.*)?$`)

// parseGoMySQL reads user:password@tcp(host:port)/database?options.
func parseGoMySQL(text string) (URL, error) {
	part := goMySQL.FindStringSubmatch(text)
	u, err := ParseURL(mysql + ":///" + part[5] + part[6])
	if err != nil {
		return URL{}, err
	}
	u.User, u.Password, u.Host = part[1], part[2], part[4]
	if part[3] == "unix" {
		u.Host = "localhost"
		u.Options.Set("unix_socket", part[4])
	}
	// These tune Go's driver for the application that the string came from.
	for _, key := range []string{"parseTime", "loc", "multiStatements", "interpolateParams"} {
		if u.Options.Has(key) {
			u.Dropped = append(u.Dropped, key)
			u.Options.Del(key)
		}
	}
	return u, nil
}
