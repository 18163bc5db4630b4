package clickhouse

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"readgate/internal/sqlscan"
)

// syntax holds for the dialect that each query pins.
var syntax = &sqlscan.Dialect{
	NestedComments: true, BackslashInStrings: true, BackslashInNames: true, Backticks: true,
	Special: special, Placeholder: placeholder,
}

var (
	errCharacter = errors.New("parse_error: a character that must stand inside quotes")
	errNumber    = errors.New("parse_error: a malformed number")
	errDollar    = errors.New("parse_error: a name that starts with $ could be read as a heredoc; put it in backticks")

	numberPattern = regexp.MustCompile(`^(?i:0x[\da-f][\da-f_]*(\.[\da-f_]*)?(p[+-]?[\d_]*)?|0b[01][\d_]*|\d(_?\d)*(\.[\d_]*)?(e[+-]?[\d_]*)?)$`)
)

// special reads the forms that are ClickHouse's own. What the server would not
// take for a token is an error, so that a later version cannot give it a
// meaning that the judge does not know.
func special(text string, at int) (sqlscan.Kind, int, error) {
	rest := text[at:]
	switch c := rest[0]; {
	case c == ' ':
	case isDigit(c):
		return number(rest, at > 0 && text[at-1] == '.')
	case (c|0x20 == 'x' || c|0x20 == 'b') && byteAt(rest, 1) == '\'':
		end := 2 + span(rest[2:], isWordByte)
		if byteAt(rest, end) != '\'' {
			return sqlscan.None, 0, sqlscan.ErrUnterminated
		}
		return sqlscan.String, end + 1, nil
	case isWordByte(c):
		return sqlscan.Word, span(rest, continuesWord), nil
	case c == '.':
		return sqlscan.Symbol, 1, nil // in db.1st and t.1 it starts no number
	case c == '$':
		return dollar(rest)
	case c == '/' && byteAt(rest, 1) == '/', c == '#' && (byteAt(rest, 1) == ' ' || byteAt(rest, 1) == '!'):
		return sqlscan.Comment, span(rest, func(c byte) bool { return c != '\n' }), nil
	case c == '#', c == '\\':
		return sqlscan.None, 0, errCharacter
	case c >= utf8.RuneSelf:
		return beyondASCII(rest)
	}
	return sqlscan.None, 0, nil
}

// number reads what starts with a digit, which may be a name such as 1st.
func number(text string, afterDot bool) (sqlscan.Kind, int, error) {
	digits, end := span(text, isDigit), span(text, isWordByte)
	if !afterDot && byteAt(text, end) == '.' && (digits == end || numberPattern.MatchString(text[:end])) {
		end += 1 + span(text[end+1:], isWordByte)
	}
	if last, sign := text[end-1]|0x20, byteAt(text, end); (last == 'e' || last == 'p') && (sign == '+' || sign == '-') {
		if strings.HasPrefix(text[end:], "--") { // the server takes one dash for a sign, and sees no comment
			return sqlscan.None, 0, errNumber
		}
		if signed := end + 1 + span(text[end+1:], isWordByte); !afterDot && numberPattern.MatchString(text[:signed]) {
			end = signed
		}
	}
	switch {
	case digits == end, text[digits] == '.' && digits+1+span(text[digits+1:], isDigit) == end, !afterDot && numberPattern.MatchString(text[:end]):
		return sqlscan.Number, end, nil
	case strings.Contains(text[:end], "."):
		return sqlscan.None, 0, errNumber
	}
	return sqlscan.Word, end, nil
}

// maxDollars keeps the search for heredocs with odd tags linear.
const maxDollars = 64

