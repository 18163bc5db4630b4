package tools_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/sqlite"
	"readgate/internal/gate"
	"readgate/internal/tools"
)

func TestExportIsListedOnlyWhereItIsOffered(t *testing.T) {
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for _, options := range []tools.Options{{}, {Tools: []string{"export", "query"}}, {Export: true}} {
		listed, want := exportClient(t, options)(list), 0
		if options.Export {
			want = 1
		}
		if strings.Count(listed, `"name":"export"`) != want || strings.Count(listed, `"readOnlyHint":false`) != want {
			t.Errorf("%+v: %s", options, listed)
		}
	}
}

func TestExportReportsProgressAndWarnings(t *testing.T) {
	const request = `{"jsonrpc":"2.0","id":%d,"method":"tools/call",` +
		`"params":{"name":"export","arguments":{"name":"a.csv","sql":%q}%s}}`
	send := exportClient(t, tools.Options{Export: true})
	wantAll(t, send(fmt.Sprintf(request, 1, `SELECT "typo"`, "")), `\"row_count\":1`, `\"warnings\":[\"unknown_name`)

	const endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"
	slow := strings.Replace(fmt.Sprintf(request, 2, endless, `,"_meta":{"progressToken":"p"}`), "a.csv", "b.csv", 1)
	wantAll(t, send(slow), "notifications/progress", `"progressToken":"p"`, `"progress":1`, "0 rows read")
}

// exportClient returns a function that sends a line, and returns the next that comes back.
func exportClient(t *testing.T, options tools.Options) func(string) string {
	t.Helper()
	cfg := config.Default()
	cfg.Connections, cfg.Audit.Path = memory, filepath.Join(t.TempDir(), "audit.jsonl")
	cfg.Export.Dir = t.TempDir()
	g, err := gate.New(cfg, gate.Options{Drivers: []engine.Driver{sqlite.Driver}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	server, err := tools.New(g, options)
	if err != nil {
		t.Fatal(err)
	}
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	go func() { _ = server.ServeStream(t.Context(), in, out) }()
	t.Cleanup(func() { _, _, _ = in.Close(), replies.Close(), g.Close() })
	reader := bufio.NewReader(replies)
	send := func(line string) string {
		fmt.Fprintln(requests, line)
		reply, _ := reader.ReadString('\n')
		return reply
	}
	send(initialize("2025-06-18"))
	return send
}
