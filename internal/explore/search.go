// Package explore answers questions about a schema and its data in the same way
// for every engine. It reaches the database only through a gate session.
package explore

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/policy"
	"readgate/internal/result"
)

// maxListedComment is how much of a comment a list shows.
const maxListedComment = 200

// Tables lists the tables of a schema whose names fit pattern. With no schema
// it lists the default one, or all of them if that one is empty.
func Tables(ctx context.Context, s *gate.Session, schema, pattern string) (listed []Summary, err error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	home := names.DefaultSchema
	if schema != "" {
		if home, err = gate.FindSchema(names, schema); err != nil {
			return nil, err
		}
	}
	everywhere := schema == "" &&
		!slices.ContainsFunc(names.Tables, func(t catalog.Table) bool { return t.Schema == home })
	pattern = strings.ReplaceAll(pattern, "%", "*")
	if !strings.Contains(pattern, "*") {
		pattern = "*" + pattern + "*"
	}
	for _, table := range names.Tables {
		if (everywhere || table.Schema == home) && policy.Match(pattern, table.Name) {
			summary := summaryOf(table.Summary)
			summary.Comment = result.Clip(table.Comment, maxListedComment)
			if !everywhere {
				summary.Schema = ""
			}
			listed = append(listed, summary)
		}
	}
	slices.SortFunc(listed, func(a, b Summary) int {
		return cmp.Or(strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
	})
	return listed, nil
}

// Match is one hit of a search. Name is that of a constraint or an index.
type Match struct {
	Schema  string  `json:"schema"`
	Table   string  `json:"table"`
	Column  *string `json:"column"`
	Name    string  `json:"name,omitempty"`
	Type    string  `json:"type,omitempty"`
	Kind    string  `json:"kind"`
	Comment string  `json:"comment,omitempty"`

	score int
}

const maxSearchWords = 16

// Search finds the tables and their parts in whose names or comments every
// word of pattern occurs, best first.
func Search(ctx context.Context, s *gate.Session, schema, pattern string) (matches []Match, err error) {
	terms := words(pattern)
	if len(terms) > maxSearchWords {
		return nil, fault.New(fault.InvalidInput, "pattern has more than %d words", maxSearchWords).WithHint("Search for a few words of a name.")
	}
	snapshot, err := s.Catalog(ctx, gate.Recent)
	if err == nil && schema != "" {
		schema, err = gate.FindSchema(snapshot, schema)
	}
	if err != nil {
		return nil, err
	}
	matches = []Match{}
	for i, table := range snapshot.Tables {
		if schema == "" || table.Schema == schema {
			matches = appendMatches(matches, terms, &snapshot.Tables[i])
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int {
		return cmp.Or(b.score-a.score, strings.Compare(a.Schema, b.Schema), strings.Compare(a.Table, b.Table))
	})
	return matches, nil
}

func appendMatches(matches []Match, terms []string, table *catalog.Table) []Match {
	add := func(match Match, comment string) {
		match.Schema, match.Table, match.Comment = table.Schema, table.Name, result.Clip(comment, maxListedComment)
		matches = append(matches, match)
	}
	addNamed := func(kind, name, comment string) {
		if score, ok := relevance(terms, name, table.Name, comment); ok {
			add(Match{Kind: kind, Name: name, score: score / 4}, comment)
		}
	}
	if score, ok := relevance(terms, table.Name, table.Schema, table.Comment); ok {
		add(Match{Kind: "table", Type: table.Type, score: score + 3}, table.Comment)
	}
	for _, c := range table.Columns {
		if score, ok := relevance(terms, c.Name, table.Name, c.Comment); ok {
			add(
				Match{Kind: "column", Column: new(c.Name), Type: result.Clip(c.Type, maxListedComment), score: score},
				c.Comment,
			)
		}
	}
	for _, constraint := range table.Constraints {
		addNamed("constraint", constraint.Name, constraint.Comment)
	}
	for _, index := range table.Indexes {
		if !index.Implied {
			addNamed("index", index.Name, index.Comment)
		}
	}
	return matches
}

// relevance scores a name. A term may instead occur in its comment or in the
// name of what holds it, as long as one term is its own.
func relevance(terms []string, name, holder, comment string) (score int, ok bool) {
	joined := strings.ReplaceAll(strings.ToLower(name), "_", "")
	holder, comment = strings.ToLower(holder), strings.ToLower(comment)
	var inName []string
	own := len(terms) == 0
	for _, term := range terms {
		stem := singular(term)
		switch {
		case strings.Contains(joined, stem), strings.Contains(joined, term):
			inName, own = append(inName, term), true
		case strings.Contains(comment, stem):
			score, own = score+8, true
		case strings.Contains(holder, stem), strings.Contains(holder, term):
			score += 12
		default:
			return 0, false
		}
	}
	if len(inName) == 0 {
		return score, own
	}
	nameWords, whole := words(name), 0
	for _, term := range inName {
		score += 16
		if slices.ContainsFunc(nameWords, func(word string) bool { return singular(word) == singular(term) }) {
			score, whole = score+16, whole+1
		}
	}
	if whole == len(nameWords) || joined == strings.Join(inName, "") {
		score += 40
	}
	return score, true
}

// singular is good enough for matching: a wrong stem only widens a search.
func singular(word string) string {
	switch {
	case len(word) > 5 && strings.HasSuffix(word, "ies"):
		return word[:len(word)-3]
	case len(word) > 4 && strings.HasSuffix(word, "y"), len(word) > 3 && strings.HasSuffix(word, "s"):
		return word[:len(word)-1]
	}
	return word
}

// words splits snake_case, CamelCase and plain text into lower-case words.
func words(text string) []string {
	var spaced []rune
	runes := []rune(text)
	for i, r := range runes {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
			r = ' '
		}
		// A word starts at userId's I, and at HTTPServer's S.
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, unicode.ToLower(r))
	}
	return strings.Fields(string(spaced))
}
