-- A row for each table and view. The catalog shows an account only those that it has a permission on.
-- Index 0 is a heap and index 1 a clustered index, so either holds every row.
SELECT s.name AS [schema], o.name, CASE WHEN o.type <> 'V' THEN 'table' ELSE 'view' END AS type,
	p.row_count AS row_estimate, NULLIF(p.partitions, 1) AS partitions,
	CASE WHEN EXISTS (SELECT 1 FROM sys.security_predicates f JOIN sys.security_policies y ON y.object_id = f.object_id
		WHERE f.target_object_id = o.object_id AND y.is_enabled = 1 AND f.predicate_type = 0)
		THEN 1 ELSE 0 END AS row_security,
	(SELECT CAST(e.value AS nvarchar(4000)) FROM sys.extended_properties e
		WHERE e.class = 1 AND e.major_id = o.object_id AND e.minor_id = 0
			AND e.name = 'MS_Description') AS comment
	/*FIELDS*/
FROM sys.objects o
JOIN sys.schemas s ON s.schema_id = o.schema_id
LEFT JOIN (SELECT object_id, SUM([rows]) AS row_count, COUNT(*) AS partitions
	FROM sys.partitions WHERE index_id IN (0, 1) GROUP BY object_id) p ON p.object_id = o.object_id
WHERE o.type IN ('U', 'V', 'ET') AND o.is_ms_shipped = 0 /*CONDITION*/
ORDER BY s.name, o.name
