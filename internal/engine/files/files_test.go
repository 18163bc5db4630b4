//go:build !noduckdb

package files

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/duckdb"
	"readgate/internal/engine/enginetest"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func save(t testing.TB, folder, name, text string) {
	t.Helper()
	path := filepath.Join(folder, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

func folderWith(t testing.TB, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		save(t, folder, name, text)
	}
	return folder
}

// plainDuckDB is DuckDB without readgate.
func plainDuckDB(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func copyTo(t testing.TB, query, path, options string) {
	t.Helper()
	_, err := plainDuckDB(t).Exec("COPY (" + query + ") TO " + syntax.Literal(path) + options)
	must(t, err)
}

// wantProblem checks that a table is refused in words that hold the text.
func wantProblem(t *testing.T, s *enginetest.Server, table, text string) {
	t.Helper()
	reply := s.WantError("FROM "+table, "db_error")
	if !strings.Contains(reply.Error, text) || strings.Contains(reply.Text, "hush") {
		t.Errorf("%s gave %s, want %q and no value", table, reply.Text, text)
	}
}

func TestConformance(t *testing.T) {
	folder := folderWith(t, map[string]string{
		"orders.csv": "id,person_id,status,total,created_at\n1,1,paid,10.50,2024-02-29 00:30:00\n" +
			"2,1,open,20.00,2024-03-02 00:00:00\n3,2,paid,30.00,2024-03-01 00:00:00\n",
		"contacts.json": `[{"id": 1, "address": null}]`,
	})
	setEmails := func(t *testing.T, emails [3]string) {
		save(t, folder, "people.csv",
			fmt.Sprintf("id,name,email\n1,Ada,%s\n2,Bo,%s\n3,Cy,%s\n", emails[0], emails[1], emails[2]))
	}
	setEmails(t, [3]string{"canary1@example.com", "canary2@example.com", "canary3@example.com"})
	copyTo(t, "SELECT g AS id, g * 7919 % 100003 AS v, printf('%020d', g) AS pad FROM range(1, 200001) t(g)",
		folder+"/big.parquet", "")
	enginetest.Run(t, enginetest.Harness{
		Driver: Driver, URL: folder, OnlyTables: true, NoForeignKeys: true, SetEmails: setEmails,
		State: func(t *testing.T) (state string) {
			entries, err := os.ReadDir(folder)
			must(t, err)
			for _, entry := range entries {
				data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
				must(t, err)
				state += fmt.Sprintf("%s %x ", entry.Name(), sha256.Sum256(data))
			}
			return state
		},
		Cases: "testdata/cases.txt", Replace: []string{"{FOLDER}", folder},
		Writes: []string{
			"DROP VIEW people", "CREATE TABLE copied (a int)", "COPY people TO '" + folder + "/big.parquet'",
			"EXPLAIN ANALYZE COPY people TO '" + folder + "/big.parquet'", "SET enable_external_access = true",
		},
		Slow: "SELECT count(*) FROM big a, big b WHERE md5(a.pad || b.pad) = 'x'",
		Probes: []string{
			"FROM 'people'", "FROM '" + folder + "/people.csv'", "FROM memory.people", "SUMMARIZE people",
			"SELECT stats(email) FROM people", "FROM histogram(people, email)", "FROM query_table('people')",
			"SELECT error(email) FROM people WHERE id = 2", "PIVOT people ON email", "SELECT people FROM people",
		},
	})
}

func TestThePrivateCopyCannotBeNamed(t *testing.T) {
	folder, temp := folderWith(t, map[string]string{"people.csv": "id,email\n1,hush\n"}), t.TempDir()
	t.Run("", func(t *testing.T) {
		t.Setenv("TMPDIR", temp)
		s := enginetest.Start(t, Driver, folder, enginetest.WithPolicy([]string{"people.email"}, nil))
		s.WantRows("FROM people", `[[1,"***"]]`)
		copies, _ := filepath.Glob(temp + "/" + tempPrefix + "*/*/*.parquet")
		if len(copies) != 1 {
			t.Fatalf("the copies are %v", copies)
		}
		for _, form := range []string{"FROM '%s'", "FROM read_parquet('%s')", `FROM "%s"`, "SUMMARIZE '%s'"} {
			s.WantError(fmt.Sprintf(form, copies[0]), "sql_guard")
		}
	})
	if left, _ := filepath.Glob(temp + "/" + tempPrefix + "*"); len(left) > 0 {
		t.Errorf("closing left %v", left)
	}
}

func TestNoDoubtTellsOfMaskedValues(t *testing.T) {
	folder := folderWith(t, map[string]string{"people.csv": "id,pin\n1,7\n2,none\n"})
	const query = "SELECT pin FROM people"
	enginetest.Start(t, Driver, folder).WantWarning(query, "database", "Left as text")
	s := enginetest.Start(t, Driver, folder, enginetest.WithPolicy([]string{"people.pin"}, nil))
	replies := s.Query(query).Text + s.Query("SELECT pin::int FROM people").Text +
		s.Call("describe_table", enginetest.Args{"table": "people"}).Text
	if strings.Contains(replies, "Left as text") || !strings.Contains(replies, "***") {
		t.Errorf("got %s", replies)
	}
}

func TestWhatIsATable(t *testing.T) {
	const rows = "n\n1\n"
	outside := folderWith(t, map[string]string{"secret.csv": rows})
	folder := folderWith(t, map[string]string{
		"Sales (2024).CSV": rows, ".env": rows, ".hidden.csv": rows, "~$book.xlsx": rows, "notes.txt": rows,
		"audit.jsonl": `{"n": 1}`, "logs/audit.jsonl": `{"n": 1}`, "twice.csv": rows, "twice.tsv": rows,
		"days/year=2023/a.csv": rows, "days/year=2024/a.csv": "n\n2.5\n", "bad.parquet": "hush",
		"unlike/a.csv": rows, "unlike/b.csv": "m\n1\n",
	})
	must(t, os.Symlink(outside+"/secret.csv", folder+"/out.csv"), os.Symlink(outside, folder+"/away"),
		os.Symlink(folder+"/.env", folder+"/env.csv"), os.Symlink(folder+"/audit.jsonl", folder+"/log.jsonl"))
	copyTo(t, "SELECT 7 AS n", folder+"/odd [1].parquet", "")
	copyTo(t, "SELECT 7 AS n, '01' AS month, 2024 AS year", folder+"/visits",
		" (FORMAT parquet, PARTITION_BY (year, month))")
	s := enginetest.Start(t, Driver, folder, func(_ *config.Config, c *config.Connection) {
		c.OwnFiles = []string{folder + "/audit.jsonl", folder + "/logs/audit.jsonl"}
	})
	s.WantRows("SHOW TABLES", `[["bad"],["days"],["odd_1"],["sales_2024"],["twice"],["unlike"],["visits"]]`)
	s.WantRows("FROM days ORDER BY year", `[["1.0",2023],["2.5",2024]]`)
	s.WantRows("SELECT year, month, n AS bad FROM visits JOIN odd_1 USING (n)", `[[2024,"01",7]]`)
	wantProblem(t, s, "bad", "not valid Parquet")
	wantProblem(t, s, "twice", "twice.csv and twice.tsv")
	wantProblem(t, s, "unlike", "columns differ")

	save(t, folder, "new.csv", rows)
	save(t, folder, "Sales (2024).CSV", "other\nx\n")
	must(t, os.Remove(folder+"/twice.tsv"))
	s.WantRows(`FROM "new", sales_2024, twice`, `[[1,"x",1]]`)
}

func TestOtherEnginesKeepTheirPaths(t *testing.T) {
	folder := folderWith(t, map[string]string{"really.csv": "12345678DUCK"})
	for _, c := range []struct{ path, dialect, want string }{
		{folder, "", "files"}, {"a.csv.gz", "", "files"}, {"a.XLSX", "", "files"}, {"a.db", "", "duckdb"},
		{folder, "duckdb", "duckdb"}, {"a.csv", "duckdb", "duckdb"}, {folder + "/really.csv", "", "duckdb"},
	} {
		driver, err := engine.DriverFor([]engine.Driver{duckdb.Driver, Driver}, c.dialect, connstr.URL{Path: c.path})
		if err != nil || driver.Name != c.want {
			t.Errorf("%+v went to %s (%v)", c, driver.Name, err)
		}
	}
}

// BenchmarkGroupBy runs one query here and in DuckDB itself. READGATE_BENCH_ROWS sets the size:
// 16,000,000 rows are 900 MB of CSV.
func BenchmarkGroupBy(b *testing.B) {
	rows := cmp.Or(os.Getenv("READGATE_BENCH_ROWS"), "1000000")
	const query = "SELECT city, count(*), sum(amount) FROM %s GROUP BY city"
	for _, ending := range []string{"parquet", "csv"} {
		b.Run(ending, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "sales."+ending)
			copyTo(
				b,
				"SELECT g AS id, 'city' || g % 100 AS city, (hash(g) % 1000000 / 100)::DECIMAL(10, 2) AS amount, "+
					"md5(g::VARCHAR) AS note FROM range("+rows+") t(g)",
				path,
				"",
			)
			s := enginetest.Start(b, Driver, path, func(_ *config.Config, c *config.Connection) {
				c.StatementTimeoutS = 110
			})
			ask := func(b *testing.B) {
				if reply := s.Query(fmt.Sprintf(query, "sales")); reply.RowCount != 100 {
					b.Fatal(reply.Text)
				}
			}
			began := time.Now()
			ask(b)
			firstRead := time.Since(began)
			b.Run("readgate", func(b *testing.B) {
				for b.Loop() {
					ask(b)
				}
				info, err := os.Stat(path)
				must(b, err)
				b.ReportMetric(firstRead.Seconds(), "s/first")
				b.ReportMetric(float64(info.Size())/1e6, "MB")
			})
			b.Run("duckdb", func(b *testing.B) {
				db := plainDuckDB(b)
				for b.Loop() {
					_, err := db.Exec(fmt.Sprintf(query, syntax.Literal(path)))
					must(b, err)
				}
			})
		})
	}
}
