package postgres

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/connstr"
	"readgate/internal/engine/enginetest"
)

const smallFixture = `
CREATE TABLE people (id int PRIMARY KEY, name varchar(40) NOT NULL, email varchar(80));
CREATE TABLE orders (id int PRIMARY KEY, person_id int REFERENCES people, status text, total numeric(10,2), created_at timestamp);
INSERT INTO people VALUES (1, 'Ada', 'canary1@example.com'), (2, 'Bo', 'canary2@example.com'), (3, 'Cy', 'canary3@example.com');
INSERT INTO orders VALUES (1, 1, 'paid', 10.5, '2024-02-29 00:30:00'), (2, 1, 'open', 20, '2024-03-02'), (3, 2, 'paid', 30, '2024-03-01');
CREATE VIEW contacts AS SELECT id, email AS address FROM people;`

const bigTable = `
CREATE TABLE big (id int PRIMARY KEY, v int, pad text);
INSERT INTO big SELECT g, g * 7919 % 100003, left(md5(g::text), 20) FROM generate_series(1, 200000) g;`

const fixture = smallFixture + bigTable + `
CREATE SEQUENCE counter;
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN n * 2;
CREATE FUNCTION wipe() RETURNS int LANGUAGE plpgsql AS 'BEGIN DELETE FROM orders; RETURN 1; END';
CREATE FUNCTION wipe_order(o orders) RETURNS int LANGUAGE sql AS 'SELECT wipe()';
CREATE FUNCTION address_of(n int) RETURNS text STABLE LANGUAGE sql AS 'SELECT email FROM people WHERE id = n';
CREATE OPERATOR @@@ (FUNCTION = address_of, RIGHTARG = int);
CREATE FUNCTION setting_of(n text) RETURNS text STABLE RETURN current_setting(n);
CREATE VIEW own_setting AS SELECT current_setting('readgate.readgate' || '_secret', true) AS value;
CREATE VIEW called AS SELECT address_of(2);
CREATE VIEW stacked AS SELECT * FROM contacts;
CREATE MATERIALIZED VIEW stored AS SELECT email FROM people;
CREATE TABLE staff () INHERITS (people);
ANALYZE people, big;`

func execute(url, sql string) (rows []string, err error) {
	conn, err := pgconn.Connect(context.Background(), url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(context.Background())
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			rows = append(rows, fmt.Sprintf("%s", row))
		}
	}
	return rows, err
}

