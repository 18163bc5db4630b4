package oracle

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
	"readgate/internal/result"
)

type args = enginetest.Args

const (
	begin    = "autocommit off"
	readOnly = "SET TRANSACTION READ ONLY"
	pinned   = "ALTER SESSION SET TIME_ZONE = '+00:00' NLS_NUMERIC_CHARACTERS = '.,'"
	noCommit = "ALTER SESSION DISABLE COMMIT IN PROCEDURE"
	read     = "SELECT name FROM people"
)

func TestSuccess(t *testing.T) {
	r := newRecorder()
	r.fail(`CURRENT_SCHEMA = "SALES"`, oraError(unknownSchema, "user does not exist"))
	r.onCall(read, func(c *recorded, _ []string) (*table, error) {
		if c.prefetch != 2 {
			t.Errorf("the server is asked for %d rows", c.prefetch)
		}
		return rowsOf(row("Ada"), row("Bo"), row("Cy")), nil
	})
	s := enginetest.Start(t, r.driver(), recordedURL, func(_ *config.Config, c *config.Connection) { c.DefaultSchema = "Sales" })
	if reply := s.WantRows("-- it's\n"+read+" -- too", `[["Ada"]]`, args{"max_rows": 1}); !reply.Truncated {
		t.Errorf("got %s", reply.Text)
	}
	r.want(t, "login", pinned, noCommit, `ALTER SESSION SET CURRENT_SCHEMA = "SALES"`, `ALTER SESSION SET CURRENT_SCHEMA = "Sales"`,
		begin, readOnly, read, "close cursor", "rollback")
}

func TestTextSent(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	for text, sent := range map[string]string{
		read + " ORDER BY 1 -- x":                      read + " ORDER BY 1 FETCH FIRST 6 ROWS ONLY",
		read + " ORDER BY 1 FETCH FIRST 9 ROWS ONLY":   "",
		"SELECT RANK() OVER (ORDER BY id) FROM big":    "",
		"( /* x */ " + read + ") MINUS (" + read + ")": "(" + read + ") MINUS (" + read + ")",
		"((" + read + "))":                             "SELECT * FROM (((" + read + ")))",
	} {
		if s.WantRows(text, "[]", args{"max_rows": 5}); sent == "" {
			sent = text
		}
		r.want(t, begin, readOnly, sent, "close cursor", "rollback")
	}

	r.fail("FETCH FIRST", oraError(918, "column ambiguously defined"))
	const twins = "SELECT id, id FROM people ORDER BY 1"
	s.WantRows(twins, "[]", args{"max_rows": 5})
	r.want(t, begin, readOnly, twins+" FETCH FIRST 6 ROWS ONLY", twins, "close cursor", "rollback")

	r.fail("FETCH FIRST", oraError(22902, "CURSOR expression not allowed"))
	s.WantRows("SELECT CURSOR("+read+") FROM dual ORDER BY dummy", "[]")
}

func TestParameters(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	s.WantRows("SELECT :n, :n, :d, q'[:n]', :s, :b, :z FROM dual", "[]",
		args{"params": args{"n": int64(1234567890123456789), "d": 10.5, "s": "x' --", "b": true, "z": nil}})
	r.want(t, begin, readOnly, "SELECT :1, :2, TO_NUMBER(:3), q'[:n]', :4, :5, :6 FROM dual "+
		"<int64 1234567890123456789> <int64 1234567890123456789> <string 10.5> <string x' --> <int64 1> <<nil> <nil>>", "close cursor", "rollback")
}

func TestNarrowCharacterSet(t *testing.T) {
	r := newRecorder()
	r.on("NLS_CHARSET_ID", row("31", "+00:00")) // WE8ISO8859P1
	s := r.serve(t)
	s.WantError("SELECT 'a’, counter.nextval, ’' FROM dual", "db_error: the query holds a character")
	r.want(t, begin, readOnly, "rollback")
	s.WantRows("SELECT 'é', :t FROM dual", "[]", args{"params": args{"t": "’"}})
	r.want(t, begin, readOnly, "SELECT 'é', :1 FROM dual <go_ora.NVarChar ’>", "close cursor", "rollback")
}

