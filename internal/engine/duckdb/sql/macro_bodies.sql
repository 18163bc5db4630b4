-- For the policy: the expression of each macro of the database that is named $1, in lower case.
-- A table macro gets a text that is no expression.
SELECT CASE WHEN function_type = 'macro' THEN macro_definition ELSE 'FROM' END
FROM duckdb_functions() WHERE NOT internal AND lower(function_name) = $1
