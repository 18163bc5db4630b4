package clickhouse

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	wire "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// revision is the one version of the protocol that is spoken: the first with
// parameters. The server adapts to it, and then sends no sparse columns.
const revision = proto.DBMS_MIN_PROTOCOL_VERSION_WITH_PARAMETERS

type nativeTransport struct {
	endpoint
	*engine.Pool[*connection]
}

type connection struct {
	io.Writer
	socket   net.Conn // beneath any TLS, so that closing it never waits
	in       *wire.Reader
	used     bool // so it may have been dropped while idle
	answered bool // to the current request
}

var errProtocol = fault.New(fault.DB, "no connection: the server does not speak ClickHouse's native protocol as of version 22.9").
	WithHint("Check the port and the TLS options. The HTTP port needs clickhouse+http://.").Because(fault.Unreachable, "")

func newNative(at endpoint, size int) (t *nativeTransport, err error) {
	t = &nativeTransport{endpoint: at}
	t.Pool, err = engine.NewPool(engine.PoolConfig[*connection]{
		Size: size, Connect: t.connect, Disconnect: func(c *connection) { _ = c.socket.Close() },
	})
	return t, err
}

func (t *nativeTransport) connect(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.ConnectTimeout)
	defer cancel()
	socket, err := t.dial(ctx, "tcp", t.address)
	if err != nil {
		return nil, engine.Unreachable(err)
	}
	stream := socket
	if t.tls != nil {
		stream = tls.Client(socket, t.tls)
	}
	c := &connection{Writer: stream, socket: socket, in: wire.NewReader(stream)}
	spare := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err = c.greet(t.endpoint); !spare() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}

func (c *connection) greet(at endpoint) error {
	var out wire.Buffer
	out.PutByte(proto.ClientHello)
	proto.ClientHandshake{ProtocolVersion: revision, ClientName: "readgate"}.Encode(&out)
	out.PutString(at.database)
	out.PutString(at.user)
	out.PutString(at.password)
	if _, err := c.Write(out.Buf); err != nil {
		return err
	}
	var server proto.ServerHandshake
	switch packet, err := c.in.ReadByte(); {
	case err != nil:
		return err
	case packet == proto.ServerException:
		return c.complaint()
	case packet != proto.ServerHello, server.Decode(c.in) != nil, server.Revision < revision:
		return errProtocol
	}
	_, err := c.Write([]byte{0}) // an empty quota key
	return err
}

func (c *connection) complaint() error {
	complaint := new(proto.Exception)
	if err := complaint.Decode(c.in); err != nil {
		return err
	}
	return complaint
}

// send tries the next connection if an idle one turns out to be dead.
func (t *nativeTransport) send(ctx context.Context, r request, to *receiver) (err error) {
	for stale := true; stale; {
		stale = false
		err = t.Use(ctx, func(c *connection) (bool, error) {
			spare := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
			c.answered = false
			err := c.write(r)
			if err == nil {
				err = c.read(r, to)
			}
			stale, c.used = err != nil && c.used && !c.answered && ctx.Err() == nil, true
			_, fromServer := errors.AsType[*proto.Exception](err)
			return spare() && (err == nil || fromServer), err
		})
	}
	return lost(ctx, err)
}

func (c *connection) write(r request) error {
	packet := proto.Query{ID: r.id, Body: r.sql, ClientName: "readgate", ClientTCPProtocolVersion: revision, InitialAddress: "0.0.0.0:0"}
	for name, text := range r.settings {
		packet.Settings = append(packet.Settings, proto.Setting{Key: name, Value: text, Important: true})
	}
	for name, text := range r.parameters {
		packet.Parameters = append(packet.Parameters, proto.Parameter{Key: name, Value: text})
	}
	var out wire.Buffer
	out.PutByte(proto.ClientQuery)
	if err := packet.Encode(&out, revision); err != nil {
		return err
	}
	out.PutByte(proto.ClientData) // an empty block: there are no external tables
	out.PutString("")
	if err := proto.NewBlock().Encode(&out, revision); err != nil {
		return err
	}
	_, err := c.Write(out.Buf)
	return err
}

func (c *connection) read(r request, to *receiver) error {
	for headed := false; ; {
		packet, err := c.in.ReadByte()
		if err != nil {
			return err
		}
		switch c.answered = true; packet {
		case proto.ServerEndOfStream:
			return nil
		case proto.ServerException:
			return c.complaint()
		case proto.ServerData, proto.ServerTotals:
			var b *block
			if b, err = readBlock(c.in, r.zone); err == nil && len(b.columns) > 0 {
				if !headed {
					to.columns(b.columns)
				}
				headed = true
				b.deliver(to)
			}
		case proto.ServerExtremes, proto.ServerLog, proto.ServerProfileEvents:
			_, err = readBlock(c.in, r.zone)
		case proto.ServerProgress:
			err = new(proto.Progress).Decode(c.in, revision)
		case proto.ServerProfileInfo:
			err = new(proto.ProfileInfo).Decode(c.in, revision)
		default:
			err = errProtocol
		}
		if err != nil {
			return err
		}
	}
}
