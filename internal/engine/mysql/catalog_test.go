package mysql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
	"readgate/internal/explore"
	"readgate/internal/result"
)

const detailed = smallFixture + `
CREATE TABLE ` + "`odd ``'\\ name`" + ` (id int AUTO_INCREMENT PRIMARY KEY, person_id int NOT NULL UNIQUE, mood enum('it''s', 'a\\b') DEFAULT 'it''s' COMMENT 'How',
	n int DEFAULT 5, seen datetime DEFAULT CURRENT_TIMESTAMP, loud text AS (concat(mood, '!')), KEY by_n (n DESC, seen),
	CONSTRAINT positive CHECK (n > 0), CONSTRAINT owner FOREIGN KEY (person_id) REFERENCES people (id)) COMMENT 'Odd';
CREATE TABLE parted (id int) PARTITION BY HASH (id) PARTITIONS 3;`

func TestDescribeAndDDL(t *testing.T) {
	const odd = "odd `'\\ name"
	onEachServer(t, detailed, func(t *testing.T, s site) {
		server := enginetest.Start(t, Driver, s.url)
		var table, parted explore.Description
		server.Decode("describe_table", enginetest.Args{"table": odd}, &table)
		server.Decode("describe_table", enginetest.Args{"table": "parted"}, &parted)
		got := strings.ToLower(string(result.Marshal(table)))
		for _, want := range []string{
			`"comment":"odd"`, `"default":"auto_increment"`, `"default":"'it''s'","enum":["it's","a\\b"],"comment":"how"`, `"default":"5"`,
			`"default":"current_timestamp`, `"generated":"concat(`, `'!')"`, `"primary_key":["id"]`, `"name":"owner"`, `"name":"positive"`,
			`"unique_constraints":[{"name":"person_id"`, `"columns":["n","seen"],"unique":false,"descending":["n"]`,
		} {
			if !strings.Contains(got, want) {
				t.Errorf("no %s in %s", want, got)
			}
		}
		if parted.Partitions != 3 {
			t.Errorf("parted = %+v", parted)
		}
		people := catalog.Scope{Table: catalog.ID{Schema: s.name, Name: "people"}}
		keys := enginetest.Load(t, enginetest.Open(t, Driver, s.url), people).ForeignKeys
		if len(keys) != 2 || !keys[0].Unique || keys[1].Unique {
			t.Errorf("foreign keys = %+v", keys)
		}

		mustExecute(t, s.url,
			"CREATE TABLE `é/2` (id int, FOREIGN KEY (id) REFERENCES "+plainSyntax.Quote(odd)+" (id))")
		server.Decode("describe_table", enginetest.Args{"table": odd}, &table)
		if len(table.ReferencedBy) != 1 || table.ReferencedBy[0].Table != "é/2" {
			t.Errorf("referenced by %+v", table.ReferencedBy)
		}

		empty := newSite(t, s.server, "DO 1")
		replayed := enginetest.Start(t, Driver, empty.url)
		for _, name := range []string{"people", "orders", odd, "parted", "contacts"} {
			var first, second struct{ DDL string }
			server.Decode("get_table_ddl", enginetest.Args{"table": name}, &first)
			mustExecute(t, empty.url, first.DDL)
			replayed.Decode("get_table_ddl", enginetest.Args{"table": name, "schema": empty.name}, &second)
			// MySQL repeats the character set of a column whose collation was spelt out.
			if first.DDL != regexp.MustCompile(` CHARACTER SET \w+`).ReplaceAllString(second.DDL, "") {
				t.Errorf("%s\n became %s", first.DDL, second.DDL)
			}
		}
	})
}

func TestRemoteLoginIsWithheld(t *testing.T) {
	const remote = "CREATE TABLE remote (`it's` text COMMENT 'connection=''wifi''', connection text CHECK (connection = 'dsl')) CONNECTION = 'mysql://u:hu''sh@h/d/t'"
	onEachServer(t, remote, func(t *testing.T, s site) {
		client := enginetest.Start(t, Driver, s.url)
		for tool, args := range map[string]enginetest.Args{"get_table_ddl": {"table": "remote"}, "query": {"sql": "SHOW CREATE TABLE remote"}} {
			reply := client.Call(tool, args).Text
			if strings.Contains(reply, "sh@h") || !strings.Contains(reply, "CONNECTION='***'") ||
				!strings.Contains(reply, "'connection=''wifi'''") || !strings.Contains(reply, "'dsl'") {
				t.Error(reply)
			}
		}
	})
}

