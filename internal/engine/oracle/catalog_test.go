package oracle

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"readgate/internal/catalog"
	"readgate/internal/engine/enginetest"
)

func withOrders() *recorder {
	r := newRecorder()
	r.on("sys.all_mview_comments", row("APP", "ORDERS", "TABLE", "3", nil, "it's sales"), row("APP", "PAID", "MATERIALIZED_VIEW", nil, "4", nil))
	r.on("sys.all_tab_identity_cols",
		row("ID", "NUMBER(10,0)", "N", "NO", "NO", "NO", "ALWAYS", "START WITH: 5, INCREMENT BY: 1, MAX_VALUE: 99, MIN_VALUE: 1, CYCLE_FLAG: N", nil, `"APP"."ISEQ$$_1".nextval`),
		row("PERSON", "NUMBER", "Y", nil, "NO", "NO", nil, nil, "who", nil),
		row("STATUS", "VARCHAR2(9 CHAR)", "N", "NO", "YES", "YES", nil, nil, nil, "'open' -- at first\n"),
		row("NEXT", "NUMBER", "Y", "YES", "NO", "NO", nil, nil, nil, `"ID"+1`))
	r.on("k.search_condition",
		row("SYS_C1", "P", "ID", nil, nil, nil, "Y", "Y", "SYS_C1", nil, nil, nil, nil, nil),
		row("ONCE", "U", "PERSON", "Y", "Y", "Y", "Y", "Y", "ONCE", nil, nil, nil, nil, nil),
		row("ONCE", "U", "STATUS", "Y", "Y", "Y", "Y", "Y", "ONCE", nil, nil, nil, nil, nil),
		row("BUYER", "R", "PERSON", "Y", nil, nil, "Y", nil, nil, "APP", "PEOPLE", "ID", "CASCADE", nil),
		row("SANE", "C", nil, "Y", nil, nil, nil, nil, nil, nil, nil, nil, nil, "id > 0"),
		row("SYS_C2", "C", nil, nil, nil, nil, "Y", "Y", nil, nil, nil, nil, nil, `"ID" IS NOT NULL`))
	r.on("sys.all_ind_expressions",
		row("APP", "RECENT", "FUNCTION-BASED NORMAL", nil, "Y", nil, nil, "SYS_NC1$", `"ID"`),
		row("APP", "RECENT", "FUNCTION-BASED NORMAL", nil, nil, nil, nil, "SYS_NC2$", `LOWER("STATUS")`),
		row("APP", "SYS_C1", "NORMAL", "Y", nil, nil, nil, "ID", nil))
	r.on("t.duration", row(nil, nil, nil))
	return r
}

func wantJSON(t *testing.T, got any, err error, want string) {
	t.Helper()
	if text, _ := json.Marshal(got); string(text) != strings.ReplaceAll(want, "\n", "") || err != nil {
		t.Errorf("got %s (%v)\nwant %s", text, err, want)
	}
}

var orders = catalog.Summary{ID: catalog.ID{Schema: "APP", Name: "ORDERS"}, Type: catalog.TypeTable}

func TestDescribe(t *testing.T) {
	db := enginetest.Open(t, withOrders().driver(), recordedURL)
	tables, err := db.Tables(t.Context(), "APP")
	wantJSON(t, tables, err, `[{"schema":"APP","name":"ORDERS","type":"table","row_estimate":3,"comment":"it's sales"},
{"schema":"APP","name":"PAID","type":"materialized_view","partitions":4}]`)
	table, err := db.Describe(t.Context(), orders)
	wantJSON(t, table, err, `{"schema":"APP","name":"ORDERS","type":"table","columns":[
{"name":"ID","type":"NUMBER(10,0)","nullable":false,"pk":false,"default":"GENERATED ALWAYS AS IDENTITY"},
{"name":"PERSON","type":"NUMBER","nullable":true,"pk":false,"default":null,"comment":"who"},
{"name":"STATUS","type":"VARCHAR2(9 CHAR)","nullable":false,"pk":false,"default":"'open' -- at first"},
{"name":"NEXT","type":"NUMBER","nullable":true,"pk":false,"default":null,"generated":"\"ID\"+1"}],
"primary_key":["ID"],"foreign_keys":null,"unique_constraints":[{"name":"ONCE","columns":["PERSON","STATUS"]}],
"check_constraints":[{"name":"SANE","sqltext":"id \u003e 0"}],"indexes":[
{"name":"RECENT","columns":["ID","LOWER(\"STATUS\")"],"unique":false,"descending":["ID"],"method":"function-based normal"},
{"name":"SYS_C1","columns":["ID"],"unique":true,"method":"normal"}]}`)
}

