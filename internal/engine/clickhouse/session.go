package clickhouse

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// request is one statement. The server keeps nothing of it for the next.
type request struct {
	id, sql    string
	parameters map[string]string
	settings   map[string]string
	zone       *time.Location
	totals     bool // the result may end with the row of WITH TOTALS
}

// receiver passes a result to a sink, until the first error. With no sink it
// keeps only the last row.
type receiver struct {
	sink    engine.Sink
	err     error
	stopped func()

	heading []engine.Column
	rows    int
	last    []value.Value
}

func (r *receiver) columns(columns []engine.Column) {
	if r.heading == nil && r.sink != nil { // each native block repeats them
		r.sink.Columns(columns)
	}
	r.heading = columns
}

func (r *receiver) wantsRows() bool { return r.err == nil }

func (r *receiver) row(row []value.Value) {
	r.rows, r.last = r.rows+1, row
	if r.sink != nil {
		r.fail(r.sink.Row(row))
	}
}

func (r *receiver) fail(err error) {
	if err != nil && r.wantsRows() {
		r.err = err
		r.stopped()
	}
}

func (db *database) Run(ctx context.Context, read guard.Read, sink engine.Sink) error {
	return db.execute(ctx, request{sql: limited(read), parameters: parametersOf(read.Statement()), totals: hasTotals(read.Statement().Tokens)}, sink)
}

func (db *database) Explain(ctx context.Context, read guard.Read, analyze bool, sink engine.Sink) error {
	sql, _ := withoutFormat(read.Statement())
	if sql = "EXPLAIN indexes = 1 " + sql; analyze {
		sql = "EXPLAIN ANALYZE " + limited(read) // as the cost guard saw it
	}
	return db.execute(ctx, request{sql: sql, parameters: parametersOf(read.Statement())}, sink)
}

// withoutFormat drops a closing FORMAT clause, since the reply has one form.
func withoutFormat(statement guard.Statement) (string, sqlscan.Tokens) {
	text, tokens := statement.Text, statement.Tokens
	for n := len(tokens) - 2; n > 0 && tokens[n].Is("FORMAT") && tokens[n+1].IsName(); n -= 2 {
		// Here it is a column or a table called format.
		if tokens[n+1].Is("ASC", "DESC", "ASCENDING", "DESCENDING", "END", "FINAL") || tokens[n-1].Is("SELECT", "FROM", "JOIN", "AS", ",", ".") {
			break
		}
		text, tokens = text[:tokens[n].Start], tokens[:n]
	}
	return text, tokens
}

// limited returns the text to run. A set operation gets no LIMIT, which would
// apply to its last operand alone.
func limited(read guard.Read) string {
	text, tokens := withoutFormat(read.Statement())
	for i, token := range tokens {
		leavesColumnsOut := tokens.At(i-1).Is("*") && !startsQuery(tokens, i+1)
		if token.Depth == 0 && (token.Is("UNION", "INTERSECT", "TOP") || token.Is("EXCEPT") && !leavesColumnsOut) {
			return text
		}
	}
	if last := tokens[len(tokens)-1]; last.Kind != sqlscan.Symbol || last.Is(")", "]", "}", "*") {
		text, _ = sqlscan.WithLimit(text, tokens, read.MaxRows())
	}
	return text
}

func startsQuery(tokens sqlscan.Tokens, i int) bool {
	for tokens.At(i).Is("(") {
		i++
	}
	return tokens.At(i).Is("SELECT", "WITH", "FROM", "ALL", "DISTINCT")
}

// execute runs a request in read-only mode.
func (db *database) execute(ctx context.Context, r request, sink engine.Sink) error {
	server, err := db.currentProfile(ctx)
	if err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	if r.settings, err = server.settingsFor(time.Until(deadline)); err != nil {
		return err
	}
	r.zone = server.zone
	err = db.exchange(ctx, r, sink)
	if hasCode(err, codeReadOnly) || hasCode(err, codeConstraint) {
		db.profile.Store(nil) // it may have changed
	}
	return err
}

