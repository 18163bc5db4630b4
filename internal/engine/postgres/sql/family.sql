-- The ancestors and descendants of the table t, by partitioning or inheritance, as a JSON array. The name is given
-- twice, for catalog.ID and for policy.Name.
(WITH RECURSIVE
	up(oid) AS (SELECT t.oid UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN up ON inhrelid = up.oid),
	down(oid) AS (SELECT t.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN down ON inhparent = down.oid)
SELECT pg_catalog.json_agg((
	SELECT pg_catalog.json_build_object('schema', kn.nspname, 'name', k.relname, 'table', k.relname)
	FROM pg_catalog.pg_class k JOIN pg_catalog.pg_namespace kn ON kn.oid = k.relnamespace WHERE k.oid = family.oid))
FROM (TABLE up UNION TABLE down) family WHERE family.oid <> t.oid)
