//go:build !noduckdb

package duckdb

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
)

func TestPolicyServesWhatReadsNothingProtected(t *testing.T) {
	refused := map[string]string{
		"FROM people":                                                  "people.email",
		"SELECT p FROM people p":                                       "people.email",
		"SELECT p.* FROM people p":                                     "people.email",
		"SELECT p.to_json() FROM people p":                             "people.email",
		"SELECT email.upper() FROM people":                             "people.email",
		"SELECT p.email.upper() FROM people p":                         "people.email",
		"SELECT #3 FROM people":                                        "people.email",
		"SELECT max(COLUMNS('e.*')) FROM people":                       "people.email",
		"SELECT c FROM people p(a, b, c)":                              "people.email",
		"SELECT j.email FROM (people JOIN range(1) ON true) j":         "people.email",
		"SELECT id FROM people NATURAL JOIN (SELECT 'a' email)":        "people.email",
		"SELECT id FROM people JOIN (SELECT 'a' email) USING (email)":  "people.email",
		"SELECT id FROM people ORDER BY email LIMIT 1":                 "people.email",
		"SELECT id FROM people PIVOT (count(*) FOR name IN ('Ada'))":   "people.email",
		"SELECT min FROM (SUMMARIZE people)":                           "people.email",
		"SELECT list_transform([1], lambda x: email) AS e FROM people": "people.email",
		"SELECT relay() AS a":                                          "function relay ",
	}
	statements := smallFixture + `CREATE MACRO twice(n) AS n * 2; CREATE MACRO thrice(n) AS twice(n) + n;
		CREATE MACRO peek() AS (SELECT max(email) FROM people); CREATE MACRO relay() AS upper(peek());
		CREATE TABLE events (id int, doc STRUCT(email text)); INSERT INTO events VALUES (1, {email: 'canary'});
		CREATE VIEW names AS SELECT p.name, o.*, count(*) OVER () AS n FROM people p
			JOIN (SELECT person_id, thrice(id) AS t FROM orders) o ON o.person_id = p.id;`
	for view := range refused {
		statements += "CREATE VIEW " + syntax.Quote(viewName(view)) + " AS " + view + ";"
	}
	masks := enginetest.WithPolicy([]string{"people.email", "events.doc.email"}, nil)
	s := enginetest.Start(t, Driver, newFile(t, statements), masks)
	s.WantRows("FROM names WHERE t = 9", `[["Bo",2,9,3]]`)
	s.WantRows("SELECT id, doc.email, thrice(2) FROM events", `[[1,null,6]]`)
	for view, blamed := range refused {
		reply := s.Query("FROM " + syntax.Quote(viewName(view)))
		if !strings.HasPrefix(reply.Error, "policy") || !strings.Contains(reply.Error, blamed) {
			t.Errorf("%s\n got %s\nwant a refusal that names %s", view, reply.Text, blamed)
		}
	}
}

func viewName(query string) string { return fmt.Sprintf("v%x", crc32.ChecksumIEEE([]byte(query))) }

func TestPseudonymsInFriendlySQL(t *testing.T) {
	pseudonymize, key := enginetest.WithPseudonyms(t, "people.email", "orders.person_id")
	costed := func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = 1000 }
	s := enginetest.Start(t, Driver, newFile(t, smallFixture), pseudonymize, costed)
	s.WantRows("SELECT person_id FROM orders WHERE id = 1", `[["`+key.Pseudonym("1")+`"]]`)
	s.WantRows("SELECT rowid, email FROM people WHERE id = 1", `[[0,"`+key.Pseudonym("canary1@example.com")+`"]]`)
	s.WantRows("SELECT count(*) FROM (PIVOT people ON email USING count(*) GROUP BY name)", "[[3]]")
	s.WantRows("SELECT min[:2] FROM (SUMMARIZE people) WHERE column_name = 'email'", `[["p_"]]`)
}

// MotherDuck's token is a setting. No server is needed to tell which queries could show it.
func TestCredentialSettingsAreRecognised(t *testing.T) {
	db := inProcess(t, newFile(t, "SELECT 1"))
	defer db.Close()
	for sql, want := range map[string]bool{
		"SELECT current_setting('threads')":                    false,
		"SELECT current_setting('MotherDuck_Token')":           true,
		"SELECT reverse(current_setting('mother' || 'duck'))":  true,
		"SELECT ('motherduck_token').current_setting()":        true,
		"SELECT n.current_setting() FROM (SELECT 'threads' n)": true,
		"FROM duckdb_settings()":                               true,
		"SHOW x":                                               true,
		"FROM x":                                               false,
		"FROM pg_settings":                                     true,
		"FROM histogram(pg_settings, setting)":                 true,
	} {
		if parsed, err := db.parse(t.Context(), sql); err != nil || parsed.readsCredentials() != want {
			t.Errorf("%s: want %v, error %v", sql, want, err)
		}
	}
}

func TestProxyPasswordReachesNoReply(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		t.Setenv(name, "http://user:canary@proxy.invalid")
	}
	s := enginetest.Start(t, Driver, newFile(t, "SELECT 1"))
	s.WantRows("SELECT count(*) > 0, count(*) FILTER (value LIKE '%canary%') FROM duckdb_settings()", "[[true,0]]")
	s.WantError("SELECT (SELECT max(secret_string) FROM duckdb_secrets(redact := false))", "sql_guard")
}
