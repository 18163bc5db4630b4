package mongodb

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/guard"
)

func withDatabases(names ...string) func(*config.Config, *config.Connection) {
	return func(_ *config.Config, c *config.Connection) { c.Mongo.Databases = names }
}

func TestFurtherDatabases(t *testing.T) {
	home, other := newDatabase(t, `{"insert": "own", "documents": [{}]}`), newDatabase(t, smallFixture)
	there := enginetest.Args{"database": other.Name()}
	policy := enginetest.WithPolicy([]string{"people.email"}, []string{other.Name() + ".orders"})
	for _, listed := range []string{other.Name(), "*"} {
		s := enginetest.Start(t, Driver, home.url, withDatabases(listed), policy)
		s.WantRows(`{"find": "people", "limit": 1}`, `[[1,"Ada","***"]]`, there)
		s.WantError(`{"find": "orders"}`, "policy", there)
		s.WantError(`{"find": "contacts"}`, "policy", there)
		s.WantWarning(`{"find": "people", "filter": {"name": "ada"}}`, "no_match", "Ada", there)
		s.WantWarning(`{"find": "own"}`, "unknown_name", "own", there)
		for _, closed := range []string{"admin", "ADMIN", "local", "*", "a.b"} {
			s.WantError(`{"find": "x"}`, "database_not_allowed", enginetest.Args{"database": closed})
		}
		for _, tool := range []string{"describe_table", "sample_table", "profile_table", "get_table_ddl"} {
			reply := s.Call(tool, enginetest.Args{"database": other.Name(), "table": "people"})
			if reply.Error != "" || strings.Contains(reply.Text, "canary") {
				t.Errorf("%s gave %s", tool, reply.Text)
			}
		}
		var served []engine.Database
		s.Decode("list_databases", nil, &served)
		names := engine.Pluck(served, nameOfDatabase)
		if names[0] != home.Name() || !slices.Contains(names, other.Name()) || slices.Contains(names, "admin") ||
			listed != "*" && len(names) != 2 || served[0].SizeBytes == nil {
			t.Errorf("%s gives %v", listed, names)
		}
		if _, records := s.Audit(); records[0].Target != other.Name() {
			t.Errorf("the audit line is %+v", records[0])
		}
	}
	s := enginetest.Start(t, Driver, home.url, withDatabases(other.Name()))
	s.WantWarning(countPeople, "unknown_name", other.Name())
	if reply := s.Call("search_schema", enginetest.Args{"pattern": "email"}); !strings.Contains(reply.Text, "people") {
		t.Errorf("got %s", reply.Text)
	}
}

func TestNoOtherDatabaseWithoutTheKey(t *testing.T) {
	home, other := newDatabase(t, `{"create": "own"}`), newDatabase(t, smallFixture)
	s := enginetest.Start(t, Driver, home.url)
	s.WantError(countPeople, "database_not_allowed: "+other.Name(), enginetest.Args{"database": other.Name()})
	named := `{"count": "people", "$db": "` + other.Name() + `"}`
	s.WantError(named, "mongo_guard")
	s.WantError(named, "mongo_guard", enginetest.Args{"database": home.Name()})
	for _, args := range []enginetest.Args{
		{"table": "people", "schema": other.Name()}, {"table": other.Name() + ".people"},
	} {
		if reply := s.Call("sample_table", args); !strings.HasPrefix(reply.Error, "unknown_table") {
			t.Errorf("%v gave %s", args, reply.Text)
		}
	}
	_, err := enginetest.Open(t, Driver, home.url).Protect(t.Context(), guard.Statement{Text: named}, nil)
	if err == nil {
		t.Error("the policy took another database")
	}
}

func TestAURLWithoutADatabase(t *testing.T) {
	db := newDatabase(t, smallFixture)
	url := changed(t, db.url, func(u *connstr.URL) { u.Path = "" })
	enginetest.Start(t, Driver, url, withDatabases(db.Name())).WantRows(countPeople, "[[3]]")
	fallback := testDatabase{Database: db.Client().Database("test")}
	if len(fallback.documents(t, `{"listCollections": 1}`)) > 0 {
		t.Skip("the database test is in use")
	}
	s := enginetest.Start(t, Driver, url)
	s.WantWarning(countPeople, "unknown_name", "name a database")
	if reply := s.Call("list_tables", nil); !strings.Contains(reply.Error, "names no database") {
		t.Errorf("got %s", reply.Text)
	}
	fallback.exec(t, `{"create": "`+db.Name()+`"}`)
	t.Cleanup(func() { fallback.exec(t, `{"drop": "`+db.Name()+`"}`) })
	if reply := s.Call("list_tables", nil); !strings.Contains(reply.Text, db.Name()) {
		t.Errorf("with a collection in test, got %s", reply.Text)
	}
}

