package engine

import (
	"context"
	"time"
)

const (
	// CancelGrace is how long a server has to heed a cancel.
	CancelGrace = time.Second
	// drainTime is how long rows that nobody wants are read before the query is
	// cancelled instead, which costs the connection.
	drainTime = 100 * time.Millisecond
)

// Interrupter is an engine's way to stop one running statement. Its functions
// are called from other goroutines.
type Interrupter struct {
	// Cancel asks the server to stop the statement. Its context is not the call's.
	Cancel func(context.Context)
	// Repeat has Cancel called until the statement ends or the grace is over,
	// for a server that drops a request which overtakes the statement.
	Repeat bool
	// HangUp, if set, breaks the connection of a statement that outlasts the grace.
	HangUp func()
}

// Watcher stops a statement when its context ends.
type Watcher struct {
	abort     context.CancelFunc
	disarm    func() bool
	drain     *time.Timer
	finished  chan struct{}
	cancelled chan struct{}
}

// Watch starts to watch a statement. The caller must call End, once.
func Watch(ctx context.Context, interrupter Interrupter) *Watcher {
	ctx, abort := context.WithCancel(ctx)
	w := &Watcher{abort: abort, finished: make(chan struct{}), cancelled: make(chan struct{})}
	w.disarm = context.AfterFunc(ctx, func() { w.interrupt(interrupter) })
	return w
}

func (w *Watcher) interrupt(interrupter Interrupter) {
	defer close(w.cancelled)
	grace, stop := context.WithTimeout(context.Background(), CancelGrace)
	defer stop()
	asked := make(chan struct{})
	go func() {
		defer close(asked)
		w.askToStop(grace, interrupter)
	}()
	select {
	case <-w.finished:
	case <-grace.Done():
		if interrupter.HangUp != nil {
			interrupter.HangUp()
		}
	}
	select {
	case <-asked:
	case <-grace.Done():
	}
}

// askToStop may outlive the call, since a cancel can need a new connection.
func (w *Watcher) askToStop(grace context.Context, interrupter Interrupter) {
	ctx, stop := context.WithTimeout(context.Background(), ConnectTimeout)
	defer stop()
	interrupter.Cancel(ctx)
	for interrupter.Repeat {
		select {
		case <-w.finished:
			return
		case <-grace.Done():
			return
		case <-time.After(CancelGrace / 5):
			interrupter.Cancel(ctx)
		}
	}
}

// Abort stops the statement now.
func (w *Watcher) Abort() { w.abort() }

// Drain says that no further row is wanted. The statement is stopped unless it
// ends soon by itself. Call it from the goroutine that calls End.
func (w *Watcher) Drain() {
	if w.drain == nil {
		w.drain = time.AfterFunc(drainTime, w.abort)
	}
}

// End says that the statement is over, and reports whether it was interrupted.
// If so the connection must be discarded: a late cancel could hit its next
// statement. End waits for the cancel to be delivered, but not past the grace.
func (w *Watcher) End() (interrupted bool) {
	close(w.finished)
	interrupted = !w.disarm()
	if w.drain != nil {
		w.drain.Stop()
	}
	w.abort()
	if interrupted {
		<-w.cancelled
	}
	return interrupted
}
