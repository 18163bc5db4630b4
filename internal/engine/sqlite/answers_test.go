package sqlite

import (
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

func TestWordsTakenAsText(t *testing.T) {
	path := newFile(t, smallFixture+`CREATE VIEW paid AS SELECT id FROM orders WHERE status = "paid"`)
	s := enginetest.Start(t, Driver, path, enginetest.WithPolicy([]string{"people.email"}, nil))
	reply := s.WantWarning(`SELECT sum("totl"), max("x.y") FROM "orders"`, "unknown_name", "total")
	if len(reply.Warnings) != 2 {
		t.Errorf("got %s", reply.Text)
	}
	s.WantWarning(`SELECT id FROM people WHERE "nam" = 'Bo'`, "unknown_name", "name")
	s.WantQuiet(`SELECT "p"."name" AS "who" FROM "people" "p" WHERE name = "Bo" ORDER BY "who"`)
	s.WantQuiet(`SELECT "id" FROM paid`)
}

func TestPrintedValuesFindTheirRows(t *testing.T) {
	s := enginetest.Start(t, Driver, newFile(t, `
		CREATE TABLE t (i integer, r real, s text, b blob, n decimal(10,2), d datetime, f boolean, j json, u);
		INSERT INTO t VALUES (9007199254740993, 0.1 + 0.2, 'Zoë', x'00ff', 1.10, '2024-02-29', true, '{"a": 1}', x'01'),
			(-1, 1e999, '007', x'', 'n/a', 1709164800, 0, '"text"', 9007199254740993),
			(0, 1e300, '', 'text', 1e-7, 2460369.5, 'yes', '[1]', 1.5)`))
	enginetest.PrintedValuesFindTheirRows(t, s, "t")
}

func TestEncoding(t *testing.T) {
	path := newFile(t, "CREATE TABLE t AS SELECT CAST(x'5a6feb' AS text) AS n")
	s := enginetest.Start(t, Driver, path, func(_ *config.Config, c *config.Connection) { c.Encoding = "latin1" })
	params := enginetest.Args{"params": enginetest.Args{"n": "Zoë"}}
	s.WantRows("SELECT n FROM t WHERE n = 'Zoë' AND n = :n", `[["Zoë"]]`, params)
	s.WantError("SELECT n FROM t WHERE n = '日本'", "db_error: the query holds a character")
}

func TestIgnoredOptions(t *testing.T) {
	u, _ := connstr.ParseURL("sqlite:///a.db?mode=ro&immutable=1&cache=shared")
	got := Driver.Ignores(engine.Settings{URL: u, TimeZone: "UTC"})
	if !slices.Equal(got, []string{"cache", "time_zone"}) {
		t.Errorf("got %v", got)
	}
}

// livedIn has an FTS4 table as another build of SQLite leaves it.
const livedIn = smallFixture + `
CREATE TABLE "odd ""name"" ?" ("a.b" PRIMARY KEY, [select], twice AS ("a.b" * 2)) WITHOUT ROWID;
CREATE VIEW broken AS SELECT * FROM gone;
CREATE TABLE notes_content (docid integer PRIMARY KEY, c0body);
PRAGMA writable_schema = on;
INSERT INTO sqlite_schema VALUES ('table', 'notes', 'notes', 0, 'CREATE VIRTUAL TABLE notes USING fts4(body)')`

func TestLivedIn(t *testing.T) {
	path := newFile(t, livedIn)
	s := enginetest.Start(t, Driver, path)
	described := enginetest.EveryToolAnswers(t, s, nil, []string{"broken", "notes"})
	if !strings.Contains(described["main.broken"].Note, "not there") ||
		!strings.Contains(described["main.notes"].Note, "notes_content") {
		t.Errorf("got %+v", described)
	}
	if reply := s.Call("get_relationships", enginetest.Args{"table": "broken"}); reply.Error != "" {
		t.Errorf("got %s", reply.Text)
	}
	hiding := enginetest.Start(t, Driver, path, enginetest.WithPolicy(nil, []string{"gone", "notes*"}))
	for _, table := range []string{"broken", "notes"} {
		if reply := hiding.WantError("SELECT * FROM "+table, "policy"); strings.Contains(reply.Text, "gone") {
			t.Errorf("got %s", reply.Text)
		}
	}
	s.WantRows("SELECT 1 /* ; left open", "[[1]]")
	for sql, hint := range map[string]string{
		"SELECT * FROM notes WHERE notes MATCH 'a'": "notes_content", "SELECT year(created_at) FROM orders": "strftime",
		"SELECT date_trunc('month', 1)": "strftime", "SELECT 1 WHERE 'a' ILIKE 'A'": "LIKE",
		"SELECT TOP 1 id FROM orders": "LIMIT",
		"SELECT id::text FROM orders": "CAST", "SELECT FROM": "Correct the query",
		"SELECT name FROM people ORDER BY name COLLATE localized": "COLLATE BINARY",
	} {
		if reply := s.Query(sql); !strings.Contains(reply.Hint, hint) {
			t.Errorf("%s gave %s", sql, reply.Text)
		}
	}
}

func TestFileHeldExclusively(t *testing.T) {
	t.Parallel() // it waits for the lock
	path := newFile(t, smallFixture)
	owner, err := sqlite3.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer owner.Close()
	if err := owner.Exec("PRAGMA locking_mode = exclusive; DELETE FROM orders"); err != nil {
		t.Fatal(err)
	}
	reply := enginetest.Start(t, Driver, path).Query("SELECT id FROM people")
	if !strings.Contains(reply.Hint, "a copy") {
		t.Errorf("got %s", reply.Text)
	}
}
