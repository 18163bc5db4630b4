package enginetest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/explore"
)

// WithPolicy sets a connection's policy.
func WithPolicy(mask, hide []string) func(*config.Config, *config.Connection) {
	return func(_ *config.Config, c *config.Connection) { c.Policy = config.Policy{Mask: mask, Hide: hide} }
}

var maskEmail = WithPolicy([]string{"PEOPLE.e*l"}, nil)

func testMasking(t *testing.T, h Harness) {
	s := h.start(t, maskEmail)
	s.WantRows(h.either("SELECT * FROM people WHERE id = 1", `{"find": "people", "filter": {"_id": 1}}`), `[[1,"Ada","***"]]`)
	s.WantRows(h.either("SELECT id FROM people WHERE email = 'canary1@example.com'", `{"find": "people", "filter": {"email": "canary1@example.com"}}`), `[]`)
	if !h.OnlyTables {
		s.WantError(h.either("SELECT * FROM contacts", `{"find": "contacts"}`), "policy")
	}
	if !takesCommands(h.Driver) {
		s.WantRows("SELECT lower(p.email) AS e, o.status AS email FROM orders o JOIN people p ON p.id = o.person_id WHERE o.id = :id",
			`[["***","paid"]]`, Args{"params": Args{"id": 3}})
		s.WantError("WITH people AS (SELECT id FROM orders) SELECT * FROM people", "policy")
	}
	for _, tool := range []string{"sample_table", "profile_table", "describe_table", "get_table_ddl"} {
		if reply := s.Call(tool, Args{"table": "people"}); reply.Error != "" || strings.Contains(reply.Text, "canary") {
			t.Errorf("%s = %s", tool, reply.Text)
		}
	}
	var people explore.Description
	s.Decode("describe_table", Args{"table": "people"}, &people)
	maskedEmail := func(c explore.Column) bool { return c.Masked && c.Name == h.name("email") }
	if !slices.ContainsFunc(people.Columns, maskedEmail) &&
		!slices.ContainsFunc(people.Fields, func(f explore.Field) bool { return f.Masked && f.Name == "email" }) {
		t.Errorf("email is not marked: %+v", people)
	}
	if log, _ := s.Audit(); strings.Contains(log, "canary") {
		t.Errorf("the audit log holds an address:\n%s", log)
	}
}

func testHiding(t *testing.T, h Harness) {
	s := h.start(t, WithPolicy(nil, []string{"People"}))
	s.WantError(h.peopleIDs(), "policy")
	if !h.OnlyTables {
		s.WantError(h.either("SELECT * FROM contacts", `{"find": "contacts"}`), "policy")
	}
	s.WantError(h.either("SELECT id FROM orders WHERE person_id IN (SELECT id FROM people)",
		`{"aggregate": "orders", "pipeline": [{"$unionWith": "people"}]}`), "policy")
	s.WantRows(h.either("SELECT count(*) FROM orders", `{"count": "orders"}`), "[[3]]")

	otherCatalog := h.either("SELECT table_name FROM information_schema.tables",
		`{"aggregate": "orders", "pipeline": [{"$listCatalog": {}}]}`)
	for _, c := range []struct {
		tool string
		args Args
		want string // a pattern for the reply, in lower case
	}{
		{"list_tables", nil, `^\[.*"orders"`},
		{"search_schema", Args{"pattern": "e"}, `"matches":.*"created_at"`},
		{"get_relationships", nil, `"relationships":`},
		{"describe_table", Args{"table": "orders"}, `"name":"person_id"`},
		{"describe_table", Args{"table": "peple"}, `"error":"unknown_table`},
		// Either definition may name the hidden table, and is then refused.
		{"get_table_ddl", Args{"table": "orders"}, `"ddl":|"error":"policy`},
		{"get_table_ddl", Args{"table": "contacts"}, `"error":"policy`},
		{"get_table_ddl", Args{"table": "big"}, `"ddl":.*big`},
		{"query", s.Statement(h.either("SELECT * FROM peple", `{"find": "peple"}`)),
			h.either(`"error":"db_error.*peple`, `"rows":\[\]`)},
		{"query", s.Statement(otherCatalog), `"error":"(policy|db_error|mongo_guard)`},
	} {
		if h.OnlyTables && c.args["table"] == "contacts" {
			continue
		}
		reply := strings.ToLower(s.Call(c.tool, c.args).Text)
		if strings.Contains(reply, "people") {
			t.Errorf("the hidden table shows in %s", reply)
		}
		if !regexp.MustCompile(c.want).MatchString(reply) {
			t.Errorf("%s %v\n got %s\nwant %s", c.tool, c.args, reply, c.want)
		}
	}
}

var timing = regexp.MustCompile(`,"ms":\d+`)

// settled drops what may differ between runs: the time, and the order of rows.
func settled(reply Reply) string {
	var rows []json.RawMessage
	if json.Unmarshal(reply.Rows, &rows) != nil {
		return timing.ReplaceAllString(reply.Text, "")
	}
	slices.SortFunc(rows, slices.Compare)
	return fmt.Sprintf("%q %s", reply.Columns, rows)
}

const generatedQueries = 150

func (h Harness) generate(t *testing.T, s *Server, touchMasked bool) (texts []string) {
	var people explore.Description
	s.Decode("describe_table", Args{"table": "people"}, &people)
	random := rand.New(rand.NewPCG(1, 2))
	for range generatedQueries {
		if h.Generate != nil {
			texts = append(texts, h.Generate(random, touchMasked))
		} else {
			texts = append(texts, generator{random, h.Driver.Language.Quote, people.Summary, touchMasked}.query())
		}
	}
	t.Logf("for example: %s", texts[0])
	return texts
}

