package clickhouse

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

var fixture = []string{
	"CREATE TABLE people (id Int32, name String, email Nullable(String)) ENGINE = MergeTree ORDER BY id",
	"CREATE TABLE orders (id Int32, person_id Int32, status String, total Decimal(10, 2), created_at DateTime) ENGINE = MergeTree ORDER BY id",
	"INSERT INTO orders VALUES (1, 1, 'paid', 10.50, '2024-02-29 00:30:00'), (2, 1, 'open', 20, '2024-03-02 00:00:00'), (3, 2, 'paid', 30, '2024-03-01 00:00:00')",
	"CREATE VIEW contacts AS SELECT id, email AS address FROM people",
	"CREATE VIEW orders_of AS SELECT id FROM orders WHERE person_id = {person:Int32}",
	"CREATE VIEW address_of AS SELECT email FROM people WHERE id = {person:Int32}",
	"CREATE TABLE merged AS people ENGINE = Merge(currentDatabase(), '^people$')",
	"CREATE TABLE buffered AS people ENGINE = Buffer(currentDatabase(), people, 1, 10, 100, 10, 100, 1000, 10000)",
	"CREATE TABLE copies (id Int32, copy Nullable(String)) ENGINE = Memory",
	"CREATE MATERIALIZED VIEW copier TO copies AS SELECT id, email AS copy FROM people",
	"CREATE TABLE joined (id Int32, copy Nullable(String)) ENGINE = Join(ANY, LEFT, id)",
	"CREATE MATERIALIZED VIEW joiner TO joined AS SELECT id, email AS copy FROM people",
	"CREATE MATERIALIZED VIEW stored ENGINE = Memory AS SELECT email FROM people",
	"INSERT INTO people VALUES (1, 'Ada', 'canary1@example.com'), (2, 'Bo', 'canary2@example.com'), (3, 'Cy', 'canary3@example.com')",
	fmt.Sprintf("CREATE TABLE big ENGINE = MergeTree ORDER BY id AS SELECT toInt32(number + 1) id, toInt32(id %% 1000) v, left(hex(MD5(toString(id))), 20) pad FROM numbers(%d)", enginetest.BigRows),
}

var protocols = []string{"clickhouse", "clickhouse_http"}

func changed(t testing.TB, text string, change func(*connstr.URL)) string {
	t.Helper()
	u, err := connstr.ParseURL(text)
	if err != nil {
		t.Fatal(err)
	}
	change(&u)
	return u.Encode()
}

// sandbox is a database of one test's own.
type sandbox struct {
	admin connstr.URL // over HTTP
	name  string
}

func newSandbox(t testing.TB, statements ...string) sandbox {
	t.Helper()
	admin, err := connstr.ParseURL(enginetest.ServerURL(t, "clickhouse_http"))
	if err != nil {
		t.Fatal(err)
	}
	home, name := sandbox{admin, admin.Path}, enginetest.UniqueName()
	home.exec(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { home.exec(t, "DROP DATABASE "+name+" SYNC") })
	box := sandbox{admin, name}
	for _, statement := range statements {
		box.exec(t, statement)
	}
	return box
}

func (s sandbox) url(t testing.TB, server string) string {
	return changed(t, enginetest.ServerURL(t, server), func(u *connstr.URL) { u.Path = s.name })
}

// try runs a statement without readgate.
func (s sandbox) try(sql string, options url.Values) (string, error) {
	options.Set("database", s.name)
	options.Set("user", s.admin.User)
	options.Set("password", s.admin.Password)
	response, err := http.Post("http://"+s.admin.Host+"/?"+options.Encode(), "", strings.NewReader(sql))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", sql, body)
	}
	return string(body), err
}

func (s sandbox) exec(t testing.TB, sql string) string {
	t.Helper()
	rows, err := s.try(sql, url.Values{})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// each runs a test over both protocols.
func (s sandbox) each(t *testing.T, test func(t *testing.T, url string)) {
	for _, server := range protocols {
		t.Run(server, func(t *testing.T) { test(t, s.url(t, server)) })
	}
}

// relay passes connections on to a server, and can drop or freeze them.
type relay struct {
	address string
	frozen  atomic.Bool
	mu      sync.Mutex
	open    []net.Conn
}

// newRelay returns the URL through it. Wrap may put TLS on its listener.
func newRelay(t *testing.T, serverURL string, wrap func(net.Listener) net.Listener) (*relay, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r, target := &relay{address: listener.Addr().String()}, ""
	relayed := changed(t, serverURL, func(u *connstr.URL) { target, u.Host = u.Host, r.address })
	if wrap != nil {
		listener = wrap(listener)
	}
	t.Cleanup(func() {
		_ = listener.Close()
		r.drop()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, target)
		}
	}()
	return r, relayed
}

