package mssql

import (
	"context"
	"database/sql/driver"
	"strings"
	"testing"
	"unicode"

	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// knowsNothing answers that no name is anything special.
func knowsNothing(_ context.Context, _ string, args []driver.NamedValue) ([]resultSet, error) {
	return catalogRows("[{}" + strings.Repeat(",{}", len(args)/2-1) + "]"), nil
}

// offline returns the verdict that needs no catalog.
func offline(sql string) error {
	_, tokens, err := syntax.Statement(sql)
	if err == nil {
		_, err = new(database).judgeTokens(tokens)
	}
	return err
}

func TestVerdicts(t *testing.T) {
	r := record(t, knowsNothing)
	db := r.open(engine.Settings{})
	for _, c := range enginetest.ReadCases(t, "testdata/cases.txt") {
		read, err := approve(deadline(t), db, c.Text)
		switch asked := r.take(); {
		case c.Refuse && (!fault.Is(err, fault.SQLGuard) || asked != nil):
			t.Errorf("%s\n got %v, after %q", c.Text, err, asked)
		case !c.Refuse && err != nil:
			t.Errorf("%s\n got %v", c.Text, err)
		case !c.Refuse && offline(db.batchFor(read).sql) != nil:
			t.Errorf("%s\n is sent as %s", c.Text, db.batchFor(read).sql)
		}
	}
}

// followers are statements that hold no reserved word that could give them away.
var followers = []string{
	"THROW", "THROW 50000, 'x', 1", "RECEIVE * FROM q", "RECEIVE a FROM q", "RECEIVE TOP (1) a FROM q", "SEND ON CONVERSATION ('x')",
	"SEND ON CONVERSATION @h ('x')", "GET CONVERSATION GROUP @g FROM q", "MOVE CONVERSATION @a TO @b", "END CONVERSATION @a",
	"label:", "SELECT 1", "(SELECT 1)", "WITH c AS (SELECT 1 a) SELECT a FROM c", "{call p}",
}

func TestNothingFollowsARead(t *testing.T) {
	tails := followers
	for word, class := range classes {
		if class == starter {
			tails = append(tails, word, word+" x")
		}
	}
	for _, c := range enginetest.ReadCases(t, "testdata/cases.txt") {
		for _, tail := range tails {
			if sql := c.Text + "\n" + tail; !c.Refuse && offline(sql) == nil {
				t.Errorf("passed: %s", sql)
			}
		}
	}
}

// Whatever the server takes for a space, a line break or a currency sign must
// not hide a keyword.
func TestNoCharacterHidesAKeyword(t *testing.T) {
	for r := rune(1); r <= 0xffff; r++ {
		if unicode.In(r, unicode.Z, unicode.C, unicode.Sc) && !unicode.In(r, unicode.Cs, unicode.Co) && offline("SELECT 1"+string(r)+"DELETE FROM t") == nil {
			t.Errorf("%U hides a keyword", r)
		}
	}
	for _, r := range "\r\v\f\u0085\u2028\u2029" {
		if offline("SELECT 1 --"+string(r)+"DELETE FROM t") == nil {
			t.Errorf("%U may end a comment", r)
		}
	}
}

func TestReasons(t *testing.T) {
	for sql, want := range map[string]string{
		"update t set a = 1":                 "top_level_not_allowed: Update",
		"hush 'x'":                           "top_level_not_allowed: Command",
		"SELECT a INTO b FROM c":             "node_rejected: Into",
		"SELECT 1 SELECT 2":                  "multi_statement_not_allowed",
		"SELECT 1 WAITFOR TIME '1:00'":       "command_rejected: WAITFOR",
		"SELECT * FROM t WITH (XLOCK)":       "row_lock_not_allowed",
		"SELECT * FROM fn_dblog(1, 1)":       "function_blacklisted: fn_dblog",
		"SELECT * FROM sys.sql_logins":       "catalog_not_allowed: sql_logins",
		"SELECT * FROM t ORDER BY a LIMIT 1": "parse_error: unexpected LIMIT",
	} {
		if err := offline(sql); err == nil || fault.From(err).Reason != want {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
}

func TestVerdictsFromTheCatalog(t *testing.T) {
	for _, c := range []struct {
		sql, answer, vouched string
		refused              bool
	}{
		{"SELECT dbo.f(1)", `{"kind":"function","definition":"CREATE FUNCTION f() RETURNS int WITH EXECUTE AS OWNER BEGIN RETURN 1 END"}`, "", false},
		{"SELECT dbo.f(1)", `{"kind":"function","definition":"CREATE FUNCTION f() RETURNS int BEGIN EXEC xp_cmdshell 'x' RETURN 1 END"}`, "", true},
		{"SELECT dbo.f(1)", `{"kind":"clr"}`, "", true},
		{"SELECT dbo.f(1)", `{"kind":"clr"}`, "dbo.f", false},
		{"SELECT * FROM f(1)", `{"kind":"synonym"}`, "", true},
		{"SELECT * FROM t (NOLOCK)", `{"kind":"synonym"}`, "", false},
		{"SELECT * FROM t CROSS APPLY f(nolock)", `{"kind":"clr"}`, "", true},
		{"SELECT * FROM dbo.fn_mine(1)", `{"kind":"function"}`, "", false},
		{"SELECT * FROM dbo.fn_unlisted(1)", `{"system":true}`, "", true},
		{"SELECT * FROM sys.dm_exec_requests (NOLOCK)", `{"system":true}`, "", false},
		{"SELECT * FROM t CROSS APPLY sys.dm_unlisted(nolock)", `{"system":true,"kind":"function"}`, "", true},
		{"SELECT * FROM sys.sql_logíns", `{"system":true}`, "", true},
		{"SELECT * FROM sýs.sql_logins", `{"system":true}`, "", true},
		{"SELECT * FROM 販売.顧客", `{}`, "", false},
		{"SELECT * FROM 販売.events", `{"system":true}`, "", false},
	} {
		r := record(t, always(catalogRows("["+c.answer+"]"), nil))
		db := r.open(engine.Settings{AllowFunctions: []string{c.vouched}})
		if _, err := approve(deadline(t), db, c.sql); fault.Is(err, fault.SQLGuard) != c.refused || err != nil && !c.refused {
			t.Errorf("%s with %s: got %v", c.sql, c.answer, err)
		}
	}
	if _, err := approve(deadline(t), record(t, always(nil, nil)).open(engine.Settings{}), "SELECT dbo.f(1)"); err == nil {
		t.Error("a function passed without an answer from the catalog")
	}
}

func TestRedaction(t *testing.T) {
	got := Driver.Language.Redact("SELECT N'hush', $42.5, 0x42, [a] -- hush")
	if want := "SELECT ?, ?, ?, [a]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzJudge(f *testing.F) {
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt") {
		f.Add(c.Text)
	}
	db := &database{settings: engine.Settings{DefaultSchema: "sales"}}
	f.Fuzz(func(t *testing.T, sql string) {
		if offline(sql) != nil {
			return
		}
		for _, tail := range []string{"DELETE FROM t", "SELECT 1", "RECEIVE * FROM q", "SEND ON CONVERSATION ('x')", "label:"} {
			if offline(sql+"\n"+tail) == nil {
				t.Errorf("%q passes with %q after it", sql, tail)
			}
		}
		// Our own edits must leave every other token as it was judged.
		text, tokens, _ := syntax.Statement(sql)
		shape, _ := parse(tokens)
		sent := sqlscan.Apply(text, append(limit(tokens, shape, 11), db.qualify(tokens, shape)...))
		_, edited, err := syntax.Statement(sent)
		if err == nil {
			_, err = parse(edited)
		}
		if err != nil {
			t.Errorf("%q is sent as %q: %v", sql, sent, err)
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	const short = "SELECT p.name, SUM(o.total) AS spent FROM people p JOIN orders o ON o.person_id = p.id WHERE o.status = N'paid' GROUP BY p.name"
	repeated := func(size int) string { return short + strings.Repeat(" UNION ALL "+short, size/(len(short)+11)) }
	db := record(b, nil).open(engine.Settings{})
	for _, c := range []struct{ name, sql string }{{"short", short}, {"2KB", repeated(2 << 10)}, {"32KB", repeated(32 << 10)}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := approve(b.Context(), db, c.sql); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