func TestWithoutLogins(t *testing.T) {
	for ddl, want := range map[string]string{
		"ENGINE=CONNECT `TABLE_TYPE`='MYSQL' `OPTION_LIST`='password=a\\'b'":  "ENGINE=CONNECT `TABLE_TYPE`='MYSQL' `OPTION_LIST`='***'",
		`("it's" int) ENGINE=SPIDER "remote_password"='a'`:                    `("it's" int) ENGINE=SPIDER "remote_password"='***'`,
		"(PARTITION `p` CONNECTION = 'mysql://u:a@h/d/t' ENGINE = FEDERATED)": "(PARTITION `p` CONNECTION = '***' ENGINE = FEDERATED)",
	} {
		if got := withoutLogins(ddl); got != want {
			t.Errorf("%s became %s", ddl, got)
		}
	}
}

func TestWeigh(t *testing.T) {
	for grant, want := range map[string]engine.Account{
		"GRANT USAGE ON *.* TO `a`@`%`":                        {},
		"GRANT SELECT (`insert`), SHOW VIEW ON `d`.`t` TO `a`": {},
		"GRANT SELECT, UPDATE (`a`) ON `d`.`t` TO `a`@`%`":     {CanWrite: true},
		"GRANT ALL PRIVILEGES ON `d`.* TO `a`@`%`":             {CanWrite: true},
		"GRANT FILE ON *.* TO `a`@`%`":                         {CanWrite: true, ReachesFiles: true},
		"GRANT ALL PRIVILEGES ON *.* TO `a`@`%`":               {CanWrite: true, ReachesFiles: true, Superuser: true},
	} {
		var got engine.Account
		if weigh(grant, &got); got != want {
			t.Errorf("%s: got %+v", grant, got)
		}
	}
}

func TestRolesCount(t *testing.T) {
	onEachServer(t, "DO 1", func(t *testing.T, s site) {
		user, role := enginetest.UniqueName(), enginetest.UniqueName()
		t.Cleanup(func() { mustExecute(t, s.url, "DROP USER IF EXISTS "+user+"; DROP ROLE IF EXISTS "+role) })
		mustExecute(t, s.url, strings.NewReplacer("{U}", user, "{R}", role, "{D}", s.name).Replace(
			"CREATE USER {U} IDENTIFIED BY 'pw'; CREATE ROLE {R}; GRANT SELECT ON {D}.* TO {U}; GRANT DELETE ON {D}.* TO {R}; GRANT {R} TO {U}"))
		if account := enginetest.Start(t, Driver, harness(s).LoginAs(user, "pw")).Account(); !account.CanWrite || account.Superuser {
			t.Errorf("got %+v", account)
		}
	})
}

const guarded = smallFixture + `
CREATE TABLE cards (id int PRIMARY KEY, number varchar(20) CHARSET latin1, pin int, born date, tail char(2) AS (right(number, 2)),
	unseen int INVISIBLE DEFAULT 7, KEY by_number (number)) PARTITION BY HASH (id) PARTITIONS 2;
INSERT INTO cards (id, number, pin, born) VALUES (1, '99', 1, '2000-01-01'), (3, '11', 2, '2000-01-01');
CREATE TABLE 2fa (code text NOT NULL) ENGINE = MyISAM;
CREATE TABLE merged (code text NOT NULL) ENGINE = MERGE UNION = (2fa);
INSERT INTO 2fa VALUES ('hush');`

