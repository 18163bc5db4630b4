-- What the account could do without readgate. Whatever it could gain with SET ROLE counts as its own.
WITH roles AS (SELECT * FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(oid, 'MEMBER')),
	schemas AS (SELECT n.oid FROM pg_catalog.pg_namespace n WHERE {usable_schema})
SELECT 'PostgreSQL ' || pg_catalog.current_setting('server_version') AS version, current_user AS "user",
	pg_catalog.current_setting('TimeZone') AS time_zone,
	pg_catalog.date_part('timezone', pg_catalog.now()) AS utc_offset,
	EXISTS (SELECT FROM roles WHERE rolsuper) AS superuser,
	EXISTS (SELECT FROM roles
		WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))
		OR pg_catalog.has_function_privilege('pg_catalog.pg_read_file(text)', 'EXECUTE') AS reaches_files,
	EXISTS (SELECT FROM roles r WHERE rolsuper OR rolcreaterole OR rolcreatedb
		OR pg_catalog.has_database_privilege(r.oid, pg_catalog.current_database(), 'CREATE')
		OR EXISTS (SELECT FROM schemas n WHERE pg_catalog.has_schema_privilege(r.oid, n.oid, 'CREATE'))
		OR EXISTS (SELECT FROM pg_catalog.pg_class t JOIN schemas n ON n.oid = t.relnamespace
			WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition
				AND (pg_catalog.has_table_privilege(r.oid, t.oid, 'DELETE, TRUNCATE')
					OR pg_catalog.has_any_column_privilege(r.oid, t.oid, 'INSERT, UPDATE')))) AS can_write
