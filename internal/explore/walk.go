package explore

import (
	"cmp"
	"context"
	"strings"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/gate"
)

// Walk visits every table of a connection, each after those that it references.
// It makes as many calls as the timeout requires.
type Walk struct {
	Call   gate.Call // with a Target, only that table is visited
	Schema string    // all if empty
	// CallEach gives each visit a call, and so an audit line, of its own.
	CallEach bool
	Visit    func(context.Context, *gate.Session, Linked) error
	// PassOver is told of a table whose visit failed. The walk goes on.
	PassOver func(catalog.ID, error)
}

// Linked is a table in full, with the foreign keys from it and to it.
type Linked struct {
	*catalog.Table
	Keys []catalog.ForeignKey
}

// Run does the walk.
func (w Walk) Run(ctx context.Context, g *gate.Gate) error {
	if w.Call.Target != "" {
		return g.Do(ctx, w.Call, func(ctx context.Context, s *gate.Session) error {
			table, keys, err := s.Table(ctx, w.Schema, w.Call.Target)
			if err != nil {
				return err
			}
			return w.Visit(ctx, s, Linked{table, keys})
		})
	}
	var waiting []*catalog.Table
	var keys map[catalog.ID][]catalog.ForeignKey
	err := g.Do(ctx, w.Call, func(ctx context.Context, s *gate.Session) error {
		snapshot, err := s.Catalog(ctx, gate.Current)
		if err == nil && w.Schema != "" {
			w.Schema, err = gate.FindSchema(snapshot, w.Schema)
		}
		if err == nil {
			keys = KeysByTable(snapshot.ForeignKeys)
			waiting = inDependencyOrder(snapshot, w.Schema, keys)
		}
		return err
	})
	for err == nil && len(waiting) > 0 {
		table := waiting[0]
		if w.CallEach {
			w.Call.Target = table.Name
		}
		before := len(waiting)
		err = g.Do(ctx, w.Call, func(ctx context.Context, s *gate.Session) error {
			for stop := time.Now().Add(s.Limits().Timeout / 4); len(waiting) > 0; {
				table, waiting = waiting[0], waiting[1:]
				if err := w.visit(ctx, s, Linked{table, keys[table.ID]}); err != nil || w.CallEach ||
					time.Now().After(stop) {
					return err
				}
			}
			return nil
		})
		if err != nil && len(waiting) < before && ctx.Err() == nil &&
			!fault.Is(err, fault.Audit) && fault.From(err).Cause != fault.Unreachable {
			w.PassOver(table.ID, err)
			err = nil
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (w Walk) visit(ctx context.Context, s *gate.Session, table Linked) (err error) {
	if table.Partial {
		if table.Table, _, err = s.Describe(ctx, table.ID); err != nil {
			return err
		}
	}
	return w.Visit(ctx, s, table)
}

// inDependencyOrder puts each table of the schema after those that it
// references, as far as cycles allow, and views last.
func inDependencyOrder(
	snapshot *catalog.Snapshot, schema string, keys map[catalog.ID][]catalog.ForeignKey,
) (ordered []*catalog.Table) {
	unplaced := map[catalog.ID]*catalog.Table{}
	for i, table := range snapshot.Tables {
		if schema == "" || table.Schema == schema {
			unplaced[table.ID] = &snapshot.Tables[i]
		}
	}
	var place func(catalog.ID)
	place = func(id catalog.ID) {
		if table := unplaced[id]; table != nil {
			delete(unplaced, id)
			for _, key := range keys[id] {
				place(key.To.Table)
			}
			ordered = append(ordered, table)
		}
	}
	for _, views := range []bool{false, true} {
		for _, table := range snapshot.Tables {
			if strings.HasSuffix(table.Type, catalog.TypeView) == views {
				place(table.ID)
			}
		}
	}
	return ordered
}
