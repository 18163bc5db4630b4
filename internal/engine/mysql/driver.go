// Package mysql serves MySQL and MariaDB.
package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	client "github.com/go-sql-driver/mysql"

	"readgate/internal/connstr"
	"readgate/internal/engine"
)

// Driver opens MySQL and MariaDB databases.
var Driver = engine.Driver{
	Name:      "mysql",
	Schemes:   []string{"mysql", "mariadb"},
	Estimates: true,
	Language: engine.SQL{
		Dialect: plainSyntax, Redactor: redact,
		Chance: func(share float64) string { return fmt.Sprintf("RAND() < %.9f", share) },
	},
	Open: open,
}

type database struct {
	settings engine.Settings
	config   *client.Config
	pool     *engine.Pool[*connection]
	server   atomic.Pointer[server] // nil until the first connection
	builtIns sync.Map               // spellings of calls that the server has said are its own
}

var plainWords = regexp.MustCompile(`^[\w,]*$`)

// open passes no option on to the client library, where several would weaken
// the session: multiStatements, allowAllFiles, interpolateParams, charset.
func open(settings engine.Settings) (engine.DB, error) {
	u, config := settings.URL, client.NewConfig()
	host, port := u.HostPort("3306")
	host = cmp.Or(host, "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, port)
	if socket := u.Option("unix_socket", "socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.User, config.Passwd = cmp.Or(u.User, u.Option("user")), cmp.Or(u.Password, u.Option("password"))
	config.DBName = cmp.Or(settings.DefaultSchema, u.Path, u.Option("database"))
	config.ConnectionAttributes, config.Logger = "program_name:readgate", &client.NopLogger{}
	if strings.Contains(u.Host, ",") {
		return nil, engine.BadURL("a MySQL URL takes one host")
	}
	sqlMode := strings.Trim(u.Option("sql_mode"), `'"`)
	if !plainWords.MatchString(sqlMode) {
		return nil, engine.BadURL("sql_mode must be a list of modes, separated by commas")
	}
	// The server's defaults may be any character set, any limit on rows, and a
	// transaction that never ends. MySQL's would also cut GROUP_CONCAT at 1 KiB.
	config.Params = map[string]string{
		"character_set_results": "utf8mb4", "sql_select_limit": allRows,
		"autocommit": "1", "group_concat_max_len": "16777216",
	}
	if sqlMode != "" {
		config.Params["sql_mode"] = "'" + sqlMode + "'"
	}
	mode := tlsMode(u)
	var err error
	if config.TLS, err = tlsConfig(u, mode, host); err != nil {
		return nil, err
	}
	config.AllowFallbackToPlaintext = mode == "preferred"
	// Token logins send the secret as it is, so only to a server that is verified.
	config.AllowCleartextPasswords = strings.HasPrefix(mode, "verify_")

	db := &database{settings: settings, config: config}
	db.pool, err = engine.NewPool(engine.PoolConfig[*connection]{
		Size: settings.MaxConnections, Connect: db.connect, Disconnect: (*connection).close,
		Alive: alive,
	})
	return db, err
}

func (db *database) Close() error { return db.pool.Close() }

// tlsMode brings the options of several client libraries to one ssl-mode.
func tlsMode(u connstr.URL) string {
	on := func(names ...string) bool {
		value := strings.ToLower(u.Option(names...))
		return value != "" && value != "false" && value != "0" && value != "no" && value != "off"
	}
	mode := strings.ReplaceAll(strings.ToLower(u.Option("ssl-mode", "ssl_mode", "sslmode")), "-", "_")
	native := strings.ToLower(u.Option("tls"))
	switch {
	case mode != "":
		return cmp.Or(map[string]string{"disable": "disabled", "prefer": "preferred", "require": "required", "verify_full": "verify_identity"}[mode], mode)
	case native == "true", native == "1", on("ssl_verify_identity", "ssl_check_hostname"), u.Option("sslaccept") == "strict":
		return "verify_identity"
	case native != "":
		return map[string]string{"false": "disabled", "0": "disabled", "preferred": "preferred", "skip-verify": "required"}[native]
	case on("ssl_disabled"):
		return "disabled"
	case on("ssl_verify_cert", "verifyServerCertificate"), u.Option("ssl_ca", "ssl-ca") != "" && u.Option("ssl_verify_cert") == "":
		return "verify_ca"
	case on("ssl"), on("useSSL"), on("requireSSL"), u.Option("ssl_ca", "ssl-ca", "ssl_cert", "ssl-cert") != "":
		return "required"
	case u.Option("ssl", "useSSL", "unix_socket", "socket") != "":
		return "disabled"
	}
	return "preferred"
}

func tlsConfig(u connstr.URL, mode, host string) (*tls.Config, error) {
	options := engine.TLS{
		ServerName: host, CA: u.Option("ssl_ca", "ssl-ca"),
		Certificate: u.Option("ssl_cert", "ssl-cert"), Key: u.Option("ssl_key", "ssl-key"),
	}
	switch mode {
	case "disabled":
		return nil, nil
	case "preferred", "required":
		options.Verify = engine.VerifyNothing
	case "verify_ca":
		options.Verify = engine.VerifyCA
	case "verify_identity":
	default:
		return nil, engine.BadURL("ssl-mode is one of disabled, preferred, required, verify_ca and verify_identity, " +
			"and tls one of true, false, preferred and skip-verify")
	}
	return options.Config()
}

// facts returns what the first connection learnt. It connects if there has been none.
func (db *database) facts(ctx context.Context) (*server, error) {
	if known := db.server.Load(); known != nil {
		return known, nil
	}
	if err := db.pool.Use(ctx, func(*connection) (bool, error) { return true, nil }); err != nil {
		return nil, err
	}
	return db.server.Load(), nil
}
