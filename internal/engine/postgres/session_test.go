package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/guard"
	"readgate/internal/value"
)

type args = enginetest.Args

func TestTLS(t *testing.T) {
	url, ca := enginetest.ServerURL(t, "postgres"), enginetest.ServerSetting("postgres", "CA")
	if ca == "" {
		t.Skip("the server has no certificate")
	}
	verified := strings.Replace(url, "sslmode=disable", "sslmode=verify-full", 1)
	s := enginetest.Start(t, Driver, verified+"&sslrootcert="+ca)
	if s.WantRows("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "[[true]]"); !s.Account().TLS || enginetest.Start(t, Driver, url).Account().TLS {
		t.Error("Account is wrong about TLS")
	}
	enginetest.Start(t, Driver, verified).WantError("SELECT 1", "db_error: no connection: the server's TLS certificate is not trusted")
}

func TestServerSettingsChangeNothing(t *testing.T) {
	url, name := newDatabase(t, "postgres15", "CREATE EXTENSION hstore; CREATE SCHEMA app; CREATE TABLE app.t AS SELECT 7 AS n")
	for _, setting := range []string{"standard_conforming_strings = off", "DateStyle = 'SQL, DMY'", "bytea_output = escape", "extra_float_digits = -5", "client_encoding = SJIS", "TimeZone = 'Asia/Tokyo'"} {
		mustExecute(t, url, "ALTER DATABASE "+name+" SET "+setting)
	}
	s := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.DefaultSchema = "app" })
	s.WantRows(`SELECT 'a\', 'é', DATE '01/02/2024', '\x00'::bytea, 0.1::float8 + 0.2, TIMESTAMPTZ '2024-01-01 00:00+00', 'a=>"x\"", b=>NULL'::hstore, n FROM t`,
		`[["a\\","é","2024-02-01","0x00",0.30000000000000004,"2024-01-01 09:00:00+09:00",{"a":"x\"","b":null},7]]`)
	s.WantRows("SELECT $1 + 1, $2 = ANY ('{a}'::text[]), $3::jsonb -> 'k'", `[["0.11",true,12345678901234567890]]`,
		args{"params": `[-0.89, "a", {"k": 12345678901234567890}]`})
}

func TestNothingStaysInThePooler(t *testing.T) {
	pooler := enginetest.ServerURL(t, "pgbouncer")
	direct, name := newDatabase(t, "postgres", "CREATE VIEW locking AS SELECT pg_advisory_lock(1)::text, set_config('work_mem', '77MB', false)")
	url := changed(t, pooler, func(u *connstr.URL) { u.Path = name })
	s := enginetest.Start(t, Driver, url)
	s.WantRows("TABLE locking", `[["","77MB"]]`)
	s.WantError("SELECT 1 / (length(set_config) - 4) FROM locking", "db_error: division by zero")
	got := mustExecute(t, url, "SHOW statement_timeout; SHOW work_mem; SHOW transaction_read_only")
	got = append(got, mustExecute(t, direct, "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()")...)
	if fmt.Sprint(got) != "[[0] [4MB] [off] [0]]" {
		t.Errorf("the next client finds %v", got)
	}
}

func TestAllowFunctionsKeepsTheSessionReadOnly(t *testing.T) {
	url, _ := newDatabase(t, "postgres15", smallFixture+`CREATE FUNCTION plain() RETURNS int LANGUAGE sql AS 'SELECT 5';
		CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'`)
	enginetest.Start(t, Driver, url).WantError("SELECT plain()", "sql_guard: function_blacklisted: plain")
	s := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.AllowFunctions = []string{"public.plain", "wipe"} })
	s.WantRows("SELECT plain()", "[[5]]")
	s.WantError("SELECT wipe()", "db_error: cannot execute DELETE in a read-only transaction")
}

func TestLargeCellsAreCut(t *testing.T) {
	s := enginetest.Start(t, Driver, enginetest.ServerURL(t, "postgres"))
	reply := s.Query("SELECT repeat('é', 500000) FROM generate_series(1, 100000)")
	if len(reply.Text) > config.DefaultResultBytes || !reply.Truncated || !strings.Contains(reply.Text, "é…[cut: 1000000 bytes in all]") {
		t.Errorf("got %.300s", reply.Text)
	}
	if reply := s.Query("SELECT ARRAY[g], repeat('x', 100000) FROM generate_series(1, 1000) g"); !strings.HasPrefix(string(reply.Rows), "[[[1],") {
		t.Errorf("with a type to look up, got %.300s", reply.Text)
	}
	s.WantRows("SELECT 1", "[[1]]")
}

type columnCounter int

func (c *columnCounter) Columns(columns []engine.Column) { *c = columnCounter(len(columns)) }
func (*columnCounter) Row([]value.Value) error           { return nil }

