package engine

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"readgate/internal/fault"
)

// MaxRowBytes bounds memory, since protocols deliver a row whole.
const MaxRowBytes = 128 << 20

// ErrRowTooLarge is the error for a row past [MaxRowBytes].
var ErrRowTooLarge = fault.New(fault.DB, "a row is larger than 128 MiB").
	WithHint("Select a substring of the long value.")

// MeteredConn is a socket that fails once more than [MaxRowBytes] have been
// read since the last Reset.
type MeteredConn struct {
	net.Conn
	received atomic.Int64
}

// Connect opens a socket to the database, through the tunnel if there is one.
func (s Settings) Connect(ctx context.Context, network, address string) (*MeteredConn, error) {
	dial := s.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &MeteredConn{Conn: conn}, nil
}

func (c *MeteredConn) Read(buffer []byte) (int, error) {
	if c.Exceeded() {
		return 0, ErrRowTooLarge
	}
	n, err := c.Conn.Read(buffer)
	c.received.Add(int64(n))
	return n, err
}

// Reset starts the count again. Call it before each statement and after each row.
func (c *MeteredConn) Reset() { c.received.Store(0) }

// Exceeded reports whether the bound was passed, for drivers that lose the error.
func (c *MeteredConn) Exceeded() bool { return c.received.Load() > MaxRowBytes }

// HangUp closes the socket, which ends any read or write on it.
func (c *MeteredConn) HangUp() { _ = c.Close() }

// Quiet reports, without a round trip, whether an idle socket is still open and
// has nothing to read. A server that ends a session closes it or says why.
func (c *MeteredConn) Quiet() bool {
	if quiet, known := peek(c.Conn); known {
		return quiet
	}
	if c.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	_, err := c.Conn.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded) && c.SetReadDeadline(time.Time{}) == nil
}
