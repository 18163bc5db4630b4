package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"readgate/internal/audit"
	"readgate/internal/engine/enginetest"
)

// process is a running readgate, and a client of its standard streams.
type process struct {
	*exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	logFile string
	url     string
}

func writeConfig(t *testing.T, folder, text string) string {
	t.Helper()
	path := filepath.Join(folder, "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func launch(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command("readgate", args...), logFile: filepath.Join(t.TempDir(), "stderr")}
	p.Env = append(os.Environ(), "HOME="+t.TempDir())
	log, _ := os.Create(p.logFile)
	defer log.Close()
	out, _ := p.StdoutPipe()
	p.in, _ = p.StdinPipe()
	p.out, p.Stderr = bufio.NewReader(out), log
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	return p
}

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`

func serveStdio(t *testing.T, config string) *process {
	t.Helper()
	p := launch(t, "--config", config)
	fmt.Fprint(p.in, initialize)
	if _, err := p.out.ReadString('\n'); err != nil {
		t.Fatal(p.log())
	}
	return p
}

func serveHTTP(t *testing.T, config string) *process {
	t.Helper()
	p := launch(t, "serve", "--http", "127.0.0.1:0", "--config", config)
	enginetest.Eventually(t, "it listened", func() bool {
		p.url = regexp.MustCompile(`http://127\S+/mcp`).FindString(p.log())
		return p.url != ""
	})
	return p
}

var httpClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 100}}

