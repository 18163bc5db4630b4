package oracle

import (
	"database/sql/driver"
	"slices"
	"strings"
	"testing"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/converters"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

func TestComparedTextIsChar(t *testing.T) {
	r := newRecorder()
	r.on("FROM t WHERE", row("hit"))
	s := r.serve(t)
	params := args{"params": args{"c": "AéC", "e": "", "b": args{"$bytes": "0x00ff"}, "none": []int{}}}
	for test, sent := range map[string]string{
		"a = :c OR b IN (:e, :c) OR f(:c) = :b OR d IN (:none)": "a =  CAST(:1 AS CHAR(3 CHAR)) OR " +
			"b IN (:2,  CAST(:3 AS CHAR(3 CHAR))) OR f(:4) = :5 OR d IN (SELECT NULL FROM dual WHERE 1 = 0)" +
			" <string AéC> <string > <string AéC> <string AéC> <[]uint8 [0 255]>",
		// Here a colon is no placeholder, so which argument goes where is not certain.
		"JSON_OBJECT('a':1) = :c": "JSON_OBJECT('a':1) = :1 <string AéC>",
	} {
		s.Query("SELECT 1 FROM t WHERE "+test, params)
		r.want(t, begin, readOnly, "SELECT 1 FROM t WHERE "+sent, "close cursor", "rollback")
	}
}

func TestReadOnlySessionFromRelease23(t *testing.T) {
	const on, off = "ALTER SESSION SET READ_ONLY = TRUE", "ALTER SESSION SET READ_ONLY = FALSE"
	r := newRecorder()
	r.on("NLS_CHARSET_ID", row("873", "+00:00", "23.0.0.0.0"))
	s := r.serve(t)
	s.Query(read)
	s.Query(read)
	r.want(t, begin, on, readOnly, read, "close cursor", "rollback", begin, readOnly, read, "close cursor", "rollback")
	s.Call("explain", args{"sql": read})
	r.want(t, begin, off, explainPlan+read, "rollback")

	r.fail(on, oraError(2248, "invalid option for ALTER SESSION"))
	s.WantRows(read, "[]")
	s.Query(read)
	r.want(t, begin, on, readOnly, read, "close cursor", "rollback", begin, readOnly, read, "close cursor", "rollback")
}

func TestNamesAreLookedUpByOwnerOnce(t *testing.T) {
	r := newRecorder()
	r.onNamed("sys.all_synonyms", 1, entry("SYS", "DUAL", "TABLE"),
		row("PUBLIC", "DUAL", "SYNONYM", "N", nil, "SYS", "DUAL", nil))
	s := r.serve(t)
	s.Query("SELECT 1 FROM dual")
	lookUps := filter(r.calls, func(call string) bool { return strings.Contains(call, "sys.all_objects") })
	if len(lookUps) != 1 || !strings.Contains(lookUps[0], "AND owner IN (") {
		t.Errorf("got %q", lookUps)
	}
}

func TestRowSecurity(t *testing.T) {
	r := newRecorder()
	r.on("FROM people", row("Ada"))
	s := r.serve(t)
	r.onNamed("sys.all_synonyms", 1, append(entry("APP", "PEOPLE", "TABLE"), "Y"))
	s.WantWarning(read, "row_security", "PEOPLE")
	r.onNamed("sys.all_synonyms", 1, entry("APP", "PEOPLE", "TABLE"))
	s.WantQuiet(read)
}

func TestSessionZone(t *testing.T) {
	noon, _ := converters.DecodeDate([]byte{120, 124, 7, 1, 13, 1, 1}) // of 2024-07-01
	r := newRecorder()
	r.onCall(read, func(*recorded, []string) (*table, error) {
		return &table{types: []goora.TNSType{goora.TimeStampLTZ_DTY}, rows: [][]driver.Value{{noon}}}, nil
	})
	tokyo := func(_ *config.Config, c *config.Connection) { c.TimeZone = "Asia/Tokyo" }
	enginetest.Start(t, r.driver(), recordedURL, tokyo).WantRows(read, `[["2024-07-01 21:00:00+09:00"]]`)
	if !slices.Contains(r.noted(), strings.Replace(pinned, "+00:00", "Asia/Tokyo", 1)) {
		t.Errorf("got %q", r.noted())
	}
	settings := settingsOf(t, recordedURL+"?timezone=UTC&trace=x")
	settings.Encoding = "utf-8"
	if got := Driver.Ignores(settings); !slices.Equal(got, []string{"encoding", "trace"}) {
		t.Errorf("ignores %q", got)
	}
}

func TestDistanceGetsNoLimit(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	for _, order := range []string{"VECTOR_DISTANCE(a, b)", "a <=> b"} {
		s.Query(read + " ORDER BY " + order)
		r.want(t, begin, readOnly, read+" ORDER BY "+order, "close cursor", "rollback")
	}
}

func TestHints(t *testing.T) {
	r := newRecorder()
	s := r.serve(t)
	for code, hint := range map[int]string{
		1031: "lacks a privilege", 1861: "TO_DATE", 1722: "Correct the query",
		600: "may not be at fault", 933: "FETCH FIRST", 28193: "A function behind this query writes",
	} {
		sql := read + engine.When(code == 933, " LIMIT 1")
		r.fail(read, oraError(code, "no"))
		if reply := s.Query(sql); !strings.Contains(reply.Hint, hint) {
			t.Errorf("%d: %s", code, reply.Text)
		}
	}
}

func TestCatalogMarksAndCode(t *testing.T) {
	r := newRecorder()
	r.on("sys.all_mview_comments", row("APP", "T", "TABLE", nil, "2", nil, "Y", "HASH (ID)"))
	r.on("sys.all_tab_identity_cols", row("APP", "T", "SHAPE", `"MDSYS"."SDO_GEOMETRY"`))
	r.on("sys.all_ind_expressions", row("APP", "T", "APP", "IX", "NORMAL", "N", nil, nil, nil, nil, "ID", nil, "Y"))
	r.on("v.text", row("APP", "T", "SELECT 1"))
	r.on("a.argument_name", row("APP", "P.F", "1", "A DATE"), row("APP", "P.F", "1", "B RAW"),
		row("APP", "P.F", "2", nil))
	got := enginetest.Load(t, enginetest.Open(t, r.driver(), recordedURL), catalog.Scope{})
	table := got.Tables[0]
	if !table.RowSecurity || table.PartitionKey != "HASH (ID)" || table.Definition != "SELECT 1" ||
		!table.Indexes[0].Invalid || table.Columns[0].Unreadable == "" {
		t.Errorf("got %+v", table)
	}
	id := tableID("APP", "P.F")
	if !slices.Equal(got.Routines, []catalog.Routine{{ID: id, Arguments: "A DATE, B RAW"}, {ID: id}}) {
		t.Errorf("got %+v", got.Routines)
	}
}

func TestObjectColumnsAreUnreadable(t *testing.T) {
	for spelt, unreadable := range map[string]bool{
		`"APP"."ADDRESS"`: true, "XMLTYPE": true, "ANYDATA": true, "AQ$_JMS_TEXT_MESSAGE": true, "HTTPURITYPE": true,
		"NUMBER(10,2)": false, "CLOB": false, "TIMESTAMP(6) WITH TIME ZONE": false,
	} {
		if got := (tableColumn{Type: spelt}).neutral().Unreadable; (got != "") != unreadable {
			t.Errorf("%s: got %q", spelt, got)
		}
	}
}
