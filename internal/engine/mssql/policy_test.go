package mssql

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"strings"
	"testing"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/policy"
)

const peopleColumns = `"columns":[{"name":"id","typename":"int"},{"name":"email","typename":"nvarchar","length":160,"collation":"C"}]`

// relationRows holds the catalog's answers by name, less the name that was asked.
var relationRows = map[string][]string{
	"people": {
		`"name":"people","schema":"dbo","kind":"U","default":true,` + peopleColumns,
		`"name":"people","schema":"sales","kind":"U","columns":[{"name":"email","typename":"timestamp"}]`,
	},
	"orders":       {`"name":"orders","schema":"dbo","kind":"U","default":true`},
	"past":         {`"name":"past","schema":"dbo","kind":"U","default":true,"ishistory":true,"kin":[{"schema":"dbo","table":"people"}],` + peopleColumns},
	"orphan":       {`"name":"orphan","schema":"dbo","kind":"U","default":true,"ishistory":true`},
	"contacts":     {`"name":"contacts","schema":"dbo","kind":"V","default":true,"definition":"CREATE VIEW contacts AS SELECT email FROM people"`},
	"totals":       {`"name":"totals","schema":"dbo","kind":"V","default":true,"definition":"CREATE VIEW dbo.totals (n) AS SELECT id FROM orders;"`},
	"sealed":       {`"name":"sealed","schema":"dbo","kind":"V","default":true`},
	"folk":         {`"name":"folk","schema":"dbo","kind":"SN","default":true,"definition":"SELECT * FROM [dbo].[people]"`},
	"far":          {`"name":"far","schema":"dbo","kind":"SN","default":true,"definition":"SELECT * FROM [other].[dbo].[v]"`},
	"lake":         {`"name":"lake","schema":"dbo","kind":"U","default":true,"external":true`},
	"called":       {`"name":"called","schema":"dbo","kind":"U","default":true,"columns":[{"name":"a","computed":true,"expression":"([dbo].[address_of](1))"}]`},
	"people_ct":    {`"name":"people_ct","schema":"cdc","kind":"U","shipped":true`},
	"tables":       {`"name":"tables","schema":"sys","kind":"V","shipped":true`},
	"sysprocesses": {`"name":"sysprocesses","schema":"sys","kind":"V","shipped":true,"default":true`},
	"wide": {`"name":"wide","schema":"dbo","kind":"U","default":true,"columns":[{"name":"email","typename":"int","sparse":true},
		{"name":"rest","typename":"xml","columnset":true},{"name":"twice","typename":"int","computed":true,"expression":"([email]*(2))"}]`},
	"ids": {`"name":"ids","schema":"dbo","kind":"V","default":true,` +
		`"definition":"CREATE VIEW ids AS SELECT id FROM dbo.people"`},
	"guids": {`"name":"guids","schema":"dbo","kind":"V","default":true,` +
		`"definition":"CREATE VIEW guids AS SELECT ROWGUIDCOL AS g FROM dbo.people"`},
}

// answerPolicy plays a catalog whose collation ignores case, width and accents.
func answerPolicy(_ context.Context, sql string, args []driver.NamedValue) ([]resultSet, error) {
	var rows []string
	for i, arg := range args {
		asked, _ := json.Marshal(arg.Value)
		name := strings.ReplaceAll(fold(arg.Value.(string)), "é", "e")
		switch {
		case strings.Contains(sql, "sys.all_objects"):
			for _, row := range relationRows[name] {
				rows = append(rows, `{"asked":`+string(asked)+`,`+row+`}`)
			}
		case strings.Contains(sql, "sys.schemas"):
			rows = append(rows, `{"asked":`+string(asked)+`,"name":"`+name+`"}`)
		case i%2 == 0:
			rows = append(rows, `{"kind":"`+engine.When(strings.Contains(name, "address_of"), "function")+`"}`)
		}
	}
	return catalogRows("[" + strings.Join(rows, ",") + "]"), nil
}

