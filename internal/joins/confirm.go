package joins

import (
	"context"
	"fmt"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/gate"
	"readgate/internal/outline"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// Bounds on the rows that are read for one key.
const (
	childRows    = 1000
	childValues  = 40
	parentRows   = 100_000 // without an index
	verdictLasts = 10 * time.Minute
)

// Proposals returns the keys that a snapshot's names and views suggest.
func Proposals(s *gate.Session, snapshot *catalog.Snapshot) []Inferred {
	proposals, _ := gate.Memo(s, "inferred keys", snapshot, func() ([]Inferred, error) {
		return FromNames(snapshot, InViews(snapshot, func(definition string) outline.Outline {
			return s.Language().Outline(nil, engine.Input{SQL: definition})
		})), nil
	})
	return proposals
}

// tally is what the rows say of a key.
type tally struct {
	sought, found int
	repeated      bool // a value is in several of the parent's rows
	partial       bool // not all of the parent was searched
}

// Confirm weighs a proposal by sampled rows. Without rows to go by, or the right or
// the time to read them, it returns the proposal as it is.
func Confirm(ctx context.Context, s *gate.Session, from, to *catalog.Table, key Inferred) Inferred {
	if !s.MayReadRows() {
		return key
	}
	name := fmt.Sprint("rows of ", key.From, key.To)
	t, err := gate.Memo(s, name, gate.Within(verdictLasts),
		func() (tally, error) { return count(ctx, s, from, to, key) })
	if err != nil || t.sought == 0 {
		return key
	}
	// Few values prove little, since small numbers are in every serial key.
	weight := min(1, float64(t.sought)/10)
	switch share := float64(t.found) / float64(t.sought); {
	case share >= 0.9 && t.repeated && len(key.To.Columns) == 1:
		key.Confidence, key.Evidence = key.Confidence-0.35, key.Evidence+"; the target's values repeat"
	case share >= 0.9:
		key.Confidence += (0.99 - key.Confidence) * 0.8 * weight
	case t.partial:
		return key
	case share >= 0.6:
		key.Confidence *= share
	default:
		key.Confidence = 0
	}
	key.Evidence += fmt.Sprintf("; %d of %d sampled values are in the target", t.found, t.sought)
	return key
}

// count goes by a key's last column.
func count(ctx context.Context, s *gate.Session, from, to *catalog.Table, key Inferred) (t tally, err error) {
	var operands []outline.Operand
	sought := map[string]bool{}
	sample := engine.Lookup{Table: from.Summary, Column: last(key.From.Columns), Window: childRows, Rows: childRows}
	if err := s.LookUp(ctx, sample, engine.EachValue(func(cell value.Value) bool {
		if arg, usable := sqlscan.ArgOf(cell.AppendJSON(nil), cell.Kind() == value.KindBinary); usable &&
			!sought[cell.Raw()] {
			sought[cell.Raw()], operands = true, append(operands, outline.Operand{Arg: arg})
		}
		return len(operands) < childValues
	})); err != nil || operands == nil {
		return t, err
	}
	lookup := engine.Lookup{
		Table: to.Summary, Column: last(key.To.Columns), Operator: outline.Equals, Operands: operands, Rows: childRows,
	}
	if !to.IsIndexed(lookup.Column) {
		lookup.Window, t.partial = parentRows, to.RowEstimate != nil && *to.RowEstimate > parentRows
	}
	found, rows := map[string]bool{}, 0
	err = s.LookUp(ctx, lookup, engine.EachValue(func(cell value.Value) bool {
		rows++
		found[cell.Raw()] = true
		return true
	}))
	t.sought, t.found, t.repeated = len(operands), min(len(found), len(operands)), rows > len(found)
	t.partial = t.partial || rows == childRows
	if err == nil && rows == 0 { // an empty parent says nothing
		lookup.Operands, lookup.Window, lookup.Rows, t.sought = nil, childRows, 1, 0
		err = s.LookUp(ctx, lookup, engine.EachValue(func(value.Value) bool {
			t.sought = len(operands)
			return false
		}))
	}
	return t, err
}
