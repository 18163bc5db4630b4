package search

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"readgate/internal/catalog"
	"readgate/internal/lexicon"
)

// A question's words lie in tables that join. So a table also scores for each word
// that is found a few keys away, less with each step.
const (
	mostSteps = 2
	perStep   = 0.7
	// ownShare is how much a table's own words count beside that.
	ownShare = 0.3
	// hubSize is the number of neighbours from which a table passes on less.
	hubSize = 8
)

// Bounds of an answer.
const (
	mostTables  = 15
	mostColumns = 8
)

// Hit is a table that a question may need, with the columns that its words match.
type Hit struct {
	Schema  string   `json:"schema"`
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	Note    string   `json:"note,omitempty"`
}

// Tables returns the best tables of a schema, or of all, and those that join them.
func (x *Index) Tables(question, schema string) []Hit {
	terms := x.terms(question)
	own, near := x.score(terms)
	var ranked []int
	for i, table := range x.snapshot.Tables {
		// One word needs no join, so it finds only the tables that have it.
		if (own[i] > 0 || near[i] > 0 && len(terms) > 1) && (schema == "" || table.Schema == schema) {
			ranked = append(ranked, i)
		}
	}
	slices.SortStableFunc(ranked, func(a, b int) int {
		return cmp.Compare(near[b]+ownShare*own[b], near[a]+ownShare*own[a])
	})
	hits := []Hit{}
	for _, i := range ranked[:min(len(ranked), mostTables)] {
		table := &x.snapshot.Tables[i]
		hits = append(hits, Hit{table.Schema, table.Name, x.matching(table, terms), table.Note})
	}
	return hits
}

// score returns, by table, the sum over the terms of its own scores, and of the
// best that lie within reach.
func (x *Index) score(terms []term) (own, near []float32) {
	tables := len(x.snapshot.Tables)
	own, near = make([]float32, tables), make([]float32, tables)
	best, next := make([]float32, tables), make([]float32, tables)
	for _, meanings := range terms {
		clear(best)
		for stem, sureness := range meanings {
			for _, p := range x.postings[stem] {
				best[p.table] = max(best[p.table], sureness*p.score)
			}
		}
		for i, score := range best {
			own[i] += score
		}
		for range mostSteps {
			copy(next, best)
			x.spread(best, next)
			best, next = next, best
		}
		for i, score := range best {
			near[i] += score
		}
	}
	return own, near
}

func (x *Index) spread(from, to []float32) {
	for table, score := range from {
		neighbours := x.neighbours[table]
		if score == 0 {
			continue
		}
		if len(neighbours) > hubSize {
			score *= float32(math.Pow(hubSize/float64(len(neighbours)), 0.25))
		}
		for _, neighbour := range neighbours {
			to[neighbour] = max(to[neighbour], perStep*score)
		}
	}
}

// matching returns the columns that the terms name or describe, the best first.
func (x *Index) matching(table *catalog.Table, terms []term) []string {
	names, scores := []string{}, map[string]float32{}
	for _, column := range table.Columns {
		stems := x.stemsOf[column.Name]
		for _, word := range lexicon.Words(proseOf(column)) {
			stems = append(slices.Clip(stems), lexicon.Stem(word))
		}
		for _, meanings := range terms {
			for _, stem := range stems {
				scores[column.Name] += meanings[stem]
			}
		}
		if scores[column.Name] > 0 {
			names = append(names, column.Name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return names[:min(len(names), mostColumns)]
}

// Terms returns the owner's terms that the question names, as far as they fit the bytes.
func (x *Index) Terms(question string, bytes int) map[string]string {
	var asked []string
	for _, word := range lexicon.Words(question) {
		asked = append(asked, lexicon.Stem(word))
	}
	found := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(x.snapshot.Terms)) {
		meaning := x.snapshot.Terms[name]
		words, matched := lexicon.Words(name), 0
		for _, word := range words {
			if slices.Contains(asked, lexicon.Stem(word)) {
				matched++
			}
		}
		if matched > 0 && matched >= min(len(words), len(asked)) && len(name)+len(meaning) < bytes {
			found[name], bytes = meaning, bytes-len(name)-len(meaning)
		}
	}
	return found
}
