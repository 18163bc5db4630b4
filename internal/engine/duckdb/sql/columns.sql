-- For the policy: the columns of table $2 in schema $1.
SELECT column_name AS name, data_type AS type, generation_expression AS generated
FROM duckdb_columns() SEMI JOIN own_schemas USING (schema_oid)
WHERE schema_name = $1 AND table_name = $2 ORDER BY column_index
