package search

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/lexicon"
	"readgate/internal/result"
)

// Match is a named thing that holds every word of a pattern. Name is that of a
// constraint, an index or a function.
type Match struct {
	Schema  string  `json:"schema"`
	Table   string  `json:"table"`
	Column  *string `json:"column"`
	Name    string  `json:"name,omitempty"`
	Type    string  `json:"type,omitempty"`
	Kind    string  `json:"kind"`
	Comment string  `json:"comment,omitempty"`
}

// Values of Match.Kind.
const (
	kindTable      = "table"
	kindColumn     = "column"
	kindConstraint = "constraint"
	kindIndex      = "index"
	kindFunction   = "function"
)

// Bounds on matches. A longer pattern is a question, which no one name can match.
const (
	mostMatches      = 200
	mostPatternWords = 16
	longestText      = 200
)

// entry is something that can match, with its texts in lower case.
type entry struct {
	table                  *catalog.ID
	name                   *name
	kind, declared, remark string
	holder, prose          string // the name of what holds it; its comment, note and labels
}

// name is shared by all that are called so.
type name struct {
	text, joined string
	singulars    []string
}

func entriesOf(snapshot *catalog.Snapshot) (entries []entry) {
	names := map[string]*name{}
	add := func(e entry, text, prose string) {
		if names[text] == nil {
			names[text] = &name{text: text, joined: strings.ReplaceAll(strings.ToLower(text), "_", "")}
			for _, word := range lexicon.Split(text) {
				names[text].singulars = append(names[text].singulars, singular(word))
			}
		}
		e.name, e.prose = names[text], strings.ToLower(cmp.Or(prose, e.remark))
		entries = append(entries, e)
	}
	for i := range snapshot.Tables {
		t := &snapshot.Tables[i]
		id, holder := &t.ID, strings.ToLower(t.Name)
		add(entry{id, nil, kindTable, t.Type, t.Comment, strings.ToLower(t.Schema), ""}, t.Name,
			strings.Join(append([]string{t.Comment, t.Note}, t.Synonyms...), " "))
		for _, c := range t.Columns {
			add(entry{id, nil, kindColumn, c.Type, cmp.Or(c.Comment, c.Note), holder, ""}, c.Name, proseOf(c))
		}
		for _, c := range t.Constraints {
			add(entry{table: id, kind: kindConstraint, remark: c.Comment, holder: holder}, c.Name, "")
		}
		for _, index := range t.Indexes {
			if !index.Implied {
				add(entry{table: id, kind: kindIndex, remark: index.Comment, holder: holder}, index.Name, "")
			}
		}
	}
	for _, r := range snapshot.Routines {
		add(entry{&catalog.ID{Schema: r.Schema}, nil, kindFunction, r.Arguments, r.Comment, "", ""}, r.Name, "")
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.table.Schema, b.table.Schema), strings.Compare(a.table.Name, b.table.Name))
	})
	return slices.Clip(entries)
}

// Matches finds what has every word of pattern in its name or its comment, best
// first. It reports whether there are more than it returns.
func (x *Index) Matches(pattern, schema string) (matches []Match, more bool) {
	words := lexicon.Split(pattern)
	stems := make([]string, len(words))
	for i, word := range words {
		stems[i] = singular(word)
	}
	byScore := map[int][]*entry{}
	for i := 0; i < len(x.entries) && len(words) <= mostPatternWords; i++ {
		e := &x.entries[i]
		if score, ok := e.relevance(words, stems); ok && (schema == "" || e.table.Schema == schema) {
			byScore[score] = append(byScore[score], e)
		}
	}
	matches = []Match{}
	for _, score := range slices.Backward(slices.Sorted(maps.Keys(byScore))) {
		for _, e := range byScore[score] {
			if len(matches) == mostMatches {
				return matches, true
			}
			matches = append(matches, e.match())
		}
	}
	return matches, false
}

func (e *entry) match() Match {
	match := Match{
		Schema: e.table.Schema, Table: e.table.Name, Kind: e.kind,
		Type: result.Clip(e.declared, longestText), Comment: result.Clip(e.remark, longestText),
	}
	switch e.kind {
	case kindTable:
	case kindColumn:
		match.Column = &e.name.text
	default:
		match.Name = e.name.text
	}
	return match
}

// relevance scores an entry. A word may occur in its prose or in the name of what
// holds it, in place of its name, as long as one word is its own.
func (e *entry) relevance(words, stems []string) (score int, ok bool) {
	own, whole, inName := len(words) == 0, 0, ""
	for i, stem := range stems {
		switch {
		case strings.Contains(e.name.joined, stem):
			score, own, inName = score+16, true, inName+words[i]
			if slices.Contains(e.name.singulars, stem) {
				score, whole = score+16, whole+1
			}
		case strings.Contains(e.prose, stem):
			score, own = score+8, true
		case strings.Contains(e.holder, stem):
			score += 12
		default:
			return 0, false
		}
	}
	if inName != "" && (whole == len(e.name.singulars) || e.name.joined == inName) {
		score += 40
	}
	switch e.kind {
	case kindTable:
		score += 3
	case kindConstraint, kindIndex:
		score /= 4
	}
	return score, own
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
