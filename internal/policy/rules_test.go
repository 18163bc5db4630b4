package policy

import (
	"strings"
	"testing"
)

func TestPatterns(t *testing.T) {
	rules, err := New([]string{"People.email", "*.password*", "billing.cards.number", "users.address.city"}, []string{"internal.*", "audit_*", "log.2024"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"public PEOPLE Email": true, "other people email": true, "public people email2": false, "public people email.domain": true,
		"a b password_hash": true, "a log.2025 password": true, "a b old_password": false,
		"billing cards number": true, "public cards number": false, "db users address.city": true, "db users address": false,
	} {
		if part := strings.Fields(name); rules.Masks(part[0], part[1], part[2]) != want {
			t.Errorf("Masks(%s) is not %v", name, want)
		}
	}
	for name, want := range map[string]bool{"Internal x": true, "public internal": false, "public audit_trail": true, "audit_x t": false, "db log.2024": true} {
		if part := strings.Fields(name); rules.Hides(part[0], part[1]) != want {
			t.Errorf("Hides(%s) is not %v", name, want)
		}
	}
	if !rules.HidesSchema("INTERNAL") || rules.HidesSchema("log") {
		t.Error("only internal is a hidden schema")
	}
}

func TestWithheld(t *testing.T) {
	columns := []Column{
		{Name: "initial", Expression: "left(lowered, 1)"}, {Name: "email"},
		{Name: "lowered", Expression: `lower("EMAIL")`}, {Name: "emails_sent", Expression: "emails + 1"},
		{Name: "doc", Type: "jsonb"}, {Name: "doc_id", Type: "bigint"},
	}
	for _, c := range []struct{ mask, pseudonymize, want string }{
		{"t.email", "", "MMM..."},
		{"", "t.email", "MPM..."},
		{"t.email", "t.email", "MMM..."},
		{"", "t.email t.lowered", "MPM..."},
		{"t.doc.email", "", "....M."},
		{"s.t.doc.a.b", "", "....M."},
		{"*.doc*.email", "", "....M."},
		{"", "t.doc t.doc.email", "....M."},
		{"t.*.phone", "", "MMMMM."},
		{"*.*.phone s.*.phone u.doc.email", "", ""},
	} {
		rules, err := Spec{Mask: strings.Fields(c.mask), Pseudonymize: strings.Fields(c.pseudonymize), Key: "k"}.Rules()
		got := ""
		for _, treatment := range rules.Withheld(columns, Name{"s", "t"}) {
			got += string(".PM"[treatment])
		}
		if got != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
