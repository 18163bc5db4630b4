package enginetest

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/explore"
	"readgate/internal/policy"
)

const (
	keyVariable = "READGATE_TEST_POLICY_KEY"
	keyText     = "k3y-of-the-suite-0123456789abcdef"
)

var canaries = [3]string{"canary1@example.com", "canary2@example.com", "canary3@example.com"}

// WithPseudonyms sets a connection's policy, and returns the key that it uses.
func WithPseudonyms(t *testing.T, patterns ...string) (func(*config.Config, *config.Connection), policy.Key) {
	t.Setenv(keyVariable, keyText)
	key, err := policy.NewKey(keyText)
	if err != nil {
		t.Fatal(err)
	}
	return func(_ *config.Config, c *config.Connection) {
		c.Policy = config.Policy{Pseudonymize: patterns, KeyEnv: keyVariable}
	}, key
}

func testPseudonyms(t *testing.T, h Harness) {
	pseudonymize, key := WithPseudonyms(t, "people.email")
	first := h.either("SELECT * FROM people WHERE id = 1", `{"find": "people", "filter": {"_id": 1}}`)
	if !h.Driver.Pseudonyms {
		h.start(t, pseudonymize).WantRows(first, `[[1,"Ada","***"]]`)
		return
	}
	h.SetEmails(t, [3]string{canaries[0], canaries[1], canaries[0]})
	t.Cleanup(func() { h.SetEmails(t, canaries) })
	s := h.start(t, pseudonymize)
	s.WantRows(first, fmt.Sprintf(`[[1,"Ada",%q]]`, key.Pseudonym(canaries[0])))
	if takesCommands(h.Driver) {
		return
	}
	const pairs = "SELECT count(*) FROM people a JOIN people b "
	for _, c := range []struct {
		sql, rows string
		warns     bool
	}{
		{"SELECT count(DISTINCT email), count(email) FROM people WHERE email IS NOT NULL", "[[2,3]]", false},
		{"SELECT count(*) FROM people GROUP BY email ORDER BY 1", "[[1],[2]]", false},
		{pairs + "ON a.email = b.email", "[[5]]", false},
		{"SELECT count(*) FROM people WHERE email IN (SELECT email FROM people WHERE id = 1)", "[[2]]", false},
		{"SELECT id FROM people WHERE email = '" + key.Pseudonym(canaries[1]) + "'", "[[2]]", false},
		{"SELECT id FROM people WHERE email = 'canary2@example.com'", "[]", true},
		{"SELECT id FROM people WHERE email LIKE 'canary%'", "[]", true},
		{"SELECT id FROM people WHERE id = 1 ORDER BY email", "[[1]]", true},
		{"SELECT count(*) FROM people GROUP BY substring(email, 1, 1)", "[[3]]", true},
		{pairs + "ON a.email = b.name", "[[0]]", true},
	} {
		if h.UpperCase { // Oracle
			c.sql = strings.Replace(c.sql, "substring", "substr", 1)
		}
		reply := s.Query(c.sql)
		if string(reply.Rows) != c.rows || strings.Contains(reply.Text, "masked_column") != c.warns {
			t.Errorf("%s\n got %s\nwant %s, and a warning: %v", c.sql, reply.Text, c.rows, c.warns)
		}
	}
	var people explore.Description
	s.Decode("describe_table", Args{"table": "people"}, &people)
	if !slices.ContainsFunc(people.Columns, func(c explore.Column) bool { return c.Masked && c.Pseudonymized }) {
		t.Errorf("email is not marked: %+v", people)
	}
}

