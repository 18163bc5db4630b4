-- A row for each argument of the users' functions and procedures, and one for those that have none.
SELECT p.owner, p.object_name || NVL2(p.procedure_name, '.' || p.procedure_name, ''), p.subprogram_id,
	TRIM(a.argument_name || ' ' || a.data_type)
FROM sys.all_procedures p
LEFT JOIN sys.all_arguments a
	ON a.object_id = p.object_id AND a.subprogram_id = p.subprogram_id AND a.data_level = 0
	AND a.argument_name IS NOT NULL
WHERE {scope p.owner p.object_name}
	AND (p.object_type IN ('FUNCTION', 'PROCEDURE') OR p.object_type = 'PACKAGE' AND p.procedure_name IS NOT NULL)
ORDER BY 1, 2, 3, a.position
