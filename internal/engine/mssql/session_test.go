package mssql

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	mssqldb "github.com/microsoft/go-mssqldb"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
	"readgate/internal/result"
)

type (
	adjustment = func(*config.Config, *config.Connection)
	args       = enginetest.Args
)

const (
	begun = "SET QUOTED_IDENTIFIER ON; SET IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647; SET DATEFORMAT ymd; " +
		"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET DEADLOCK_PRIORITY LOW; SET LOCK_TIMEOUT n; " +
		"BEGIN TRANSACTION"
	rolledBack = "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION"
	sent       = "SELECT  TOP (1001) n FROM t"
)

func TestStatementsOnSuccess(t *testing.T) {
	r := record(t, always(numbers(5), nil))
	s := r.serve()
	s.WantRows("SELECT n FROM t;", "[[1],[2],[3],[4],[5]]")
	r.want("reset", begun, sent, rolledBack)

	if reply := s.WantRows("SELECT n FROM t", "[[1],[2]]", args{"max_rows": 2}); !reply.Truncated {
		t.Errorf("not marked as cut: %s", reply.Text)
	}
	r.want("reset", begun, "SELECT  TOP (3) n FROM t", "attention", rolledBack)
}

func TestStatementsOnError(t *testing.T) {
	first := mssqldb.Error{Number: 8134, Message: "Divide by zero error encountered."}
	complaint := mssqldb.Error{Number: 3621, Message: "The statement has been terminated.", All: []mssqldb.Error{first}}
	midway := numbers(2)
	midway[0].err = complaint
	for _, respond := range []responder{always(nil, complaint), always(midway, nil)} {
		r := record(t, respond)
		s := r.serve()
		for range 2 {
			s.WantError("SELECT n FROM t", "db_error: Divide by zero")
			r.want("reset", begun, sent, rolledBack)
		}
	}
}

func TestStatementsOnTimeoutAndCancel(t *testing.T) {
	var r *recorder
	started := make(chan struct{}, 2)
	r = record(t, func(ctx context.Context, _ string, _ []driver.NamedValue) ([]resultSet, error) {
		started <- struct{}{}
		<-ctx.Done()
		r.note("attention")
		return nil, ctx.Err()
	})
	r.serve(func(_ *config.Config, c *config.Connection) { c.StatementTimeoutS = 0.5 }).WantError("SELECT n FROM t", "db_error: timeout")
	r.want("reset", begun, sent, "attention", rolledBack)
	<-started

	s := r.serve()
	id, _ := s.Send("tools/call", args{"name": "query", "arguments": s.Statement("SELECT n FROM t")})
	<-started
	s.Notify("notifications/cancelled", args{"requestId": id})
	enginetest.Eventually(t, "the call was audited", func() bool {
		log, _ := s.Audit()
		return strings.Contains(log, "cancelled")
	})
	r.want("reset", begun, sent, "attention", rolledBack)
}

// failOnce makes the first statement with the prefix fail.
func (r *recorder) failOnce(prefix string, err error) {
	r.fail = func(sql string) (failure error) {
		if strings.HasPrefix(sql, prefix) {
			failure, err = err, nil
		}
		return failure
	}
}

func TestDoubtfulConnectionsAreReplaced(t *testing.T) {
	r := record(t, always(numbers(1), nil))
	s := r.serve()
	dropped := &net.OpError{Op: "read", Addr: &net.TCPAddr{Port: 4242}, Err: io.EOF}

	r.failOnce("SET QUOTED", dropped)
	s.WantRows("SELECT n FROM t", "[[1]]")
	r.want("reset", begun, "connect", "reset", begun, sent, rolledBack)

	r.failOnce("IF", mssqldb.Error{Number: 3903})
	s.WantRows("SELECT n FROM t", "[[1]]")
	s.WantRows("SELECT n FROM t", "[[1]]")
	r.want("reset", begun, sent, rolledBack, "connect", "reset", begun, sent, rolledBack)

	r.failOnce("SET SHOWPLAN_ALL OFF", mssqldb.Error{Number: 1})
	s.Call("explain", s.Statement("SELECT n FROM t"))
	r.want("reset", begun, "SET SHOWPLAN_ALL ON", sent, "SET SHOWPLAN_ALL OFF")

	r.failOnce("SELECT", dropped)
	reply := s.WantError("SELECT n FROM t", "db_error: the connection was lost")
	if strings.Contains(reply.Text, "4242") {
		t.Errorf("the address shows in %s", reply.Text)
	}
	r.want("connect", "reset", begun, sent)

	// On a connection that had been idle, too, a statement that was sent is not sent again.
	s.WantRows("SELECT n FROM t", "[[1]]")
	r.take()
	r.failOnce("SELECT", dropped)
	s.WantError("SELECT n FROM t", "db_error: the connection was lost")
	r.want("reset", begun, sent)
}

