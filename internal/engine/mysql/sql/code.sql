SELECT
	-- A row for each view, and for each routine and then its parameters. The views differ in their
	-- collations, which a UNION would refuse. A function and a procedure may share a name.
	'view' AS kind, CAST(table_schema AS CHAR) AS table_schema, CAST(table_name AS CHAR) AS table_name,
	CAST(view_definition AS CHAR) AS text, '' AS type, 0 AS position
FROM information_schema.views WHERE table_schema {users}
UNION ALL
SELECT 'routine', CAST(routine_schema AS CHAR), CAST(routine_name AS CHAR),
	CAST(routine_comment AS CHAR), CAST(routine_type AS CHAR), 0
FROM information_schema.routines WHERE routine_schema {users}
UNION ALL
SELECT 'parameter', CAST(specific_schema AS CHAR), CAST(specific_name AS CHAR),
	CAST(CONCAT(parameter_name, ' ', data_type) AS CHAR), CAST(routine_type AS CHAR), ordinal_position
FROM information_schema.parameters WHERE ordinal_position > 0 AND specific_schema {users}
ORDER BY 2, 3, 5, 6
