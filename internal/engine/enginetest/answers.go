package enginetest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/explore"
)

// Warning returns the reply's warnings with this code, joined.
func (r Reply) Warning(code string) string {
	others := func(warning string) bool { return !strings.HasPrefix(warning, code+": ") }
	return strings.Join(slices.DeleteFunc(slices.Clone(r.Warnings), others), " ")
}

// WantWarning checks that a query runs, with a warning that holds the word.
func (s *Server) WantWarning(text, code, word string, more ...Args) Reply {
	s.t.Helper()
	reply := s.Query(text, more...)
	if warning := reply.Warning(code); warning == "" || !strings.Contains(warning, word) {
		s.t.Errorf("%s\n got %s\nwant a %s warning with %s", text, reply.Text, code, word)
	}
	return reply
}

// WantQuiet checks that a query runs without a warning.
func (s *Server) WantQuiet(text string, more ...Args) Reply {
	s.t.Helper()
	reply := s.Query(text, more...)
	if reply.Error != "" || reply.Warnings != nil {
		s.t.Errorf("%s\n got %s\nwant no error and no warning", text, reply.Text)
	}
	return reply
}

func testWarnings(t *testing.T, h Harness) {
	s := h.start(t, maskEmail)
	status := func(text string) string {
		return fmt.Sprintf(h.either("SELECT id FROM orders WHERE status = '%s'",
			`{"find": "orders", "filter": {"status": "%s"}, "projection": {"_id": 1}}`), text)
	}
	s.WantQuiet(status("paid"))
	s.WantQuiet(status("lost"))
	// Whether the spelling matters is the collation's choice.
	for _, spelling := range []string{"PAID", " paid"} {
		if reply := s.Query(status(spelling)); (reply.RowCount == 0) != strings.Contains(reply.Warning("no_match"),
			`"paid"`) {
			t.Errorf("%q gave %s", spelling, reply.Text)
		}
	}
	guess := h.either("SELECT id FROM people WHERE email = 'CANARY1@example.com'",
		`{"find": "people", "filter": {"email": "CANARY1@example.com"}}`)
	if reply := s.WantWarning(guess, "masked_column", "email"); len(reply.Warnings) != 1 {
		t.Errorf("a guess at a masked value gave %s", reply.Text)
	}
	s.WantQuiet(h.either("SELECT name, email FROM people ORDER BY id", `{"find": "people", "sort": {"_id": 1}}`))
	log, records := s.Audit()
	if strings.Contains(strings.ToLower(log), "paid") || !slices.Equal(records[4].Warnings, []string{"masked_column"}) {
		t.Errorf("the audit log holds:\n%s", log)
	}
	h.start(t, func(_ *config.Config, c *config.Connection) { c.ExplainEmpty = false }).WantQuiet(status(" paid"))
}

func testListParameters(t *testing.T, h Harness) {
	if takesCommands(h.Driver) {
		t.Skip("commands hold their own lists")
	}
	s := h.start(t)
	for _, c := range []struct{ test, list, rows string }{
		{"id IN", "[1, 2]", "[[1],[2]]"},
		{"id NOT IN", "[1, 2]", "[[3]]"},
		{"name IN", `["Bo", "x') OR ('1'='1"]`, "[[2]]"},
		{"name IN", "[]", "[]"},
		{"id NOT IN", "[]", "[[1],[2],[3]]"},
	} {
		s.WantRows("SELECT id FROM people WHERE "+c.test+" (:v) ORDER BY id", c.rows,
			Args{"params": Args{"v": json.RawMessage(c.list)}})
	}
}

func testProfileIsSpread(t *testing.T, h Harness) {
	var profile struct {
		Note      string
		Exact     bool
		TableRows int `json:"table_rows"`
		Fields    []struct{ Min, Max json.Number }
	}
	h.start(t).
		Decode("profile_table", Args{"table": "big", "columns": []string{h.name("id")}, "sample_size": 1000}, &profile)
	low, _ := profile.Fields[0].Min.Int64()
	high, _ := profile.Fields[0].Max.Int64()
	if profile.Exact || profile.TableRows != BigRows || !strings.Contains(profile.Note, "sample's") ||
		low > BigRows/10 || high < BigRows*9/10 {
		t.Errorf("got %+v", profile)
	}
}

// PrintedValuesFindTheirRows passes each cell of a table back as a parameter. It
// must find its row, or else give a warning or an error; never nothing in silence.
func PrintedValuesFindTheirRows(t *testing.T, s *Server, table string) {
	t.Helper()
	language := s.driver.Language
	all := s.Query("SELECT * FROM " + table)
	var rows [][]json.RawMessage
	if err := json.Unmarshal(all.Rows, &rows); err != nil || len(rows) == 0 {
		t.Fatalf("%s gave %s", table, all.Text)
	}
	found, tried := 0, 0
	for _, row := range rows {
		for i, cell := range row {
			if string(cell) == "null" {
				continue
			}
			text := "SELECT 1 AS hit FROM " + table + " WHERE " + language.Quote(all.Columns[i]) + " = :v"
			reply := s.Query(text, Args{"params": Args{"v": cell}})
			if strings.Contains(reply.Text, "$bytes") {
				reply = s.Query(text, Args{"params": Args{"v": Args{"$bytes": cell}}})
				reply.Warnings, reply.Error = nil, "" // following the advice must work
			}
			tried++
			found += min(reply.RowCount, 1)
			if reply.RowCount == 0 && reply.Warnings == nil && reply.Error == "" {
				t.Errorf("%s = %s gave %s", all.Columns[i], cell, reply.Text)
			}
		}
	}
	if found < tried/2 {
		t.Errorf("only %d of %d values found their rows", found, tried)
	}
}

const tableTools = "describe_table get_table_ddl get_relationships sample_table profile_table"

// EveryToolAnswers runs each tool on each table that the server lists, and on the
// further ones, such as partitions. Only the broken tables may fail, and then the
// query is not blamed. It returns the descriptions by schema.table.
func EveryToolAnswers(t *testing.T, s *Server, further, broken []string) map[string]explore.Description {
	t.Helper()
	var schemas []string
	s.Decode("list_schemas", nil, &schemas)
	s.Decode("search_schema", Args{"pattern": "e"}, new(struct{}))
	s.Decode("get_relationships", nil, new(struct{}))
	var tables []Args
	for _, schema := range schemas {
		var listed []explore.Summary
		s.Decode("list_tables", Args{"schema": schema}, &listed)
		for _, table := range listed {
			tables = append(tables, Args{"schema": schema, "table": table.Name})
		}
	}
	for _, name := range further {
		tables = append(tables, Args{"table": name})
	}
	described := map[string]explore.Description{}
	for _, table := range tables {
		for tool := range strings.FieldsSeq(tableTools) {
			reply := s.Call(tool, table)
			mayFail := slices.Contains(broken, table["table"].(string)) && strings.HasPrefix(reply.Error, "db_error")
			if reply.Error != "" && (!mayFail || strings.Contains(reply.Hint, "Correct the query")) {
				t.Errorf("%s %v gave %s", tool, table, reply.Text)
			}
			var description explore.Description
			if tool == "describe_table" && reply.Error == "" &&
				json.Unmarshal([]byte(reply.Text), &description) == nil {
				described[description.Schema+"."+description.Name] = description
			}
		}
	}
	if len(described) == 0 {
		t.Error("no table was described")
	}
	return described
}
