package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"readgate/internal/engine/enginetest"
)

func skipWithoutSignals(t *testing.T) {
	t.Helper()
	if os.PathSeparator != '/' {
		t.Skip("Windows has no signals")
	}
}

// terminate returns the exit code after SIGTERM.
func (p *process) terminate() int {
	_ = p.Process.Signal(syscall.SIGTERM)
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

func TestAuditToAnOutputThatNobodyReads(t *testing.T) {
	skipWithoutSignals(t)
	p := serveHTTP(t, writeConfig(t, t.TempDir(), scratch+"audit: {path: stdout}\n"))
	enginetest.Eventually(t, "the pipe filled up", func() bool {
		answer, _ := p.post("db", "SELECT 1 -- "+strings.Repeat("x", 50_000), "")
		return strings.Contains(answer, "audit_error")
	})
	health, err := httpClient.Get(strings.TrimSuffix(p.url, "mcp") + "healthz")
	if err != nil {
		t.Fatal(err)
	}
	_ = health.Body.Close()
	code := p.terminate()
	if health.StatusCode != http.StatusServiceUnavailable || code != 1 || !strings.Contains(p.log(), "is stuck") {
		t.Errorf("/healthz gave %s; it ended with %d, and logged %s", health.Status, code, p.log())
	}
}

func TestSIGTERMWhileRepliesAreNotRead(t *testing.T) {
	skipWithoutSignals(t)
	const calls = 500 // their replies overfill the pipe
	folder := t.TempDir()
	p := serveStdio(t, writeConfig(t, folder, scratch+"audit: {path: audit.jsonl, sync: interval}\n"))
	const sql = "SELECT hex(zeroblob(400))"
	for id := 1; id <= calls; id++ {
		fmt.Fprint(p.in, request(id, "db", sql))
	}
	enginetest.Eventually(t, "the calls ran", func() bool { return audited(t, folder)[sql] == calls })
	if code := p.terminate(); code != 0 {
		t.Errorf("it ended with %d: %s", code, p.log())
	}
}
