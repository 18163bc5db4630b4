-- Whether the names in $1 hold no view and no table with row security, and whether the database lacks index methods
-- of extensions. Its first two columns are for the rows of row_security.sql.
SELECT NULL::name, NULL::name,
	NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE (relrowsecurity OR relkind = 'v')
		AND oid = ANY (ARRAY(SELECT pg_catalog.to_regclass(pg_catalog.unnest($1::text[]))::oid))),
	NOT EXISTS (SELECT FROM pg_catalog.pg_am WHERE oid >= 16384::oid AND amtype = 'i')
