package connstr

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The schemes of the URLs that this package writes.
const (
	postgres   = "postgres"
	mysql      = "mysql"
	mssql      = "mssql"
	oracle     = "oracle"
	clickhouse = "clickhouse"
	mongodb    = "mongodb"
	sqlite     = "sqlite"
	duckdb     = "duckdb"
)

// The spellings of each part, in lower case and without spaces.
var (
	hostKeys     = []string{"server", "datasource", "host", "hostaddr", "address", "addr", "networkaddress", "servername", "dbq"}
	portKeys     = []string{"port", "portnumber"}
	databaseKeys = []string{"database", "initialcatalog", "dbname", "databasename"}
	userKeys     = []string{"userid", "uid", "username", "user"}
	passwordKeys = []string{"password", "pwd"}
)

var (
	schemeByPort = map[string]string{
		"5432": postgres, "6432": postgres, "26257": postgres, "3306": mysql, "1433": mssql, "1521": oracle,
		"8123": clickhouse, "8443": clickhouse, "9000": clickhouse, "9440": clickhouse, "27017": mongodb,
	}
	schemeByDriver = [][2]string{
		{"postgres", postgres}, {"mysql", mysql}, {"mariadb", mysql}, {"sql server", mssql}, {"freetds", mssql},
		{"oracle", oracle}, {"clickhouse", clickhouse}, {"mongo", mongodb}, {"sqlite", sqlite}, {"duckdb", duckdb},
	}

	// key=value; with the value in braces, in quotes, or bare.
	semicolonPair = regexp.MustCompile(`^[\s;]*([A-Za-z][\w .-]*?)\s*=\s*(\{(?:[^}]|\}\})*\}|"(?:[^"]|"")*"|'(?:[^']|'')*'|[^;]*?)\s*(?:;[\s;]*|$)`)
	libpqPair     = regexp.MustCompile(`^\s*([a-z_]+)\s*=\s*('(?:[^'\\]|\\.)*'|\S*)\s*`)
	libpqStart    = regexp.MustCompile(`^[a-z_]+\s*=\s*(?:'(?:[^'\\]|\\.)*'|[^\s;]*)\s+[a-z_]+\s*=|^dbname=[^;]*$|^password=\S*\s+[a-z_]+=`)
	backslashed   = regexp.MustCompile(`\\(.)`)
	fileEnding    = regexp.MustCompile(`(?i)\.(?:db|db3|sqlite3?|duckdb|ddb)$|^:memory:$`)
)

func normalKey(key string) string { return strings.ToLower(strings.ReplaceAll(key, " ", "")) }

// IsKey reports whether word=rest is the start of a key=value string, rather
// than a name that was given to rest.
func IsKey(word, rest string) bool {
	known := slices.Concat(hostKeys, portKeys, databaseKeys, userKeys, passwordKeys, []string{"driver", "provider", "encrypt", "sslmode", "ssl", "trustservercertificate"})
	return slices.Contains(known, normalKey(word)) && strings.Contains(rest, "=") && !schemePattern.MatchString(rest)
}

// pairs holds key=value settings by their normal keys.
type pairs map[string]string

// take removes the settings with those keys and returns the first one's value.
func (p pairs) take(keys ...string) (value string) {
	for _, key := range keys {
		value = cmp.Or(value, p[key])
		delete(p, key)
	}
	return value
}

func splitPairs(text string, pair *regexp.Regexp) (pairs, error) {
	found := pairs{}
	for text != "" {
		match := pair.FindStringSubmatch(text)
		if match == nil {
			return nil, errors.New("the key=value string was not understood; put a value that holds ; or a space in quotes")
		}
		value := match[2]
		if n := len(value); n >= 2 && slices.Contains([]string{"{}", `""`, "''"}, value[:1]+value[n-1:]) {
			end := value[n-1:]
			if value = value[1 : n-1]; pair == libpqPair {
				value = backslashed.ReplaceAllString(value, "$1")
			} else {
				value = strings.ReplaceAll(value, end+end, end)
			}
		}
		found[normalKey(match[1])], text = value, text[len(match[0]):]
	}
	return found, nil
}

