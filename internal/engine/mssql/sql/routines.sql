-- A row for each function and procedure of the database's users. Parameter 0 is a function's result.
SELECT SCHEMA_NAME(o.schema_id) AS [schema], o.name,
	STUFF((SELECT N', ' + p.name + N' ' + TYPE_NAME(p.user_type_id) FROM sys.parameters p
		WHERE p.object_id = o.object_id AND p.parameter_id > 0
		ORDER BY p.parameter_id FOR XML PATH(''), TYPE).value('.', 'nvarchar(max)'), 1, 2, N'') AS arguments,
	(SELECT CAST(e.value AS nvarchar(4000)) FROM sys.extended_properties e
		WHERE e.class = 1 AND e.major_id = o.object_id AND e.minor_id = 0 AND e.name = 'MS_Description') AS comment
FROM sys.objects o WHERE o.type IN ('FN', 'IF', 'TF', 'P') AND o.is_ms_shipped = 0
ORDER BY 1, 2