// exchange sends a request, and has the server stop it if ctx ends, the sink
// fails or the link breaks. A read-only account can set no timeout, and hanging
// up does not stop its HTTP query, so that is done with KILL QUERY.
func (db *database) exchange(ctx context.Context, r request, sink engine.Sink) error {
	if ctx.Err() != nil {
		return engine.ErrTimedOut
	}
	r.id = "readgate-" + rand.Text()
	link, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	kill := func(ctx context.Context) {
		sql := "KILL QUERY WHERE query_id = " + syntax.Literal(r.id) + " ASYNC"
		_ = db.send(ctx, request{sql: sql}, &receiver{stopped: func() {}}) // hanging up and the timeout remain
	}
	// A KILL that overtakes the query finds nothing, so it is repeated.
	watcher := engine.Watch(ctx, engine.Interrupter{Cancel: kill, Repeat: true, HangUp: hangUp})
	defer watcher.End()
	to := &receiver{sink: sink, stopped: watcher.Drain}
	err := db.send(link, r, to)
	if errors.Is(err, engine.ErrLost) {
		watcher.Abort()
	}
	switch {
	case to.err != nil:
		return to.err
	case ctx.Err() != nil && (err == nil || fault.From(err).Cause != fault.Unreachable):
		return engine.ErrTimedOut // a stopped query may end as if it were whole
	}
	return err
}

// send passes rows on until the receiver fails, and returns when the server has
// finished. It drops the connection when ctx ends.
func (db *database) send(ctx context.Context, r request, to *receiver) error {
	switch {
	case db.endpoint.native:
		return db.use(ctx, func(c *connection) error { return c.sendNative(r, to) })
	case r.totals:
		return db.sendWithTotals(ctx, r, to)
	}
	return db.sendHTTP(ctx, r, to)
}

// query runs a statement of our own; see [engine.Collect].
func query[T any](ctx context.Context, db *database, sql string, parameters map[string]string) ([]T, error) {
	return engine.Collect[T](func(sink engine.Sink) error {
		return db.execute(ctx, request{sql: sql, parameters: parameters}, sink)
	})
}

// The server's error codes.
const (
	codeSyntax          = 62
	codeUnknownDatabase = 81
	codeTimeout         = 159
	codeReadOnly        = 164
	codeConstraint      = 452
)

var (
	loginCodes   = map[int32]bool{192: true, 193: true, 194: true, 195: true, 516: true}
	missingCodes = map[int32]fault.Cause{
		60: fault.MissingTable, 390: fault.MissingTable, 47: fault.MissingColumn, 46: fault.MissingFunction, 63: fault.MissingFunction,
	}

	missingName = regexp.MustCompile("['`]([^'`]+)['`]|(?:Table|function) (\\S+?)\\.?(?: |$)")
	// trailer starts what is left out of a message: suggestions, which could name
	// a hidden table, the echo of the query, and the server's version.
	trailer = regexp.MustCompile(`(?is)[\s.,:(]*(?:maybe you meant|did you mean|\bin scope |while executing '|stack trace|\([A-Z_]+\) \(version ).*`)

	errNoDatabase = fault.NoConnection("the database does not exist",
		"Check the database in the connection's URL, and default_schema.")
)

// translate classifies the server's complaint.
func translate(complaint *proto.Exception) error {
	if loginCodes[complaint.Code] {
		return engine.LoginFailed()
	}
	reason, _, _ := strings.Cut(trailer.ReplaceAllString(strings.TrimSpace(complaint.Message), ""), ". Expected one of:")
	failure := &fault.Error{Code: fault.DB, Reason: reason, Native: strconv.Itoa(int(complaint.Code))}
	switch complaint.Code {
	case codeTimeout:
		return failure.Because(fault.TimedOut, "")
	case codeReadOnly:
		return failure.WithHint("ClickHouse allows few table functions in read-only mode. Use numbers() for zeros(), values() for format(), the name for dictionary(), and EXPLAIN as a statement of its own.")
	}
	if match := missingName.FindStringSubmatch(reason); match != nil {
		return failure.Because(missingCodes[complaint.Code], match[1]+match[2])
	}
	return failure
}

func hasCode(err error, code int) bool {
	return err != nil && fault.From(err).Native == strconv.Itoa(code)
}
