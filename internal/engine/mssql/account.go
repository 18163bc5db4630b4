package mssql

import (
	"cmp"
	"context"

	"github.com/microsoft/go-mssqldb/msdsn"

	"readgate/internal/engine"
)

// Any permission counts as a write unless it is known only to read. EXECUTE
// does, since a procedure may write with its owner's rights.
var accountQuery = `SELECT N'SQL Server ' + CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)) AS version, SUSER_SNAME() AS [user],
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
// and the cost guard.
func (db *database) Grants(ctx context.Context, request engine.GrantRequest) (engine.Grants, error) {
	statements, err := db.grants(ctx, request.User, cmp.Or(request.Password, engine.PasswordPlaceholder))
	return engine.Grants{Statements: statements}, err
}

func (db *database) grants(ctx context.Context, user, password string) ([]string, error) {
	current, err := onlyRow(query[struct {
		Name  string
		Azure bool
	}](ctx, db, `SELECT DB_NAME() AS name, `+flag("CAST(SERVERPROPERTY('EngineEdition') AS int) = 5")+` AS azure`))
	if err != nil {
		return nil, err
	}
	name := syntax.Quote(user)
	grant := "GRANT SELECT, VIEW DEFINITION, SHOWPLAN TO " + name
	if current.Azure { // which has no USE, and keeps users in the database
		return []string{"CREATE USER " + name + " WITH PASSWORD = " + literal(password), grant}, nil
	}
	return []string{
		"CREATE LOGIN " + name + " WITH PASSWORD = " + literal(password),
		"USE " + syntax.Quote(current.Name),
		"CREATE USER " + name + " FOR LOGIN " + name,
		grant,
	}, nil
}
