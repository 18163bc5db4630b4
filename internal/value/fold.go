package value

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// unstroked spells the letters whose mark Unicode does not count as an accent.
var unstroked = strings.NewReplacer("ø", "o", "ł", "l", "đ", "d", "ı", "i", "æ", "ae", "œ", "oe")

// Fold returns text without its letter case, its accents and its outer spaces.
func Fold(text string) string {
	text = strings.TrimSpace(text)
	if utf8.RuneCountInString(text) == len(text) {
		return strings.ToLower(text)
	}
	// Marks outside this block are letters in their own scripts, such as Hindi's vowels.
	accents := &unicode.RangeTable{R16: []unicode.Range16{{Lo: 0x300, Hi: 0x36f, Stride: 1}}}
	return unstroked.Replace(strings.Map(func(r rune) rune {
		if unicode.Is(accents, r) {
			return -1
		}
		return r
	}, norm.NFD.String(cases.Fold().String(text))))
}

// Title returns text with each word capitalised.
func Title(text string) string { return cases.Title(language.Und).String(text) }
