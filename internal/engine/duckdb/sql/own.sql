-- Starts every catalog query. own_schemas leaves out the schemas inside other
-- schemas, which two names cannot address.
WITH own_schemas AS (
    SELECT oid AS schema_oid, schema_name FROM duckdb_schemas()
    WHERE database_name = current_database() AND parent_schema IS NULL
        AND schema_name NOT IN ('information_schema', 'pg_catalog')
), relations AS (
    SELECT schema_oid, schema_name, table_oid, table_name, 'table' AS kind, estimated_size, comment, internal, sql
    FROM duckdb_tables()
    UNION ALL
    SELECT schema_oid, schema_name, view_oid, view_name, 'view', NULL, comment, internal, sql FROM duckdb_views()
), summaries AS (
    SELECT table_oid, schema_name AS schema, table_name AS name, kind AS type, comment,
        estimated_size AS row_estimate,
        -- DuckDB finds schema.table ambiguous if a database has the schema's name.
        CASE WHEN lower(schema_name) IN (SELECT lower(database_name) FROM duckdb_databases())
            THEN current_database() END AS database
    FROM relations SEMI JOIN own_schemas USING (schema_oid) WHERE NOT internal
)
