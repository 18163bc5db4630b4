package outline

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"readgate/internal/sqlscan"
)

var syntax = &sqlscan.Dialect{}

// describe writes each use but those that only show a column.
func describe(t *testing.T, sql string) string {
	t.Helper()
	_, tokens, err := syntax.Statement(sql)
	if err != nil {
		t.Fatal(err)
	}
	args, _ := sqlscan.ParseArgs([]byte(`{"one": "x", "many": ["y", 2]}`))
	var uses []string
	for _, use := range SQL(syntax, tokens, args).Uses {
		var names []string
		for _, column := range use.Candidates {
			names = append(names, column.Table.Name+"."+column.Name)
		}
		text := strings.Join(names, "|") + " " + strings.Fields(string(use.Role))[0]
		for _, operand := range use.Operands {
			text += fmt.Sprintf(" %s%s", use.Operator, operand.Text)
		}
		if use.Role != Shown {
			uses = append(uses, text)
		}
	}
	return strings.Join(uses, "; ")
}

func TestUses(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT a, t.b AS c, d e, * FROM s.t", ""},
		{"SELECT a FROM t WHERE b = 'it''s' AND :one = c", "t.b filtered =it's; t.c filtered =x"},
		{"SELECT 1 FROM t WHERE a IN (:many, 'z') OR b LIKE 'q%'", "t.a filtered =y =2 =z; t.b filtered LIKEq%"},
		{"SELECT 1 FROM t WHERE lower(a) = 'x' AND b = 'x' COLLATE nocase", "t.a filtered; t.b filtered"},
		{"SELECT 1 FROM t WHERE a <> 'x' AND b = 'x' || 'y' AND c NOT IN ('x')",
			"t.a filtered; t.b filtered; t.c filtered"},
		{"SELECT 1 FROM t x LEFT JOIN u ON x.a = u.b, v WHERE c", "t.a joined; u.b joined; t.c|u.c|v.c filtered"},
		{"SELECT 1 FROM (t JOIN u USING (a))", "t.a|u.a joined"},
		{"SELECT a AS z, sum(b), b::text FROM t GROUP BY 1 ORDER BY z DESC",
			"t.b added; t.b computed; t.a grouped; t.a sorted"},
		{"SELECT count(*) AS a FROM t ORDER BY a", ""},
		{"SELECT DISTINCT a FROM t", "t.a grouped"},
		{"SELECT a FROM t UNION ALL SELECT b FROM u", ""},
		{"(SELECT a FROM t) EXCEPT (SELECT b FROM u)", "t.a grouped; u.b grouped"},
		{"WITH c AS (SELECT a AS z, 1 AS y FROM t) SELECT 1 FROM c WHERE z = 'x' AND y = 'x'", "t.a filtered =x"},
		{"WITH t(z) AS (SELECT a FROM u) SELECT 1 FROM t WHERE a", ""},
		{"SELECT 1 FROM (SELECT p.* FROM t p, u) d WHERE d.a IS NULL", "t.a filtered"},
		{"SELECT 1 FROM t WHERE a IN (SELECT b FROM u)", "t.a filtered; u.b filtered"},
		{"SELECT (SELECT a FROM u) FROM t WHERE EXISTS (SELECT b FROM u WHERE t.c)", "t.c filtered"},
		{"SELECT extract(year FROM a) FROM t WHERE b IS DISTINCT FROM 1",
			"t.year computed; t.a computed; t.b filtered"},
		{"SELECT TOP (5) a FROM t WITH (NOLOCK) WHERE b = N'x'", "t.b filtered =x"},
		{"FROM t WHERE a = 'x'", "t.a filtered =x"},
		{"SHOW TABLES", ""},
	} {
		if got := describe(t, c[0]); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestAnyOrderOfWordsIsSurvived(t *testing.T) {
	words := strings.Fields(`SELECT FROM WHERE WITH RECURSIVE AS JOIN ON USING UNION ALL DISTINCT TOP GROUP ORDER BY IN
		LIKE EXISTS LATERAL a t , , . * = = 1 'x' :one :many N ( ( ) ) [ ]`)
	random, outlined := rand.New(rand.NewPCG(1, 2)), 0
	for range 100_000 {
		text := []string{"SELECT", "WITH", "FROM"}[random.IntN(3)]
		for range random.IntN(12) {
			text += " " + words[random.IntN(len(words))]
		}
		if _, _, err := syntax.Statement(text); err == nil && describe(t, text) != "" {
			outlined++
		}
	}
	if outlined == 0 {
		t.Error("no text had a use")
	}
}

func TestChainedQueriesTakeBoundedWork(t *testing.T) {
	text := "WITH c0 AS (SELECT * FROM t)"
	for n := range 60 {
		text += fmt.Sprintf(", c%d AS (SELECT * FROM c%d x, c%[2]d y)", n+1, n)
	}
	if got := describe(t, text+" SELECT 1 FROM c60 WHERE a"); !strings.HasPrefix(got, "t.a|") {
		t.Errorf("got %.50s", got)
	}
}
