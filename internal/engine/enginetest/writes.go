package enginetest

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/result"
)

// unjudged approves whatever the lexer passes.
type unjudged struct{ engine.DB }

func (unjudged) Judge(context.Context, guard.Statement) error { return nil }

// Open opens a database without a gate, until the test ends.
func Open(t testing.TB, driver engine.Driver, url string) engine.DB {
	t.Helper()
	u, err := connstr.Parse(url, driver.Name)
	if err != nil {
		t.Fatal(err)
	}
	db, err := driver.Open(engine.Settings{
		URL: u, MaxConnections: 1, SampleSize: 100, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// RunUnjudged sends text to the session with the judge switched off. It fails
// the test if the lexer refuses the text.
func RunUnjudged(t testing.TB, db engine.DB, text string, sink engine.Sink) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	read, err := guard.Approve(ctx, unjudged{db}, guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 1000})
	if err != nil {
		t.Fatalf("%s never reached the session: %v", text, err)
	}
	if err := db.Run(ctx, read, sink); !errors.Is(err, engine.ErrEnough) {
		return err
	}
	return nil
}

func testSessionRefusesWrites(t *testing.T, h Harness) {
	if len(h.Writes) == 0 {
		t.Fatal("the harness has no writes to try")
	}
	before := h.State(t)
	t.Run("", func(t *testing.T) {
		db := Open(t, h.Driver, h.URL)
		for _, write := range h.Writes {
			if err := RunUnjudged(t, db, write, result.NewPage(1000)); err == nil && !h.RollsBack {
				t.Errorf("the session ran %s", write)
			}
		}
		if err := RunUnjudged(t, db, h.peopleIDs(), result.NewPage(1000)); err != nil {
			t.Errorf("the session is broken afterwards: %v", err)
		}
	})
	if after := h.State(t); after != before {
		t.Errorf("the database changed from %s to %s", before, after)
	}
}
