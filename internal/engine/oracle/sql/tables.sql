-- A tableRow for each table and view.
SELECT t.owner, t.name, NVL2(m.mview_name, 'MATERIALIZED_VIEW', t.kind), a.num_rows, p.n, NVL(mc.comments, c.comments),
	{filtered},
	(SELECT MAX(q.partitioning_type) || ' ('
			|| LISTAGG(k.column_name, ', ') WITHIN GROUP (ORDER BY k.column_position) || ')'
		FROM sys.all_part_tables q JOIN sys.all_part_key_columns k ON k.owner = q.owner AND k.name = q.table_name
		WHERE q.owner = t.owner AND q.table_name = t.name AND k.object_type = 'TABLE' HAVING COUNT(*) > 0)
FROM ({listed}) t
LEFT JOIN sys.all_tables a ON a.owner = t.owner AND a.table_name = t.name
LEFT JOIN sys.all_mviews m ON m.owner = t.owner AND m.mview_name = t.name
LEFT JOIN sys.all_tab_comments c ON c.owner = t.owner AND c.table_name = t.name
LEFT JOIN sys.all_mview_comments mc ON mc.owner = t.owner AND mc.mview_name = t.name
LEFT JOIN (SELECT table_owner, table_name, COUNT(*) AS n FROM sys.all_tab_partitions GROUP BY table_owner, table_name) p
	ON p.table_owner = t.owner AND p.table_name = t.name
WHERE {scope t.owner t.name}
ORDER BY 1, 2
