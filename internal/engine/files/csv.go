//go:build !noduckdb

package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// dialect is what DuckDB's sniffer finds. Its guesses at the header and the types are not used.
type dialect struct {
	Delimiter, Quote, Escape, NewLine string
	Width                             int
}

var errorLine = regexp.MustCompile(`CSV Error on Line: (\d+)`)

// endMark is put after the last row. DuckDB drops all that follows an unclosed quote
// without a word, and then the mark does not arrive.
const endMark = "\uE000end"

func (j *job) readCSV(ctx context.Context, f file, b *builder) error {
	path, mixedEnds, err := j.decode(f, b.format)
	if err == nil && mixedEnds {
		path, err = j.alignLineEnds(path)
	}
	if err != nil {
		return err
	}
	defer os.Remove(path)
	text, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return j.written(err)
	}
	defer text.Close()
	first := make([]byte, 1)
	if n, _ := text.Read(first); n == 0 {
		return nil
	}
	options := syntax.Literal(path) +
		", header = false, comment = '', null_padding = true, parallel = false, hive_partitioning = false"
	above := rowsAboveHeader(b.format)
	if above > 0 { // even a skip of 0 makes the sniffer take a title for the header
		options += ", skip = " + strconv.Itoa(above)
	}
	found, err := j.sniff(ctx, options, b.format, first[0] == '\'')
	if err != nil {
		return j.malformed(err, b.format)
	}
	if found.Width > maxColumns {
		return errTooWide
	}
	if _, err := text.WriteString(found.NewLine + endMark + found.NewLine); err != nil {
		return j.written(err)
	}
	b.note("separator " + strconv.Quote(found.Delimiter))
	b.note(engine.When(b.format.Encoding != "", "encoding "+b.format.Encoding))
	b.pointIsUsual = found.Delimiter != ";"
	rows := &csvRows{grid: grid{builder: b, strict: true}, number: above}
	err = j.db.Select(ctx, fmt.Sprintf(
		"FROM read_csv(%s, auto_detect = false, delim = %s, quote = %s, escape = %s, %s)", options,
		syntax.Literal(found.Delimiter), syntax.Literal(found.Quote), syntax.Literal(found.Escape),
		textColumns(found.Width)), rows)
	switch {
	case rows.err != nil:
		return rows.err
	case err != nil:
		return j.malformed(err, b.format)
	case !rows.complete:
		return fmt.Errorf("a quote near row %d is never closed; mend the file", rows.number)
	}
	err = rows.end()
	// Where broken quoting rules out the real separator, the sniffer settles for one that splits nothing.
	others := strings.ReplaceAll(",;\t|", found.Delimiter, "")
	if err == nil && b.format.Delimiter == "" && len(rows.header) == 1 && strings.ContainsAny(rows.header[0], others) {
		return j.malformed(errUnsplit, b.format)
	}
	return err
}

var errUnsplit = errors.New("the header is not split")

// alignLineEnds writes a copy in which every row ends in LF, since DuckDB takes one
// kind of ending in a file. What is in quotes stays as it is.
func (j *job) alignLineEnds(path string) (string, error) {
	in, err := os.Open(path)
	if err != nil {
		return "", j.written(err)
	}
	defer os.Remove(path)
	defer in.Close()
	aligned, err := os.Create(j.newPath(j.scratchDir(), ".txt"))
	if err != nil {
		return "", j.written(err)
	}
	lines, out, quotes := bufio.NewReader(in), bufio.NewWriter(aligned), 0
	for err == nil {
		var line string
		line, err = lines.ReadString('\n')
		quotes += strings.Count(line, `"`)
		if row, found := strings.CutSuffix(line, "\r\n"); found && quotes%2 == 0 {
			line = row + "\n"
		}
		_, _ = out.WriteString(line) // the writer keeps its first error
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return aligned.Name(), j.written(err, out.Flush(), aligned.Close())
}

func (j *job) malformed(err error, format engine.FileFormat) error {
	what := "its rows do not all have the same separator, quoting and line ending"
	if line := errorLine.FindStringSubmatch(fault.From(err).Reason); line != nil {
		what = "line " + line[1] + " has too many cells, a stray quote, or more than 2 MB"
	}
	return j.reword(err, fmt.Sprintf("%s; mend the file, or set %s or header_row", what, setting(format, "delimiter")))
}

// sniff takes ' for a quote only in a file that starts with one. Elsewhere it is an
// apostrophe, and would join rows.
func (j *job) sniff(ctx context.Context, options string, format engine.FileFormat, apostrophes bool) (dialect, error) {
	if format.Delimiter != "" {
		options += ", delim = " + syntax.Literal(format.Delimiter)
	}
	if !apostrophes {
		options += `, quote = '"'`
	}
	all, err := fetch[dialect](ctx, j.db, `SELECT Delimiter, nullif(Quote, '(empty)') AS quote,
		nullif(Escape, '(empty)') AS escape, NewLineDelimiter AS new_line, len(Columns) AS width
		FROM sniff_csv(`+options+", all_varchar = true)")
	if err != nil {
		return dialect{}, err
	}
	// The sniffer sees only the first rows, and later ones may have quotes.
	found := all[0]
	found.Quote = cmp.Or(found.Quote, `"`)
	found.Escape = cmp.Or(found.Escape, found.Quote)
	found.NewLine = cmp.Or(strings.NewReplacer(`\r`, "\r", `\n`, "\n").Replace(found.NewLine), "\n")
	return found, nil
}

// textColumns is the option that reads the columns c0, c1 and so on as text.
func textColumns(count int) string {
	columns := make([]string, count)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d: 'VARCHAR'", i)
	}
	return "columns = {" + strings.Join(columns, ", ") + "}"
}

// csvRows passes what DuckDB reads to a grid.
type csvRows struct {
	grid
	number   int
	texts    []string
	err      error
	complete bool // the end mark has arrived
}

func (*csvRows) Columns([]engine.Column) {}

func (r *csvRows) Row(row []value.Value) error {
	r.complete = row[0].Raw() == endMark
	if r.complete {
		return nil
	}
	r.texts = r.texts[:0]
	for _, cell := range row {
		r.texts = append(r.texts, cell.Raw())
	}
	r.number++
	r.err = r.add(r.number, r.texts)
	return r.err
}
