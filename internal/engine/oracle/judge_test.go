package oracle

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// textJudge is the part of the judge that needs no catalog.
type textJudge struct{ *database }

func (j textJudge) Judge(_ context.Context, statement guard.Statement) error {
	_, err := j.judgeText(statement)
	return err
}

func approve(text string) (guard.Read, error) {
	return guard.Approve(context.Background(), textJudge{&database{}}, guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 10})
}

func TestRefusalsNeedNoConnection(t *testing.T) {
	r := newRecorder()
	s := enginetest.Start(t, r.driver(), recordedURL)
	for _, c := range enginetest.ReadCases(t, "testdata/cases.txt") {
		if c.Refuse {
			s.WantError(c.Text, "sql_guard")
		} else if _, err := approve(c.Text); err != nil {
			t.Errorf("%s: %v", c.Text, err)
		}
	}
	s.WantError("SELECT XMLTYPE(:x) FROM dual", "sql_guard", args{"params": args{"x": `<!DOCTYPE a SYSTEM "x"><a/>`}})
	r.want(t)
}

func TestRedact(t *testing.T) {
	got := Driver.Language.Redact(`SELECT q'[it's]', nq'!a'b!', N'c', 1.5 FROM "t" WHERE q'{open`)
	if got != `SELECT ?, ?, N?, ? FROM "t" WHERE ?` {
		t.Errorf("got %s", got)
	}
}

func entry(owner, name, kind string) []driver.Value {
	return row(
		owner,
		name,
		kind,
		engine.When(strings.HasSuffix(owner, "SYS"), "Y"),
		engine.When(owner == "APP", "Y"),
		nil,
		nil,
		nil,
	)
}

func synonym(owner, name, toOwner, toName, link string) []driver.Value {
	return row(owner, name, "SYNONYM", "N", engine.When(owner == "APP", "Y"), toOwner, toName, link)
}

var storedCode = [][]driver.Value{
	entry("APP", "TWICE", "FUNCTION"), entry("APP", "WIPE", "FUNCTION"), entry("APP", "ESCAPE_ARTIST", "FUNCTION"),
	entry("APP", "INDIRECT", "FUNCTION"), entry("APP", "lower case", "FUNCTION"), entry("HR", "UNSEEN", "FUNCTION"),
	entry("APP", "PAYROLL", "PACKAGE"), entry("APP", "NUMBERS", "TYPE"), entry("APP", "SHAPE", "TYPE"), entry("APP", "NEAR", "OPERATOR"),
	entry("SYS", "UTL_HTTP", "PACKAGE"), entry("SYS", "DBMS_LOB", "PACKAGE"), entry("SYS", "HTTPURITYPE", "TYPE"), entry("SYS", "XMLTYPE", "TYPE"),
	entry("APP", "SHADOW", "TABLE"), synonym(public, "SHADOW", "APP", "PEOPLE", "FAR"),
	synonym(public, "DBMS_LOB", "SYS", "DBMS_LOB", ""), synonym(public, "XMLTYPE", "SYS", "XMLTYPE", ""),
	synonym("APP", "TIDY", "APP", "NEAT", ""), synonym("APP", "NEAT", "APP", "WIPE", ""),
	synonym("APP", "WEB", "SYS", "UTL_HTTP", ""), synonym("APP", "PAGE", "SYS", "HTTPURITYPE", ""),
	synonym("APP", "HASHES", "SYS", "USER$", ""), synonym("APP", "FAR_PEOPLE", "APP", "PEOPLE", "FAR"), synonym("APP", "LOOP", "APP", "LOOP", ""),
}

