// Package export writes a result for people's own programs, as CSV, Excel, Parquet
// or JSON Lines.
package export

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/value"
	"readgate/internal/warn"
)

// Request is one export.
type Request struct {
	Query gate.Query
	Path  string // its ending gives the format
	Raw   bool   // CSV gets nothing that is only for spreadsheets
	// Progress, if set, is told each second how far the work is.
	Progress func(message string)
}

// Result describes a finished file.
type Result struct {
	Path      string   `json:"path"`
	RowCount  int      `json:"row_count"`
	Bytes     int64    `json:"bytes"`
	Truncated bool     `json:"truncated"`
	Note      string   `json:"note,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// formats holds how each kind of file is written. A note tells the reader what
// to know about the file.
var formats = map[string]func(j *job, ctx context.Context, out io.Writer) (note string, err error){
	".csv": (*job).writeCSV, ".jsonl": (*job).writeJSONLines,
	".xlsx": (*job).writeExcel, ".parquet": (*job).writeParquet,
}

// Run writes the result of a read to a new file. The session's call must be one of
// [gate.ExportTool]. If the call fails, even after Run has returned, no file is left.
func Run(ctx context.Context, s *gate.Session, request Request) (Result, error) {
	write := formats[strings.ToLower(filepath.Ext(request.Path))]
	if write == nil {
		return Result{}, fault.New(fault.InvalidInput, "the file's name does not give its format").
			WithHint("End it in .csv, .xlsx, .parquet or .jsonl.")
	}
	file, err := newDraft(request.Path, s.Limits().FileBytes)
	if err != nil {
		return Result{}, err
	}
	defer file.discard()
	j := &job{Request: request, session: s, draft: file}
	defer j.reportProgress()()
	note, err := write(j, ctx, file.out)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Result{}, err
	}
	if err := file.publish(); err != nil {
		return Result{}, err
	}
	s.OnFailure(file.withdraw)
	return Result{
		Path: request.Path, RowCount: int(j.rowsRead.Load()), Bytes: file.out.size, Truncated: j.outcome.Capped,
		Note: strings.TrimSpace(j.cutNote() + " " + note), Warnings: s.Warnings(),
	}, nil
}

// job is an export that is running.
type job struct {
	Request
	session *gate.Session
	draft   *draft
	outcome gate.Outcome

	rowsRead, rowsConverted atomic.Int64
}

func (j *job) cutNote() string {
	switch {
	case !j.outcome.Capped:
		return ""
	case j.outcome.Cap < j.session.Limits().Rows:
		return fmt.Sprintf("Rows were cut at %d, which fill a sheet; .csv and .parquet hold more.", j.outcome.Cap)
	}
	return fmt.Sprintf("Rows were cut at %d by export.max_rows; narrow the query.", j.outcome.Cap)
}

// read runs the query.
func (j *job) read(ctx context.Context, sink engine.Sink) (err error) {
	j.outcome, err = warn.Query(ctx, j.session, j.Query, announced{sink, j})
	return err
}

// announced counts rows, and lets none through before the audit log has the call.
type announced struct {
	engine.Sink
	job *job
}

func (a announced) Row(row []value.Value) error {
	if a.job.rowsRead.Add(1) == 1 {
		if err := a.job.session.Announce(); err != nil {
			return err
		}
	}
	return a.Sink.Row(row)
}

// reportProgress reports until stop is called. It goes by the clock, so a query
// that has no row yet is reported too.
func (j *job) reportProgress() (stop func()) {
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for j.Progress != nil {
			select {
			case <-stopped:
				return
			case <-time.After(time.Second):
			}
			if read, converted := j.rowsRead.Load(), j.rowsConverted.Load(); converted > 0 {
				j.Progress(fmt.Sprintf("%d of %d rows written", converted, read))
			} else {
				j.Progress(fmt.Sprintf("%d rows read", read))
			}
		}
	})
	return func() {
		close(stopped)
		reporting.Wait()
	}
}

func linesTo(out io.Writer) WriteLine {
	return func(line []byte) error {
		_, err := out.Write(append(line, '\n'))
		return err
	}
}

func (j *job) writeJSONLines(ctx context.Context, out io.Writer) (string, error) {
	return "", j.read(ctx, &JSONLines{WriteLine: linesTo(out)})
}

func (j *job) writeCSV(ctx context.Context, out io.Writer) (note string, err error) {
	if !j.Raw { // without a byte order mark, Excel does not read the file as UTF-8
		if _, err := io.WriteString(out, "\uFEFF"); err != nil {
			return "", err
		}
	}
	writer := &CSV{WriteLine: linesTo(out), Raw: j.Raw, quoteDigits: !j.Raw}
	if j.session.Language().Traits().LateColumns {
		err = j.withSpool(ctx, func(rows *spool) error {
			writer.Columns(rows.columns)
			return rows.replay(ctx, writer.Row)
		})
	} else {
		err = j.read(ctx, writer)
	}
	if err != nil {
		return "", err
	}
	if writer.quotedDigits {
		note = "A spreadsheet may drop this file's leading zeros, or round its long numbers; .xlsx keeps them."
	}
	return note, writer.Finish()
}
