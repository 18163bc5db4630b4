// Package explore answers questions about a schema and its data in the same way
// for every engine. It reaches the database only through a gate session.
package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/gate"
	"readgate/internal/joins"
	"readgate/internal/policy"
	"readgate/internal/result"
	"readgate/internal/search"
)

// maxListedComment is how much of a comment a list shows.
const maxListedComment = 200

// Tables lists the tables of a schema whose names fit pattern. With no schema
// it lists the default one, or all of them if that one is empty.
func Tables(ctx context.Context, s *gate.Session, schema, pattern string) (listed []Summary, err error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	home := names.DefaultSchema
	if schema != "" {
		if home, err = gate.FindSchema(names, schema); err != nil {
			return nil, err
		}
	}
	everywhere := schema == "" &&
		!slices.ContainsFunc(names.Tables, func(t catalog.Table) bool { return t.Schema == home })
	pattern = strings.ReplaceAll(pattern, "%", "*")
	if !strings.Contains(pattern, "*") {
		pattern = "*" + pattern + "*"
	}
	for _, table := range names.Tables {
		if (everywhere || table.Schema == home) && policy.Match(pattern, table.Name) {
			summary := summaryOf(table.Summary)
			summary.Comment = result.Clip(table.Comment, maxListedComment)
			if !everywhere {
				summary.Schema = ""
			}
			listed = append(listed, summary)
		}
	}
	slices.SortFunc(listed, func(a, b Summary) int {
		return cmp.Or(strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
	})
	return listed, nil
}

// Found is the answer to a search.
type Found struct {
	Note      string            `json:"note,omitempty"`
	Pattern   string            `json:"pattern"`
	Terms     map[string]string `json:"terms,omitempty"`
	Tables    []search.Hit      `json:"tables"`
	Matches   []search.Match    `json:"matches"`
	Truncated bool              `json:"truncated"`
}

// Search finds the tables that a pattern or a question needs, and the names that match it.
func Search(ctx context.Context, s *gate.Session, schema, pattern string) (Found, error) {
	snapshot, err := s.Catalog(ctx, gate.Recent)
	if err == nil && schema != "" {
		schema, err = gate.FindSchema(snapshot, schema)
	}
	if err != nil {
		return Found{}, err
	}
	index, _ := gate.Memo(s, "search index", snapshot, func() (*search.Index, error) {
		return search.New(snapshot, joins.Links(snapshot, joins.Proposals(s, snapshot))), nil
	})
	found := Found{Pattern: result.Clip(pattern, 100), Tables: index.Tables(pattern, schema)}
	found.Matches, found.Truncated = index.Matches(pattern, schema)
	for i, hit := range found.Tables {
		found.Tables[i].Note = result.Clip(hit.Note, maxListedComment)
	}
	found.Terms = index.Terms(pattern, s.Limits().ResultBytes/4)
	if len(found.Tables)+len(found.Matches)+len(found.Terms) == 0 {
		var names []string
		for _, table := range snapshot.Tables {
			if schema == "" || table.Schema == schema {
				names = append(names, snapshot.ShortName(table.ID))
			}
		}
		found.Note = fmt.Sprintf("No name matches. There are %d tables: %s. If it is a stored value, use find_value.",
			len(names), result.Some(names))
	}
	return found, nil
}
