package mssql

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
	"readgate/internal/result"
)

// Types of TDS packet.
const (
	packetBatch     = 1
	packetReply     = 4
	packetAttention = 6
	packetPrelogin  = 18
)

// wire speaks just enough TDS to put the real driver through logins, TLS,
// cancels and a frozen server. It understands no SQL.
type wire struct {
	*recorder
	address, ca string
	tls         *tls.Config
	loginError  int32
}

func listen(t *testing.T, loginError int32) *wire {
	certified := httptest.NewTLSServer(nil) // for 127.0.0.1 and example.com
	certified.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	w := &wire{
		recorder: record(t, nil), address: listener.Addr().String(), ca: filepath.Join(t.TempDir(), "ca.pem"), loginError: loginError,
		tls: &tls.Config{Certificates: certified.TLS.Certificates, MaxVersion: tls.VersionTLS12},
	}
	if err := os.WriteFile(w.ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go w.serveSession(socket)
		}
	}()
	return w
}

func (w *wire) url(options string) string {
	return "mssql://reader:hush-hush@" + w.address + "/shop?" + options
}

func receive(from io.Reader) (kind, status byte, message []byte) {
	for header := make([]byte, 8); header[1]&1 == 0; kind, status = header[0], status|header[1] {
		if _, err := io.ReadFull(from, header); err != nil {
			return 0, 0, nil
		}
		body, _ := io.ReadAll(io.LimitReader(from, int64(binary.BigEndian.Uint16(header[2:]))-8))
		message = append(message, body...)
	}
	return kind, status, message
}

func transmit(to io.Writer, kind byte, last bool, parts ...[]byte) error {
	body := slices.Concat(parts...)
	header := []byte{kind, 0, byte((len(body) + 8) >> 8), byte(len(body) + 8), 0, 0, 1, 0}
	if last {
		header[1] = 1
	}
	_, err := to.Write(append(header, body...))
	return err
}

// handshake carries TLS inside prelogin packets until it is done.
type handshake struct {
	net.Conn
	pending bytes.Buffer
	done    bool
}

func (h *handshake) Read(buffer []byte) (int, error) {
	if h.done {
		return h.Conn.Read(buffer)
	}
	if h.pending.Len() == 0 {
		_, _, message := receive(h.Conn)
		h.pending.Write(message)
	}
	return h.pending.Read(buffer)
}

func (h *handshake) Write(data []byte) (int, error) {
	if h.done {
		return h.Conn.Write(data)
	}
	return len(data), transmit(h.Conn, packetPrelogin, true, data)
}

func wide(text string) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	return data
}

func done(status byte) []byte { return append([]byte{0xfd, status}, make([]byte, 11)...) }

func complaint(number int32, text string) []byte {
	body, _ := binary.Append(nil, binary.LittleEndian, number)
	body = slices.Concat(body, []byte{1, 16, byte(len(text)), 0}, wide(text), make([]byte, 6))
	return slices.Concat([]byte{0xaa, byte(len(body)), 0}, body, done(2))
}

// oneColumn describes a result with a column v of the given TYPE_INFO.
func oneColumn(typeInfo string) []byte { return unhex("81 0100 00000000 0100" + typeInfo + "01 7600") }

func (w *wire) serveSession(socket net.Conn) {
	defer socket.Close()
	receive(socket)
	_ = transmit(socket, packetReply, true, unhex("01 0006 0001 FF 01")) // encryption is on
	carrier := &handshake{Conn: socket}
	stream := tls.Server(carrier, w.tls)
	if stream.Handshake() != nil {
		return
	}
	carrier.done = true
	reply := func(parts ...[]byte) { _ = transmit(stream, packetReply, true, parts...) }
	if receive(stream); w.loginError != 0 {
		reply(complaint(w.loginError, "Login failed for user 'reader'."))
		return
	}
	reply(unhex("AD 0A00 01 74000004 00 10000000"), done(0))
	for frozen := false; ; {
		kind, status, message := receive(stream)
		if kind == 0 {
			w.note("closed")
			return
		}
		if status&8 != 0 {
			w.note("reset")
		}
		switch sql := w.noteRequest(kind, message); {
		case frozen, strings.Contains(sql, "slow"):
		case strings.Contains(sql, "frozen"):
			frozen = true
		case kind == packetAttention:
			reply(done(0x20))
		case strings.Contains(sql, "missing"):
			reply(complaint(8134, "No."))
		case strings.Contains(sql, "many"): // it never sends the end
			_ = transmit(stream, packetReply, false, oneColumn("38"), bytes.Repeat(unhex("D1 07000000"), 4))
		case strings.Contains(sql, "huge"):
			err := transmit(stream, packetReply, false, oneColumn("A5 FFFF"), unhex("D1 FEFFFFFFFFFFFFFF FFFFFF7F"))
			for filler := make([]byte, 4000); err == nil; {
				err = transmit(stream, packetReply, false, filler)
			}
		case strings.Contains(sql, "0x"): // the type and the cell, as two literals
			_, literals, _ := strings.Cut(sql, "0x")
			typeInfo, cell, _ := strings.Cut(literals, ", 0x")
			reply(oneColumn(typeInfo), unhex("D1"+cell), done(0))
		default:
			reply(done(0))
		}
	}
}

func (w *wire) noteRequest(kind byte, message []byte) (sql string) {
	switch kind {
	case packetAttention:
		w.note("attention")
	case packetBatch:
		text := message[binary.LittleEndian.Uint32(message):]
		sql = strings.TrimSpace(strings.ReplaceAll(string(text), "\x00", ""))
		w.note(sql)
	default:
		w.note("procedure call")
	}
	return sql
}

