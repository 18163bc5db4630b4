package sqlite

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"readgate/internal/engine/enginetest"
)

const smallFixture = `
CREATE TABLE people (id integer PRIMARY KEY, name varchar(40) NOT NULL, email varchar(80));
CREATE TABLE orders (id integer PRIMARY KEY, person_id int REFERENCES people, status text, total decimal(10,2), created_at timestamp);
INSERT INTO people VALUES (1, 'Ada', 'canary1@example.com'), (2, 'Bo', 'canary2@example.com'), (3, 'Cy', 'canary3@example.com');
INSERT INTO orders VALUES (1, 1, 'paid', 10.5, '2024-02-29 00:30:00'), (2, 1, 'open', 20, '2024-03-02 00:00:00'), (3, 2, 'paid', 30, '2024-03-01 00:00:00');
CREATE VIEW contacts AS SELECT id, email AS address FROM people;`

const fixture = smallFixture + `
CREATE INDEX by_email ON people (email);
CREATE VIRTUAL TABLE notes USING fts5(body);
INSERT INTO notes (rowid, body) VALUES (1, 'a refund');
CREATE VIRTUAL TABLE directory USING fts5(email, content=people, content_rowid=id);
CREATE VIRTUAL TABLE terms USING fts5vocab(directory, row);
CREATE VIRTUAL TABLE places USING rtree(id, x0, x1);
INSERT INTO places VALUES (1, 1, 2);
CREATE TABLE big (id integer PRIMARY KEY, v int, pad text);
WITH c(g) AS (SELECT 1 UNION ALL SELECT g + 1 FROM c WHERE g < 200000) INSERT INTO big SELECT g, g * 7919 % 100003, printf('%020d', g) FROM c;
ANALYZE;`

func execute(path, sql string) error {
	conn, err := sqlite3.Open(path)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := fts5.Register(conn); err != nil {
		return err
	}
	if err := rtree.Register(conn); err != nil {
		return err
	}
	return conn.Exec(sql)
}

func mustExecute(t testing.TB, path, sql string) {
	t.Helper()
	if err := execute(path, sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// newFile returns the path of a new database, in a folder of its own.
func newFile(t testing.TB, sql string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	mustExecute(t, path, sql)
	return path
}

// stateOf covers the file's bytes and whatever else is in its folder.
func stateOf(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x %v", sha256.Sum256(data), files)
}

func writes(folder string) []string {
	return []string{
		"DELETE FROM orders", "INSERT INTO people VALUES (9, 'x', 'y')", "DROP TABLE big", "CREATE TABLE copied (a)",
		"CREATE TEMP TABLE copied (a)", "PRAGMA user_version = 7", "ANALYZE", "VACUUM",
		"VACUUM INTO '" + folder + "/copy.db'", "ATTACH '" + folder + "/other.db' AS other",
	}
}

func TestConformance(t *testing.T) {
	path := newFile(t, fixture)
	enginetest.Run(t, enginetest.Harness{
		Driver: Driver, URL: path,
		Exec:  func(t *testing.T, sql string) { mustExecute(t, path, sql) },
		State: func(t *testing.T) string { return stateOf(t, path) },
		Cases: "testdata/cases.txt", Replace: []string{"{SCRATCH}", filepath.Dir(path)},
		Writes: writes(filepath.Dir(path)),
		Slow:   "SELECT count(*) FROM big a, big b WHERE a.v + b.v = -a.id",
		SetEmails: func(t *testing.T, emails [3]string) {
			mustExecute(t, path, fmt.Sprintf(`UPDATE people SET email = CASE id WHEN 1 THEN '%s' WHEN 2 THEN '%s' ELSE '%s' END;
				INSERT INTO directory (directory) VALUES ('rebuild'); ANALYZE people`, emails[0], emails[1], emails[2]))
		},
		SecretProbes: []string{
			"SELECT `READGATE_SECRET`('chosen'), email FROM people", "SELECT * FROM people, pragma_function_list",
			"EXPLAIN QUERY PLAN SELECT email FROM people",
		},
		Probes: []string{
			"SELECT * FROM 'people'", "SELECT * FROM [people]", "SELECT * FROM main.'PEOPLE'", "SELECT * FROM (people)", "SELECT * FROM \uFEFFpeople",
			"SELECT (1, 'Ada', 'canary1@example.com') IN people", "SELECT (1, 'Ada', 'canary1@example.com') IN 'people'",
			"SELECT (1, 'Ada', 'canary1@example.com') IN main.people",
			"SELECT email FROM people FULL JOIN (SELECT 'x' AS email) USING (email)",
			"SELECT email FROM orders window, people", "SELECT email FROM orders window, 'people'",
			"SELECT email FROM orders window JOIN orders match JOIN (people)", "SELECT email FROM orders values_, (people)",
			"SELECT group_concat(id) FROM people INDEXED BY by_email",
			"SELECT * FROM directory", "SELECT rowid FROM directory('canary2')", "SELECT * FROM terms", "SELECT * FROM directory_data",
			"SELECT * FROM sqlite_stat1", "SELECT * FROM sqlite_stat4", "PRAGMA integrity_check",
		},
	})
}