func TestErrors(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.fail(read, oraError(1476, "divisor is equal to zero"))
	if reply := s.Query(read); reply.Error != "db_error: ORA-01476: divisor is equal to zero" {
		t.Errorf("got %s", reply.Text)
	}
	r.want(t, begin, readOnly, read, "rollback")

	r.onCall(read, func(*recorded, []string) (*table, error) {
		return &table{rows: [][]driver.Value{{"Ada"}}, ending: func() error { return oraError(932, "inconsistent datatypes") }}, nil
	})
	s.WantError(read+" ORDER BY 1", "db_error: ORA-00932")
	r.want(t, begin, readOnly, read+" ORDER BY 1 FETCH FIRST 1001 ROWS ONLY", "close cursor", "rollback")

	r.fail(readOnly, oraError(1453, "SET TRANSACTION must be first statement of transaction"))
	s.WantError(read, "db_error: ORA-01453")
	r.want(t, begin, readOnly, "rollback")
}

func TestMissingNames(t *testing.T) {
	r := newRecorder()
	db := enginetest.Open(t, r.driver(), recordedURL)
	for _, c := range []struct {
		sql   string
		err   error
		cause fault.Cause
		name  string
	}{
		{"SELECT 1 FROM oders", oraError(942, `table or view "APP"."ODERS" does not exist`), fault.MissingTable, "ODERS"},
		{"SELECT o.statos FROM orders o", oraError(904, `"O"."STATOS": invalid identifier`), fault.MissingColumn, "STATOS"},
		{"SELECT lowr(name) FROM people", oraError(904, `"LOWR": invalid identifier`), fault.MissingFunction, "LOWR"},
	} {
		r.fail(c.sql, c.err)
		if got := fault.From(enginetest.RunUnjudged(t, db, c.sql, result.NewPage(99))); got.Cause != c.cause || got.Name != c.name || got.Native == "" {
			t.Errorf("%s: %+v", c.sql, *got)
		}
	}
	if name := missingName("ORA-00942: table or view does not exist", "SELECT 1 FROM app.oders o", 14); name != "ODERS" {
		t.Errorf("by its place, the table is %q", name)
	}
}

func TestSessionSendsOnlyQueries(t *testing.T) {
	r := newRecorder()
	db := enginetest.Open(t, r.driver(), recordedURL)
	if err := enginetest.RunUnjudged(t, db, "DROP TABLE people", result.NewPage(99)); !fault.Is(err, fault.SQLGuard) {
		t.Errorf("got %v", err)
	}
	r.want(t, "login", pinned, noCommit, begin, readOnly, "rollback")
}

func untilBreak(c *recorded) error {
	<-c.broke
	return oraError(1013, "user requested cancel of current operation")
}

func (r *recorder) await(t *testing.T, call string) {
	t.Helper()
	enginetest.Eventually(t, call, func() bool { return slices.Contains(r.noted(), call) })
}

func shortTimeout(_ *config.Config, c *config.Connection) { c.StatementTimeoutS = 0.5 }

func TestTimeout(t *testing.T) {
	r := newRecorder()
	s := r.serve(t, shortTimeout)
	r.onCall(read, func(c *recorded, _ []string) (*table, error) { return nil, untilBreak(c) })
	s.WantError(read, "db_error: timeout")
	r.await(t, "logoff")
	r.want(t, begin, readOnly, read, "break", "rollback", "logoff")
}

func TestCancelDuringFetch(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.onCall(read, func(c *recorded, _ []string) (*table, error) {
		return &table{rows: [][]driver.Value{{"Ada"}}, ending: func() error {
			c.note("fetch")
			return untilBreak(c)
		}}, nil
	})
	id, _ := s.Send("tools/call", args{"name": "query", "arguments": s.Statement(read)})
	r.await(t, "fetch")
	s.Notify("notifications/cancelled", args{"requestId": id})
	r.await(t, "logoff")
	r.want(t, begin, readOnly, read, "fetch", "break", "close cursor", "rollback", "logoff")
}

// plug puts a pipe on the wire, and returns both ends.
func plug(w *engine.Wire) (near, far net.Conn) {
	near, far = net.Pipe()
	w.Connect = func(context.Context, string, string) (*engine.MeteredConn, error) {
		return &engine.MeteredConn{Conn: near}, nil
	}
	near, _ = w.DialContext(context.Background(), "", "")
	return near, far
}

