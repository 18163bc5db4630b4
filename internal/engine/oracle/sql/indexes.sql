-- An indexColumn for each column or expression of each index.
SELECT i.table_owner, i.table_name, i.owner, i.index_name, i.index_type, i.generated,
	DECODE(i.uniqueness, 'UNIQUE', 'Y'), DECODE(c.descend, 'DESC', 'Y'),
	NVL2(i.ityp_name, '"' || i.ityp_owner || '"."' || i.ityp_name || '"', NULL), i.parameters,
	c.column_name, e.column_expression,
	CASE WHEN i.status = 'UNUSABLE' OR i.visibility = 'INVISIBLE' OR i.funcidx_status = 'DISABLED' THEN 'Y' END
FROM sys.all_indexes i
JOIN sys.all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
LEFT JOIN sys.all_ind_expressions e
	ON e.index_owner = i.owner AND e.index_name = i.index_name AND e.column_position = c.column_position
WHERE {scope i.table_owner i.table_name} AND i.index_type <> 'LOB'
ORDER BY i.table_owner, i.table_name, i.index_name, i.owner, c.column_position