// testPseudonymsKeepTheKey looks for the key, and for the pseudonym of a value that a statement chose.
func testPseudonymsKeepTheKey(t *testing.T, h Harness) {
	pseudonymize, key := WithPseudonyms(t, "people.email")
	s := h.start(t, pseudonymize)
	probes := h.SecretProbes
	if !takesCommands(h.Driver) {
		probes = append(slices.Clip(probes),
			"SELECT email FROM people WHERE email > 'a'", "EXPLAIN SELECT email FROM people",
			"SELECT nope(email) FROM people", "SELECT CAST(email AS int) FROM people",
			"SELECT (SELECT max(email) FROM people) FROM orders", "SELECT * FROM people, "+policy.SecretName,
			"SELECT "+policy.SecretName+"('chosen') FROM people",
			"WITH people AS (SELECT 'chosen' AS email FROM orders) SELECT email FROM people",
			"SELECT 'chosen' AS email, (SELECT max(email) FROM people) AS e FROM orders",
			"SELECT coalesce(p.email, 'chosen') FROM orders o LEFT JOIN people p ON p.id = 0")
	}
	secret := key.Secret()[:16]
	backwards := []byte(secret)
	slices.Reverse(backwards)
	forbidden := []string{
		keyText[:16], secret, string(backwards), hex.EncodeToString([]byte(secret)), key.Pseudonym("chosen"), "canary",
	}
	check := func(what, text string) {
		if slices.ContainsFunc(forbidden, func(f string) bool { return strings.Contains(strings.ToLower(text), f) }) {
			t.Errorf("%s\n gave %s", what, text)
		}
	}
	for _, probe := range probes {
		check(probe, s.Query(probe).Text)
		for _, analyze := range []bool{false, true} {
			args := s.Statement(probe)
			args["analyze"] = analyze
			check("the plan of "+probe, s.Call("explain", args).Text)
		}
	}
	log, _ := s.Audit()
	check("the audit log", log)
}

// testPseudonymNonInterference renames the values one to one, and expects only the
// pseudonyms to change. What depends on the order of the pseudonyms may change too, so
// each reply is also held against that of a table that stores the pseudonyms themselves.
func testPseudonymNonInterference(t *testing.T, h Harness) {
	if !h.Driver.Pseudonyms || takesCommands(h.Driver) {
		return
	}
	pseudonymize, key := WithPseudonyms(t, "people.email")
	t.Cleanup(func() { h.SetEmails(t, canaries) })
	var texts []string
	answers := func(twice, once string, adjust ...func(*config.Config, *config.Connection)) (all []Reply) {
		h.SetEmails(t, [3]string{twice, once, twice})
		t.Run("", func(t *testing.T) {
			s := h.start(t, adjust...)
			texts = h.generate(t, s, true)
			for _, text := range texts {
				all = append(all, s.Query(text))
			}
			for _, probe := range h.Probes {
				if text := s.Query(probe).Text; adjust != nil && strings.Contains(text, "canary2") {
					t.Errorf("%s\n gave %s", probe, text)
				}
			}
		})
		return all
	}
	a, b, c, d := key.Pseudonym(canaries[0]), key.Pseudonym(canaries[1]), key.Pseudonym("zed"), key.Pseudonym("7")
	original, renamed, stored := answers(canaries[0], canaries[1], pseudonymize), answers("zed", "7", pseudonymize),
		answers(a, b)
	back := strings.NewReplacer(c, a, d, b, strings.ToUpper(c), strings.ToUpper(a), strings.ToUpper(d),
		strings.ToUpper(b))
	compared := 0
	for i := range min(len(original), len(renamed), len(stored)) {
		renamed[i].Text, renamed[i].Rows = back.Replace(renamed[i].Text), []byte(back.Replace(string(renamed[i].Rows)))
		byOrder := strings.Contains(texts[i], "rank()") || strings.Contains(texts[i], "max(")
		if !byOrder && settled(original[i]) != settled(renamed[i]) {
			t.Errorf("%s\n gave %s\n and  %s", texts[i], original[i].Text, renamed[i].Text)
		}
		if original[i].Error != "" || stored[i].Error != "" {
			continue
		}
		compared++
		if settled(original[i]) != settled(stored[i]) {
			t.Errorf("%s\n got %s\nwant %s", texts[i], original[i].Text, stored[i].Text)
		}
	}
	if compared < generatedQueries/2 {
		t.Errorf("only %d of the queries ran, which proves little", compared)
	}
}
