-- A row for each foreign key. The far table has no name if the account may not see it.
SELECT k.name, s.name AS [schema], o.name AS [table],
	OBJECT_SCHEMA_NAME(k.referenced_object_id) AS to_schema, OBJECT_NAME(k.referenced_object_id) AS to_table,
	k.delete_referential_action_desc AS on_delete, k.update_referential_action_desc AS on_update,
	k.is_disabled AS disabled,
	-- The link is one to one if a unique index has no column outside the key.
	CASE WHEN EXISTS (SELECT 1 FROM sys.indexes i
		WHERE i.object_id = k.parent_object_id AND i.is_unique = 1 AND i.has_filter = 0 AND NOT EXISTS (
			SELECT ic.column_id FROM sys.index_columns ic
			WHERE ic.object_id = i.object_id AND ic.index_id = i.index_id AND ic.key_ordinal > 0
			EXCEPT
			SELECT kc.parent_column_id FROM sys.foreign_key_columns kc WHERE kc.constraint_object_id = k.object_id))
		THEN 1 ELSE 0 END AS one_to_one,
	(SELECT COL_NAME(kc.parent_object_id, kc.parent_column_id) AS name,
			COL_NAME(kc.referenced_object_id, kc.referenced_column_id) AS target
		FROM sys.foreign_key_columns kc WHERE kc.constraint_object_id = k.object_id
		ORDER BY kc.constraint_column_id FOR JSON PATH) AS columns
FROM sys.foreign_keys k
JOIN sys.objects o ON o.object_id = k.parent_object_id
JOIN sys.schemas s ON s.schema_id = o.schema_id
WHERE o.is_ms_shipped = 0 /*CONDITION*/
ORDER BY s.name, o.name, k.name
