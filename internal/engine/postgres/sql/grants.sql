-- The grants that let the role $1 read each schema, and the tables that today's owners add to it later.
WITH schemas AS (SELECT n.oid, n.nspname FROM pg_catalog.pg_namespace n WHERE {usable_schema})
SELECT statement FROM (
	SELECT '' AS schema, 0 AS step,
		pg_catalog.format('GRANT CONNECT ON DATABASE %I TO %I', pg_catalog.current_database(), $1::text) AS statement
	UNION ALL SELECT n.nspname, s.step, pg_catalog.format(s.template, n.nspname, $1::text)
		FROM schemas n, (VALUES (1, 'GRANT USAGE ON SCHEMA %I TO %I'),
			(2, 'GRANT SELECT ON ALL TABLES IN SCHEMA %I TO %I')) s(step, template)
	UNION SELECT n.nspname, 3,
			pg_catalog.format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %I GRANT SELECT ON TABLES TO %I',
				c.relowner::regrole, n.nspname, $1::text)
		FROM pg_catalog.pg_class c JOIN schemas n ON n.oid = c.relnamespace
) g ORDER BY schema, step, statement