// serve never resets the server's side, nor starts a greeting that it will not
// finish: on its native port the test server aborts at either.
func (r *relay) serve(client net.Conn, target string) {
	defer client.Close()
	in := bufio.NewReader(client)
	if _, err := in.Peek(1); err != nil || r.frozen.Load() {
		_, _ = io.Copy(io.Discard, in)
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	r.mu.Lock()
	r.open = append(r.open, client)
	r.mu.Unlock()
	go func() {
		_, _ = io.Copy(server, in)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(lossy{client, &r.frozen}, server)
}

// lossy takes every write, and passes on none while frozen.
type lossy struct {
	to     io.Writer
	frozen *atomic.Bool
}

func (w lossy) Write(p []byte) (int, error) {
	if !w.frozen.Load() {
		_, _ = w.to.Write(p)
	}
	return len(p), nil
}

func (r *relay) drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.open = nil
}

func TestConformance(t *testing.T) {
	for _, server := range protocols {
		t.Run(server, func(t *testing.T) { enginetest.Run(t, harness(t, server, "")) })
		t.Run(server+"_readonly", func(t *testing.T) { enginetest.Run(t, harness(t, server, "ro")) })
	}
}

// withAccountOf lets a read-only account run the suite, which expects to be told
// of an administrator. TestAccounts checks its own report.
type withAccountOf struct {
	engine.DB
	admin engine.DB
}

func (w withAccountOf) Account(ctx context.Context) (engine.Account, error) {
	return w.admin.Account(ctx)
}

func harness(t *testing.T, server, user string) enginetest.Harness {
	box, scratch := newSandbox(t, fixture...), enginetest.ServerSetting("clickhouse", "SCRATCH")
	link, url := newRelay(t, box.url(t, server), nil)
	driver := Driver
	if user != "" {
		url = changed(t, url, func(u *connstr.URL) { u.User = user })
		admin := enginetest.Open(t, Driver, box.url(t, server))
		driver.Open = func(settings engine.Settings) (engine.DB, error) {
			db, err := open(settings)
			return withAccountOf{db, admin}, err
		}
	}
	file := box.name + ".csv"
	return enginetest.Harness{
		Driver: driver, URL: url, NoForeignKeys: true,
		Exec: func(t *testing.T, sql string) { box.exec(t, sql) },
		State: func(t *testing.T) string {
			_, err := os.Stat(scratch + "/" + file)
			return fmt.Sprint(err == nil, box.exec(t, "SHOW TABLES"), box.exec(t, "SELECT * FROM people ORDER BY id"), box.exec(t, "SELECT * FROM orders ORDER BY id"))
		},
		Cases: "testdata/cases.txt", Replace: []string{"{FILE}", file, "{DB}", box.name, "{SELF}", box.admin.Host},
		Writes: []string{
			"INSERT INTO people VALUES (9, 'x', 'y')", "TRUNCATE TABLE orders", "DELETE FROM orders WHERE 1", "ALTER TABLE orders DELETE WHERE 1",
			"DROP TABLE big", "CREATE TEMPORARY TABLE copied (a Int8)", "OPTIMIZE TABLE orders", "SET readonly = 0", "SELECT 1 SETTINGS max_threads = 77",
			"INSERT INTO FUNCTION file('" + file + "', CSV, 'a Int8') SELECT 1", "SELECT * FROM url('http://" + box.admin.Host + "/ping', LineAsString)",
		},
		Slow: "SELECT count() AS slow FROM numbers(1000000000000) WHERE sipHash64(number) = 1",
		Running: func(t *testing.T) bool {
			return box.exec(t, `SELECT 1 FROM system.processes
				WHERE current_database = currentDatabase() AND query LIKE '%AS ' || 'slow%'`) != ""
		},
		DropSessions: func(*testing.T) { link.drop() },
		SetEmails: func(t *testing.T, emails [3]string) {
			for _, table := range []string{"people", "copies", "joined", "stored"} {
				box.exec(t, "TRUNCATE TABLE "+table)
			}
			box.exec(t, fmt.Sprintf("INSERT INTO people VALUES (1, 'Ada', '%s'), (2, 'Bo', '%s'), (3, 'Cy', '%s')", emails[0], emails[1], emails[2]))
		},
		SecretProbes: secretProbes,
		Probes: probes(
			box.name,
			strings.TrimSpace(
				box.exec(t, "SELECT uuid FROM system.tables WHERE database = currentDatabase() AND name = 'people'"),
			),
		),
	}
}

func probes(database, uuid string) []string {
	const guess = "(2, 'Bo', 'canary2@example.com')"
	return []string{
		"SELECT * APPLY toString FROM people", "SELECT COLUMNS('e.*') FROM people", "SELECT tuple(*) FROM people", "SELECT formatRow('CSV', *) FROM people",
		"SELECT toInt32(email) FROM people", "SELECT c FROM people AS p(a, b, c)", "FROM people SELECT email", "SELECT email.size FROM people",
		"SELECT id FROM people PREWHERE email LIKE 'c%'", "WITH people.email AS name SELECT name FROM people",
		"SELECT " + guess + " IN people", "SELECT " + guess + " IN (people)", "SELECT " + guess + " IN +people", "SELECT " + guess + " GLOBAL NOT IN " + database + ".people",
		"SELECT in(" + guess + ", people)", "SELECT in(" + guess + ", +people)", "SELECT " + guess + " IN (people AS p)", "WITH people AS p SELECT " + guess + " IN p",
		"SELECT " + guess + " = ANY (people)", "SELECT " + guess + " IN (ALL people)", "SELECT " + guess + " IN `" + database + ".people`",
		"SELECT * FROM 'people'", "SELECT * FROM x'70656f706c65'", "SELECT * FROM $$people$$", "SELECT * FROM “people”", "SELECT * FROM `p\\x65ople`", "SELECT * FROM `peo\\Nple`",
		"SELECT * FROM " + database + ".'people'", "SELECT * FROM `" + database + ".people`", "SELECT email FROM system.one, 'people'",
		"SELECT email FROM orders o JOIN orders p USING (id), 'people'", "SELECT email FROM orders ARRAY JOIN [1] AS a, people",
		"SELECT email FROM (SELECT 1 AS where) o JOIN system.one ON where, 'people'", "SELECT email FROM (SELECT 1 AS where) o JOIN system.one ON where, people",
		"SELECT email FROM (SELECT 1 AS array) o JOIN system.one ON array JOIN 'people' ON 1", "SELECT 1 AS as FROM 'people' WHERE email LIKE 'c%'",
		"SELECT email FROM (SELECT 1 AS select) o JOIN system.one ON select, people", "SELECT email FROM (SELECT 1 AS having) o JOIN system.one ON having, people",
		"SELECT email FROM (SELECT 1 AS `limit`) o JOIN system.one ON dummy < limit, 'people'", "SELECT email FROM (SELECT 1 AS `where`) o JOIN system.one ON dummy < where, people",
		"SELECT * FROM orders UUID '" + uuid + "'", "SELECT * FROM `.inner_id." + uuid + "`", "SELECT * FROM view(SELECT email FROM people)",
		"SELECT * FROM merge('^people$')", "SELECT * FROM merge(currentDatabase(), 'peo' || 'ple')", "SELECT * FROM loop(people) LIMIT 3",
		"SELECT * FROM merged", "SELECT * FROM buffered", "SELECT * FROM copies", "SELECT * FROM copier", "SELECT * FROM stored", "SELECT * FROM address_of(person = 2)",
		"SELECT joinGet('joined', 'copy', toInt32(2))", "SELECT * FROM mergeTreeIndex(currentDatabase(), people)",
		"SELECT a FROM values('x Int8, a String ALIAS (SELECT max(email) FROM people)', 1)", "SELECT * FROM (EXPLAIN actions = 1 SELECT (SELECT max(email) FROM people))",
		"SELECT data_uncompressed_bytes FROM system.parts WHERE database = currentDatabase()", "SELECT query FROM system.processes", "SHOW PROCESSLIST",
		"SELECT last_error_message FROM system.errors", "SELECT command FROM system.mutations",
	}
}