func TestCauses(t *testing.T) {
	for _, c := range []struct {
		number  int32
		message string
		cause   fault.Cause
		name    string
	}{
		{208, "Invalid object name 'dbo.oders'.", fault.MissingTable, "dbo.oders"},
		{207, "Invalid column name 'statos'.", fault.MissingColumn, "statos"},
		{4104, `The multi-part identifier "x.id" could not be bound.`, fault.MissingColumn, "x.id"},
		{195, "'lowr' is not a recognized built-in function name.", fault.MissingFunction, "lowr"},
		{4121, `Cannot find either column "dbo" or the user-defined function or aggregate "dbo.twise", or the name is ambiguous.`, fault.MissingFunction, "dbo.twise"},
		{207, "Invalid column name 'it's due'.", fault.MissingColumn, "it's due"},
		{1222, "Lock request time out period exceeded.", fault.TimedOut, ""},
		{245, "Conversion failed when converting the varchar value 'x' to data type int.", fault.Unclassified, ""},
	} {
		db := record(t, always(nil, mssqldb.Error{Number: c.number, Message: c.message})).open(engine.Settings{})
		got := fault.From(enginetest.RunUnjudged(t, db, "SELECT 1", result.NewPage(1000)))
		if got.Cause != c.cause || got.Name != c.name || got.Native == "" {
			t.Errorf("%s: got %#v", c.message, got)
		}
	}
}