func withStoredCode(r *recorder, more ...[]driver.Value) *recorder {
	r.onNamed("sys.all_synonyms", 1, slices.Concat(storedCode, more)...)
	about := func(text string, answers map[string]string) {
		r.onCall(text, func(_ *recorded, args []string) (*table, error) {
			if answer, known := answers[strings.Join(args[1:], ".")]; known {
				return rowsOf(row(answer)), nil
			}
			return rowsOf(), nil
		})
	}
	about("sys.all_arguments", map[string]string{"TWICE": "N", "INDIRECT": "N"})
	about("sys.all_source", map[string]string{
		"TWICE": "BEGIN RETURN n * 2; END;", "INDIRECT": "BEGIN RETURN wipe; END;", "WIPE": "BEGIN Delete FROM orders; RETURN 1; END;",
		"ESCAPE_ARTIST": "PRAGMA autonomous_transaction; BEGIN RETURN 1; END;",
	})
	about("SELECT referenced_name", map[string]string{"INDIRECT": "WIPE"})
	about("SELECT procedure_name", map[string]string{"PAYROLL.GIVE_RAISE": "GIVE_RAISE", "UTL_HTTP.REQUEST": "REQUEST"})
	about("sys.all_types ", map[string]string{"SHAPE": "SHAPE"})
	r.onNamed("sys.all_type_methods", 2, row("APP", "SHAPE", "LENGTH"))
	return r
}

func TestStoredCode(t *testing.T) {
	r := withStoredCode(newRecorder())
	s := r.serve(t)
	s.RunCases(enginetest.ReadCases(t, "testdata/stored.txt"))
	for _, expression := range []string{
		"app.wipe", `1 AS "wıpe", wipe`, `"APP"."WIPE"()`, `"lower case"`, "hr.unseen", "app.payroll.give_raise", "payroll.size()", "shape(1)", "near(1, 2)",
		"web.request", "web.length('x')", "page('x')", "t.outline.length()", "loop", "(SELECT 1 FROM hashes)",
	} {
		s.WantError("SELECT "+expression+" FROM dual", "sql_guard")
	}
	r.want(t)
	for _, expression := range []string{
		"twice(2)", "app.twice(2)", "indirect", "t.wipe", "unseen", "payroll.id", "payroll", "numbers(1, 2)", "shape",
		"dbms_lob.getlength(c)", "xmltype('<a/>')", "(SELECT 1 FROM shadow)",
	} {
		s.WantRows("SELECT "+expression+" FROM dual", "[]")
	}

	r.fail("sys.all_synonyms", oraError(4031, "unable to allocate shared memory"))
	r.forget()
	s.WantError("SELECT wipe FROM dual", "db_error: ORA-04031")
	r.want(t)
}

func TestAllowFunctions(t *testing.T) {
	s := withStoredCode(newRecorder()).serve(t, func(_ *config.Config, c *config.Connection) {
		c.AllowFunctions = []string{"wipe", "app.payroll.give_raise", "hr.unseen", "dbms_space.used", "request", "other.indirect"}
	})
	s.WantRows("SELECT wipe, tidy, payroll.give_raise(1), hr.unseen(), dbms_space.used(1) FROM dual", "[]")
	for _, call := range []string{"utl_http.request('x')", "web.request('x')", "indirect(1)", "payroll.fire(1)"} {
		s.WantError("SELECT "+call+" FROM dual", "sql_guard")
	}
}

// FuzzJudge checks that what is sent splits as what was judged, and that a pass
// never hides a suffix that is refused.
func FuzzJudge(f *testing.F) {
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt") {
		f.Add(c.Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read, err := approve(text)
		if err != nil {
			return
		}
		tokens, _ := explained(read.Statement().Tokens)
		sent := bare(read.Statement().Text, tokens)
		again, err := syntax.Scan(sent)
		if tokens.Match(0, "(", "(") && err == nil {
			again = again[4 : len(again)-1]
		}
		if err != nil || !slices.EqualFunc(tokens, again, func(a, b sqlscan.Token) bool { return a.Text == b.Text }) {
			t.Errorf("%q is sent as %q", text, sent)
		}
		for _, suffix := range []string{" FOR UPDATE", ", s.NEXTVAL", " @far", "; COMMIT", ", utl_http.request"} {
			if _, err := approve(sent + suffix); err == nil {
				t.Errorf("%q passed", sent+suffix)
			}
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	const term = "SELECT o.id, NVL(o.total, 0), q'[it's]' FROM orders o JOIN people p ON p.id = o.person_id WHERE p.name LIKE 'A%'"
	for _, c := range []struct {
		name  string
		bytes int
	}{{"short", 0}, {"2KB", 2 << 10}, {"32KB", 32 << 10}} {
		text := term + strings.Repeat(" OR o.id IN ("+term+")", c.bytes/(len(term)+14))
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := approve(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
