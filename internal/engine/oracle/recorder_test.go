package oracle

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/network"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

const recordedURL = "oracle://app:hunter2secret@db.invalid/shop"

// recorder is a database/sql driver that notes each call and answers from a script.
type recorder struct {
	mu      sync.Mutex
	calls   []string
	scripts []script
}

// script answers the statements that hold a text.
type script struct {
	text   string
	answer func(c *recorded, args []string) (*table, error)
}

// table is a result in the driver's own forms.
type table struct {
	types  []goora.TNSType
	scale  int64
	rows   [][]driver.Value
	ending func() error // in place of io.EOF
	closed func()
}

func rowsOf(rows ...[]driver.Value) *table { return &table{rows: rows} }

func row(cells ...driver.Value) []driver.Value { return cells }

func oraError(code int, message string) error {
	err := network.NewOracleError(code)
	err.ErrMsg = fmt.Sprintf("ORA-%05d: %s\nHelp: https://docs.oracle.com/error-help/db/\n", code, message)
	return err
}

// onCall adds a script, which comes before the earlier ones.
func (r *recorder) onCall(text string, answer func(c *recorded, args []string) (*table, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scripts = slices.Insert(r.scripts, 0, script{text, answer})
}

func (r *recorder) on(text string, rows ...[]driver.Value) {
	r.onCall(text, func(*recorded, []string) (*table, error) { return rowsOf(rows...), nil })
}

// onNamed answers with the rows whose cell at that index is among the arguments.
func (r *recorder) onNamed(text string, index int, rows ...[]driver.Value) {
	r.onCall(text, func(_ *recorded, args []string) (*table, error) {
		return rowsOf(filter(rows, func(row []driver.Value) bool { return slices.Contains(args, fmt.Sprint(row[index])) })...), nil
	})
}

func (r *recorder) fail(text string, err error) {
	r.onCall(text, func(*recorded, []string) (*table, error) { return nil, err })
}

func (r *recorder) note(call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
}

// noted returns the calls, but for queries of the dictionary.
func (r *recorder) noted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return filter(r.calls, func(call string) bool { return !strings.HasPrefix(call, "SELECT") || !strings.Contains(call, "sys.") })
}

func (r *recorder) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = nil
}

// want checks the calls since the last time.
func (r *recorder) want(t *testing.T, calls ...string) {
	t.Helper()
	if got := r.noted(); !slices.Equal(got, calls) {
		t.Errorf("the driver got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(calls, "\n"))
	}
	r.forget()
}

func newRecorder() *recorder {
	r := &recorder{}
	r.on("NLS_CHARSET_ID", row("873", "+00:00"))
	r.on("session_privs", row("Oracle Database 19.0.0.0.0", "APP", nil, nil, nil, nil, nil))
	r.on("SELECT "+currentSchema, row("APP"))
	return r
}

func (r *recorder) driver() engine.Driver {
	recording := Driver
	recording.Open = func(settings engine.Settings) (engine.DB, error) {
		db, err := open(settings)
		if err == nil {
			db.(*database).login = func(_ string, w *engine.Wire, _ *tls.Config) (client, error) {
				r.note("login")
				return &recorded{recorder: r, wire: w, broke: make(chan struct{})}, nil
			}
		}
		return db, err
	}
	return recording
}

// serve starts a server whose one connection is made already.
func (r *recorder) serve(t *testing.T, adjust ...func(*config.Config, *config.Connection)) *enginetest.Server {
	t.Helper()
	s := enginetest.Start(t, r.driver(), recordedURL, adjust...)
	s.Account()
	r.forget()
	return s
}

type recorded struct {
	*recorder
	wire     *engine.Wire
	broke    chan struct{}
	prefetch int
	killed   error // what the session is told at its next call
}

func (c *recorded) answer(sql string, args []driver.NamedValue) (*table, error) {
	call := sql
	for _, arg := range args {
		call += fmt.Sprintf(" <%T %[1]v>", arg.Value)
	}
	c.note(call)
	if c.killed != nil {
		return nil, c.killed
	}
	c.mu.Lock()
	scripts := slices.Clone(c.scripts)
	c.mu.Unlock()
	for _, s := range scripts {
		if strings.Contains(sql, s.text) {
			return s.answer(c, engine.Pluck(args, func(arg driver.NamedValue) string { return fmt.Sprint(arg.Value) }))
		}
	}
	return rowsOf(), nil
}

func (c *recorded) ExecContext(_ context.Context, sql string, args []driver.NamedValue) (driver.Result, error) {
	_, err := c.answer(sql, args)
	return driver.ResultNoRows, err
}

func (c *recorded) QueryContext(_ context.Context, sql string, args []driver.NamedValue) (driver.Rows, error) {
	result, err := c.answer(sql, args)
	if err == nil && !strings.Contains(sql, "sys.") {
		result.closed = func() { c.note("close cursor") }
	}
	return result, err
}

func (c *recorded) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return c.Begin() }

func (c *recorded) Begin() (driver.Tx, error) {
	c.note("autocommit off")
	return c, nil
}

func (c *recorded) Commit() error { return c.send("commit") }

func (c *recorded) Rollback() error { return c.send("rollback") }

func (c *recorded) Close() error { return c.send("logoff") }

func (c *recorded) send(call string) error {
	_, err := c.answer(call, nil)
	return err
}

// Ping is not noted, since it depends on the time between calls.
func (c *recorded) Ping(context.Context) error { return c.killed }

func (c *recorded) Break() error {
	c.note("break")
	close(c.broke)
	return nil
}

func (c *recorded) Prefetch(rows int) { c.prefetch = rows }

func (c *recorded) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }

func (t *table) Columns() []string {
	width := len(t.types)
	if len(t.rows) > 0 {
		width = len(t.rows[0])
	}
	return slices.Repeat([]string{"C"}, width)
}

func (t *table) ColumnTypeDatabaseTypeName(i int) string {
	if i >= len(t.types) {
		return goora.NCHAR.String()
	}
	return t.types[i].String()
}

func (t *table) ColumnTypePrecisionScale(int) (precision, scale int64, ok bool) {
	return 38, t.scale, true
}

func (t *table) Next(cells []driver.Value) error {
	switch {
	case len(t.rows) > 0:
		copy(cells, t.rows[0])
		t.rows = t.rows[1:]
		return nil
	case t.ending != nil:
		return t.ending()
	}
	return io.EOF
}

func (t *table) Close() error {
	if t.closed != nil {
		t.closed()
	}
	return nil
}