func TestFrozenServer(t *testing.T) {
	r := newRecorder()
	s := r.serve(t, shortTimeout)
	r.onCall(read, func(c *recorded, _ []string) (*table, error) {
		socket, _ := plug(c.wire)
		_, err := socket.Read(make([]byte, 1))
		return nil, err
	})
	s.WantError(read, "db_error: timeout")
	r.want(t, begin, readOnly, read, "break")
}

func TestEndlessValue(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.onCall(read, func(c *recorded, _ []string) (*table, error) {
		socket, server := plug(c.wire)
		go func() {
			for block := make([]byte, 1<<20); ; {
				if _, err := server.Write(block); err != nil {
					return
				}
			}
		}()
		_, err := io.Copy(io.Discard, socket)
		return nil, err
	})
	s.WantError(read, "db_error: one fetch of rows is larger than 128 MiB")
	r.want(t, begin, readOnly, read)
}

func TestDroppedConnection(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	var first *recorded
	r.onCall(readOnly, func(c *recorded, _ []string) (*table, error) {
		if first == nil {
			first = c
			return nil, driver.ErrBadConn
		}
		return rowsOf(), nil
	})
	s.WantRows(read, "[]")
	r.want(t, begin, readOnly, "login", pinned, noCommit, begin, readOnly, read, "close cursor", "rollback")

	r.onCall(read, func(*recorded, []string) (*table, error) {
		return &table{rows: [][]driver.Value{{"Ada"}}, ending: func() error { return driver.ErrBadConn }}, nil
	})
	s.WantError(read, "db_error: the connection was lost")
	r.want(t, begin, readOnly, read)
}

func TestAStatementIsSentOnce(t *testing.T) {
	for _, lost := range []error{driver.ErrBadConn, io.ErrUnexpectedEOF, oraError(28, "your session has been killed")} {
		r := newRecorder()
		r.fail(read, lost)
		r.serve(t).WantError(read, "db_error: the connection was lost")
		r.want(t, begin, readOnly, read)
		r.serve(t).Call("explain", args{"sql": read})
		r.want(t, begin, explainPlan+read)
	}
}

// A query of the dictionary has no statement before it that would find these out.
func TestDroppedWhileIdle(t *testing.T) {
	for name, drop := range map[string]func(c *connection){
		"the socket was closed": func(c *connection) {
			_, server := plug(c.wire)
			_ = server.Close()
		},
		"the session timed out": func(c *connection) { c.idleSince = time.Now().Add(-time.Minute) },
	} {
		r := newRecorder()
		db := enginetest.Open(t, r.driver(), recordedURL).(*database)
		_ = db.pool.Use(t.Context(), func(c *connection) (bool, error) {
			c.client.(*recorded).killed = oraError(idleTooLong, "exceeded maximum idle time")
			drop(c)
			return true, nil
		})
		if _, err := db.Databases(t.Context()); err != nil || strings.Count(fmt.Sprint(r.noted()), "login") != 2 {
			t.Errorf("%s: %v, after %q", name, err, r.noted())
		}
	}
}

func TestFailedRollbackEndsConnection(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.fail("rollback", oraError(600, "internal error"))
	s.WantRows(read, "[]")
	r.forget()
	s.WantRows(read, "[]")
	r.want(t, "login", pinned, noCommit, begin, readOnly, read, "close cursor", "rollback")
}

func TestDriverPanic(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.onCall(read, func(*recorded, []string) (*table, error) { panic("an unregistered object type") })
	s.WantError(read, "db_error: the driver could not decode")
	s.WantRows("SELECT 1 FROM dual", "[]")
}

func TestWarnsOnceOfWritableAccount(t *testing.T) {
	for canWrite, want := range map[string]int{"Y": 1, "": 0} {
		r := newRecorder()
		r.on("session_privs", row("Oracle Database 19.0.0.0.0", "APP", nil, "Y", nil, canWrite, nil))
		var log bytes.Buffer
		u, _ := connstr.ParseURL(recordedURL)
		db, err := r.driver().Open(engine.Settings{URL: u, MaxConnections: 1, Log: slog.New(slog.NewTextHandler(&log, nil))})
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			account, err := db.Account(t.Context())
			if account != (engine.Account{
				Version: "Oracle Database 19.0.0.0.0", User: "APP", TLS: true, CanWrite: want == 1, TimeZone: "+00:00",
			}) ||
				err != nil {
				t.Errorf("account = %+v, %v", account, err)
			}
		}
		if strings.Count(log.String(), "account can write") != want || db.Close() != nil {
			t.Errorf("the log holds %q", &log)
		}
	}
}

