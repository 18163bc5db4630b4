package tools_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/sqlite"
	"readgate/internal/gate"
	"readgate/internal/tools"
)

// streamServer returns a server, and a function that counts its audit lines.
func streamServer(t *testing.T, connections []config.Connection) (*tools.Server, func() int) {
	t.Helper()
	cfg := config.Default()
	cfg.Connections, cfg.Audit.Path = connections, filepath.Join(t.TempDir(), "audit.jsonl")
	cfg.Audit.Sync = "interval"
	g, err := gate.New(cfg, gate.Options{Drivers: []engine.Driver{sqlite.Driver}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	server, err := tools.New(g, tools.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return server, func() int {
		text, _ := os.ReadFile(cfg.Audit.Path)
		return bytes.Count(text, []byte("\n"))
	}
}

// exchange pipes lines to a server, and returns what it wrote until it ended.
func exchange(t *testing.T, connections []config.Connection, lines ...string) string {
	t.Helper()
	server, _ := streamServer(t, connections)
	var out bytes.Buffer
	if err := server.ServeStream(t.Context(), strings.NewReader(strings.Join(lines, "\n")), &out); err != nil {
		t.Error(err)
	}
	return out.String()
}

// client keeps both ends of a stream open, and reads only when it is told to.
type client struct {
	requests io.Writer
	replies  *bufio.Reader
	audited  func() int
	stop     func() // as SIGTERM does; it waits for the server to end
}

func connect(t *testing.T) *client {
	t.Helper()
	patient := config.NewConnection("scratch", ":memory:")
	patient.StatementTimeoutS, patient.RateLimitPerMin, patient.MaxResultBytes = 3600, 1e9, 4<<20
	server, audited := streamServer(t, []config.Connection{patient})
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.ServeStream(ctx, in, out); err != nil {
			t.Error(err)
		}
	})
	c := &client{requests, bufio.NewReader(replies), audited, func() {
		cancel()
		serving.Wait()
	}}
	t.Cleanup(func() {
		c.stop()
		_, _ = in.Close(), replies.Close()
	})
	fmt.Fprintln(requests, initialize("2025-03-26"))
	c.reply()
	return c
}

func (c *client) reply() string {
	line, _ := c.replies.ReadString('\n')
	return line
}

var memory = []config.Connection{config.NewConnection("scratch", ":memory:")}

func initialize(revision string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision + `","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}` +
		"\n" + `{"jsonrpc":"2.0","method":"notifications/initialized"}`
}

func call(id, sql, more string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"query","arguments":{"sql":"` + sql + `"}` + more + `}}`
}

func wantAll(t *testing.T, out string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			t.Errorf("no %s in:\n%.3000s", part, out)
		}
	}
}

func TestEveryRevision(t *testing.T) {
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		wantAll(t, exchange(t, memory, initialize(revision), call("1", "SELECT 42", ""), `{"jsonrpc":"2.0","id":2,"method":"prompts/list"}`),
			`"id":2,"error":{"code":-32601`, `"protocolVersion":"`+revision, "scratch (sqlite)", "[[42]]")
	}
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	out := exchange(t, memory, `{"jsonrpc":"2.0","id":0,"method":"server/discover","params":{`+meta+`}}`, call("1", "SELECT 42", ","+meta))
	if wantAll(t, out, "2026-07-28", "scratch (sqlite)", "[[42]]", `}"}],"resultType":"complete"`); strings.Contains(out, "structuredContent") {
		t.Errorf("got %s", out)
	}
}

func TestABadLineFailsAlone(t *testing.T) {
	wantAll(t, exchange(t, memory, "\uFEFF"+initialize("2025-03-26"), "not json", "", `{"id":7,"method":`, `{"id":8}`, "[]",
		call("9", strings.Repeat("x", 5<<20), ""), `{"jsonrpc":"2.0","id":10,"method":"tools/call"}`,
		"["+call(`"a"`, "SELECT 1", "")+","+call(`"b"`, "SELECT 2", "")+"]", call("11", "SELECT 42", "")+"\r"),
		`"id":null,"error":{"code":-32700`, `"id":7,"error":{"code":-32700`, `"id":8,"error":{"code":-32600`, `"id":9,"error":{"code":-32600`,
		`"id":10,"error"`, "\n[{", "}},{", "[[1]]", "[[2]]", "[[42]]")
}

