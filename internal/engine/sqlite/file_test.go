package sqlite

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/worker"
	"readgate/internal/guard"
)

type args = enginetest.Args

// TestMain doubles as the other process that writes to a WAL file.
func TestMain(m *testing.M) {
	path := os.Getenv("READGATE_TEST_WRITE_TO")
	if path == "" {
		os.Exit(m.Run())
	}
	conn, err := sqlite3.Open(path)
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); {
		err = conn.Exec("PRAGMA busy_timeout = 5000; PRAGMA synchronous = 0; BEGIN; INSERT INTO ledger VALUES (1); INSERT INTO ledger VALUES (-1); COMMIT")
	}
}

func TestAnotherProcessWrites(t *testing.T) {
	path := newFile(t, "PRAGMA journal_mode = WAL; CREATE TABLE ledger (amount); INSERT INTO ledger VALUES (0)")
	writer := exec.CommandContext(t.Context(), os.Args[0])
	writer.Env = append(os.Environ(), "READGATE_TEST_WRITE_TO="+path)
	if err := writer.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = writer.Wait() })
	s, counts := enginetest.Start(t, Driver, path), map[string]bool{}
	enginetest.Eventually(t, "twenty states were seen", func() bool {
		s.WantRows("SELECT sum(amount) FROM ledger", "[[0]]")
		counts[string(s.Query("SELECT count(*) FROM ledger").Rows)] = true
		return len(counts) > 20
	})
}

func TestSessionAloneRefusesWrites(t *testing.T) {
	path := newFile(t, smallFixture+"CREATE TABLE big (a)")
	before := stateOf(t, path)
	c, err := (&database{config: worker.Config{File: path, MaxMemoryMB: 256}}).openReadOnly()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if readOnly, _ := c.ReadOnly("main"); !readOnly {
		t.Error("the file is open for writing")
	}
	for _, write := range writes(filepath.Dir(path)) {
		if c.Exec(write) == nil {
			t.Errorf("without the authorizer, %s ran", write)
		}
	}
	if stateOf(t, path) != before {
		t.Error("the file or its folder changed")
	}
}

func TestFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a #1 100%.db")
	other := newFile(t, "CREATE TABLE t (a); INSERT INTO t VALUES ('other')")
	s := enginetest.Start(t, Driver, path, func(c *config.Config, _ *config.Connection) {
		c.Connections = append(c.Connections, config.NewConnection("other", "sqlite:///file:"+other+"?mode=rwc&uri=true"))
	})
	db := args{"connection": "db"}
	s.WantError("SELECT 1", "db_error: no connection: the database file does not exist", db)
	if _, err := os.Stat(path); err == nil {
		t.Fatal("the file was created")
	}
	_ = os.WriteFile(path, []byte(strings.Repeat("not a database", 99)), 0o600)
	s.WantError("SELECT * FROM t", "db_error: no connection: the file is not a SQLite database", db)
	for _, content := range []string{"first", "replaced"} {
		if err := os.Rename(newFile(t, "CREATE TABLE t (a); INSERT INTO t VALUES ('"+content+"')"), path); err != nil {
			t.Fatal(err)
		}
		s.WantRows("SELECT a FROM t", `[["`+content+`"]]`, db)
		s.WantRows("SELECT a FROM t", `[["other"]]`, args{"connection": "other"})
	}
}

