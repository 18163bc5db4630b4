package oracle

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/configurations"
	"github.com/sijms/go-ora/v2/network"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
)

func settingsOf(t *testing.T, text string) engine.Settings {
	t.Helper()
	u, err := connstr.Parse(text, "oracle")
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return engine.Settings{URL: u, MaxConnections: 1, Log: slog.New(slog.DiscardHandler)}
}

func TestURLs(t *testing.T) {
	const descriptor = "(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=h)(PORT=7))(CONNECT_DATA=(SERVICE_NAME=S)))"
	for text, want := range map[string]string{
		"oracle://ro:a@b#c/d%e@h/S":                                    "tcp h:1521 service S, tcp h:1521 sid S",
		"oracle+oracledb://ro:pw@h:7/?service_name=S":                  "tcp h:7 service S",
		"oracle+cx_oracle://ro:pw@h:7/X?sid=S":                         "tcp h:7 sid S",
		"oracle://ro:pw@[::1],g:7/X?service_name=S&ssl=true":           "tcps [::1]:1521 g:7 service S",
		"jdbc:oracle:thin:ro/pw@tcps://h:7/S":                          "tcps h:7 service S",
		"jdbc:oracle:thin:ro/pw@h:7:S":                                 "tcp h:7 sid S",
		"jdbc:oracle:thin:ro/pw@" + descriptor:                         "tcp h:7 service S",
		"Data Source=h:7;Service Name=S;User Id=ro;Password=pw":        "tcp h:7 service S",
		"oracle://ro:pw@h?sid=S&DBA%20PRIVILEGE=SYSDBA&TRACE%20FILE=x": "tcp h:1521 sid S",
	} {
		u := settingsOf(t, text).URL
		sources, _, err := sourcesOf(u)
		got := engine.Pluck(sources, func(source string) string {
			c, err := configurations.ParseConfig(source)
			if err != nil || c.UserID != "ro" || c.Password != u.Password || c.DBAPrivilege != 0 || c.TraceFilePath != "" || c.Location != "UTC" {
				t.Fatalf("%s: %+v, %v", text, c, err)
			}
			hosts := engine.Pluck(c.Servers, func(s configurations.ServerAddr) string { return s.NetworkAddr() })
			return c.Protocol + " " + strings.Join(
				hosts,
				" ",
			) + engine.When(
				c.SID != "",
				" sid "+c.SID,
			) + engine.When(
				c.ServiceName != "",
				" service "+c.ServiceName,
			)
		})
		if strings.Join(got, ", ") != want || err != nil {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"oracle://sys:hush@h/S", "oracle://ro:hush@h", "oracle://ro:hush@/S", "oracle://ro:hush@h:99999/S", "oracle://ro:hush@h/S?ssl=hush",
		"oracle://ro:hush@h/S?sslrootcert=hush", "oracle://ro:hush@h/S?encryption=hush", "oracle://ro:hush@?ssl=true&descriptor=" + descriptor,
	} {
		if _, err := open(settingsOf(t, text)); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestDriverFieldsAreInReach(t *testing.T) {
	conn, err := goora.NewConnection("oracle://ro:pw@h:1/S", nil)
	if err != nil {
		t.Fatal(err)
	}
	config := unexported[configurations.ConnectionConfig](conn, "connOption")
	config.RegisterDial(func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed })
	if conn.Open() == nil || unexported[network.Session](conn, "session") == nil {
		t.Error("the driver keeps its session elsewhere, so no break could be sent")
	}
}

// refuse plays a listener that knows no service, and returns what it was asked.
func refuse(socket net.Conn) string {
	defer socket.Close()
	var request []byte
	for buffer := make([]byte, 4096); !strings.Contains(string(request), "CONNECT_DATA"); {
		n, err := socket.Read(buffer)
		if request = append(request, buffer[:n]...); err != nil {
			return ""
		}
	}
	const reason = "(DESCRIPTION=(ERR=12514))"
	packet := append(binary.BigEndian.AppendUint16(nil, 12+uint16(len(reason))), 0, 0, 4, 0, 0, 0, 0, 0, 0, byte(len(reason)))
	_, _ = socket.Write(append(packet, reason...))
	return string(request)
}

// TestConnecting takes the real driver as far as a listener's answer.
func TestConnecting(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate, which names example.com
	web.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	const unknown = "the listener knows no such service or SID"
	for options, want := range map[string]string{
		"": unknown, "?sslrootcert=" + authority: unknown, "?ssl=true&ssl_verify=false": unknown, "?ssl=true": "certificate is not trusted",
	} {
		requests := make(chan string, 2)
		settings := settingsOf(t, "oracle://ro:hush@example.com/SHOP"+options)
		settings.Dial = func(context.Context, string, string) (net.Conn, error) {
			go func() {
				if socket, err := listener.Accept(); err == nil {
					if options != "" {
						socket = tls.Server(socket, web.TLS)
					}
					requests <- refuse(socket)
				}
			}()
			return net.Dial("tcp", listener.Addr().String())
		}
		db, err := open(settings)
		if err != nil {
			t.Fatal(err)
		}
		_, err = db.Databases(t.Context())
		if err == nil || !strings.HasSuffix(err.Error(), want) || fault.From(err).Cause != fault.Unreachable {
			t.Fatalf("%s: %v", options, err)
		}
		if want == unknown {
			if asked := <-requests + <-requests; !strings.Contains(asked, "(SERVICE_NAME=SHOP)") || !strings.Contains(asked, "(SID=SHOP)") {
				t.Errorf("the listener was asked %q", asked)
			}
		}
		_ = db.Close()
	}
}

func TestLoginFailures(t *testing.T) {
	for code, want := range map[int]string{wrongPassword: "the server refused the login", 12516: "the server answered ORA-12516"} {
		db := enginetest.Open(t, Driver, recordedURL)
		db.(*database).login = func(string, *engine.Wire, *tls.Config) (client, error) {
			return nil, oraError(code, "at db.invalid")
		}
		if _, err := db.Databases(t.Context()); err == nil || err.Error() != "db_error: no connection: "+want {
			t.Errorf("ORA-%05d gave %v", code, err)
		}
	}
}
