package postgres

import (
	"slices"
	"strconv"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// tableUse is a table in FROM, as the parser saw it.
type tableUse struct {
	schema, name string
	offset       int
	aliased      bool
}

// span returns the indexes of the first and the last token of the name.
func (t tableUse) span(tokens sqlscan.Tokens) (first, last int) {
	first, _ = slices.BinarySearchFunc(tokens, t.offset, func(token sqlscan.Token, offset int) int { return token.Start - offset })
	for last = first; tokens.At(last + 1).Is("."); {
		last += 2
	}
	return first, last
}

// argumentsOf writes a JSON array as PostgreSQL's own where the text wants one:
// in ANY($1) or ALL($1), or cast as $1::type[].
func argumentsOf(statement guard.Statement) []sqlscan.Arg {
	args, tokens := slices.Clone(statement.Args), statement.Tokens
	for i, token := range tokens {
		if token.Text[0] != '$' {
			continue
		}
		n, err := strconv.Atoi(token.Text[1:])
		wanted := tokens.At(i-1).Is("(") && tokens.At(i-2).Is("ANY", "ALL", "SOME") || tokens.Match(i+1, ":", ":") && tokens.At(i+4).Is("[")
		if err != nil || n < 1 || n > len(args) || !wanted {
			continue
		}
		elements, isArray, err := args[n-1].Items()
		if err != nil || !isArray {
			continue
		}
		args[n-1] = sqlscan.Arg{Kind: sqlscan.StringArg, Text: arrayText(elements)}
	}
	return args
}
