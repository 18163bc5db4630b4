package policy

import (
	"context"
	"slices"
	"strings"
	"testing"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

var relations = []Relation{
	{Schema: "s", Name: "people", Default: true, Class: Ordinary, Columns: []Column{{Name: "id"}, {Name: "email", Mask: "M"}}},
	{Schema: "s", Name: "orders", Default: true, Class: Ordinary, Columns: []Column{{Name: "id"}}},
	{Schema: "other", Name: "remote", Class: Opaque},
	{Schema: "other", Name: "wrapper", Class: Ordinary, Definition: "SELECT * FROM remote"},
	{Schema: "s", Name: "loop", Default: true, Class: Ordinary, Definition: "SELECT remote FROM loop, orders"},
}

// TestProtect holds for the rewriter alone; each engine tests it on a real server.
func TestProtect(t *testing.T) {
	const refused, untouched = "refused", "untouched"
	rules, _ := New([]string{"people.email"}, nil)
	engine := SQL{
		Screen: func(context.Context, string, sqlscan.Tokens, *Rules) error { return nil },
		Relations: func(_ context.Context, names []string) ([]Relation, error) {
			return slices.DeleteFunc(slices.Clone(relations), func(r Relation) bool { return !slices.Contains(names, r.Name) }), nil
		},
	}
	for text, want := range map[string]string{
		"SELECT s.people.id FROM s.people WHERE 1":                      "SELECT people.id FROM <s.people> people WHERE 1",
		"SELECT 1 FROM orders, (people AS p JOIN People q ON p.id = 1)": "SELECT 1 FROM orders, (<people> AS p JOIN <People> q ON p.id = 1)",
		"SELECT 1 FROM orders USE INDEX FOR ORDER BY (i), people":       "SELECT 1 FROM orders USE INDEX FOR ORDER BY (i), <people> people",
		"SELECT people, o.people, 1 AS people FROM orders o":            untouched,
		"SELECT * FROM loop":                         untouched,
		"SELECT * FROM other.wrapper":                refused,
		"SELECT * FROM orders limit, db..people":     refused,
		"SELECT * FROM .people":                      refused,
		"SELECT * FROM db.people":                    refused,
		"SELECT o.is distinct FROM orders o, people": "SELECT o.is distinct FROM orders o, <people> people",
		"SELECT x IS DISTINCT FROM orders, people":   refused,
		"SELECT 1 FROM s.order by, people":           "SELECT 1 FROM s.order by, <people> people",
		"SELECT 1 IN people":                         refused,
		"WITH people AS (SELECT 1) SELECT 1":         refused,
		"SELECT @as FROM orders window, people":      refused,
		"SELECT * FROM orders JOIN people (a) x":     refused,
	} {
		syntax := new(sqlscan.Dialect)
		tokens, _ := syntax.Scan(text)
		rewrite, err := engine.Protect(t.Context(), guard.Statement{Text: text, Tokens: tokens, Syntax: syntax}, rules)
		got := rewrite.Text
		switch {
		case fault.Is(err, fault.Policy):
			got = refused
		case got == text:
			got = untouched
		}
		if want = strings.NewReplacer("<", `(SELECT "id", M AS "email" FROM `, ">", ")").Replace(want); got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", text, got, err, want)
		}
	}
}

func TestViewsAreTracedToTheirColumns(t *testing.T) {
	rules, _ := New([]string{"people.email", "address.address"}, nil)
	address := Relation{Schema: "s", Name: "address", Default: true, Class: Ordinary,
		Columns: []Column{{Name: "id"}, {Name: "address"}}}
	for definition, blamed := range map[string]string{
		"SELECT id FROM people":                                               "",
		"SELECT people.id * 2 AS email, count(*) FROM s.people":               "",
		"SELECT o.*, o.email FROM orders o JOIN people p ON p.id = o.id":      "",
		"SELECT address.id FROM (orders JOIN address ON true) WHERE true":     "",
		"SELECT a.id FROM address a JOIN address b USING (id)":                "",
		"SELECT id FROM people WHERE EMAIL LIKE 'a%'":                         "people.email",
		"SELECT p.id FROM people p JOIN orders USING (email)":                 "people.email",
		"SELECT q.email FROM people p, people q":                              "people.email",
		"SELECT email.domain FROM people":                                     "people.email",
		"SELECT * FROM people":                                                "people.email",
		"SELECT DISTINCT ON (id) * FROM people":                               "people.email",
		"SELECT to_json(p.*) FROM people p":                                   "people.email",
		"SELECT p FROM people p":                                              "people.email",
		"SELECT p.to_json FROM people p":                                      "people.email",
		"SELECT b FROM people p (a, b)":                                       "people.email",
		"SELECT j.email FROM (people CROSS JOIN orders) j":                    "people.email",
		"SELECT 1 FROM people NATURAL JOIN orders":                            "people.email",
		"SELECT substring(lower('a') FROM (p.*)::text) FROM people p":         "people.email",
		"SELECT address FROM address":                                         "address.address",
		"SELECT address.address FROM address":                                 "address.address",
		"SELECT trim(lower('a') FROM address) AS t FROM address WHERE id = 1": "address.address",
	} {
		view := Relation{Schema: "s", Name: "v", Default: true, Class: Ordinary, Definition: definition}
		engine := SQL{
			TracesViews: true,
			Screen:      func(context.Context, string, sqlscan.Tokens, *Rules) error { return nil },
			Relations: func(_ context.Context, names []string) ([]Relation, error) {
				all := slices.Concat(relations, []Relation{view, address})
				return slices.DeleteFunc(all, func(r Relation) bool { return !slices.Contains(names, r.Name) }), nil
			},
		}
		const text = "SELECT 1 FROM v"
		syntax := new(sqlscan.Dialect)
		tokens, _ := syntax.Scan(text)
		_, err := engine.Protect(t.Context(), guard.Statement{Text: text, Tokens: tokens, Syntax: syntax}, rules)
		if (err == nil) != (blamed == "") || err != nil && !strings.Contains(err.Error(), blamed) {
			t.Errorf("%s\n got %v\nwant the refusal to name %q", definition, err, blamed)
		}
	}
}