// TestLexerAgreesWithTheServer counts the items of a select list both ways.
func TestLexerAgreesWithTheServer(t *testing.T) {
	db, random, agreed := enginetest.Open(t, Driver, enginetest.ServerURL(t, "postgres")), rand.New(rand.NewPCG(1, 1)), 0
	wrappers := [][2]string{{"'", "'"}, {"E'", "'"}, {"$$", "$$"}, {"$a$", "$a$"}, {`1 "`, `"`}, {"1 /*", "*/"}, {"1 --", "\n"}}
	pieces := []string{"'", "''", `"`, `\`, "$$", "$a$", "/*", "*/", "--", "\n", "\r", ",1", " ", "a"}
	for range 3000 {
		text := "SELECT 0"
		for range 2 {
			wrapper := wrappers[random.IntN(len(wrappers))]
			text += ", " + wrapper[0]
			for range random.IntN(5) {
				text += pieces[random.IntN(len(pieces))]
			}
			text += wrapper[1]
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var result columnCounter
		err := db.(*database).stream(ctx, statement{sql: text}, &result)
		columns := int(result)
		if cancel(); err != nil {
			continue
		}
		tokens, err := syntax.Scan(text)
		items := 1
		for _, token := range tokens {
			if token.Is(",") {
				items++
			}
		}
		if agreed++; err != nil || items != columns {
			t.Errorf("%q: the server sees %d items, and the lexer %d (%v)", text, columns, items, err)
		}
	}
	if agreed < 500 {
		t.Errorf("only %d texts were valid", agreed)
	}
}

// formOnly is the judge without its questions to the catalog.
type formOnly struct{ *database }

func (formOnly) Judge(_ context.Context, statement guard.Statement) error {
	_, err := inspect(statement)
	return err
}

func FuzzJudge(f *testing.F) {
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt") {
		f.Add(c.Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read, err := guard.Approve(t.Context(), formOnly{}, guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 10})
		if err != nil {
			return
		}
		if !read.Statement().Tokens.At(0).Is("SELECT", "WITH", "VALUES", "TABLE", "SHOW", "EXPLAIN", "(") {
			t.Fatalf("%q passed", text)
		}
		limited, _ := read.WithLimit()
		if _, err := guard.Approve(t.Context(), formOnly{}, guard.Request{Text: limited, MaxLength: 1 << 17}); err != nil {
			t.Fatalf("the limit broke %q: %v", limited, err)
		}
	})
}

func BenchmarkGuard(b *testing.B) { enginetest.BenchmarkGuard(b, formOnly{}) }

// BenchmarkTopN compares a sort whose limit readgate adds with one that has its own.
func BenchmarkTopN(b *testing.B) {
	url, _ := newDatabase(b, "postgres", "CREATE UNLOGGED TABLE huge AS SELECT g AS id, hashint4(g) AS v FROM generate_series(1, 10000000) g")
	mustExecute(b, url, "VACUUM ANALYZE huge")
	s := enginetest.Start(b, Driver, url)
	for name, limit := range map[string]string{"no_limit": "", "limit_1001": " LIMIT 1001"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if reply := s.Query("SELECT id, v FROM huge ORDER BY v" + limit); reply.RowCount != 1000 {
					b.Fatal(reply.Text)
				}
			}
		})
	}
}

func TestStatisticsHoldNoPasswordHash(t *testing.T) {
	url, _ := newDatabase(t, "postgres15", "SELECT")
	roles := []string{enginetest.UniqueName(), enginetest.UniqueName()}
	mustExecute(t, url, fmt.Sprintf("CREATE ROLE %s PASSWORD 'a'; CREATE ROLE %s PASSWORD 'b'; ANALYZE pg_authid", roles[0], roles[1]))
	t.Cleanup(func() { mustExecute(t, url, "DROP ROLE "+strings.Join(roles, ", ")) })
	s := enginetest.Start(t, Driver, url)
	for _, sql := range []string{"SELECT count(*) FROM pg_stats WHERE histogram_bounds::text LIKE '%SCRAM%'", "SELECT count(*) FROM pg_statistic s WHERE s::text LIKE '%SCRAM%'"} {
		if s.WantRows(sql, "[[0]]"); mustExecute(t, url, sql)[0] == "[0]" {
			t.Errorf("without readgate, %s finds none either", sql)
		}
	}
}

func TestRepeatedAndListParameters(t *testing.T) {
	s := enginetest.Start(t, Driver, enginetest.ServerURL(t, "postgres"))
	s.WantRows("SELECT n % :m, count(*) FROM generate_series(1, 9) n WHERE n = ANY(:ids) GROUP BY n % :m", "[[1,2]]", args{"params": `{"m": 2, "ids": [1, 3, null]}`})
	s.WantRows("SELECT :a::text[], :j::jsonb", `[[["x\"y"],[1]]]`, args{"params": `{"a": ["x\"y"], "j": [1]}`})
}

func TestTooManyParameters(t *testing.T) {
	s := enginetest.Start(t, Driver, enginetest.ServerURL(t, "postgres"))
	s.WantRows("SELECT $65535", "[[0]]", args{"params": make([]int, 65535)})
	s.WantError("SELECT $65536", "invalid_input: PostgreSQL takes at most 65,535", args{"params": make([]int, 65536)})
}

func TestTerminatedQueryIsNotSentAgain(t *testing.T) {
	url, _ := newDatabase(t, "postgres", "CREATE VIEW nap AS SELECT pg_sleep(60)::text")
	s := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.StatementTimeoutS = 10 })
	s.WantRows("SELECT 1", "[[1]]")
	var call sync.WaitGroup
	defer call.Wait()
	call.Go(func() { s.WantError("TABLE nap", "db_error: terminating connection") })
	enginetest.Eventually(t, "the query was terminated", func() bool {
		return len(mustExecute(t, url, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'PgSleep'`)) > 0
	})
}
