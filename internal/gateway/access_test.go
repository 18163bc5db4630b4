package gateway_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/audit"
	"readgate/internal/config"
	"readgate/internal/demo"
	"readgate/internal/diagnose"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/sqlite"
	"readgate/internal/gate"
	"readgate/internal/gateway"
)

// provider starts an identity provider. Sign makes a token with further claims.
func provider(t *testing.T) (url string, sign func(claims string) string) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	keys := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}},
	}
	server := httptest.NewServer(keys)
	t.Cleanup(server.Close)
	keys.SetIssuer(server.URL)
	return server.URL, func(claims string) string {
		standard := fmt.Sprintf(`{"iss":%q,"aud":"readgate","exp":%d,`, server.URL, time.Now().Add(time.Hour).Unix())
		return oidctest.SignIDToken(key, "k", oidc.RS256, standard+claims+"}")
	}
}

func (s *site) calls(filter audit.Filter) []audit.Record {
	s.t.Helper()
	calls, err := audit.Last(s.config.Audit.Path, filter, 1000)
	if err != nil {
		s.t.Fatal(err)
	}
	return calls
}

func TestEachCallerHasItsOwnPolicyAndLimits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	if err := demo.CreateShop(path); err != nil {
		t.Fatal(err)
	}
	s := start(t, "connections:\n  shop: {url: '"+path+"', policy: {hide: [products]}}\n"+`http:
  clients:
    analysts:
      token_env: ANALYSTS
      tools: [query, search_schema]
      max_rows: 2
      access: {shop: {policy: {mask: [customers.email], hide: [order_items]}}}
    admins: {token_env: ADMINS}
`)
	search := `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
		`"params":{"name":"search_schema","arguments":{"pattern":"items"}}}`
	for range 2 {
		s.want(200, "bar@station", admin, query("shop", "SELECT email FROM customers"))
		s.want(200, `[[\"***\"],[\"***\"]]`, analyst, query("shop", "SELECT email FROM customers WHERE name <> 'hush'"))
		s.want(200, "policy: products", analyst, query("shop", "SELECT * FROM products"))
		s.want(200, "order_items", admin, search)
		s.want(200, "No name matches", analyst, search)
	}
	list := s.want(200, "query", analyst, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	if strings.Contains(list, "sample_table") {
		t.Errorf("got %s", list)
	}
	read := s.calls(audit.Filter{Caller: "analysts", Table: "main.customers"})
	if len(read) != 2 || strings.Contains(read[0].SQL, "hush") || read[0].Bytes == 0 ||
		!strings.HasPrefix(read[0].Remote, "127.0.0.1:") {
		t.Errorf("got %+v", read)
	}
	if tried := s.calls(audit.Filter{Table: "products"}); len(tried) != 2 || tried[0].Error != "policy" {
		t.Errorf("got %+v", tried)
	}
}

func TestACallersOwnSlotsAndExpiry(t *testing.T) {
	s := start(t, connections+`http:
  clients:
    analysts: {token_env: ANALYSTS, expires: 2020-01-01}
    admins: {token_env: ADMINS, max_concurrent: 1, expires: 2999-01-01}
`)
	s.want(401, "invalid_token", analyst, query("shop", "SELECT 1"))
	go s.send(t.Context(), admin, query("shop", forever))
	s.waitUntilBusy(1)
	s.want(503, "Too many", admin, query("shop", "SELECT 1"))
	if refused := s.calls(audit.Filter{Caller: "analysts"}); len(refused) != 1 ||
		!strings.Contains(refused[0].Reason, "expired on") {
		t.Errorf("got %+v", refused)
	}
}

func TestRefusedRequestsAreRecordedWithinBounds(t *testing.T) {
	issuer, sign := provider(t)
	s := start(t, connections+`http:
  oidc: {issuer: '`+issuer+`', audience: readgate, claim: scp, scopes: [api://readgate/db.read]}
  clients:
    readers: {groups: [db.read], rate_limit_per_person_per_min: 1}
    admins: {token_env: ADMINS, groups: []}
`)
	read, ann := query("shop", "SELECT 1"), sign(
		`"sub":"1","email":"ann@example.com","scp":"db.read user_impersonation"`)
	s.want(200, "[[1]]", ann, read)
	s.want(200, "rate_limit_exceeded: person", ann, read)
	s.want(200, "[[1]]", sign(`"sub":"2","scp":["db.read"]`), read)
	s.want(200, `"scopes_supported":["api://readgate/db.read"]`, "", "/.well-known/oauth-protected-resource/mcp")
	s.want(401, `scope="api://readgate/db.read"`, "", read)
	s.want(401, "invalid_token", "hush", read)
	s.want(401, "invalid_token", sign(`"scp":"db.read","typ":"ID"`), read)
	s.want(401, "invalid_token", sign(`"scp":"db.read","aud":"hush"`), read)
	s.want(401, "invalid_token", sign(`"scp":"db.read","iss":"hush"`), read)
	s.want(403, "insufficient_scope", sign(`"sub":"3","scp":"admins readers"`), read)
	s.want(403, "Origin", ann, read, "Origin", "https://other.example.com")
	var reasons []string
	for _, line := range s.calls(audit.Filter{})[3:] {
		reasons = append(reasons, line.Tool+" "+line.Error+" "+line.Reason)
	}
	for i, want := range []string{
		"auth unauthorized no bearer", "unknown token", "an ID token", "audience is not readgate", "issuer is not http",
		"auth forbidden the token is valid", "Origin",
	} {
		if i >= len(reasons) || !strings.Contains(reasons[i], want) {
			t.Errorf("line %d of %q lacks %s", i, reasons, want)
		}
	}
	for range 300 {
		s.send(t.Context(), "hush", read)
	}
	log, _ := os.ReadFile(s.config.Audit.Path)
	if lines := strings.Count(string(log), "\n"); lines > 200 || strings.Contains(string(log), "hush") {
		t.Errorf("%d lines:\n%.2000s", lines, log)
	}
	s.want(200, `outcome="unauthorized",tool="auth"} 305`, "", "/metrics")
	if len(s.calls(audit.Filter{Caller: "Ann@example.com"})) != 2 {
		t.Error("the calls of a person were not found by address")
	}
	if _, err := gateway.Discover(config.OIDC{Issuer: issuer + "/"}); err == nil {
		t.Error("an issuer with a slash too many was accepted")
	}
}

func TestRowSecurityFollowsTheToken(t *testing.T) {
	for _, server := range []string{"postgres", "pgbouncer"} {
		t.Run(server, func(t *testing.T) {
			url, name := enginetest.ServerURL(t, server), enginetest.UniqueName()
			conn, err := pgconn.Connect(t.Context(), url)
			if err != nil {
				t.Fatal(err)
			}
			exec := func(sql string) {
				if _, err := conn.Exec(t.Context(), strings.ReplaceAll(sql, "NAME", name)).ReadAll(); err != nil {
					t.Error(err)
				}
			}
			defer conn.Close(t.Context())
			defer exec("DROP SCHEMA NAME CASCADE; DROP ROLE NAME")
			exec(`CREATE ROLE NAME; CREATE SCHEMA NAME;
				CREATE TABLE NAME.t AS SELECT n, n::text AS tenant FROM generate_series(1, 3) n;
				ALTER TABLE NAME.t ENABLE ROW LEVEL SECURITY;
				GRANT USAGE ON SCHEMA NAME TO NAME; GRANT SELECT ON NAME.t TO NAME;
				CREATE POLICY own ON NAME.t USING (tenant = current_setting('app.tenant', true))`)
			issuer, sign := provider(t)
			s := start(t, fmt.Sprintf(`connections:
  db: {url: '%s', default_schema: %s, max_connections: 1}
http:
  oidc: {issuer: '%s', audience: readgate, claim: groups}
  clients:
    tenants: {access: {db: {role: %[2]s, settings: {app.tenant: "${claims.org.id}"}}}}
    admins: {token_env: ADMINS}
`, url, name, issuer))
			tenant := func(id string) string { return sign(`"groups":"tenants","org":{"id":` + id + `}`) }
			left := "SELECT count(*), current_user = session_user, " +
				"coalesce(current_setting('app.tenant', true), '') FROM t"
			for range 2 {
				s.want(200, `rows\":[[2]]`, tenant("2"), query("db", "SELECT n FROM t"))
				s.want(200, `rows\":[]`, tenant(`"2' OR true --"`), query("db", "SELECT n FROM t"))
				s.want(200, `[[3,true,\"\"]]`, admin, query("db", left))
			}
			s.want(200, "readgate:tenants", tenant("1"), query("db", "SHOW application_name"))
			s.want(200, "no usable claim org.id", tenant("null"), query("db", "SELECT n FROM t"))
			escapes := []string{"SELECT set_config('role', 'none', true)", "RESET ROLE", "SET app.tenant = '1'"}
			for _, escape := range escapes {
				s.want(200, "sql_guard", tenant("2"), query("db", escape))
			}
			activity := query("db", "SELECT query FROM pg_catalog.PG_STAT_ACTIVITY")
			s.want(200, "other callers' statements", tenant("2"), activity)
		})
	}
}

func TestMistakenAccessIsAnError(t *testing.T) {
	const entry = connections + "http:\n  clients:\n    a: {token_env: ANALYSTS, %s}\n"
	for keys, want := range map[string]string{
		"access: {shp: {role: r}}":                              "there is no connection",
		"access: {shop: {polcy: {}}}":                           "polcy",
		"access: {shop: {settings: {row_security: 'off'}}}":     "only custom names",
		"access: {shop: {settings: {a.b: '${claim.tenant}'}}}":  "${claims.NAME}",
		"access: {shop: {settings: {a.b: '${claims.tenant}'}}}": "needs http.oidc",
		"access: {shop: {role: r}}":                             "sqlite cannot apply a role",
		"expires: tomorrow":                                     "takes a date",
		"tools: []":                                             "tools is empty",
	} {
		cfg, err := config.File{Path: "config.yaml"}.Parse(fmt.Appendf(nil, entry, keys), []string{"sqlite"})
		if err == nil {
			_, err = gate.New(cfg,
				gate.Options{Drivers: []engine.Driver{sqlite.Driver}, Log: slog.New(slog.DiscardHandler)})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", keys, err)
		}
	}
	doubtful := diagnose.Clients(
		config.HTTP{OIDC: &config.OIDC{}, Clients: []config.Client{{Name: "ci", TokenEnv: "T"}}})
	if len(doubtful) != 2 {
		t.Errorf("got %v", doubtful)
	}
}
