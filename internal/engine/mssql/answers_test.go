package mssql

import (
	"database/sql/driver"
	"slices"
	"strings"
	"testing"

	mssqldb "github.com/microsoft/go-mssqldb"

	"readgate/internal/catalog"
	"readgate/internal/connstr"
	"readgate/internal/engine"
)

func TestRowSecurityCostsNoRoundTrip(t *testing.T) {
	r := record(t, always(numbers(1), nil))
	r.filtered = [][]driver.Value{{"dbo", "T", "dbo"}, {"hr", "pay", nil}}
	s := r.serve()
	s.WantWarning("SELECT n FROM t", "row_security", "T")
	r.want("reset", begun, sent, rolledBack)
	s.WantWarning("SELECT n FROM u JOIN HR.pay ON 1 = 1", "row_security", "pay")
	s.WantQuiet("SELECT t FROM pay, hr.t")
	_, query, _ := strings.Cut(filteredSQL, "IS NOT NULL")
	if err := offline(query); err != nil {
		t.Error(err)
	}
}

func TestBytesAndLists(t *testing.T) {
	r := record(t, always(numbers(1), nil))
	params := args{"params": args{"b": args{"$bytes": "0x00ff"}, "none": []int{}, "two": []int{1, 2}}}
	r.serve().Query("SELECT TOP 1 :b WHERE a IN (:none) OR b IN (:two)", params)
	r.want(
		"reset",
		begun,
		"SELECT TOP 1 @p1 WHERE a IN (SELECT CAST(NULL AS varchar(1)) WHERE 1 = 0) OR b IN (@p2, @p3)"+
			" <p1 []uint8 [0 255]> <p2 int32 1> <p3 int32 2>",
		rolledBack,
	)
}

func TestColumnNamedHash(t *testing.T) {
	for _, sql := range []string{
		"SELECT # FROM t", "SELECT t.#, [#], 1 AS #, 2 # FROM t ORDER BY #", "SELECT Order#, #1, ## FROM t WHERE #=1",
	} {
		if err := offline(sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestHints(t *testing.T) {
	for hint, complaint := range map[string]mssqldb.Error{
		"lacks a permission": {Number: 230, Class: 14}, "holds a lock": {Number: 1222, Class: 16},
		"COLLATE": {Number: 468, Class: 16}, "is broken": {Number: 4413, Class: 16},
		"Try again shortly": {Number: 3948, Class: 16},
		"Correct the query": {Number: 245, Class: 16}, "may not be at fault": {Number: 824, Class: 24},
	} {
		if reply := record(t, always(nil, complaint)).serve().Query("SELECT 1"); !strings.Contains(reply.Hint, hint) {
			t.Errorf("%d: %s", complaint.Number, reply.Text)
		}
	}
	if reply := record(t, knowsNothing).serve().Query("SELECT a FROM t LIMIT 5"); !strings.Contains(reply.Hint, "TOP") {
		t.Error(reply.Text)
	}
}

func TestAuthenticationAndIgnoredOptions(t *testing.T) {
	const start = "Server=h;Uid=ro;Pwd=pw;Column Encryption Setting=Disabled;Pooling=true;Authentication="
	for method, supported := range map[string]bool{"Sql Password": true, "Active Directory Password": false} {
		u, _ := connstr.Parse(start+method, "")
		if _, err := configFor(u); (err == nil) != supported || !supported && !strings.Contains(err.Error(), "Entra") {
			t.Errorf("%s: %v", method, err)
		}
		got := Driver.Ignores(engine.Settings{URL: u, TimeZone: "UTC"})
		if !slices.Equal(got, []string{"pooling", "time_zone"}) {
			t.Errorf("ignores %q", got)
		}
	}
}

func TestCatalogMarks(t *testing.T) {
	_, db := withCatalog(t, `[{"name":"t","row_security":1,"partition_column":"at",
		"columns":[{"name":"at","typename":"date","hidden":true,"denied":true}],
		"indexes":[{"name":"ix","disabled":true}]}]`, "")
	got, err := db.Catalog(deadline(t), catalog.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	if table := got.Tables[0]; !table.RowSecurity || table.PartitionKey != "RANGE (at)" || !table.Indexes[0].Invalid ||
		!table.Columns[0].Invisible || table.Columns[0].Unreadable == "" {
		t.Errorf("got %+v", table)
	}
}

func TestGraphInternalsAreUnreadable(t *testing.T) {
	const suffix = "_3352B9203BBD4E569E0C0E0A3F677F5C"
	_, db := withCatalog(t, `[{"name":"likes","columns":[
		{"name":"graph_id`+suffix+`","hidden":true},{"name":"from_obj_id`+suffix+`","hidden":true},
		{"name":"$from_id`+suffix+`"},{"name":"to_id`+suffix+`"},{"name":"valid_to","hidden":true}]}]`, "")
	got, err := db.Catalog(deadline(t), catalog.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	unreadable := engine.Pluck(got.Tables[0].Columns, func(c catalog.Column) string { return c.Unreadable })
	if !slices.Equal(unreadable, []string{"internal to the graph", "internal to the graph", "", "", ""}) {
		t.Errorf("got %q", unreadable)
	}
}

func TestGrantsFollowThePolicy(t *testing.T) {
	_, db := answering(t, `[{"name":"shop","azure":true,"filtered":true}]`)
	request := engine.GrantRequest{
		User:   "ro",
		Tables: []engine.GrantedTable{{Summary: orders, Columns: []string{"id"}}},
	}
	grants, err := db.Grants(deadline(t), request)
	if !slices.Equal(grants.Statements, []string{
		"CREATE USER [ro] WITH PASSWORD = " + engine.PasswordPlaceholder, "GRANT SHOWPLAN TO [ro]",
		"GRANT SELECT ([id]), VIEW DEFINITION ON [dbo].[orders] TO [ro]",
	}) || len(grants.Notes) != 1 || err != nil {
		t.Errorf("got %q, %v", grants, err)
	}
}
