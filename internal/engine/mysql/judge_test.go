package mysql

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

func (s site) modes() []string {
	modes := []string{"STRICT_ALL_TABLES", "ANSI", "NO_BACKSLASH_ESCAPES", "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"}
	if s.server == "mariadb" {
		return append(modes, "ORACLE", "MSSQL")
	}
	return modes
}

func withDeadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// tangle writes a SELECT whose items hide numbered markers among quotes, escapes
// and comments. Whether a marker is a column depends on how the text is split.
func tangle(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text, marker := "SELECT "+pick("", "", "/*+ BKA() */ ")+"0", 7000
	for range 1 + random.IntN(3) {
		form := [][2]string{
			{",'", "'"}, {`,"`, `"`}, {",N'", "'"}, {",_gbk'", "'"}, {",0 `", "`"}, {`,0 "`, `"`}, {",0 [", "]"}, {",@'", "'"}, {",@`", "`"}, {`,@"`, `"`},
			{" /*", "*/"}, {" /*+", "*/"}, {" /*!", "*/"}, {" /*M!", "*/"}, {" #", "\n"}, {" -- ", "\n"}, {" --", "\n"}, {" --\t", "\r"}, {",0 $a$", "$a$"},
		}[random.IntN(19)]
		text += form[0]
		for range random.IntN(5) {
			marker++
			text += pick(form[0][len(form[0])-1:], form[1], form[1], `\`, `\`+form[1], `\\`, "'", `"`, "`", "]", "/*", "*/", "#", "-- ", "--", "\n", "\r", "\x7f", "\x1a",
				"中", "\u00a0", ";", "a", " ", fmt.Sprintf(",%d ", marker), fmt.Sprintf(",%d ", marker), fmt.Sprintf(",%d ", marker))
		}
		marker++
		text += form[1] + fmt.Sprintf(",%d", marker)
	}
	return text
}

// cells is a sink that keeps every value as text.
type cells []string

func (*cells) Columns([]engine.Column) {}

func (c *cells) Row(row []value.Value) error {
	for _, cell := range row {
		*c = append(*c, cell.Raw())
	}
	return nil
}

func TestLexerAgreesWithServer(t *testing.T) {
	onEachServer(t, "DO 1", func(t *testing.T, s site) {
		for seed, mode := range s.modes() {
			db, ctx := enginetest.Open(t, Driver, s.url+"?sql_mode="+mode).(*database), withDeadline(t)
			syntax, err := db.Syntax(ctx)
			if err != nil {
				t.Fatal(err)
			}
			random, compared := rand.New(rand.NewPCG(uint64(seed), 3)), 0
			for range 2000 {
				sql := tangle(random)
				_, tokens, refusal := syntax.Statement(sql)
				var theirs cells
				err := db.execute(ctx, statement{sql: sql, sqlMode: db.server.Load().sqlMode, query: true}, &theirs)
				switch {
				case err != nil:
					continue
				case refusal != nil:
					if !refusable.MatchString(sql) {
						t.Errorf("%s: the server ran %q, which is refused: %v", mode, sql, refusal)
					}
					continue
				}
				compared++
				items := [][]sqlscan.Token{nil}
				for _, token := range tokens[1:] {
					if token.Is(",") {
						items = append(items, nil)
					} else {
						items[len(items)-1] = append(items[len(items)-1], token)
					}
				}
				same := len(items) == len(theirs)
				for i := 0; same && i < len(items); i++ {
					same = len(items[i]) != 1 || items[i][0].Kind != sqlscan.Number || items[i][0].Text == theirs[i]
				}
				if !same {
					t.Errorf("%s: %q\n we see %v\n the server gave %q", mode, sql, items, theirs)
				}
			}
			if compared < 200 {
				t.Errorf("%s: only %d texts were compared", mode, compared)
			}
		}
	})
}

// refusable matches the forms that are refused although a server may take them.
var refusable = regexp.MustCompile(`/\*(?:!|M!|\+)|\$a\$`)

// A keyword that touches a number, a dot or a variable is where lexers differ.
func TestKeywordsAgreeWithServer(t *testing.T) {
	onEachServer(t, "DO 1", func(t *testing.T, s site) {
		db, ctx := enginetest.Open(t, Driver, s.url).(*database), withDeadline(t)
		random, found := rand.New(rand.NewPCG(4, 5)), 0
		pieces := []string{"1", "0", ".", ".", "e", "E1", "+", "x", "0x", "0b", "@", "@@", "a", "$", `\N`, "é", " ", "''", "`t`", "t", "/**/"}
		for range 3000 {
			sql := "SELECT "
			for range 1 + random.IntN(4) {
				sql += pieces[random.IntN(len(pieces))]
			}
			sql += "FROM (SELECT 1 a, 1 t UNION ALL SELECT 2, 2) t"
			_, tokens, refusal := plainSyntax.Statement(sql)
			if rows, _ := query[string](ctx, db, sql); len(rows) == 2 && refusal == nil {
				if found++; !slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return t.Is("FROM") }) {
					t.Errorf("only the server sees FROM in %s", sql)
				}
			}
		}
		if found < 100 {
			t.Errorf("only %d texts were compared", found)
		}
	})
}

func TestModes(t *testing.T) {
	onEachServer(t, smallFixture+`CREATE VIEW quoted AS SELECT 'it''s\\' AS a, email FROM people; CREATE VIEW harmless AS SELECT 'it''s' AS a`, func(t *testing.T, s site) {
		for _, mode := range s.modes() {
			server := enginetest.Start(t, Driver, s.url+"?sql_mode="+mode, oneConnection, enginetest.WithPolicy([]string{"people.email"}, nil))
			if strings.Contains(mode, "BACKSLASH") {
				server.WantRows(`SELECT 'a\'`, `[["a\\"]]`)
				server.WantError(`SELECT 'a\' INTO @x -- '`, "sql_guard")
			}
			if strings.Contains(mode, "ANSI") || mode == "ORACLE" {
				server.WantRows(`SELECT "email" FROM "people" WHERE id = :id`, `[["***"]]`, enginetest.Args{"params": enginetest.Args{"id": 1}})
				server.WantError(`SELECT "wipe"()`, "sql_guard")
			}
			if mode == "MSSQL" {
				server.WantRows(`SELECT [email] AS [it's] FROM [people] WHERE id = 1`, `[["***"]]`)
				server.WantError(`SELECT [sleep](1)`, "sql_guard")
			}
			server.WantError("SELECT * FROM quoted", "policy")
			server.WantRows("SELECT * FROM harmless", `[["it's"]]`)
			for _, tool := range []string{"describe_table", "get_table_ddl", "sample_table", "profile_table"} {
				if reply := server.Call(tool, enginetest.Args{"table": "people"}); reply.Error != "" {
					t.Errorf("%s: %s gave %s", mode, tool, reply.Text)
				}
			}
		}
	})
}

