package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"readgate/internal/engine"
	"readgate/internal/export"
	"readgate/internal/value"
)

// heldBytes of output wait for the call's audit line. A larger result streams,
// once the call has been recorded as started.
const heldBytes = 32 << 10

// output is standard output for the rows of one call.
type output struct {
	*bufio.Writer
	terminal bool
	announce func() error // nil once the call has a line in the audit log
}

func (o *output) writeLine(line []byte) error {
	if o.terminal {
		line = []byte(escape(string(line)))
	}
	if o.announce != nil && len(line) >= o.Available() {
		if err := o.announce(); err != nil {
			return err
		}
		o.announce = nil
	}
	_, err := o.Write(append(line, '\n'))
	return err
}

// rowWriter returns the sink for one of the formats that query accepts.
func (o *output) rowWriter(format string, raw, lateColumns bool) export.Writer {
	switch {
	case format == "table", format == "" && o.terminal:
		return &tableWriter{out: o}
	case format == "csv":
		return &export.CSV{WriteLine: o.writeLine, Raw: raw, Hold: lateColumns}
	}
	return &export.JSONLines{WriteLine: o.writeLine}
}

// tableWriter holds the rows until the end, since a table needs its widths.
type tableWriter struct {
	out   io.Writer
	names []string
	rows  [][]value.Value
}

func (w *tableWriter) Columns(columns []engine.Column) {
	w.names = w.names[:0]
	for _, column := range columns {
		w.names = append(w.names, column.Name)
	}
}

func (w *tableWriter) Row(row []value.Value) error {
	cut := make([]value.Value, len(row))
	for i, cell := range row {
		cut[i] = cell.Cut(4 * maxCellWidth)
	}
	w.rows = append(w.rows, cut)
	return nil
}

func (w *tableWriter) Finish() error {
	cells := make([][]string, len(w.rows))
	for i, row := range w.rows {
		cells[i] = shown(append(row, make([]value.Value, len(w.names)-len(row))...))
	}
	_, err := fmt.Fprintf(w.out, "%s(%s)\n", table(w.names, cells, maxCellWidth), count(len(cells), "row"))
	return err
}

func shown(row []value.Value) []string {
	cells := make([]string, len(row))
	for i, cell := range row {
		if cells[i] = cell.String(); cell.Kind() == value.KindNull {
			cells[i] = "NULL"
		}
	}
	return cells
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

const maxCellWidth = 50

// table lays cells out in columns of at most maxWidth, escaped for a terminal.
func table(header []string, rows [][]string, maxWidth int) string {
	lines, widths := make([][]string, 0, len(rows)+1), make([]int, len(header))
	for _, row := range slices.Concat([][]string{header}, rows) {
		line := make([]string, len(row))
		for i, cell := range row {
			line[i] = runewidth.Truncate(escape(cell), maxWidth, "…")
			widths[i] = max(widths[i], runewidth.StringWidth(line[i]))
		}
		lines = append(lines, line)
	}
	var out strings.Builder
	for n, line := range lines {
		rules := make([]string, len(line))
		for i, cell := range line {
			line[i], rules[i] = runewidth.FillRight(cell, widths[i]), strings.Repeat("─", widths[i])
		}
		out.WriteString(strings.TrimRight(strings.Join(line, " │ "), " ") + "\n")
		if n == 0 {
			out.WriteString(strings.Join(rules, "─┼─") + "\n")
		}
	}
	return out.String()
}
