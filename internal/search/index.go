// Package search ranks a schema's tables for a word, a misspelling or a whole
// question. It needs no model: it goes by words, and by the graph of keys.
package search

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/lexicon"
)

// How much a word counts, by where it stands.
const (
	inTableName  = 3.0
	inColumnName = 1.0
	inProse      = 0.7 // comments, notes and labels
	inSchemaName = 0.5
	inViewText   = 0.3
)

// The constants of BM25: how soon repeats stop counting, and how much a wide
// table is marked down.
const (
	saturation = 1.2
	lengthBias = 0.25
)

// Index is made once for a snapshot, and is then safe for concurrent use.
type Index struct {
	snapshot *catalog.Snapshot
	postings map[string][]posting // by stem
	stems    []string             // the keys of postings, sorted
	// stemsOf holds those of each name of a table or a column.
	stemsOf    map[string][]string
	neighbours [][]int32 // by table
	entries    []entry
	// termsAbout has the owner's terms by each word of their meanings, such as a table's name.
	termsAbout map[string]string
}

// posting is how well a word describes one table.
type posting struct {
	table int32
	score float32
}

var identifier = regexp.MustCompile(`[\pL\d_]+`)

// New indexes a snapshot. Links join its tables, besides its own keys.
func New(snapshot *catalog.Snapshot, links []catalog.ForeignKey) *Index {
	x := &Index{snapshot: snapshot, postings: map[string][]posting{}, stemsOf: map[string][]string{}}
	x.entries, x.termsAbout = entriesOf(snapshot), map[string]string{}
	for term, meaning := range snapshot.Terms {
		for _, name := range identifier.FindAllString(strings.ToLower(meaning), -1) {
			x.termsAbout[name] += " " + term
		}
	}
	x.link(slices.Concat(snapshot.ForeignKeys, snapshot.NotedKeys, links))
	vocabulary := lexicon.NewVocabulary(snapshot.AllNames)
	lengths, total := make([]float64, len(snapshot.Tables)), 0.0
	for i := range snapshot.Tables {
		for stem, weight := range x.weigh(&snapshot.Tables[i], vocabulary) {
			x.postings[stem] = append(x.postings[stem], posting{int32(i), float32(weight)})
			lengths[i]++
		}
		total += lengths[i]
	}
	tables := float64(len(snapshot.Tables))
	for _, postings := range x.postings {
		rarity := math.Log(1 + (tables-float64(len(postings))+0.5)/(float64(len(postings))+0.5))
		for i, p := range postings {
			weight, width := float64(p.score), 1-lengthBias+lengthBias*lengths[p.table]*tables/total
			postings[i].score = float32(rarity * weight * (saturation + 1) / (weight + saturation*width))
		}
	}
	x.stems = slices.Sorted(maps.Keys(x.postings))
	return x
}

// weigh returns the weight of each stem in a table.
func (x *Index) weigh(table *catalog.Table, vocabulary *lexicon.Vocabulary) map[string]float64 {
	weights := map[string]float64{}
	addName := func(name string, weight float64) {
		stems, known := x.stemsOf[name]
		if !known {
			stems = slices.Clone(vocabulary.Stems(name))
			for _, word := range lexicon.Words(name) { // as it is run together, too
				if stem := lexicon.Stem(word); !slices.Contains(stems, stem) {
					stems = append(stems, stem)
				}
			}
			x.stemsOf[name] = stems
		}
		for _, stem := range stems {
			weights[stem] += weight
		}
	}
	addText := func(text string, weight float64) {
		const longest = 8 << 10
		words := lexicon.Words(text[:min(len(text), longest)])
		slices.Sort(words)
		for _, word := range slices.Compact(words) {
			if !lexicon.IsCommon(word) {
				weights[lexicon.Stem(word)] += weight
			}
		}
	}
	addName(table.Name, inTableName)
	if table.Schema != x.snapshot.DefaultSchema {
		addName(table.Schema, inSchemaName)
	}
	addText(x.termsAbout[strings.ToLower(table.Name)], inColumnName)
	for _, synonym := range table.Synonyms {
		addText(synonym, inTableName)
	}
	addText(table.Comment+" "+table.Note, inProse)
	addText(table.Definition, inViewText)
	for _, column := range table.Columns {
		addName(column.Name, inColumnName)
		if prose := proseOf(column); prose != "" {
			addText(prose, inProse)
		}
	}
	return weights
}

func proseOf(column catalog.Column) string {
	if column.Comment == "" && column.Note == "" && column.Enum == nil {
		return ""
	}
	return column.Comment + " " + column.Note + " " + strings.Join(column.Enum, " ")
}

func (x *Index) link(keys []catalog.ForeignKey) {
	positions := map[catalog.ID]int32{}
	for i, table := range x.snapshot.Tables {
		positions[table.ID] = int32(i)
	}
	x.neighbours = make([][]int32, len(x.snapshot.Tables))
	for _, key := range keys {
		from, hasFrom := positions[key.From.Table]
		to, hasTo := positions[key.To.Table]
		if hasFrom && hasTo && from != to && !slices.Contains(x.neighbours[from], to) {
			x.neighbours[from] = append(x.neighbours[from], to)
			x.neighbours[to] = append(x.neighbours[to], from)
		}
	}
}
