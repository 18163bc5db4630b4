-- Every table and view in full. An index has its definition in the place of its columns.
-- DuckDB allows no foreign key across schemas, and keeps the name of the target as it was typed.
FROM summaries LEFT JOIN (
    SELECT view_oid AS table_oid, sql AS definition FROM duckdb_views() WHERE NOT internal
) USING (table_oid) LEFT JOIN (
    SELECT table_oid, list({name: column_name, type: data_type, nullable: is_nullable, comment: comment,
        "default": CASE WHEN NOT is_generated THEN column_default END, generated: generation_expression
    } ORDER BY column_index) AS columns
    FROM duckdb_columns() WHERE NOT internal GROUP BY table_oid
) USING (table_oid) LEFT JOIN (
    SELECT table_oid, list({name: index_name, columns: [sql], comment: comment, "unique": is_unique, unordered: true}
        ORDER BY index_name) AS indexes
    FROM duckdb_indexes() GROUP BY table_oid
) USING (table_oid) LEFT JOIN (
    SELECT c.table_oid, list({name: name} ORDER BY n) AS constraints,
        any_value(columns) FILTER (kind = 'PRIMARY KEY') AS primary_key,
        list({name: name, columns: columns} ORDER BY n) FILTER (kind = 'UNIQUE') AS uniques,
        list({name: name, sql: expression} ORDER BY n) FILTER (kind = 'CHECK') AS checks,
        list({name: name, "from": {"table": {schema: c.schema_name, name: c.table_name}, columns: columns},
            "to": {"table": {schema: c.schema_name, name: coalesce(t.table_name, referenced_table)},
                columns: referenced_column_names}} ORDER BY n) FILTER (kind = 'FOREIGN KEY') AS keys
    FROM (SELECT *, constraint_name AS name, constraint_type AS kind, constraint_column_names AS columns,
        constraint_index AS n FROM duckdb_constraints() WHERE constraint_type <> 'NOT NULL') c
    LEFT JOIN duckdb_tables() t ON t.schema_oid = c.schema_oid AND lower(t.table_name) = lower(referenced_table)
    GROUP BY c.table_oid
) USING (table_oid)
ORDER BY schema, name
