package enginetest

import (
	"sync"
	"testing"
	"time"

	"readgate/internal/config"
	"readgate/internal/gate"
)

// oneSlot makes the next call prove that the last one has ended.
func oneSlot(timeout float64) func(*config.Config, *config.Connection) {
	return func(_ *config.Config, c *config.Connection) { c.MaxConnections, c.StatementTimeoutS = 1, timeout }
}

func (h Harness) wantStopped(t *testing.T, s *Server) {
	t.Helper()
	if h.Running != nil {
		Eventually(t, "the query stopped in the database", func() bool { return !h.Running(t) })
	}
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
}

func testTimeout(t *testing.T, h Harness) { h.checkTimeout(t, h.start(t, oneSlot(2))) }

func (h Harness) checkTimeout(t *testing.T, s *Server) {
	s.WantError(h.Slow, "db_error: timeout")
	h.wantStopped(t, s)
}

func testCancel(t *testing.T, h Harness) { h.checkCancel(t, h.start(t, oneSlot(90))) }

func (h Harness) checkCancel(t *testing.T, s *Server) {
	id, reply := s.Send("tools/call", Args{"name": "query", "arguments": s.Statement(h.Slow)})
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
