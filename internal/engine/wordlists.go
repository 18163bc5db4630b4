package engine

import "strings"

// EachWord takes a table whose keys are lists of words, and gives each word its own entry.
func EachWord(table map[string]string) map[string]string {
	entries := map[string]string{}
	for words, text := range table {
		for word := range strings.FieldsSeq(words) {
			entries[word] = text
		}
	}
	return entries
}
