package sqlscan

import "slices"

// Explained returns where the statement inside an EXPLAIN of PostgreSQL's form
// starts, or 0 if there is no EXPLAIN, and whether its options may have it run.
func (ts Tokens) Explained() (start int, runs bool) {
	if !ts.At(0).Is("EXPLAIN") {
		return 0, false
	}
	start = 1
	for ts.At(start).Is("ANALYZE", "ANALYSE", "VERBOSE") {
		start++
	}
	if ts.At(start).Is("(") && ts.At(start+1).IsName() && !ts[start+1].Is(queryStarts...) {
		start = min(ts.Closing(start)+1, len(ts))
	}
	return start, slices.ContainsFunc(ts[:start], func(t Token) bool {
		return t.Lower() == "analyze" || t.Lower() == "analyse" || t.Is("&") // U&"…" may spell either
	})
}

var queryStarts = []string{
	"SELECT", "WITH", "VALUES", "TABLE", "FROM", "DESCRIBE", "DESC", "SHOW", "SUMMARIZE",
	"PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER",
}

// FirstList returns the comma-separated items inside the first brackets, and
// what follows those.
func (ts Tokens) FirstList() (items []Tokens, rest Tokens) {
	open := slices.IndexFunc(ts, func(t Token) bool { return t.Is("(") })
	if open < 0 || ts.Closing(open) == len(ts) {
		return nil, nil
	}
	start, end := open+1, ts.Closing(open)
	for i := start; i <= end; i++ {
		if i > start && (i == end || ts[i].Depth == ts[open].Depth+1 && ts[i].Is(",")) {
			items, start = append(items, ts[start:i]), i+1
		}
	}
	return items, ts[end+1:]
}

// Within returns the part of text that the tokens span.
func (ts Tokens) Within(text string) string { return text[ts.At(0).Start:ts.At(len(ts)-1).End()] }

// After returns what follows the first use of a keyword outside all brackets.
func (ts Tokens) After(keyword string) Tokens {
	return ts[slices.IndexFunc(ts, func(t Token) bool { return t.Depth == 0 && t.Is(keyword) })+1:]
}

// TextArgs returns positional parameters that are strings.
func TextArgs(texts []string) (args []Arg) {
	for _, text := range texts {
		args = append(args, Arg{Kind: StringArg, Text: text})
	}
	return args
}