func TestEndOfInputStopsARunningCall(t *testing.T) {
	forever := config.NewConnection("scratch", ":memory:")
	forever.StatementTimeoutS = 3600
	out := exchange(t, []config.Connection{forever}, initialize("2025-06-18"),
		call("1", endlessSQL, ""))
	if strings.Contains(out, "row_count") || !strings.Contains(out, "protocolVersion") {
		t.Errorf("got %s", out)
	}
}

func TestNothingConfigured(t *testing.T) {
	wantAll(t, exchange(t, nil, initialize("2025-06-18"), call("1", "SELECT 1", "")), "No database is configured", "unknown_connection", "readgate add")
}

const endlessSQL = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT count(*) FROM c"

// largeSQL gives a reply of about 400 KB.
const largeSQL = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 100) " +
	"SELECT hex(zeroblob(500)) a, hex(zeroblob(500)) b, hex(zeroblob(500)) c, hex(zeroblob(500)) d FROM c"

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func TestCallsCancelledAtOnceAreAudited(t *testing.T) {
	const calls = 200
	c := connect(t)
	var lines strings.Builder
	for id := 1; id <= calls; id++ {
		fmt.Fprintf(&lines, "%s\n%s\n", call(strconv.Itoa(id), endlessSQL, ""), cancellation(id))
	}
	fmt.Fprintln(c.requests, lines.String()+call(`"last"`, "SELECT 42", ""))
	wantAll(t, c.reply(), `"id":"last"`, "[[42]]")
	c.stop()
	if got := c.audited(); got != calls+1 {
		t.Errorf("%d audit lines for %d calls", got, calls+1)
	}
}

func TestSlowCallsHoldUpNoCancellation(t *testing.T) {
	const calls = 300 // most of them wait for their turn
	c := connect(t)
	for id := 1; id <= calls; id++ {
		fmt.Fprintln(c.requests, call(strconv.Itoa(id), endlessSQL, ""))
	}
	fmt.Fprintln(c.requests, `{"jsonrpc":"2.0","id":"ping","method":"ping"}`)
	wantAll(t, c.reply(), `"id":"ping"`)
	fmt.Fprintln(c.requests, cancellation(1)+"\n"+cancellation(calls))
	enginetest.Eventually(t, "both calls ended", func() bool { return c.audited() == 2 })
	c.stop()
	if got := c.audited(); got != calls {
		t.Errorf("%d audit lines for %d calls", got, calls)
	}
}

func TestAClientThatStopsReading(t *testing.T) {
	for name, form := range map[string]string{"alone": "%s\n", "in batches": "[%s]\n"} {
		t.Run(name, func(t *testing.T) {
			const calls = 1000 // of 100 KB each
			c := connect(t)
			var sent atomic.Int64
			go func() {
				padding := `,"_meta":{"padding":"` + strings.Repeat("x", 100_000) + `"}`
				for id := 1; id <= calls; id++ {
					if _, err := fmt.Fprintf(c.requests, form, call(strconv.Itoa(id), largeSQL, padding)); err != nil {
						return
					}
					sent.Add(1)
				}
			}()
			// At most 160 of these calls fit, and 10 unsent replies besides the 64 calls that may run.
			enginetest.Eventually(t, "the server has filled up", func() bool {
				return c.audited() >= 10
			})
			const replies = 90 // more than can have run, so the server must go on
			for n := range replies {
				if read, ran := int(sent.Load()), c.audited(); read > n+250 || ran > n+80 {
					t.Fatalf("after %d replies, %d calls were read and %d ran", n, read, ran)
				}
				wantAll(t, c.reply(), `row_count`)
			}
			c.stop()
		})
	}
}

func TestABatchHoldsBoundedAnswers(t *testing.T) {
	c := connect(t)
	var calls []string
	for id := 1; id <= 200; id++ {
		calls = append(calls, call(strconv.Itoa(id), largeSQL, ""))
	}
	fmt.Fprintf(c.requests, "[%s]\n", strings.Join(calls, ","))
	got := c.reply()
	if len(got) > 65<<20 || strings.Count(got, `{"jsonrpc"`) != 200 || !strings.Contains(got, "send this call alone") {
		t.Errorf("got %d bytes: %.300s", len(got), got)
	}
}
