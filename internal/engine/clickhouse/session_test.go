package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/explore"
	"readgate/internal/guard"
	"readgate/internal/value"
)

func TestParameters(t *testing.T) {
	newSandbox(t).each(t, func(t *testing.T, url string) {
		s := enginetest.Start(t, Driver, url)
		for _, c := range [][3]string{
			{"SELECT :a, :b, :c, :d, '?', '$1', '@a'", `{"a": null, "b": true, "c": "\\N'\t\u0000é", "d": 0.1}`, `[[null,true,"\\N'\t\u0000é",0.1,"?","$1","@a"]]`},
			{"SELECT :a, :b", `{"a": 18446744073709551615, "b": -11111111111111111111.10}`, `[["18446744073709551615","-11111111111111111111.10"]]`},
			{"SELECT number FROM numbers(9) WHERE number IN :ids LIMIT :limit", `{"ids": [3, 4, 5], "limit": 2}`, `[[3],[4]]`},
			{"SELECT :a, :b, toDate('2024-05-01') = :day", `{"a": ["it's\\", null], "b": {"k": 1}, "day": "2024-05-01"}`, `[[["it's\\",null],"{\"k\":1}",1]]`},
			{"SELECT {day:Date}, {m:Map(String, Array(Int8))}", `{"day": "2024-05-01", "m": {"k": [1]}}`, `[["2024-05-01",{"k":[1]}]]`},
			{"SELECT {limit:UInt8}", `{"limit": 2}`, `[[2]]`},
			{"SELECT {p1:Int8} + {p2:Int8}", `[1, 2]`, `[[3]]`},
		} {
			s.WantRows(c[0], c[2], enginetest.Args{"params": json.RawMessage(c[1])})
		}
	})
}

// total is a sink that adds up its first column's lengths.
type total struct{ rows, bytes int }

func (*total) Columns([]engine.Column) {}

func (t *total) Row(row []value.Value) error {
	t.rows, t.bytes = t.rows+1, t.bytes+row[0].Len()
	return nil
}

func approved(t *testing.T, db engine.DB, text string, maxRows int) (context.Context, guard.Read) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	read, err := guard.Approve(ctx, db, guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: maxRows})
	if err != nil {
		t.Fatal(err)
	}
	return ctx, read
}

func TestLargeResults(t *testing.T) {
	box := newSandbox(t, "CREATE TABLE sparse ENGINE = MergeTree ORDER BY n AS SELECT number AS n, if(n = 7, 'x', '') AS s FROM numbers(1000)")
	box.each(t, func(t *testing.T, url string) {
		s, db := enginetest.Start(t, Driver, url), enginetest.Open(t, Driver, url)
		s.WantRows("SELECT s FROM sparse WHERE n IN (6, 7)", `[[""],["x"]]`)
		if reply := s.Query("SELECT repeat('é', 400000) || toString(number), number FROM numbers(100)"); reply.RowCount == 0 || !reply.Truncated {
			t.Errorf("long cells gave %.300s", reply.Text)
		}
		s.WantError("SELECT sumState(1)", "db_error: values of the type AggregateFunction cannot be read")
		endless := "SELECT 1 AS endless UNION ALL SELECT 1 FROM system.numbers"
		if reply := s.Query(endless); !reply.Truncated {
			t.Errorf("an endless union gave %.300s", reply.Text)
		}
		enginetest.Eventually(t, "the union stopped", func() bool {
			return box.exec(t, "SELECT 1 FROM system.processes WHERE query = '"+endless+"'") == ""
		})

		var all, broken total
		ctx, read := approved(t, db, "SELECT toLowCardinality(leftPad(toString(number), 6)) FROM numbers(200000)", 1e6)
		if err := db.Run(ctx, read, &all); err != nil || all != (total{200000, 1200000}) {
			t.Errorf("got %v (%v)", all, err)
		}
		// The complaint follows megabytes of rows, and none of it may become one.
		ctx, read = approved(t, db, "SELECT toUInt64(throwIf(number = 900000, 'late')) FROM numbers(1000000)", 1e6)
		if err := db.Run(ctx, read, &broken); err == nil || !strings.HasPrefix(err.Error(), "db_error: late") || broken.rows == 0 || broken.bytes != broken.rows {
			t.Errorf("got %v (%v)", broken, err)
		}
	})
}

