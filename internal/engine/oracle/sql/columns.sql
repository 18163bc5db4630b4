-- A tableColumn for each column. The dictionary calls an XMLTYPE or an object column virtual, though
-- it has no expression.
SELECT c.owner, c.table_name, c.column_name, {column_type}, c.nullable,
	CASE WHEN c.default_length > 0 THEN c.virtual_column END, c.hidden_column, c.default_on_null,
	i.generation_type, i.identity_options, m.comments, c.data_default
FROM sys.all_tab_cols c
LEFT JOIN sys.all_tab_identity_cols i
	ON i.owner = c.owner AND i.table_name = c.table_name AND i.column_name = c.column_name
LEFT JOIN sys.all_col_comments m ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
WHERE {scope c.owner c.table_name} AND c.user_generated = 'YES'
ORDER BY c.owner, c.table_name, c.column_id, c.internal_column_id
