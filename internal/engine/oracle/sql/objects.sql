-- An object for each thing that a query can name. ALL_SYNONYMS leaves out another user's synonyms over
-- a link, which ALL_OBJECTS shows to an administrator.
SELECT owner, name, kind, maintained, CASE WHEN owner = SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') THEN 'Y' END,
	to_owner, to_name, db_link, CASE WHEN kind IN ('TABLE', 'VIEW') AND maintained = 'N' THEN {filtered} END
FROM (
	SELECT owner, object_name AS name, object_type AS kind, oracle_maintained AS maintained,
		NULL AS to_owner, NULL AS to_name, NULL AS db_link
	FROM sys.all_objects WHERE object_type IN ('TABLE', 'VIEW', 'FUNCTION', 'PACKAGE', 'TYPE', 'OPERATOR')
	UNION ALL
	SELECT owner, synonym_name, 'SYNONYM', 'N', table_owner, table_name, db_link FROM sys.all_synonyms
	UNION ALL
	SELECT owner, object_name, 'SYNONYM', 'N', NULL, NULL, 'unknown' FROM sys.all_objects o
	WHERE object_type = 'SYNONYM' AND owner NOT IN (USER, 'PUBLIC')
		AND NOT EXISTS (SELECT 1 FROM sys.all_synonyms s WHERE s.owner = o.owner AND s.synonym_name = o.object_name)) t