func TestEstimates(t *testing.T) {
	box := newSandbox(t, "CREATE TABLE big ENGINE = MergeTree ORDER BY id AS SELECT number AS id, number % 7 AS v FROM numbers(100000)",
		"CREATE TABLE held ENGINE = Memory AS SELECT * FROM numbers(5000)")
	db := enginetest.Open(t, Driver, box.url(t, "clickhouse"))
	for text, want := range map[string]int64{
		"SELECT sum(v) FROM big":                                      100000,
		"SELECT * FROM big FORMAT CSV":                                10,
		"SELECT * FROM big ORDER BY id DESC LIMIT 3":                  3,
		"SELECT * FROM big ORDER BY v LIMIT 3":                        100000,
		"SELECT * FROM big WHERE v = 9":                               100000,
		"SELECT v FROM big WHERE id = 1":                              8192,
		"SELECT (SELECT sum(v) FROM big)":                             100000,
		"WITH c AS (SELECT v FROM big) SELECT (SELECT sum(v) FROM c)": 100000,
		"SELECT sum(number) FROM held":                                5000,
		"SELECT sum(number) FROM numbers(5, 1e9)":                     1e9,
		"SELECT * FROM system.numbers":                                10,
		"SELECT sum(number) FROM system.numbers":                      endless,
		"EXPLAIN ANALYZE SELECT sum(v) FROM big":                      100000,
		"EXPLAIN SELECT sum(v) FROM big":                              0,
		"SHOW TABLES":                                                 0,
	} {
		if got, err := db.Estimate(approved(t, db, text, 10)); got != want || err != nil {
			t.Errorf("%s reads %d (%v), want %d", text, got, err, want)
		}
	}
}

const richTable = "CREATE TABLE `odd name` (id UInt32 COMMENT 'the key', kind Nullable(Enum8('a' = 1, 'b' = 2)) DEFAULT 'a', `e mail` String," +
	" host String MATERIALIZED domain(`e mail`), loud String ALIAS upper(`e mail`), twice UInt64 ALIAS id * 2, tags Array(String), born Date," +
	" INDEX by_mail (`e mail`, id) TYPE bloom_filter GRANULARITY 1, CONSTRAINT positive CHECK id > 0)" +
	" ENGINE = ReplacingMergeTree ORDER BY (id, cityHash64(`e mail`)) SAMPLE BY cityHash64(`e mail`) COMMENT 'rich'"

func TestCatalog(t *testing.T) {
	box := newSandbox(t, richTable, "CREATE MATERIALIZED VIEW kept ENGINE = Memory AS SELECT id FROM `odd name`")
	s := enginetest.Start(t, Driver, box.url(t, "clickhouse"))
	var tables []explore.Summary
	if s.Decode("list_tables", enginetest.Args{"schema": box.name}, &tables); len(tables) != 2 || tables[0].Type != catalog.TypeMaterializedView || tables[1].Comment != "rich" {
		t.Errorf("tables = %+v", tables)
	}
	var table explore.Description
	s.Decode("describe_table", enginetest.Args{"table": "odd name"}, &table)
	kind := table.Columns[1]
	got := fmt.Sprintln(table.PrimaryKey, table.Indexes[1].Columns, table.Indexes[1].Method, table.Checks, kind.Enum, kind.Nullable, *kind.Default, table.Columns[3].Generated)
	if want := "[id cityHash64(`e mail`)] [e mail id] bloom_filter [{positive id > 0}] [a b] true 'a' domain(`e mail`)\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if reply := s.Call("search_schema", enginetest.Args{"pattern": "by_mail", "schema": box.name}); !strings.Contains(reply.Text, `"index"`) {
		t.Errorf("search = %s", reply.Text)
	}
	var ddl struct{ DDL string }
	s.Decode("get_table_ddl", enginetest.Args{"table": "odd name"}, &ddl)
	replayed, show := newSandbox(t, ddl.DDL), "SHOW CREATE TABLE `odd name`"
	if got, want := strings.ReplaceAll(replayed.exec(t, show), replayed.name, box.name), box.exec(t, show); got != want {
		t.Errorf("replayed, it is %s, want %s", got, want)
	}
}

