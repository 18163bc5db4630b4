package sqlite

import (
	"fmt"
	"strings"
	"testing"

	"readgate/internal/engine/enginetest"
)

func TestPseudonymsHideTheOrderOfAnIndex(t *testing.T) {
	path := newFile(t, `CREATE TABLE users (id integer PRIMARY KEY, email text UNIQUE, about text);
		INSERT INTO users VALUES (1, 'z', ''), (2, 'a', ''), (3, NULL, '')`)
	pseudonymize, key := enginetest.WithPseudonyms(t, "users.email")
	s := enginetest.Start(t, Driver, path, pseudonymize)
	s.WantRows("SELECT email FROM users", fmt.Sprintf("[[%q],[%q],[null]]", key.Pseudonym("z"), key.Pseudonym("a")))
	const join = "SELECT a.id FROM users a JOIN users b ON a.email = b.email"
	if plan := s.Call("explain", s.Statement(join)).Text; !strings.Contains(plan, "AUTOMATIC") {
		t.Errorf("the join hashes each pair of rows: %s", plan)
	}
}

func TestPolicyServesWhatReadsNothingProtected(t *testing.T) {
	path := newFile(t, `CREATE TABLE users (id integer PRIMARY KEY, email text, doc text);
		INSERT INTO users VALUES (1, 'canary', '{"phone": "canary"}');
		CREATE VIEW ids AS SELECT u.id * 2 AS email FROM users u;
		CREATE VIEW by_string AS SELECT u.'email' FROM users u;
		CREATE VIEW by_string_alias AS SELECT 'u'.* FROM users u;
		CREATE VIEW bracketed AS SELECT j.email FROM (users) AS j;
		CREATE VIEW by_path AS SELECT doc ->> 'phone' FROM users`)
	s := enginetest.Start(t, Driver, path, enginetest.WithPolicy([]string{"users.email", "users.doc.phone"}, nil))
	s.WantRows("SELECT * FROM ids, users", `[[2,1,"***","***"]]`)
	for view, blamed := range map[string]string{
		"by_string": "users.email", "by_string_alias": "users.email",
		"bracketed": "users.email", "by_path": "users.doc",
	} {
		if reply := s.Query("SELECT * FROM " + view); !strings.Contains(reply.Error, blamed) {
			t.Errorf("%s = %s, want a refusal that names %s", view, reply.Text, blamed)
		}
	}
}