func TestPolicy(t *testing.T) {
	onEachServer(t, guarded, func(t *testing.T, s site) {
		masked := enginetest.Start(t, Driver, s.url, enginetest.WithPolicy([]string{"cards.number", "cards.pin", "cards.born", "merged.code", "people.email"}, nil))
		for text, want := range map[string]string{
			"SELECT * FROM cards WHERE id = 1": `[[1,"***",null,null,"***"]]`, "SELECT id FROM cards": "[[1],[3]]", "SELECT * FROM 2fa": `[["***"]]`,
			"SELECT unseen FROM cards PARTITION (p1) c USE INDEX (PRIMARY) WHERE c.id = 1":                            "[[7]]",
			"SELECT " + s.name + ".people.name FROM " + s.name + ".people WHERE id = 1":                               `[["Ada"]]`,
			"SELECT p.name, count(*) FROM people p JOIN orders o ON o.person_id = p.id GROUP BY p.id ORDER BY 2 DESC": `[["Ada",2],["Bo",1]]`,
			"SELECT count(*) FROM people p, cards c WHERE p.name = c.number OR p.email = p.name":                      "[[0]]",
		} {
			masked.WantRows(text, want)
		}
		masked.WantRows("SELECT email FROM orders o USE INDEX FOR ORDER BY (PRIMARY), people p FORCE KEY FOR GROUP BY (PRIMARY) WHERE p.id = 1 AND o.id = 1", `[["***"]]`)
		mustExecute(t, s.url, "CREATE TABLE carts (pin int, items json); INSERT INTO carts VALUES (1, '[7, 8]')")
		enginetest.Start(t, Driver, s.url, enginetest.WithPolicy([]string{"carts.pin"}, nil)).
			WantRows("SELECT pin, n FROM carts c, JSON_TABLE(c.items, '$[*]' COLUMNS (n int PATH '$')) j ORDER BY n", `[[null,7],[null,8]]`)
		if reply := masked.Query("SELECT (SELECT max(id) FROM people)"); !slices.Equal(reply.Columns, []string{"(SELECT max(id) FROM people)"}) {
			t.Error(reply.Text)
		}
		masked.WantError("SELECT * FROM merged", "policy")
		for _, text := range []string{"DESCRIBE people", "SHOW TABLES", "SHOW CREATE TABLE people", "EXPLAIN SELECT * FROM people", "SELECT 1 FROM information_schema.COLUMNS LIMIT 1"} {
			if reply := masked.Query(text); reply.Error != "" {
				t.Errorf("%s: %s", text, reply.Text)
			}
		}
		for _, text := range []string{s.analyze() + "SELECT * FROM people WHERE id = 1", "EXPLAIN FORMAT=JSON SELECT * FROM people p, orders o WHERE p.id = 1 AND status = email"} {
			if reply := masked.Query(text); reply.Error != "" || strings.Contains(reply.Text, "canary") {
				t.Errorf("%s: %s", text, reply.Text)
			}
		}

		hidden := enginetest.Start(t, Driver, s.url, enginetest.WithPolicy(nil, []string{"people"}))
		for _, text := range []string{
			"SHOW TABLES", "SHOW TABLE STATUS", "SHOW OPEN TABLES", "SHOW TRIGGERS", "DESCRIBE people", "DESCRIBE contacts", "EXPLAIN " + s.name + ".people",
			"SHOW COLUMNS FROM people LIKE '%'", "SHOW COLUMNS FROM people", "SHOW COLUMNS FROM people FROM " + s.name, "SHOW CREATE TABLE orders", "SHOW CREATE FUNCTION address_of",
			"SELECT * FROM information_schema.key_column_usage", "SELECT * FROM sys.schema_table_statistics", "EXPLAIN SELECT * FROM people",
		} {
			hidden.WantError(text, "policy")
		}
		for _, text := range []string{"DESCRIBE orders", "SHOW FULL COLUMNS FROM orders", "SHOW COLUMNS FROM orders LIKE 'id'", "SHOW VARIABLES LIKE 'version'"} {
			if reply := hidden.Query(text); reply.RowCount == 0 {
				t.Errorf("%s: %s", text, reply.Text)
			}
		}
	})
}

func BenchmarkCatalog(b *testing.B) {
	columns := ""
	for i := range 18 {
		columns += fmt.Sprintf(", column_%d int", i)
	}
	for _, server := range []string{"mysql", "mariadb"} {
		b.Run(server, func(b *testing.B) {
			s, made := newSite(b, server, "CREATE TABLE t0 (id int PRIMARY KEY)"), 1
			for _, tables := range []int{300, 3000} {
				var sql strings.Builder
				for ; made < tables; made++ {
					fmt.Fprintf(&sql, `CREATE TABLE t%d (id int PRIMARY KEY CHECK (id > 0), parent int %s,
						FOREIGN KEY (parent) REFERENCES t%d (id));`, made, columns, made/2)
				}
				mustExecute(b, s.url, sql.String())
				b.Run(fmt.Sprint(tables), func(b *testing.B) { enginetest.BenchmarkCatalog(b, Driver, s.url) })
			}
		})
	}
}