func TestPolicyForms(t *testing.T) {
	box := newSandbox(t, richTable, "INSERT INTO `odd name` VALUES (1, 'b', 'http://canary.example/', ['canary'], '2000-01-01')",
		"CREATE TABLE secrets (id Int8) ENGINE = Memory", "CREATE TABLE `1st` (id Int8) ENGINE = Memory", "CREATE TABLE back ENGINE = Memory AS SELECT 7 AS id",
		"CREATE TABLE front AS back ENGINE = Buffer(currentDatabase(), back, 1, 10, 100, 10, 100, 1000, 10000)")
	url := box.url(t, "clickhouse")
	s := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"odd name.e mail", "*.kind", "*.tags", "*.born"}, nil))
	s.WantRows("SELECT * FROM `odd name` FINAL", `[[1,"***","***",[],null]]`)
	s.WantRows("SELECT host, loud, twice FROM `odd name` AS o FINAL WHERE o.id = 1", `[["***","***",2]]`)
	s.WantRows("FROM `odd name` FINAL SELECT kind", `[["***"]]`)
	s.WantRows("FROM "+box.name+".`odd name` JOIN back ON back.id > `odd name`.id SELECT kind, back.id", `[["***",7]]`)
	s.WantRows("(FROM `odd name` SELECT kind) INTERSECT SELECT '***'", `[["***"]]`)
	s.WantRows("SELECT id FROM `odd name` PREWHERE `e mail` = '***'", `[[1]]`)
	s.WantRows("SELECT count(), 'secrets' FROM secrets UNION ALL SELECT count(), 'secrets' FROM secrets", `[[0,"secrets"],[0,"secrets"]]`)
	s.WantError("SELECT id FROM `odd name` PREWHERE id = 1 WHERE id = 1", "policy")
	s.WantError("SELECT id FROM `odd name` SAMPLE 1/2 OFFSET 1/2", "policy")
	for _, text := range []string{"DESCRIBE TABLE `odd name`", "SHOW CREATE TABLE `odd name`", "SHOW TABLES", "SELECT name FROM system.tables"} {
		if reply := s.Query(text); reply.Error != "" {
			t.Errorf("%s: %s", text, reply.Text)
		}
	}

	s = enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"front.id"}, nil))
	s.WantRows("SELECT id FROM back", `[[null]]`)

	s = enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"*.born"}, []string{"secrets", "1st"}))
	s.WantRows("SELECT born FROM `odd name` SAMPLE 1", `[[null]]`)
	for _, text := range []string{"DESC `odd name`", "DESCRIBE TABLE " + box.name + ".`odd name`"} {
		if reply := s.Query(text); reply.RowCount == 0 {
			t.Errorf("%s: %s", text, reply.Text)
		}
	}
	for _, text := range []string{
		"SHOW TABLES", "SHOW CREATE secrets", "DESCRIBE secrets", "DESC TABLE secrets", "DESC TEMPORARY TABLE secrets", "DESC system.parts",
		"EXISTS secrets", "EXPLAIN SELECT * FROM secrets", "SELECT name FROM system.tables",
		"SELECT word FROM system.completions", "SELECT hasColumnInTable(currentDatabase(), 'secrets', 'id')", "SELECT * FROM " + box.name + ".1st",
	} {
		s.WantError(text, "policy")
	}
	for _, text := range []string{"SELECT * FROM secretz", "DESCRIBE secretz", "SELECT 1 IN secretz", "SELECT * FROM " + box.name + ".secretz"} {
		if reply := s.WantError(text, "db_error"); strings.Contains(reply.Text, "secrets") {
			t.Errorf("%s: %s", text, reply.Text)
		}
	}
}

func TestFunctionsOfUsers(t *testing.T) {
	box := newSandbox(t)
	twice, nap, wrapped := box.name+"_twice", box.name+"_nap", box.name+"_wrapped"
	for _, f := range [][2]string{{twice, "x * 2"}, {nap, "sleep(x)"}, {wrapped, nap + "(x)"}} {
		box.exec(t, "CREATE FUNCTION "+f[0]+" AS (x) -> "+f[1])
		t.Cleanup(func() { box.exec(t, "DROP FUNCTION "+f[0]) })
	}
	url := box.url(t, "clickhouse")
	s := enginetest.Start(t, Driver, url)
	s.WantRows("SELECT "+twice+"(2)", "[[4]]")
	s.WantError("SELECT "+wrapped+"(0)", "sql_guard: function_blacklisted")
	s.WantError("SELECT arrayMap("+nap+", [0])", "sql_guard: function_blacklisted")
	masked := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"a.b"}, nil))
	masked.WantRows("SELECT "+twice+"(2)", "[[4]]") // it reads no table
	vouched := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.AllowFunctions = []string{nap, "sleep"} })
	vouched.WantRows("SELECT "+nap+"(0), sleep(0)", "[[0,0]]")
}

// The test server cannot make accounts, so it only parses the grants.
func TestAccounts(t *testing.T) {
	box := newSandbox(t)
	url := box.url(t, "clickhouse_http")
	reader := enginetest.Start(t, Driver, changed(t, url, func(u *connstr.URL) { u.User = "ro" })).Account()
	if reader.User != "ro" || reader.CanWrite || reader.Superuser || !reader.ReachesFiles || reader.TLS {
		t.Errorf("the read-only account is reported as %+v", reader)
	}
	db := enginetest.Open(t, Driver, url)
	ctx, _ := approved(t, db, "SELECT 1", 1)
	grants, err := db.Grants(ctx, engine.GrantRequest{User: "the reader", Password: `it's\`})
	if err != nil || len(grants.Statements) == 0 {
		t.Fatal(grants, err)
	}
	for _, statement := range grants.Statements {
		box.exec(t, "SELECT formatQuery("+syntax.Literal(statement)+")")
	}
}

func BenchmarkCatalog(b *testing.B) {
	columns := ""
	for i := range 19 {
		columns += fmt.Sprintf(", column_%d Int32", i)
	}
	box, made := newSandbox(b), 0
	for _, tables := range []int{300, 3000} {
		for ; made < tables; made++ {
			box.exec(b, fmt.Sprintf("CREATE TABLE t%d (id Int32 %s) ENGINE = Null", made, columns))
		}
		b.Run(fmt.Sprint(tables), func(b *testing.B) {
			enginetest.BenchmarkCatalog(b, Driver, box.url(b, "clickhouse_http"))
		})
	}
}
