package sqlscan

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Reasons for refusing text before any parser sees it.
var (
	ErrEmpty             = errors.New("empty_sql")
	ErrMultiple          = errors.New("multi_statement_not_allowed")
	ErrTooDeep           = errors.New("nesting_too_deep")
	ErrExecutableComment = errors.New("executable_comment_not_allowed")
	ErrUnterminated      = errors.New("parse_error: unterminated string, name or comment")
	ErrUnbalanced        = errors.New("parse_error: unbalanced brackets")
	ErrEncoding          = errors.New("parse_error: the text holds a NUL or is not UTF-8")
	ErrBareCR            = errors.New("parse_error: a carriage return inside a line comment")
)

// Scan returns the tokens of text, without space and comments. With an error
// it returns the tokens that came before.
func (d *Dialect) Scan(text string) (Tokens, error) {
	if strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text) {
		return nil, ErrEncoding
	}
	s := scanner{Dialect: d, text: text}
	tokens := make(Tokens, 0, len(text)/4+4)
	depth := 0
	for at := 0; at < len(text); {
		kind, end, err := s.next(at)
		if err != nil {
			return tokens, err
		}
		if kind != Space && kind != Comment {
			token := Token{Text: text[at:end], Start: at, Kind: kind}
			if token.closes() {
				depth--
			}
			token.Depth = depth
			if token.opens() {
				depth++
			}
			tokens = append(tokens, token)
		}
		at = end
	}
	return tokens, nil
}

func (t Token) opens() bool {
	return t.Kind == Symbol && (t.Text == "(" || t.Text == "[" || t.Text == "{")
}

func (t Token) closes() bool {
	return t.Kind == Symbol && (t.Text == ")" || t.Text == "]" || t.Text == "}")
}

type scanner struct {
	*Dialect
	text string
}

// next returns the kind and the end of the token that starts at the offset.
func (s *scanner) next(at int) (Kind, int, error) {
	if s.Special != nil {
		if kind, length, err := s.Special(s.text, at); length > 0 || err != nil {
			return kind, at + length, err
		}
	}
	c, following := s.text[at], s.byteAt(at+1)
	switch {
	case isSpace(c):
		return Space, at + 1, nil
	case c == '-' && following == '-' && (!s.DashesNeedSpace || s.byteAt(at+2) <= ' ' || s.byteAt(at+2) == 0x7f),
		c == '#' && s.HashComments:
		return s.lineComment(at)
	case c == '/' && following == '*':
		return s.blockComment(at)
	case c == '\'', c == '"' && s.DoubleQuoteStrings:
		return s.quoted(String, at, c, s.BackslashInStrings, true)
	case c == '"', c == '`' && s.Backticks:
		return s.quoted(Quoted, at, c, s.BackslashInNames, true)
	case c == '[' && s.Brackets:
		return s.quoted(Quoted, at, ']', false, s.BracketsEscape)
	case (c == 'e' || c == 'E') && following == '\'' && s.EscapeStrings:
		return s.escapeString(at + 1)
	case c == '$' && s.DollarQuotes:
		return s.dollarString(at)
	case isDigit(c), c == '.' && isDigit(following):
		return Number, s.number(at), nil
	case isLetter(c), strings.IndexByte(s.WordStart, c) >= 0:
		return Word, s.skip(at+1, s.continuesWord), nil
	}
	return Symbol, at + 1, nil
}

func (s *scanner) lineComment(at int) (Kind, int, error) {
	for ; at < len(s.text) && s.text[at] != '\n'; at++ {
		if s.text[at] != '\r' {
			continue
		}
		if s.CREndsComment {
			break
		}
		if s.RefuseCRInComment && at+1 < len(s.text) && s.text[at+1] != '\n' {
			return None, 0, ErrBareCR
		}
	}
	return Comment, at, nil
}

func (s *scanner) blockComment(at int) (Kind, int, error) {
	at += 2
	if s.ExecutableComments && (s.byteAt(at) == '!' || s.byteAt(at)|0x20 == 'm' && s.byteAt(at+1) == '!') {
		return None, 0, ErrExecutableComment
	}
	for open := 1; at+1 < len(s.text); {
		switch pair := s.text[at : at+2]; {
		case pair == "*/":
			at += 2
			if open--; open == 0 {
				return Comment, at, nil
			}
		case pair == "/*" && s.NestedComments:
			at += 2
			open++
		default:
			at++
		}
	}
	if s.OpenComments {
		return Comment, len(s.text), nil
	}
	return None, 0, ErrUnterminated
}

func (s *scanner) quoted(kind Kind, at int, end byte, backslash, doubling bool) (Kind, int, error) {
	for at++; at < len(s.text); at++ {
		switch c := s.text[at]; {
		case c == '\\' && backslash, c == end && doubling && s.byteAt(at+1) == end:
			at++
		case c == end:
			return kind, at + 1, nil
		}
	}
	return None, 0, ErrUnterminated
}

// escapeString reads E'…'. A string that follows after a line break continues
// it, and backslashes stay escapes there.
func (s *scanner) escapeString(quote int) (Kind, int, error) {
	for {
		_, end, err := s.quoted(String, quote, '\'', true, true)
		if err != nil {
			return None, 0, err
		}
		for quote = s.skip(end, isSpace); strings.HasPrefix(s.text[quote:], "--"); {
			quote = s.skip(s.skip(quote, func(c byte) bool { return c != '\n' && c != '\r' }), isSpace)
		}
		if s.byteAt(quote) != '\'' || !strings.ContainsAny(s.text[end:quote], "\n\r") {
			return String, end, nil
		}
	}
}

func (s *scanner) dollarString(at int) (Kind, int, error) {
	tagEnd := s.skip(at+1, func(c byte) bool { return isLetter(c) || isDigit(c) })
	if isDigit(s.byteAt(at + 1)) {
		return Word, s.skip(at+1, isDigit), nil // a placeholder
	}
	if s.byteAt(tagEnd) != '$' {
		return Symbol, at + 1, nil
	}
	tag := s.text[at : tagEnd+1]
	length := strings.Index(s.text[tagEnd+1:], tag)
	if length < 0 {
		return None, 0, ErrUnterminated
	}
	return String, tagEnd + 1 + length + len(tag), nil
}

// number stops at the first letter that cannot belong to it, so that a keyword
// written against a number (1INTO) is still seen.
func (s *scanner) number(at int) int {
	if s.text[at] == '0' && s.byteAt(at+1)|0x20 == 'x' && isHex(s.byteAt(at+2)) {
		return s.skip(at+2, isHex)
	}
	at = s.skip(at, isDigit)
	if s.byteAt(at) == '.' {
		at = s.skip(at+1, isDigit)
	}
	if s.byteAt(at)|0x20 == 'e' {
		digits := at + 1
		if c := s.byteAt(digits); c == '+' || c == '-' {
			digits++
		}
		if isDigit(s.byteAt(digits)) {
			return s.skip(digits, isDigit)
		}
	}
	return at
}

func (s *scanner) continuesWord(c byte) bool {
	return isLetter(c) || isDigit(c) || strings.IndexByte(s.WordPart, c) >= 0
}

func (s *scanner) skip(at int, while func(byte) bool) int {
	for at < len(s.text) && while(s.text[at]) {
		at++
	}
	return at
}

// byteAt returns 0 past the end, which the text itself never holds.
func (s *scanner) byteAt(at int) byte {
	if at >= len(s.text) {
		return 0
	}
	return s.text[at]
}

func isSpace(c byte) bool  { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }
