-- Every table and view.
SELECT schema_name AS schema, table_name AS name, kind AS type, estimated_size AS row_estimate, comment
FROM relations SEMI JOIN own_schemas USING (schema_oid)
WHERE NOT internal
ORDER BY schema_name, table_name
