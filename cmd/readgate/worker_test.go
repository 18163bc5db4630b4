//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"readgate/internal/engine/enginetest"
)

// stateOf returns a process's state, such as R while it runs, and its parent's id.
func stateOf(statFile string) (state string, parent int) {
	text, _ := os.ReadFile(statFile)
	afterName := string(text[strings.LastIndexByte(string(text), ')')+1:])
	_, _ = fmt.Sscan(afterName, &state, &parent)
	return state, parent
}

func TestWorkerDiesWithTheServer(t *testing.T) {
	const endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
	for name, sql := range map[string]string{"idle": "", "busy": endless} {
		t.Run(name, func(t *testing.T) {
			p := serveStdio(t, writeConfig(t, t.TempDir(), scratch+"audit: {path: audit.jsonl}\n"))
			p.ask(1, "db", "SELECT 1")
			all, _ := filepath.Glob("/proc/[0-9]*/stat")
			worker := ""
			for _, file := range all {
				if _, parent := stateOf(file); parent == p.Process.Pid {
					worker = file
				}
			}
			if worker == "" {
				t.Fatal("there is no worker")
			}
			if sql != "" {
				fmt.Fprint(p.in, request(2, "db", sql))
				seen := 0
				enginetest.Eventually(t, "the query ran", func() bool {
					if state, _ := stateOf(worker); state == "R" {
						seen++
					}
					return seen > 5
				})
			}
			_ = p.Process.Kill()
			enginetest.Eventually(t, "the worker ended", func() bool {
				state, _ := stateOf(worker)
				return state == "" || state == "Z"
			})
		})
	}
}
