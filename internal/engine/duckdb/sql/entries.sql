-- For the policy: every table and view that a query can name, built-in ones included.
SELECT table_oid AS oid, schema_name AS schema, table_name AS name, internal,
    CASE WHEN kind = 'view' AND NOT internal THEN sql END AS view,
    schema_oid IN (SELECT schema_oid FROM own_schemas) AS own,
    lower(schema_name) IN (lower(current_schema()), 'main', 'pg_catalog') AS in_path
FROM relations
