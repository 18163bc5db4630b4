package export

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"readgate/internal/fault"
	"readgate/internal/result"
	"readgate/internal/value"
)

const (
	excelDigits   = 15 // the significant digits that a spreadsheet keeps
	excelScale    = 30 // the most decimal places that it shows
	secondsPerDay = 24 * 60 * 60
	sheetName     = "Sheet1"
	textFormat    = "@"
	boolFormat    = `"TRUE";"TRUE";"FALSE"` // without it LibreOffice may show 1 and 0
)

var (
	excelEpoch = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	// Spreadsheets disagree on earlier days, since Excel takes 1900 for a leap year.
	firstExcelDay = time.Date(1900, 3, 1, 0, 0, 0, 0, time.UTC)
)

func (j *job) writeExcel(ctx context.Context, out io.Writer) (note string, err error) {
	j.Query.MaxRows = excelize.TotalRows - 1 // the header takes one
	err = j.withSpool(ctx, func(rows *spool) error {
		book := excelize.NewFile(excelize.Options{TmpDir: j.draft.folder})
		defer book.Close()
		// By itself the library builds the whole archive in memory.
		book.SetZipWriter(func(io.Writer) excelize.ZipWriter { return zip.NewWriter(untilDone{ctx, out}) })
		sheet, err := newSheet(book, rows)
		if err != nil {
			return err
		}
		if err := rows.replay(ctx, sheet.addRow); err != nil {
			return err
		}
		if err := sheet.stream.Flush(); err != nil {
			return err
		}
		note = sheet.note()
		return book.Write(io.Discard)
	})
	return note, err
}

// untilDone is a writer that fails once its context ends.
type untilDone struct {
	ctx context.Context
	out io.Writer
}

func (w untilDone) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.out.Write(data)
}

type sheet struct {
	stream    *excelize.StreamWriter
	columns   []sheetColumn
	textStyle int
	boolStyle int
	rows      int
	cells     []any
}

type sheetColumn struct {
	name string
	// numbers and times say that such values are written typed, with style.
	numbers, times bool
	style          int
	inexact        bool // typed cells would alter some value, so all are text
}

// planColumn decides for a whole column, since a sum or a sort over one that is
// part text goes wrong in silence. It returns the format of the typed cells.
func planColumn(s *survey) (column sheetColumn, format string) {
	if form := s.timeForm(); form != notTime {
		column.times = s.fraction <= 3 && !s.offset && !s.earliest.Before(firstExcelDay)
		column.inexact, format = !column.times, "yyyy-mm-dd"
		if form != dateOnly {
			format += " hh:mm:ss"
		}
		if s.fraction > 0 {
			format += ".000"
		}
		if form == zonedTime {
			format += ` "UTC"`
		}
		return column, format
	}
	column.inexact = s.exactDigits > excelDigits || s.notFloat64 || s.zeroFilled
	column.numbers = !column.inexact
	switch {
	case s.hasFloat || s.notPlain || s.scale > excelScale:
		return column, "General"
	case s.scale > 0:
		return column, "0." + strings.Repeat("0", s.scale)
	}
	return column, "0" // General would show 12 digits as 1.23457E+11
}

// newSheet lays out the columns, and writes the header.
func newSheet(book *excelize.File, rows *spool) (s *sheet, err error) {
	const narrowest, widest, padding = 10, 60, 4
	if len(rows.columns) > excelize.MaxColumns {
		return nil, fault.New(fault.Output, "a sheet holds at most %d columns", excelize.MaxColumns).
			WithHint("Select fewer, or export as .csv or .parquet.")
	}
	s = &sheet{cells: make([]any, len(rows.columns))}
	if s.stream, err = book.NewStreamWriter(sheetName); err != nil {
		return nil, err
	}
	header := make([]value.Value, len(rows.columns))
	for i, source := range rows.columns {
		column, format := planColumn(&rows.surveys[i])
		column.name, header[i] = source.Name, value.Text(source.Name)
		if column.style, err = book.NewStyle(&excelize.Style{CustomNumFmt: &format}); err != nil {
			return nil, err
		}
		s.columns = append(s.columns, column)
		width := max(narrowest, len(source.Name), len(format), rows.surveys[i].width) + padding
		if err := s.stream.SetColWidth(i+1, i+1, float64(min(width, widest))); err != nil {
			return nil, err
		}
	}
	frozenHeader := &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}
	if err := s.stream.SetPanes(frozenHeader); err != nil {
		return nil, err
	}
	if s.boolStyle, err = book.NewStyle(&excelize.Style{CustomNumFmt: new(boolFormat)}); err != nil {
		return nil, err
	}
	bold := &excelize.Style{CustomNumFmt: new(textFormat), Font: &excelize.Font{Bold: true, Family: "Calibri"}}
	if s.textStyle, err = book.NewStyle(bold); err != nil {
		return nil, err
	}
	if err := s.addRow(header); err != nil {
		return nil, err
	}
	s.textStyle, err = book.NewStyle(&excelize.Style{CustomNumFmt: new(textFormat)})
	return s, err
}

func (s *sheet) addRow(row []value.Value) error {
	s.rows++
	for i, cell := range row {
		column := &s.columns[i]
		s.cells[i] = s.typed(column, cell)
		if s.cells[i] != nil || cell.Kind() == value.KindNull {
			continue
		}
		text := cell.String()
		if problem := unfitForCell(text); problem != "" {
			return fault.New(fault.Output, "row %d of the sheet, column %q, %s",
				s.rows, result.Clip(column.name, 60), problem).
				WithHint("Export as .csv, .parquet or .jsonl, or change that column in the query.")
		}
		s.cells[i] = excelize.Cell{StyleID: s.textStyle, Value: text}
	}
	return s.stream.SetRow("A"+strconv.Itoa(s.rows), s.cells)
}

// typed returns the cell as a boolean, a number or a time, and otherwise nil.
func (s *sheet) typed(c *sheetColumn, cell value.Value) any {
	switch {
	case cell.Kind() == value.KindBool:
		return excelize.Cell{StyleID: s.boolStyle, Value: cell.Raw() == "true"}
	case c.numbers && cell.IsNumeric():
		if f, err := strconv.ParseFloat(cell.Raw(), 64); err == nil && isFinite(f) {
			return excelize.Cell{StyleID: c.style, Value: f}
		}
	case c.times && cell.Kind() == value.KindText:
		if t, form := parseTime(cell.Raw()); form != notTime {
			days := float64(t.UnixMilli()-excelEpoch.UnixMilli()) / (1000 * secondsPerDay)
			return excelize.Cell{StyleID: c.style, Value: days}
		}
	}
	return nil
}

// chainedEscapes is text that the library escapes wrongly, so that Excel would read it as other text.
var chainedEscapes = regexp.MustCompile(`_x[[:xdigit:]]{4}_x[[:xdigit:]]{4}_`)

// unfitForCell says why text would be altered: the library cuts and replaces in silence.
func unfitForCell(text string) string {
	notXML := func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	}
	switch {
	case len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars:
		return fmt.Sprintf("is longer than the %d characters that a cell holds", excelize.TotalCellChars)
	case strings.ContainsFunc(text, notXML), chainedEscapes.MatchString(text):
		return "has a control character or an escape that cannot be written to a workbook"
	}
	return ""
}

func (s *sheet) note() string {
	var names []string
	for _, column := range s.columns {
		if column.inexact {
			names = append(names, column.name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "Written as text, since Excel would alter their digits or times: " +
		result.Clip(strings.Join(names, ", "), 120) + ". To calculate with them, round or cast them in the query."
}