func protect(t *testing.T, settings engine.Settings, mask, hide []string, sql string) (string, error) {
	t.Helper()
	db := record(t, answerPolicy).open(settings)
	rules, _ := policy.New(mask, hide)
	read, err := approve(deadline(t), db, sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	rewrite, err := db.Protect(deadline(t), read.Statement(), rules)
	text := rewrite.Text
	if err == nil && offline(text) != nil {
		t.Errorf("%s became %s", sql, text)
	}
	return strings.Join(strings.Fields(text), " "), err
}

var maskEmail = []string{"people.email", "wide.email"}

func TestMasking(t *testing.T) {
	const masked = "(SELECT [id], CAST('***' AS nvarchar(3)) COLLATE C AS [email] FROM "
	for sql, want := range map[string]string{
		"SELECT * FROM people":                                            "SELECT * FROM " + masked + "people) people",
		"SELECT * FROM shop.dbo.[PEOPLE] p WITH (NOLOCK)":                 "SELECT * FROM " + masked + "shop.dbo.[PEOPLE] WITH (NOLOCK)) p",
		"SELECT * FROM people (NOLOCK) FOR JSON AUTO":                     "SELECT * FROM " + masked + "people (NOLOCK)) people FOR JSON AUTO",
		"SELECT * FROM people FOR SYSTEM_TIME ALL p TABLESAMPLE (1 ROWS)": "SELECT * FROM " + masked + "people FOR SYSTEM_TIME ALL TABLESAMPLE (1 ROWS)) p",
		"SELECT * FROM orders CROSS APPLY past":                           "SELECT * FROM orders CROSS APPLY " + masked + "past) past",
		"SELECT * FROM wide":                                              "SELECT * FROM (SELECT CAST(NULL AS xml) AS [rest], CAST(NULL AS int) AS [twice] FROM wide) wide",
	} {
		if got, err := protect(t, engine.Settings{}, maskEmail, nil, sql); got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", sql, got, err, want)
		}
	}
	for _, sql := range []string{
		"SELECT * FROM ids",
		"SELECT status AS email FROM orders", "SELECT * FROM totals", "SELECT name, OBJECT_NAME(1) FROM sys.tables",
		"SELECT n.x.value('.', 'int') FROM orders o CROSS APPLY o.doc.nodes('/a') n(x), STRING_SPLIT('a', ',')", "SELECT dbo.address_of(1)",
	} {
		if got, err := protect(t, engine.Settings{AllowFunctions: []string{"address_of"}}, maskEmail, nil, sql); got != sql {
			t.Errorf("%s\n got %s, %v", sql, got, err)
		}
	}
	got, err := protect(t, engine.Settings{DefaultSchema: "sales"}, []string{"sales.people.email"}, nil, "SELECT * FROM people")
	if want := "SELECT * FROM (SELECT CAST(NULL AS binary(8)) AS [email] FROM [sales].people) people"; got != want {
		t.Errorf(" got %s, %v\nwant %s", got, err, want)
	}
}

func TestRoutesRoundAMask(t *testing.T) {
	for _, from := range []string{
		"guids",
		"contacts", "sealed", "folk", "far", "lake", "called", "orphan", "cdc.people_ct", "sysprocesses", "dbo.sysprocesses", "##copy",
		"other.dbo.v", "shop..people", "[people ]", "péople, people", "ｐeople", "[dbo ].people", "people WITH (INDEX(by_email))",
		"people p (INDEX(by_email))", "orders OPTION (USE PLAN N'x')", "{oj people LEFT JOIN orders ON 1 = 1}",
		// These aliases are keywords elsewhere.
		"orders limit, people", "orders array JOIN [dbo ].people", "orders limit, dbo.sysprocesses", "orders qualify, shop..people",
		"CONTAINSTABLE(people, email, 'c') k", "CHANGETABLE(CHANGES people, 0) c", "PREDICT(MODEL = 0x, DATA = people AS d) WITH (a int) p",
		"sys.dm_db_stats_histogram(1, 2)", "sys.dm_exec_sql_text(0x)", "address_of(1)", "orders CROSS APPLY dbo.address_of(nolock)",
		"orders WHERE dbo.address_of(1) = 'c'", "orders WHERE IDENT_CURRENT('people') > 1",
	} {
		if got, err := protect(t, engine.Settings{}, maskEmail, nil, "SELECT * FROM "+from); !fault.Is(err, fault.Policy) {
			t.Errorf("%s: got %s, %v", from, got, err)
		}
	}
}

func TestHiding(t *testing.T) {
	for _, sql := range []string{
		"SELECT 1 FROM people", "SELECT 1 FROM past", "SELECT 1 FROM contacts", "SELECT 1 FROM folk", "SELECT name FROM sys.tables",
		"SELECT OBJECT_NAME(7)", "SELECT OBJECT_DEFINITION(7)", "SELECT COL_LENGTH('people', 'id')",
	} {
		if got, err := protect(t, engine.Settings{}, nil, []string{"people"}, sql); !fault.Is(err, fault.Policy) {
			t.Errorf("%s: got %s, %v", sql, got, err)
		}
	}
}
