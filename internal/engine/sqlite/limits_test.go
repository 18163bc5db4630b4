package sqlite

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/worker"
	"readgate/internal/fault"
)

// chainOfCTEs selects n, by adding 1 in each of n steps.
func chainOfCTEs(n int) string {
	steps := []string{"c0(a) AS (SELECT 0)"}
	for i := range n {
		steps = append(steps, fmt.Sprintf("c%d(a) AS (SELECT a + 1 FROM c%d)", i+1, i))
	}
	return fmt.Sprintf("WITH %s SELECT a FROM c%d", strings.Join(steps, ", "), n)
}

func TestDeepStatements(t *testing.T) {
	var columns []string
	for i := range 331 {
		columns = append(columns, fmt.Sprint("c", i))
	}
	s := enginetest.Start(t, Driver, newFile(t, fmt.Sprintf("CREATE TABLE wide (%s); INSERT INTO wide VALUES ('x'%s)",
		strings.Join(columns, ", "), strings.Repeat(", 'x'", len(columns)-1))))
	sum := func(terms int) string { return "SELECT 1" + strings.Repeat("+1", terms-1) }
	union := func(terms int) string { return "SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", terms-1) }
	for text, want := range map[string]int{
		sum(333): 333, sum(999): 999, chainOfCTEs(219): 219, chainOfCTEs(800): 800,
		"SELECT length(" + strings.Join(columns, " || ") + ") FROM wide": 331,
		"SELECT count(*) FROM (" + union(500) + ")":                      500,
	} {
		s.WantRows(text, fmt.Sprintf("[[%d]]", want))
	}
	s.WantError(sum(1001), "sql_guard: nesting_too_deep")
	s.WantError(union(501), "db_error: too many terms")
}

func TestOverflowOfTheStackIsAnError(t *testing.T) {
	defer func(usual int32) { stackBytes = usual }(stackBytes)
	stackBytes = 64 << 10
	db := &database{config: worker.Config{MaxMemoryMB: 256}}
	defer db.Close()
	run := func(sql string) error { return db.use(func(c *connection) error { return c.Exec(sql) }) }
	if err := run(chainOfCTEs(800)); !fault.Is(err, fault.DB) || !strings.Contains(err.Error(), "nested too deeply") {
		t.Errorf("got %v", err)
	}
	if err := run("SELECT 1"); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}

func TestSlowFunctionsEnd(t *testing.T) {
	path := newFile(t, `CREATE TABLE docs AS
			SELECT printf('%.*c', 8000000, 'a') body, printf('%.*c', 2000000, 'a') || 'b' needle;
		CREATE VIEW hits AS SELECT instr(body, needle) FROM docs`)
	for name, text := range map[string]string{
		"view":   "SELECT * FROM hits",
		"regexp": "SELECT regexp_count(body || body, '(a|aa){300}b') FROM docs",
		"json_patch": `WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000),
			o AS (SELECT json_group_object('a' || i, 1) a, json_group_object('b' || i, 1) b FROM n)
			SELECT length(json_patch(a, b)) FROM o`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := enginetest.Start(t, Driver, path, func(_ *config.Config, c *config.Connection) {
				c.StatementTimeoutS, c.MaxConnections = 2, 1
			})
			s.WantError(text, "db_error: timeout")
			s.WantRows("SELECT 1", "[[1]]") // so the only worker's place is free
		})
	}
}

func TestOutOfMemory(t *testing.T) {
	s := enginetest.Start(t, Driver, worker.InMemory,
		func(_ *config.Config, c *config.Connection) { c.MaxMemoryMB = 64 })
	for _, text := range []string{
		"SELECT length(randomblob(90000000))", // SQLite is refused the memory
		"SELECT randomblob(40000000)",         // the copies of the result pass the limit
	} {
		s.WantError(text, "db_error: out of memory: the query needs more than max_memory_mb, which is 64")
		s.WantRows("SELECT 1", "[[1]]")
	}
}

func TestIdleFileIsReleased(t *testing.T) {
	path := newFile(t, "PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	s := enginetest.Start(t, Driver, path)
	s.WantRows("SELECT x FROM t", "[[1]]")
	// Only the last connection to close folds the log in and removes it.
	enginetest.Eventually(t, "the application's close removed the log", func() bool {
		mustExecute(t, path, "PRAGMA busy_timeout = 5000; UPDATE t SET x = 2")
		_, err := os.Stat(path + "-wal")
		return os.IsNotExist(err)
	})
	s.WantRows("SELECT x FROM t", "[[2]]")
}
