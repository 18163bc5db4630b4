-- The CREATE of table $2 in schema $1, after those of the sequences that its defaults use.
, own AS (
    SELECT sql FROM relations SEMI JOIN own_schemas USING (schema_oid) WHERE schema_name = $1 AND table_name = $2
)
SELECT sql FROM (
    SELECT 1 AS step, s.sql FROM duckdb_sequences() s SEMI JOIN own_schemas USING (schema_oid), own
    WHERE EXISTS (
        FROM unnest(regexp_extract_all(lower(own.sql), 'nextval\(''(?:[^'']*\.)?"?([^''."]+)"?''', 1)) used(name)
        WHERE name = lower(sequence_name))
    UNION ALL SELECT 2, sql FROM own)
ORDER BY step, sql
