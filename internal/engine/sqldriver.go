package engine

import (
	"context"
	"database/sql/driver"
	"net"
	"slices"
	"sync"

	"readgate/internal/value"
)

// This file serves the engines whose client library is a database/sql driver.

// Positional returns the arguments of a statement as a driver takes them.
func Positional(args []any) []driver.NamedValue {
	bound := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		bound[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return bound
}

// SinkFuncs is a [Sink] made of functions. OnColumns may be nil.
type SinkFuncs struct {
	OnColumns func([]Column)
	OnRow     func([]value.Value) error
}

// Columns implements [Sink].
func (s SinkFuncs) Columns(columns []Column) {
	if s.OnColumns != nil {
		s.OnColumns(columns)
	}
}

// Row implements [Sink].
func (s SinkFuncs) Row(row []value.Value) error { return s.OnRow(row) }

// Wire dials for one session of a driver that may open several sockets, and
// keeps one. Cutting it frees the driver from a server that has stopped answering.
type Wire struct {
	Connect func(ctx context.Context, network, address string) (*MeteredConn, error)

	mu      sync.Mutex
	sockets []*MeteredConn
	cut     bool
}

// DialContext is the driver's way to the server.
func (w *Wire) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := w.Connect(ctx, network, address)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sockets = append(w.sockets, socket)
	if w.cut {
		socket.HangUp()
	}
	return socket, nil
}

// Cut closes the sockets, and any that is dialled later.
func (w *Wire) Cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut = true
	for _, socket := range w.sockets {
		socket.HangUp()
	}
}

// IsCut reports whether Cut was called.
func (w *Wire) IsCut() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cut
}

func (w *Wire) dialled() []*MeteredConn {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sockets
}

// Reset is [MeteredConn.Reset] for every socket.
func (w *Wire) Reset() {
	for _, socket := range w.dialled() {
		socket.Reset()
	}
}

// Exceeded is [MeteredConn.Exceeded] for any socket.
func (w *Wire) Exceeded() bool { return slices.ContainsFunc(w.dialled(), (*MeteredConn).Exceeded) }

// Quiet is [MeteredConn.Quiet] for the socket that was dialled last.
func (w *Wire) Quiet() bool {
	sockets := w.dialled()
	return len(sockets) == 0 || sockets[len(sockets)-1].Quiet()
}

// When returns text if the condition holds, for the optional parts of a statement.
func When(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// Pluck returns one text of each item.
func Pluck[T any](items []T, field func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = field(item)
	}
	return texts
}

// WarnOfWrites tells the operator of an account that has more than it needs. It
// takes the results of [DB.Account].
func (s Settings) WarnOfWrites(account Account, err error) {
	const remedy = "; this engine needs a least-privilege account, and readgate grants prints one"
	switch {
	case err != nil:
		s.Log.Warn("could not tell whether this account can write" + remedy)
	case account.CanWrite || account.Superuser:
		s.Log.Warn("this account can write" + remedy)
	}
}
