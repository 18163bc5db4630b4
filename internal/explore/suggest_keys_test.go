package explore

import (
	"fmt"
	"testing"

	"readgate/internal/catalog"
)

func TestNoMaskIsSuggestedOnAKey(t *testing.T) {
	table := func(name string) catalog.ID { return catalog.ID{Schema: "s", Name: name} }
	suggest := func(name, column, treatment string, inPrimaryKey bool) Suggestion {
		id := columnID{table(name), column}
		return Suggestion{Pattern: id.pattern(), Treatment: treatment, column: id, inPrimaryKey: inPrimaryKey}
	}
	suggestions := []Suggestion{
		suggest("sessions", "token", Mask, true), suggest("users", "password", Mask, false),
		suggest("users", "by.<key>.email", Pseudonymize, false),
	}
	keys := []catalog.ForeignKey{{
		From: catalog.End{Table: table("visits"), Columns: []string{"session"}},
		To:   catalog.End{Table: table("sessions"), Columns: []string{"token"}},
	}}
	for hasPseudonyms, want := range map[bool]string{
		true: "[pseudonymize s.sessions.token mask s.users.password pseudonymize s.users.by.*.email " +
			"pseudonymize s.visits.session]",
		false: "[mask s.users.password mask s.users.by.*.email]",
	} {
		var got []string
		for _, s := range KeepJoins(suggestions, keys, hasPseudonyms) {
			got = append(got, s.Treatment, s.Pattern)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
