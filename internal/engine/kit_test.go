package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"readgate/internal/value"
)

func TestPoolSendsAgainOnlyWhatCannotHaveStarted(t *testing.T) {
	for name, c := range map[string]struct {
		warm, dead bool
		failure    error
		attempts   int
	}{
		"lost in mid-query":      {warm: true, failure: ErrLost, attempts: 1},
		"not sent, idle before":  {warm: true, failure: NotSent(io.EOF), attempts: 2},
		"not sent, though fresh": {failure: NotSent(io.EOF), attempts: 1},
		"dropped while idle":     {warm: true, dead: true, attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var made atomic.Int32
			pool, err := NewPool(PoolConfig[int32]{
				Size: 2, Disconnect: func(int32) {},
				Connect: func(context.Context) (int32, error) { return made.Add(1), nil },
				Alive:   func(context.Context, int32) bool { return !c.dead },
			})
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			if c.warm {
				_ = pool.Use(t.Context(), func(int32) (bool, error) { return true, nil })
			}
			attempts := 0
			err = pool.Use(t.Context(), func(connection int32) (bool, error) {
				attempts++
				if c.dead && connection == 1 {
					t.Error("the dead connection was lent")
				}
				return false, c.failure
			})
			if attempts != c.attempts || !errors.Is(err, c.failure) {
				t.Errorf("%d attempts ended in %v", attempts, err)
			}
		})
	}
}

func TestWatch(t *testing.T) {
	for name, c := range map[string]struct {
		drain            bool
		runs             time.Duration
		cancels, hangUps int32
	}{
		"in time":            {runs: time.Second / 2},
		"drained in time":    {drain: true, runs: drainTime / 2},
		"drained too slowly": {drain: true, runs: 2 * drainTime, cancels: 1},
		"heeds the second":   {runs: time.Second + CancelGrace/4, cancels: 2},
		"frozen":             {runs: time.Minute, cancels: 5, hangUps: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				var cancels, hangUps atomic.Int32
				watcher := Watch(ctx, Interrupter{
					Repeat: true, HangUp: func() { hangUps.Add(1) },
					Cancel: func(context.Context) {
						cancels.Add(1)
						time.Sleep(time.Millisecond)
					},
				})
				if c.drain {
					watcher.Drain()
				}
				time.Sleep(c.runs)
				interrupted := watcher.End()
				if interrupted != (c.cancels > 0) || cancels.Load() != c.cancels || hangUps.Load() != c.hangUps {
					t.Errorf("interrupted is %v after %d cancels and %d hang-ups", interrupted, cancels.Load(),
						hangUps.Load())
				}
			})
		})
	}
}

func TestQuietTellsADroppedSocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	direct, err := Settings{}.Connect(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer direct.Close()
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	near, far := net.Pipe() // as a tunnel has it
	for socket, server := range map[*MeteredConn]net.Conn{direct: accepted, {Conn: near}: far} {
		if !socket.Quiet() {
			t.Errorf("an open %T is not quiet", socket.Conn)
		}
		_ = server.Close()
		_, _ = socket.Read(make([]byte, 1)) // it returns once the close has arrived
		if socket.Quiet() {
			t.Errorf("a closed %T is quiet", socket.Conn)
		}
	}
}

func TestCollect(t *testing.T) {
	type row struct {
		TableName string
		Rows      *int64
		Default   *string
		Unique    bool
		Columns   []string
	}
	got, err := Collect[row](func(sink Sink) error {
		sink.Columns([]Column{
			{
				Name: "TABLE_NAME",
			},
			{Name: "rows"},
			{Name: "default"},
			{Name: "unique"},
			{Name: "columns"},
			{Name: "other"},
		})
		return sink.Row([]value.Value{
			value.Binary([]byte("t")),
			value.Text("1.5e3"),
			value.Null,
			value.Text("YES"),
			value.Text(`["a"]`),
			value.Null,
		})
	})
	if want := []row{{"t", new(int64(1500)), nil, true, []string{"a"}}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUnreachableNamesNoHost(t *testing.T) {
	for text, want := range map[string]string{
		"x509: certificate is valid for hush.example, not db": "names another host",
		"x509: certificate signed by unknown authority hush":  "not trusted",
		"hush: remote error: tls: handshake failure":          "no cipher is shared",
	} {
		if got := Unreachable(errors.New(text)).Error(); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s became %s", text, got)
		}
	}
}
