package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

const everyType = `CREATE TABLE typed (i Int8, big UInt64, huge Int256, f Float32, d Float64, money Decimal(38, 10),
	flag Bool, s String, raw String, fixed FixedString(4), e Enum8('a' = 1), u UUID, v4 IPv4, v6 IPv6, day Date,
	early Date32, t DateTime, zoned DateTime('Asia/Tokyo'), fine DateTime64(6, 'UTC'), list Array(String),
	pair Tuple(Int8, String), m Map(String, Int8), low LowCardinality(Nullable(String)), j JSON, dyn Dynamic, p Point)
	ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY i`

const everyValue = `INSERT INTO typed VALUES (1, 18446744073709551615, -1e0, 0.1, 0.1,
	'12345678901234567890.0123456789',
	true, 'é\t\\', unhex('00ff27'), 'ab', 'a', '00112233-4455-6677-8899-aabbccddeeff', '1.2.3.4', '::1', '2024-02-29',
	'1901-01-01', '2024-01-01 20:00:00', '2024-01-01 20:00:00', '2024-01-01 20:00:00.123456', ['x'], (1, 'x'),
	{'k': 1}, 'low', '{"a": 1}', 'dyn', (1, 2))`

func TestPrintedValuesFindTheirRows(t *testing.T) {
	newSandbox(t, everyType, everyValue).each(t, func(t *testing.T, url string) {
		s := enginetest.Start(t, Driver, url+"?session_timezone=Asia/Shanghai")
		enginetest.PrintedValuesFindTheirRows(t, s, "typed")
		for _, column := range s.Query("SELECT * EXCEPT (j, dyn) FROM typed").Columns {
			none := enginetest.Args{"params": json.RawMessage(`{"v": []}`)}
			s.WantRows("SELECT countIf("+column+" IN (:v)), countIf("+column+" NOT IN (:v)) FROM typed", "[[0,1]]",
				none)
		}
		bytes := enginetest.Args{
			"params": json.RawMessage(`{"v": {"$bytes": "0x00ff27"}, "l": [{"$bytes": "00ff27"}]}`),
		}
		s.WantRows("SELECT raw = :v, raw IN :l, has(:l, raw) FROM typed", "[[1,1,1]]", bytes)
	})
}

func TestLongLists(t *testing.T) {
	numbers, texts := make([]int, 5000), make([]string, 5000)
	for i := range numbers {
		numbers[i], texts[i] = 2*i, fmt.Sprint(3*i)
	}
	newSandbox(t).each(t, func(t *testing.T, url string) {
		guarded := func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = 1000 }
		enginetest.Start(t, Driver, url, guarded).WantRows(
			"SELECT countIf(number IN (:n)) a, countIf(number NOT IN :n) b, countIf(toString(number) IN (:s)) c "+
				"FROM numbers(9)",
			"[[5,4,3]]", enginetest.Args{"params": enginetest.Args{"n": numbers, "s": texts}})
	})
}

func TestTimeZones(t *testing.T) {
	box := newSandbox(t, "CREATE TABLE t ENGINE = Memory AS SELECT toDateTime('2024-01-01 20:00:00') AS at")
	box.each(t, func(t *testing.T, url string) {
		for zone, want := range map[string]string{
			"Asia/Shanghai": "2024-01-02 04:00:00", "-03:30": "2024-01-01 16:30:00",
		} {
			s := enginetest.Start(t, Driver, url+"?timezone=UTC", func(_ *config.Config, c *config.Connection) {
				c.TimeZone = zone
			})
			reply := s.WantQuiet("SELECT at FROM t WHERE at = '" + want + "'")
			if string(reply.Rows) != `[["`+want+`"]]` {
				t.Errorf("in %s, got %s", zone, reply.Text)
			}
		}
		s := enginetest.Start(t, Driver, url+"?use_time_zone=+08:00")
		s.WantWarning("SELECT toDate(at) FROM t", "database", "toDate(t, 'Fixed/UTC+08:00:00')")
		s.WantRows("SELECT toDate(at, 'Fixed/UTC+08:00:00') FROM t", `[["2024-01-02"]]`)
		s.WantQuiet("SELECT toDate(at, 'Asia/Shanghai'), toDate(now()) FROM t")
		if account := s.Account(); account.UTCOffset != 8*3600 {
			t.Errorf("got %+v", account)
		}
		locked := changed(t, url+"?session_timezone=Asia/Tokyo", func(u *connstr.URL) { u.User = "ro" })
		reply := enginetest.Start(t, Driver, locked).WantWarning("SELECT at FROM t", "database", "may not set")
		if string(reply.Rows) != `[["2024-01-01 20:00:00"]]` {
			t.Errorf("got %s", reply.Text)
		}
	})
}

