-- A keyColumn for each column of each foreign key from or to the scope.
SELECT k.owner, k.table_name, k.constraint_name, c.column_name, r.owner, r.table_name, r.column_name
FROM sys.all_constraints k
JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
JOIN sys.all_cons_columns r
	ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name AND r.position = c.position
WHERE k.constraint_type = 'R' AND (k.owner, k.table_name) IN (SELECT owner, name FROM ({listed}))
	AND ({scope k.owner k.table_name} OR {scope r.owner r.table_name})
ORDER BY 1, 2, 3, c.position
