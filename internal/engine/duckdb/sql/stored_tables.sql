-- For the cost guard: each table's size, and its columns that have an index of their own.
SELECT [t.database_name, t.schema_name, t.table_name] AS path, t.estimated_size AS rows, k.names AS indexed
FROM duckdb_tables() t LEFT JOIN (
    SELECT table_oid, list(name) AS names FROM (
        SELECT table_oid, constraint_column_names[1] AS name FROM duckdb_constraints()
        WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY') AND len(constraint_column_names) = 1
        UNION ALL SELECT table_oid, trim(expressions, '[]''"') FROM duckdb_indexes())
    GROUP BY ALL) k USING (table_oid)
