-- Each schema with its tables, and what of them the account can grant. An account that cannot create roles will not
-- be the one to run the script, so then a superuser is assumed.
SELECT n.nspname AS name, pg_catalog.current_database() AS database, tables.*,
	assumed OR pg_catalog.has_schema_privilege(n.oid, 'USAGE WITH GRANT OPTION')
		OR pg_catalog.has_schema_privilege('public', n.oid, 'USAGE') AS usable,
	EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extnamespace = n.oid) AS has_extension
FROM pg_catalog.pg_namespace n,
	(SELECT NOT rolcreaterole AS assumed FROM pg_catalog.pg_roles WHERE rolname = current_user) account,
	LATERAL (
		SELECT pg_catalog.json_agg(DISTINCT CASE WHEN assumed OR pg_catalog.pg_has_role(relowner, 'USAGE')
				THEN pg_catalog.pg_get_userbyid(relowner) ELSE '' END) AS owners,
			pg_catalog.json_agg(pg_catalog.json_build_object('name', relname, 'rowsecurity', relrowsecurity,
				'grantable', assumed OR pg_catalog.has_table_privilege(c.oid, 'SELECT WITH GRANT OPTION'))
				ORDER BY relname) AS tables
		FROM pg_catalog.pg_class c WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f')
	) tables
WHERE {usable_schema} ORDER BY 1
