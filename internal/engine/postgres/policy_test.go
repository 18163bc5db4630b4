package postgres

import (
	"strings"
	"testing"

	"readgate/internal/engine/enginetest"
)

const routines = `
CREATE EXTENSION unaccent;
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN n * 2;
CREATE FUNCTION thrice(n int) RETURNS int STABLE BEGIN ATOMIC SELECT twice(n) + n; END;
CREATE FUNCTION glue(text, text) RETURNS text IMMUTABLE LANGUAGE sql AS $$ SELECT concat_ws('+', $1, $2); $$;
CREATE AGGREGATE glued(text) (SFUNC = glue, STYPE = text);
CREATE FUNCTION factorial_of(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
	IF n IS NOT DISTINCT FROM 0 THEN RETURN extract(day FROM date '2024-01-01'); END IF;
	RETURN n * factorial_of(n - 1); END $$;
CREATE OPERATOR @@@ (FUNCTION = twice, RIGHTARG = int);

CREATE FUNCTION peek() RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT max(email) FROM people';
CREATE FUNCTION relay() RETURNS text IMMUTABLE RETURN upper(peek());
CREATE FUNCTION by_default(t text DEFAULT peek()) RETURNS text IMMUTABLE RETURN t;
CREATE FUNCTION bare_from() RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN max(email) FROM people; END';
CREATE FUNCTION dynamic(q text) RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN EXECUTE q INTO q; RETURN q; END';
CREATE FUNCTION procedural() RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN peek(); END';
CREATE FUNCTION second_query() RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT 1; SELECT max(email) FROM people';
CREATE FUNCTION finish(text) RETURNS text IMMUTABLE RETURN peek();
CREATE AGGREGATE peeked(text) (SFUNC = glue, STYPE = text, FINALFUNC = finish);
CREATE SCHEMA elsewhere;
CREATE FUNCTION elsewhere.twice(int) RETURNS int IMMUTABLE RETURN length(public.peek());
CREATE FUNCTION other_path() RETURNS int IMMUTABLE LANGUAGE sql SET search_path = elsewhere AS 'SELECT twice(1)';

CREATE VIEW names AS SELECT p.id, p.name, count(*) AS n FROM people p JOIN orders o ON o.person_id = p.id GROUP BY p.id;
CREATE VIEW statuses AS SELECT glued(status ORDER BY id) AS all_of FROM orders;
CREATE VIEW chosen AS SELECT id FROM people WHERE email LIKE 'canary1%';
CREATE VIEW above AS SELECT * FROM chosen;
CREATE VIEW whole_rows AS SELECT to_json(p) FROM people p;
CREATE VIEW peeking AS SELECT peek();`

func TestPolicyServesWhatReadsNothingProtected(t *testing.T) {
	for _, server := range []string{"postgres", "postgres15"} {
		t.Run(server, func(t *testing.T) {
			url, _ := newDatabase(t, server, smallFixture+routines)
			s := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"people.email"}, nil))
			s.WantRows(
				"SELECT public.twice(id), thrice(id), factorial_of(4), @@@ 4, unaccent('é') FROM people WHERE id = 1",
				`[[2,3,24,8,"e"]]`,
			)
			s.WantRows("SELECT * FROM statuses", `[["paid+open+paid"]]`)
			s.WantRows("SELECT name, n FROM names ORDER BY id", `[["Ada",2],["Bo",1]]`)
			for sql, blamed := range map[string]string{
				"peek()": "peek", "relay()": "relay", "by_default()": "by_default", "bare_from()": "bare_from",
				"dynamic('SELECT 1')": "dynamic", "procedural()": "procedural", "second_query()": "second_query",
				"peeked('a')": "peeked", "other_path()": "other_path", "* FROM peeking": "function peek ",
				"* FROM chosen": "people.email", "* FROM above": "people.email", "* FROM whole_rows": "people.email",
			} {
				wantParts(t, s.Query("SELECT "+sql).Error, "policy: ", blamed)
			}
		})
	}
}

func TestPathMasksItsColumn(t *testing.T) {
	url, _ := newDatabase(t, "postgres", `CREATE TABLE events (id int, doc jsonb);
		INSERT INTO events VALUES (1, '{"email": "canary"}')`)
	s := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"events.doc.email"}, nil))
	s.WantRows("SELECT id, doc, doc ->> 'email' FROM events", "[[1,null,null]]")
}

