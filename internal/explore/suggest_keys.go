package explore

import (
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// What a suggestion proposes. Each is a key of the policy.
const (
	Mask         = "mask"
	Pseudonymize = "pseudonymize"
)

// columnID names a column of a table.
type columnID struct {
	table catalog.ID
	name  string
}

// pattern writes * for what a pattern cannot hold: quotes, and keys that are data.
func (c columnID) pattern() string {
	return strings.NewReplacer(`"`, "*", "`", "*", engine.AnyKey, "*").Replace(c.table.String() + "." + c.name)
}

// KeepJoins changes suggestions so that none masks a key. A key gets a pseudonym,
// and so does each column that a foreign key ties to it. Without hasPseudonyms the
// keys are left out, and all else is masked.
func KeepJoins(suggestions []Suggestion, keys []catalog.ForeignKey, hasPseudonyms bool) []Suggestion {
	tied := map[columnID][]columnID{}
	for _, key := range keys {
		for i := range min(len(key.From.Columns), len(key.To.Columns)) {
			from, to := columnID{key.From.Table, key.From.Columns[i]}, columnID{key.To.Table, key.To.Columns[i]}
			tied[from], tied[to] = append(tied[from], to), append(tied[to], from)
		}
	}
	kept, waiting := []Suggestion{}, slices.Clone(suggestions)
	for i := 0; i < len(waiting); i++ {
		suggestion := waiting[i]
		for _, other := range tied[suggestion.column] {
			if !slices.ContainsFunc(waiting, func(s Suggestion) bool { return s.column == other }) {
				reason := "a foreign key ties it to " + suggestion.Pattern
				waiting = append(waiting, Suggestion{Pattern: other.pattern(), Reason: reason, column: other})
			}
		}
		switch isKey := suggestion.inPrimaryKey || tied[suggestion.column] != nil; {
		case isKey && !hasPseudonyms:
			continue
		case isKey:
			suggestion.Treatment = Pseudonymize
		case !hasPseudonyms:
			suggestion.Treatment = Mask
		}
		kept = append(kept, suggestion)
	}
	return kept
}
