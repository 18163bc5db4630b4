package notes

import (
	"fmt"
	"strings"
	"testing"

	"readgate/internal/catalog"
)

func shop() *catalog.Snapshot {
	table := func(name string, columns ...string) (t catalog.Table) {
		t.ID, t.PrimaryKey = catalog.ID{Schema: "app", Name: name}, columns[:1]
		for _, column := range columns {
			t.Columns = append(t.Columns, catalog.Column{Name: column})
		}
		return t
	}
	tables := []catalog.Table{table("Orders", "id", "payer", "odd: #name", "null"), table("people", "no")}
	return &catalog.Snapshot{DefaultSchema: "app", Tables: tables}
}

func TestAMistakeIsAnErrorWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"about: x\ntabels: {}":                      `line 2: unknown key "tabels". Nearest keys: tables`,
		"tables:\n  a:\n    synonym: x":             `line 3: unknown key "synonym"`,
		"tables:\n  a: x\n  A: y":                   `line 3: "A" is in line 2 already`,
		"about: x\njoins:\n  - a.b":                 "line 3: write a join as",
		"tables:\n  - a":                            "line 2: lines of the form",
		"terms:\n  a: [b]":                          "line 2: text belongs here",
		"terms: {a: one, two}":                      `line 1: "two" has no value`,
		"about: x\nterms:\n  a: Unit: cents":        "line 3: mapping values",
		"about: x\n---\nterms: {}":                  "line 2: the file holds a second document",
		"tables:\n\ta: x":                           "line 2: found character",
		"tables:\n  a:\n    columns:\n    b: cents": `line 4: unknown key "b"`,
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestEntriesThatMatchNothingAreNamed(t *testing.T) {
	notes, err := Parse([]byte("tables:\n  orders:\n    columns: {payer: x, pyer: y}\n  gone: x\n" +
		"joins:\n  - people.no = \"Orders\".payer\n  - orders.id = people.id"))
	if err != nil {
		t.Fatal(err)
	}
	const want = "[orders.pyer (line 3) gone (line 4) orders.id = people.id (line 7)]"
	snapshot := shop()
	notes.Annotate(snapshot, func(string) bool { return false })
	if got := fmt.Sprint(notes.Unmatched(shop())); got != want || snapshot.NotedKeys[0].From.Table.Name != "Orders" {
		t.Errorf("got %s and %v", got, snapshot.NotedKeys)
	}
}

func TestASkeletonFromDBTReadsBack(t *testing.T) {
	known, err := FromDBT([]byte(`{"nodes": {
		"model.p.orders": {"resource_type": "model", "schema": "dev", "name": "fct", "alias": "orders",
			"description": "One row: an order.\n# Really", "columns": {"payer": {"description": "Who \"pays\""}}},
		"test.p.t": {"resource_type": "test", "column_name": "payer", "attached_node": "model.p.orders",
			"depends_on": {"nodes": ["source.p.people", "model.p.orders"]},
			"test_metadata": {"name": "relationships", "kwargs": {"field": "no"}}}},
		"sources": {"source.p.people": {"resource_type": "source", "schema": "app", "name": "people"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	text, filled := Skeleton(shop(), known)
	notes, err := Parse([]byte(text))
	if err != nil || filled != 2 || notes.Unmatched(shop()) != nil {
		t.Fatalf("%v, with %d tables filled in:\n%s", err, filled, text)
	}
	snapshot := shop()
	notes.Annotate(snapshot, func(string) bool { return false })
	orders := snapshot.Tables[0]
	if orders.Note != "One row: an order.\n# Really" || orders.Columns[1].Note != `Who "pays"` ||
		len(snapshot.NotedKeys) != 1 {
		t.Errorf("got %+v from\n%s", snapshot, text)
	}
	if _, err := FromDBT([]byte(`{"results": []}`)); err == nil {
		t.Error("another file was taken for a manifest")
	}
}
