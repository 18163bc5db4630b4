package oracle

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"readgate/internal/sqlscan"
)

// syntax depends on no session setting.
var syntax = &sqlscan.Dialect{
	RefuseCRInComment: true, WordPart: "$#", Special: special,
	EmptyList: "(SELECT NULL FROM dual WHERE 1 = 0)",
	Placeholder: func(n int, arg sqlscan.Arg) string {
		if arg.Kind == sqlscan.DecimalArg { // bound as text, to keep its digits
			return "TO_NUMBER(:" + strconv.Itoa(n) + ")"
		}
		return ":" + strconv.Itoa(n)
	},
}

func (*database) Syntax(context.Context) (*sqlscan.Dialect, error) { return syntax, nil }

var errDelimiter = errors.New("parse_error: the delimiter of q'…' must be a visible ASCII character")

// special reads q'…' and nq'…', names, in which a quote is never doubled, and
// the 0 of 0x, since Oracle has no hexadecimal numbers.
func special(text string, at int) (sqlscan.Kind, int, error) {
	switch rest := text[at:]; {
	case rest[0] == '"':
		return closedBy(sqlscan.Quoted, rest, 1, `"`)
	case len(rest) < 2:
	case rest[0] == '0' && rest[1]|0x20 == 'x':
		return sqlscan.Number, 1, nil
	case rest[0]|0x20 == 'q' && rest[1] == '\'':
		return alternativeQuote(rest, 2)
	case rest[0]|0x20 == 'n' && rest[1]|0x20 == 'q' && strings.HasPrefix(rest[2:], "'"):
		return alternativeQuote(rest, 3)
	}
	return sqlscan.None, 0, nil
}

func alternativeQuote(text string, delimiter int) (sqlscan.Kind, int, error) {
	if delimiter == len(text) {
		return sqlscan.None, 0, sqlscan.ErrUnterminated
	}
	end := text[delimiter]
	if end <= ' ' || end > '~' { // how the server matches a wider one depends on its character set
		return sqlscan.None, 0, errDelimiter
	}
	if pair := strings.IndexByte("([{<", end); pair >= 0 {
		end = ")]}>"[pair]
	}
	return closedBy(sqlscan.String, text, delimiter+1, string([]byte{end, '\''}))
}

func closedBy(kind sqlscan.Kind, text string, from int, end string) (sqlscan.Kind, int, error) {
	length := strings.Index(text[from:], end)
	if length < 0 {
		return sqlscan.None, 0, sqlscan.ErrUnterminated
	}
	return kind, from + length + len(end), nil
}

// content returns the value of a string token.
func content(token sqlscan.Token) string {
	if token.Text[0] == '\'' {
		return token.Name()
	}
	return token.Text[strings.IndexByte(token.Text, '\'')+2 : len(token.Text)-2]
}

// spelling returns a name as the catalog has it.
func spelling(token sqlscan.Token) string {
	if token.Kind == sqlscan.Quoted {
		return token.Name()
	}
	return strings.ToUpper(token.Text)
}

// ambiguity says how the server might split or read tokens[i] otherwise than
// the lexer has, or returns nothing.
func ambiguity(tokens sqlscan.Tokens, i int) string {
	token, previous := tokens[i], tokens.At(i-1)
	switch {
	case token.Kind == sqlscan.Symbol && (token.Text[0] < ' ' || token.Text[0] > '~'):
		return "a control character"
	case token.Text == "." && !previous.IsName() && !previous.Is(")", "]", "*"):
		return "a dot that follows no name"
	case token.Kind != sqlscan.Word:
	case !isASCII(token.Text) && strings.ContainsFunc(token.Text, passesForASCII):
		return "a character outside quotes that is no letter, or that Oracle may take for an ASCII one"
	case previous.Kind == sqlscan.Number && previous.End() == token.Start &&
		strings.ContainsAny(token.Text[:1], "dDeEfF") && !token.Is("D", "F", "FROM", "ELSE", "END", "DESC"):
		return "a word directly after a number" // 1dFROM is the double 1d, then FROM
	}
	return ""
}

// passesForASCII holds for wide spaces, punctuation and letters, and for the
// letters whose other case is in ASCII.
func passesForASCII(r rune) bool {
	return r >= utf8.RuneSelf && (!unicode.In(r, unicode.L, unicode.M, unicode.Nd) || 0xFF00 <= r && r <= 0xFF5E ||
		unicode.ToUpper(r) < utf8.RuneSelf)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// dotted is a run of names joined by dots.
type dotted struct {
	parts  []string // as the catalog would spell them
	member bool     // it follows a dot itself, as in f(x).name
	called bool
	rest   sqlscan.Tokens // from the token after it to the statement's end
}

func (d dotted) last() string { return d.parts[len(d.parts)-1] }

func (d dotted) String() string { return strings.Join(d.parts, ".") }

func namesIn(tokens sqlscan.Tokens) []dotted {
	names, parts := make([]dotted, 0, len(tokens)/2), make([]string, 0, len(tokens))
	for i := 0; i < len(tokens); i++ {
		if !tokens[i].IsName() {
			continue
		}
		first, member := len(parts), tokens.At(i-1).Text == "."
		for parts = append(parts, spelling(tokens[i])); tokens.At(i+1).Text == "." && tokens.At(i+2).IsName(); i += 2 {
			parts = append(parts, spelling(tokens[i+2]))
		}
		called := tokens.At(i+1).Text == "(" && !tokens.Match(i+2, "+", ")") // (+) marks an outer join
		names = append(names, dotted{parts[first:], member, called, tokens[i+1:]})
	}
	return names
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
