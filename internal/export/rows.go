// Package export writes a result for people's own programs, as CSV or JSON Lines.
package export

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/value"
)

// Writer is a sink that writes rows in one format.
type Writer interface {
	engine.Sink
	// Finish writes what was held back. Call it after the last row.
	Finish() error
}

// JSONLines writes an object for each row.
type JSONLines struct {
	WriteLine func(line string) error
	names     []string
}

// Columns numbers repeated names, since in JSON the last would hide the others.
func (w *JSONLines) Columns(columns []engine.Column) {
	taken, seen := map[string]bool{}, map[string]bool{}
	for _, column := range columns {
		taken[column.Name] = true
	}
	w.names = w.names[:0]
	for _, column := range columns {
		name := column.Name
		for n := 2; seen[column.Name] && taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", column.Name, n)
		}
		seen[column.Name], taken[name] = true, true
		w.names = append(w.names, name)
	}
}

// Row implements [engine.Sink].
func (w *JSONLines) Row(row []value.Value) error {
	return w.WriteLine(value.Object(w.names, row).String())
}

// Finish implements [Writer].
func (*JSONLines) Finish() error { return nil }

// CSV writes a header and a record for each row.
type CSV struct {
	WriteLine func(line string) error
	// Raw leaves text as it is that a spreadsheet would run as a formula.
	Raw bool
	// Hold keeps the rows until Finish, for a result that may gain columns.
	Hold bool

	header []value.Value
	held   [][]value.Value
	headed bool
}

// Columns implements [engine.Sink].
func (w *CSV) Columns(columns []engine.Column) {
	w.header = w.header[:0]
	for _, column := range columns {
		w.header = append(w.header, value.Text(column.Name))
	}
}

// Row implements [engine.Sink].
func (w *CSV) Row(row []value.Value) error {
	if w.Hold {
		w.held = append(w.held, slices.Clone(row))
		return nil
	}
	if err := w.writeHeader(); err != nil {
		return err
	}
	return w.writeRecord(row)
}

// Finish implements [Writer].
func (w *CSV) Finish() error {
	err := w.writeHeader()
	for i := 0; i < len(w.held) && err == nil; i++ {
		err = w.writeRecord(w.held[i])
	}
	return err
}

func (w *CSV) writeHeader() error {
	if w.headed || len(w.header) == 0 {
		return nil
	}
	w.headed = true
	return w.writeRecord(w.header)
}

var (
	formula     = regexp.MustCompile(`^(?:\s*[=+\-@＝＋－＠]|[\t\r])`)
	plainNumber = regexp.MustCompile(`^-\d+(?:\.\d+)?$`)
)

func (w *CSV) writeRecord(row []value.Value) error {
	record := make([]string, len(w.header))
	for i, cell := range row {
		text := cell.String()
		if !w.Raw && cell.Kind() == value.KindText && formula.MatchString(text) && !plainNumber.MatchString(text) {
			text = "'" + text // a spreadsheet then takes the cell as text
		}
		record[i] = text
	}
	if len(record) == 1 && record[0] == "" {
		return w.WriteLine(`""`) // readers skip an empty line
	}
	var line bytes.Buffer
	if err := csv.NewWriter(&line).WriteAll([][]string{record}); err != nil {
		return err
	}
	return w.WriteLine(strings.TrimSuffix(line.String(), "\n"))
}