// testNonInterference changes only the masked values, and expects no reply to change.
func testNonInterference(t *testing.T, h Harness) {
	var texts []string
	answers := func(emails [3]string) (all []string) {
		h.SetEmails(t, emails)
		t.Run("", func(t *testing.T) {
			s := h.start(t, maskEmail)
			texts = append(h.generate(t, s, true), h.Probes...)
			ran := 0
			for _, text := range texts {
				reply := s.Query(text)
				if all = append(all, settled(reply)); reply.Error == "" {
					ran++
				}
			}
			if ran < generatedQueries/2 {
				t.Errorf("only %d of the queries ran, which proves little", ran)
			}
			for _, tool := range []string{"sample_table", "profile_table", "describe_table"} {
				texts, all = append(texts, tool), append(all, settled(s.Call(tool, Args{"table": "people"})))
			}
			var view explore.Description
			if s.Decode("describe_table", Args{"table": "contacts"}, &view); len(view.Fields) > 0 {
				t.Errorf("a view of masked documents was sampled: %+v", view.Fields)
			}
		})
		return all
	}
	other := answers([3]string{"zed@other.example", "7", "7"})
	original := answers(canaries)
	for i := range min(len(other), len(original)) {
		if original[i] != other[i] || strings.Contains(original[i], "canary2") {
			t.Errorf("%s\n gave %s\n and  %s", texts[i], original[i], other[i])
		}
	}
}

// shadowsPeople starts the one generated form that the policy is documented to
// refuse: a CTE with the name of a masked table.
const shadowsPeople = "WITH people AS "

func testPolicyKeepsHonestResults(t *testing.T, h Harness) {
	open, masked := h.start(t), h.start(t, maskEmail)
	compared := 0
	for _, text := range h.generate(t, open, false) {
		want, got := open.Query(text), masked.Query(text)
		switch {
		case want.Error != "": // not every engine has every form
		case strings.HasPrefix(text, shadowsPeople) && strings.HasPrefix(got.Error, "policy"):
		case settled(got) != settled(want):
			t.Errorf("%s\n got %s\nwant %s", text, got.Text, want.Text)
		default:
			compared++
		}
	}
	if compared < generatedQueries*3/4 {
		t.Errorf("only %d of %d queries gave rows to compare", compared, generatedQueries)
	}
}

// generator writes queries over people in the SQL that the engines share. Every
// relation that it builds has the columns id, name and, if it may, email.
type generator struct {
	*rand.Rand
	quote       func(string) string
	people      explore.Summary
	touchMasked bool
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) table() string {
	name, schema := g.quote(g.people.Name), g.quote(g.people.Schema)
	return g.pick("people", "people", name, schema+".people", schema+" . /* x */ "+name)
}

func (g generator) column() string {
	if g.touchMasked {
		return g.pick("name", "email", "email")
	}
	return "name"
}

func (g generator) columns() string {
	if g.touchMasked {
		return g.pick("*", "id, name, email")
	}
	return "id, name"
}

func (g generator) condition(alias string) string {
	return alias + "." + g.pick("id > 1", "id < 3", g.column()+" = 'canary1@example.com'", g.column()+" LIKE 'c%'", g.column()+" > 'B'")
}

func (g generator) relation(depth int) string {
	if depth == 0 {
		return g.table()
	}
	switch g.IntN(3) {
	case 0:
		return fmt.Sprintf("(SELECT %s FROM %s s WHERE %s)", g.columns(), g.relation(depth-1), g.condition("s"))
	case 1:
		columns := g.columns()
		return fmt.Sprintf("(SELECT %s FROM %s l UNION ALL SELECT %[1]s FROM %[3]s)", columns, g.relation(depth-1), g.table())
	}
	return g.table()
}

func (g generator) query() string {
	one, two, column := g.relation(g.IntN(3)), g.relation(g.IntN(2)), g.column()
	return g.pick(
		fmt.Sprintf("SELECT %s FROM %s p WHERE %s", g.columns(), one, g.condition("p")),
		fmt.Sprintf("SELECT people.id, upper(people.%s) AS u FROM %s", column, g.table()),
		fmt.Sprintf("SELECT o.id, p.%s FROM orders o, %s p WHERE p.id = o.person_id", column, one),
		fmt.Sprintf("SELECT o.id, p.%s FROM %s p LEFT JOIN orders o ON p.id = o.person_id AND %s", column, one, g.condition("p")),
		fmt.Sprintf("SELECT count(*) AS n FROM %s a JOIN %s b USING (%s)", one, two, column),
		fmt.Sprintf("SELECT %s AS c FROM %s a %s SELECT %s FROM %s b", column, one, g.pick("UNION ALL", "INTERSECT", "EXCEPT"), g.column(), two),
		fmt.Sprintf("SELECT id, rank() OVER (ORDER BY %s) AS r FROM %s p", column, one),
		fmt.Sprintf("SELECT %s, count(*) AS n FROM %s p GROUP BY %[1]s", column, one),
		fmt.Sprintf("SELECT id, (SELECT max(%s) FROM %s p) AS m FROM orders", column, one),
		fmt.Sprintf("SELECT id FROM orders WHERE person_id IN (SELECT id FROM %s p WHERE %s)", one, g.condition("p")),
		fmt.Sprintf("WITH %s AS (SELECT %s FROM %s p) SELECT %s FROM %[1]s", g.pick("c", "c", "people"), g.columns(), one, column),
		fmt.Sprintf("SELECT CAST(%s AS decimal(10, 0)) AS n FROM %s p WHERE id = 2", column, one),
	)
}
