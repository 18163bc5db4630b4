package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/puddle/v2"
)

// PoolConfig tells a [Pool] how to handle an engine's connections.
type PoolConfig[C any] struct {
	Size int
	// ConnectWait is [Settings.ConnectWait], or 0 for the default.
	ConnectWait time.Duration
	// Connect opens a connection. Its context ends after ConnectWait.
	Connect    func(context.Context) (C, error)
	Disconnect func(C)
	// Alive, if set, reports whether a connection that has been idle is still
	// usable. It should cost no round trip; see [MeteredConn.Quiet].
	Alive func(context.Context, C) bool
	// MaxIdle is how long an unused connection is kept. The default is short of
	// the time after which firewalls commonly drop a quiet one without a word.
	MaxIdle time.Duration
}

// Pool keeps connections for an engine whose driver has no pool of its own.
type Pool[C any] struct {
	config  PoolConfig[C]
	members *puddle.Pool[*member[C]]
	stop    chan struct{}
}

type member[C any] struct {
	connection C
	used       bool // it has been idle, so the server may have dropped it
}

// NewPool returns a pool, which connects on demand.
func NewPool[C any](config PoolConfig[C]) (*Pool[C], error) {
	config.MaxIdle = cmp.Or(config.MaxIdle, 3*time.Minute)
	members, err := puddle.NewPool(&puddle.Config[*member[C]]{
		MaxSize: int32(config.Size),
		Constructor: func(ctx context.Context) (*member[C], error) {
			ctx, cancel := context.WithTimeout(ctx, cmp.Or(config.ConnectWait, ConnectTimeout))
			defer cancel()
			connection, err := config.Connect(ctx)
			return &member[C]{connection: connection}, err
		},
		Destructor: func(m *member[C]) { config.Disconnect(m.connection) },
	})
	if err != nil {
		return nil, err
	}
	pool := &Pool[C]{config, members, make(chan struct{})}
	go pool.closeIdle()
	return pool, nil
}

// NotSent marks the failure of a connection that broke before the statement can
// have started. Only such a failure makes a [Pool] try another connection.
func NotSent(err error) error { return notSent{err} }

type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

// Use lends a connection to work, which reports whether it can be used again.
// Work runs a second time only if it fails with [NotSent] on a connection that
// had been idle, so a statement that may have started is never sent again.
func (p *Pool[C]) Use(ctx context.Context, work func(C) (reusable bool, err error)) error {
	for {
		lent, err := p.members.Acquire(ctx)
		if err != nil {
			return Unreachable(err)
		}
		stale, err := p.lend(ctx, lent, work)
		if !stale {
			return err
		}
	}
}

// lend closes the connection unless work calls it reusable, also after a panic.
func (p *Pool[C]) lend(
	ctx context.Context, lent *puddle.Resource[*member[C]], work func(C) (bool, error),
) (stale bool, err error) {
	m, reusable := lent.Value(), false
	defer func() {
		m.used = true
		if reusable && !stale {
			lent.Release()
		} else {
			lent.Destroy()
		}
	}()
	if m.used && p.config.Alive != nil && !p.config.Alive(ctx, m.connection) {
		return true, nil
	}
	reusable, err = work(m.connection)
	_, unsent := errors.AsType[notSent](err)
	return unsent && m.used && ctx.Err() == nil, err
}

func (p *Pool[C]) closeIdle() {
	for ticks := time.Tick(p.config.MaxIdle / 4); ; {
		select {
		case <-p.stop:
			return
		case <-ticks:
		}
		for _, idle := range p.members.AcquireAllIdle() {
			if idle.IdleDuration() > p.config.MaxIdle {
				idle.Destroy()
			} else {
				idle.ReleaseUnused()
			}
		}
	}
}

// Close closes every connection. It does not wait long for one whose work
// cannot be interrupted.
func (p *Pool[C]) Close() error {
	close(p.stop)
	closed := make(chan struct{})
	go func() {
		p.members.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(2 * CancelGrace):
	}
	return nil
}
