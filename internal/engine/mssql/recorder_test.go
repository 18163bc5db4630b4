package mssql

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	mssqldb "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/guard"
)

// resultSet is one result as the real driver presents it.
type resultSet struct {
	names, types []string
	rows         [][]driver.Value
	err          error // after the rows
	own          bool  // it answers one of our own queries
}

// document is the result of FOR JSON, which comes in pieces.
func document(text string) []resultSet {
	set := resultSet{names: []string{"JSON" + documentColumn}, types: []string{"NVARCHAR"}}
	for piece := range slices.Chunk([]rune(text), 7) {
		set.rows = append(set.rows, []driver.Value{string(piece)})
	}
	return []resultSet{set}
}

// catalogRows is the result of one of our own queries, written as an array of
// JSON objects. As from the server, an array within a row arrives as text.
func catalogRows(text string) []resultSet {
	var objects []map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &objects); err != nil && text != "" {
		panic(err)
	}
	set := resultSet{own: true}
	for _, object := range objects {
		set.names = slices.AppendSeq(set.names, maps.Keys(object))
	}
	set.names = append(slices.Compact(slices.Sorted(slices.Values(set.names))), "filler")
	set.types = make([]string, len(set.names))
	for _, object := range objects {
		row := make([]driver.Value, len(set.names))
		for i, name := range set.names {
			if cell := string(object[name]); strings.HasPrefix(cell, "[") {
				row[i] = cell
			} else if n, err := strconv.ParseInt(cell, 10, 64); err == nil {
				row[i] = n
			} else {
				_ = json.Unmarshal(object[name], &row[i]) // a missing one stays NULL
			}
		}
		set.rows = append(set.rows, row)
	}
	return []resultSet{set}
}

func numbers(n int) []resultSet {
	set := resultSet{names: []string{"n"}, types: []string{"INT"}}
	for i := range n {
		set.rows = append(set.rows, []driver.Value{int64(i + 1)})
	}
	return []resultSet{set}
}

type responder func(ctx context.Context, sql string, args []driver.NamedValue) ([]resultSet, error)

// recorder is a database/sql driver that notes what it is asked to do.
type recorder struct {
	t        testing.TB
	respond  responder // for all but the session's own statements
	fail     func(sql string) error
	account  string
	filtered [][]driver.Value // the rows of filtered.sql

	mu  sync.Mutex
	log []string
}

const recorderURL = "mssql://reader:hush-hush@127.0.0.1:1/shop"

func record(t testing.TB, respond responder) *recorder {
	return &recorder{t: t, respond: respond, account: `[{"version":"SQL Server 16","user":"reader"}]`, fail: func(string) error { return nil }}
}

func always(sets []resultSet, err error) responder {
	return func(context.Context, string, []driver.NamedValue) ([]resultSet, error) { return sets, err }
}

func (r *recorder) driver() engine.Driver {
	recording := Driver
	recording.Open = func(settings engine.Settings) (engine.DB, error) {
		return open(settings, func(msdsn.Config, mssqldb.Dialer) driver.Connector { return r })
	}
	return recording
}

func (r *recorder) open(settings engine.Settings) *database {
	settings.URL, _ = connstr.ParseURL(recorderURL)
	if settings.MaxConnections = 1; settings.Log == nil {
		settings.Log = slog.New(slog.DiscardHandler)
	}
	db, err := r.driver().Open(settings)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = db.Close() })
	return db.(*database)
}

// serve starts a server that has made its first connection.
func (r *recorder) serve(adjust ...adjustment) *enginetest.Server {
	s := enginetest.Start(r.t, r.driver(), recorderURL, adjust...)
	s.Account()
	r.take()
	return s
}

var lockWait = regexp.MustCompile(`LOCK_TIMEOUT [1-9]\d*`)

func (r *recorder) note(entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, _, _ = strings.Cut(entry, ";\n"+strings.TrimSpace(filteredSQL)) // see TestRowSecurityCostsNoRoundTrip
	r.log = append(r.log, lockWait.ReplaceAllString(entry, "LOCK_TIMEOUT n"))
}

