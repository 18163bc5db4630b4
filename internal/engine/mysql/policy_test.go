package mysql

import (
	"fmt"
	"strings"
	"testing"

	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/value"
)

func wantRefusalNaming(t *testing.T, s *enginetest.Server, sql, name string) {
	t.Helper()
	if reply := s.WantError(sql, "policy"); !strings.Contains(reply.Text, name) {
		t.Errorf("%s: the refusal does not name %s: %s", sql, name, reply.Text)
	}
}

func TestHarmlessViewsAndFunctionsAreServed(t *testing.T) {
	const more = `
		CREATE FUNCTION quadruple(n int) RETURNS int DETERMINISTIC RETURN twice(twice(n));
		CREATE FUNCTION host_of(a text) RETURNS text DETERMINISTIC RETURN substring_index(a, '@', -1);
		CREATE FUNCTION year_of(d date) RETURNS int DETERMINISTIC
			BEGIN DECLARE y decimal(4); SET y = extract(YEAR FROM d); RETURN (y); END;
		CREATE FUNCTION passes_on() RETURNS text NO SQL RETURN address_of(1);
		CREATE FUNCTION quoted() RETURNS text NO SQL RETURN concat('it''s', address_of(1), 'it''s');
		CREATE FUNCTION peek() RETURNS text NO SQL RETURN @readgate_secret;
		CREATE VIEW names AS SELECT id, name, twice(id) AS n FROM people;
		CREATE VIEW paid AS SELECT p.name, sum(o.total * 2) AS t FROM people p JOIN orders o ON o.person_id = p.id
			GROUP BY p.name;
		CREATE VIEW chosen AS SELECT id FROM people WHERE email LIKE 'canary1%';
		CREATE VIEW called AS SELECT address_of(2) AS a;`
	onEachServer(t, smallFixture+more, func(t *testing.T, site site) {
		s := enginetest.Start(t, Driver, site.url, enginetest.WithPolicy([]string{"people.email"}, nil))
		s.WantRows("SELECT quadruple(2), host_of('a@b'), year_of('2024-02-29')", `[[8,"b",2024]]`)
		s.WantRows("SELECT * FROM names WHERE id = 2", `[[2,"Bo",4]]`)
		s.WantRows("SELECT name FROM paid WHERE t = 60", `[["Bo"]]`)
		for sql, name := range map[string]string{
			"SELECT * FROM chosen": "people.email", "SELECT id FROM contacts": "people.email",
			"SELECT * FROM called": "address_of", "SELECT address_of(1)": "address_of",
			"SELECT passes_on()": "passes_on", "SELECT quoted()": "quoted", "SELECT peek()": "peek",
		} {
			wantRefusalNaming(t, s, sql, name)
		}
	})
}

func TestPseudonymsAgreeAcrossTypes(t *testing.T) {
	const table = `CREATE TABLE t (id int PRIMARY KEY, a varchar(9) CHARSET latin1, b text CHARSET utf16,
			c varbinary(9), d int(5) zerofill, e date, f text, g point);
		INSERT INTO t VALUES (1, 'é', 'é', 'é', 42, '2024-02-29', NULL, POINT(1, 2));
		CREATE TABLE pairs (id int PRIMARY KEY, kind int, a varchar(9), pad text, KEY (kind, a));
		INSERT INTO pairs VALUES (1, 1, 'z', ''), (2, 1, 'y', ''), (3, 1, 'x', '');`
	onEachServer(t, table, func(t *testing.T, site site) {
		pseudonymize, key := enginetest.WithPseudonyms(t, "*.a", "t.b", "t.c", "t.d", "t.e", "t.f", "t.g")
		s := enginetest.Start(t, Driver, site.url, pseudonymize)
		s.WantRows("SELECT * FROM t", fmt.Sprintf(`[[1,%q,%[1]q,%[1]q,%q,%q,null,null]]`,
			key.Pseudonym("é"), key.Pseudonym("42"), key.Pseudonym("2024-02-29")))
		s.WantRows("SELECT id FROM pairs WHERE kind = 1 AND a <> ''", `[[1],[2],[3]]`)
		if site.server != "mariadb" {
			enginetest.Eventually(t, "the secret is cleared", func() bool {
				return len(mustExecute(t, site.url, "SELECT 1 FROM performance_schema.user_variables_by_thread "+
					"WHERE variable_value = '"+key.Secret()+"'")) == 0
			})
		}
	})
}

func TestCredentialsInSettingsReachNoReply(t *testing.T) {
	const body = `CREATE FUNCTION peek() RETURNS text NO SQL RETURN @@report_password;`
	onEachServer(t, body, func(t *testing.T, site site) {
		s := enginetest.Start(t, Driver, site.url)
		for _, sql := range []string{
			"SELECT reverse(@@report_password)", "SELECT @@GLOBAL.`Report_Password`",
			"SELECT @@global . report_password",
			"SELECT @@réport_password", `SELECT @@global.'report_passwor\d'`,
			"SELECT @@wsrep_sst_auth", "SELECT peek()",
			"TABLE performance_schema.global_variables", "SELECT * FROM mysql.servers",
			"SELECT * FROM mysql.slave_master_info", "SHOW VARIABLES WHERE 1), TRUE) OR IF(1, (1",
		} {
			s.WantError(sql, "sql_guard")
		}
		list := "performance_schema.global_variables"
		if site.server == "mariadb" {
			list = "information_schema.global_variables"
		}
		const three = " IN ('report_password', 'wsrep_sst_auth', 'default_password_lifetime')"
		const open = `[["default_password_lifetime","0"]]`
		s.WantRows("SELECT lower(variable_name), variable_value FROM "+list+" WHERE variable_name"+three, open)
		s.WantRows("SELECT lower(v.variable_name), variable_value FROM "+list+" v WHERE variable_name"+three, open)
		s.WantRows("SHOW GLOBAL VARIABLES WHERE Variable_name"+three+" OR Value = 'no such'", open)
		s.WantRows("SELECT @@global.default_password_lifetime, @@report_port > -1", `[[0,1]]`)
		s.Decode("query", s.Statement("DESCRIBE "+list), &struct{}{})
	})
}

func TestShowVariablesMasksCredentials(t *testing.T) {
	var got string
	sink := maskingSettings(engine.SinkFuncs{OnRow: func(row []value.Value) error {
		got += row[1].Raw() + " "
		return nil
	}})
	for _, name := range []string{"report_password", "wsrep_sst_auth", "secure_auth"} {
		if err := sink.Row([]value.Value{value.Text(name), value.Text("x")}); err != nil {
			t.Fatal(err)
		}
	}
	if got != "*** *** x " {
		t.Errorf("got %s", got)
	}
}
