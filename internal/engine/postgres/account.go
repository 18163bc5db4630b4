package postgres

import (
	"context"
	"fmt"

	"readgate/internal/engine"
)

// Account counts what the account could gain with SET ROLE as its own.
func (db *database) Account(ctx context.Context) (engine.Account, error) {
	rows, err := query[engine.Account](ctx, db, `WITH roles AS (SELECT * FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(oid, 'MEMBER'))
		SELECT 'PostgreSQL ' || pg_catalog.current_setting('server_version') AS version, current_user AS "user",
		EXISTS (SELECT FROM roles WHERE rolsuper) AS superuser,
		EXISTS (SELECT FROM roles WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))
			OR pg_catalog.has_function_privilege('pg_catalog.pg_read_file(text)', 'EXECUTE') AS reaches_files,
		EXISTS (SELECT FROM roles r WHERE rolsuper OR rolcreaterole OR rolcreatedb
			OR pg_catalog.has_database_privilege(r.oid, pg_catalog.current_database(), 'CREATE')
			OR EXISTS (SELECT FROM pg_catalog.pg_namespace n WHERE {usable_schema} AND pg_catalog.has_schema_privilege(r.oid, n.oid, 'CREATE'))
			OR EXISTS (SELECT FROM pg_catalog.pg_class t JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
				WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition AND {usable_schema}
				AND (pg_catalog.has_table_privilege(r.oid, t.oid, 'DELETE, TRUNCATE')
					OR pg_catalog.has_any_column_privilege(r.oid, t.oid, 'INSERT, UPDATE')))) AS can_write`)
	if err != nil {
		return engine.Account{}, err
	}
	account := rows[0]
	err = db.pool.Use(ctx, func(c *connection) (bool, error) {
		account.TLS = c.usesTLS
		return true, nil
	})
	return account, err
}

func (db *database) Grants(ctx context.Context, user, password string) ([]string, error) {
	grants, err := query[string](ctx, db, `SELECT statement FROM (
		SELECT '' AS schema, 0 AS step, pg_catalog.format('GRANT CONNECT ON DATABASE %I TO %I', pg_catalog.current_database(), $1::text) AS statement
		UNION ALL SELECT n.nspname, s.step, pg_catalog.format(s.template, n.nspname, $1::text) FROM pg_catalog.pg_namespace n,
			(VALUES (1, 'GRANT USAGE ON SCHEMA %I TO %I'), (2, 'GRANT SELECT ON ALL TABLES IN SCHEMA %I TO %I')) s(step, template) WHERE {usable_schema}
		UNION SELECT t.nspname, 3, pg_catalog.format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %I GRANT SELECT ON TABLES TO %I', c.relowner::regrole, t.nspname, $1::text)
			FROM (SELECT c.oid, n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE {usable_schema}) t
			JOIN pg_catalog.pg_class c USING (oid)
		) g ORDER BY schema, step, statement`, user)
	role := syntax.Quote(user)
	return append([]string{
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD %s", role, syntax.Literal(password)),
		fmt.Sprintf("ALTER ROLE %s SET default_transaction_read_only = on", role),
	}, grants...), err
}
