package engine

import (
	"slices"

	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// Activity implements [Language].
func (l SQL) Activity(statement guard.Statement) string {
	tokens := statement.Tokens
	for i, token := range tokens {
		if token.Kind == sqlscan.Quoted && tokens.Match(i-2, "U", "&") {
			return "an escaped name"
		}
		if !token.IsName() {
			continue
		}
		// A pattern may have the word before the name, with a dot between them.
		before := tokens.At(i - 1)
		if before.Is(".") {
			before = tokens.At(i - 2)
		}
		fits := func(pattern string) bool {
			return policy.Match(pattern, token.Name()) || policy.Match(pattern, before.Name()+"."+token.Name())
		}
		if slices.ContainsFunc(l.ActivityViews, fits) {
			return token.Name()
		}
	}
	return ""
}
