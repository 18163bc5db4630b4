//go:build !noduckdb

package duckdb

import (
	"os"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/worker"
)

func TestSessionSettings(t *testing.T) {
	const sql = "SELECT t, t::timestamp, [t] FROM (SELECT TIMESTAMPTZ '2024-01-01 20:00:00.5+00' AS t)"
	const url = "duckdb:///:memory:?TimeZone=Asia/Kolkata&default_collation=nocase"
	for zone, want := range map[string]string{
		"": "2024-01-02 01:30:00.5+05:30", "+08:00": "2024-01-02 04:00:00.5+08:00",
		"-03:00": "2024-01-01 17:00:00.5-03:00",
		"+00:00": "2024-01-01 20:00:00.5+00:00", "+05:45": "2024-01-02 01:45:00.5+05:45",
	} {
		s := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.TimeZone = zone })
		s.WantRows(sql, `[["`+want+`","`+want[:21]+`",["`+want+`"]]]`)
		s.WantRows("SELECT 'a' = 'A'", "[[true]]")
	}
	u, _ := connstr.ParseURL(url + "&access_mode=read_write")
	if got := Driver.Ignores(
		engine.Settings{URL: u, Encoding: "gbk"},
	); !slices.Equal(
		got,
		[]string{"access_mode", "encoding"},
	) {
		t.Errorf("ignored: %v", got)
	}
}

// livedIn has a schema that is named like its file.
const livedIn = smallFixture + `
CREATE SCHEMA test;
CREATE TABLE test.test.t AS SELECT 1 AS a, 'hush' AS secret;
CREATE TABLE "odd ""name"" ?" ("a.b" int PRIMARY KEY, "select" text, twice AS ("a.b" * 2));
CREATE TABLE gone (a int); CREATE VIEW broken AS FROM gone; DROP TABLE gone;
CREATE TABLE every_type AS SELECT true AS bool, 9007199254740993 AS big, (2 ** 100)::hugeint AS huge, 0.1::float AS f4,
	0.1::double + 0.2 AS f8, 'nan'::double AS nan, 1.10 AS dec, 'Zoë' AS text,
	'\x00\xFF'::blob AS blob, '101'::bit AS bit,
	DATE '2024-02-29' AS date, TIME '24:00:00' AS time, TIMETZ '01:02:00+03' AS timetz, now() AS instant,
	TIMESTAMP_NS '2024-02-29 00:30:00.123456789' AS nanos, INTERVAL '1 month 2 seconds' AS span, uuid() AS uuid,
	'{"a": 1}'::json AS json, 'ok'::enum('sad', 'ok') AS mood, [1, 2] AS list,
	['a', 'b c'] AS words, {a: 1, b: 'x'} AS struct,
	MAP {'k': 1} AS map, [1, 2]::int[2] AS array, union_value(n := 1) AS "union", 1::variant AS variant,
	'POINT (1 2)'::geometry AS geometry`

func TestLivedIn(t *testing.T) {
	path := newFile(t, livedIn)
	s := enginetest.Start(t, Driver, path)
	described := enginetest.EveryToolAnswers(t, s, nil, []string{"broken"})
	if described["main.broken"].Note != worker.BrokenView || described["main.contacts"].Note != "" {
		t.Errorf("got %+v", described)
	}
	enginetest.PrintedValuesFindTheirRows(t, s, "every_type")
	for _, column := range []string{"blob", "date", "list", "mood"} {
		s.WantRows(`SELECT 1 FROM every_type WHERE "`+column+`" IN (:v)`, "[]", enginetest.Args{"params": `{"v": []}`})
	}
	for sql, hint := range map[string]string{
		"SELECT to_char(1, 'x')": "strftime", "SELECT TOP 1 id FROM orders": "LIMIT",
		"SELECT 'x'::int":   "Correct the query",
		"SELECT st_area(1)": "no extensions",
	} {
		if reply := s.Query(sql); !strings.Contains(reply.Hint, hint) {
			t.Errorf("%s gave %s", sql, reply.Text)
		}
	}
	masking := enginetest.Start(t, Driver, path, enginetest.WithPolicy([]string{"t.secret"}, nil),
		func(_ *config.Config, c *config.Connection) { c.DefaultSchema = "test" })
	masking.WantRows("FROM t", `[[1,"***"]]`)
	if reply := masking.Call("sample_table", enginetest.Args{"table": "t"}); string(reply.Rows) != `[[1,"***"]]` {
		t.Errorf("got %s", reply.Text)
	}
}

func TestFileIsKnownByItsFirstBytes(t *testing.T) {
	path := newFile(t, "CREATE TABLE t (a int)")
	must(t, os.Rename(path, path+".db"))
	drivers := []engine.Driver{{Name: "other", Extensions: []string{".db"}}, Driver}
	for file, want := range map[string]string{path + ".db": "duckdb", path + ".missing.db": "other"} {
		if driver, err := engine.DriverFor(drivers, "", connstr.FileURL("", file)); err != nil || driver.Name != want {
			t.Errorf("%s went to %q (%v)", file, driver.Name, err)
		}
	}
}
