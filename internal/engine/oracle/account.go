package oracle

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
)

func (db *database) Account(ctx context.Context) (account engine.Account, err error) {
	err = db.use(ctx, func(c *connection) (err error) {
		account, err = c.account(ctx)
		return err
	})
	return account, err
}

// account counts every system privilege as one to write, but for a few. What
// Oracle itself grants to PUBLIC, such as the plan table, does not count.
func (c *connection) account(ctx context.Context) (engine.Account, error) {
	const reading = `'READ ANY TABLE', 'SELECT ANY TABLE', 'SELECT ANY DICTIONARY', 'FLASHBACK ANY TABLE'`
	const writing = `privilege IN ('INSERT', 'UPDATE', 'DELETE', 'ALTER') AND table_schema IN (` + userSchemas + `)`
	rows, err := selectOn[engine.Account](ctx, c, `SELECT
		(SELECT MAX(TRIM(product) || ' ' || version) FROM sys.product_component_version WHERE product LIKE 'Oracle%'),
		USER, NULL AS embedded,
		DECODE(LOWER(SYS_CONTEXT('USERENV', 'NETWORK_PROTOCOL')), 'tcps', 'Y'),
		CASE WHEN EXISTS (SELECT 1 FROM sys.session_privs WHERE privilege IN ('GRANT ANY PRIVILEGE', 'GRANT ANY ROLE', 'ALTER USER', 'ALTER SYSTEM')) THEN 'Y' END,
		CASE WHEN EXISTS (SELECT 1 FROM sys.session_privs WHERE privilege NOT IN ('CREATE SESSION', 'ALTER SESSION', 'RESTRICTED SESSION',
				'SET CONTAINER', `+reading+`))
			OR EXISTS (SELECT 1 FROM sys.user_tables)
			OR EXISTS (SELECT 1 FROM sys.all_tab_privs WHERE `+writing+`)
			OR EXISTS (SELECT 1 FROM sys.all_col_privs WHERE `+writing+`) THEN 'Y' END,
		CASE WHEN EXISTS (SELECT 1 FROM sys.session_privs WHERE privilege IN ('CREATE ANY DIRECTORY', 'CREATE EXTERNAL JOB', 'CREATE LIBRARY', 'CREATE ANY LIBRARY'))
			OR EXISTS (SELECT 1 FROM sys.all_tab_privs WHERE type = 'DIRECTORY' AND grantee <> 'PUBLIC') THEN 'Y' END
		FROM sys.dual`)
	if len(rows) == 0 {
		return engine.Account{}, cmp.Or[error](err, fault.New(fault.DB, "the server did not describe the account"))
	}
	// Release 23 added privileges on a whole schema, and this view of them.
	onSchemas, err := selectOn[string](ctx, c,
		`SELECT privilege FROM sys.session_schema_privs WHERE privilege NOT IN (`+reading+`)`)
	if isCode(err, noSuchTable) {
		err = nil
	}
	rows[0].CanWrite = rows[0].CanWrite || len(onSchemas) > 0
	rows[0].TimeZone = c.local.String()
	_, rows[0].UTCOffset = time.Now().In(c.local).Zone()
	return rows[0], err
}

// Grants gives READ, which unlike SELECT cannot lock rows.
func (db *database) Grants(ctx context.Context, request engine.GrantRequest) (grants engine.Grants, err error) {
	if strings.Contains(request.User+request.Password, `"`) {
		return grants, fault.New(fault.InvalidInput, "Oracle takes no double quote in a name or a password").
			WithHint("Choose another.")
	}
	tables := request.Tables
	if tables == nil {
		all, err := db.Catalog(ctx, catalog.Scope{NamesOnly: true})
		if err != nil {
			return grants, err
		}
		for _, table := range all.Tables {
			tables = append(tables, engine.GrantedTable{Summary: table.Summary})
		}
	}
	account := syntax.Quote(strings.ToUpper(request.User))
	grants.Statements = []string{
		"CREATE USER " + account + " IDENTIFIED BY " + request.PasswordAs(syntax.Quote),
		"GRANT CREATE SESSION TO " + account,
	}
	for _, table := range tables {
		grants.Statements = append(grants.Statements,
			"GRANT READ ON "+syntax.Qualify(table.Schema, table.Name)+" TO "+account)
	}
	if slices.ContainsFunc(tables, func(t engine.GrantedTable) bool { return t.Columns != nil }) {
		grants.Notes = append(grants.Notes, "Oracle cannot grant single columns, so the masks rest on readgate alone.")
	}
	if slices.ContainsFunc(tables, func(t engine.GrantedTable) bool { return t.RowSecurity }) {
		grants.Notes = append(grants.Notes, "Row security filters some tables, perhaps to no rows for this account.")
	}
	return grants, nil
}
