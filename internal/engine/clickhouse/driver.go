// Package clickhouse serves ClickHouse over HTTP and its native protocol.
//
// Of the Go driver it uses only the native protocol's packets. Results are
// decoded here, since the driver rejects or alters the values of several types
// and holds whole blocks in memory.
package clickhouse

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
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
	Language: engine.SQL{
		Dialect: syntax,
		Chance:  func(share float64) string { return fmt.Sprintf("rand() < %.0f", share*(1<<32)) },
	},
	Open: open,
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
	for _, name := range []string{"secure", "ssl", "tls", "skip_verify", "verify"} {
		if _, valid := truth[strings.ToLower(u.Option(name))]; !valid && u.Option(name) != "" {
			return at, engine.BadURL("the option " + name + " must be true or false")
		}
	}
	secure := flag(u, implied || port == "8443" || port == "9440" || port == "443" || caFile(u) != "" ||
		u.Option("sslmode") == "require" || strings.HasPrefix(u.Option("sslmode"), "verify"), "secure", "ssl", "tls")
	host, plainPort, securePort := cmp.Or(host, "localhost"), "8123", "8443"
	if at.native {
		plainPort, securePort = "9000", "9440"
	}
	if !secure && !implied {
		at.address = net.JoinHostPort(host, cmp.Or(port, plainPort))
		return at, nil
	}
	at.address = net.JoinHostPort(host, cmp.Or(port, securePort))
	options := engine.TLS{
		ServerName: cmp.Or(u.Option("server_host_name", "server_hostname", "tls_server_name"), host),
		CA:         caFile(u), Certificate: u.Option("client_cert", "certfile"),
		Key: u.Option("client_cert_key", "keyfile"),
	}
	if !flag(u, !flag(u, false, "skip_verify"), "verify") {
		options.Verify = engine.VerifyNothing
	}
	var err error
	at.tls, err = options.Config()
	return at, err
}

func caFile(u connstr.URL) string { return u.Option("ca_cert", "ca_certs", "sslrootcert") }

// truth holds the values of a boolean option. Any other is an error, so that a
// misspelt one cannot turn TLS off.
var truth = map[string]bool{
	"true": true, "1": true, "yes": true, "on": true, "false": false, "0": false, "no": false, "off": false,
}

func flag(u connstr.URL, unset bool, names ...string) bool {
	return truth[cmp.Or(strings.ToLower(u.Option(names...)), strconv.FormatBool(unset))]
}