func (r *recorder) take() (log []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	log, r.log = r.log, nil
	return log
}

func (r *recorder) want(entries ...string) {
	r.t.Helper()
	if diff := cmp.Diff(entries, r.take()); diff != "" {
		r.t.Errorf("the driver was asked (-want +got):\n%s", diff)
	}
}

func (r *recorder) Driver() driver.Driver { return nil }

func (r *recorder) Connect(context.Context) (driver.Conn, error) {
	r.note("connect")
	return recordedConn{recorder: r}, nil
}

type recordedConn struct {
	driver.Conn
	*recorder
}

func (recordedConn) Close() error { return nil }

func (c recordedConn) ResetSession(context.Context) error {
	c.note("reset")
	return nil
}

func (c recordedConn) PrepareContext(_ context.Context, sql string) (driver.Stmt, error) {
	return recordedStatement{recorder: c.recorder, sql: strings.TrimSpace(sql)}, nil
}

type recordedStatement struct {
	driver.Stmt
	*recorder
	sql string
}

func (recordedStatement) Close() error { return nil }

func (s recordedStatement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	entry, asksFiltered := s.sql, strings.HasSuffix(s.sql, strings.TrimSpace(filteredSQL))
	for _, arg := range args {
		entry += fmt.Sprintf(" <%s %T %[2]v>", arg.Name, arg.Value)
	}
	s.note(entry)
	var sets []resultSet
	err := s.fail(s.sql)
	switch {
	case err == nil && asksFiltered:
		sets = []resultSet{{names: make([]string, 3), types: make([]string, 3), rows: s.filtered}}
	case err != nil, strings.HasPrefix(s.sql, "SET "), s.sql == rollback:
	case strings.HasPrefix(s.sql, accountQuery):
		sets = catalogRows(s.account)
	default:
		sets, err = s.respond(ctx, s.sql, args)
	}
	if len(sets) > 0 && sets[0].own {
		s.checkOwnQuery(len(args))
	}
	return &recordedRows{s.recorder, append(slices.Clone(sets), resultSet{})[:max(1, len(sets))]}, err
}

// checkOwnQuery holds our catalog queries to the grammar, to the reserved words
// and to their arguments, which is as far as they can be checked here.
func (s recordedStatement) checkOwnQuery(args int) {
	_, tokens, err := syntax.Statement(s.sql)
	if err == nil {
		_, err = new(database).judgeTokens(tokens)
	}
	for i, token := range tokens {
		if token.Is("AS") && classOf(tokens.At(i+1)) >= callable {
			err = fmt.Errorf("the alias %s is reserved", tokens[i+1].Text)
		}
	}
	if err != nil || strings.Contains(s.sql, fmt.Sprint("@p", args+1)) || args > 0 && !strings.Contains(s.sql, fmt.Sprint("@p", args)) {
		s.t.Errorf("%s\nwith %d arguments: %v", s.sql, args, err)
	}
}

type recordedRows struct {
	*recorder
	sets []resultSet
}

func (r *recordedRows) Columns() []string                       { return r.sets[0].names }
func (r *recordedRows) ColumnTypeDatabaseTypeName(i int) string { return r.sets[0].types[i] }
func (r *recordedRows) HasNextResultSet() bool                  { return len(r.sets) > 1 }

func (r *recordedRows) NextResultSet() error {
	r.sets = r.sets[1:]
	return nil
}

func (r *recordedRows) Next(cells []driver.Value) error {
	switch set := &r.sets[0]; {
	case len(set.rows) > 0:
		copy(cells, set.rows[0])
		set.rows = set.rows[1:]
		return nil
	case set.err != nil:
		return set.err
	}
	return io.EOF
}

func (r *recordedRows) Close() error {
	if len(r.sets[0].rows) > 0 {
		r.note("attention")
	}
	return nil
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func approve(ctx context.Context, db *database, sql string) (guard.Read, error) {
	return guard.Approve(ctx, db, guard.Request{Text: sql, MaxLength: 1 << 16, MaxRows: 11})
}
