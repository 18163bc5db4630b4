package gate_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/postgres"
	"readgate/internal/engine/sqlite"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/result"
)

type args = enginetest.Args

func start(t *testing.T, adjust func(*config.Config, *config.Connection)) *enginetest.Server {
	t.Helper()
	return enginetest.Start(t, sqlite.Driver, ":memory:", adjust)
}

func unchanged(*config.Config, *config.Connection) {}

func TestEveryOutcomeIsAudited(t *testing.T) {
	s := start(t, func(_ *config.Config, c *config.Connection) { c.RateLimitPerMin = 1 })
	s.Query("DELETE FROM t")
	s.Query("SELECT nope")
	s.Query("VALUES (1), (2)")
	s.Query("SELECT 1")
	s.Query("SELECT 1", args{"connection": "other"})
	s.Query("SELECT 1", args{"offset": -1})
	s.Call("describe_table", args{"table": "t"})
	s.Call("list_connections", nil)
	s.Request("tools/call", args{"name": "drop_all"})
	var got []string
	_, records := s.Audit()
	for _, r := range records {
		got = append(got, fmt.Sprintf("%s|%s|%s%s|%d|%s|%s|%s", r.Tool, r.Connection, r.SQL, r.Target, r.Rows, r.Status, r.Reason, r.Client))
	}
	want := `query|db|DELETE FROM t|0|rejected|top_level_not_allowed: Delete|enginetest
query|db|SELECT nope|0|failed|no such column: nope|enginetest
query|db|VALUES (1), (2)|2|ok||enginetest
query|db|SELECT 1|0|rejected|rate_limit_connection|enginetest
query|other|SELECT 1|0|rejected|unknown_connection: other|enginetest
query|db|SELECT 1|0|rejected|invalid_input: offset must be a whole number of at least 0|enginetest
describe_table|db|t|0|rejected|unknown_table: t|enginetest
list_connections|db||0|ok||enginetest
drop_all|db||0|rejected|invalid_input: unknown tool|enginetest`
	if strings.Join(got, "\n") != want {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestGlobalRateLimitSpansConnections(t *testing.T) {
	s := start(t, func(c *config.Config, _ *config.Connection) {
		c.GlobalRateLimitPerMin, c.Connections = 1, append(c.Connections, config.NewConnection("other", ":memory:"))
	})
	s.WantError("SELECT 1", "invalid_input: connection is required")
	s.WantRows("SELECT 1", "[[1]]", args{"connection": "db"})
	if reply := s.WantError("SELECT 1", "rate_limit_exceeded: global", args{"connection": "other"}); !strings.HasPrefix(reply.Hint, "Retry in ") {
		t.Errorf("hint = %s", reply.Hint)
	}
	s.Decode("list_schemas", args{"connection": "other"}, new([]string))
}

func TestAPanicFailsOneCall(t *testing.T) {
	s := start(t, func(_ *config.Config, c *config.Connection) { c.MaxConnections = 1 })
	err := s.Gate.Do(t.Context(), gate.Call{}, func(ctx context.Context, session *gate.Session) error {
		_, err := session.Query(ctx, gate.Query{Input: engine.Input{SQL: "SELECT 1"}}, panicking{})
		return err
	})
	if _, records := s.Audit(); !fault.Is(err, fault.Internal) || strings.Contains(err.Error(), "hush") || records[0].Status != "failed" {
		t.Errorf("got %v and %v", err, records)
	}
	s.WantRows("SELECT 1", "[[1]]")
}

type panicking struct{ engine.Sink }

func (panicking) Columns([]engine.Column) { panic("hush") }

func TestAFullDiskWithholdsResults(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /dev/full")
	}
	s := start(t, unchanged)
	if err := os.Symlink("/dev/full", s.Config.Audit.Path); err != nil {
		t.Fatal(err)
	}
	if reply := s.WantError("SELECT 'hu' || 'sh'", "audit_error"); strings.Contains(reply.Text, "hush") {
		t.Errorf("got %s", reply.Text)
	}
	if err := os.Remove(s.Config.Audit.Path); err != nil {
		t.Fatal(err)
	}
	s.WantRows("SELECT 1", "[[1]]")
	if _, records := s.Audit(); len(records) != 1 {
		t.Errorf("got %v", records)
	}
}

func TestReloadLetsRunningCallsFinish(t *testing.T) {
	s := start(t, unchanged)
	next := *s.Config
	next.Connections = []config.Connection{config.NewConnection("new", ":memory:")}
	if err := s.Gate.Do(t.Context(), gate.Call{Connection: "db"}, func(ctx context.Context, session *gate.Session) error {
		if err := s.Gate.Reload(&next); err != nil {
			return err
		}
		s.WantRows("SELECT 1", "[[1]]", args{"connection": "new"})
		s.WantError("SELECT 1", "unknown_connection", args{"connection": "db"})
		_, err := session.Query(ctx, gate.Query{Input: engine.Input{SQL: "SELECT 1"}}, result.NewPage(1000))
		return err
	}); err != nil {
		t.Error(err)
	}
}

func TestADeadSourceSparesTheOthers(t *testing.T) {
	url, relay := enginetest.Relayed(t, enginetest.ServerURL(t, "postgres"))
	dead := enginetest.NewRelay(t, "127.0.0.1:0") // it hangs up at once
	s := enginetest.Start(t, postgres.Driver, url, func(c *config.Config, _ *config.Connection) {
		unset := config.NewConnection("unset", "")
		unset.URLEnv, unset.Dialect = "READGATE_TEST_UNSET", "postgres"
		c.Connections = append(c.Connections, config.NewConnection("dead", "postgres://u:a@hush#1@"+dead.Address+"/x?sslmode=disable"), unset)
	})
	if relay.Accepted.Load() != 0 {
		t.Error("it connected before the first call")
	}
	reply := s.WantError("SELECT 1", "db_error: no connection", args{"connection": "dead"})
	s.WantRows("SELECT 1", "[[1]]", args{"connection": "db"})
	list := s.Call("list_connections", nil).Text
	want := `[{"name":"db","dialect":"postgres","status":"up"},{"name":"dead","dialect":"postgres","status":"down","cause":"no connection: the server closed the connection"},` +
		`{"name":"unset","dialect":"postgres","status":"down","cause":"no connection: the variable READGATE_TEST_UNSET is not set"}]`
	if log, _ := s.Audit(); list != want || strings.Contains(log+reply.Text, "hush") || strings.Contains(reply.Text, "127.0.0.1") {
		t.Errorf("got %s\n%s\n%s", list, reply.Text, log)
	}
}

func TestSecretsAreReadAgainWhenALoginFails(t *testing.T) {
	url := enginetest.ServerURL(t, "postgres")
	start, end := strings.LastIndexByte(url[:strings.IndexByte(url, '@')], ':'), strings.IndexByte(url, '@')
	password, bare := url[start+1:end], url[:start]+url[end:]
	folder := t.TempDir()

	// The command's first answer has expired, as a cloud token would.
	s := enginetest.Start(t, postgres.Driver, bare, func(_ *config.Config, c *config.Connection) {
		c.Folder, c.PasswordCommand = folder, []string{"sh", "-c", `test -e ran && echo "$0" || echo expired; echo >> ran`, password}
	})
	s.WantRows("SELECT 1", "[[1]]")
	s.WantRows("SELECT 1", "[[1]]")
	if runs, _ := os.ReadFile(filepath.Join(folder, "ran")); len(runs) != 2 {
		t.Errorf("the command ran %d times", len(runs))
	}
	s = enginetest.Start(t, postgres.Driver, bare, func(_ *config.Config, c *config.Connection) {
		c.PasswordCommand = []string{"sh", "-c", "echo hush; echo hush >&2; exit 1"}
	})
	if reply := s.WantError("SELECT 1", "db_error: no connection: password_command"); strings.Contains(reply.Text, "hush") {
		t.Errorf("got %s", reply.Text)
	}

	file := filepath.Join(folder, "url")
	_ = os.WriteFile(file, []byte(url[:start]+":old"+url[end:]), 0o600)
	s = enginetest.Start(t, postgres.Driver, "", func(_ *config.Config, c *config.Connection) { c.URLFile = file })
	s.WantError("SELECT 1", "db_error: no connection: the server refused the login")
	_ = os.WriteFile(file, []byte(url+"\r\n"), 0o600)
	s.WantRows("SELECT 1", "[[1]]")
}