func TestPseudonymsOfOtherTypes(t *testing.T) {
	url, _ := newDatabase(t, "postgres", `CREATE TABLE t (n bigint, padded char(9), "Odd name" text, missing text);
		INSERT INTO t VALUES (42, '42', 'Zoë', NULL)`)
	pseudonymize, key := enginetest.WithPseudonyms(t, "t.*")
	number := key.Pseudonym("42")
	enginetest.Start(t, Driver, url, pseudonymize).WantRows("SELECT * FROM t",
		`[["`+number+`","`+number+`","`+key.Pseudonym("Zoë")+`",null]]`)
}

func TestDDLWithColumnNamedLikeHiddenTable(t *testing.T) {
	url, _ := newDatabase(t, "postgres", smallFixture+`CREATE TABLE status (id int PRIMARY KEY);
		CREATE INDEX ON orders (status);
		CREATE TABLE linked (status int REFERENCES status);
		CREATE VIEW listed AS SELECT status FROM orders, status`)
	s := enginetest.Start(t, Driver, url, enginetest.WithPolicy(nil, []string{"status"}))
	wantParts(t, s.Call("get_table_ddl", enginetest.Args{"table": "orders"}).Text, "status text")
	for _, table := range []string{"linked", "listed"} {
		wantParts(t, s.Call("get_table_ddl", enginetest.Args{"table": table}).Error, "policy")
	}
}

// The settings are the database's and the role's own, so that the shared server stays as it is.
func TestCredentialsInSettingsReachNoReply(t *testing.T) {
	url, name := newDatabase(t, "postgres", "SELECT 1")
	mustExecute(t, url, "ALTER DATABASE "+name+" SET app.jwt_secret = 'canary'; CREATE ROLE "+name+
		"; ALTER ROLE "+name+" SET app.api_key = 'canary'; ALTER ROLE "+name+" SET work_mem = '5MB'")
	t.Cleanup(func() { mustExecute(t, url, "DROP ROLE "+name) })
	s := enginetest.Start(t, Driver, url)
	for _, sql := range []string{
		"SHOW primary_conninfo", `SHOW "Primary_Conninfo"`, "SHOW archive_command", "SHOW app.jwt_secret",
		"SELECT current_setting('app.jwt_secret')", "SELECT * FROM pg_show_all_settings()", "TABLE pg_settings",
		"SELECT ('app.jwt_secret'::text).current_setting", `SELECT U&"current_\0073etting"('app.jwt' || '_secret')`,
	} {
		s.WantError(sql, "sql_guard")
	}
	for sql, rows := range map[string]string{
		"SELECT reverse(current_setting('APP.JWT' || '_SECRET'))":                          "[[null]]",
		"SELECT current_setting(current_setting('app.jwt_se' || 'cret'), true)":            "[[null]]",
		"SELECT * FROM pg_catalog.current_setting(lower('PRIMARY_CONNINFO'), true)":        "[[null]]",
		"SELECT current_setting('app.jwt_secret_'::varchar(14))":                           "[[null]]",
		"SELECT setting, current_setting(name) FROM pg_settings WHERE name = 'block_size'": `[["8192","8192"]]`,
		"SELECT count(*) FROM pg_catalog.pg_user WHERE pg_catalog.pg_user.usename = user":  "[[1]]",
		"SHOW password_encryption": `[["scram-sha-256"]]`,
	} {
		s.WantRows(sql, rows)
	}
	s.WantRows("SELECT rolconfig FROM pg_roles WHERE rolname = current_database()",
		`[[["app.api_key=***","work_mem=5MB"]]]`)
	for _, sql := range []string{"SHOW ALL", "SELECT s::text FROM pg_db_role_setting s"} {
		if reply := s.Query(sql); reply.Error != "" || strings.Contains(reply.Text, "canary") {
			t.Errorf("%s = %s", sql, reply.Text)
		}
	}
	// Only the server's own files can set primary_conninfo, so a row stands in for its catalog.
	s.WantRows(`WITH pg_settings AS (SELECT 'primary_conninfo'::text AS name, 'password=canary'::text AS setting,
		unit, category, short_desc, extra_desc, context, vartype, source, min_val, max_val, enumvals, boot_val,
		'password=canary'::text AS reset_val, sourcefile, sourceline, pending_restart
		FROM pg_catalog.pg_settings LIMIT 1) SELECT setting, reset_val FROM pg_settings`, `[["***","***"]]`)
}
