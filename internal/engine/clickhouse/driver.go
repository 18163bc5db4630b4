// Package clickhouse serves ClickHouse over HTTP and its native protocol.
//
// Of the Go driver it uses only the native protocol's packets. Results are
// decoded here, since the driver rejects or alters the values of several types
// and holds whole blocks in memory.
package clickhouse

import (
	"cmp"
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"

	"readgate/internal/connstr"
	"readgate/internal/engine"
)

// Driver opens ClickHouse databases.
var Driver = engine.Driver{
	Name:      "clickhouse",
	Schemes:   []string{"clickhouse", "clickhousedb", "clickhouses"},
	Estimates: true,
	Language:  engine.SQL{Dialect: syntax},
	Open:      open,
}

type database struct {
	settings engine.Settings
	endpoint endpoint
	pool     *engine.Pool[*connection]
	profile  atomic.Pointer[profile] // the last one read
}

// endpoint is all that is taken from the URL. No option becomes a setting of
// the session.
type endpoint struct {
	address        string
	native         bool
	tls            *tls.Config // nil for plain text
	user, password string
	database       string // empty for the account's default
}

func open(settings engine.Settings) (engine.DB, error) {
	at, err := endpointOf(settings)
	if err != nil {
		return nil, err
	}
	db := &database{settings: settings, endpoint: at}
	db.pool, err = engine.NewPool(engine.PoolConfig[*connection]{
		Size:    2 * settings.MaxConnections, // each call may need a second one to stop its query
		Connect: db.connect, Disconnect: func(c *connection) { c.socket.HangUp() },
		Alive: alive,
	})
	return db, err
}

func (db *database) Close() error { return db.pool.Close() }

func endpointOf(settings engine.Settings) (endpoint, error) {
	u := settings.URL
	at := endpoint{
		user: cmp.Or(u.User, "default"), password: u.Password,
		database: cmp.Or(settings.DefaultSchema, u.Path, u.Option("database")),
	}
	host, port := u.HostPort("")
	if strings.Contains(u.Host, ",") {
		return at, engine.BadURL("a ClickHouse URL takes one host; name a load balancer or one replica")
	}
	protocol := strings.ToLower(cmp.Or(u.Option("protocol", "interface"), u.Driver))
	switch protocol {
	case "native", "tcp", "asynch":
		at.native = true
	case "http", "https":
	case "", "connect":
		at.native = port == "9000" || port == "9440"
	default:
		return at, engine.BadURL("the protocol must be http, https or native")
	}
	implied := protocol == "https" || u.Driver == "https" || u.Scheme == "clickhouses"
	secure, err := flag(u, implied || port == "8443" || port == "9440" || port == "443" || caFile(u) != "" ||
		u.Option("sslmode") == "require" || strings.HasPrefix(u.Option("sslmode"), "verify"), "secure", "ssl", "tls")
	if err != nil {
		return at, err
	}
	host, plainPort, securePort := cmp.Or(host, "localhost"), "8123", "8443"
	if at.native {
		plainPort, securePort = "9000", "9440"
	}
	if !secure && !implied {
		at.address = net.JoinHostPort(host, cmp.Or(port, plainPort))
		return at, nil
	}
	at.address = net.JoinHostPort(host, cmp.Or(port, securePort))
	at.tls, err = tlsOf(u, host)
	return at, err
}

func caFile(u connstr.URL) string { return u.Option("ca_cert", "ca_certs", "sslrootcert") }

func tlsOf(u connstr.URL, host string) (*tls.Config, error) {
	skip, err := flag(u, false, "skip_verify")
	if err != nil {
		return nil, err
	}
	verify, err := flag(u, !skip, "verify")
	if err != nil {
		return nil, err
	}
	options := engine.TLS{
		ServerName: cmp.Or(u.Option("server_host_name", "server_hostname", "tls_server_name"), host),
		CA:         caFile(u), Certificate: u.Option("client_cert", "certfile"),
		Key: u.Option("client_cert_key", "keyfile"),
	}
	if !verify {
		options.Verify = engine.VerifyNothing
	}
	return options.Config()
}

// flag reads a boolean option. A misspelt value is an error, so that it cannot
// turn TLS off.
func flag(u connstr.URL, unset bool, names ...string) (bool, error) {
	switch text := strings.ToLower(u.Option(names...)); text {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	case "":
		return unset, nil
	}
	return false, engine.BadURL("the option " + names[0] + " must be true or false")
}
