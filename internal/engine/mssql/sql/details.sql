, -- More fields for tables.sql. A list is a JSON array, or NULL if it would be empty.
CASE WHEN o.type = 'V' THEN OBJECT_DEFINITION(o.object_id) END AS definition,
(SELECT c.name, y.name AS typename, CASE WHEN y.is_user_defined = 1 THEN SCHEMA_NAME(y.schema_id) END AS typeschema,
		c.max_length AS length, c.[precision] AS digits, c.scale,
		c.is_nullable AS nullable, c.is_computed AS computed, c.is_rowguidcol AS rowguid,
		c.is_sparse AS sparse, c.is_column_set AS columnset, c.is_hidden AS hidden, c.generated_always_type AS period,
		-- The manual forbids brackets around the column's name, yet servers are reported to need them
		-- for unusual names. An unknown name gives 0 too, so both spellings must fail.
		CAST(CASE WHEN HAS_PERMS_BY_NAME(QUOTENAME(s.name) + N'.' + QUOTENAME(o.name), 'OBJECT', 'SELECT',
				QUOTENAME(c.name), 'COLUMN') = 0
			AND ISNULL(HAS_PERMS_BY_NAME(QUOTENAME(s.name) + N'.' + QUOTENAME(o.name), 'OBJECT', 'SELECT',
				c.name, 'COLUMN'), 0) = 0
			THEN 1 ELSE 0 END AS bit) AS denied,
		c.collation_name AS collation, c.is_xml_document AS xmldocument,
		(SELECT QUOTENAME(SCHEMA_NAME(x.schema_id)) + N'.' + QUOTENAME(x.name) FROM sys.xml_schema_collections x
			WHERE x.xml_collection_id = c.xml_collection_id) AS xmlschema,
		d.definition AS [default], d.name AS defaultname, d.is_system_named AS systemnameddefault,
		g.definition AS expression, g.is_persisted AS persisted,
		CAST(n.seed_value AS nvarchar(40)) AS seed, CAST(n.increment_value AS nvarchar(40)) AS increment,
		(SELECT CAST(e.value AS nvarchar(4000)) FROM sys.extended_properties e
			WHERE e.class = 1 AND e.major_id = c.object_id AND e.minor_id = c.column_id
				AND e.name = 'MS_Description') AS comment
	FROM sys.columns c
	LEFT JOIN sys.types y ON y.user_type_id = c.user_type_id
	LEFT JOIN sys.default_constraints d ON d.object_id = c.default_object_id
	LEFT JOIN sys.computed_columns g ON g.object_id = c.object_id AND g.column_id = c.column_id
	LEFT JOIN sys.identity_columns n ON n.object_id = c.object_id AND n.column_id = c.column_id
	WHERE c.object_id = o.object_id ORDER BY c.column_id FOR JSON PATH) AS columns,

-- Type 0 is a heap, and types 1 and 2 are trees. The columns of other types have no key_ordinal.
(SELECT i.name, i.type_desc AS method, i.filter_definition AS predicate, i.is_unique AS [unique],
		i.is_primary_key AS primarykey, i.is_unique_constraint AS isconstraint, i.is_disabled AS disabled,
		(SELECT CAST(e.value AS nvarchar(4000)) FROM sys.extended_properties e
			WHERE e.class = 7 AND e.major_id = i.object_id AND e.minor_id = i.index_id
				AND e.name = 'MS_Description') AS comment,
		(SELECT COL_NAME(ic.object_id, ic.column_id) AS name, ic.is_descending_key AS descending,
				ic.is_included_column AS included
			FROM sys.index_columns ic WHERE ic.object_id = i.object_id AND ic.index_id = i.index_id
				AND (ic.key_ordinal > 0 OR ic.is_included_column = 1 OR i.type NOT IN (1, 2))
			ORDER BY ic.key_ordinal, ic.index_column_id FOR JSON PATH) AS columns
	FROM sys.indexes i WHERE i.object_id = o.object_id AND i.type > 0 AND i.is_hypothetical = 0
	ORDER BY i.index_id FOR JSON PATH) AS indexes,

(SELECT k.name, k.definition, k.is_disabled AS disabled FROM sys.check_constraints k
	WHERE k.parent_object_id = o.object_id ORDER BY k.name FOR JSON PATH) AS checks,

(SELECT k.name,
		(SELECT CAST(e.value AS nvarchar(4000)) FROM sys.extended_properties e
			WHERE e.class = 1 AND e.major_id = k.object_id AND e.minor_id = 0
				AND e.name = 'MS_Description') AS comment
	FROM sys.objects k WHERE k.parent_object_id = o.object_id AND k.type IN ('PK', 'UQ', 'F', 'C')
	ORDER BY k.name FOR JSON PATH) AS constraints,

(SELECT COL_NAME(ic.object_id, ic.column_id) FROM sys.index_columns ic
	WHERE ic.object_id = o.object_id AND ic.index_id IN (0, 1) AND ic.partition_ordinal = 1) AS partition_column,

-- A temporal table and its history. The test in front spares other tables the search.
CASE WHEN EXISTS (SELECT 1 FROM sys.tables t WHERE t.object_id = o.object_id AND t.temporal_type > 0) THEN
	(SELECT OBJECT_SCHEMA_NAME(k.id) AS [schema], OBJECT_NAME(k.id) AS name FROM (
		SELECT t.history_table_id FROM sys.tables t WHERE t.object_id = o.object_id AND t.history_table_id IS NOT NULL
		UNION ALL SELECT t.object_id FROM sys.tables t WHERE t.history_table_id = o.object_id) k(id) FOR JSON PATH)
	END AS kin
