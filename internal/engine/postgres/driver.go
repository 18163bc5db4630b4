// Package postgres serves PostgreSQL, directly or through a pooler.
package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

// Driver opens PostgreSQL databases.
var Driver = engine.Driver{
	Name:      "postgres",
	Schemes:   []string{"postgres", "postgresql", "cockroachdb"},
	Estimates: true,
	Language: engine.SQL{
		Dialect: syntax, Spread: func(percent float64) string {
			return fmt.Sprintf("TABLESAMPLE SYSTEM (%f)", max(percent, 1e-6))
		},
		Chance: func(share float64) string { return fmt.Sprintf("pg_catalog.random() < %.9f", share) },
	},
	Open: open,
}

// syntax holds with standard_conforming_strings on, which each call sets.
var syntax = &sqlscan.Dialect{
	NestedComments: true, CREndsComment: true, EscapeStrings: true, DollarQuotes: true, WordPart: "$", ReusesPlaceholders: true,
	EmptyListAsArray: true,
	Placeholder:      func(n int, _ sqlscan.Arg) string { return "$" + strconv.Itoa(n) },
}

type database struct {
	settings   engine.Settings
	config     *pgconn.Config
	searchPath string // set in each transaction if not empty
	pool       *engine.Pool[*connection]
	types      sync.Map // of *dataType by oid, for those that cannot change
}

type connection struct {
	*pgconn.PgConn
	socket  *engine.MeteredConn // beneath any TLS
	usesTLS bool
}

func open(settings engine.Settings) (engine.DB, error) {
	u := settings.URL
	u.Scheme, u.Driver, u.Options = "postgres", "", maps.Clone(u.Options)
	// A pooler rejects these at start-up, and the server knows none of the
	// options that other client libraries keep in their URLs.
	db := &database{settings: settings, searchPath: u.Option("search_path")}
	if schema := cmp.Or(settings.DefaultSchema, u.Option("schema", "currentSchema")); schema != "" {
		db.searchPath = syntax.Quote(schema) + ", public"
	}
	if ssl := u.Option("ssl"); ssl != "" && !u.Options.Has("sslmode") {
		u.Options.Set("sslmode", cmp.Or(map[string]string{"true": "require", "1": "require", "false": "disable", "0": "disable"}[ssl], ssl))
	}
	for _, option := range []string{
		"search_path", "schema", "currentSchema", "ssl", "pgbouncer", "connection_limit", "pool_timeout", "pool_max_conns", "supa",
		"client_encoding", "gssencmode", "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count",
		"statement_cache_capacity", "default_query_exec_mode", "prepared_statement_cache_size", "statement_timeout",
	} {
		u.Options.Del(option)
	}
	config, err := pgconn.ParseConfig(u.Encode())
	if err != nil {
		return nil, engine.BadURL("the URL is not valid for PostgreSQL; check its port, its sslmode and the certificate files that it names")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, engine.ConnectTimeout)
	config.MaxProtocolMessageBodyLen = engine.MaxRowBytes
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "readgate")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		return settings.Connect(ctx, network, address)
	}
	if settings.Dial != nil { // the tunnel's far end resolves the name
		config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	}
	db.config = config
	db.pool, err = engine.NewPool(engine.PoolConfig[*connection]{
		Size:    settings.MaxConnections + 1, // the spare one looks up a type while a large result is being read
		Connect: db.connect, Disconnect: (*connection).close,
		Alive: func(_ context.Context, c *connection) bool { return c.socket.Quiet() },
	})
	return db, err
}

func (db *database) Close() error { return db.pool.Close() }

// connect ignores the pool's deadline, because the URL's connect_timeout applies
// to each of its hosts in turn.
func (db *database) connect(ctx context.Context) (*connection, error) {
	conn, err := pgconn.ConnectConfig(context.WithoutCancel(ctx), db.config)
	if err != nil {
		return nil, refusedConnection(err)
	}
	socket := conn.Conn()
	encrypted, usesTLS := socket.(*tls.Conn)
	if usesTLS {
		socket = encrypted.NetConn()
	}
	return &connection{conn, socket.(*engine.MeteredConn), usesTLS}, nil
}

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), engine.CancelGrace)
	defer cancel()
	_ = c.Close(ctx) // the socket is closed either way
}