func (w *wire) start(t *testing.T) *enginetest.Server {
	s := enginetest.Start(t, Driver, w.url(""), func(_ *config.Config, c *config.Connection) { c.StatementTimeoutS = 2 })
	s.WantRows("SELECT 0x38, 0x07000000", "[[7]]")
	w.take()
	return s
}

func TestDriverOnTheWire(t *testing.T) {
	t.Parallel()
	w := listen(t, 0)
	s := w.start(t)
	s.WantError("SELECT TOP 1 missing", "db_error: No.")
	w.want("reset", begun, "SELECT TOP 1 missing", rolledBack)

	s.WantError("SELECT TOP 1 slow", "db_error: timeout")
	w.want("reset", begun, "SELECT TOP 1 slow", "attention", rolledBack)

	s.WantRows("SELECT TOP 1 many", "[[7]]", args{"max_rows": 1})
	w.want("reset", begun, "SELECT TOP 1 many", "attention", rolledBack)

	s.Query(`SELECT/**/TOP/**/1*FROM"t"`)
	w.want("reset", begun, `SELECT/**/TOP/**/1*FROM"t"`, rolledBack)

	s.Query("SELECT :a, :b, :c", args{"params": args{"a": 1, "b": nil, "c": 1.5}})
	w.want("reset", begun, "procedure call", rolledBack)

	for literals, want := range map[string]string{
		"0x6D04, 0x04CDCCCC3D":                         `0.1`,
		"0x6A050A02, 0x05001A040000":                   `"-10.50"`,
		"0x2410, 0x10FF19966F868B11D0B42D00C04FC964FF": `"6F9619FF-8B86-D011-B42D-00C04FC964FF"`,
		"0x28, 0x03000000":                             `"0001-01-01"`,
		"0x2B00, 0x080000000100004A01":                 `"0001-01-02 05:30:00+05:30"`,
		"0x3D, 0x000000002B010000":                     `"1900-01-01 00:00:00.997"`,
	} {
		s.WantRows("SELECT "+literals, "[["+want+"]]")
	}
}

func TestFrozenServer(t *testing.T) {
	t.Parallel()
	w := listen(t, 0)
	s := w.start(t)
	s.WantError("SELECT TOP 1 frozen", "db_error: timeout")
	var log []string
	enginetest.Eventually(t, "the socket was closed", func() bool {
		log = append(log, w.take()...)
		return slices.Contains(log, "closed")
	})
	if want := []string{"reset", begun, "SELECT TOP 1 frozen", "attention", "closed"}; !slices.Equal(log, want) {
		t.Errorf("got %q", log)
	}
	s.WantRows("SELECT 0x38, 0x07000000", "[[7]]")
}

func TestRowTooLarge(t *testing.T) {
	s := enginetest.Start(t, Driver, listen(t, 0).url(""))
	s.WantError("SELECT huge", "db_error: a row is larger")
	s.WantRows("SELECT 0x38, 0x07000000", "[[7]]")
}

func TestTLS(t *testing.T) {
	w := listen(t, 0)
	for options, connects := range map[string]bool{
		"": true, "encrypt=False": true, "Encrypt=True&TrustServerCertificate=yes": true, "encrypt=yes&certificate=" + w.ca: true,
		"certificate=" + w.ca + "&HostNameInCertificate=example.com": true, "servercertificate=" + w.ca: true,
		"encrypt=yes": false, "trustservercertificate=no": false, "certificate=" + w.ca + "&hostnameincertificate=other.test": false,
	} {
		err := enginetest.RunUnjudged(t, enginetest.Open(t, Driver, w.url(options)), "SELECT 1", result.NewPage(1000))
		if connects != (err == nil) || !connects && !strings.Contains(err.Error(), "not trusted") {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestRefusedLogins(t *testing.T) {
	for number, want := range map[int32]fault.Cause{18456: fault.LoginFailed, 4060: fault.Unreachable, 40615: fault.Unreachable} {
		err := enginetest.RunUnjudged(t, enginetest.Open(t, Driver, listen(t, number).url("")), "SELECT 1", result.NewPage(1000))
		if err == nil || fault.From(err).Cause != want || strings.Contains(err.Error(), "reader") {
			t.Errorf("%d: got %v", number, err)
		}
	}
}

func TestReplicaRefusesTheLogin(t *testing.T) {
	for number, hint := range map[int32]string{976: "point the URL at another", 978: "applicationintent=ReadOnly"} {
		db := enginetest.Open(t, Driver, listen(t, number).url(""))
		err := enginetest.RunUnjudged(t, db, "SELECT 1", result.NewPage(1000))
		if err == nil || !strings.Contains(fault.From(err).Hint, hint) {
			t.Errorf("%d: got %v", number, err)
		}
	}
}

func TestTunnel(t *testing.T) {
	w := listen(t, 0)
	var asked string
	settings := engine.Settings{MaxConnections: 1, Log: slog.New(slog.DiscardHandler), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		asked = address
		return new(net.Dialer).DialContext(ctx, network, w.address)
	}}
	settings.URL, _ = connstr.ParseURL("mssql://reader:x@inside.invalid/shop")
	db, err := Driver.Open(settings)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := enginetest.RunUnjudged(t, db, "SELECT 1", result.NewPage(1000)); err != nil || asked != "inside.invalid:1433" {
		t.Errorf("dialled %q: %v", asked, err)
	}
	settings.URL.Options.Set("instance", "express")
	if _, err := Driver.Open(settings); err == nil {
		t.Error("a named instance was accepted without a port")
	}
}
