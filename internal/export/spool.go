package export

import (
	"bufio"
	"context"
	"encoding/gob"
	"io"
	"regexp"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// spool keeps a result on disk, for a format that must know every column and its
// type before the first row.
type spool struct {
	job       *job
	file      *boundedFile
	encoder   *gob.Encoder
	documents bool // cells may be Extended JSON

	columns []engine.Column
	surveys []survey // by column
	record  record
}

// record is a row on disk.
type record struct {
	Kinds []byte
	Cells []string
}

// withSpool reads the whole result, and then lets write replay it.
func (j *job) withSpool(ctx context.Context, write func(*spool) error) error {
	file, err := j.draft.create("rows")
	if err != nil {
		return err
	}
	defer file.file.Close()
	rows := &spool{job: j, file: file, encoder: gob.NewEncoder(file)}
	rows.documents = j.session.Language().Traits().LateColumns
	if err := j.read(ctx, rows); err != nil {
		return err
	}
	if err := file.buffer.Flush(); err != nil {
		return fault.Unwritten(err)
	}
	err = write(rows)
	if err != nil && ctx.Err() == nil {
		return fault.Unwritten(err)
	}
	return ctx.Err()
}

func (s *spool) Columns(columns []engine.Column) {
	for _, column := range columns[len(s.columns):] {
		s.columns, s.surveys = append(s.columns, column), append(s.surveys, newSurvey(column.Type))
	}
}

func (s *spool) Row(row []value.Value) error {
	s.record = record{s.record.Kinds[:0], s.record.Cells[:0]}
	for i, cell := range row {
		if s.documents && cell.Kind() == value.KindJSON {
			cell = unwrap(cell, &s.surveys[i])
		}
		s.surveys[i].add(cell)
		s.record.Kinds, s.record.Cells = append(s.record.Kinds, byte(cell.Kind())), append(s.record.Cells, cell.Raw())
	}
	return s.encoder.Encode(&s.record)
}

// replay passes on each row, as wide as the last.
func (s *spool) replay(ctx context.Context, each func(row []value.Value) error) error {
	decoder := gob.NewDecoder(bufio.NewReaderSize(io.NewSectionReader(s.file.file, 0, s.file.size), bufferBytes))
	row := make([]value.Value, len(s.columns))
	for range s.job.rowsRead.Load() {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.record = record{s.record.Kinds[:0], s.record.Cells[:0]}
		if err := decoder.Decode(&s.record); err != nil {
			return err
		}
		clear(row)
		for i, kind := range s.record.Kinds {
			row[i] = value.FromRaw(value.Kind(kind), s.record.Cells[i])
		}
		if err := each(row); err != nil {
			return err
		}
		s.job.rowsConverted.Add(1)
	}
	return nil
}

var wrapped = regexp.MustCompile(`^\{"\$(oid|uuid|date|numberLong|numberDouble|numberDecimal)":"([\w.:+-]+)"\}$`)

// unwrap turns an id, a date or a number in Extended JSON into a plain cell.
func unwrap(cell value.Value, column *survey) value.Value {
	match := wrapped.FindStringSubmatch(cell.Raw())
	if match == nil {
		return cell
	}
	switch match[1] {
	case "date":
		column.declared = declaredTime
		return value.Text(match[2])
	case "oid", "uuid":
		return value.Text(match[2])
	}
	if !spelledNumber.MatchString(match[2]) {
		return cell
	}
	return value.Decimal(match[2])
}

// spelledNumber keeps a document that only imitates a number from passing as one.
var spelledNumber = regexp.MustCompile(`^(NaN|-?Infinity|-?\d+(\.\d+)?([eE][+-]?\d+)?)$`)