func TestNamingADatabaseKeepsTheLogin(t *testing.T) {
	for given, want := range map[string]string{
		"mongodb://h":                        "mongodb://h/shop",
		"mongodb://u:p@h":                    "mongodb://u:p@h/shop?authSource=admin",
		"mongodb://u:p@h/?authSource=x":      "mongodb://u:p@h/shop?authSource=x",
		"mongodb://u@h/?authMechanism=PLAIN": "mongodb://u@h/shop?authMechanism=PLAIN&authSource=%24external",
	} {
		if got := changed(t, given, func(u *connstr.URL) { *u = withDatabase(*u, "shop") }); got != want {
			t.Errorf("%s gives %s", given, got)
		}
	}
}

func TestIgnoredOptionsAreNamed(t *testing.T) {
	u, _ := connstr.ParseURL("mongodb://h/d?w=1&TLS=true&maxPoolSize=9&uuidRepresentation=odd&socketTimeoutMS=1")
	const want = "[maxPoolSize socketTimeoutMS time_zone uuidRepresentation]"
	if got := fmt.Sprint(Driver.Ignores(engine.Settings{URL: u, TimeZone: "UTC"})); got != want {
		t.Errorf("got %s", got)
	}
}

func TestALivedInDatabase(t *testing.T) {
	db := newShop(t)
	db.exec(t, `
{"create": "series", "timeseries": {"timeField": "at"}}
{"insert": "series", "documents": [{"at": {"$date": "2024-01-01T00:00:00Z"}}]}
{"create": "capped", "capped": true, "size": 4096}
{"insert": "odd name.é", "documents": [{"a.b": 1, "": {"$x": [[{}]]}}]}
{"create": "broken", "viewOn": "users", "pipeline": [{"$set": {"n": {"$toInt": "$name"}}}]}`)
	admin := enginetest.Start(t, Driver, db.url)
	described := enginetest.EveryToolAnswers(t, admin, nil, []string{"broken"})
	if note := described[db.Name()+".broken"].Note; !strings.Contains(note, "241") || strings.Contains(note, "Gon") {
		t.Errorf("the broken view has the note %q", note)
	}

	user := enginetest.UniqueName()
	request := engine.GrantRequest{User: user, Tables: []engine.GrantedTable{}}
	for _, table := range described {
		if table.Name != "maps" {
			granted := engine.GrantedTable{}
			granted.Schema, granted.Name = table.Schema, table.Name
			request.Tables = append(request.Tables, granted)
		}
	}
	opened := enginetest.Open(t, Driver, db.url)
	grants, _ := opened.Grants(t.Context(), request)
	if _, err := execute(db.Database, grants.Statements[1]); err == nil {
		t.Error("the placeholder was taken as a password")
	}
	request.Password = "pw"
	grants, _ = opened.Grants(t.Context(), request)
	db.exec(t, strings.Join(grants.Statements, "\n"))
	t.Cleanup(func() { db.exec(t, `{"dropUser": "`+user+`"}`+"\n"+`{"dropRole": "`+user+`"}`) })
	url := changed(t, db.url, func(u *connstr.URL) { u.User, u.Password, u.Options = user, "pw", nil })
	reader := enginetest.Start(t, Driver, url, enginetest.WithPolicy(nil, []string{"maps"}))
	enginetest.EveryToolAnswers(t, reader, nil, []string{"broken"})
	enginetest.Start(t, Driver, url).WantError(`{"find": "maps"}`, "db_error: the account is not authorized")
}

func TestHintsFitTheirCause(t *testing.T) {
	s := enginetest.Start(t, Driver, newDatabase(t, smallFixture).url)
	for command, want := range map[string]string{
		`{"find": "people", "filter": {"name": {"$like": 1}}}`:                         "Correct the query",
		`{"aggregate": "people", "pipeline": [{"$group": {"n": {"$sum": 1}}}]}`:        "Correct the query",
		`{"aggregate": "people", "pipeline": [{"$set": {"n": {"$toInt": "$name"}}}]}`:  "Correct the query",
		`{"find": "people", "filter": {"$text": {"$search": "a"}}}`:                    "index",
		`{"aggregate": "people", "pipeline": [{"$search": {"text": {"query": "a"}}}]}`: "lacks",
	} {
		if reply := s.WantError(command, "db_error"); !strings.Contains(reply.Hint, want) {
			t.Errorf("%s gave %s", command, reply.Text)
		}
	}
}

func TestToolsListTheDatabase(t *testing.T) {
	url := newDatabase(t, smallFixture).url
	listed := string(enginetest.Start(t, Driver, url).Request("tools/list", enginetest.Args{}))
	if !strings.Contains(listed, `"list_databases"`) || strings.Count(listed, `"database":{`) < 9 {
		t.Errorf("got %s", listed)
	}
	var names []string
	dbMCP := func(all *config.Config, _ *config.Connection) { all.Tools = []string{config.SetDBMCP} }
	enginetest.Start(t, Driver, url, dbMCP).Decode("list_databases", nil, &names)
	if len(names) == 0 {
		t.Error("the set db-mcp lost its list of names")
	}
}
