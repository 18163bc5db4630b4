package engine

import (
	"cmp"
	"strings"

	"readgate/internal/sqlscan"
)

// Idiom implements [Language].
func (l SQL) Idiom(text, name string) string {
	if name = strings.ToLower(name); name != "" {
		return cmp.Or(l.Idioms[strings.TrimSuffix(name, "(")], l.Idioms[name])
	}
	tokens, _ := l.Dialect.Scan(text) // those before an error will do
	for i, token := range tokens {
		key := token.Lower()
		switch {
		case tokens.Match(i, ":", ":"):
			key = "::"
		case token.Kind != sqlscan.Word || tokens.At(i-1).Is(".", "AS"):
			continue
		case tokens.At(i+1).Is("(") && l.Idioms[key] == "":
			key += "("
		}
		if advice := l.Idioms[key]; advice != "" {
			return advice
		}
	}
	return ""
}
