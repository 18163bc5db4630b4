package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func newLog(t testing.TB, options Options) (*Log, string) {
	t.Helper()
	options.Path = filepath.Join(t.TempDir(), "logs", "audit.jsonl")
	if options.Location == nil {
		options.Location = time.UTC
	}
	if options.RotateBytes == 0 {
		options.RotateBytes = 1 << 30
	}
	log := New(options)
	t.Cleanup(func() { _ = log.Close() })
	return log, options.Path
}

func write(t testing.TB, log *Log, sql string) {
	t.Helper()
	if err := log.Write(Record{Connection: "db", SQL: sql, Status: OK, Tool: "query", Client: "c"}); err != nil {
		t.Error(err)
	}
}

func closeLog(t *testing.T, log *Log) {
	t.Helper()
	if err := log.Close(); err != nil {
		t.Error(err)
	}
}

// statements returns the SQL of each record, and each other line as it is.
func statements(t *testing.T, path string) (all []string) {
	t.Helper()
	for _, file := range Files(path) {
		if err := EachLine(file, func(line []byte) error {
			record, ok := Filter{}.Select(line)
			if !ok {
				record.SQL = string(line)
			}
			all = append(all, record.SQL)
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestFormat(t *testing.T) {
	log, path := newLog(t, Options{Location: time.FixedZone("", 19800)})
	write(t, log, "a <\n é")
	text, _ := os.ReadFile(path)
	if want := `+05:30","conn":"db","sql":"a <\n é","rows":0,"ms":0,"status":"ok","tool":"query","client":"c"}` + "\n"; string(text[len(`{"ts":"2026-01-02T03:04:05`):]) != want {
		t.Errorf("got %s", text)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestRotationKeepsThreeBackups(t *testing.T) {
	log, path := newLog(t, Options{RotateBytes: 1})
	for i := range 6 {
		write(t, log, strconv.Itoa(i))
	}
	if got := statements(t, path); !slices.Equal(got, []string{"2", "3", "4", "5"}) {
		t.Errorf("got %q", got)
	}
}

func TestRotationThatWasCutShort(t *testing.T) {
	// A kill can leave .0 beside all three backups, or beside a gap among them.
	for _, c := range []struct{ files, want string }{
		{".3 .2 .1 .0", ".1 .0 a b"}, {".3 .1 .0", ".1 .0 a b"}, {".3 .2 .0", ".2 .0 a b"}, {".0", ".0 a b"},
	} {
		log, path := newLog(t, Options{RotateBytes: 1})
		for _, ending := range strings.Fields(c.files) {
			seed(t, path+ending, aged(0, `"status": "ok", "sql": "`+ending+`"`))
		}
		if got := strings.Join(statements(t, path), " "); got != c.files {
			t.Errorf("read %s of %s", got, c.files)
		}
		write(t, log, "a")
		write(t, log, "b")
		if got := strings.Join(statements(t, path), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.files, got, c.want)
		}
	}
}

func aged(age time.Duration, rest string) string {
	return fmt.Sprintf(`{"ts": %q, %s}`+"\n", time.Now().Add(-age).Format(timeLayout), rest)
}

func seed(t *testing.T, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRetentionAndTornLines(t *testing.T) {
	log, path := newLog(t, Options{Retention: 24 * time.Hour})
	seed(t, path+".1", aged(72*time.Hour, `"sql": "older", "status": "ok"`))
	seed(t, path, "junk\n"+aged(48*time.Hour, `"sql": "old", "status": "ok"`)+aged(time.Hour, `"sql": "kept", "status": "ok"`)+`{"torn`)
	write(t, log, "new")
	closeLog(t, log) // as a short command does
	if got := statements(t, path); !slices.Equal(got, []string{"junk\n", "kept", "{\"torn\n", "new"}) {
		t.Errorf("got %q", got)
	}
}

func TestPruningLosesNoLine(t *testing.T) {
	// Two logs stand for two processes. Their lines rotate the file that is being pruned.
	const seeded, each = 40_000, 300
	kept := strings.Repeat(aged(time.Hour, `"sql": "kept", "status": "ok"`), seeded)
	log, path := newLog(t, Options{Retention: 24 * time.Hour, RotateBytes: int64(len(kept)) + 30_000, Lazy: true})
	seed(t, path, aged(48*time.Hour, `"sql": "old", "status": "ok"`)+kept)
	var writers sync.WaitGroup
	for _, log := range []*Log{log, New(log.options)} {
		writers.Go(func() {
			for range each {
				write(t, log, "new")
			}
			closeLog(t, log)
		})
	}
	writers.Wait()
	counts := map[string]int{}
	for _, sql := range statements(t, path) {
		counts[sql]++
	}
	if want := map[string]int{"kept": seeded, "new": 2 * each}; !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
}

// heldOutput blocks each write until it is released.
type heldOutput struct {
	entered, released chan struct{}
	text              strings.Builder
}

func (h *heldOutput) Write(text []byte) (int, error) {
	h.entered <- struct{}{}
	<-h.released
	return h.text.Write(text)
}

func TestPruningFailsInTheBackground(t *testing.T) {
	logged := &heldOutput{entered: make(chan struct{}, 1), released: make(chan struct{})}
	log, path := newLog(t, Options{Retention: time.Hour, Log: slog.New(slog.NewTextHandler(logged, nil))})
	seed(t, path+".1", aged(48*time.Hour, `"sql": "old", "status": "ok"`))
	seed(t, filepath.Join(path+".prune", "in the way"), "")
	write(t, log, "a")
	<-logged.entered
	write(t, log, "b") // while the pruning has not ended
	close(logged.released)
	closeLog(t, log)
	got := statements(t, path)
	if !strings.Contains(logged.text.String(), "could not be dropped") ||
		!slices.Equal(got, []string{"old", "a", "b"}) {
		t.Errorf("logged %q, and kept %q", logged.text.String(), got)
	}
}

// testStuck expects the log to hang until release is called.
func testStuck(t *testing.T, log *Log, release func()) {
	t.Helper()
	for _, sql := range []string{"late", "refused"} {
		if err := log.Write(Record{SQL: sql, Status: OK}); !errors.Is(err, errStuck) {
			t.Errorf("got %v", err)
		}
	}
	if log.Healthy() || !errors.Is(log.Close(), errStuck) {
		t.Error("the log does not say that it is stuck")
	}
	release()
	awaitHealth(t, log)
	write(t, log, "again")
}

func awaitHealth(t *testing.T, log *Log) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !log.Healthy(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the log did not recover")
		}
	}
}

func TestHeldLock(t *testing.T) {
	t.Parallel()
	log, path := newLog(t, Options{})
	write(t, log, "before")
	other := flock.New(path + ".lock")
	if err := other.Lock(); err != nil {
		t.Fatal(err)
	}
	testStuck(t, log, func() { _ = other.Unlock() })
	if got := statements(t, path); !slices.Equal(got, []string{"before", "late", "again"}) {
		t.Errorf("got %q", got)
	}
}

func TestUnreadStream(t *testing.T) {
	t.Parallel()
	out := &heldOutput{entered: make(chan struct{}, 2), released: make(chan struct{})}
	log, _ := newLog(t, Options{Stream: out})
	testStuck(t, log, func() { close(out.released) })
	if got := out.text.String(); strings.Count(got, "\n") != 2 || strings.Contains(got, "refused") {
		t.Errorf("got %s", got)
	}
}

func TestHealthReturnsWithoutACall(t *testing.T) {
	log, path := newLog(t, Options{})
	_ = os.MkdirAll(path, 0o700)
	if log.Write(Record{SQL: "retried", Status: OK}) == nil || log.Healthy() {
		t.Error("a folder passed for a log")
	}
	_ = os.Remove(path)
	awaitHealth(t, log)
	if got := statements(t, path); !slices.Equal(got, []string{"retried"}) {
		t.Errorf("got %q", got)
	}
}

// The test data was written, and summed up, by the first release of this format.
func TestFirstFormatOpensWhole(t *testing.T) {
	path := filepath.Join("testdata", "first-format.jsonl")
	sameJSON := func(got any, want []byte) {
		t.Helper()
		var a, b any
		text, _ := json.Marshal(got)
		if json.Unmarshal(text, &a) != nil || json.Unmarshal(want, &b) != nil || !reflect.DeepEqual(a, b) {
			t.Errorf("got %s, want %s", text, want)
		}
	}
	summary, err := Summarize(path, Filter{}, 10)
	want, _ := os.ReadFile(filepath.Join("testdata", "first-format-summary.json"))
	sameJSON(summary, want)
	err = errors.Join(err, EachLine(path, func(line []byte) error {
		record, _ := Filter{}.Select(line)
		sameJSON(record, line)
		if when := timeOf(line); when.IsZero() || !when.Equal(record.When()) {
			t.Errorf("the time of %s is %v", line, when)
		}
		return nil
	}))
	if err != nil {
		t.Error(err)
	}
}

func TestStreamedCallsCountOnce(t *testing.T) {
	_, path := newLog(t, Options{})
	line := func(id any, status string) string {
		return aged(0, fmt.Sprintf(`"id": "%v", "sql": "%[1]v", "status": %q`, id, status))
	}
	seed(t, path+".1", line("ended", Started)+line("killed", Started))
	seed(t, path, line("plain", OK)+line("ended", Failed))
	s, _ := Summarize(path, Filter{}, 10)
	if fmt.Sprint(s.Total, s.ByStatus) != "3 map[failed:1 ok:1 started:1]" || s.Unfinished[0].SQL != "killed" {
		t.Errorf("got %+v", s)
	}

	var many strings.Builder
	for id := range 2 * maxOpenCalls {
		many.WriteString(line(id, Started))
	}
	seed(t, path, line("ended", OK)+many.String()+line(2*maxOpenCalls-1, OK))
	s, _ = Summarize(path, Filter{}, 10)
	if s.ByStatus[OK] != 2 || s.ByStatus[Started] != 2*maxOpenCalls || len(s.Unfinished) != examplesEach {
		t.Errorf("got %v, and %d examples", s.ByStatus, len(s.Unfinished))
	}
}

func TestSummarize(t *testing.T) {
	_, path := newLog(t, Options{})
	seed(t, path+".2", aged(48*time.Hour, `"conn": "a", "sql": "1", "ms": 900, "status": "ok"`)+"junk\n")
	seed(t, path, aged(0, `"conn": "a", "sql": "2", "ms": 100, "status": "ok"`)+aged(0, `"conn": "a", "sql": "3", "ms": 0, "status": "rejected", "reason": "r"`)+
		aged(0, `"conn": "b", "sql": "4", "ms": 300, "status": "failed"`))
	for want, filter := range map[string]Filter{
		"4 500 [1 4]": {}, "2 100 [4 2]": {Since: time.Now().Add(-time.Hour), SlowMS: 50}, "1 0 [3]": {Connection: "a", Rejected: true},
	} {
		s, err := Summarize(path, filter, 2)
		if err != nil {
			t.Fatal(err)
		}
		var slowest []string
		for _, record := range s.Slowest {
			slowest = append(slowest, record.SQL)
		}
		if got := fmt.Sprint(s.Total, s.MeanOKMS, slowest); got != want {
			t.Errorf("%+v: got %s, want %s", filter, got, want)
		}
	}
}

func TestFollowThroughRotation(t *testing.T) {
	log, path := newLog(t, Options{RotateBytes: 300})
	write(t, log, "before")
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	seen := make(chan string, 1000)
	go func() {
		defer close(seen)
		_ = Follow(ctx, path, 5*time.Millisecond, func(line []byte) {
			record, _ := Filter{}.Select(line)
			seen <- record.SQL
		})
	}()
	for len(seen) == 0 { // until it is following
		write(t, log, "ping")
		time.Sleep(20 * time.Millisecond)
	}
	for i := range 5 {
		write(t, log, strconv.Itoa(i))
	}
	got := ""
	for sql := range seen {
		if got += strings.TrimPrefix(sql, "ping"); sql == "4" {
			stop()
		}
	}
	if got != "01234" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, c := range []struct {
		name    string
		lazy    bool
		writers int
	}{{"interval", true, 1}, {"always", false, 1}, {"always/16_at_once", false, 16}} {
		b.Run(c.name, func(b *testing.B) {
			log, _ := newLog(b, Options{Lazy: c.lazy})
			var writers sync.WaitGroup
			for range c.writers {
				writers.Go(func() {
					for range b.N/c.writers + 1 {
						write(b, log, "SELECT 1")
					}
				})
			}
			writers.Wait()
		})
	}
}
