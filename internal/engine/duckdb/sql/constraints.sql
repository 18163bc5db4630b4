-- Every constraint but NOT NULL. DuckDB allows no foreign key across schemas, and keeps
-- the name of the target as it was typed.
SELECT c.schema_name AS schema, c.table_name AS "table", constraint_name AS name, constraint_type AS kind, expression,
    constraint_column_names AS columns,
    coalesce(t.table_name, referenced_table) AS target, referenced_column_names AS target_columns
FROM duckdb_constraints() c SEMI JOIN own_schemas USING (schema_oid)
LEFT JOIN duckdb_tables() t ON t.schema_oid = c.schema_oid AND lower(t.table_name) = lower(referenced_table)
WHERE constraint_type <> 'NOT NULL'
ORDER BY c.schema_name, c.table_name, constraint_index
