package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

// What the options of a URL mean, by their names in lower case. Any other is dropped.
var (
	// driverOptions go to pgx under these names.
	driverOptions = sqlscan.Words(`host port dbname database user password passfile service servicefile connect_timeout
		sslmode sslkey sslcert sslcertmode sslrootcert sslnegotiation sslpassword sslsni krbspn krbsrvname
		target_session_attrs min_protocol_version max_protocol_version channel_binding require_auth`)
	// serverOptions go to the server at start-up, as does a name with a dot, which
	// row policies often read. Each call overrides what readgate relies on.
	serverOptions = sqlscan.Words(`options application_name role session_authorization row_security
		default_transaction_read_only default_transaction_isolation lock_timeout idle_in_transaction_session_timeout
		work_mem jit max_parallel_workers_per_gather datestyle intervalstyle lc_monetary lc_numeric lc_time
		default_text_search_config`)
	// ownOptions are applied here.
	ownOptions = sqlscan.Words(`search_path schema timezone client_encoding hostaddr ssl requiressl sslaccept
		fallback_application_name ssl_min_protocol_version`)
	// spellings holds other libraries' names.
	spellings = map[string]string{
		"currentschema": "schema", "time_zone": "timezone", "applicationname": "application_name",
		"connecttimeout": "connect_timeout", "encoding": "client_encoding", "charset": "client_encoding",
		"ssl-mode": "sslmode", "ssl_mode": "sslmode", "channelbinding": "channel_binding",
	}
	// sslModes holds other libraries' values of ssl and sslmode.
	sslModes = map[string]string{
		"true": "require", "1": "require", "no-verify": "require", "false": "disable", "0": "disable",
		`{"rejectunauthorized":true}`: "verify-full", `{"rejectunauthorized":false}`: "require",
	}
)

// optionsOf returns the options that have an effect, and the names of the others.
func optionsOf(u connstr.URL) (known url.Values, dropped []string) {
	known = url.Values{}
	for name, values := range u.Options {
		key := strings.ToLower(name)
		key = cmp.Or(spellings[key], key)
		if driverOptions[key] || serverOptions[key] || ownOptions[key] || strings.Contains(key, ".") {
			known[key] = values
		} else {
			dropped = append(dropped, name)
		}
	}
	return known, dropped
}

func ignored(settings engine.Settings) []string {
	options, dropped := optionsOf(settings.URL)
	if _, usable := charsetNamed(settings.Encoding); !usable && settings.Encoding != "" {
		dropped = append(dropped, "encoding")
	}
	if _, usable := charsetNamed(options.Get("client_encoding")); !usable && options.Has("client_encoding") {
		dropped = append(dropped, "client_encoding")
	}
	return dropped
}

// sslMode returns libpq's name for what the options ask of TLS, or "" for the default.
func sslMode(options url.Values) string {
	mode := strings.ToLower(strings.ReplaceAll(cmp.Or(options.Get("sslmode"), options.Get("ssl")), " ", ""))
	switch {
	case options.Get("sslaccept") == "strict" && mode != "disable":
		return "verify-full"
	case mode == "" && options.Get("requiressl") == "1":
		return "require"
	}
	return cmp.Or(sslModes[mode], mode)
}

// configOf turns the settings into pgx's.
func configOf(settings engine.Settings) (*pgconn.Config, error) {
	u := settings.URL
	if u.Option("sslcrl", "sslcrldir", "requirepeer") != "" || u.Option("gssencmode") == "require" {
		return nil, engine.BadURL("readgate cannot make the check that sslcrl, sslcrldir, requirepeer " +
			"or gssencmode=require asks for; remove that option to connect without it")
	}
	options, _ := optionsOf(u)
	u.Scheme, u.Driver, u.Options = "postgres", "", url.Values{}
	for name, values := range options {
		if !ownOptions[name] {
			u.Options[name] = values
		}
	}
	if mode := sslMode(options); mode != "" {
		u.Options.Set("sslmode", mode)
	}
	if options.Has("sslaccept") && options.Has("sslcert") && !options.Has("sslkey") { // Prisma's name for the CA
		u.Options.Set("sslrootcert", options.Get("sslcert"))
		u.Options.Del("sslcert")
	}
	if u.Host == "" && !options.Has("host") && options.Has("hostaddr") {
		u.Options.Set("host", options.Get("hostaddr"))
	}
	config, err := pgconn.ParseConfig(u.Encode())
	if err != nil {
		return nil, engine.BadURL(
			"the URL is not valid for PostgreSQL; check its port, its sslmode and the certificate files that it names")
	}
	config.ConnectTimeout = cmp.Or(settings.ConnectTimeout, config.ConnectTimeout, engine.ConnectTimeout)
	config.MaxProtocolMessageBodyLen = engine.MaxRowBytes
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(
		config.RuntimeParams["application_name"], options.Get("fallback_application_name"), "readgate")
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		return settings.Connect(ctx, network, address)
	}
	var hosts []string
	first := &pgconn.FallbackConfig{Host: config.Host, TLSConfig: config.TLSConfig}
	for _, attempt := range append([]*pgconn.FallbackConfig{first}, config.Fallbacks...) {
		hosts = append(hosts, attempt.Host)
		engine.AcceptCommonName(attempt.TLSConfig)
		if attempt.TLSConfig != nil && strings.EqualFold(options.Get("ssl_min_protocol_version"), "TLSv1.3") {
			attempt.TLSConfig.MinVersion = tls.VersionTLS13
		}
	}
	hosts, addresses, resolve := slices.Compact(hosts), strings.Split(options.Get("hostaddr"), ","), config.LookupFunc
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if i := slices.Index(hosts, host); 0 <= i && i < len(addresses) && addresses[i] != "" {
			return addresses[i : i+1], nil
		}
		if settings.Dial != nil { // the tunnel's far end resolves the name
			return []string{host}, nil
		}
		return resolve(ctx, host)
	}
	return config, nil
}

// locale is what each transaction sets so that the session is as the user's application has it.
type locale struct {
	searchPath string // goes before the server's own
	timeZone   string
	// stored is what the stored text really is. Declared is the URL's client_encoding,
	// which tells that only of a SQL_ASCII database.
	stored, declared *charset
}

func localeOf(settings engine.Settings) locale {
	options, _ := optionsOf(settings.URL)
	schema := options.Get("schema")
	if settings.DefaultSchema != "" || schema != "" && !strings.Contains(schema, ",") { // JDBC takes a list
		schema = syntax.Quote(cmp.Or(settings.DefaultSchema, schema))
	}
	l := locale{
		searchPath: strings.Trim(schema+","+options.Get("search_path"), ","),
		timeZone:   cmp.Or(settings.TimeZone, options.Get("timezone")),
	}
	// The server would read a bare offset as POSIX does, with east and west swapped.
	if sign := strings.IndexAny(settings.TimeZone, "+-"); sign == 0 {
		swapped := map[byte]string{'+': "-", '-': "+"}[l.timeZone[0]]
		l.timeZone = "<" + l.timeZone + ">" + swapped + l.timeZone[1:]
	}
	l.stored, _ = charsetNamed(settings.Encoding)
	l.declared, _ = charsetNamed(options.Get("client_encoding"))
	return l
}
