package clickhouse

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"time"

	wire "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// connection is a socket to the server, for either protocol.
type connection struct {
	io.Writer
	in      *bufio.Reader
	socket  *engine.MeteredConn // beneath any TLS, so that closing it never waits
	native  *wire.Reader        // reads from in, for the native protocol
	expires time.Time           // when the HTTP server may close it; zero for never
}

// connect opens a connection, and logs in if the protocol is the native one.
func (db *database) connect(ctx context.Context) (*connection, error) {
	socket, err := db.settings.Connect(ctx, "tcp", db.endpoint.address)
	if err != nil {
		return nil, err
	}
	// Reads bypass the meter. A native block may be larger than any one row, and
	// the decoder bounds what is kept of it.
	stream := socket.Conn
	if db.endpoint.tls != nil {
		encrypted := tls.Client(stream, db.endpoint.tls)
		stream, err = encrypted, encrypted.HandshakeContext(ctx)
	}
	c := &connection{Writer: stream, in: bufio.NewReader(stream), socket: socket}
	if err == nil && db.endpoint.native {
		disarm := context.AfterFunc(ctx, socket.HangUp)
		err = c.greet(db.endpoint)
		if !disarm() {
			return nil, ctx.Err()
		}
	}
	if err != nil {
		socket.HangUp()
		if complaint, fromServer := errors.AsType[*proto.Exception](err); fromServer {
			return nil, translate(complaint)
		}
	}
	return c, err
}

// alive reports whether an idle connection can still be used.
func alive(_ context.Context, c *connection) bool {
	return (c.expires.IsZero() || time.Now().Before(c.expires)) && c.socket.Quiet()
}

// use lends a connection to work, and hangs up when ctx ends. Work returns the
// server's complaint as a *proto.Exception; any other error costs the connection.
func (db *database) use(ctx context.Context, work func(*connection) error) error {
	err := db.pool.Use(ctx, func(c *connection) (bool, error) {
		disarm := context.AfterFunc(ctx, c.socket.HangUp)
		err := work(c)
		complaint, fromServer := errors.AsType[*proto.Exception](err)
		_, classified := errors.AsType[*fault.Error](err)
		reusable := disarm() && (err == nil || fromServer)
		switch {
		case fromServer:
			return reusable, translate(complaint)
		case err != nil && !classified:
			return false, engine.ErrLost
		}
		return reusable, err
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
