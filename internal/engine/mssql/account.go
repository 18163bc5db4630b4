package mssql

import (
	"context"

	"github.com/microsoft/go-mssqldb/msdsn"

	"readgate/internal/engine"
)

// Any permission counts as a write unless it is known only to read. EXECUTE
// does, since a procedure may write with its owner's rights.
var accountQuery = `SELECT N'SQL Server ' + CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)) AS version, SUSER_SNAME() AS [user],
	DATENAME(TZOFFSET, SYSDATETIMEOFFSET()) AS time_zone, 60 * DATEPART(TZOFFSET, SYSDATETIMEOFFSET()) AS utc_offset,
	` + flag(`IS_SRVROLEMEMBER('sysadmin') = 1 OR IS_SRVROLEMEMBER('securityadmin') = 1 OR HAS_PERMS_BY_NAME(NULL, NULL, 'CONTROL SERVER') = 1
		OR HAS_PERMS_BY_NAME(NULL, NULL, 'IMPERSONATE ANY LOGIN') = 1`) + ` AS superuser,
	` + flag(`HAS_PERMS_BY_NAME(NULL, NULL, 'ADMINISTER BULK OPERATIONS') = 1 OR HAS_PERMS_BY_NAME(NULL, NULL, 'ALTER TRACE') = 1
		OR HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'BACKUP DATABASE') = 1`) + ` AS reaches_files,
	` + flag(`EXISTS (SELECT 1 FROM sys.fn_my_permissions(NULL, 'SERVER') p WHERE `+writingPermission+`)
		OR EXISTS (SELECT 1 FROM sys.fn_my_permissions(NULL, 'DATABASE') p WHERE `+writingPermission+`)
		OR EXISTS (SELECT 1 FROM sys.schemas s CROSS APPLY sys.fn_my_permissions(QUOTENAME(s.name), 'SCHEMA') p WHERE `+writingPermission+`)
		OR EXISTS (SELECT 1 FROM sys.objects o WHERE o.principal_id = DATABASE_PRINCIPAL_ID())
		OR EXISTS (SELECT 1 FROM sys.database_permissions p JOIN sys.user_token u ON u.principal_id = p.grantee_principal_id
			LEFT JOIN sys.objects o ON p.class = 1 AND o.object_id = p.major_id
			WHERE p.state IN ('G', 'W') AND (p.class = 4 OR o.is_ms_shipped = 0 AND o.type NOT IN ('FN', 'IF', 'TF')) AND `+writingPermission+`)`) + ` AS can_write`

const writingPermission = `p.permission_name NOT LIKE 'VIEW %' AND p.permission_name NOT LIKE 'CONNECT%' AND p.permission_name NOT LIKE 'SELECT%'
	AND p.permission_name NOT IN ('SHOWPLAN', 'REFERENCES', 'UNMASK')`

func (db *database) Account(ctx context.Context) (engine.Account, error) {
	account, err := onlyRow(query[engine.Account](ctx, db, accountQuery))
	account.CanWrite = account.CanWrite || account.Superuser
	account.ReachesFiles = account.ReachesFiles || account.Superuser
	account.TLS = db.config.Encryption == msdsn.EncryptionRequired || db.config.Encryption == msdsn.EncryptionStrict
	return account, err
}

func (db *database) warnOfWrites(ctx context.Context, c *connection) {
	// The login has used some of ctx's time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.ConnectTimeout)
	defer cancel()
	db.settings.WarnOfWrites(onlyRow(engine.Collect[engine.Account](func(sink engine.Sink) error {
		return c.transact(ctx, batch{sql: accountQuery, sink: sink})
	})))
}

// Grants gives VIEW DEFINITION for DDL and the policy, and SHOWPLAN for plans
// and the cost guard. Under a policy it covers single tables and columns.
func (db *database) Grants(ctx context.Context, request engine.GrantRequest) (grants engine.Grants, err error) {
	current, err := onlyRow(query[struct {
		Name            string
		Azure, Filtered bool
	}](ctx, db, `SELECT DB_NAME() AS name, `+flag("CAST(SERVERPROPERTY('EngineEdition') AS int) = 5")+` AS azure, `+
		flag("EXISTS (SELECT 1 FROM sys.security_policies WHERE is_enabled = 1)")+` AS filtered`))
	if err != nil {
		return grants, err
	}
	name, password := syntax.Quote(request.User), " WITH PASSWORD = "+request.PasswordAs(literal)
	grants.Statements = []string{
		"CREATE LOGIN " + name + password,
		"USE " + syntax.Quote(current.Name),
		"CREATE USER " + name + " FOR LOGIN " + name,
	}
	if current.Azure { // which has no USE, and keeps users in the database
		grants.Statements = []string{"CREATE USER " + name + password}
	}
	grant := func(what string) { grants.Statements = append(grants.Statements, "GRANT "+what+" TO "+name) }
	grant(engine.When(request.Tables == nil, "SELECT, VIEW DEFINITION, ") + "SHOWPLAN")
	for _, table := range request.Tables {
		if table.Columns == nil || len(table.Columns) > 0 {
			columns := engine.When(table.Columns != nil, " "+quotedList(table.Columns))
			grant("SELECT" + columns + ", VIEW DEFINITION ON " + syntax.Qualify(table.Schema, table.Name))
		}
	}
	if current.Filtered {
		grants.Notes = []string{"Security policies filter some tables, perhaps to no rows for this account. " +
			"readgate warns of that only if the account has VIEW DEFINITION on the policy."}
	}
	return grants, nil
}
