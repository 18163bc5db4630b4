package postgres

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"readgate/internal/fault"
)

// charset converts text for a server that is told to convert nothing.
type charset struct{ encoding.Encoding }

// The names of encodings that only PostgreSQL uses.
var (
	windowsName = regexp.MustCompile(`^win(\d+)$`)
	otherNames  = map[string]string{"latin9": "l9", "koi8r": "koi8-r", "koi8u": "koi8-u", "unicode": "utf-8"}
)

// charsetNamed takes UTF-8 and the encodings of one byte. In the others a
// character may hold the byte of a backslash, which would mislead the lexer.
func charsetNamed(name string) (_ *charset, usable bool) {
	name = windowsName.ReplaceAllString(strings.ToLower(name), "windows-$1")
	found, _ := htmlindex.Get(cmp.Or(otherNames[name], name))
	if _, oneByte := found.(*charmap.Charmap); oneByte {
		return &charset{found}, true
	}
	if found == unicode.UTF8 {
		return &charset{encoding.Nop}, true
	}
	return nil, false
}

// charsetFor returns nil where the server's own conversion is right.
func (l locale) charsetFor(serverEncoding string) *charset {
	switch serverEncoding {
	case "UTF8": // it has checked every value
		return nil
	case "SQL_ASCII": // its bytes may be anything, and would fail a conversion
		return cmp.Or(l.stored, l.declared, &charset{encoding.Nop})
	}
	return l.stored
}

var errUnencodable = fault.New(fault.DB, "the query holds a character that the connection's encoding lacks").
	Because(fault.WrongQuery, "").WithHint("No stored text can hold it. Leave it out, or match it with _ in LIKE.")

// encode returns a statement in the stored encoding.
func (c *charset) encode(s statement) (statement, error) {
	if c == nil {
		return s, nil
	}
	s.args = slices.Clone(s.args)
	texts := []*string{&s.sql}
	for i := range s.args {
		texts = append(texts, &s.args[i].Text)
	}
	for _, text := range texts {
		encoded, err := c.NewEncoder().String(*text)
		if err != nil {
			return s, errUnencodable
		}
		*text = encoded
	}
	return s, nil
}

// decode turns the server's text into UTF-8. NULL stays nil.
func (c *charset) decode(text []byte) []byte {
	if c == nil || len(text) == 0 {
		return text
	}
	decoded, _ := c.NewDecoder().Bytes(text) // these decoders take any byte
	return decoded
}
