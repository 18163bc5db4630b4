package postgres

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/enginetest"
)

//go:embed testdata/lived_in.sql
var livedIn string

const everyExtension = `DO $$ DECLARE extension text; BEGIN
	FOR extension IN SELECT name FROM pg_available_extensions LOOP
		EXECUTE format('CREATE EXTENSION IF NOT EXISTS %I CASCADE', extension);
	END LOOP; END $$;`

// newRole returns a name for a role that is dropped when the test ends, and its URL.
func newRole(t *testing.T, url string) (role, login string) {
	role = enginetest.UniqueName()
	t.Cleanup(func() { mustExecute(t, url, "DROP OWNED BY "+role+" CASCADE; DROP ROLE "+role) })
	return role, changed(t, url, func(u *connstr.URL) { u.User, u.Password = role, "pw" })
}

func grantsFor(t *testing.T, url string, request engine.GrantRequest) (script, notes string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	grants, err := enginetest.Open(t, Driver, url).Grants(ctx, request)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(grants.Statements, ";\n"), strings.Join(grants.Notes, "\n")
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %s", part, text)
		}
	}
}

func TestLivedIn(t *testing.T) {
	for _, server := range []string{"postgres", "postgres15"} {
		t.Run(server, func(t *testing.T) {
			url, _ := newDatabase(t, server, everyExtension+livedIn)
			role, login := newRole(t, url)
			script, _ := grantsFor(t, url, engine.GrantRequest{User: role, Password: "pw"})
			mustExecute(t, url, script)
			broken := strings.Fields(`never_filled failing pg_stat_statements pg_stat_statements_info
				pg_buffercache pg_buffercache_numa`)
			admin, reader := enginetest.Start(t, Driver, url), enginetest.Start(t, Driver, login)
			enginetest.EveryToolAnswers(t, admin, []string{"payments_24"}, broken)
			enginetest.EveryToolAnswers(t, reader, []string{"payments_24"}, broken)
			enginetest.PrintedValuesFindTheirRows(t, admin, "every_type")
			masking := enginetest.Start(t, Driver, url,
				enginetest.WithPolicy([]string{"staff.salary"}, []string{"auth.*"}))
			masking.WantRows("SELECT lower(name), salary FROM staff WHERE id = 1", `[["ada",null]]`)
			masking = enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"payments.at"}, nil))
			wantParts(t, masking.Call("describe_table", args{"table": "payments_24"}).Text, `"partition_bounds":"***"`)

			mustExecute(t, url,
				fmt.Sprintf("REVOKE SELECT ON staff FROM %s; GRANT SELECT (id, name) ON staff TO %[1]s", role))
			for table, parts := range map[string][]string{
				"payments":           {`"partition_key":"RANGE (at)"`, `"foreign_keys":[{"columns":["staff_id"]`},
				"payments_24":        {`"partition_of":"`, `FROM ('2024-01-01')`, "payments_24_staff_id_fkey"},
				"managers":           {`"inherits":["`},
				"staff":              {`"invalid":true`, `"unreadable":"no privilege"`, `"table":"payments"`},
				"tickets":            {`"row_security":true`},
				"never_filled":       {"not been refreshed"},
				"pg_stat_statements": {`"extension":"pg_stat_statements"`},
			} {
				wantParts(t, reader.Call("describe_table", args{"table": table}).Text, parts...)
			}
			wantParts(t, reader.Call("sample_table", args{"table": "staff"}).Text, `[1,"Ada"]`, "salary (no privilege)")
			wantParts(t, reader.WantError("SELECT salary FROM staff", "db_error").Hint, "lacks a privilege")
			reader.WantError("TABLE auth.users", "db_error: permission denied")

			all := enginetest.Load(t, enginetest.Open(t, Driver, url), catalog.Scope{})
			named := func(name string) catalog.Table {
				i := slices.IndexFunc(all.Tables, func(table catalog.Table) bool { return table.Name == name })
				return all.Tables[i]
			}
			if len(all.ForeignKeys) != 2 || fmt.Sprint(all.Routines) != "[public.raise_by]" ||
				!strings.Contains(named("failing").Definition, "staff") || *named("payments").SizeBytes < 8192 {
				t.Errorf("got %v, %v, %+v", all.ForeignKeys, all.Routines, named("payments"))
			}
		})
	}
}

func TestGrantsOfAnAdministratorWhoIsNoSuperuser(t *testing.T) {
	url, _ := newDatabase(t, "postgres",
		"CREATE TABLE theirs (a int); CREATE SCHEMA vault; CREATE TABLE vault.keys (k text)")
	admin, adminLogin := newRole(t, url)
	mustExecute(t, url, fmt.Sprintf(`CREATE ROLE %s LOGIN CREATEROLE PASSWORD 'pw';
		GRANT ALL ON SCHEMA public, vault TO %[1]s`, admin))
	mustExecute(t, adminLogin, `CREATE TABLE own (id int, email text); CREATE TABLE hidden (a int);
		ALTER TABLE own ENABLE ROW LEVEL SECURITY`)
	own := engine.GrantedTable{
		Summary: catalog.Summary{ID: catalog.ID{Schema: "public", Name: "own"}},
		Columns: []string{"id"},
	}
	for _, tables := range [][]engine.GrantedTable{nil, {own}} {
		role, login := newRole(t, url)
		script, _ := grantsFor(t, adminLogin, engine.GrantRequest{User: role, Tables: tables})
		if _, err := execute(adminLogin, script); err == nil {
			t.Errorf("this ran without a password: %s", script)
		}
		script, notes := grantsFor(t, adminLogin, engine.GrantRequest{User: role, Password: "pw", Tables: tables})
		mustExecute(t, adminLogin, script)
		wantParts(t, notes, "left out: vault", "Row security is on for public.own")
		for sql, allowed := range map[string]bool{
			"SELECT id FROM own": true, "SELECT email FROM own": tables == nil, "TABLE hidden": tables == nil,
			"TABLE theirs": false, "TABLE vault.keys": false,
		} {
			if _, err := execute(login, sql); (err == nil) != allowed {
				t.Errorf("%s gave %v after\n%s", sql, err, script)
			}
		}
	}
}

func TestCatalogVersion(t *testing.T) {
	url, _ := newDatabase(t, "postgres", "CREATE TABLE t (a int); CREATE VIEW v AS SELECT 1 AS a")
	db := enginetest.Open(t, Driver, url)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for sql, changes := range map[string]bool{
		"INSERT INTO t VALUES (1)": false, "ALTER TABLE t RENAME a TO b": true, "COMMENT ON TABLE t IS 'x'": true,
		"GRANT SELECT ON t TO PUBLIC": true, "CREATE OR REPLACE VIEW v AS SELECT 2 AS a": true,
	} {
		before, _ := db.CatalogVersion(ctx)
		mustExecute(t, url, sql)
		if after, err := db.CatalogVersion(ctx); err != nil || (after != before) != changes {
			t.Errorf("%s took the version from %q to %q (%v)", sql, before, after, err)
		}
	}
}
