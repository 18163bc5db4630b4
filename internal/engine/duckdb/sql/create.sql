-- What rebuilds table $2 in schema $1: the sequences that its defaults use, itself, its columns' comments, and last
-- its indexes, because DuckDB alters no table that an index depends on. Kind and path say what a comment is on.
, own AS (FROM relations SEMI JOIN own_schemas USING (schema_oid) WHERE schema_name = $1 AND table_name = $2)
SELECT 1 AS step, 0 AS position, s.sql, NULL AS kind, NULL AS path, NULL AS comment
FROM duckdb_sequences() s SEMI JOIN own_schemas USING (schema_oid), own
WHERE EXISTS (
    FROM unnest(regexp_extract_all(lower(own.sql), 'nextval\(''(?:[^'']*\.)?"?([^''."]+)"?''', 1)) used(name)
    WHERE name = lower(sequence_name))
UNION ALL SELECT 2, 0, sql, upper(kind), [schema_name, table_name], comment FROM own
UNION ALL SELECT 3, column_index, NULL, 'COLUMN', [schema_name, table_name, column_name], comment
    FROM duckdb_columns() SEMI JOIN own USING (table_oid)
UNION ALL SELECT 4, 0, sql, 'INDEX', [schema_name, index_name], comment
    FROM duckdb_indexes() SEMI JOIN own USING (table_oid)
ORDER BY step, position, path, sql