func TestTheRowCapChoosesNoApproximateIndex(t *testing.T) {
	const nearest = "SELECT id FROM v ORDER BY L2Distance(e, [1., 1.])"
	box := newSandbox(t, `CREATE TABLE v (id Int32, e Array(Float32),
		INDEX i e TYPE vector_similarity('hnsw', 'L2Distance', 2)) ENGINE = MergeTree ORDER BY id`,
		"INSERT INTO v SELECT number, [number, number % 7] FROM numbers(500)",
		"CREATE VIEW sorted AS "+nearest, "CREATE VIEW best AS "+nearest+" LIMIT 3")
	db := enginetest.Open(t, Driver, box.url(t, "clickhouse_http")).(*database)
	for text, want := range map[string]bool{
		nearest: false, nearest + " LIMIT 5000": false, "SELECT * FROM sorted": false,
		nearest + " LIMIT 3": true, "SELECT * FROM best": true,
	} {
		ctx, read := approved(t, db, text, 51)
		r := limited(read)
		r.sql = "EXPLAIN indexes = 1 " + r.sql
		plan, err := engine.Collect[string](func(sink engine.Sink) error { return db.execute(ctx, r, sink) })
		if got := strings.Contains(fmt.Sprint(plan), "vector_similarity"); got != want || err != nil {
			t.Errorf("%s: the index is used: %v (%v)", text, got, err)
		}
	}
}

// The test server cannot create row policies, so these stand in its profile.
func TestRowPoliciesAreNamed(t *testing.T) {
	box := newSandbox(t, "CREATE TABLE a (id Int8) ENGINE = Memory", "CREATE TABLE b AS a", "CREATE TABLE c AS a")
	on := func(name string) catalog.ID { return catalog.ID{Schema: box.name, Name: name} }
	driver := Driver
	driver.Open = func(settings engine.Settings) (engine.DB, error) {
		db, _ := open(settings)
		ctx, _ := approved(t, db, "SELECT 1", 1)
		_, err := query[rowPolicy](ctx, db.(*database), rowPoliciesSQL, nil)
		db.(*database).profile.Load().rowPolicies = []rowPolicy{
			{on(""), "id = 1", false}, {on("b"), "1", false}, {on("c"), "1", false}, {on("c"), "id > 0", true},
		}
		return db, err
	}
	s := enginetest.Start(t, driver, box.url(t, "clickhouse"))
	s.WantWarning("SELECT count() FROM a", "row_security", "of a")
	s.WantWarning("SELECT 1 FROM b, "+box.name+".c", "row_security", "of c")
	s.WantQuiet("SELECT id AS a FROM b, numbers(1) n, system.one")
	if reply := s.Call("describe_table", enginetest.Args{"table": "a"}); reply.Warning("row_security") == "" {
		t.Errorf("got %s", reply.Text)
	}
}

func TestALivedInDatabase(t *testing.T) {
	box := newSandbox(t, everyType, everyValue, richTable,
		`CREATE TABLE states (k String, s AggregateFunction(sum, UInt64), n Nested(a Int8), gone String EPHEMERAL,
			created_at DateTime MATERIALIZED now()) ENGINE = MergeTree ORDER BY k`,
		"INSERT INTO states (k, s) SELECT 'a', sumState(toUInt64(3))",
		"CREATE TABLE old (x Int8) ENGINE = Memory", "CREATE VIEW broken AS SELECT x FROM old", "DROP TABLE old",
		"CREATE VIEW one AS SELECT k FROM states WHERE k = {k:String}",
		"CREATE DICTIONARY d (k String) PRIMARY KEY k SOURCE(NULL()) LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(0)")
	for _, user := range []string{"tester", "ro"} {
		url := changed(t, box.url(t, "clickhouse_http"), func(u *connstr.URL) { u.User = user })
		driver := Driver
		driver.Open = func(settings engine.Settings) (engine.DB, error) {
			db, err := open(settings)
			return ownDatabaseOnly{db}, err
		}
		s := enginetest.Start(t, driver, url)
		described := enginetest.EveryToolAnswers(t, s, nil, []string{"broken", "one"})
		var got []string
		for _, c := range described[box.name+".states"].Columns {
			got = append(got, fmt.Sprint(c.Name, c.Unreadable != "", c.Invisible))
		}
		const want = "[kfalse false strue false n.afalse false created_atfalse true]"
		if fmt.Sprint(got) != want || described[box.name+".typed"].PartitionKey != "toYYYYMM(day)" {
			t.Errorf("got %v and %+v", got, described[box.name+".typed"].PartitionKey)
		}
		if reply := s.Call("sample_table", enginetest.Args{"table": "states"}); string(reply.Rows) != `[["a",[]]]` ||
			!strings.Contains(reply.Note, "finalizeAggregation") {
			t.Errorf("got %s", reply.Text)
		}
	}
}

