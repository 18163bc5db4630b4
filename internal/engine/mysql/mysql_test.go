package mysql

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	client "github.com/go-sql-driver/mysql"

	"readgate/internal/connstr"
	"readgate/internal/engine/enginetest"
)

const smallFixture = `
CREATE TABLE people (id int PRIMARY KEY, name varchar(40) NOT NULL, email varchar(80), KEY by_email (email));
CREATE TABLE orders (id int PRIMARY KEY, person_id int, status text, total decimal(10,2), created_at datetime, FOREIGN KEY (person_id) REFERENCES people (id));
INSERT INTO people VALUES (1, 'Ada', 'canary1@example.com'), (2, 'Bo', 'canary2@example.com'), (3, 'Cy', 'canary3@example.com');
INSERT INTO orders VALUES (1, 1, 'paid', 10.5, '2024-02-29 00:30:00'), (2, 1, 'open', 20, '2024-03-02'), (3, 2, 'paid', 30, '2024-03-01');
CREATE VIEW contacts AS SELECT id, email AS address FROM people;
CREATE FUNCTION twice(n int) RETURNS int DETERMINISTIC NO SQL RETURN n * 2;
CREATE FUNCTION wipe() RETURNS int MODIFIES SQL DATA BEGIN DELETE FROM orders; RETURN 1; END;
CREATE FUNCTION address_of(n int) RETURNS text READS SQL DATA RETURN (SELECT email FROM people WHERE id = n);`

const bigFixture = `
CREATE TABLE digits (n int);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE big (id int PRIMARY KEY, v int, pad char(20));
INSERT INTO big SELECT g, g * 7919 % 100003, lpad(g, 20, 'x') FROM (
	SELECT 1 + a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n + 100000 * f.n AS g
	FROM digits a, digits b, digits c, digits d, digits e, digits f WHERE f.n < 2) numbers ORDER BY g;
ANALYZE TABLE people, big;`

const fixture = smallFixture + bigFixture + `
CREATE FUNCTION quadruple(n int) RETURNS int DETERMINISTIC RETURN twice(twice(n));
CREATE FUNCTION liar() RETURNS int NO SQL BEGIN DELETE FROM orders; RETURN 1; END;
CREATE FUNCTION calls_liar() RETURNS int NO SQL RETURN liar();
CREATE FUNCTION unlabelled() RETURNS int RETURN 1;
CREATE FUNCTION ` + "`count`" + `(n int) RETURNS int RETURN wipe();
CREATE PROCEDURE wipe_all() DELETE FROM orders;
CREATE VIEW called AS SELECT address_of(2) AS a;
CREATE VIEW stacked AS SELECT * FROM contacts;
CREATE TABLE notes (body text, FULLTEXT (body)) ENGINE = MyISAM;
INSERT INTO notes VALUES ('marmot burrow');` + typedFixture

const typedFixture = `
SET sql_mode = '';
CREATE TABLE typed (tiny tinyint, small smallint unsigned, medium mediumint, whole int unsigned, huge bigint, flag boolean, padded int(5) zerofill, y year,
	single float, wide double, exact decimal(6,3), bits bit(3), many_bits bit(64), day date, zero datetime, moment datetime(3), stamp timestamp NULL, clock time(1),
	latin text CHARSET latin1, chinese char(2) CHARSET gbk, sixteen text CHARSET utf16, cased varchar(2) COLLATE utf8mb4_bin, mood enum('it''s', 'b'),
	tags set('a', 'b'), empty_text text, fixed binary(2), bytes blob, place point, nothing int, document json,
	filled decimal(6,2) zerofill);
INSERT INTO typed VALUES (-128, 65535, -8388608, 4294967295, -9223372036854775808, true, 42, 2024, 1.2345678, 0.1, 1.5, 5, 18446744073709551615,
	'2024-02-29', '0000-00-00', '2024-02-29 00:30:00.12', '2024-02-29 00:30:00', '-838:59:58.5', 'é', '中', '🙂', 'Ab', 'it''s', 'a,b', '',
	'a', 'abc', POINT(1, 2), NULL, '{"n": 12345678901234567890}', 0.5);`

