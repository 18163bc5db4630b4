package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
)

const elaborate = `
CREATE SCHEMA "Sales"; CREATE TYPE mood AS ENUM ('sad', 'it''s ok'); CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE TABLE "Sales"."Deal" (
	id bigint GENERATED ALWAYS AS IDENTITY (START 10) PRIMARY KEY, n serial UNIQUE, parent bigint UNIQUE REFERENCES "Sales"."Deal" ON DELETE CASCADE,
	moods mood[], size positive, "a b" text COLLATE "C" DEFAULT 'x' CHECK ("a b" <> ''), twice int GENERATED ALWAYS AS (size * 2) STORED) WITH (fillfactor = 70);
CREATE INDEX by_size ON "Sales"."Deal" (size DESC, lower("a b")) INCLUDE (n) WHERE size > 1;
COMMENT ON TABLE "Sales"."Deal" IS 'What''s being sold'; COMMENT ON COLUMN "Sales"."Deal".size IS 'Annual revenue';
CREATE TABLE events (at date, email text, host text GENERATED ALWAYS AS (split_part(email, '@', 2)) STORED) PARTITION BY RANGE (at);
CREATE TABLE events_2024 PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE events_rest PARTITION OF events DEFAULT;
CREATE INDEX ON events (at);
INSERT INTO events VALUES ('2024-05-01', 'a@hush'), ('2030-01-01', 'b@hush'); ANALYZE events;`

func TestCatalogInDetail(t *testing.T) {
	for _, server := range []string{"postgres", "postgres15"} {
		t.Run(server, func(t *testing.T) {
			url, _ := newDatabase(t, server, elaborate)
			s := enginetest.Start(t, Driver, url)
			described := s.Call("describe_table", args{"table": "sales.deal"}).Text
			for text, parts := range map[string][]string{
				s.Call("list_tables", nil).Text: {
					`[{"name":"events","type":"table","row_estimate":2,"size_bytes":49152,"partitions":2}]`,
				},
				s.Call("search_schema", args{"pattern": "revenue"}).Text: {`{"schema":"Sales","table":"Deal","column":"size","type":"positive","kind":"column","comment":"Annual revenue"}`},
				s.Call("get_relationships", args{"table": "deal"}).Text:  {`"cardinality":"one_to_one"`},
				described: {
					`"comment":"What's being sold"`, `"enum":["sad","it's ok"]`, `{"name":"size","type":"positive","nullable":false`, `"generated":"((size)::integer * 2)"`,
					`{"name":"by_size","columns":["size","lower(\"a b\")"],"unique":false,"descending":["size"],"method":"btree","predicate":"size::integer > 1"}`,
				},
			} {
				for _, part := range parts {
					if !strings.Contains(text, part) {
						t.Errorf("no %s in %s", part, text)
					}
				}
			}
			for _, table := range []string{"Sales.Deal", "events"} {
				var ddl, again struct{ DDL string }
				s.Decode("get_table_ddl", args{"table": table}, &ddl)
				empty, _ := newDatabase(t, server, ddl.DDL)
				replayed := enginetest.Start(t, Driver, empty)
				if replayed.Decode("get_table_ddl", args{"table": table}, &again); again != ddl {
					t.Errorf("%s\nreplays as\n%s", ddl.DDL, again.DDL)
				}
				if got := replayed.Call("describe_table", args{"table": table}).Text; table != "events" && strings.Replace(described, `"row_estimate":0,`, "", 1) != strings.Replace(got, `"row_estimate":0,`, "", 1) {
					t.Errorf("%s\nreplays as\n%s", described, got)
				}
			}
		})
	}
}

