package enginetest

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/value"
)

// oneSlot makes the next call prove that the last one has ended.
func oneSlot(timeout float64) func(*config.Config, *config.Connection) {
	return func(_ *config.Config, c *config.Connection) { c.MaxConnections, c.StatementTimeoutS = 1, timeout }
}

// wantStopped checks that no work is left, and that the connection still serves.
func (h Harness) wantStopped(t *testing.T, s *Server) {
	t.Helper()
	if h.Running != nil {
		Eventually(t, "the query stopped in the database", func() bool { return !h.Running(t) })
	} else {
		Eventually(t, "this process and its children went idle", func() bool { return isIdle(t) })
	}
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
}

// sendSlow starts the slow query, and returns its id and where its answer will arrive.
func (h Harness) sendSlow(s *Server) (int, <-chan json.RawMessage) {
	return s.Send("tools/call", Args{"name": "query", "arguments": s.Statement(h.Slow)})
}

// awaitAnswer waits for seconds, where the slow query would take minutes.
func awaitAnswer(t *testing.T, reply <-chan json.RawMessage) string {
	t.Helper()
	Eventually(t, "the call ended before its query would have", func() bool { return len(reply) > 0 })
	return string(<-reply)
}

func testTimeout(t *testing.T, h Harness) { h.checkTimeout(t, h.start(t, oneSlot(2))) }

func (h Harness) checkTimeout(t *testing.T, s *Server) {
	_, reply := h.sendSlow(s)
	if answer := awaitAnswer(t, reply); !strings.Contains(answer, "db_error: timeout") {
		t.Errorf("got %s, want a timeout", answer)
	}
	h.wantStopped(t, s)
}

func testCancel(t *testing.T, h Harness) { h.checkCancel(t, h.start(t, oneSlot(90))) }

func (h Harness) checkCancel(t *testing.T, s *Server) {
	id, reply := h.sendSlow(s)
	Eventually(t, "the query started", func() bool {
		return s.Gate.Connections(gate.Caller{})[0].Busy == 1 && (h.Running == nil || h.Running(t))
	})
	time.Sleep(100 * time.Millisecond)
	s.Notify("notifications/cancelled", Args{"requestId": id})
	Eventually(t, "the call ended", func() bool { return s.Gate.Connections(gate.Caller{})[0].Busy == 0 })
	h.wantStopped(t, s)
	if len(reply) > 0 {
		t.Errorf("a cancelled call was answered: %s", <-reply)
	}
}

func testReconnect(t *testing.T, h Harness) {
	if h.DropSessions == nil {
		t.Skip("the engine has no sessions to drop")
	}
	s := h.start(t)
	for range 2 {
		burst(s, 4, h.peopleIDs(), "[[1],[2],[3]]")
		h.DropSessions(t)
	}
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
}

func burst(s *Server, n int, text, want string) {
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() { s.WantRows(text, want) })
	}
	calls.Wait()
}

// testCutLink looks at no bytes, so it holds for encrypted protocols too. The
// other connections stay open, so a query that was sent again would run there
// until its timeout.
func testCutLink(t *testing.T, h Harness) {
	if h.Running == nil {
		t.Skip("the engine is embedded")
	}
	url, relay := Relayed(t, h.URL)
	s := Start(t, h.Driver, url, func(_ *config.Config, c *config.Connection) {
		c.MaxConnections, c.StatementTimeoutS = 4, 5
	})
	h.warmUp(t, s, relay)

	start := time.Now()
	_, reply := h.sendSlow(s)
	Eventually(t, "the query started", func() bool { return h.Running(t) })
	relay.CutUsedSince(start)
	answer := awaitAnswer(t, reply)
	if !strings.Contains(answer, "db_error") || strings.Contains(answer, "db_error: timeout") {
		t.Errorf("got %s, want the error of a lost connection; a timeout means that the query was sent again", answer)
	}
	h.wantStopped(t, s)
}

// warmUp leaves several used connections in the pool. While the relay holds the
// first call back, each further one has to open its own.
func (h Harness) warmUp(t *testing.T, s *Server, relay *Relay) {
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
	opened := relay.Accepted.Load()
	relay.Frozen.Store(true)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer relay.Frozen.Store(false)
	calls.Go(func() { burst(s, 4, h.peopleIDs(), "[[1],[2],[3]]") })
	Eventually(t, "more connections were opened", func() bool { return relay.Accepted.Load() >= opened+2 })
}

var errSinkFull = errors.New("the sink is full")

// failingSink fails from its third row on.
type failingSink struct{ rows int }

func (*failingSink) Columns([]engine.Column) {}

func (s *failingSink) Row([]value.Value) error {
	s.rows++
	if s.rows >= 3 {
		return errSinkFull
	}
	return nil
}

func testFailingSink(t *testing.T, h Harness) {
	s := h.start(t, oneSlot(90), func(_ *config.Config, c *config.Connection) { c.MaxRows = 1_000_000_000 })
	// A short result has all arrived when the sink fails, and an endless one has not.
	for _, text := range []string{h.peopleIDs(), h.endless()} {
		sink, ended := new(failingSink), make(chan error, 1)
		request := gate.Query{Input: engine.Input{SQL: text}}
		if takesCommands(h.Driver) {
			request = gate.Query{Input: engine.Input{Command: json.RawMessage(text)}}
		}
		query := func(ctx context.Context, session *gate.Session) error {
			_, err := session.Query(ctx, request, sink)
			return err
		}
		go func() { ended <- s.Gate.Do(t.Context(), gate.Call{Tool: "test"}, query) }()
		Eventually(t, "the call ended", func() bool { return len(ended) > 0 })
		err := <-ended
		if !fault.Is(err, fault.Output) || !strings.Contains(err.Error(), errSinkFull.Error()) || sink.rows != 3 {
			t.Errorf("%s\n got %v after %d rows, want the sink's error after 3", text, err, sink.rows)
		}
		h.wantStopped(t, s)
	}
}