// parsePairs reads ADO.NET, ODBC and libpq strings.
func parsePairs(text, dialect string) (URL, error) {
	pair := semicolonPair
	if libpqStart.MatchString(text) {
		pair, dialect = libpqPair, cmp.Or(dialect, postgres)
	}
	settings, err := splitPairs(text, pair)
	if err != nil {
		return URL{}, err
	}
	return settings.url(dialect)
}

func (p pairs) url(dialect string) (URL, error) {
	scheme := cmp.Or(dialect, p.scheme())
	source, port := p.take(hostKeys...), p.take(portKeys...)
	u := URL{Scheme: scheme, Path: p.take(databaseKeys...), Options: url.Values{}}
	if file := cmp.Or(source, u.Path); scheme == sqlite || scheme == duckdb || scheme != postgres && fileEnding.MatchString(file) && len(p) < 3 && p["password"] == "" {
		if scheme != sqlite && scheme != duckdb {
			scheme = ""
		}
		return FileURL(scheme, file), nil
	}
	switch {
	case source == "" && (scheme != postgres || u.Path == ""):
		return URL{}, ErrUnknownFormat
	case isTrue(p.take("trusted_connection", "integratedsecurity")):
		return URL{}, errors.New("integrated Windows logins are not supported; use a database user and password")
	case scheme == oracle:
		u = oracleTarget(source, port, cmp.Or(p.take("servicename"), u.Path))
	case strings.HasPrefix(source, "/"):
		u.Options.Set("host", source)
		if port != "" {
			u.Options.Set("port", port)
		}
	default:
		host, instance, sourcePort := splitServer(source)
		if u.Host = joinHost(host, cmp.Or(port, sourcePort)); cmp.Or(instance, p["instancename"]) != "" {
			u.Options.Set("instance", cmp.Or(instance, p.take("instancename")))
		}
	}
	u.User, u.Password = p.take(userKeys...), p.take(passwordKeys...)
	failure := p.copyOptions(&u)
	return u, failure
}

// scheme tells the engine from the driver's name, the keys or the port.
func (p pairs) scheme() string {
	for _, known := range schemeByDriver {
		if strings.Contains(strings.ToLower(p["driver"]), known[0]) {
			return known[1]
		}
	}
	source := cmp.Or(p["server"], p["datasource"], p["host"])
	_, _, port := splitServer(source)
	switch {
	case p["initialcatalog"] != "":
		return mssql
	case p["servicename"] != "", p["sid"] != "", descriptor.MatchString(source), strings.Index(source, "/") > 0 && !fileEnding.MatchString(source):
		return oracle
	case schemeByPort[cmp.Or(p["port"], port)] != "":
		return schemeByPort[cmp.Or(p["port"], port)]
	case p["host"] != "": // Npgsql's word; the others write Server
		return postgres
	case p["port"] != "", p["sslmode"] != "": // SQL Server has neither
		return mysql
	}
	return mssql
}

// splitServer reads host, host:port and SQL Server's tcp:host\instance,port.
func splitServer(source string) (host, instance, port string) {
	host = source
	if len(host) > 4 && strings.EqualFold(host[:4], "tcp:") {
		host = host[4:]
	}
	if before, after, _ := strings.Cut(host, ","); after != "" && strings.Trim(after, " 0123456789") == "" {
		host, port = before, strings.TrimSpace(after)
	} else if h, p, err := net.SplitHostPort(host); err == nil {
		host, port = h, p
	}
	host, instance, _ = strings.Cut(host, `\`)
	if host == "." || strings.EqualFold(host, "(local)") {
		host = "localhost"
	}
	return host, instance, port
}

func joinHost(host, port string) string {
	if port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "sspi", "1"}, strings.ToLower(value))
}
