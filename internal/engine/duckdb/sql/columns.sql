-- The columns of table $2 in schema $1, or of all tables if $1 is empty.
SELECT schema_name AS schema, table_name AS "table", column_name AS name, data_type AS type, is_nullable AS nullable,
    CASE WHEN NOT is_generated THEN column_default END AS "default", generation_expression AS generated, comment
FROM duckdb_columns() SEMI JOIN own_schemas USING (schema_oid)
WHERE $1 = '' OR schema_name = $1 AND table_name = $2
ORDER BY table_oid, column_index
