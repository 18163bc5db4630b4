//go:build !noduckdb

package duckdb

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/worker"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// inProcess opens a database as a worker would, but in this process.
func inProcess(t testing.TB, url string) *database {
	u, err := connstr.Parse(url, Driver.Name)
	must(t, err)
	db := &database{config: configOf(engine.Settings{URL: u})}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func inMemoryDatabase(t testing.TB) *database { return inProcess(t, worker.InMemory) }

func approve(ctx context.Context, db *database, text string) (guard.Read, error) {
	return guard.Approve(ctx, db, guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 100})
}

// TestFunctionsAreClassified holds the judge's lists against the linked DuckDB.
func TestFunctionsAreClassified(t *testing.T) {
	db := inMemoryDatabase(t)
	harmless := strings.Fields(`current_connection_id current_query current_query_id current_transaction_id currval error
		gen_random_uuid random stats uuid uuidv4 uuidv7 vector_type`)
	effectful, err := fetch[string](t.Context(), db, `SELECT DISTINCT function_name FROM duckdb_functions()
		WHERE has_side_effects OR stability = 'VOLATILE' OR function_type = 'macro' AND regexp_matches(macro_definition, $1)`,
		`\b(`+strings.Join(deniedFunctions, "|")+`|query|query_table|read_\w+)"?\(`)
	must(t, err)
	for _, name := range effectful {
		if !slices.Contains(harmless, name) && !slices.Contains(deniedFunctions, name) {
			t.Errorf("%s may have effects, and is neither denied nor known to be harmless", name)
		}
	}
	existing, err := db.Functions(t.Context())
	must(t, err)
	for _, name := range slices.Concat(generators, structureReaders, stateReaders, fileReaders) {
		if !slices.Contains(existing, name) {
			t.Errorf("%s is allowed, but is not built in", name)
		}
	}
}

var lexerTexts = flag.Int("lexer-texts", 3000, "how many random texts to compare with DuckDB")

// detailInTree fits what may differ between two texts with the same tokens.
var detailInTree = regexp.MustCompile(`,?"query_location(?:_length)?":\d+|,?"(?:text|alias|type_name)":"(?:[^"\\]|\\.)*"|"(?:column_names|path)":\["(?:[^"\\]|\\.)*"`)

// TestLexerAgreesWithDuckDB rebuilds random text from our tokens, without its
// comments or the content of its quotes. DuckDB must find the same tree in both.
func TestLexerAgreesWithDuckDB(t *testing.T) {
	db := inMemoryDatabase(t)
	shapeOf := func(text string) string {
		parsed, err := db.serialize(t.Context(), text)
		must(t, err)
		if parsed.Complaint != "" {
			return ""
		}
		tree, err := json.Marshal(parsed.Statements)
		must(t, err)
		return detailInTree.ReplaceAllString(string(tree), "")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"'", "'", "''", `"`, `""`, `\`, `\'`, "e'", "E'", "n'", "$$", "$a$", "$", "--", "/*", "*/", "/", "*", "+", "-", "\n", "\r", "\v", " ", " ",
		",", ", ", ";", "a", "e", "1", "1_0", ".", "0x", "#", "`", "é", "\u00a0", "\u200b", "\u200c", "\u2028", "\u3000", "\ufeff",
	}
	soup := func() (text string) {
		for range random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	forms := []string{"'%s'", `"q%s"`, "e'%s'", "$$%s$$", "$a$%s$a$", "1/*%s*/", "a--%s\n", "a%s", "1%s", "1e%s", "`q%s`", "'s'%s's'", "e's'%s'\\''", "e's'%s'\\'"}
	compared := 0
	for range *lexerTexts {
		text := "SELECT "
		for range 1 + random.IntN(3) {
			text += fmt.Sprintf(forms[random.IntN(len(forms))], soup()) + ","
		}
		tokens, err := syntax.Scan(text)
		if errors.Is(err, sqlscan.ErrUnterminated) {
			// It never reaches DuckDB, so only an honest text matters: one without wide spaces.
			text = strings.Map(func(r rune) rune {
				if isWideSpace(r) {
					return ' '
				}
				return r
			}, text)
			tokens, err = syntax.Scan(text)
		}
		want := shapeOf(text + "\n")
		if want == "" {
			continue // DuckDB runs nothing of it
		}
		if compared++; err != nil {
			t.Errorf("DuckDB parses %q, but we say %v", text, err)
		} else if rebuilt := rebuild(tokens); shapeOf(rebuilt) != want {
			t.Errorf("DuckDB does not read %q as %q", text, rebuilt)
		}
	}
	if compared < *lexerTexts/6 {
		t.Errorf("only %d texts parsed, which proves little", compared)
	}
}

func rebuild(tokens sqlscan.Tokens) string {
	var out strings.Builder
	for i, token := range tokens {
		if i > 0 && tokens[i-1].End() < token.Start {
			out.WriteByte('\n')
		}
		switch token.Kind {
		case sqlscan.String:
			out.WriteString(map[byte]string{'\'': "'0'", 'e': "e'0'", 'E': "e'0'", '$': "$$0$$"}[token.Text[0]])
		case sqlscan.Quoted:
			out.WriteString(`"q"`)
		default:
			out.WriteString(token.Text)
		}
	}
	return out.String() + "\n"
}

// FuzzJudge runs whatever the judge passes on a writable copy, which must not change.
func FuzzJudge(f *testing.F) {
	folder := f.TempDir()
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt", "{SCRATCH}", folder) {
		f.Add(c.Text)
	}
	judge := inProcess(f, newFile(f, smallFixture))
	oracle := writable(f, worker.InMemory)
	_, err := oracle.Exec(smallFixture + "SET memory_limit = '256MB'; SET temp_directory = ''; SET allowed_directories = [" + syntax.Literal(folder) + "];" +
		"SET enable_external_access = false")
	must(f, err)
	state := func(t testing.TB) (text string) {
		must(t, oracle.QueryRow(ownSQL+`SELECT concat(
			(SELECT list(p ORDER BY id) FROM people p)::text, (SELECT list(o ORDER BY id) FROM orders o)::text,
			(SELECT list(sql ORDER BY sql) FROM relations WHERE NOT internal)::text,
			(SELECT list(last_value) FROM duckdb_sequences())::text,
			(SELECT list(value ORDER BY name) FROM duckdb_settings())::text, (SELECT count(*) FROM duckdb_databases()),
			(SELECT count(*) FROM duckdb_variables()))`).Scan(&text))
		files, err := os.ReadDir(folder)
		must(t, err)
		return fmt.Sprint(text, files)
	}
	before := state(f)
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		read, err := approve(ctx, judge, text)
		if err != nil {
			return
		}
		_, _ = oracle.ExecContext(ctx, limited(read)) // a read may fail
		if after := state(t); after != before {
			t.Fatalf("%q changed the database from %s to %s", text, before, after)
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	db := inMemoryDatabase(b)
	const term = " OR (o.status = 'paid' AND lower(p.name) LIKE 'a%' AND o.total > 10.5)"
	for _, size := range []struct {
		name  string
		bytes int
	}{{"short", 0}, {"2KB", 2 << 10}, {"32KB", 32 << 10}} {
		text := "SELECT p.name FROM people p JOIN orders o ON o.person_id = p.id WHERE p.id = 1" + strings.Repeat(term, size.bytes/len(term))
		b.Run(size.name, func(b *testing.B) {
			for b.Loop() {
				_, err := approve(b.Context(), db, text)
				must(b, err)
			}
		})
	}
}
