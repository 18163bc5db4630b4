-- The statements that rebuild the table named $1, in the order in which they must run. The server quotes every name
-- and comment. The types and sequences that the table needs come first, so that an empty database can replay it.
WITH c AS (
	SELECT c.*, pg_catalog.format('%I.%I', n.nspname, c.relname) AS qualified, n.nspname,
		' WITH (' || pg_catalog.array_to_string(reloptions, ', ') || ')' AS options,
		CASE c.relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'f' THEN 'FOREIGN TABLE'
			ELSE 'TABLE' END AS noun
	FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	WHERE c.oid = pg_catalog.to_regclass($1)::oid
), a AS ( -- its columns
	SELECT a.*, pg_catalog.pg_get_expr(d.adbin, d.adrelid) AS expression,
		d.oid AS default_oid, t.typcollation, t.typelem
	FROM c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
		LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
	WHERE a.attnum > 0 AND NOT a.attisdropped
), k AS ( -- its constraints
	SELECT k.* FROM c JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid
	WHERE k.contype IN ('p', 'u', 'c', 'f', 'x')
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = c.oid)
), types AS ( -- those of its columns' types that users made
	SELECT t.* FROM pg_catalog.pg_type t, c WHERE c.relkind NOT IN ('v', 'm') AND t.oid >= 16384::oid
		AND t.oid IN (SELECT atttypid FROM a UNION SELECT typelem FROM a)
), sequences AS NOT MATERIALIZED (
	SELECT s.*, pg_catalog.format(' INCREMENT %s MINVALUE %s MAXVALUE %s START %s%s',
		seqincrement, seqmin, seqmax, seqstart, CASE WHEN seqcycle THEN ' CYCLE' END) AS options
	FROM pg_catalog.pg_sequence s
), lines(position, name, line) AS ( -- between the brackets of CREATE TABLE
	SELECT a.attnum, ''::name, pg_catalog.format('%I %s', a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod))
		|| CASE WHEN a.attcollation <> a.typcollation THEN ' COLLATE ' || a.attcollation::regcollation::text ELSE '' END
		|| CASE WHEN a.attidentity <> '' THEN pg_catalog.format(' GENERATED %s AS IDENTITY%s',
				CASE a.attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
				(SELECT ' (' || pg_catalog.ltrim(s.options) || ')'
					FROM sequences s JOIN pg_catalog.pg_depend d ON d.objid = s.seqrelid AND d.deptype = 'i'
					WHERE d.refobjid = a.attrelid AND d.refobjsubid = a.attnum
						AND (s.seqstart, s.seqincrement) <> (1, 1)))
			WHEN a.attgenerated <> '' THEN pg_catalog.format(' GENERATED ALWAYS AS (%s) %s',
				a.expression, CASE a.attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END)
			ELSE coalesce(' DEFAULT ' || a.expression, '') END
		|| CASE WHEN a.attnotnull THEN ' NOT NULL' ELSE '' END FROM a
	UNION ALL SELECT 2000 + pg_catalog.strpos('pucxf', k.contype::text), k.conname, -- a table has at most 1,600 columns
		pg_catalog.format('CONSTRAINT %I %s', k.conname, pg_catalog.pg_get_constraintdef(k.oid, true)) FROM k
)
SELECT statement FROM (
	SELECT 0 AS step, pg_catalog.format('CREATE SCHEMA IF NOT EXISTS %I', nspname) AS statement FROM c
		WHERE nspname <> 'public'
	UNION ALL SELECT 1, pg_catalog.format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
			(SELECT pg_catalog.string_agg(pg_catalog.quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
				FROM pg_catalog.pg_enum WHERE enumtypid = t.oid))
		FROM types t WHERE t.typtype = 'e'
	UNION ALL SELECT 2, pg_catalog.format('CREATE DOMAIN %s AS %s%s%s%s', t.oid::regtype,
			pg_catalog.format_type(t.typbasetype, t.typtypmod), ' DEFAULT ' || t.typdefault,
			CASE WHEN t.typnotnull THEN ' NOT NULL' END,
			(SELECT pg_catalog.string_agg(pg_catalog.format(' CONSTRAINT %I %s',
					conname, pg_catalog.pg_get_constraintdef(oid, true)), '' ORDER BY conname)
				FROM pg_catalog.pg_constraint WHERE contypid = t.oid AND contype = 'c'))
		FROM types t WHERE t.typtype = 'd'
	UNION ALL SELECT 2, pg_catalog.format('CREATE TYPE %s AS (%s)', t.oid::regtype,
			(SELECT pg_catalog.string_agg(pg_catalog.format('%I %s',
					attname, pg_catalog.format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
				FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND NOT attisdropped))
		FROM types t JOIN pg_catalog.pg_class r ON r.oid = t.typrelid AND r.relkind = 'c'
	UNION ALL SELECT DISTINCT 3, pg_catalog.format('CREATE SEQUENCE IF NOT EXISTS %s AS %s%s',
			s.seqrelid::regclass, s.seqtypid::regtype, s.options)
		FROM a JOIN pg_catalog.pg_depend d ON d.objid = a.default_oid
				AND d.classid = 'pg_catalog.pg_attrdef'::regclass::oid
			JOIN sequences s ON s.seqrelid = d.refobjid
	UNION ALL SELECT 4, CASE WHEN c.relkind IN ('v', 'm')
		THEN pg_catalog.format(E'CREATE %s %s%s AS\n%s', noun, qualified, options,
			pg_catalog.rtrim(pg_catalog.pg_get_viewdef(c.oid, true), ';'))
		ELSE pg_catalog.format(E'CREATE %s%s %s (\n  %s\n)%s%s%s',
			CASE c.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, noun, qualified,
			(SELECT pg_catalog.string_agg(line, E',\n  ' ORDER BY position, name) FROM lines),
			' PARTITION BY ' || pg_catalog.pg_get_partkeydef(c.oid), options,
			(SELECT pg_catalog.format(' SERVER %I', srvname) FROM pg_catalog.pg_foreign_table
				JOIN pg_catalog.pg_foreign_server s ON s.oid = ftserver WHERE ftrelid = c.oid)) END FROM c
	UNION ALL SELECT 5, pg_catalog.replace(pg_catalog.pg_get_indexdef(i.indexrelid), ' ON ONLY ', ' ON ')
		FROM c JOIN pg_catalog.pg_index i ON i.indrelid = c.oid
		WHERE NOT EXISTS (SELECT FROM k WHERE k.conindid = i.indexrelid AND k.contype <> 'f')
	UNION ALL SELECT 6, pg_catalog.format('COMMENT ON %s %s IS %L', noun, qualified, comment)
		FROM c, pg_catalog.obj_description(c.oid, 'pg_class') comment WHERE comment IS NOT NULL
	UNION ALL SELECT 6 + a.attnum, pg_catalog.format('COMMENT ON COLUMN %s.%I IS %L', qualified, a.attname, comment)
		FROM c, a, pg_catalog.col_description(c.oid, a.attnum) comment WHERE comment IS NOT NULL
) s ORDER BY step, statement
