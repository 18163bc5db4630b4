package explore

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/policy"
	"readgate/internal/value"
)

// How a value matches, best first.
var matchKinds = []string{"whole", "part", "across columns"}

const (
	matchesWhole = iota
	matchesPart
	matchesAcross
)

// Bounds on what a search keeps, for each kind of match, and shows.
const (
	mostKept  = 2000
	mostShown = 40
)

// finder is the sink of a search for a value.
type finder struct {
	language engine.Language
	written  string
	text     string // folded
	words    []string
	numeric  bool
	seen     [3]map[place]int // rows, by kind of match

	// Of the table that is being read.
	table   *catalog.Table
	columns []engine.Column
	rows    int
	stop    time.Time
	stopped bool
}

type place struct {
	table  catalog.ID
	column string
	value  value.Value
}

func newFinder(language engine.Language, text string) *finder {
	f := &finder{language: language, written: strings.TrimSpace(text), text: value.Fold(text)}
	_, err := strconv.ParseFloat(f.text, 64)
	f.words, f.numeric = strings.Fields(strings.ReplaceAll(f.text, ",", " ")), err == nil
	for kind := range f.seen {
		f.seen[kind] = map[place]int{}
	}
	return f
}

func (f *finder) Columns(columns []engine.Column) { f.columns = columns }

func (f *finder) Row(row []value.Value) error {
	const shortestPart = 3 // a shorter text would be part of too much
	f.rows++
	f.stopped = f.rows > findRows || f.rows%256 == 0 && time.Now().After(f.stop)
	if f.stopped {
		return engine.ErrEnough
	}
	var pieces []place // hold some of the words
	var covered []string
	inOneCell := false
	for i, cell := range row {
		f.language.Fields(f.columns[i].Name, cell, func(field engine.Field) {
			if !f.isSearched(field) {
				return
			}
			at, folded := place{f.table.ID, field.Path, field.Value}, value.Fold(field.Key.Raw())
			switch {
			case folded == f.text:
				inOneCell = f.count(matchesWhole, at)
			case field.Key.IsNumeric():
			case len(f.text) >= shortestPart && strings.Contains(folded, f.text):
				inOneCell = f.count(matchesPart, at)
			case len(f.words) > 1:
				for _, word := range f.words {
					if strings.Contains(folded, word) && policy.Mentions(folded, word) {
						pieces, covered = append(pieces, at), append(covered, word)
					}
				}
			}
		})
	}
	lacking := func(word string) bool { return !slices.Contains(covered, word) }
	if !inOneCell && !slices.ContainsFunc(f.words, lacking) {
		for _, at := range slices.Compact(pieces) {
			f.count(matchesAcross, at)
		}
	}
	return nil
}

// isSearched leaves out a mask's placeholder, which a document may bring.
func (f *finder) isSearched(field engine.Field) bool {
	kind := field.Key.Kind()
	return field.Type != engine.TypeObject && kind != value.KindNull && kind != value.KindBinary &&
		(!f.table.Inferred || field.Key.Raw() != policy.Mask)
}

func (f *finder) count(kind int, at place) bool {
	at.value = at.value.Cut(2 * maxShownValue)
	if _, known := f.seen[kind][at]; known || len(f.seen[kind]) < mostKept {
		f.seen[kind][at]++
	}
	return true
}

// recount takes the counts of whole values in a column from a look-up, which sees more rows.
func (f *finder) recount(column string, lookUp func(engine.Sink) error) {
	counts := map[place]int{}
	_ = lookUp(engine.EachValue(func(cell value.Value) bool { // what it found before a failure counts
		if value.Fold(cell.Raw()) == f.text {
			counts[place{f.table.ID, column, cell.Cut(2 * maxShownValue)}]++
		}
		return true
	}))
	for at, n := range counts {
		f.seen[matchesWhole][at] = max(n, f.seen[matchesWhole][at])
	}
}

func (f *finder) sightings() Sightings {
	all := Sightings{Found: []Sighting{}, Skipped: []string{}}
	for kind, counts := range f.seen {
		var found []Sighting
		for at, n := range counts {
			found = append(found, Sighting{at.table.Schema, at.table.Name, at.column, at.value, n, matchKinds[kind]})
		}
		slices.SortFunc(found, func(a, b Sighting) int {
			return cmp.Or(b.Count-a.Count, strings.Compare(a.Table, b.Table), strings.Compare(a.Column, b.Column),
				a.Value.Len()-b.Value.Len(), strings.Compare(a.Value.Raw(), b.Value.Raw()),
				strings.Compare(a.Schema, b.Schema))
		})
		all.Found = append(all.Found, found...)
	}
	all.Truncated = len(all.Found) > mostShown
	all.Found = all.Found[:min(len(all.Found), mostShown)]
	return all
}