func TestSchemaPrivileges(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.on("session_schema_privs", row("INSERT ANY TABLE"))
	if !s.Account().CanWrite {
		t.Error("a privilege on a schema does not count")
	}
	r.fail("session_schema_privs", oraError(noSuchTable, "table or view does not exist"))
	if s.Account().CanWrite {
		t.Error("an account can write wherever there are no privileges on schemas")
	}
}

func TestNoSessionThatMayCommit(t *testing.T) {
	r := newRecorder()
	r.fail(noCommit, oraError(1031, "insufficient privileges"))
	enginetest.Start(t, r.driver(), recordedURL).WantError(read, "db_error: no connection: the server answered ORA-01031")
	r.want(t, "login", pinned, noCommit)
}

func TestExplainLeavesNothing(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	r.on("dbms_xplan.display", row("Plan hash value: 1"), row(nil), row("TABLE ACCESS FULL"))
	r.on("FROM people", row("Ada"), row("Bo"))
	const plan = "EXPLAIN PLAN SET STATEMENT_ID = 'readgate' INTO sys.plan_table$ FOR " + read
	for _, text := range []string{read, "explain plan set statement_id = 'mine' for " + read} {
		if reply := s.Call("explain", args{"sql": text}); !strings.Contains(reply.Text, "TABLE ACCESS FULL") {
			t.Errorf("got %s", reply.Text)
		}
		r.want(t, begin, plan, "rollback")
	}
	if reply := s.Call("explain", args{"sql": read, "analyze": true}); !strings.Contains(reply.Text, "Actual: 2 rows") {
		t.Errorf("got %s", reply.Text)
	}
	r.want(t, begin, plan, "rollback", begin, readOnly, read, "close cursor", "rollback")

	r.fail("dbms_xplan.display", oraError(1031, "insufficient privileges"))
	s.WantError("EXPLAIN PLAN FOR "+read, "db_error: ORA-01031")
	r.want(t, begin, plan, "rollback")
}

func TestCostGuard(t *testing.T) {
	r := newRecorder()
	s := r.serve(t, func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = 1 })
	at := func(id, parent, operation, options, rows string, more ...driver.Value) []driver.Value {
		return append(row(id, parent, operation, options, rows), append(more, nil, nil, nil, nil, nil)[:5]...)
	}
	root := func(rows string) []driver.Value { return at("0", "-1", "SELECT STATEMENT", "", rows) }
	for want, steps := range map[string][][]driver.Value{
		"10":     {root("200000"), at("1", "0", "TABLE ACCESS", "FULL", "200000", "N", "200000")},
		"200000": {root("1"), at("1", "0", "SORT", "AGGREGATE", "1"), at("2", "1", "TABLE ACCESS", "FULL", "200000")},
		"300000": {root("2"), at("1", "0", "TABLE ACCESS", "FULL", "2", "Y", "300000")},
		"50000":  {root("2"), at("1", "0", "TABLE ACCESS", "FULL", "2", "Y", "200000", "8", "3", "4")},
		"7":      {root("7"), at("1", "0", "TABLE ACCESS", "BY INDEX ROWID", "7"), at("2", "1", "INDEX", "RANGE SCAN", "7", "Y", "200000")},
		"510":    {root("1000"), at("1", "0", "HASH JOIN", "", "1000"), at("2", "1", "TABLE ACCESS", "FULL", "500"), at("3", "1", "TABLE ACCESS", "FULL", "1000")},
		"303":    {root("3"), at("1", "0", "NESTED LOOPS", "", "3"), at("2", "1", "INDEX", "FULL SCAN", "3"), at("3", "1", "TABLE ACCESS", "FULL", "1", "Y", "100")},
	} {
		r.on("FROM sys.plan_table$", steps...)
		s.WantError(read, "cost_guard_error: rows_estimate="+want+" ", args{"max_rows": 9})
		r.want(t, begin, explainPlan+read, "rollback")
	}
	r.on("FROM sys.plan_table$")
	s.WantError(read, "db_error: the server gave no plan")
}
