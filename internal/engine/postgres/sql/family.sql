-- The ancestors and descendants of the table t, by partitioning or inheritance. The name is given twice, for
-- catalog.ID and for policy.Name. A leaf is a partition that holds rows itself.
(WITH RECURSIVE
	up(oid) AS (SELECT t.oid UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN up ON inhrelid = up.oid),
	down(oid) AS (SELECT t.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN down ON inhparent = down.oid)
SELECT oid, (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace) AS schema,
	relname AS name, relname AS "table", reltuples, relispartition AND relkind IN ('r', 'f') AS leaf
FROM pg_catalog.pg_class WHERE oid = ANY (ARRAY(TABLE up UNION TABLE down)) AND oid <> t.oid)
