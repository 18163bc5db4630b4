package gate

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/policy"
)

// annotated is visible with the owner's notes. It leaves out free text that names
// a hidden table: sentences of notes, views' definitions and routines.
func (s *Session) annotated(ctx context.Context, all *catalog.Snapshot) (*catalog.Snapshot, error) {
	seen := *s.visible(ctx, all)
	hasText := all.Routines != nil ||
		slices.ContainsFunc(all.Tables, func(t catalog.Table) bool { return t.Definition != "" })
	if s.grant.Notes == nil && (!hasText || !s.grant.Rules.Hiding()) {
		return &seen, nil
	}
	hidden, err := s.hiddenTables(ctx)
	if err != nil {
		return nil, err
	}
	withheld := func(text string) bool {
		return slices.ContainsFunc(hidden, func(id catalog.ID) bool { return policy.Mentions(text, id.Name) })
	}
	seen.Tables = slices.Clone(seen.Tables)
	for i, table := range seen.Tables {
		if table.Definition != "" && withheld(table.Definition) {
			seen.Tables[i].Definition = ""
		}
	}
	seen.Routines = slices.DeleteFunc(slices.Clone(seen.Routines), func(r catalog.Routine) bool {
		return withheld(r.Name + " " + strings.ReplaceAll(r.Name, "_", " ") + " " + r.Arguments + " " + r.Comment)
	})
	if s.grant.Notes != nil {
		s.grant.Notes.Annotate(&seen, withheld)
	}
	return &seen, nil
}

// HasNotedJoins reports whether the owner's notes hold any join.
func (s *Session) HasNotedJoins() bool { return s.grant.Notes != nil && len(s.grant.Notes.Joins) > 0 }

// IdleNotes names the entries of the notes that match nothing.
func (s *Session) IdleNotes(ctx context.Context) ([]string, error) {
	if s.grant.Notes == nil {
		return nil, nil
	}
	snapshot, err := s.handle.Catalog(ctx, false)
	if err != nil {
		return nil, err
	}
	return s.grant.Notes.Unmatched(snapshot), nil
}
