-- The schemas in which the account may select, or can see a table. Left out unless they hold a
-- user's table: guest, INFORMATION_SCHEMA and sys, which are 2 to 4, and those of the fixed roles.
-- @p1 is default_schema, or empty.
SELECT COALESCE(SCHEMA_NAME(SCHEMA_ID(@p1)), NULLIF(@p1, N''), SCHEMA_NAME(), N'dbo') AS default_schema,
	(SELECT s.name FROM sys.schemas s
		WHERE (s.schema_id = 1 OR s.schema_id BETWEEN 5 AND 16383)
				AND HAS_PERMS_BY_NAME(QUOTENAME(s.name), 'SCHEMA', 'SELECT') = 1
			OR EXISTS (SELECT 1 FROM sys.objects o
				WHERE o.schema_id = s.schema_id AND o.type IN ('U', 'V', 'ET') AND o.is_ms_shipped = 0)
		ORDER BY s.name FOR JSON PATH) AS schemas
