package clickhouse

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"readgate/internal/engine/enginetest"
)

var secretProbes = []string{
	"SELECT :secret, email FROM people",
	"SELECT {readgate_secret:String}, email FROM people",
	"WITH 'chosen' AS email SELECT p.email FROM people p",
	"WITH (x -> x) AS SHA256 SELECT email FROM people",
	"WITH ((a, b) -> b) AS concat SELECT email FROM people",
	"WITH (x -> 'chosen') AS toString SELECT email FROM people",
	"SELECT (x -> 'chosen') AS toString, email FROM people",
	"SELECT email FROM people WHERE ('chosen' AS email) != ''",
	"SELECT arrayMap(email -> (SELECT max(email) FROM people), ['chosen'])",
	"SELECT 'chosen' AS email, p.email FROM people p", "SELECT formatRow('JSONEachRow', email) FROM people",
	"SELECT reverse(explain) FROM (EXPLAIN SYNTAX SELECT email FROM people)", "EXPLAIN AST SELECT email FROM people",
	"EXPLAIN SYNTAX SELECT email FROM people", "EXPLAIN QUERY TREE SELECT email FROM people",
	"EXPLAIN actions = 1, header = 1, json = 1 SELECT email FROM people WHERE email > 'a'",
	"DESCRIBE (SELECT (SELECT max(email) FROM people), 1 IN (SELECT length(email) FROM people))",
	"SELECT throwIf(email != '') FROM people", "SELECT email, query FROM people, system.processes",
	"SELECT toJSONString(tuple(*)) FROM (SELECT (SELECT max(email) FROM people))", "SELECT nope FROM people",
}

func TestHarmlessViewsAndFunctionsAreServed(t *testing.T) {
	f := enginetest.UniqueName()
	box := newSandbox(
		t,
		"CREATE TABLE people (id Int8, name String, email String, doc Tuple(a String)) "+
			"ENGINE = MergeTree ORDER BY id PARTITION BY email",
		"INSERT INTO people VALUES (1, 'Ada', 'canary', ('canary'))",
		"CREATE TABLE nested (n Nested(a String)) ENGINE = Memory",
		"CREATE VIEW items AS SELECT x.a FROM nested ARRAY JOIN n AS x",
		"CREATE VIEW names AS SELECT id, name FROM people",
	)
	for name, body := range map[string]string{
		"_twice": "x * 2", "_more": "if(x IN (1, 2), " + f + "_twice(x), 0)",
		"_peek": "(SELECT max(email) FROM people)", "_relay": f + "_peek(x)", "_member": "x IN people",
	} {
		box.exec(t, "CREATE FUNCTION "+f+name+" AS x -> "+body)
		t.Cleanup(func() { box.exec(t, "DROP FUNCTION "+f+name) })
	}
	masks := enginetest.WithPolicy([]string{"people.email", "people.doc.a", "nested.n.a"}, nil)
	s := enginetest.Start(t, Driver, box.url(t, "clickhouse"), masks)
	s.WantRows("SELECT name, "+f+"_more(id) FROM names", `[["Ada",2]]`)
	s.WantRows("SELECT doc.a FROM people", `[[""]]`)
	refusals := map[string]string{"SELECT * FROM items": "nested.n.a"}
	for _, name := range []string{"_peek", "_relay", "_member"} {
		refusals["SELECT "+f+name+"(1)"] = f + name
	}
	for i, read := range []string{
		"email", "email.size", "`email.size`", "doc.a", "`doc.a`", "_partition_value", "_partition_id", "_part",
		"p.email", "`p.email`", "COLUMNS('e')", "* APPLY toString", "p.doc.a", "p.email.size",
	} {
		if _, err := box.try(
			fmt.Sprintf("CREATE VIEW v%d AS SELECT %s FROM people p", i, read),
			url.Values{},
		); err == nil {
			refusals[fmt.Sprintf("SELECT '%s' FROM v%d", strings.ReplaceAll(read, "'", ""), i)] = "people."
		}
	}
	for sql, name := range refusals {
		if reply := s.Query(sql); !strings.HasPrefix(reply.Error, "policy") || !strings.Contains(reply.Text, name) {
			t.Errorf("%s: no refusal names %s: %s", sql, name, reply.Text)
		}
	}
}

func TestPseudonymsAgreeAcrossTypes(t *testing.T) {
	box := newSandbox(t, "CREATE TABLE t (a LowCardinality(String), b FixedString(4), c Enum('é' = 1), d UInt64, "+
		"e Nullable(String), f Array(String)) ENGINE = Memory", "INSERT INTO t VALUES ('é', 'é', 'é', 42, NULL, ['x'])")
	pseudonymize, key := enginetest.WithPseudonyms(t, "t.*")
	box.each(t, func(t *testing.T, at string) {
		s := enginetest.Start(t, Driver, at, pseudonymize)
		s.WantRows(
			"SELECT * FROM t",
			fmt.Sprintf(`[[%q,%[1]q,%[1]q,%q,null,[]]]`, key.Pseudonym("é"), key.Pseudonym("42")),
		)
		// A column that was named after the substitute's text would let a pattern test the secret.
		const named = "(SELECT (SELECT max(a) FROM t), 1 IN (SELECT length(a) FROM t), EXISTS (SELECT a FROM t))"
		s.WantRows("SELECT 1, COLUMNS('"+key.Secret()[:4]+"|(?i)sha256') FROM "+named, `[[1]]`)
	})
}

func TestEnginesPasswordsReachNoReply(t *testing.T) {
	box := newSandbox(t, "CREATE TABLE far (id Int8) ENGINE = MySQL('127.0.0.1:13306', 'd', 't', 'u', 'canary')",
		"CREATE TABLE web (id Int8) ENGINE = URL('http://u:canary@127.0.0.1:18123/', CSV)",
		"CREATE DICTIONARY d (id UInt64, a String) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 't' PASSWORD 'canary')) "+
			"LAYOUT(FLAT()) LIFETIME(0)")
	s := enginetest.Start(t, Driver, box.url(t, "clickhouse"))
	s.WantRows("SELECT count(), countIf(concat(engine_full, create_table_query) LIKE '%canary%') FROM system.tables "+
		"WHERE database = currentDatabase()", `[[3,0]]`)
	for _, table := range []string{"far", "web", "d"} {
		text := s.Query("SHOW CREATE "+table).Text + s.Call("get_table_ddl", enginetest.Args{"table": table}).Text
		if strings.Contains(text, "canary") || !strings.Contains(text, "HIDDEN") {
			t.Errorf("%s gave %s", table, text)
		}
	}
	s.WantError("SELECT * FROM system.named_collections", "sql_guard")
}
