package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/sqlscan"
)

// plainSyntax holds under an empty sql_mode, in which our own statements run
// and the server stores its views.
var plainSyntax = syntaxOf("")

// Syntax follows the server's sql_mode as first seen. Every session is then
// held to that mode, whatever becomes of the server's default.
func (db *database) Syntax(ctx context.Context) (*sqlscan.Dialect, error) {
	server, err := db.facts(ctx)
	if err != nil {
		return nil, err
	}
	return server.syntax, nil
}

// syntaxOf takes a mode as the server reports it, with combinations spelt out.
func syntaxOf(sqlMode string) *sqlscan.Dialect {
	modes := strings.Split(sqlMode, ",")
	brackets := slices.Contains(modes, "MSSQL")
	return &sqlscan.Dialect{
		HashComments: true, DashesNeedSpace: true, ExecutableComments: true, Backticks: true,
		BackslashInStrings: !slices.Contains(modes, "NO_BACKSLASH_ESCAPES"),
		DoubleQuoteStrings: !slices.Contains(modes, "ANSI_QUOTES"),
		Brackets:           brackets, BracketsEscape: brackets,
		Special: special, Placeholder: placeholder, EmptyList: "(SELECT NULL FROM DUAL WHERE 1 = 0)",
	}
}

// redact does not know the mode. Where that matters, it keeps only what comes
// before the first character that the modes read differently.
func redact(text string) string {
	redacted := plainSyntax.Redact(text)
	for _, mode := range []string{"NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "ANSI_QUOTES,MSSQL"} {
		other := syntaxOf(mode)
		other.LooseQuotes = true
		if at := strings.IndexAny(text, `\[`); at >= 0 && other.Redact(text) != redacted {
			return strings.TrimSuffix(plainSyntax.Redact(text[:at]), " ?") + " ?"
		}
	}
	return redacted
}

// placeholder gives a decimal its type. It travels as text, which the server
// would turn into a float.
func placeholder(_ int, arg sqlscan.Arg) string {
	const mostDigits, mostScale = 65, 30
	whole, fraction, _ := strings.Cut(arg.Text, ".")
	switch {
	case arg.Kind != sqlscan.DecimalArg:
		return "?"
	case strings.ContainsAny(arg.Text, "eE") || len(whole)+len(fraction) > mostDigits || len(fraction) > mostScale:
		return "(? + 0e0)"
	}
	return fmt.Sprintf("CAST(? AS DECIMAL(%d, %d))", mostDigits, len(fraction))
}

// Forms that servers or their versions split differently, and no read needs.
var (
	errBackslash = errors.New("parse_error: a backslash outside a string")
	errNumber    = errors.New("parse_error: a malformed number; put a space after it")
	errDollar    = errors.New("parse_error: a dollar-quoted string; use single quotes")
)

// special scans words, numbers, variables and hints as the server does.
func special(text string, at int) (sqlscan.Kind, int, error) {
	rest, before := text[at:], byteAt(text, at-1)
	switch c := rest[0]; {
	case c == '\\': // MariaDB reads \NINTO as NULL INTO
		return sqlscan.None, 0, errBackslash
	case c == '@': // a variable's name may hold dots, and is never a keyword
		return sqlscan.Word, span(rest, 1, func(c byte) bool { return c == '.' || c < 0x80 && isWordPart(c) }), nil
	case c == '/':
		return sqlscan.None, 0, checkDirective(rest)
	case c == '.' && (isWordPart(before) || !isDigit(byteAt(rest, 1))):
		return sqlscan.Symbol, 1, nil
	case c == '.', isDigit(c) && before != '.':
		if length, err := number(rest); length > 0 || err != nil {
			return sqlscan.Number, length, err
		}
	case !isWordPart(c):
		return sqlscan.None, 0, nil
	}
	length := span(rest, 0, isWordPart)
	switch {
	case rest[0] == '$' && strings.Contains(rest[1:length], "$"):
		return sqlscan.None, 0, errDollar
	case before == '.', byteAt(rest, length) == '.' && isWordPart(byteAt(rest, length+1)):
		// Against a dot even a reserved word is a name, as if it were quoted.
		return sqlscan.Quoted, length, nil
	}
	return sqlscan.Word, length, nil
}

// number returns 0 for a name that starts with a digit, such as 2fa.
func number(text string) (int, error) {
	end := span(text, 0, isDigit)
	if word := text[:span(text, 0, isWordPart)]; len(word) > 2 &&
		(word[:2] == "0x" && strings.Trim(word[2:], "0123456789abcdefABCDEF") == "" || word[:2] == "0b" && strings.Trim(word[2:], "01") == "") {
		end = len(word)
	} else {
		fraction := byteAt(text, end) == '.'
		if fraction {
			end = span(text, end+1, isDigit)
		}
		digits := end + 1
		if c := byteAt(text, digits); c == '+' || c == '-' {
			digits++
		}
		switch next := byteAt(text, end); {
		case next|0x20 == 'e' && isDigit(byteAt(text, digits)):
			end = span(text, digits, isDigit)
		case !fraction && isWordPart(next):
			return 0, nil
		case next|0x20 == 'e', text[end-1] == '.' && isWordPart(next): // some versions drop 1.e from the text
			return 0, errNumber
		}
	}
	if byteAt(text, end) == '.' {
		return 0, errNumber
	}
	return end, nil
}

// planHints matches the optimizer hints that only choose a plan. Others change
// settings, the timeout among them.
var planHints = regexp.MustCompile(`(?i)^(?:\s*(?:(?:NO_)?(?:BKA|BNL|DERIVED_CONDITION_PUSHDOWN|(?:GROUP_|JOIN_|ORDER_)?INDEX|HASH_JOIN|ICP|` +
	`INDEX_MERGE|MERGE|MRR|RANGE_OPTIMIZATION|SEMIJOIN|SKIP_SCAN)|JOIN_(?:FIXED_ORDER|ORDER|PREFIX|SUFFIX)|QB_NAME|SUBQUERY)\s*\([\w\s,@#$]*\))*\s*$`)

// checkDirective refuses the comments that MySQL, TiDB or Vitess would act on,
// beyond those that the lexer knows.
func checkDirective(text string) error {
	if hints, found := strings.CutPrefix(text, "/*+"); found {
		if hints, _, _ = strings.Cut(hints, "*/"); !planHints.MatchString(hints) {
			return sqlscan.ErrExecutableComment
		}
	}
	if strings.HasPrefix(text, "/*T!") || strings.HasPrefix(text, "/*vt+") {
		return sqlscan.ErrExecutableComment
	}
	return nil
}

func span(text string, at int, while func(byte) bool) int {
	for at < len(text) && while(text[at]) {
		at++
	}
	return at
}

func byteAt(text string, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordPart(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}
