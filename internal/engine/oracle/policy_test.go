package oracle

import (
	"strings"
	"testing"

	"readgate/internal/engine/enginetest"
)

func withTables() *recorder {
	r := withStoredCode(newRecorder(),
		entry("APP", "PEOPLE", "TABLE"), entry("APP", "ORDERS", "TABLE"), entry("APP", "KEYED", "TABLE"), entry("APP", "MLOG$_PEOPLE", "TABLE"),
		entry("APP", "ΠΕΛΑΤΗΣ", "TABLE"), entry("APP", "STORED", "TABLE"), entry("APP", "OUTSIDE", "TABLE"), entry("APP", "POINTERS", "TABLE"),
		entry("APP", "CONTACTS", "VIEW"), entry("APP", "PAID", "VIEW"), entry("APP", "CALLED", "VIEW"), entry("APP", "REMOTE", "VIEW"),
		entry("HR", "BLIND", "VIEW"), entry("HR", "LOGGED", "VIEW"), entry("HR", "ERR$_X", "TABLE"), entry("HR", "ALIASED", "VIEW"),
		entry("APP", "IDS", "VIEW"), entry("APP", "PLACES", "VIEW"), entry("APP", "KEPT", "TABLE"),
		entry("HR", "ORDERS", "TABLE"), entry("APP", "STAFF", "TABLE"),
		synonym("APP", "FOLK", "APP", "PEOPLE", ""), synonym(public, "STAFF", "VAULT", "PEOPLE", ""),
		entry("SYS", "DUAL", "TABLE"), synonym(public, "DUAL", "SYS", "DUAL", ""),
		entry("SYS", "ALL_TABLES", "VIEW"), synonym(public, "ALL_TABLES", "SYS", "ALL_TABLES", ""),
		entry("SYS", "ALL_TAB_COLUMNS", "VIEW"), synonym(public, "ALL_TAB_COLUMNS", "SYS", "ALL_TAB_COLUMNS", ""),
		entry("SYS", "V_$SQL", "VIEW"), synonym(public, "V$SQL", "SYS", "V_$SQL", ""),
	)
	r.onNamed("c.table_name IN", 1,
		row("APP", "PEOPLE", "ID", "NUMBER(10,0)", "NO", "NO", nil), row("APP", "PEOPLE", "EMAIL", "VARCHAR2(80 BYTE)", "NO", "NO", nil),
		row("APP", "PEOPLE", "SIZE_OF", "NUMBER", "NO", "YES", `LENGTH("EMAIL")`), row("APP", "PEOPLE", "NOTE", "CLOB", "YES", "NO", nil),
		row("APP", "KEYED", "EMAIL", "NVARCHAR2(80)", "NO", "NO", nil), row("APP", "POINTERS", "TARGET", `REF "APP"."PERSON"`, "NO", "NO", nil))
	r.onNamed("sys.all_views", 1,
		row("APP", "CONTACTS", "SELECT email AS address FROM people"), row("APP", "PAID", "SELECT id FROM orders WITH READ ONLY"),
		row("APP", "IDS", "SELECT id FROM people"), row("APP", "PLACES", "SELECT ROWID AS r FROM keyed"),
		row("APP", "CALLED", "SELECT twice(1) FROM dual"), row("APP", "REMOTE", "SELECT * FROM orders@far"),
		row("HR", "BLIND", "SELECT email FROM vault.keyed2"), row("HR", "LOGGED", "SELECT * FROM err$_x"), row("HR", "ALIASED", "SELECT * FROM staff"))
	r.onNamed("SELECT owner, mview_name", 1, row("APP", "STORED", "SELECT email FROM people"),
		row("APP", "KEPT", "SELECT old_name FROM people"))
	r.onNamed("AS trait", 1, row("APP", "KEYED", "keyed", nil, nil), row("APP", "OUTSIDE", "copy", nil, nil), row("HR", "BLIND", "reads", "VAULT", "KEYED2"),
		row("HR", "ORDERS", "copy", nil, nil))
	return r
}

func TestMasking(t *testing.T) {
	r := withTables()
	s := r.serve(t, enginetest.WithPolicy([]string{"people.email", "keyed*.email"}, nil))
	const people = `(SELECT "ID", CAST('***' AS VARCHAR2(3)) AS "EMAIL", CAST(NULL AS NUMBER) AS "SIZE_OF" FROM `
	for text, sent := range map[string]string{
		"SELECT * FROM people":                                       "SELECT * FROM " + people + "people) people",
		`SELECT app.people.email FROM "APP"."PEOPLE"`:                "SELECT people.email FROM " + people + `"APP"."PEOPLE") "PEOPLE"`,
		"SELECT p.id FROM orders o, people p WHERE o.id = p.id(+)":   "SELECT p.id FROM orders o, " + people + "people) p WHERE o.id = p.id(+)",
		"SELECT id FROM people SAMPLE BLOCK (5) SEED (1) p":          "SELECT id FROM " + people + "people SAMPLE BLOCK (5) SEED (1))  p",
		"SELECT note FROM people p":                                  "SELECT note FROM " + strings.Replace(people, " FROM", `, "NOTE" AS "NOTE" FROM`, 1) + "people) p",
		"SELECT email FROM keyed k":                                  `SELECT email FROM (SELECT TO_NCHAR('***') AS "EMAIL" FROM keyed) k`,
		"SELECT /*+ INDEX(o) */ status AS email FROM orders o, paid": "",
		"SELECT * FROM ids":                                          "",
		"SELECT q'[people]' FROM dual":                               "",
		"SELECT table_name FROM all_tables":                          "",
	} {
		if s.WantRows(text, "[]"); sent == "" {
			sent = text
		}
		r.want(t, begin, readOnly, sent, "close cursor", "rollback")
	}
	for _, source := range []string{
		"places", "kept",
		"contacts", "stored", "folk", "called", "remote", "hr.blind", "hr.logged", "hr.orders", "hr.aliased", "mlog$_people", "outside", "pointers", "πελατης",
		"all_tab_columns", "sys.all_tab_columns", "v$sql", "ONLY (people)", "CONTAINERS(people)", "people PARTITION (p1)",
		"people AS OF SCN 1", "people VERSIONS BETWEEN SCN MINVALUE AND MAXVALUE", "people SAMPLE (LENGTH(email))", "keyed WHERE ROWID IS NULL",
		"orders WHERE twice(id) = 2", "orders WHERE CONTAINS(status, 'x') > 0", "orders WHERE DEREF(r) IS NULL",
		"TABLE(dbms_xplan.display_cursor)", "(SELECT /*+ INDEX(p by_email) */ id FROM people p)", "(WITH people AS (SELECT 1 FROM dual) SELECT * FROM people)",
	} {
		s.WantError("SELECT * FROM "+source, "policy")
	}
	r.want(t)
}

func TestHiding(t *testing.T) {
	r := withTables()
	s := r.serve(t, enginetest.WithPolicy(nil, []string{"people", "vault.*"}))
	for _, source := range []string{"contacts", "folk", "stored", "hr.blind", "all_tables", "dual WHERE DBMS_METADATA.GET_DDL('TABLE', 'X') IS NULL"} {
		if reply := s.WantError("SELECT * FROM "+source, "policy"); strings.Contains(strings.ToLower(reply.Text), "people") {
			t.Errorf("the hidden table shows in %s", reply.Text)
		}
	}
	s.WantError("EXPLAIN PLAN FOR SELECT * FROM app.people", "policy")
	r.want(t)
	s.WantRows("SELECT 1 FROM orders, dual", "[]")
}
