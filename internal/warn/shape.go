package warn

import (
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/value"
)

// shape passes a result on, and notes which of its columns hold anything.
type shape struct {
	engine.Sink
	columns []engine.Column
	filled  []bool // by column
	rows    int
}

func (s *shape) Columns(columns []engine.Column) {
	s.columns = columns
	s.filled = append(s.filled, make([]bool, max(0, len(columns)-len(s.filled)))...)
	s.Sink.Columns(columns)
}

func (s *shape) Row(row []value.Value) error {
	s.rows++
	for i, cell := range row {
		s.filled[i] = s.filled[i] || !isNothing(cell)
	}
	return s.Sink.Row(row)
}

// isNothing reports whether a cell is NULL, zero, false or an empty list.
func isNothing(cell value.Value) bool {
	switch text := cell.Raw(); cell.Kind() {
	case value.KindNumber, value.KindDecimal:
		return strings.Trim(text, "-0.") == ""
	case value.KindBool, value.KindJSON:
		return text == "false" || text == "[]"
	}
	return cell.Kind() == value.KindNull
}

func (s *shape) isBlank() bool { return s.rows == 0 || s.rows == 1 && !slices.Contains(s.filled, true) }

func (s *shape) hasBlankColumn() bool { return slices.Contains(s.filled, false) }

// lacks reports whether no row has the field at which a path starts.
func (s *shape) lacks(path string) bool {
	root, _, _ := strings.Cut(path, ".")
	return !slices.ContainsFunc(s.columns, func(c engine.Column) bool { return c.Name == root || c.Name == path })
}