func TestPolicyInDetail(t *testing.T) {
	url, _ := newDatabase(t, "postgres", smallFixture+bigTable+elaborate+"ANALYZE big; CREATE VIEW statuses AS SELECT DISTINCT status FROM orders")
	for _, masked := range []string{"events.email", "events_rest.email"} {
		s := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{masked}, nil))
		s.WantRows("SELECT email, host FROM events UNION SELECT email, host FROM events_rest", `[["***","***"]]`)
	}
	s := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"people.email", "big.v", "deal.size"}, []string{"other.*"}))
	s.WantRows("SELECT p.name, count(*) FROM people p JOIN orders o ON o.person_id = p.id GROUP BY p.id ORDER BY 2 DESC", `[["Ada",2],["Bo",1]]`)
	s.WantRows("SELECT id, name FROM people GROUP BY 1 ORDER BY 1 LIMIT 1", `[[1,"Ada"]]`)
	s.WantRows("SELECT public.people.name, ctid FROM public.people WHERE id = 1", `[["Ada","(0,1)"]]`)
	s.WantRows("SELECT v + 1 FROM big WHERE id = 7", "[[null]]")
	s.WantRows(`SELECT size, twice FROM "Sales"."Deal"`, "[]")
	s.WantRows("SELECT count(*) FROM statuses", "[[2]]")
	s.WantRows("SELECT extract(year FROM created_at) FROM orders LIMIT 1", `[["2024"]]`)
	s.WantError("SELECT 16384::regclass", "policy")
	if plan := s.Call("explain", args{"sql": "SELECT * FROM big a JOIN big b USING (id) WHERE id = 7"}).Text; strings.Count(plan, "using big_pkey") != 2 {
		t.Errorf("plan = %s", plan)
	}
}

func TestCostCountsRowsRead(t *testing.T) {
	url, _ := newDatabase(t, "postgres", fixture)
	s := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = 5000 })
	for sql, cheap := range map[string]bool{
		"SELECT * FROM big WHERE id = 5": true, "SELECT * FROM big ORDER BY id DESC LIMIT 5": true, "SELECT max(id) FROM big": true,
		"SELECT * FROM orders": true, "EXPLAIN SELECT sum(v) FROM big": true, "SHOW work_mem": true,
		"SELECT * FROM big WHERE v = 5": false, "SELECT * FROM big ORDER BY v LIMIT 5": false, "EXPLAIN (ANALYZE) SELECT sum(v) FROM big": false,
		"SELECT (SELECT count(*) FROM big) LIMIT 1": false, "SELECT count(*) FROM generate_series(1, 100000)": false,
		"SELECT count(*) FROM big a, big b WHERE a.id < 900 AND b.id < 900": false,
	} {
		if reply := s.Query(sql); (reply.Error == "") != cheap || !cheap && !strings.HasPrefix(reply.Error, "cost_guard_error") {
			t.Errorf("%s: got %.200s", sql, reply.Text)
		}
	}
}

// manyTables returns a database of that many tables with twenty columns each.
func manyTables(t testing.TB, n int) string {
	url, _ := newDatabase(t, "postgres", "CREATE TABLE t0 (id int PRIMARY KEY)")
	columns := ""
	for i := range 18 {
		columns += fmt.Sprintf(", column_%d int", i)
	}
	for from := 1; from < n; from += 250 { // a transaction can lock only so many
		mustExecute(t, url, fmt.Sprintf(`DO $$ BEGIN FOR i IN %d..%d LOOP
			EXECUTE format('CREATE TABLE t%%s (id int PRIMARY KEY, parent int REFERENCES t%%s %s)', i, i / 2); END LOOP; END $$`, from, min(from+249, n-1), columns))
	}
	mustExecute(t, url, "ANALYZE pg_class, pg_attribute, pg_constraint, pg_index")
	return url
}

func TestEachLoadIsOneRoundTrip(t *testing.T) {
	url, relay := enginetest.Relayed(t, manyTables(t, 30))
	db := enginetest.Open(t, Driver, url)
	enginetest.Load(t, db, catalog.Scope{NamesOnly: true})
	for _, scope := range []catalog.Scope{{}, {NamesOnly: true}, {Table: catalog.ID{Schema: "public", Name: "t3"}}} {
		if turns := relay.TurnsOf(func() { enginetest.Load(t, db, scope) }); turns != 1 {
			t.Errorf("%+v took %d round trips", scope, turns)
		}
	}
}

func BenchmarkCatalog(b *testing.B) {
	for _, tables := range []int{300, 3000} {
		b.Run(fmt.Sprint(tables), func(b *testing.B) { enginetest.BenchmarkCatalog(b, Driver, manyTables(b, tables)) })
	}
}

// BenchmarkSchemaTools times warm calls on 5,000 tables of 20 columns.
func BenchmarkSchemaTools(b *testing.B) {
	s := enginetest.Start(b, Driver, manyTables(b, 5000))
	for _, c := range []struct {
		tool      string
		arguments args
	}{
		{"search_schema", args{"pattern": "Which parent has the most of t77?"}},
		{"describe_table", args{"table": "t77"}},
		{"database_overview", nil},
	} {
		b.Run(c.tool, func(b *testing.B) {
			s.Decode(c.tool, c.arguments, new(struct{}))
			for b.Loop() {
				s.Call(c.tool, c.arguments)
			}
		})
	}
}

