-- A constraintColumn for each column of a primary, unique or foreign key, and one for each check.
-- Named constraints of other kinds, such as a view's check option, are there to be searched.
SELECT k.owner, k.table_name, k.constraint_name, k.constraint_type, c.column_name,
	DECODE(k.generated, 'USER NAME', 'Y'), DECODE(k.deferrable, 'DEFERRABLE', 'Y'), DECODE(k.deferred, 'DEFERRED', 'Y'),
	DECODE(k.status, 'ENABLED', 'Y'), DECODE(k.validated, 'VALIDATED', 'Y'), k.index_name,
	r.owner, r.table_name, r.column_name, k.delete_rule, k.search_condition
FROM sys.all_constraints k
LEFT JOIN sys.all_cons_columns c
	ON c.owner = k.owner AND c.constraint_name = k.constraint_name AND c.position IS NOT NULL
LEFT JOIN sys.all_cons_columns r
	ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name AND r.position = c.position
WHERE {scope k.owner k.table_name} AND (k.constraint_type IN ('P', 'U', 'R', 'C') OR k.generated = 'USER NAME')
ORDER BY k.owner, k.table_name, INSTR('PURC', k.constraint_type), k.constraint_name, c.position