func (p *process) post(connection, sql, token string) (string, error) {
	r, _ := http.NewRequest(http.MethodPost, p.url, strings.NewReader(request(1, connection, sql)))
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + token}}
	response, err := httpClient.Do(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func request(id int, connection, sql string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"query","arguments":{"connection":%q,"sql":%q}}}`+"\n", id, connection, sql)
}

func (p *process) ask(id int, connection, sql string) string {
	fmt.Fprint(p.in, request(id, connection, sql))
	answer, _ := p.out.ReadString('\n')
	return answer
}

const scratch = "connections: {db: {url: ':memory:', rate_limit_per_min: 1000000000}}\n"

// audited returns how often each statement is in the log and its backups.
func audited(t *testing.T, folder string) map[string]int {
	t.Helper()
	seen := map[string]int{}
	for _, file := range audit.Files(filepath.Join(folder, "audit.jsonl")) {
		if err := audit.EachLine(file, func(line []byte) error {
			record, _ := audit.Filter{}.Select(line)
			seen[record.SQL]++
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	return seen
}

var answeredID = regexp.MustCompile(`"id":(\d+),"result"`)

func TestKilledUnderLoad(t *testing.T) {
	folder := t.TempDir()
	var answered []string
	const rounds, callsEach = 20, 2000
	for round := range rounds {
		p := serveStdio(t, writeConfig(t, folder, scratch+"audit: {path: audit.jsonl, sync: "+[]string{"always", "interval"}[round%2]+"}\n"))
		go func() {
			for id := round*callsEach + 1; id <= (round+1)*callsEach; id++ {
				fmt.Fprint(p.in, request(id, "db", "SELECT "+strconv.Itoa(id)))
			}
		}()
		for n := 0; ; n++ {
			line, err := p.out.ReadString('\n')
			if err != nil {
				break
			}
			if answered = append(answered, answeredID.FindStringSubmatch(line)[1]); n == 5+round*7 {
				_ = p.Process.Kill()
			}
		}
	}
	seen := audited(t, folder)
	for _, id := range answered {
		if seen["SELECT "+id] != 1 {
			t.Fatalf("call %s was answered, and has %d audit lines", id, seen["SELECT "+id])
		}
	}
}

func TestProcessesShareOneAuditFile(t *testing.T) {
	const processes, callsEach = 8, 150
	folder := t.TempDir()
	// The lines fill between three and four files, and the first process prunes.
	serveStdio(t, writeConfig(t, folder, scratch+"audit: {path: one.jsonl}\n")).ask(1, "db", "SELECT 500")
	line, _ := os.ReadFile(filepath.Join(folder, "one.jsonl"))
	config := writeConfig(t, folder, scratch+fmt.Sprintf(
		"audit: {path: audit.jsonl, rotate_mb: %f, retention_days: 1, sync: interval}\n",
		float64(processes*callsEach*len(line))/3.5/(1<<20)))
	expired := strings.Repeat(`{"ts":"2001-01-01T00:00:00+00:00","sql":"expired","status":"ok"}`+"\n", 100)
	if err := os.WriteFile(filepath.Join(folder, "audit.jsonl"), []byte(expired), 0o600); err != nil {
		t.Fatal(err)
	}
	var clients sync.WaitGroup
	for n := range processes {
		p := serveStdio(t, config)
		clients.Go(func() {
			for id := n*callsEach + 1; id <= (n+1)*callsEach; id++ {
				p.ask(id, "db", "SELECT "+strconv.Itoa(id))
			}
			_, _ = p.in.Close(), p.Wait() // pruning ends before the process does
		})
	}
	clients.Wait()
	seen := audited(t, folder)
	_, err := os.Stat(filepath.Join(folder, "audit.jsonl.3"))
	if len(seen) != processes*callsEach || seen["expired"]+seen[""] > 0 || err != nil {
		t.Errorf("%d statements, %d expired, %d torn; the last backup: %v", len(seen), seen["expired"], seen[""], err)
	}
}

func TestSignals(t *testing.T) {
	if os.PathSeparator != '/' {
		t.Skip("Windows has no signals")
	}
	folder := t.TempDir()
	const toStdout = "audit: {path: stdout}\n"
	p := serveHTTP(t, writeConfig(t, folder, scratch+toStdout))
	logged := func(text string) {
		t.Helper()
		enginetest.Eventually(t, "it logged "+text, func() bool { return strings.Contains(p.log(), text) })
	}
	post := func(connection string) string {
		answer, err := p.post(connection, "SELECT 1", "")
		return fmt.Sprint(answer, err)
	}

	writeConfig(t, folder, "conections: {}\n")
	_ = p.Process.Signal(syscall.SIGHUP)
	logged("the old one stays")
	kept := post("db")
	writeConfig(t, folder, strings.Replace(scratch, "db", "new", 1)+toStdout)
	_ = p.Process.Signal(syscall.SIGHUP)
	logged("was reloaded")
	if added := post("new"); !strings.Contains(kept, "[[1]]") || !strings.Contains(added, "[[1]]") {
		t.Errorf("got %s and %s", kept, added)
	}
	_ = p.Process.Signal(syscall.SIGTERM)
	lines, _ := io.ReadAll(p.out)
	var outcomes []string
	for line := range bytes.Lines(lines) {
		var record struct{ Tool, Status string }
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		outcomes = append(outcomes, record.Tool+" "+record.Status)
	}
	slices.Sort(outcomes)
	if err := p.Wait(); err != nil || strings.Join(outcomes, ", ") != "query ok, query ok, reload failed, reload ok" {
		t.Errorf("it ended with %v, and wrote %s", err, lines)
	}
}

func TestOnlyTheProtocolReachesStandardOutput(t *testing.T) {
	address, text := enginetest.NewRelay(t, "127.0.0.1:0").Address, "audit: {path: audit.jsonl}\nconnections:\n"
	var names []string
	for _, driver := range drivers {
		if len(driver.Extensions) == 0 {
			names = append(names, driver.Name)
			text += fmt.Sprintf("  %s: {url: '%s://u:hush-hush@%s/db', statement_timeout_s: 1}\n", driver.Name, driver.Schemes[0], address)
		}
	}
	p := serveStdio(t, writeConfig(t, t.TempDir(), text))
	for _, name := range names {
		fmt.Fprintf(p.in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_tables","arguments":{"connection":%q}}}`+"\n", name)
		if line, _ := p.out.ReadString('\n'); !strings.HasPrefix(line, `{"jsonrpc"`) || !strings.Contains(line, "db_error") || strings.Contains(line, "hush") {
			t.Errorf("%s: got %s", name, line)
		}
	}
	_ = p.in.Close()
	if rest, _ := io.ReadAll(p.out); len(rest) > 0 || p.Wait() != nil || strings.Contains(p.log(), "hush") {
		t.Errorf("it went on to write %q, and logged %s", rest, p.log())
	}
}

func TestConcurrentAddsAllStay(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.yaml")
	var waiting []*process
	for n := range 6 {
		waiting = append(waiting, launch(t, "add", fmt.Sprint("db", n), "--no-test", "--config", config))
	}
	for _, p := range waiting {
		fmt.Fprintln(p.in, "x.db")
		_ = p.in.Close()
	}
	for _, p := range waiting {
		if err := p.Wait(); err != nil {
			t.Error(p.log())
		}
	}
	if text, _ := os.ReadFile(config); strings.Count(string(text), "url_env") != len(waiting) {
		t.Errorf("got:\n%s", text)
	}
}
