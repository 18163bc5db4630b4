package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

var (
	syntax = &sqlscan.Dialect{}
	// awkward holds values that a careless encoding would alter.
	awkward = []value.Value{
		value.Null, value.Text(""), value.Text("a\x00<é>"), value.Text("\xff"), value.Binary(nil), value.Bool(false),
		value.Int(0), value.Int(1 << 60), value.Float(1e-7, 64), value.Decimal("1.10"),
		value.JSON([]byte(`{"n":1.10}`)),
	}
)

func init() { Serve("fake", func(Config) engine.DB { return &fake{} }) }

// fake is an engine whose statements are single words.
type fake struct {
	engine.DB
	judged int
}

func (*fake) Syntax(context.Context) (*sqlscan.Dialect, error) { return syntax, nil }

func (f *fake) Judge(_ context.Context, statement guard.Statement) error {
	f.judged++
	if statement.Text == "write" {
		return guard.NotARead("write")
	}
	return nil
}

func (f *fake) Run(_ context.Context, read guard.Read, sink engine.Sink) error {
	row := []value.Value{value.Int(int64(os.Getpid()))}
	switch read.Statement().Text {
	case "panic":
		panic("hush")
	case "judged":
		row[0] = value.Int(int64(f.judged))
	case "environment":
		row[0] = value.Text(strings.Join(os.Environ(), " "))
	case "notice":
		engine.Notify(sink, engine.Notice{Message: "heed"})
	case "awkward":
		sink.Columns(make([]engine.Column, len(awkward)))
		for range 5000 { // several batches
			_ = sink.Row(awkward)
		}
		return nil
	case "hog":
		hoard = slices.Repeat([]byte{1}, 200<<20)
		fallthrough
	case "hang":
		defer time.Sleep(time.Hour)
	}
	sink.Columns([]engine.Column{{Name: "a"}})
	return sink.Row(row)
}

var hoard []byte

func (*fake) Catalog(context.Context, catalog.Scope) (*catalog.Snapshot, error) {
	return &catalog.Snapshot{Tables: []catalog.Table{{Summary: catalog.Summary{RowEstimate: new(int64)}}}}, nil
}

type rowFunc func([]value.Value) error

func (rowFunc) Columns([]engine.Column)       {}
func (f rowFunc) Row(row []value.Value) error { return f(row) }

func openFake(t *testing.T) engine.DB {
	db, err := Open(Options{Engine: "fake", Syntax: syntax, Config: Config{MaxMemoryMB: 100}, Size: 2})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func runText(ctx context.Context, db engine.DB, text string, sink engine.Sink) error {
	read, err := guard.Approve(ctx, db, guard.Request{Text: text, MaxLength: 100})
	if err != nil {
		return err
	}
	return db.Run(ctx, read, sink)
}

func answer(t *testing.T, db engine.DB, text string) string {
	t.Helper()
	rows, err := engine.Collect[string](func(sink engine.Sink) error { return runText(t.Context(), db, text, sink) })
	if err != nil {
		t.Fatal(err)
	}
	return rows[0]
}

func waitUntilGone(t *testing.T, pid string) {
	t.Helper()
	id, _ := strconv.Atoi(pid)
	enginetest.Eventually(t, "the child ended", func() bool {
		p, err := os.FindProcess(id)
		return err != nil || errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone)
	})
}

func TestValuesCrossUnaltered(t *testing.T) {
	db, rows := openFake(t), 0
	err := runText(t.Context(), db, "awkward", rowFunc(func(row []value.Value) error {
		rows++
		if !slices.Equal(row, awkward) {
			return fmt.Errorf("row %d is %v", rows, row)
		}
		return nil
	}))
	if err != nil || rows != 5000 {
		t.Errorf("got %d rows, and %v", rows, err)
	}
	snapshot, err := db.Catalog(t.Context(), catalog.Scope{})
	if err != nil || snapshot.Tables[0].RowEstimate == nil {
		t.Errorf("an estimate of 0 was lost: %+v, %v", snapshot, err)
	}
}

func TestChildJudgesOnceAndForItself(t *testing.T) {
	db := openFake(t)
	if first, second := answer(t, db, "judged"), answer(t, db, "judged"); first != "1" || second != "2" {
		t.Errorf("two calls were judged %s and %s times in all", first, second)
	}
	if err := enginetest.RunUnjudged(t, db, "write", nil); !fault.Is(err, fault.SQLGuard) {
		t.Errorf("a statement that the parent never judged gave %v", err)
	}
}

func TestChildGetsNoSecrets(t *testing.T) {
	t.Setenv("SHOP_PASSWORD", "hush")
	t.Setenv("TZ", "UTC")
	if got := answer(t, openFake(t), "environment"); strings.Contains(got, "hush") || !strings.Contains(got, "TZ=UTC") {
		t.Errorf("the child's environment is %s", got)
	}
}

func TestWorkStops(t *testing.T) {
	db := openFake(t)
	for _, want := range []error{engine.ErrEnough, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		pid := ""
		err := runText(ctx, db, "hang", rowFunc(func(row []value.Value) error {
			pid = row[0].String()
			if errors.Is(want, engine.ErrEnough) {
				return want
			}
			cancel()
			return nil
		}))
		cancel()
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		waitUntilGone(t, pid)
	}
}

func TestFailureOfOneChildSparesOtherCalls(t *testing.T) {
	db, ignore := openFake(t), rowFunc(func([]value.Value) error { return nil })
	// The sink runs while the first call holds its child.
	survivor := ""
	err := runText(t.Context(), db, "pid", rowFunc(func(row []value.Value) error {
		survivor = row[0].String()
		for text, want := range map[string]string{"panic": "ended unexpectedly", "hog": "max_memory_mb, which is 100"} {
			err := runText(t.Context(), db, text, ignore)
			if !fault.Is(err, fault.DB) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v", text, err)
			}
			if strings.Contains(fmt.Sprintf("%+v", *fault.From(err)), "hush") {
				t.Errorf("the panic's value is in %v", err)
			}
		}
		return nil
	}))
	if next := answer(t, db, "pid"); err != nil || next != survivor {
		t.Errorf("child %s gave %v, and %s served the next call", survivor, err, next)
	}
}

func TestCloseEndsTheChildren(t *testing.T) {
	db, err := Open(Options{Engine: "fake", Syntax: syntax, Config: Config{MaxMemoryMB: 100}, Size: 1})
	if err != nil {
		t.Fatal(err)
	}
	pid := answer(t, db, "pid")
	_ = db.Close()
	waitUntilGone(t, pid)
}

type listener struct {
	rowFunc
	heard []engine.Notice
}

func (l *listener) Notice(notice engine.Notice) { l.heard = append(l.heard, notice) }

func TestNoticesCross(t *testing.T) {
	db, sink := openFake(t), &listener{rowFunc: func([]value.Value) error { return nil }}
	err := errors.Join(runText(t.Context(), db, "notice", sink), runText(t.Context(), db, "pid", sink))
	if err != nil || !slices.Equal(sink.heard, []engine.Notice{{Message: "heed"}}) {
		t.Errorf("got %v, %v", sink.heard, err)
	}
}