func TestOverloadsDoNotReachTheCatalog(t *testing.T) {
	const overloads = `CREATE EXTENSION intarray; CREATE EXTENSION citext; CREATE EXTENSION hstore;
		CREATE FUNCTION unnest(int2[]) RETURNS SETOF int2 LANGUAGE sql AS 'SELECT 0::int2';
		CREATE FUNCTION format(text, name, name) RETURNS text LANGUAGE sql AS 'SELECT NULL';
		CREATE FUNCTION generate_series(int, int2) RETURNS SETOF int LANGUAGE sql AS 'SELECT 0';`
	replies := func(sql string) (texts []string) {
		url, _ := newDatabase(t, "postgres15", sql)
		s := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"deal.size"}, nil))
		for _, tool := range []string{"describe_table", "get_relationships", "get_table_ddl", "sample_table"} {
			var reply map[string]json.RawMessage
			s.Decode(tool, args{"table": "deal"}, &reply)
			delete(reply, "ms")
			texts = append(texts, fmt.Sprintf("%s", reply))
		}
		return texts
	}
	if got, want := replies(overloads+elaborate), replies(elaborate); !slices.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestLockedTableDoesNotHoldUpTheCatalog(t *testing.T) {
	url, _ := newDatabase(t, "postgres", elaborate)
	migration, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer migration.Close(t.Context())
	if _, err := migration.Exec(t.Context(), `BEGIN; LOCK "Sales"."Deal"`).ReadAll(); err != nil {
		t.Fatal(err)
	}
	tables := enginetest.Load(t, enginetest.Open(t, Driver, url), catalog.Scope{}).Tables
	if len(tables) != 2 || !tables[0].Partial || len(tables[0].Columns) != 7 || tables[1].Partial {
		t.Fatalf("tables = %+v", tables)
	}
	if got := tables[1].SharesRowsWith; len(got) != 2 || !strings.HasPrefix(got[0].String(), "public.events_") {
		t.Errorf("events shares rows with %v", got)
	}
}

func TestPolicySparesHonestQueries(t *testing.T) {
	reader := enginetest.UniqueName()
	url, _ := newDatabase(t, "postgres", smallFixture+`CREATE SCHEMA auth; CREATE TABLE auth.orders (password text); CREATE TABLE trail (reason text);
		CREATE VIEW totals AS SELECT count(*) FROM orders; CREATE TYPE mood AS ENUM ('a');
		CREATE FUNCTION rank_of(mood) RETURNS int STABLE RETURN (SELECT length(max(email)) FROM people);
		CREATE CAST (mood AS int) WITH FUNCTION rank_of(mood);
		CREATE ROLE `+reader+` LOGIN PASSWORD 'x'; GRANT SELECT (id, email) ON people TO `+reader)
	t.Cleanup(func() { mustExecute(t, url, "DROP OWNED BY "+reader+"; DROP ROLE "+reader) })
	rules := enginetest.WithPolicy([]string{"people.email", "*.password"}, []string{"trail"})
	s := enginetest.Start(t, Driver, url, rules)
	s.WantRows("SELECT * FROM totals", "[[3]]")
	s.WantRows("SELECT p.id, p.name FROM people p WHERE id = 1 GROUP BY p.id, ROLLUP (p.name) ORDER BY 2", `[[1,"Ada"],[1,null]]`)
	s.WantRows("SELECT p.id AS pid, p.name FROM people p WHERE id = 1 GROUP BY pid", `[[1,"Ada"]]`)
	s.WantRows("SELECT l.n FROM people p, LATERAL (SELECT count(*) AS n FROM orders WHERE person_id = p.id) l WHERE p.name IS DISTINCT FROM 'x' ORDER BY 1 DESC LIMIT 1", "[[2]]")
	s.WantError("SELECT 'a'::mood::int", "policy")
	s.WantError("SELECT (CAST(NULL AS trail)).*", "policy")
	limited := enginetest.Start(t, Driver, strings.Replace(url, "sslmode", "user="+reader+"&password=x&sslmode", 1), rules)
	limited.WantRows("SELECT id, email FROM people WHERE id = 1", `[[1,"***"]]`)
}

func BenchmarkCatalogVersion(b *testing.B) {
	db := enginetest.Open(b, Driver, manyTables(b, 3000))
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	for b.Loop() {
		if _, err := db.CatalogVersion(ctx); err != nil {
			b.Fatal(err)
		}
	}
}