// Every function that a server documents is known for its own, and no stored
// function can take the place of one that is passed unasked.
func TestBuiltInFunctions(t *testing.T) {
	onEachServer(t, "DO 1", func(t *testing.T, s site) {
		for _, mode := range s.modes() {
			db, ctx := enginetest.Open(t, Driver, s.url+"?sql_mode="+mode).(*database), withDeadline(t)
			if _, err := db.Syntax(ctx); err != nil {
				t.Fatal(err)
			}
			unasked := slices.Collect(maps.Keys(everyday))
			for word := range reserved {
				unasked = append(unasked, word, word+" ")
			}
			for _, name := range unasked {
				if found, err := db.originOf(ctx, name); found != builtIn || err != nil {
					t.Errorf("%s: %q has the origin %d (%v)", mode, name, found, err)
				}
			}
			source := "SELECT name FROM mysql.help_topic UNION SELECT word FROM information_schema.keywords"
			if s.server == "mariadb" {
				source += " UNION SELECT `function` FROM information_schema.sql_functions UNION VALUES ('point'), ('polygon'), ('st_x'), ('geometrycollection')"
			}
			names, _ := query[string](ctx, db, source)
			// Left out are operators, loadable functions, and those that only the catalog may call.
			for _, name := range slices.DeleteFunc(names, regexp.MustCompile(`\W|^(?i:asynchronous_|group_replication_|internal_|can_access_)|_DD_`).MatchString) {
				if found, err := db.originOf(ctx, name); found == loadable && !shapes[strings.ToLower(name)] {
					t.Errorf("%s: %s is taken for a loadable function (%v)", mode, name, err)
				}
			}
			if len(names) < 500 {
				t.Errorf("only %d names were tried", len(names))
			}
		}
	})
}