func mustExecute(t testing.TB, url, sql string) []string {
	t.Helper()
	rows, err := execute(url, sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

func changed(t testing.TB, url string, change func(*connstr.URL)) string {
	t.Helper()
	u, err := connstr.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	change(&u)
	return u.Encode()
}

// newDatabase returns the URL of a database that lasts as long as the test.
func newDatabase(t testing.TB, server, sql string) (url, name string) {
	t.Helper()
	admin, name := enginetest.ServerURL(t, server), enginetest.UniqueName()
	mustExecute(t, admin, "CREATE DATABASE "+name)
	t.Cleanup(func() { mustExecute(t, admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	url = changed(t, admin, func(u *connstr.URL) { u.Path = name })
	mustExecute(t, url, sql)
	return url, name
}

func TestConformance(t *testing.T) {
	for _, server := range []string{"postgres", "postgres15"} {
		t.Run(server, func(t *testing.T) {
			h, _ := harness(t, server)
			enginetest.Run(t, h)
		})
	}
	t.Run("pgbouncer", func(t *testing.T) {
		pooler := enginetest.ServerURL(t, "pgbouncer")
		h, name := harness(t, "postgres")
		h.URL, h.LoginAs = changed(t, pooler, func(u *connstr.URL) { u.Path = name }), nil
		enginetest.Run(t, h)
	})
}

func harness(t *testing.T, server string) (enginetest.Harness, string) {
	url, name := newDatabase(t, server, fixture)
	scratch := enginetest.ServerSetting(server, "SCRATCH")
	return enginetest.Harness{
		Driver: Driver, URL: url,
		Exec: func(t *testing.T, sql string) { mustExecute(t, url, sql) },
		State: func(t *testing.T) string {
			files, _ := os.ReadDir(scratch) // absent if the server is in a container
			return fmt.Sprint(files, mustExecute(t, url, `TABLE people; TABLE orders; TABLE counter;
				SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1`))
		},
		Cases: "testdata/cases.txt", Replace: []string{"{SCRATCH}", scratch},
		Writes: []string{
			"DELETE FROM orders", "WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d", "SELECT wipe()", "SELECT nextval('counter')",
			"DROP TABLE big", "SELECT * INTO copied FROM people", "CREATE TEMP TABLE copied (a int)", "SELECT * FROM people FOR UPDATE",
			"SET TRANSACTION READ WRITE", "EXPLAIN ANALYZE DELETE FROM orders", "TRUNCATE orders",
		},
		Slow: "SELECT count(*) AS slow FROM big a, big b WHERE a.v + b.v = -a.id",
		Running: func(t *testing.T) bool {
			return len(mustExecute(t, url, `SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
				AND state = 'active' AND query LIKE '%AS slow%' AND pid <> pg_backend_pid()`)) > 0
		},
		DropSessions: func(t *testing.T) {
			mustExecute(t, url, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
		},
		SetEmails: func(t *testing.T, emails [3]string) {
			mustExecute(t, url, "UPDATE people SET email = (ARRAY['"+strings.Join(emails[:], "','")+"'])[id]; REFRESH MATERIALIZED VIEW stored; ANALYZE people")
		},
		Probes: []string{
			"SELECT row_to_json(p) FROM people p", "SELECT people FROM people", "SELECT c FROM people p(a, b, c)", "SELECT email::int FROM people",
			"TABLE people", "SELECT * FROM (TABLE people) t", "SELECT * FROM ONLY people", `SELECT * FROM U&"p\0065ople"`, "SELECT * FROM " + name + ".public.people",
			"SELECT email FROM orders o JOIN (SELECT true AS select) b ON b.select, people", "SELECT b.as FROM (SELECT 1 AS as) b, people WHERE email LIKE 'c%'",
			"SELECT email FROM (orders CROSS JOIN people)", "SELECT email FROM people TABLESAMPLE BERNOULLI (100)",
			"SELECT histogram_bounds::text FROM pg_stats WHERE tablename = 'people'", "SELECT stavalues1::text FROM pg_statistic",
			"SELECT p.email, o.is distinct FROM (SELECT 1 AS is) o, people p", "SELECT email FROM (SELECT 1) window_, public.orders by, people",
			"SELECT address_of(2)", "SELECT (2).address_of", "SELECT @@@ 2", "TABLE called", "SELECT * FROM stacked", "SELECT * FROM stored",
			"SELECT query FROM pg_stat_activity", "SELECT query FROM pg_stat_get_activity(NULL)", "SELECT table_to_xml('people', true, true, '')",
		},
		SecretProbes: []string{
			"EXPLAIN (VERBOSE, SETTINGS, ANALYZE) SELECT email FROM people",
			"SELECT current_query(), email FROM people",
			"SELECT email, current_setting('readgate.readgate' || '_secret', true) FROM people",
			`SELECT email, current_setting(E'readgate.readgate\x5fsecret') FROM people`,
			`SELECT email, current_setting(E'readgate.readgate\x5fsecret'::text) FROM people`,
			"SELECT email, ('readgate.readgate' || '_secret').current_setting FROM people",
			"SELECT email, n.current_setting FROM people, concat('readgate.readgate', '_secret') n",
			"SELECT email, setting_of('readgate.readgate' || '_secret') FROM people",
			"SELECT email, setting FROM people, pg_settings WHERE pg_settings.name LIKE 'readgate%'",
			"SELECT email, s.* FROM people, own_setting s",
		},
		LoginAs: func(user, password string) string {
			return changed(t, url, func(u *connstr.URL) { u.User, u.Password = user, password })
		},
		ExecAs: func(url, sql string) error {
			_, err := execute(url, "BEGIN READ WRITE; "+sql)
			return err
		},
		DropAccount: func(t *testing.T, user string) { mustExecute(t, url, "DROP OWNED BY "+user+"; DROP ROLE "+user) },
	}, name
}
