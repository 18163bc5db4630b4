// Package duckdb serves DuckDB files. The noduckdb build tag leaves out all of
// it but the name and the lexical rules.
package duckdb

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

// Driver opens DuckDB files, in worker processes.
var Driver = engine.Driver{
	Name:       "duckdb",
	Schemes:    []string{"duckdb"},
	Extensions: []string{".duckdb", ".ddb"},
	Estimates:  true,
	Omitted:    omitted,
	Language:   engine.SQL{Dialect: syntax, Spread: spread},
	Open:       open,
}

var syntax = &sqlscan.Dialect{
	NestedComments: true, CREndsComment: true, DollarQuotes: true,
	Special:            special,
	ReusesPlaceholders: true,
	Placeholder:        func(n int, _ sqlscan.Arg) string { return "$" + strconv.Itoa(n) },
}

func spread(percent float64) string {
	return "TABLESAMPLE bernoulli(" + strconv.FormatFloat(min(percent, 100), 'f', 9, 64) + " PERCENT)"
}

// special reads words and numbers, since some Unicode spaces end a word, digits
// may be grouped with _, and 0x starts no number. It reads E'…' too, whose
// escapes end with it even if another string continues it, and `…`, which
// DuckDB takes for a name but which we never write.
func special(text string, at int) (sqlscan.Kind, int, error) {
	rest := text[at:]
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case isWideSpace(first):
		return sqlscan.Space, size, nil
	case digits(rest) > 0, first == '.' && digits(rest[1:]) > 0:
		return sqlscan.Number, number(rest), nil
	case first|0x20 == 'e' && strings.HasPrefix(rest[1:], "'"):
		return quoted(sqlscan.String, rest, 1)
	case first == '`':
		return quoted(sqlscan.Quoted, rest, 0)
	case !startsWord(first):
		return sqlscan.None, 0, nil
	}
	for i, r := range rest {
		if !startsWord(r) && r != '$' && (r < '0' || r > '9') {
			return sqlscan.Word, i, nil
		}
	}
	return sqlscan.Word, len(rest), nil
}

// quoted reads the token whose opening quote is text[opening]. In a string a
// backslash escapes.
func quoted(kind sqlscan.Kind, text string, opening int) (sqlscan.Kind, int, error) {
	quote := text[opening]
	for i := opening + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && kind == sqlscan.String, text[i] == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case text[i] == quote:
			return kind, i + 1, nil
		}
	}
	return sqlscan.None, 0, sqlscan.ErrUnterminated
}

func isWideSpace(r rune) bool {
	return r == 0xA0 || 0x2000 <= r && r <= 0x200B || r == 0x202F || r == 0x205F || r == 0x2060 || r == 0x3000 || r == 0xFEFF
}

func startsWord(r rune) bool {
	return 'a' <= r|0x20 && r|0x20 <= 'z' || r == '_' || r >= utf8.RuneSelf && !isWideSpace(r)
}

// number returns the length of the number that text starts with.
func number(text string) int {
	end := digits(text)
	if strings.HasPrefix(text[end:], ".") {
		end += 1 + digits(text[end+1:])
	}
	for _, mark := range []string{"e", "E", "e+", "E+", "e-", "E-"} {
		if exponent, ok := strings.CutPrefix(text[end:], mark); ok && digits(exponent) > 0 {
			return end + len(mark) + digits(exponent)
		}
	}
	return end
}

// digits returns the length of the run such as 1_000 that text starts with.
func digits(text string) (n int) {
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			n = i + 1
		case c != '_' || n != i || i == 0:
			return n
		}
	}
	return n
}