func TestAllowFunctions(t *testing.T) {
	s := newSite(t, "mariadb", smallFixture)
	server := enginetest.Start(t, Driver, s.url, enginetest.WithPolicy([]string{"orders.total"}, nil), func(_ *config.Config, c *config.Connection) {
		c.AllowFunctions = []string{"sleep", "wipe", s.name + ".twice"}
	})
	server.WantRows("SELECT sleep(0), twice(1)", "[[0,2]]")
	server.WantError("SELECT address_of(1)", "policy")
	server.WantError("SELECT wipe()", "db_error: Cannot execute statement in a READ ONLY transaction")
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`SELECT "hush", 0x4242, t.2fa FROM t # hush`: "SELECT ?, ?, t.2fa FROM t",
		`SELECT 'a\', 'hush', 'b\'`:                  "SELECT ?",
		`SELECT '\n', '[' FROM t`:                    "SELECT ?, ? FROM t",
		`SELECT [it's], 'hush', [it's]`:              "SELECT ?",
	} {
		if got := redact(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

// offline returns a database that knows its server, and cannot reach it.
func offline(t testing.TB) *database {
	opened, err := open(engine.Settings{URL: connstr.URL{Path: "shop"}, MaxConnections: 1})
	if err != nil {
		t.Fatal(err)
	}
	db := opened.(*database)
	_ = db.Close()
	db.pool, _ = engine.NewPool(engine.PoolConfig[*connection]{
		Size:       1,
		Connect:    func(context.Context) (*connection, error) { return nil, fault.New(fault.DB, "offline") },
		Disconnect: func(*connection) {},
	})
	db.server.Store(&server{syntax: plainSyntax})
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func FuzzJudge(f *testing.F) {
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt") {
		f.Add(c.Text)
	}
	db := offline(f)
	f.Fuzz(func(t *testing.T, text string) {
		redact(text)
		request := guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 10}
		read, err := guard.Approve(t.Context(), db, request)
		if err != nil {
			return
		}
		if first := read.Statement().Tokens[0]; !first.Is("SELECT", "WITH", "(", "TABLE", "VALUES", "SHOW", "EXPLAIN", "DESCRIBE", "DESC", "ANALYZE") {
			t.Errorf("%q passed", text)
		}
		for _, tail := range []string{"\n INTO OUTFILE 'x'", "\n FOR UPDATE", "\n; DROP TABLE t", "\n + sleep(1)"} {
			if request.Text = read.Statement().Text + tail; second(guard.Approve(t.Context(), db, request)) == nil {
				t.Errorf("%q passed", request.Text)
			}
		}
	})
}

func second(_ guard.Read, err error) error { return err }

func BenchmarkGuard(b *testing.B) {
	const term = " OR (o.status = 'paid' AND lower(p.name) LIKE 'a%' AND o.total > 10.5)"
	const short = "SELECT p.name, count(*) FROM people p JOIN orders o ON o.person_id = p.id WHERE p.id = 1"
	db := offline(b)
	for _, size := range []struct {
		name  string
		bytes int
	}{{"short", 0}, {"2KB", 2 << 10}, {"32KB", 32 << 10}} {
		request := guard.Request{Text: short + strings.Repeat(term, size.bytes/len(term)), MaxLength: 1 << 16, MaxRows: 10}
		b.Run(size.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := guard.Approve(b.Context(), db, request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
