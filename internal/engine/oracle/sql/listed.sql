-- The users' tables and views, without those that serve an index, a nested table, a log or the
-- recycle bin. A materialized view has a TABLE too.
SELECT owner, object_name AS name, object_type AS kind FROM sys.all_objects
WHERE object_type IN ('TABLE', 'VIEW') AND oracle_maintained = 'N' AND secondary = 'N' AND generated = 'N'
	AND owner IN ({user_schemas}) AND NOT REGEXP_LIKE(object_name, '^(BIN[$]|MLOG[$]_|RUPD[$]_|SYS_FBA_)')
	AND (owner, object_name) NOT IN (SELECT owner, table_name FROM sys.all_nested_tables)
