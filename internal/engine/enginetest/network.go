package enginetest

import (
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"readgate/internal/config"
	"readgate/internal/connstr"
)

// Relay stands between a client and a server on loopback, to break their link.
type Relay struct {
	Address string
	// Frozen holds every byte back, as a stopped server or a lost route would.
	Frozen atomic.Bool
	// Accepted counts connections, and Turns the times that a client has sent
	// after receiving, which is a round trip.
	Accepted, Turns atomic.Int64

	mu    sync.Mutex
	links []*link
}

// link is one relayed connection.
type link struct {
	client, server net.Conn
	lastSent       atomic.Int64 // when the client last sent, in Unix nanoseconds
}

// NewRelay relays to target until the test ends.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		r.Frozen.Store(false)
		r.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.Accepted.Add(1)
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			l := &link{client: client, server: server}
			r.mu.Lock()
			r.links = append(r.links, l)
			r.mu.Unlock()
			var answered atomic.Bool
			go r.copy(client, server, func() { answered.Store(true) })
			go r.copy(server, client, func() {
				l.lastSent.Store(time.Now().UnixNano())
				if answered.Swap(false) {
					r.Turns.Add(1)
				}
			})
		}
	}()
	return r
}

func (r *Relay) copy(to, from net.Conn, seen func()) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		for r.Frozen.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil {
			return
		}
		seen()
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// Cut closes the connections that are open.
func (r *Relay) Cut() { r.CutUsedSince(time.Unix(0, 0)) }

// CutUsedSince closes the connections on which a client has sent since then.
func (r *Relay) CutUsedSince(then time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.links = slices.DeleteFunc(r.links, func(l *link) bool {
		if l.lastSent.Load() < then.UnixNano() {
			return false
		}
		_ = l.client.Close()
		_ = l.server.Close()
		return true
	})
}

// TurnsOf counts the round trips of work, with those that an engine makes in the
// background just after it.
func (r *Relay) TurnsOf(work func()) int64 {
	before := r.quietTurns()
	work()
	return r.quietTurns() - before
}

// quietTurns returns Turns once it has stopped growing.
func (r *Relay) quietTurns() int64 {
	for {
		turns := r.Turns.Load()
		time.Sleep(50 * time.Millisecond)
		if r.Turns.Load() == turns {
			return turns
		}
	}
}

// Relayed returns a URL that reaches the same server through a Relay.
func Relayed(t testing.TB, url string) (string, *Relay) {
	t.Helper()
	u, err := connstr.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	relay := NewRelay(t, u.Host)
	u.Host = relay.Address
	return u.Encode(), relay
}

// SSH returns the settings of a tunnel through the test sshd.
func SSH(t testing.TB) *config.SSH {
	t.Helper()
	return &config.SSH{
		Host:    strings.TrimPrefix(ServerURL(t, "sshd"), "ssh://"),
		KeyFile: ServerSetting("sshd", "KEY"), KnownHosts: ServerSetting("sshd", "KNOWN_HOSTS"),
	}
}

func testTunnel(t *testing.T, h Harness) {
	if h.Running == nil {
		t.Skip("the engine is embedded")
	}
	ssh := SSH(t)
	tunnelled := func(_ *config.Config, c *config.Connection) { c.SSH = ssh }
	h.checkTimeout(t, h.start(t, oneSlot(2), tunnelled))
	h.checkCancel(t, h.start(t, oneSlot(90), tunnelled))

	// An engine that dialled directly would not notice that the tunnel is shut.
	shut := h.start(t, oneSlot(3), func(_ *config.Config, c *config.Connection) {
		c.SSH = &config.SSH{Host: ssh.Host, KeyFile: ssh.KeyFile, KnownHosts: "absent"}
	})
	shut.WantError(h.peopleIDs(), "db_error: no connection")
}

func testFrozenServer(t *testing.T, h Harness) {
	if h.Running == nil {
		t.Skip("the engine is embedded")
	}
	url, relay := Relayed(t, h.URL)
	s := Start(t, h.Driver, url, oneSlot(2))
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
	relay.Frozen.Store(true)
	s.WantError(h.peopleIDs(), "db_error")
	relay.Frozen.Store(false)
	Eventually(t, "the connection recovered", func() bool { return s.Query(h.peopleIDs()).RowCount == 3 })
}
