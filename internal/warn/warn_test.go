package warn_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/config"
	"readgate/internal/demo"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/sqlite"
)

type (
	args       = enginetest.Args
	adjustment = func(*config.Config, *config.Connection)
)

func shop(t *testing.T, adjust ...adjustment) *enginetest.Server {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop.db")
	if err := demo.CreateShop(path); err != nil {
		t.Fatal(err)
	}
	return enginetest.Start(t, sqlite.Driver, path, adjust...)
}

func database(t *testing.T, sql string, adjust ...adjustment) *enginetest.Server {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	conn, err := sqlite3.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Exec(sql); err != nil {
		t.Fatal(err)
	}
	return enginetest.Start(t, sqlite.Driver, path, adjust...)
}

var maskEmail = enginetest.WithPolicy([]string{"customers.email"}, nil)

func TestCorrectQueriesAreQuiet(t *testing.T) {
	text, err := os.ReadFile("testdata/correct.sql")
	if err != nil {
		t.Fatal(err)
	}
	queries := strings.Split(strings.TrimSuffix(strings.TrimSpace(string(text)), ";"), ";\n")
	for _, s := range []*enginetest.Server{shop(t), shop(t, maskEmail)} {
		blank := 0
		for _, query := range queries {
			if rows := string(s.WantQuiet(query).Rows); rows == "[]" || rows == "[[0]]" || rows == "[[null]]" {
				blank++
			}
		}
		if len(queries) < 50 || blank < 20 {
			t.Errorf("only %d queries, %d of them with nothing to show", len(queries), blank)
		}
	}
}

func TestNoMatchGivesTheStoredSpelling(t *testing.T) {
	s := shop(t)
	for query, stored := range map[string]string{
		"SELECT count(*) FROM orders WHERE status = 'Shipped'":                               `"shipped"`,
		"SELECT * FROM customers c WHERE c.name = 'harbour cafe'":                            `"Harbour Café"`,
		"SELECT * FROM customers WHERE name LIKE '%cafe'":                                    `"Harbour Café"`,
		"SELECT * FROM customers WHERE country IN ('de', 'xx')":                              `"DE"`,
		"SELECT * FROM customers WHERE 'DE ' = country":                                      `"DE"`,
		"SELECT sum(CASE WHEN status = 'PAID' THEN 1 END) FROM orders":                       `"paid"`,
		"WITH o AS (SELECT status AS s FROM orders) SELECT * FROM o WHERE s = 'PAID'":        `"paid"`,
		"SELECT 1 FROM orders o JOIN customers c ON c.id = customer_id WHERE country = 'nl'": `"NL"`,
	} {
		s.WantWarning(query, "no_match", stored)
	}
	reply := s.WantWarning("SELECT id FROM orders WHERE status IN (:v)", "no_match", `"open"`,
		args{"params": args{"v": []string{"OPEN"}}})
	if !strings.HasPrefix(reply.Text, `{"warnings":["no_match: `) || string(reply.Rows) != "[]" {
		t.Errorf("got %s", reply.Text)
	}
	_, records := s.Audit()
	last := records[len(records)-1]
	if fmt.Sprint(last.Warnings) != "[no_match]" || len(last.Statements) != 2 || last.Rows != 0 {
		t.Errorf("the audit line is %+v", last)
	}
}

func TestLookUpsAreFreeAndRare(t *testing.T) {
	s := shop(t, func(_ *config.Config, c *config.Connection) { c.RateLimitPerMin = 4 })
	s.WantWarning("SELECT id FROM orders WHERE status = 'OPEN'", "no_match", "open")
	s.WantQuiet("SELECT id FROM orders WHERE status = 'open'")
	s.WantQuiet("SELECT id FROM orders WHERE id = 9999")
	s.WantQuiet("SELECT id FROM orders WHERE status = 'OPEN'", args{"offset": 10})
	_, records := s.Audit()
	for _, record := range records[1:] {
		if record.Statements != nil {
			t.Errorf("%s ran %v", record.SQL, record.Statements)
		}
	}
}

func TestOnlyAnIndexLooksBeyondTheWindow(t *testing.T) {
	s := database(t, `CREATE TABLE t (indexed TEXT, plain TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100001)
		INSERT INTO t SELECT 'a', 'a' FROM n;
		INSERT INTO t VALUES ('LAST', 'LAST');
		CREATE INDEX by_indexed ON t (indexed)`)
	s.WantWarning("SELECT 1 FROM t WHERE indexed = 'last'", "no_match", "LAST")
	s.WantQuiet("SELECT 1 FROM t WHERE plain = 'last'")
}

