package export

import (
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

// WriteLine takes one line without its line break. It must not keep the slice.
type WriteLine func(line []byte) error

// uniqueNames numbers repeated names, for formats in which one would hide the others.
func uniqueNames(columns []engine.Column) (names []string) {
	taken, seen := map[string]bool{}, map[string]bool{}
	for _, column := range columns {
		taken[column.Name] = true
	}
	for _, column := range columns {
		name := column.Name
		for n := 2; seen[column.Name] && taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", column.Name, n)
		}
		seen[column.Name], taken[name] = true, true
		names = append(names, name)
	}
	return names
}

// JSONLines writes an object for each row.
type JSONLines struct {
	WriteLine WriteLine
	names     []string
}

// Columns implements [engine.Sink].
func (w *JSONLines) Columns(columns []engine.Column) { w.names = uniqueNames(columns) }

// Row implements [engine.Sink].
func (w *JSONLines) Row(row []value.Value) error {
	return w.WriteLine([]byte(value.Object(w.names, row).String()))
}

// Finish implements [Writer].
func (*JSONLines) Finish() error { return nil }

// CSV writes a header and a record for each row. NULL is an empty field, and
// empty text is "". encoding/csv cannot tell those apart, so the quoting is ours.
type CSV struct {
	WriteLine WriteLine
	// Raw leaves text as it is that a spreadsheet would run as a formula.
	Raw bool
	// Hold keeps the rows until Finish, for a result that may gain columns.
	Hold bool

	// quoteDigits quotes what a spreadsheet would alter by reading it as a number.
	quoteDigits  bool
	quotedDigits bool

	header []value.Value
	held   [][]value.Value
	headed bool
	line   []byte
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

func (w *CSV) writeRecord(row []value.Value) error {
	w.line = w.line[:0]
	for i := range w.header {
		if i > 0 {
			w.line = append(w.line, ',')
		}
		if i < len(row) && row[i].Kind() != value.KindNull {
			w.appendField(row[i])
		}
	}
	if len(w.line) == 0 {
		w.line = append(w.line, `""`...) // readers skip an empty line
	}
	return w.WriteLine(w.line)
}

func (w *CSV) appendField(cell value.Value) {
	text := cell.String()
	if !w.Raw && cell.Kind() == value.KindText && isFormula(text) {
		text = "'" + text // a spreadsheet then takes the cell as text
	}
	switch {
	case w.quoteDigits && changesAsNumber(text):
		w.quotedDigits = true
	case !needsQuotes(text):
		w.line = append(w.line, text...)
		return
	}
	w.line = append(append(append(w.line, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

var (
	formula     = regexp.MustCompile(`^(?:\s*[=+\-@＝＋－＠]|[\t\r])`)
	plainNumber = regexp.MustCompile(`^-\d+(?:\.\d+)?$`)
)

func isFormula(text string) bool {
	if text == "" || isDigit(text[0]) || 'A' <= text[0] && text[0] <= 'z' {
		return false // most text, for which the pattern would be the main cost of an export
	}
	return formula.MatchString(text) && !plainNumber.MatchString(text)
}

// needsQuotes includes the semicolon and the tab, at which some readers split too.
// PostgreSQL takes a bare \. for the end of the data.
func needsQuotes(text string) bool {
	for i := range len(text) {
		switch text[i] {
		case ',', '"', '\n', '\r', ';', '\t':
			return true
		}
	}
	return text == "" || text[0] == ' ' || text == `\.`
}

// changesAsNumber reports whether text is a whole number with a leading zero, or
// with more digits than a spreadsheet keeps.
func changesAsNumber(text string) bool {
	text = strings.TrimPrefix(text, "-")
	if len(text) <= excelDigits && !hasLeadingZero(text) {
		return false
	}
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func hasLeadingZero(text string) bool { return len(text) > 1 && text[0] == '0' && isDigit(text[1]) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
