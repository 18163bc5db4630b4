package search

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"readgate/internal/lexicon"
)

// term is one word of a question: the index's stems that it may mean, and how surely.
type term map[string]float32

// How much a word counts if it is not found as it is.
const (
	asMisspelt    = 0.7
	asAbbreviated = 0.5
	asLiteral     = 0.6
	asRequest     = 0.3
)

// requestWords mostly say what to do with the data, and only sometimes name it.
var requestWords = strings.Fields(`list show give find tell return get display please many much number count total
	sum average maximum minimum most least top highest lowest largest smallest distinct different order sort ordered
	sorted descending ascending percentage ratio among least per all each one two three`)

const mostTerms = 64

func (x *Index) terms(question string) (terms []term) {
	words := lexicon.Words(question)
	words = words[:min(len(words), mostTerms)]
	asked := slices.ContainsFunc(words, func(word string) bool { return !lexicon.IsCommon(word) })
	seen, literal := map[string]bool{}, literals(question)
	for i, word := range words {
		// Two words may be one in a name, as in "zip code".
		if i > 0 && !lexicon.IsNumber(word) {
			if joined := lexicon.Stem(words[i-1] + word); x.postings[joined] != nil && !seen[joined] {
				terms, seen[joined] = append(terms, term{joined: 1}), true
			}
		}
		stem := lexicon.Stem(word)
		if seen[stem] || asked && lexicon.IsCommon(word) {
			continue
		}
		seen[stem] = true
		meanings := x.meanings(word, stem)
		if literal[word] {
			meanings = term{stem: asLiteral}
		}
		if len(words) > 1 && (slices.Contains(requestWords, word) || lexicon.IsNumber(word) || len(word) == 1) {
			meanings = term{stem: asRequest}
		}
		terms = append(terms, meanings)
	}
	return terms
}

// spelledAsValue fits a quotation, and a capitalised word inside a sentence.
var spelledAsValue = regexp.MustCompile(`\s"[^"]+"|\s'[^']+'|[\pL,] \p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)*\b`)

// literals returns the words of a sentence that are more likely values than names.
func literals(question string) map[string]bool {
	const shortestSentence = 5
	words := map[string]bool{}
	if len(strings.Fields(question)) >= shortestSentence {
		for _, found := range spelledAsValue.FindAllString(question, -1) {
			for _, word := range lexicon.Words(found[strings.IndexAny(found, " \t\r\n\f"):]) {
				words[word] = true
			}
		}
	}
	return words
}

// meanings adds the index's words that abbreviate a word, or that it abbreviates.
// Where the index lacks the word, it adds those that are nearly the same.
func (x *Index) meanings(word, stem string) term {
	meanings, found := term{stem: 1}, x.postings[stem] != nil
	if len(word) < 3 || lexicon.IsNumber(word) {
		return meanings
	}
	first, _ := slices.BinarySearch(x.stems, stem[:1])
	for _, known := range x.stems[first:] {
		switch {
		case known[0] != stem[0]:
			return meanings
		case known == stem:
		case !found && isNearly(word, stem, known):
			meanings[known] = asMisspelt
		case lexicon.Abbreviates(known, word) && (!found || len(known) > 3), !found && lexicon.Abbreviates(stem, known):
			meanings[known] = asAbbreviated
		}
	}
	return meanings
}

// isNearly allows one slip, or two in a long word. A misspelt word may not lose
// its ending as the right one does, so its start is compared too.
func isNearly(word, stem, known string) bool {
	slips := len(word) / 8
	if len(word) < 5 || len(known) < 4 || len(known) > len(word)+slips+1 || len(known) < len(word)-slips-4 {
		return false
	}
	forms := []string{stem}
	if len(known) > 5 {
		forms = append(forms, word[:min(len(word), len(known)-1)], word[:min(len(word), len(known))])
	}
	return slices.ContainsFunc(forms, func(form string) bool {
		return levenshtein.ComputeDistance(form, known) <= 1+min(slips, 1) || isSwap(form, known)
	})
}

// isSwap reports whether two neighbouring letters have changed places.
func isSwap(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
