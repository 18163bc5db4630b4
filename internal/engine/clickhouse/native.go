package clickhouse

import (
	"cmp"

	wire "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// revision is the one version of the protocol that is spoken: the first with
// parameters. The server adapts to it, and then sends no sparse columns.
const revision = proto.DBMS_MIN_PROTOCOL_VERSION_WITH_PARAMETERS

var errProtocol = fault.New(fault.DB, "no connection: the server does not speak ClickHouse's native protocol as of version 22.9").
	WithHint("Check the port and the TLS options. The HTTP port needs clickhouse+http://.").Because(fault.Unreachable, "")

func (c *connection) greet(at endpoint) error {
	c.native = wire.NewReader(c.in)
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
	switch packet, err := c.native.ReadByte(); {
	case err != nil:
		return err
	case packet == proto.ServerException:
		return c.complaint()
	case packet != proto.ServerHello, server.Decode(c.native) != nil, server.Revision < revision:
		return errProtocol
	}
	_, err := c.Write([]byte{0}) // an empty quota key
	return err
}

func (c *connection) complaint() error {
	complaint := new(proto.Exception)
	return cmp.Or[error](complaint.Decode(c.native), complaint)
}

func (c *connection) sendNative(r request, to *receiver) error {
	packet := proto.Query{ID: r.id, Body: r.sql, ClientName: "readgate", ClientTCPProtocolVersion: revision, InitialAddress: "0.0.0.0:0"}
	for name, text := range r.settings {
		packet.Settings = append(packet.Settings, proto.Setting{Key: name, Value: text, Important: true})
	}
	for name, text := range r.parameters {
		packet.Parameters = append(packet.Parameters, proto.Parameter{Key: name, Value: text})
	}
	var out wire.Buffer
	out.PutByte(proto.ClientQuery)
	err := packet.Encode(&out, revision)
	out.PutByte(proto.ClientData) // an empty block: there are no external tables
	out.PutString("")
	if err := cmp.Or(err, proto.NewBlock().Encode(&out, revision)); err != nil {
		return err
	}
	if _, err := c.Write(out.Buf); err != nil { // the server waits for the whole request
		return engine.NotSent(engine.Unreachable(err))
	}
	return c.read(r, to)
}

func (c *connection) read(r request, to *receiver) error {
	for {
		packet, err := c.native.ReadByte()
		if err != nil {
			return err
		}
		switch packet {
		case proto.ServerEndOfStream:
			return nil
		case proto.ServerException:
			return c.complaint()
		case proto.ServerData, proto.ServerTotals:
			var b *block
			if b, err = readBlock(c.native, r.zone); err == nil && len(b.columns) > 0 {
				to.columns(b.columns)
				b.deliver(to)
			}
		case proto.ServerExtremes, proto.ServerLog, proto.ServerProfileEvents:
			_, err = readBlock(c.native, r.zone)
		case proto.ServerProgress:
			err = new(proto.Progress).Decode(c.native, revision)
		case proto.ServerProfileInfo:
			err = new(proto.ProfileInfo).Decode(c.native, revision)
		default:
			err = errProtocol
		}
		if err != nil {
			return err
		}
	}
}
