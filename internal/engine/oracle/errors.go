package oracle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sijms/go-ora/v2/network"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// The server's errors that change what happens next.
const (
	markedForKill     = 31
	commitInCode      = 34
	invalidIdentifier = 904
	noSuchTable       = 942
	nullPassword      = 1005
	wrongPassword     = 1017
	viewNotExplained  = 1039
	noCreateSession   = 1045
	unknownSchema     = 1435
	definitionChanged = 1466
	idleTooLong       = 2396
	connectedTooLong  = 2399
	unknownSID        = 12505
	unknownService    = 12514
	accountLocked     = 28000
	passwordExpired   = 28001
	readOnlySession   = 28193
)

func isCode(err error, codes ...int) bool {
	refusal, answered := errors.AsType[*network.OracleError](err)
	return answered && slices.Contains(codes, refusal.ErrCode)
}

func native(refusal *network.OracleError) string { return fmt.Sprintf("ORA-%05d", refusal.ErrCode) }

var errFetchTooLarge = fault.New(fault.DB, "one fetch of rows is larger than %d MiB", engine.MaxRowBytes>>20).
	WithHint("Select a part of each long value, as DBMS_LOB.SUBSTR(column, 2000), or lower max_rows.")

// failure words an error of the driver. Any other, such as a sink's, stays as it is.
func (c *connection) failure(ctx context.Context, err error) error {
	refusal, answered := errors.AsType[*network.OracleError](err)
	_, worded := errors.AsType[*fault.Error](err)
	switch {
	case err != nil && c.wire.Exceeded():
		return errFetchTooLarge
	case err == nil, worded:
		return err
	case ctx.Err() != nil:
		return engine.ErrTimedOut
	case answered && !refusal.Bad():
		return complaint(refusal)
	case strings.HasPrefix(err.Error(), "unable to decode"), strings.HasPrefix(err.Error(), "TTC error"):
		return undecodable("the driver could not decode the server's answer")
	case c.broken:
		return engine.ErrLost
	}
	return err
}

// beforeStatement is failure for a step that precedes the statement, so that the
// pool may replace a connection that has broken.
func (c *connection) beforeStatement(ctx context.Context, err error) error {
	if c.broken && ctx.Err() == nil {
		return engine.NotSent(engine.Unreachable(io.EOF))
	}
	return c.failure(ctx, err)
}

func complaint(refusal *network.OracleError) *fault.Error {
	message, _, _ := strings.Cut(refusal.ErrMsg, "\nHelp: ")
	known := fault.New(fault.DB, "%s", cmp.Or(strings.TrimSpace(message), native(refusal)))
	known.Native, known.Hint = native(refusal), hints[refusal.ErrCode]
	// These ranges hold the complaints about syntax, types, numbers and dates.
	if code := refusal.ErrCode; isParseError(refusal) || 1700 <= code && code < 1900 || code == 1427 || code == 1476 {
		known.Cause = fault.WrongQuery
	}
	return known
}

const adviseDates = "Give a date its format: TO_DATE(:day, 'YYYY-MM-DD'), " +
	"or TO_TIMESTAMP(:at, 'YYYY-MM-DD HH24:MI:SS.FF')."

const afterWrite = "A function behind this query writes, which is not allowed. Read the tables without it."

var hints = map[int]string{
	definitionChanged: "The table was made or altered a moment ago. Try again in a few seconds.",
	commitInCode:      afterWrite,
	readOnlySession:   afterWrite,
	viewNotExplained: "A plan or a cost estimate needs the right to read a view's own tables. " +
		"Query tables, or use the catalog tools.",
	1031:  "This account lacks a privilege. Read other tables, or tell the user.",
	41900: "This account lacks a privilege. Read other tables, or tell the user.",
	4021:  "Another session holds a lock. Try again shortly, or tell the user.",
	1555:  "The rows changed too much while they were read. Read less, or try again.",
	1652:  "It needs more temporary space than the server has. Sort or join fewer rows.",
	4063:  "The view is broken, and its owner must mend it. Read the base tables instead.",
	1502:  "An index is unusable, and its owner must rebuild it. Tell the user.",
	1795:  "A list may have 1,000 items. Split it, and join the parts with OR.",
	1843:  adviseDates,
	1861:  adviseDates,
}

// locate adds the name of what is missing to the server's complaint about sql.
func locate(err error, sql string, tokens sqlscan.Tokens) error {
	refusal, answered := errors.AsType[*network.OracleError](err)
	if !answered || !isCode(err, noSuchTable, invalidIdentifier) {
		return err
	}
	name := missingName(refusal.ErrMsg, sql, refusal.ErrPos())
	switch {
	case refusal.ErrCode == noSuchTable:
		return complaint(refusal).Because(fault.MissingTable, name)
	case slices.ContainsFunc(namesIn(tokens), func(d dotted) bool { return d.called && d.last() == name }):
		return complaint(refusal).Because(fault.MissingFunction, name)
	}
	return complaint(refusal).Because(fault.MissingColumn, name)
}

// missingName returns the last name that message quotes. Before release 23 a
// missing table is told only by its place in sql.
func missingName(message, sql string, at int) string {
	line, _, _ := strings.Cut(message, "\n")
	if pieces := strings.Split(line, `"`); len(pieces) > 2 {
		return pieces[len(pieces)-2]
	}
	if 0 <= at && at < len(sql) {
		rest, _ := syntax.Scan(sql[at:]) // what comes before an error will do
		if names := namesIn(rest); len(names) > 0 {
			return names[0].last()
		}
	}
	return ""
}
