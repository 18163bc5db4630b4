-- A keyColumn for each column of the unique indexes and keys of the tables that foreign_keys.sql
-- starts from. Both are needed, since a key may be enforced by an index that is not unique.
SELECT u.owner, u.table_name, u.name, u.column_name FROM (
	SELECT i.table_owner AS owner, i.table_name, 'index ' || i.index_name AS name, c.column_name
	FROM sys.all_indexes i JOIN sys.all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
	WHERE i.uniqueness = 'UNIQUE'
	UNION ALL
	SELECT k.owner, k.table_name, 'key ' || k.constraint_name, c.column_name
	FROM sys.all_constraints k
	JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
	WHERE k.constraint_type IN ('P', 'U')) u
WHERE (u.owner, u.table_name) IN (
	SELECT k.owner, k.table_name FROM sys.all_constraints k
	JOIN sys.all_constraints r ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name
	WHERE {scope k.owner k.table_name} OR {scope r.owner r.table_name})
ORDER BY 1, 2, 3