func TestACollationThatIgnoresCaseIsNoMistake(t *testing.T) {
	s := database(t, "CREATE TABLE t (id, s TEXT COLLATE NOCASE); INSERT INTO t VALUES (1, 'OPEN')")
	s.WantQuiet("SELECT * FROM t WHERE s = 'open' AND id = 2")
}

func TestTextForBytesIsAMismatch(t *testing.T) {
	s := database(t, "CREATE TABLE t (declared BLOB, untyped); INSERT INTO t VALUES (x'00ff', x'00ff')")
	s.WantWarning("SELECT 1 FROM t WHERE declared = '0x1234'", "type_mismatch", "$bytes")
	s.WantWarning("SELECT 1 FROM t WHERE untyped = '0x00FF'", "type_mismatch", "$bytes")
}

func TestWorkOnAMaskedColumn(t *testing.T) {
	s := shop(t, maskEmail)
	for query, role := range map[string]string{
		"SELECT id FROM customers WHERE email = 'BAR@station.example'":                 "filtered",
		"SELECT count(*) FROM customers WHERE email IS NULL":                           "filtered",
		"SELECT count(DISTINCT email) FROM customers":                                  "computed",
		"SELECT count(*) FROM customers a JOIN customers b USING (email)":              "joined",
		"SELECT email, count(*) FROM customers GROUP BY 1":                             "grouped",
		"SELECT DISTINCT email FROM customers":                                         "grouped",
		"SELECT email AS e FROM customers ORDER BY e":                                  "sorted",
		"SELECT 1 FROM (SELECT email AS e FROM customers) WHERE e LIKE 'b%'":           "filtered",
		"SELECT id FROM products WHERE name IN (SELECT c.email FROM main.customers c)": "filtered",
	} {
		if reply := s.WantWarning(query, "masked_column", role); len(reply.Warnings) != 1 ||
			strings.Contains(reply.Text, "@") {
			t.Errorf("%s gave %s", query, reply.Text)
		}
	}
}

func TestWarningsFitTheSmallestReply(t *testing.T) {
	s := shop(t, enginetest.WithPolicy([]string{"customers.*"}, nil),
		func(_ *config.Config, c *config.Connection) { c.MaxResultBytes = 1000 })
	reply := s.Query("SELECT o.* FROM orders o, customers c ORDER BY c.id, c.name, c.email, c.country, c.created_at")
	if len(reply.Text) > 1000 || len(reply.Warnings) != 5 || reply.RowCount == 0 {
		t.Errorf("got %s", reply.Text)
	}
}

func TestProfilesSayHowFarTheyHold(t *testing.T) {
	s := database(t, `CREATE TABLE customers (id INTEGER PRIMARY KEY, kind, email);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
		INSERT INTO customers SELECT i, i % 19, 'a' FROM n`, maskEmail)
	whole := s.Call("profile_table", args{"table": "customers", "columns": []string{"kind", "email"}}).Text
	if !strings.Contains(whole, `"table_rows":400,"exact":true`) || strings.Count(whole, `"value"`) != 19 ||
		!strings.HasSuffix(whole, `{"name":"email","masked":true}]}`) {
		t.Errorf("got %s", whole)
	}
	part := s.Call("profile_table", args{"table": "customers", "sample_size": 100})
	if !strings.Contains(part.Text, `"table_rows":400,"exact":false`) || !strings.Contains(part.Note, "a sample's") {
		t.Errorf("got %s", part.Text)
	}
}

func TestSamplesAreNewestFirstOrSaySo(t *testing.T) {
	long := "[" + strings.Repeat("0.125,", 1535) + "1]"
	s := database(t, `CREATE TABLE payment (birth_date DATE, payment_date DATE, created POINT, emb TEXT);
		INSERT INTO payment VALUES (2, '2024-01-01', 2, '`+long+`'), (1, '2024-07-01', 1, '`+long+`');
		CREATE TABLE plain (a); INSERT INTO plain VALUES (1), (2)`)
	newest := s.Call("sample_table", args{"table": "payment", "n": 1})
	if !strings.HasPrefix(string(newest.Rows), `[[1,"2024-07-01"`) || len(newest.Text) > 600 ||
		!strings.Contains(newest.Note, "shortened") {
		t.Errorf("got %s", newest.Text)
	}
	if reply := s.Call("sample_table", args{"table": "plain", "n": 1}); !strings.Contains(reply.Note, "no order") {
		t.Errorf("got %s", reply.Text)
	}
}
