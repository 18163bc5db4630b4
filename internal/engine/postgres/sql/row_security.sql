-- The tables behind the names in $1 whose rows the database filters. It goes by the catalog, since pg_locks would
-- stall a busy server.
{reached}
SELECT t.*, false, false FROM reached, LATERAL (
	SELECT (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace) AS schema, relname AS name
	FROM pg_catalog.pg_class c WHERE c.oid = reached.oid AND {filtered} OFFSET 0) t
