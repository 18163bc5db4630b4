-- A hash of what the account sees of the structure. An object's modify_date follows ALTER and new
-- indexes. Names, dropped indexes and descriptions are not said to move it, so they are hashed too.
SELECT CONVERT(varchar(64), HASHBYTES('SHA2_256', CONCAT(
	(SELECT o.object_id, o.schema_id, o.name, o.modify_date FROM sys.objects o
		WHERE o.is_ms_shipped = 0 ORDER BY o.object_id FOR JSON PATH),
	(SELECT i.object_id, i.name FROM sys.indexes i ORDER BY i.object_id, i.index_id FOR JSON PATH),
	(SELECT s.schema_id, s.name FROM sys.schemas s ORDER BY s.schema_id FOR JSON PATH),
	(SELECT e.class, e.major_id, e.minor_id, CAST(e.value AS nvarchar(4000)) AS comment FROM sys.extended_properties e
		WHERE e.name = 'MS_Description' ORDER BY e.class, e.major_id, e.minor_id FOR JSON PATH))), 2) AS version
