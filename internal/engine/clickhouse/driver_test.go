package clickhouse

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

func TestURLForms(t *testing.T) {
	for text, want := range map[string]string{
		"clickhouse://h/shop":                                "http h:8123 shop",
		"clickhousedb://h:8123?database=shop":                "http h:8123 shop",
		"clickhousedb+connect://h:8443/shop":                 "http+tls h:8443 shop",
		"clickhouse://h:9000/shop?readonly=0":                "native h:9000 shop",
		"clickhouse://h:9440":                                "native+tls h:9440 ",
		"clickhouse://h?secure=true":                         "http+tls h:8443 ",
		"clickhouse://h:8443?secure=false":                   "http h:8443 ",
		"clickhouse+http://h:9000?protocol=https":            "http+tls h:9000 ",
		"clickhouse+https://h":                               "http+tls h:8443 ",
		"clickhouse+native://[::1]":                          "native [::1]:9000 ",
		"clickhouse+native://h?ssl=1":                        "native+tls h:9440 ",
		"clickhouse://h:1?protocol=native":                   "native h:1 ",
		"clickhouse://demo.clickhouse.cloud/shop":            "http+tls demo.clickhouse.cloud:8443 shop",
		"jdbc:clickhouse://h:8123/shop":                      "http h:8123 shop",
		"clickhouse://h?secure=ture":                         "error",
		"clickhouse+grpc://h":                                "error",
		"clickhouse://a,b":                                   "error",
		"clickhouse+https://h?ca_cert=testdata/no-such-file": "error",
	} {
		u, err := connstr.Parse(text, Driver.Name)
		if err != nil {
			t.Fatal(text, err)
		}
		got := "error"
		if at, err := endpointOf(engine.Settings{URL: u}); err == nil {
			got = map[bool]string{false: "http", true: "native"}[at.native] + map[bool]string{true: "+tls"}[at.tls != nil] + " " + at.address + " " + at.database
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestTLS(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate
	defer issuer.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	newSandbox(t).each(t, func(t *testing.T, url string) {
		_, url = newRelay(t, url, func(l net.Listener) net.Listener {
			return tls.NewListener(l, &tls.Config{Certificates: issuer.TLS.Certificates})
		})
		for _, options := range []string{"?secure=true&ca_cert=" + ca, "?secure=true&verify=false"} {
			if account := enginetest.Start(t, Driver, url+options).Account(); !account.TLS {
				t.Errorf("%s gives %+v", options, account)
			}
		}
		for _, options := range []string{"?secure=true", "?ca_cert=" + ca + "&server_host_name=other.test"} {
			enginetest.Start(t, Driver, url+options).WantError("SELECT 1", "db_error: no connection: the server's TLS certificate is not trusted")
		}
	})
}

func TestDialAndDefaultSchema(t *testing.T) {
	box := newSandbox(t)
	box.each(t, func(t *testing.T, url string) {
		u, err := connstr.ParseURL(url)
		if err != nil {
			t.Fatal(err)
		}
		var asked atomic.Value
		server := u.Host
		u.Host, u.Path = "behind-the-tunnel.test:1", "system"
		db, err := Driver.Open(engine.Settings{URL: u, DefaultSchema: box.name, MaxConnections: 1, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			asked.Store(address)
			return new(net.Dialer).DialContext(ctx, network, server)
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		schema := enginetest.Load(t, db, catalog.Scope{NamesOnly: true}).DefaultSchema
		if schema != box.name || asked.Load() != u.Host {
			t.Errorf("the schema is %q, through %v", schema, asked.Load())
		}
	})
}

// The test server does not survive these on its native port.
func TestFailedLogins(t *testing.T) {
	url := enginetest.ServerURL(t, "clickhouse_http")
	stranger := enginetest.Start(t, Driver, changed(t, url, func(u *connstr.URL) { u.Password = "hush@#/%" }))
	if reply := stranger.WantError("SELECT 1", "db_error: no connection: the server refused the login"); strings.Contains(reply.Text, "hush") {
		t.Errorf("the password shows in %s", reply.Text)
	}
	lost := enginetest.Start(t, Driver, changed(t, url, func(u *connstr.URL) { u.Path = enginetest.UniqueName() }))
	lost.WantError("SELECT 1", "db_error: no connection: the database does not exist")
}

func TestOtherWebServersAreNotQuotedOrFollowed(t *testing.T) {
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/hush", http.StatusTemporaryRedirect)
		fmt.Fprint(w, "hush")
	}))
	defer proxy.Close()
	reply := enginetest.Start(t, Driver, "clickhouse+"+proxy.URL).WantError("SELECT 1", "db_error: no connection: the server answered with HTTP status 307")
	if strings.Contains(reply.Text, "hush") || requests.Load() != 1 {
		t.Errorf("after %d requests: %s", requests.Load(), reply.Text)
	}
}

func TestFrozenServer(t *testing.T) {
	newSandbox(t).each(t, func(t *testing.T, url string) {
		link, url := newRelay(t, url, nil)
		s := enginetest.Start(t, Driver, url, func(_ *config.Config, c *config.Connection) { c.StatementTimeoutS = 1.5 })
		s.WantRows("SELECT 1", "[[1]]")
		link.frozen.Store(true)
		s.WantError("SELECT 2", "db_error: timeout")
		link.frozen.Store(false)
		s.WantRows("SELECT 3", "[[3]]")
	})
}

func TestSettingsSuitTheProfile(t *testing.T) {
	for _, c := range []struct {
		settings []setting
		want     string
	}{
		{[]setting{{Name: "readonly", Value: "0"}, {Name: "max_execution_time", Value: "0"}, {Name: "extremes", Value: "1"}}, "map[extremes:0 max_execution_time:30.000 readonly:1] false"},
		{[]setting{{Name: "readonly", Value: "1"}, {Name: "max_execution_time", Value: "0", Locked: true}}, "map[readonly:1] false"},
		{[]setting{{Name: "readonly", Value: "2"}, {Name: "max_execution_time", Value: "20", Max: "10"}}, "map[max_execution_time:10.000 readonly:2] false"},
		{[]setting{{Name: "readonly", Value: "1"}, {Name: "dialect", Value: "prql", Locked: true}}, "map[] true"},
	} {
		p := &profile{settings: map[string]setting{}}
		for _, s := range c.settings {
			p.settings[s.Name] = s
		}
		if sent, err := p.settingsFor(30 * time.Second); fmt.Sprint(sent, err != nil) != c.want {
			t.Errorf("%v gives %v (%v), want %s", c.settings, sent, err, c.want)
		}
	}
}
