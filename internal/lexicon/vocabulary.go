package lexicon

import (
	"slices"
	"strings"
)

// Vocabulary knows the words of one schema, and so can part names such as
// orderdate, whose words are run together. It is not safe for concurrent use.
type Vocabulary struct {
	known map[string]bool
	stems map[string][]string // by name
}

// NewVocabulary learns the words of names.
func NewVocabulary(names func(yield func(string) bool)) *Vocabulary {
	v := &Vocabulary{known: map[string]bool{}, stems: map[string][]string{}}
	seen := map[string]bool{}
	for name := range names {
		if seen[name] {
			continue
		}
		seen[name] = true
		for _, word := range Words(name) {
			v.known[word], v.known[strings.TrimSuffix(word, "s")] = true, true
		}
	}
	return v
}

// Stems returns the stems of a name's words, with run-together words parted.
func (v *Vocabulary) Stems(name string) []string {
	stems, done := v.stems[name]
	if !done {
		for _, word := range Words(name) {
			for _, part := range v.part(word) {
				stems = append(stems, Stem(part))
			}
		}
		v.stems[name] = stems
	}
	return stems
}

// notKeys end in "id", but are words of their own.
var notKeys = strings.Fields("paid unpaid prepaid valid invalid void grid liquid solid fluid acid rapid hybrid " +
	"guid uuid avoid android")

// part splits a word into at most three known ones, or before a closing "id" or "key".
func (v *Vocabulary) part(word string) []string {
	const longest = 40
	if _, listed := spelledOut[word]; listed || len(word) > longest || IsNumber(word) {
		return []string{word}
	}
	for _, suffix := range []string{"id", "key"} {
		head, found := strings.CutSuffix(word, suffix)
		if found && len(head) >= 3 && !slices.Contains(notKeys, word) {
			return append(v.part(head), suffix)
		}
	}
	for at := len(word) - 3; at >= 3; at-- {
		if head := word[:at]; v.isWord(word[at:]) && len(word) >= 7 {
			if parts := v.twoWords(head); parts != nil {
				return append(parts, word[at:])
			}
		}
	}
	return []string{word}
}

// twoWords returns text as one known word or two, or nil.
func (v *Vocabulary) twoWords(text string) []string {
	for at := len(text) - 4; at >= 4; at-- {
		if v.isWord(text[:at]) && v.isWord(text[at:]) {
			return []string{text[:at], text[at:]}
		}
	}
	if v.isWord(text) {
		return []string{text}
	}
	return nil
}

// isWord trusts a piece of three letters only if the list has it, since many of
// a schema's short words occur inside others by chance.
func (v *Vocabulary) isWord(text string) bool {
	_, listed := spelledOut[text]
	return listed || len(text) > 3 && (v.known[text] || v.known[strings.TrimSuffix(text, "s")])
}