func TestDDL(t *testing.T) {
	r := withOrders()
	db := enginetest.Open(t, r.driver(), recordedURL)
	ddl := func(table catalog.Summary, start string) {
		t.Helper()
		if got, err := db.DDL(t.Context(), table); !strings.HasPrefix(got, start) || err != nil {
			t.Errorf("got %s (%v)\nwant %s", got, err, start)
		}
	}
	commented := orders
	commented.Comment = "it's sales"
	ddl(commented, `CREATE TABLE "APP"."ORDERS" (
  "ID" NUMBER(10,0) GENERATED ALWAYS AS IDENTITY (START WITH 5 INCREMENT BY 1 MAXVALUE 99 MINVALUE 1) NOT NULL,
  "PERSON" NUMBER,
  "STATUS" VARCHAR2(9 CHAR) INVISIBLE DEFAULT ON NULL 'open' NOT NULL,
  "NEXT" NUMBER GENERATED ALWAYS AS ("ID"+1) VIRTUAL,
  PRIMARY KEY ("ID"),
  CONSTRAINT "ONCE" UNIQUE ("PERSON", "STATUS") DEFERRABLE INITIALLY DEFERRED,
  CONSTRAINT "BUYER" FOREIGN KEY ("PERSON") REFERENCES "APP"."PEOPLE" ("ID") ON DELETE CASCADE ENABLE NOVALIDATE,
  CONSTRAINT "SANE" CHECK (id > 0) DISABLE
);
CREATE INDEX "APP"."RECENT" ON "APP"."ORDERS" ("ID" DESC, LOWER("STATUS"));
COMMENT ON TABLE "APP"."ORDERS" IS 'it''s sales';
COMMENT ON COLUMN "APP"."ORDERS"."PERSON" IS 'who';`)

	r.on("t.duration", row(nil, nil, "Y"))
	r.on("dbms_metadata", row("\n  CREATE TABLE t PARTITION BY HASH (id) "))
	ddl(orders, "CREATE TABLE t PARTITION BY HASH (id);\nCREATE INDEX")
	r.fail("dbms_metadata", oraError(31603, "object not found"))
	ddl(orders, "-- Partitions and storage are left out")
	r.on("sys.all_views", row("SELECT * FROM t -- all"))
	ddl(catalog.Summary{ID: catalog.ID{Schema: "APP", Name: "V"}, Type: catalog.TypeView}, `CREATE VIEW "APP"."V" ("ID", "PERSON", "STATUS", "NEXT") AS`+"\nSELECT * FROM t;")
}

func TestForeignKeys(t *testing.T) {
	r := newRecorder()
	r.on("k.constraint_type = 'R'", row("APP", "T", "MANY", "A", "APP", "U", "ID"),
		row("APP", "T", "ONE", "A", "HR", "V", "X"), row("APP", "T", "ONE", "B", "HR", "V", "Y"))
	r.on("'index ' ||", row("APP", "T", "key K", "B"), row("APP", "T", "key K", "A"), row("APP", "U", "key L", "A"))
	keys, err := enginetest.Open(t, r.driver(), recordedURL).ForeignKeys(t.Context())
	wantJSON(t, keys, err, `[{"name":"MANY","schema":"APP","table":"T","columns":["A"],"references":{"schema":"APP","table":"U","columns":["ID"]}},
{"name":"ONE","schema":"APP","table":"T","columns":["A","B"],"references":{"schema":"HR","table":"V","columns":["X","Y"]}}]`)
	if len(keys) != 2 || keys[0].Unique || !keys[1].Unique {
		t.Errorf("keys = %+v", keys)
	}
}

func TestSearchSampleAndGrants(t *testing.T) {
	r := withOrders()
	r.on("'column' AS kind", row("APP", "ORDERS", "column", "PERSON", "NUMBER", "who"))
	s := r.serve(t)
	if reply := s.Call("search_schema", args{"pattern": "person"}); !strings.Contains(reply.Text, `"column":"PERSON","type":"NUMBER"`) {
		t.Errorf("got %s", reply.Text)
	}
	s.Call("sample_table", args{"table": "orders", "n": 2})
	r.want(t, begin, readOnly, `SELECT * FROM (SELECT * FROM "APP"."ORDERS" ORDER BY "ID" DESC) WHERE ROWNUM <= 3`, "close cursor", "rollback")

	grants, err := enginetest.Open(t, r.driver(), recordedURL).Grants(t.Context(), "reader", "p@ss")
	if !slices.Equal(grants, []string{
		`CREATE USER "READER" IDENTIFIED BY "p@ss"`, `GRANT CREATE SESSION TO "READER"`,
		`GRANT READ ON "APP"."ORDERS" TO "READER"`, `GRANT READ ON "APP"."PAID" TO "READER"`,
	}) || err != nil {
		t.Errorf("grants = %q, %v", grants, err)
	}
}

func TestLongListsAreSplit(t *testing.T) {
	r := withStoredCode(newRecorder())
	r.onCall("FROM sys.all_synonyms", func(_ *recorded, args []string) (*table, error) {
		if len(args) > 1000 {
			return nil, oraError(1795, "maximum number of expressions in a list is 1000")
		}
		if slices.Contains(args, "WIPE") {
			return rowsOf(entry("APP", "WIPE", "FUNCTION")), nil
		}
		return rowsOf(), nil
	})
	var list strings.Builder
	for i := range 1500 {
		list.WriteString("c" + strconv.Itoa(i) + ", ")
	}
	r.serve(t).WantError("SELECT "+list.String()+"wipe FROM dual", "sql_guard: function_blacklisted: wipe")
}