// dollar reads a heredoc, or a name such as $1.
func dollar(text string) (sqlscan.Kind, int, error) {
	tag := text[:2+strings.IndexByte(text[1:], '$')] // "$" alone if no other follows
	if len(tag) > 1 {
		length := strings.Index(text[len(tag):], tag)
		switch plain := span(tag[1:], isWordByte) == len(tag)-2; {
		case plain && length >= 0:
			return sqlscan.String, length + 2*len(tag), nil
		case length >= 0, strings.Count(text, "$") > maxDollars: // servers differ in what a tag may hold
			return sqlscan.None, 0, errDollar
		}
	}
	if !isWordByte(byteAt(text, 1)) {
		return sqlscan.None, 0, errCharacter
	}
	return sqlscan.Word, span(text, continuesWord), nil
}

func beyondASCII(text string) (sqlscan.Kind, int, error) {
	switch r, size := utf8.DecodeRuneInString(text); {
	case r == '‘', r == '“':
		end := strings.IndexRune(text, r+1)
		if end < 0 {
			return sqlscan.None, 0, sqlscan.ErrUnterminated
		}
		if r == '“' {
			return sqlscan.Quoted, end + size, nil
		}
		return sqlscan.String, end + size, nil
	case r == '−':
		return sqlscan.Symbol, size, nil
	case '\u2000' <= r && r <= '\u200d', strings.ContainsRune("\u0085\u00a0\u180e\u2028\u2029\u202f\u205f\u2060\u3000\ufeff", r):
		return sqlscan.Space, size, nil
	}
	return sqlscan.None, 0, errCharacter
}

// nameOf returns a name without its quotes. It leaves backslashes in place; see
// [disguised].
func nameOf(token sqlscan.Token) string {
	if inner, curly := strings.CutPrefix(token.Text, "“"); curly {
		return strings.TrimSuffix(inner, "”")
	}
	return token.Name()
}

// disguised reports whether quoted text has \x41 or \N, the only escapes that
// can spell a word without showing it.
var disguised = regexp.MustCompile(`(^|[^\\])(\\\\)*\\[xN]`).MatchString

// isPlainString reports whether token is a string that shows every word in it.
func isPlainString(token sqlscan.Token) bool {
	return token.Kind == sqlscan.String && !isWordByte(token.Text[0]) && !disguised(token.Text)
}

// items splits the contents of the bracket at tokens[open] at its own commas.
func items(tokens sqlscan.Tokens, open int) (list []sqlscan.Tokens) {
	start, end := open+1, tokens.Closing(open)
	for i := start; i <= end; i++ {
		if i > start && (i == end || tokens[i].Depth == tokens[open].Depth+1 && tokens[i].Is(",")) {
			list, start = append(list, tokens[start:i]), i+1
		}
	}
	return list
}

// textOf returns the part of text that some of its tokens cover.
func textOf(text string, tokens sqlscan.Tokens) string {
	if len(tokens) == 0 {
		return ""
	}
	return text[tokens[0].Start:tokens[len(tokens)-1].End()]
}

var unescaper = strings.NewReplacer(
	`\\`, `\`, `\0`, "\x00", `\b`, "\b", `\t`, "\t", `\n`, "\n", `\f`, "\f", `\r`, "\r", `\`, "")

// unquote returns the value of a string or a name as the server writes them.
func unquote(token sqlscan.Token) string {
	if token.Kind != sqlscan.String && token.Kind != sqlscan.Quoted {
		return token.Text
	}
	return unescaper.Replace(token.Text[1 : len(token.Text)-1])
}

func span(text string, while func(byte) bool) (n int) {
	for n < len(text) && while(text[n]) {
		n++
	}
	return n
}

func byteAt(text string, i int) byte {
	if i >= len(text) {
		return 0
	}
	return text[i]
}

func isDigit(c byte) bool       { return '0' <= c && c <= '9' }
func isWordByte(c byte) bool    { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || isDigit(c) }
func continuesWord(c byte) bool { return isWordByte(c) || c == '$' }

func set(words string) map[string]bool { return sqlscan.Words(strings.ToLower(words)) }

// convert returns the result of a function for each item, in order.
func convert[T, U any](items []T, to func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}