// ownDatabaseOnly keeps a test out of the databases of the others.
type ownDatabaseOnly struct{ engine.DB }

func (o ownDatabaseOnly) Catalog(ctx context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	snapshot, err := o.DB.Catalog(ctx, scope)
	if err == nil {
		snapshot.Schemas = []string{snapshot.DefaultSchema}
	}
	return snapshot, err
}

func TestAProxysPath(t *testing.T) {
	box := newSandbox(t)
	proxy := httptest.NewServer(http.StripPrefix("/ch",
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: box.admin.Host})))
	defer proxy.Close()
	base := "http://" + box.admin.User + ":" + box.admin.Password + "@" + proxy.Listener.Addr().String()
	for _, rest := range []string{"/ch/?database=" + box.name, "/ch/" + box.name, "/" + box.name + "?http_path=/ch"} {
		enginetest.Start(t, Driver, base+rest).WantRows("SELECT currentDatabase()", `[["`+box.name+`"]]`)
	}
	reply := enginetest.Start(t, Driver, base+"/ch?database="+box.name).WantError("SELECT 1", "db_error: no connection")
	if !strings.Contains(reply.Hint, "proxy's path") {
		t.Errorf("got %s", reply.Text)
	}
}

func TestIgnoredOptionsAreNamed(t *testing.T) {
	u, _ := connstr.ParseURL("clickhouse://h/a?database=b&secure=1&readonly=0&timezone=Mars&sslmode=disable")
	const want = "[database encoding readonly sslmode timezone]"
	if got := fmt.Sprint(Driver.Ignores(engine.Settings{URL: u, Encoding: "gbk"})); got != want {
		t.Errorf("got %s", got)
	}
}

func TestHintsFitTheirCause(t *testing.T) {
	s := enginetest.Start(t, Driver, newSandbox(t).url(t, "clickhouse_http"))
	for text, want := range map[string]string{
		"SELECT 'a' + 1": "Correct the query", "SELECT toDate('x')": "Correct the query",
		"SELECT 1 2":                             "Correct the query",
		"SELECT number, count() FROM numbers(1)": "Correct the query",
		"SELECT 'a' ORDER BY 1 COLLATE 'none'":   "collation",
		"SELECT throwIf(1)":                      "may not be at fault",
	} {
		if reply := s.WantError(text, "db_error"); !strings.Contains(reply.Hint, want) {
			t.Errorf("%s gave %s", text, reply.Text)
		}
	}
	for word, advice := range idioms {
		if reply := s.WantError("SELECT "+word+"(1, 2)", "db_error"); reply.Hint != advice {
			t.Errorf("%s gave %s", word, reply.Text)
		}
	}
}

func TestGrantsFollowThePolicy(t *testing.T) {
	box := newSandbox(t)
	db := enginetest.Open(t, Driver, box.url(t, "clickhouse_http"))
	ctx, _ := approved(t, db, "SELECT 1", 1)
	people := engine.GrantedTable{Columns: []string{"id", "first name"}}
	people.Schema, people.Name = box.name, "people"
	grants, err := db.Grants(ctx, engine.GrantRequest{User: "r", Tables: []engine.GrantedTable{people}})
	if err != nil || grants.Statements[1] != "GRANT SELECT(`id`, `first name`) ON `"+box.name+"`.`people` TO `r`" {
		t.Fatal(grants, err)
	}
	for i, statement := range grants.Statements {
		if _, err := box.try("SELECT formatQuery("+syntax.Literal(statement)+")",
			url.Values{}); (err != nil) != (i == 0) {
			t.Errorf("%s: %v", statement, err)
		}
	}
}

func TestAPlanHasNoAddedLimit(t *testing.T) {
	s := enginetest.Start(t, Driver, newSandbox(t, everyType, everyValue).url(t, "clickhouse"))
	if reply := s.Call("explain", s.Statement("SELECT i FROM typed")); reply.Error != "" ||
		strings.Contains(reply.Text, "Limit") {
		t.Errorf("got %s", reply.Text)
	}
}