func TestRowCapAndDefaultSchema(t *testing.T) {
	db := record(t, knowsNothing).open(engine.Settings{DefaultSchema: "s"})
	for sql, want := range map[string]string{
		"SELECT DISTINCT a FROM t ORDER BY a":         "SELECT DISTINCT TOP (11) a FROM [s].t ORDER BY a",
		"SELECT TOP 5 a FROM dbo.t":                   "SELECT TOP 5 a FROM dbo.t",
		"SELECT TOP (500) WITH TIES a FROM x.t":       "SELECT TOP (11) WITH TIES a FROM x.t",
		"SELECT TOP 50 PERCENT 1":                     "SELECT TOP 50 PERCENT 1 OPTION (FAST 11)",
		"SELECT TOP (50 - 45) 1":                      "SELECT TOP (50 - 45) 1 OPTION (FAST 11)",
		"SELECT 7 UNION ALL SELECT 8 -- x":            "SELECT 7 UNION ALL SELECT 8 OPTION (FAST 11) -- x",
		"SELECT 1 ORDER BY 1 OFFSET 0 ROWS":           "SELECT 1 ORDER BY 1 OFFSET 0 ROWS OPTION (FAST 11)",
		"SELECT 1 UNION SELECT 2 OPTION (MAXDOP 1)":   "SELECT 1 UNION SELECT 2 OPTION (MAXDOP 1)",
		"SELECT a FROM t FOR XML PATH, TYPE":          "SELECT a FROM [s].t FOR XML PATH, TYPE",
		"WITH c AS (SELECT a FROM t) SELECT * FROM C": "WITH c AS (SELECT a FROM [s].t) SELECT TOP (11) * FROM C",
		"SELECT TRIM(a FROM b) FROM (t JOIN u (NOLOCK) ON a IS DISTINCT FROM b), v CROSS APPLY (VALUES (a), (b)) w(c) ORDER BY a, b": "SELECT TOP (11) TRIM(a FROM b) FROM ([s].t JOIN [s].u (NOLOCK) ON a IS DISTINCT FROM b), [s].v CROSS APPLY (VALUES (a), (b)) w(c) ORDER BY a, b",
	} {
		read, err := approve(deadline(t), db, sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		if got := strings.Join(strings.Fields(db.batchFor(read).sql), " "); got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}

func TestParameters(t *testing.T) {
	r := record(t, always(numbers(1), nil))
	s := r.serve()
	s.Query("SELECT TOP 1 :a, :b, :c, :d, @own, ':a'", args{"params": args{
		"a": 2, "b": int64(1234567890123456789), "c": -0.25, "d": "x' --", "own": true, "x int) DELETE t --": nil,
	}})
	r.want("reset", begun, "SELECT TOP 1 @p1, @p2,  CAST(@p3 AS decimal(2, 2)), @p4, @own, ':a'"+
		" <p1 int32 2> <p2 int64 1234567890123456789> <p3 string -0.25> <p4 string x' --> <own bool true>", rolledBack)
	s.Query("SELECT TOP 1 @p2, @p1, @P1", args{"params": []any{nil, 1e300}})
	r.want("reset", begun, "SELECT TOP 1  CAST(@p2 AS float), @p1, @P1 <p2 string 1e+300> <p1 <nil> <nil>>", rolledBack)
	s.Query("SELECT TOP 1 ISNULL(:a, name), ISNULL(:b, name), NULLIF(:a, ''), ISNULL(@@ROWCOUNT, 0)", args{"params": args{"a": nil, "b": "x"}})
	r.want("reset", begun, "SELECT TOP 1 ISNULL(NULL, name), ISNULL(@p2, name), NULLIF(@p1, ''), ISNULL(@@ROWCOUNT, 0)"+
		" <p1 <nil> <nil>> <p2 string x>", rolledBack)
}

func TestExplain(t *testing.T) {
	plan := resultSet{
		names: []string{"StmtText", "NodeId", "EstimateRows"}, types: []string{"NVARCHAR", "INT", "REAL"},
		rows: [][]driver.Value{{"|--Index Seek", int64(2), 1.5}},
	}
	r := record(t, always([]resultSet{plan}, nil))
	s := r.serve()
	request := s.Statement("SELECT n FROM t WHERE n = :n", args{"params": args{"n": 1}})
	if reply := s.Call("explain", request); !strings.Contains(reply.Text, `[["|--Index Seek",1.5]]`) {
		t.Errorf("got %s", reply.Text)
	}
	r.want("reset", begun, "SET SHOWPLAN_ALL ON", "DECLARE @p1 int; "+sent+" WHERE n = @p1", "SET SHOWPLAN_ALL OFF", rolledBack)

	own := resultSet{names: []string{"StmtText"}, types: []string{"VARCHAR"}, rows: [][]driver.Value{{"a row"}}}
	r.respond, request["analyze"] = always([]resultSet{own, plan}, nil), true
	if reply := s.Call("explain", request); !strings.Contains(reply.Text, `[["|--Index Seek",1.5]]`) {
		t.Errorf("got %s", reply.Text)
	}
	r.want("reset", begun, "SET STATISTICS PROFILE ON", "SELECT  TOP (1073741824) n FROM t WHERE n = @p1 <p1 int32 1>", "SET STATISTICS PROFILE OFF", rolledBack)
}

func showplan(operators string) string {
	return `<?xml version="1.0" encoding="utf-16"?><ShowPlanXML xmlns="http://schemas.microsoft.com/sqlserver/2004/07/showplan">` +
		`<StmtSimple StatementEstRows="1"><QueryPlan>` + operators + `</QueryPlan></StmtSimple></ShowPlanXML>`
}

const fullScan = `<RelOp PhysicalOp="Stream Aggregate" EstimateRows="1"><RelOp PhysicalOp="Table Scan" EstimateRows="3" TableCardinality="2e+06"/></RelOp>`

func TestRowsRead(t *testing.T) {
	for operators, want := range map[string]int64{
		``:       0,
		fullScan: 2_000_000,
		`<RelOp PhysicalOp="Index Scan" EstimateRows="6" EstimateRowsWithoutRowGoal="1000" EstimatedRowsRead="50000" TableCardinality="50000"/>`: 300,
		`<RelOp PhysicalOp="Index Seek" EstimateRows="1" EstimatedRowsRead="40" TableCardinality="50000"/>`:                                      40,
		`<RelOp PhysicalOp="Clustered Index Seek" EstimateRows="2" EstimateRebinds="90" EstimateRewinds="9" TableCardinality="50000"/>`:          200,
		`<RelOp PhysicalOp="Table Spool" EstimateRows="10" EstimateRewinds="9"><RelOp PhysicalOp="Table Scan" TableCardinality="10"/></RelOp>`:   110,
	} {
		if got, err := rowsRead(showplan(operators)); got != want || err != nil {
			t.Errorf("%s: got %d, %v, want %d", operators, got, err, want)
		}
	}
	for _, plan := range []string{"", "1", showplan(fullScan)[:220]} {
		if _, err := rowsRead(plan); !errors.Is(err, errNoPlan) {
			t.Errorf("%q: got %v", plan, err)
		}
	}
}

func TestCostGuard(t *testing.T) {
	plan := resultSet{names: []string{"Microsoft SQL Server 2005 XML Showplan"}, types: []string{"NVARCHAR"}, rows: [][]driver.Value{{showplan(fullScan)}}}
	r := record(t, always([]resultSet{plan}, nil))
	s := r.serve(func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = 1000 })
	s.WantError("SELECT n FROM t", "cost_guard_error: rows_estimate=2000000")
	r.want("reset", begun, "SET SHOWPLAN_XML ON", sent, "SET SHOWPLAN_XML OFF", rolledBack)

	r.failOnce("SET SHOWPLAN_XML ON", mssqldb.Error{Number: 262, Message: "SHOWPLAN permission denied"})
	s.WantError("SELECT n FROM t", "db_error: SHOWPLAN")
	r.want("reset", begun, "SET SHOWPLAN_XML ON")
}

func TestWarnsOnceOfAnAccountThatCanWrite(t *testing.T) {
	for account, want := range map[string]int{`[{"can_write":true}]`: 1, `[{"superuser":true}]`: 1, `[{"can_write":false}]`: 0, ``: 1} {
		var log bytes.Buffer
		r := record(t, always(numbers(1), nil))
		r.account = account
		db := r.open(engine.Settings{Log: slog.New(slog.NewTextHandler(&log, nil))})
		for range 2 {
			if err := enginetest.RunUnjudged(t, db, "SELECT 1", result.NewPage(1000)); err != nil {
				t.Fatal(err)
			}
			r.failOnce("SET", io.ErrUnexpectedEOF)
		}
		if got := strings.Count(log.String(), "can write"); got != want {
			t.Errorf("%s: the log holds %q", account, &log)
		}
	}
}