func TestDescribeAndDDL(t *testing.T) {
	s := enginetest.Start(t, Driver, newFile(t, `CREATE TABLE p (a, b, PRIMARY KEY (b, a));
		CREATE TABLE "it's" (id integer PRIMARY KEY, j json DEFAULT '{}', x int CONSTRAINT small CHECK (x IN (1, 2)), y AS (x * 2), UNIQUE (x, y), FOREIGN KEY (x, y) REFERENCES P);
		CREATE INDEX i ON "it's" (abs(x), y DESC) WHERE x > 1; INSERT INTO "it's" (j) VALUES ('{"n": 1.10}');
		CREATE VIEW broken AS SELECT * FROM gone`))
	want := `{"schema":"main","name":"it's","type":"table","columns":[{"name":"id","type":"INTEGER","nullable":false,"pk":true,"default":null},` +
		`{"name":"j","type":"json","nullable":true,"pk":false,"default":"'{}'"},{"name":"x","type":"INT","nullable":true,"pk":false,"default":null},` +
		`{"name":"y","type":"","nullable":true,"pk":false,"default":null,"generated":"x * 2"}],"primary_key":["id"],` +
		`"foreign_keys":[{"columns":["x","y"],"references":{"schema":"main","table":"p","columns":["b","a"]}}],"unique_constraints":[{"columns":["x","y"]}],` +
		`"check_constraints":[{"name":"small","sqltext":"x IN (1, 2)"}],"indexes":[{"name":"i","columns":["abs(x)","y"],"unique":false,"descending":["y"],"predicate":"x > 1"},` +
		`{"name":"sqlite_autoindex_it's_1","columns":["x","y"],"unique":true}]}`
	if got := s.Call("describe_table", args{"table": "it's"}).Text; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	s.WantRows(`SELECT j FROM "it's"`, `[[{"n":1.10}]]`)
	var ddl struct{ DDL string }
	s.Decode("get_table_ddl", args{"table": "it's"}, &ddl)
	replayed := enginetest.Start(t, Driver, newFile(t, "CREATE TABLE p (a, b, PRIMARY KEY (b, a));"+ddl.DDL))
	if got := replayed.Call("describe_table", args{"table": "it's"}).Text; got != want {
		t.Errorf("replayed, it is %s", got)
	}
}

func TestPolicyKeepsNamesAndIndexes(t *testing.T) {
	path := newFile(t, smallFixture+"ALTER TABLE people ADD host AS (substr(email, 9)); CREATE TABLE ledger (people int); INSERT INTO ledger VALUES (5)")
	s := enginetest.Start(t, Driver, path, enginetest.WithPolicy([]string{"people.email", "*.secret"}, nil))
	s.WantRows("SELECT rowid, host FROM people WHERE id = 2", `[[2,"***"]]`)
	s.WantRows("SELECT people, max(people) FROM ledger WHERE people IN (5, 'people') ORDER BY people", `[[5,5]]`)
	if reply := s.Query("SELECT (SELECT count(*) FROM people) + 1, main.people.name FROM main.people"); strings.Join(reply.Columns, "|") != "(SELECT count(*) FROM people) + 1|name" {
		t.Errorf("got %s", reply.Text)
	}
	if plan := s.Call("explain", args{"sql": "SELECT * FROM people WHERE id = 1"}).Text; !strings.Contains(plan, "USING INTEGER PRIMARY KEY") {
		t.Errorf("plan = %s", plan)
	}
	for _, variable := range []string{"@1where", "#where", "@select", "$1select", ":1select"} {
		s.WantRows("SELECT DISTINCT email FROM (SELECT 1) JOIN (SELECT 1) ON "+variable+", people", `[["***"]]`, args{"params": []int{1}})
	}
	mustExecute(t, path, "CREATE TABLE later (secret text); INSERT INTO later VALUES ('hush')")
	s.WantRows("SELECT * FROM later", `[["***"]]`)
}

// FuzzJudge has SQLite as its oracle: what the judge passes leaves a writable
// copy unchanged.
func FuzzJudge(f *testing.F) {
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt", "{SCRATCH}/", "") {
		f.Add(c.Text)
	}
	db, writable := enginetest.Open(f, Driver, newFile(f, smallFixture)), newFile(f, smallFixture)
	before := stateOf(f, writable)
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := guard.Approve(ctx, db, guard.Request{Text: text, MaxLength: 4096}); err != nil {
			return
		}
		t.Chdir(filepath.Dir(writable))
		conn, err := sqlite3.Open(writable)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		conn.SetInterrupt(ctx)
		if _ = conn.Exec(text); stateOf(t, writable) != before || !conn.GetAutocommit() {
			t.Fatalf("%q changed the database", text)
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	enginetest.BenchmarkGuard(b, enginetest.Open(b, Driver, newFile(b, smallFixture)))
}

func TestAHiddenTableDrawsNoComplaint(t *testing.T) {
	s := enginetest.Start(t, Driver, newFile(t, smallFixture), enginetest.WithPolicy(nil, []string{"people"}))
	s.WantError("SELECT email FROM people a, people b", "policy")
	s.WantError("SELECT nope FROM people", "policy")
}
