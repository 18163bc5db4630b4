package mongodb

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"readgate/internal/engine"
)

// errStale says that a command was not sent, because its socket had been closed.
var errStale = errors.New("the connection was dropped while idle")

type dialer struct {
	settings engine.Settings
	tls      bool
}

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.settings.Connect(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{MeteredConn: conn}
	if d.tls { // a server may speak out of turn during the handshake
		s.uncheckedWrites = 3
	}
	return s, nil
}

// socket checks that it is still open before each command. The driver does not,
// and afterwards nobody could tell whether the command had started.
type socket struct {
	*engine.MeteredConn
	uncheckedWrites int
	answered        atomic.Bool // so the next write starts a command
}

func (s *socket) Read(buffer []byte) (int, error) {
	s.answered.Store(true)
	s.Reset() // the server bounds its own messages
	return s.MeteredConn.Read(buffer)
}

func (s *socket) Write(data []byte) (int, error) {
	s.uncheckedWrites--
	if s.answered.Swap(false) && s.uncheckedWrites < 0 && !s.Quiet() {
		return 0, errStale
	}
	return s.MeteredConn.Write(data)
}
