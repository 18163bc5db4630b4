package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// TestLexerAgreesWithServer hides marked items among quotes and comments. Of
// each text that we accept, the server must parse the same query as from our
// tokens alone, and see as items exactly the marks that we see.
func TestLexerAgreesWithServer(t *testing.T) {
	box := newSandbox(t)
	pieces := strings.Fields("' '' \\' \\\\ \\ \" \"\" ` `` $$ $a$ $b$ $ $1 ‘ ’ “ ” x' b'0 41 /* */ /*! /*+ * / -- - − # #! // ; 1 1e 0x1p . .5 e a _ ( )")
	pieces = append(pieces, " ", "# ", "\n", "\r", "\r\n", "\t", "\v", "\f", "\u0085", "\u00a0", "\u1680", "\u180e", "\u2003", "\u200b", "\u200e", "\u2028", "\u2060", "\u3000", "\ufeff")
	wrappers := [][2]string{
		{"'", "'"}, {"\"", "\""}, {"`", "`"}, {"$$", "$$"}, {"$a$", "$a$"}, {"‘", "’"}, {"“", "”"}, {"1/*", "*/"}, {"1 /*/*", "*/*/"},
		{"1--", "\n"}, {"1# ", "\n"}, {"1#!", "\n"}, {"1//", "\n"}, {"1", ""}, {"a", ""}, {"", ""},
		{`'\'`, `'`}, {`"\"`, `"`}, {"`\\`", "`"}, {`'\\'`, ""}, {"`\\\\`", ""}, {`"\"`, `" -- "` + "\n"},
	}
	random := rand.New(rand.NewPCG(3, 4))
	noise := func() (text string) {
		for range random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	const batches, batchSize = 20, 400
	compared := 0
	for range batches {
		var texts, rebuilt []string
		var marks []int
		for len(texts) < batchSize {
			text := "SELECT 0"
			for range 1 + random.IntN(2) {
				wrapper := wrappers[random.IntN(len(wrappers))]
				text += ", " + wrapper[0] + noise() + ", mark(), 2" + noise() + wrapper[1]
			}
			text, tokens, err := syntax.Statement(text)
			if err != nil {
				continue
			}
			plain, seen := "", 0
			for i, token := range tokens {
				if i > 0 && token.Start > tokens[i-1].End() {
					plain += " "
				}
				if plain += token.Text; token.Is("mark") {
					seen++
				}
			}
			texts, rebuilt, marks = append(texts, text), append(rebuilt, plain), append(marks, seen)
		}
		// A mark that is parsed as a call loses the space that is put into it.
		answer, err := box.try(fmt.Sprintf(`SELECT isNotNull(formatQuerySingleLineOrNull(a) AS parsed),
			ifNull(parsed = formatQuerySingleLineOrNull(b), 0), countSubstrings(ifNull(formatQuerySingleLineOrNull(replaceAll(a, 'mark()', 'mark( )')), ''), 'mark()')
			FROM system.one ARRAY JOIN %s AS a, %s AS b`, arrayOf(texts), arrayOf(rebuilt)), url.Values{"max_query_size": {"9000000"}, "implicit_select": {"0"}})
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(strings.TrimSpace(answer), "\n") {
			if line[0] == '0' {
				continue
			}
			if compared++; line != fmt.Sprintf("1\t1\t%d", marks[i]) {
				t.Errorf("in %q we see %q with %d marks; the server answers %q", texts[i], rebuilt[i], marks[i], line)
			}
		}
	}
	if compared < batches*batchSize/3 {
		t.Errorf("the server parsed only %d texts, which proves little", compared)
	}
}

func TestEverySpaceIsTheServersToo(t *testing.T) {
	var texts []string
	for r := rune(1); r <= 0xffff; r++ {
		if tokens, err := syntax.Scan(string(r)); err == nil && len(tokens) == 0 {
			texts = append(texts, "SELECT"+string(r)+"1")
		}
	}
	if got := newSandbox(t).exec(t, "SELECT DISTINCT formatQuerySingleLineOrNull(arrayJoin("+arrayOf(texts)+"))"); got != "SELECT 1\n" {
		t.Errorf("the server reads %q", got)
	}
}

// offline returns a database that judges without a server.
func offline() *database {
	db := &database{}
	db.profile.Store(&profile{expires: time.Now().Add(time.Hour), database: "shop", tableFunctions: set("numbers merge icebergLocal")})
	return db
}

func approve(db *database, text string) (guard.Read, error) {
	return guard.Approve(context.Background(), db, guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 10})
}

func FuzzJudge(f *testing.F) {
	for _, seed := range []string{
		"SELECT * FROM merge(a, 'b') FORMAT CSV", "EXPLAIN a = 1, b = 2 SELECT 1", "SELECT $a$;$a$, 1e-3, “x”, x'41' # y", "SHOW CREATE TABLE t",
		"SELECT * APPLY (f), arrayMap(g, [1]) FROM values('a Int8', 1) SETTINGS", "WITH {a:Int8} AS b (SELECT format(CSV, 'a Int8', '1') FROM numbers(1, 2))",
	} {
		f.Add(seed)
	}
	db := offline()
	f.Fuzz(func(t *testing.T, text string) {
		syntax.Redact(text)
		read, err := approve(db, text)
		if err != nil {
			return
		}
		tokens := read.Statement().Tokens
		generated(tokens)
		for i, token := range tokens {
			called := token.IsName() && tokens.At(i+1).Is("(") && (effectful[strings.ToLower(nameOf(token))] || outside[strings.ToLower(nameOf(token))])
			if called || token.Is(";") || token.Is("SETTINGS") && tokens.At(i+1).Kind == sqlscan.Word && tokens.At(i+2).Is("=") {
				t.Errorf("%q passed with %s", text, token.Text)
			}
		}
		if _, _, err := syntax.Statement(limited(read).sql); err != nil && !errors.Is(err, sqlscan.ErrTooDeep) {
			t.Errorf("%q is sent as %q: %v", text, limited(read).sql, err)
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	const term = "sum(if(o.status = 'paid', o.total, 0)) / count() AS average_paid, /* by day */ toDate(o.created_at) AS day, "
	db := offline()
	for _, size := range []struct {
		name  string
		terms int
	}{{"short", 0}, {"2KB", 2 << 10 / len(term)}, {"32KB", 32 << 10 / len(term)}} {
		text := "SELECT " + strings.Repeat(term, size.terms) + "p.name FROM people p JOIN orders o ON o.person_id = p.id WHERE p.id = 1"
		b.Run(size.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := approve(db, text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
