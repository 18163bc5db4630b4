-- The indexes of table $2 in schema $1, or of all tables if $1 is empty.
SELECT schema_name AS schema, table_name AS "table", index_name AS name, sql, comment, is_unique AS "unique"
FROM duckdb_indexes() SEMI JOIN own_schemas USING (schema_oid)
WHERE $1 = '' OR schema_name = $1 AND table_name = $2
ORDER BY index_name
