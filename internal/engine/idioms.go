package engine

import (
	"strings"

	"readgate/internal/sqlscan"
)

// Idiom implements [Language].
func (l SQL) Idiom(text, name string) string {
	if advice := l.Idioms[strings.ToLower(name)]; advice != "" || name != "" {
		return advice
	}
	tokens, _ := l.Dialect.Scan(text) // those before an error will do
	for i, token := range tokens {
		key := token.Lower()
		if tokens.Match(i, ":", ":") {
			key = "::"
		} else if token.Kind != sqlscan.Word || tokens.At(i-1).Is(".", "AS") {
			continue
		}
		if advice := l.Idioms[key]; advice != "" {
			return advice
		}
	}
	return ""
}
