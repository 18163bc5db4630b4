//go:build !noduckdb

package duckdb

import (
	"regexp"
	"slices"
	"strings"

	"readgate/internal/sqlscan"
)

// DuckDB gives a parse tree only for a query. The functions here find the query
// in the other forms of a read.

// asQuery turns CALL f(…) and PRAGMA f(…) into a query of the table function
// that they stand for.
func asQuery(sql string) string {
	switch tokens, _ := syntax.Scan(sql); {
	case tokens.At(0).Is("CALL"):
		return "FROM " + sql[tokens[0].End():]
	case tokens.At(0).Is("PRAGMA") && len(tokens) > 1:
		return "FROM pragma_" + tokens[1].Lower() + sql[tokens[1].End():]
	}
	return sql
}

// innerQuery returns the query in a statement that is no PRAGMA.
func innerQuery(sql string, tokens sqlscan.Tokens) string {
	if start, _ := tokens.Explained(); start > 0 || tokens.At(0).Is("CALL") {
		return asQuery(sql[tokens.At(start).Start:])
	}
	return sql
}

var wideSpace = regexp.MustCompile("[" + wideSpaces + "]")

// plainSpaces replaces the Unicode spaces between tokens. DuckDB would do so
// itself, but loses its place at a quote inside a comment or after a backslash,
// and then takes them for letters.
func plainSpaces(sql string) string {
	if !strings.ContainsAny(sql, wideSpaces) {
		return sql
	}
	tokens, err := syntax.Scan(sql)
	if err != nil {
		return sql
	}
	var edits []sqlscan.Edit
	gap := 0 // where the space before the next token starts
	for _, token := range append(tokens, sqlscan.Token{Start: len(sql)}) {
		edits = append(edits, sqlscan.Replace(gap, token.Start, wideSpace.ReplaceAllString(sql[gap:token.Start], " ")))
		gap = token.End()
	}
	return sqlscan.Apply(sql, edits)
}

func isPivot(token sqlscan.Token) bool { return token.Is("PIVOT", "PIVOT_WIDER") }

// closePivots gives every column of a PIVOT a fixed list of values, which makes
// the statement a plain query. It only adds text, so all that the original
// refers to is in the tree of the result.
func closePivots(sql string) string {
	tokens, _ := syntax.Scan(sql) // text that does not scan fails in DuckDB too
	var insertions []sqlscan.Edit
	for i, token := range tokens {
		if !isPivot(token) || tokens.At(i-1).Is(".", "AS") {
			continue
		}
		for _, item := range pivotColumns(tokens, i) {
			last := item[len(item)-1]
			in := slices.IndexFunc(item, func(t sqlscan.Token) bool { return t.Depth == token.Depth && t.Is("IN") })
			switch {
			case in < 0:
				insertions = append(insertions, sqlscan.Insert(item[0].Start, " ("), sqlscan.Insert(last.End(), ") IN (NULL) "))
			case item.At(in+1).Is("(") && item[in+1:].Verb().Is("SELECT", "FROM", "VALUES", "TABLE"):
				insertions = append(insertions, sqlscan.Insert(item[in+1].Start, " (NULL, "), sqlscan.Insert(last.End(), ")"))
			}
		}
	}
	return sqlscan.Apply(sql, insertions)
}

// pivotColumns returns the items of the ON list of the PIVOT at tokens[i].
func pivotColumns(tokens sqlscan.Tokens, i int) (items []sqlscan.Tokens) {
	depth, start := tokens[i].Depth, -1
	if tokens.At(i+1).Is("(") && slices.ContainsFunc(tokens[i:min(tokens.Closing(i+1), len(tokens))], func(t sqlscan.Token) bool {
		return t.Depth == depth+1 && t.Is("FOR")
	}) {
		return nil // the standard form, which always lists its values
	}
	joins := 0 // that still lack their ON or USING
	for i++; ; i++ {
		token := tokens.At(i)
		own := token.Depth == depth && !tokens.At(i-1).Is(".")
		end := token.Kind == sqlscan.None || token.Depth < depth ||
			own && (isPivot(token) || token.Is("GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "INTERSECT", "EXCEPT"))
		if start >= 0 && i > start && (end || own && token.Is(",", "USING")) {
			items = append(items, tokens[start:i])
		}
		switch {
		case end:
			return items
		case own && token.Is("JOIN"):
			joins++
		case own && token.Is("CROSS", "NATURAL", "POSITIONAL"), own && joins > 0 && token.Is("ON", "USING"):
			joins--
		case own && token.Is("ON"):
			start = i + 1
		case own && token.Is("USING"):
			return items
		case own && token.Is(",") && start >= 0:
			start = i + 1
		}
	}
}

// maxExpansion is the most tokens that a statement may grow to in the parser.
const maxExpansion = 100_000

// expandsTooFar reports whether nested CASE x WHEN … would exhaust the memory:
// the parser copies x for every WHEN, and cannot be interrupted.
func expandsTooFar(tokens sqlscan.Tokens) bool {
	type level struct{ depth, operand, whens, size int }
	levels := []level{{depth: -1}}
	for i, token := range tokens {
		current := &levels[len(levels)-1]
		keyword := !tokens.At(i-1).Is(".", "AS")
		own := keyword && token.Depth == current.depth
		switch {
		case keyword && token.Is("CASE"):
			levels = append(levels, level{depth: token.Depth})
		case own && token.Is("WHEN"):
			if current.whens++; current.whens == 1 {
				current.operand = current.size
			} else {
				current.size += current.operand
			}
		case own && token.Is("END"):
			levels = levels[:len(levels)-1]
			levels[len(levels)-1].size += current.size
		default:
			current.size++
		}
		if levels[len(levels)-1].size > maxExpansion {
			return true
		}
	}
	return false
}
