package enginetest

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Case is a line of a case file.
type Case struct {
	Refuse bool
	Text   string
	Rows   string // as JSON; empty if any will do
	Reason string // how a refusal's reason starts; empty for any but parse_error
}

var caseLine = regexp.MustCompile(`^(run|value|refuse): (.*?)(?: ==> (.*))?$`)

// ReadCases reads a file of lines "run: REQUEST", "value: REQUEST ==> ROWS",
// "refuse: REQUEST" and "refuse: REQUEST ==> REASON". A line that starts with #
// is a comment. In a request, {LF} and {CR} stand for those characters, and
// replace holds more such pairs.
func ReadCases(t testing.TB, path string, replace ...string) (cases []Case) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	replacer := strings.NewReplacer(append([]string{"{LF}", "\n", "{CR}", "\r"}, replace...)...)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		part := caseLine.FindStringSubmatch(line)
		if part == nil {
			t.Fatalf("%s: not a case: %s", path, line)
		}
		c := Case{Refuse: part[1] == "refuse", Text: replacer.Replace(part[2])}
		if c.Refuse {
			c.Reason = part[3]
		} else {
			c.Rows = part[3]
		}
		cases = append(cases, c)
	}
	return cases
}

// RunCases checks that reads run with exact values, and that the guard itself
// refuses the rest. A refusal counts as a parse error only where the case says
// so, since a typo in the case would otherwise pass for the guard's work.
func (s *Server) RunCases(cases []Case) {
	s.t.Helper()
	guardCode := "sql_guard"
	if s.commands {
		guardCode = "mongo_guard"
	}
	for _, c := range cases {
		switch {
		case c.Refuse:
			reply := s.WantError(c.Text, guardCode+": "+c.Reason)
			if c.Reason == "" && strings.HasPrefix(reply.Error, guardCode+": parse_error") {
				s.t.Errorf("%q\n got %s\nCorrect the case, or end it with ==> parse_error", c.Text, reply.Error)
			}
		case c.Rows != "":
			s.WantRows(c.Text, c.Rows)
		default:
			if reply := s.Query(c.Text); reply.Error != "" {
				s.t.Errorf("%s\n got %s", c.Text, reply.Text)
			}
		}
	}
}

func testCases(t *testing.T, h Harness) {
	before := h.State(t)
	t.Run("", func(t *testing.T) { h.start(t).RunCases(ReadCases(t, h.Cases, h.Replace...)) })
	if after := h.State(t); after != before {
		t.Errorf("the database changed from %s to %s", before, after)
	}
}

func testExtremeText(t *testing.T, h Harness) {
	s := h.start(t)
	if takesCommands(h.Driver) {
		s.WantError(`{"find": "people", "filter": `+strings.Repeat(`{"a":`, 500)+"1"+strings.Repeat("}", 501),
			"mongo_guard")
		s.WantError(`{"find": "`+strings.Repeat("x", 1<<20)+`"}`, "mongo_guard: query_too_long")
	} else {
		for _, text := range []string{
			"SELECT " + strings.Repeat("(", 15_000),
			"SELECT " + strings.Repeat("(", 15_000) + "1" + strings.Repeat(")", 15_000),
			"SELECT 1" + strings.Repeat("+1", 16_000), "SELECT 1\x00; DELETE FROM orders",
			"SELECT '" + strings.Repeat("x", 1<<20) + "'", "", "-- nothing",
		} {
			s.WantError(text, "sql_guard")
		}
	}
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
}