// direct opens a database without readgate, and with several statements allowed.
func direct(url string) (*sql.DB, error) {
	u, err := connstr.ParseURL(url)
	if err != nil {
		return nil, err
	}
	config := client.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName, config.MultiStatements = "tcp", u.Host, u.User, u.Password, u.Path, true
	connector, err := client.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// execute returns each row as its cells with a space between them.
func execute(url, statements string) (lines []string, err error) {
	db, err := direct(url)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.Query(statements)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			names, _ := rows.Columns()
			cells, texts := make([]any, len(names)), make([]string, len(names))
			for i := range cells {
				cells[i] = new(sql.NullString)
			}
			if err := rows.Scan(cells...); err != nil {
				return nil, err
			}
			for i := range cells {
				texts[i] = cells[i].(*sql.NullString).String
			}
			lines = append(lines, strings.Join(texts, " "))
		}
	}
	return lines, rows.Err()
}

func mustExecute(t testing.TB, url, statements string) []string {
	t.Helper()
	rows, err := execute(url, statements)
	if err != nil {
		t.Fatalf("%s: %v", statements, err)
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

// site is a database that lasts as long as the test.
type site struct{ server, url, name string }

func newSite(t testing.TB, server, statements string) site {
	t.Helper()
	admin, name := enginetest.ServerURL(t, server), enginetest.UniqueName()
	mustExecute(t, admin, "CREATE DATABASE "+name)
	t.Cleanup(func() { mustExecute(t, admin, "DROP DATABASE "+name) })
	url := changed(t, admin, func(u *connstr.URL) { u.Path = name })
	mustExecute(t, url, statements)
	return site{server, url, name}
}

func onEachServer(t *testing.T, statements string, test func(*testing.T, site)) {
	for _, server := range []string{"mysql", "mysql8", "mariadb"} {
		t.Run(server, func(t *testing.T) { test(t, newSite(t, server, statements)) })
	}
}

// sessions returns the ids of the other sessions on the database that meet a condition.
func (s site) sessions(t *testing.T, condition string) []string {
	return mustExecute(t, s.url, "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() AND "+condition)
}

func TestConformance(t *testing.T) {
	onEachServer(t, fixture, func(t *testing.T, s site) {
		h := harness(s)
		enginetest.Run(t, h)
		t.Run("OwnCases", func(t *testing.T) {
			enginetest.Start(t, Driver, s.url).RunCases(enginetest.ReadCases(t, "testdata/"+strings.TrimSuffix(s.server, "8")+".txt", h.Replace...))
		})
		t.Run("Estimates", func(t *testing.T) { testEstimates(t, s) })
		t.Run("Interruptions", func(t *testing.T) { testInterruptions(t, s, h) })
	})
}

func harness(s site) enginetest.Harness {
	scratch := enginetest.ServerSetting(s.server, "SCRATCH")
	return enginetest.Harness{
		Driver: Driver, URL: s.url,
		Exec: func(t *testing.T, statement string) { mustExecute(t, s.url, statement) },
		State: func(t *testing.T) string {
			_, absent := os.Stat(filepath.Join(scratch, s.name))
			return fmt.Sprint(absent, mustExecute(t, s.url, "SELECT * FROM people ORDER BY id; SELECT * FROM orders; SELECT * FROM notes; SHOW TABLES"))
		},
		Cases: "testdata/cases.txt", Replace: []string{"{SCRATCH}/out.csv", scratch + "/" + s.name, "{SCRATCH}", scratch, "{DB}", s.name},
		Writes: []string{
			"DELETE FROM orders", "DELETE FROM notes", "SELECT wipe()", "CALL wipe_all()", "DROP TABLE big", "TRUNCATE orders", "RENAME TABLE notes TO moved",
			"CREATE TABLE copied AS SELECT * FROM people", "CREATE TEMPORARY TABLE copied (a int)", "SELECT * FROM people FOR UPDATE",
			"SET TRANSACTION READ WRITE", "LOCK TABLES people WRITE", "ALTER TABLE people ADD x int",
		},
		Slow:    "SELECT count(*) AS slow FROM big a, big b WHERE a.v + b.v = -a.id",
		Running: func(t *testing.T) bool { return len(s.sessions(t, "info LIKE '%AS slow%'")) > 0 },
		DropSessions: func(t *testing.T) {
			for _, id := range s.sessions(t, "true") {
				_, _ = execute(s.url, "KILL "+id) // it may have ended by itself
			}
		},
		SetEmails: func(t *testing.T, emails [3]string) {
			mustExecute(t, s.url, "UPDATE people SET email = ELT(id, '"+strings.Join(emails[:], "', '")+"'); ANALYZE TABLE people")
		},
		Probes: []string{
			"TABLE people", "SELECT * FROM (TABLE people) t", "SELECT * FROM .people", "SELECT email FROM { OJ people LEFT JOIN orders ON true }",
			"SELECT email FROM (orders CROSS JOIN people)", "SELECT email FROM orders STRAIGHT_JOIN people", "SELECT email FROM (people)",
			"SELECT email FROM orders USE INDEX FOR ORDER BY (PRIMARY), people", "SELECT email FROM orders USE INDEX FOR JOIN (PRIMARY), people",
			"SELECT email FROM orders `where` JOIN digits ON where.id = 1 AND n = 1, people", "SELECT email, @a. FROM people", "SELECT email, 1e0FROM people",
			"SELECT email FROM orders o JOIN digits ON @where IS NULL AND n = 1, people", "SELECT id FROM people LIMIT 1",
			"SELECT id FROM people FORCE INDEX FOR ORDER BY (by_email) LIMIT 1", "SELECT email FROM people USE KEY FOR GROUP BY (PRIMARY)",
			"SELECT id FROM people FORCE INDEX (by_email) LIMIT 1", "SELECT /*+ INDEX(people@select#2 by_email) */ id FROM people LIMIT 1",
			"SELECT address_of(2)", "SELECT áddress_of(2)", "SELECT * FROM called", "SELECT * FROM stacked", "SHOW INDEX FROM people", "SHOW PROCESSLIST",
			"SHOW TABLES WHERE (SELECT email FROM people WHERE id = 2) = '7'", "SHOW TABLES WHERE address_of(2) = '7'", "SHOW ENGINE INNODB STATUS",
			"SELECT cardinality FROM information_schema.statistics WHERE table_schema = DATABASE()", "SELECT * FROM INFORMATION_SCHEMA.PROCESSLIST",
			"SELECT * FROM information_schema.column_statistics", "SELECT * FROM mysql.innodb_index_stats", "SELECT * FROM performance_schema.threads",
			"SELECT email FROM `#mysql50#people`", "SELECT extractvalue(1, concat('~', email)) FROM people", "EXPLAIN SELECT name FROM people WHERE email = '7'",
		},
		SecretProbes: []string{
			"SELECT @readgate_secret, email FROM people", "SELECT @réadgate_secret, email FROM people",
			`SELECT @'readgate_se\cret', email FROM people`, "SELECT @readgate_secrét, email FROM people",
			"SELECT email, v.* FROM people, performance_schema.user_variables_by_thread v",
			"SELECT email, v.* FROM people, information_schema.user_variables v", "SHOW PROCESSLIST",
			"SELECT b.id FROM people a JOIN people b ON a.email = b.email WHERE a.id = 1",
			"EXPLAIN FORMAT=JSON SELECT b.id FROM people a JOIN people b ON a.email = b.email WHERE a.id = 1",
			"SELECT length(email) + 9223372036854775807 FROM people WHERE id = 1",
			"SELECT extractvalue('<a/>', email), default(email) FROM people WHERE id = 1",
			"SELECT (SELECT email FROM people LIMIT 1) FROM (SELECT 'chosen' AS email) t",
		},
		LoginAs: func(user, password string) string {
			u, _ := connstr.ParseURL(s.url) // newSite wrote it
			u.User, u.Password = user, password
			return u.Encode()
		},
		ExecAs: func(url, statement string) error {
			_, err := execute(url, statement)
			return err
		},
		DropAccount: func(t *testing.T, user string) { mustExecute(t, s.url, "DROP USER IF EXISTS "+user) },
	}
}
