// Package lexicon reads names and questions as English words: it splits them,
// spells out abbreviations and reduces each word to its stem.
package lexicon

import (
	_ "embed"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"

	"readgate/internal/value"
)

// Split cuts snake_case, CamelCase and plain text into lower-case words.
func Split(text string) []string {
	var spaced []rune
	runes := []rune(text)
	for i, r := range runes {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
			r = ' '
		}
		// A word starts at userId's I, and at HTTPServer's S.
		beforeLower := i+1 < len(runes) && unicode.IsLower(runes[i+1])
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || beforeLower) {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, unicode.ToLower(r))
	}
	return strings.Fields(string(spaced))
}

// Words is Split without accents, and with digits as words of their own.
func Words(text string) (words []string) {
	for _, word := range Split(text) {
		word = value.Fold(word)
		start := 0
		for i := 1; i < len(word); i++ {
			if isDigit(word[i]) != isDigit(word[i-1]) {
				words, start = append(words, word[start:i]), i
			}
		}
		if start < len(word) {
			words = append(words, word[start:])
		}
	}
	return words
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// IsNumber reports whether one of Words is made of digits.
func IsNumber(word string) bool { return isDigit(word[0]) }

//go:embed abbreviations.txt
var abbreviationList string

// spelledOut maps abbreviations and irregular plurals to their words.
var spelledOut = func() map[string]string {
	words := map[string]string{}
	for line := range strings.Lines(abbreviationList) {
		if word, short, found := strings.Cut(line, ":"); found && line[0] != '#' {
			words[word] = word
			for abbreviation := range strings.FieldsSeq(short) {
				words[abbreviation] = word
			}
		}
	}
	return words
}()

// Stem returns what the forms and the abbreviations of a word have in common.
func Stem(word string) string {
	for _, form := range []string{word, strings.TrimSuffix(word, "s")} {
		if full, known := spelledOut[form]; known && len(form) > 1 {
			word = full
			break
		}
	}
	return english.Stem(word, true)
}

// IsCommon reports whether a word says nothing about which table is meant.
func IsCommon(word string) bool { return english.IsStopWord(word) }

// Abbreviates reports whether short is the start of word, or its first letter and
// then its consonants, as prod and prdct are for product.
func Abbreviates(short, word string) bool {
	if len(short) < 3 || len(short) >= len(word) || short[0] != word[0] {
		return false
	}
	if strings.HasPrefix(word, short) {
		return true
	}
	rest, skipped := word[1:], 0
	for _, letter := range short[1:] {
		before, after, found := strings.Cut(rest, string(letter))
		if !found || strings.ContainsRune("aeiou", letter) {
			return false
		}
		rest, skipped = after, skipped+len(strings.Map(consonant, before))
	}
	// Three letters are in too many words, unless they are all of its consonants.
	return skipped+len(strings.Map(consonant, rest)) <= min(1, len(short)-3)
}

func consonant(letter rune) rune {
	if strings.ContainsRune("aeiouy", letter) {
		return -1
	}
	return letter
}
