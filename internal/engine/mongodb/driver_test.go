package mongodb

import (
	"context"
	"net"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/fault"
)

const countPeople = `{"count": "people"}`

func TestURLForms(t *testing.T) {
	db, user := newDatabase(t, smallFixture), enginetest.UniqueName()
	db.exec(t, `{"createUser": "`+user+`", "pwd": "a@b#c/d%e+ &:", "roles": ["read"]}`)
	t.Cleanup(func() { db.exec(t, `{"dropUser": "`+user+`"}`) })
	ca := enginetest.ServerSetting("mongodb", "CA")
	for url, secure := range map[string]bool{
		changed(t, db.url, func(u *connstr.URL) { u.User, u.Password, u.Options = user, "a@b#c/d%e+ &:", nil }): false,
		strings.Replace(db.url, "mongodb:", "mongodb+pymongo:", 1):                                              false,
		db.url + "&retryWrites=True&w=majority&readPreference=secondaryPreferred&timeoutMS=1&unknown=1":         false,
		db.url + "&tls=true&tlsCAFile=" + ca:                                                                    true,
		db.url + "&tls=true&tlsAllowInvalidHostnames=true&tlsCAFile=" + ca:                                      true,
		db.url + "&ssl=True&ssl_ca_certs=" + ca:                                                                 true,
		db.url + "&tls=true&tlsAllowInvalidCertificates=true":                                                   true,
	} {
		s := enginetest.Start(t, Driver, url)
		if s.WantRows(countPeople, "[[3]]"); s.Account().TLS != secure {
			t.Errorf("%s: TLS is not %v", url, secure)
		}
	}
	elsewhere := changed(t, db.url, func(u *connstr.URL) { u.Path = "" })
	enginetest.Start(t, Driver, elsewhere, func(_ *config.Config, c *config.Connection) { c.DefaultSchema = db.Name() }).WantRows(countPeople, "[[3]]")
}

func TestConnectionErrors(t *testing.T) {
	url := enginetest.ServerURL(t, "mongodb") + "&serverSelectionTimeoutMS=1000"
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	for url, want := range map[string]string{
		url + "&tls=true&tlsAllowInvalidHostnames=true": "the server's TLS certificate is not trusted",
		url + "&tls=true":                 "the server's TLS certificate is not trusted",
		url + "&tls=true&tlsCAFile=/hush": "the URL is not valid",
		url + "&replicaSet=hush":          "no suitable server",
		changed(t, url, func(u *connstr.URL) { u.Host = listener.Addr().String() }):                        "the connection was refused",
		changed(t, url, func(u *connstr.URL) { u.User, u.Password = "", ""; u.Options.Del("authSource") }): "the server refused the login",
	} {
		reply := enginetest.Start(t, Driver, url).WantError(countPeople, "db_error: no connection: "+want)
		if strings.Contains(reply.Text, "hush") || strings.Contains(reply.Text, "127.0.0.1") {
			t.Errorf("part of the URL shows in %s", reply.Text)
		}
	}
}

func TestDialOpensEveryConnection(t *testing.T) {
	u, _ := connstr.ParseURL(enginetest.ServerURL(t, "mongodb"))
	target := u.Host
	u.Host = "behind-the-tunnel.invalid"
	db, err := Driver.Open(engine.Settings{URL: u, MaxConnections: 1, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, target)
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if account, err := db.Account(t.Context()); err != nil || account.User != u.User {
		t.Errorf("got %+v, %v", account, err)
	}
}

func TestOpenLooksNothingUp(t *testing.T) {
	db := enginetest.Open(t, Driver, "mongodb+srv://user:hush@cluster.example.invalid/shop?srvMaxHosts=1")
	if name := db.(*database).name; name != "shop" {
		t.Errorf("the database is %q", name)
	}
	u, _ := connstr.ParseURL("mongodb://user:hush@localhost/shop?tls=hush")
	if _, err := Driver.Open(engine.Settings{URL: u}); err == nil || fault.From(err).Cause != fault.Unreachable || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
}

func TestFrozenServer(t *testing.T) {
	relay := newRelay(t, newDatabase(t, smallFixture).url)
	s := enginetest.Start(t, Driver, relay.url, func(_ *config.Config, c *config.Connection) { c.StatementTimeoutS = 2 })
	s.WantRows(countPeople, "[[3]]")
	relay.frozen.Store(true)
	s.WantError(countPeople, "db_error: timeout")
}

func TestNothingIsLeftInTheServer(t *testing.T) {
	db := newDatabase(t, bigFixture)
	s := enginetest.Start(t, Driver, newRelay(t, db.url).url, func(_ *config.Config, c *config.Connection) { c.MaxResultBytes = 2000 })
	if reply := s.Query(`{"find": "big"}`); !reply.Truncated || len(db.activity(t)) > 0 {
		t.Errorf("after %.100s the server has %v", reply.Text, db.activity(t))
	}
	laterBatch := `{"find": "big", "batchSize": 1, "filter": {"$or": [{"$expr": {"$lt": ["$_id", 3]}}, ` + slowMatch + `]}}`
	for tool, args := range map[string]enginetest.Args{
		"query": s.Statement(laterBatch), "explain": s.Statement(`{"count": "big", "filter": `+slowMatch+`}`, enginetest.Args{"analyze": true}),
	} {
		id, _ := s.Send("tools/call", enginetest.Args{"name": tool, "arguments": args})
		enginetest.Eventually(t, tool+" ran for a while", func() bool {
			running := db.activity(t)
			return len(running) > 0 && amount(running[0], "microsecs_running") > 200_000
		})
		s.Notify("notifications/cancelled", enginetest.Args{"requestId": id})
		enginetest.Eventually(t, tool+" stopped", func() bool { return len(db.activity(t)) == 0 })
	}
}

func TestDistinctBeyondTheServersLimit(t *testing.T) {
	db := newDatabase(t, `{"aggregate": 1, "cursor": {}, "pipeline": [{"$documents": [{}]}, {"$project": {"n": {"$range": [10000, 30000]}}}, {"$unwind": "$n"}, `+
		`{"$project": {"o.text": {"$concat": [{"$toString": "$n"}, "`+strings.Repeat("x", 1000)+`"]}}}, {"$out": "long"}]}`)
	reply := enginetest.Start(t, Driver, db.url).Query(`{"distinct": "long", "key": "o.text"}`, enginetest.Args{"max_rows": 1})
	if !strings.HasPrefix(string(reply.Rows), `[["10000x`) || !reply.Truncated || reply.Columns[0] != "o.text" {
		t.Errorf("got %.300s", reply.Text)
	}
}

func TestColumnsAreBounded(t *testing.T) {
	enginetest.Start(t, Driver, enginetest.ServerURL(t, "mongodb")).WantError(`{"aggregate": 1, "pipeline": [{"$documents": [{}]}, {"$replaceWith": {"$arrayToObject": `+
		`{"$map": {"input": {"$range": [0, 10001]}, "in": [{"$toString": "$$this"}, 1]}}}}]}`, "invalid_input: the documents have more than")
}
