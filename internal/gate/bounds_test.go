package gate_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"readgate/internal/audit"
	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/result"
	"readgate/internal/value"
)

// untilClosed makes reads wait for a channel.
func untilClosed(release chan struct{}) func(context.Context, engine.Sink) error {
	return func(context.Context, engine.Sink) error {
		<-release
		return nil
	}
}

func TestReloadKeepsThePoolAndAddsNoSlots(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*config.Connection)
		opened int
	}{
		"limits":  {func(c *config.Connection) { c.MaxRows++ }, 1},
		"address": {func(c *config.Connection) { c.URL += "x" }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, release := newRig(t, func(c *config.Connection) { c.MaxConnections = 1 }), make(chan struct{})
				r.run = untilClosed(release)
				var calls sync.WaitGroup
				for range 3 {
					calls.Go(func() { _ = r.query(t.Context(), nil) })
					synctest.Wait()
					r.reload(c.change)
				}
				if busy := r.status().Busy; busy != 1 {
					t.Errorf("%d calls run at once", busy)
				}
				close(release)
				calls.Wait()
				if err := r.Gate.Close(); err != nil || r.opened != c.opened || r.closed != c.opened {
					t.Errorf("opened %d times and closed %d times: %v", r.opened, r.closed, err)
				}
			})
		})
	}
}

func TestLoweredMaxConnectionsCountsRunningCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, release := newRig(t, nil), make(chan struct{})
		r.run = untilClosed(release)
		var calls sync.WaitGroup
		for n := range 5 {
			if n == 3 {
				r.reload(func(c *config.Connection) { c.MaxConnections = 2 })
			}
			calls.Go(func() { _ = r.query(t.Context(), nil) })
			synctest.Wait()
		}
		if busy := r.status().Busy; busy != 3 {
			t.Errorf("%d calls run at once", busy)
		}
		close(release)
		calls.Wait()
	})
}

// A reload used to be the way to pick up a new certificate or ssh key.
func TestAFailureAfterAReloadOpensAfresh(t *testing.T) {
	r := newRig(t, nil)
	r.run = func(context.Context, engine.Sink) error { return fault.NoConnection("untrusted", "") }
	for n := range 4 {
		if n == 2 {
			r.reload(func(*config.Connection) {})
		}
		_ = r.query(t.Context(), nil)
	}
	if r.opened != 2 {
		t.Errorf("opened %d times", r.opened)
	}
}

func TestBusyIsNotDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *config.Connection) { c.MaxConnections, c.StatementTimeoutS = 1, 1 })
		if err := r.query(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		// The first call is slow. The second gets its slot with no time left to connect.
		failures := []error{engine.ErrTimedOut, engine.Unreachable(context.DeadlineExceeded)}
		r.run = func(ctx context.Context, _ engine.Sink) (err error) {
			<-ctx.Done()
			err, failures = failures[0], failures[1:]
			return err
		}
		go func() { _ = r.query(t.Context(), nil) }()
		time.Sleep(time.Millisecond)
		err := r.query(t.Context(), nil)
		if err == nil || !strings.Contains(err.Error(), "stayed busy") || len(failures) > 0 ||
			r.status().Status != "up" {
			t.Errorf("got %v, and the status %+v", err, r.status())
		}
	})
}

type rowFunc func() error

func (rowFunc) Columns([]engine.Column) {}

func (f rowFunc) Row([]value.Value) error { return f() }

func TestASinksFailureIsNotTheDatabases(t *testing.T) {
	r := newRig(t, nil)
	err := r.query(t.Context(), rowFunc(func() error { return errors.New("disk full") }))
	if err == nil || err.Error() != "output_error: could not write the output: disk full" ||
		r.status().Status == "down" {
		t.Errorf("got %v, and the status %+v", err, r.status())
	}
	if record := r.records()[0]; record.Status != audit.Failed || record.Error != "output_error" {
		t.Errorf("got %+v", record)
	}
	if err := r.query(t.Context(), rowFunc(func() error { return engine.ErrEnough })); err != nil {
		t.Errorf("a sink that had enough got %v", err)
	}
}

func TestAnUnclassifiedErrorIsNotShown(t *testing.T) {
	r := newRig(t, nil)
	r.run = func(context.Context, engine.Sink) error { return errors.New("dial hush@10.0.0.1") }
	err := r.query(t.Context(), nil)
	if err == nil || strings.Contains(err.Error()+r.records()[0].Reason, "hush") {
		t.Errorf("got %v and %+v", err, r.records())
	}
}

func TestAStreamedCallHasTwoLinesWithOneID(t *testing.T) {
	r := newRig(t, nil)
	r.do(func(ctx context.Context, s *gate.Session) error {
		if err := s.Announce(); err != nil {
			return err
		}
		_, err := s.Query(ctx, selectOne, result.NewPage(1000))
		return err
	})
	_ = r.query(t.Context(), nil)
	got := r.records()
	if len(got) != 3 || got[0].Status != audit.Started || got[1].Rows != 3 || got[0].ID != got[1].ID ||
		got[1].ID == got[2].ID {
		t.Errorf("got %+v", got)
	}
}

func TestACallThatIsCancelledAtOnceIsAudited(t *testing.T) {
	r := newRig(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.query(ctx, nil); err == nil || len(r.records()) != 1 || r.records()[0].Reason != "cancelled" {
		t.Errorf("got %v and %+v", err, r.records())
	}
}

func TestACallAfterCloseFails(t *testing.T) {
	r := newRig(t, nil)
	if err := r.Gate.Close(); err != nil {
		t.Fatal(err)
	}
	if err := r.query(t.Context(), nil); !fault.Is(err, fault.Internal) || r.opened != 0 {
		t.Errorf("got %v", err)
	}
}
