-- What the policy needs to know of each relation that has one of the names in $1, which are in lower case.
-- With $2, every relation whose name is not ASCII is returned too. $3 is the text of a mask.
SELECT n.nspname AS schema, t.relname AS name, pg_catalog.pg_table_is_visible(t.oid) AS "default", t.relkind AS kind,
	pg_catalog.getdatabaseencoding() AS encoding,
	(SELECT extname FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
		WHERE d.classid = t.tableoid AND d.objid = t.oid AND d.deptype = 'e') AS extension,
	-- Oids from 16384 on belong to objects that users made.
	CASE WHEN t.relkind IN ('v', 'm') AND t.oid >= 16384::oid THEN pg_catalog.pg_get_viewdef(t.oid) END AS definition,
	(SELECT pg_catalog.to_json({key_columns}) FROM pg_catalog.pg_constraint k
		WHERE k.conrelid = t.oid AND k.contype = 'p') AS primary_key,
	(SELECT pg_catalog.json_agg(x) FROM (
		SELECT a.attname AS name, y.typname AS type,
			a.attnum < 0 OR NOT pg_catalog.has_column_privilege(t.oid, a.attnum, 'SELECT') AS implicit,
			CASE WHEN a.attgenerated <> '' THEN pg_catalog.pg_get_expr(d.adbin, d.adrelid) END AS expression,
			-- A field of the NULL row has the column's type, and passes a domain's NOT NULL.
			CASE WHEN y.typcategory = 'S' AND y.typtype = 'b'
					THEN pg_catalog.format('%L::%s', $3::text, pg_catalog.format_type(y.oid, -1))
				WHEN a.attnum < 0 THEN 'NULL'
				ELSE pg_catalog.format('(NULL::%I.%I).%I', n.nspname, t.relname, a.attname) END AS mask,
			y.typname IN ('json', '_json', 'xml', 'point', 'line', 'lseg', 'box', 'path', 'polygon', 'circle',
				'jsonpath') AS ungroupable
		FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type y ON y.oid = a.atttypid
			LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = t.oid AND d.adnum = a.attnum
		WHERE a.attrelid = t.oid AND NOT a.attisdropped ORDER BY a.attnum
	) x) AS columns,
	(SELECT pg_catalog.json_agg(f) FROM {family} f) AS kin
FROM pg_catalog.pg_class t JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 't')
	AND (pg_catalog.lower(t.relname::text COLLATE "C") = ANY ($1::text[]) OR $2::bool AND t.relname !~ '^[ -~]*$')
