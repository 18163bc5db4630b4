package explore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/gate"
	"readgate/internal/joins"
)

// Path is one way to join two tables.
type Path struct {
	Join string `json:"join,omitempty"`
	// Uses names the kinds of link in it that are not declared: noted, inferred.
	Uses []string `json:"uses,omitempty"`
	// FanOut words the hops that repeat rows of the first table.
	FanOut []string `json:"fan_out,omitempty"`
}

const mostAlternatives = 4

func (l *linker) findPaths(ctx context.Context, schema, table, to string) error {
	start, err := gate.FindTable(l.snapshot, schema, table)
	if err != nil {
		return err
	}
	goal, err := gate.FindTable(l.snapshot, start.Schema, to)
	if err != nil {
		goal, err = gate.FindTable(l.snapshot, "", to)
	}
	if err != nil {
		return err
	}
	known := slices.Concat(l.snapshot.ForeignKeys, l.snapshot.NotedKeys)
	paths, inferred := l.shortest(ctx, known, start.ID, goal.ID)
	if paths == nil {
		l.Note = "No keys link these tables. Look for matching columns with search_schema."
		return nil
	}
	for i, path := range paths[:min(len(paths), 1+mostAlternatives)] {
		shown := l.describePath(start, path, len(known))
		if i > 0 {
			l.Alternatives = append(l.Alternatives, shown)
			continue
		}
		l.Path = shown
		for _, hop := range path {
			switch {
			case hop.Key < len(l.snapshot.ForeignKeys):
				l.addDeclared(known[hop.Key])
			case hop.Key < len(known):
				l.Noted = append(l.Noted, linkOf(l.snapshot, known[hop.Key]))
			default:
				l.addInferred(inferred[hop.Key-len(known)])
			}
		}
	}
	if len(paths) > 1 {
		l.Note = fmt.Sprintf("%d paths are as short, and their answers differ. Take the one that the question means.",
			len(paths))
	}
	if l.FanOut != nil {
		l.Note = strings.TrimSpace(l.Note + " A sum or a count over " + start.Name + " may be inflated by this join.")
	}
	return nil
}

// shortest uses inferred keys only where they save more than one hop. It checks
// those of the paths that it finds against the rows, and searches again without
// any that fail.
func (l *linker) shortest(
	ctx context.Context, known []catalog.ForeignKey, start, goal catalog.ID,
) ([][]joins.Hop, []joins.Inferred) {
	ctx, cancel := confirming(ctx)
	defer cancel()
	sure := joins.Paths(known, start, goal)
	inferred := slices.Clone(joins.Proposals(l.session, l.snapshot))
	checked := make([]bool, len(inferred))
	for {
		keys := slices.Clone(known)
		for i, key := range inferred {
			if checked[i] && key.Confidence < joins.Likely || ctx.Err() != nil && key.Confidence < joins.Likely {
				key.ForeignKey = catalog.ForeignKey{} // it keeps its place, and links nothing
			}
			keys = append(keys, key.ForeignKey)
		}
		paths := joins.Paths(keys, start, goal)
		if paths == nil || sure != nil && len(sure[0]) <= len(paths[0])+1 {
			return sure, nil
		}
		failed := false
		for _, hop := range slices.Concat(paths...) {
			if i := hop.Key - len(known); i >= 0 && !checked[i] {
				inferred[i], checked[i] = l.confirm(ctx, inferred[i]), true
				failed = failed || inferred[i].Confidence < joins.Likely
			}
		}
		if !failed {
			return paths, inferred
		}
	}
}

// describePath is given the number of keys that are declared or noted.
func (l *linker) describePath(start *catalog.Table, path []joins.Hop, known int) (shown Path) {
	var steps []engine.JoinStep
	for _, hop := range path {
		far := catalog.Summary{ID: hop.Far.Table}
		if listed := l.tables[far.ID]; listed != nil {
			far = listed.Summary
		}
		steps = append(steps, engine.JoinStep{Table: far, Columns: hop.Far.Columns, Previous: hop.Near.Columns})
		if hop.Repeats {
			shown.FanOut = append(shown.FanOut, fmt.Sprintf("%s to many %s", hop.Near.Table.Name, far.Name))
		}
		if hop.Key >= known {
			shown.Uses = append(shown.Uses, "inferred")
		} else if hop.Key >= len(l.snapshot.ForeignKeys) {
			shown.Uses = append(shown.Uses, "noted")
		}
	}
	slices.Sort(shown.Uses)
	shown.Join, shown.Uses = l.session.Language().Join(start.Summary, steps), slices.Compact(shown.Uses)
	return shown
}
