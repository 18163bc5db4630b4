package explore

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/result"
	"readgate/internal/value"
	"readgate/internal/warn"
)

// Sampled tells how a sample was drawn.
type Sampled struct {
	More      bool   // the table has further rows
	OrderedBy string // empty if the rows are in no order
	Note      string
}

// SampleTable streams n rows of a table, newest first where it tells age.
func SampleTable(ctx context.Context, s *gate.Session, table *catalog.Table, n int, sink engine.Sink) (Sampled, error) {
	sample, orderNote := newest(table, n)
	columns, note, err := selectable(table)
	if err != nil {
		return Sampled{}, err
	}
	sample.Columns = columns
	short := &shortener{Sink: sink}
	outcome, err := s.Sample(ctx, sample, short)
	if outcome.Capped {
		note += " " + orderNote
	}
	if short.shortened {
		note += " Long arrays, vectors and geometry are shortened; query gives them whole."
	}
	warn.Table(s, table)
	warn.Notices(s, outcome.Notices)
	return Sampled{outcome.Capped, sample.OrderBy, strings.Join(strings.Fields(note), " ")}, err
}

// readable returns the columns that the account can select, and a note that names the others.
func readable(table *catalog.Table) (columns []catalog.Column, note string, err error) {
	var left []string
	for _, column := range table.Columns {
		if column.Unreadable == "" {
			columns = append(columns, column)
		} else {
			left = append(left, column.Name+" ("+column.Unreadable+")")
		}
	}
	names := result.Clip(strings.Join(left, ", "), 300)
	switch {
	case table.Problem != "":
		err = fault.New(fault.DB, "%s", table.Problem).WithHint("Read the tables behind it instead, or tell the user.")
	case columns == nil && left != nil:
		err = fault.New(fault.DB, "none of these columns of %s can be read: %s", table.Name, names).
			WithHint("Use other columns or another table, or tell the user.")
	case left != nil:
		note = "Left out, since they cannot be read: " + names + "."
	}
	return columns, note, err
}

// selectable returns the columns for a sample. They are named, since a catalog may
// not list those that the account cannot read.
func selectable(table *catalog.Table) (names []string, note string, err error) {
	columns, note, err := readable(table)
	for _, column := range columns {
		if !column.Invisible {
			names = append(names, column.Name)
		}
	}
	if table.Inferred {
		names = nil
	}
	return names, note, err
}

// shortener cuts the cells that fill a sample, and tell little.
type shortener struct {
	engine.Sink
	columns   []engine.Column
	shortened bool
}

var (
	bulkyType = regexp.MustCompile(`(?i)vec|geometry|geography|polygon|linestring|multipoint|raster`)
	numberRun = regexp.MustCompile(`(?:-?\d[\d.eE+-]*[][(), ]+){32}`)
)

func (s *shortener) Columns(columns []engine.Column) {
	s.columns = columns
	s.Sink.Columns(columns)
}

func (s *shortener) Row(row []value.Value) error {
	const longest, kept = 300, 100
	row = slices.Clone(row)
	for i, cell := range row {
		if cell.Len() <= longest {
			continue
		}
		start := cell.Cut(8 * longest).Raw()
		longArray := cell.Kind() == value.KindJSON && start[0] == '[' && strings.Count(start, ",") > 50
		if longArray || bulkyType.MatchString(s.columns[i].Type) || numberRun.MatchString(start) {
			row[i], s.shortened = cell.Cut(kept), true
		}
	}
	return s.Sink.Row(row)
}
