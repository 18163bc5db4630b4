-- A digest of the catalogs that a load reads: any change gives a row a new xmin, or removes one. Temporary tables are
-- left out, since some applications make them all the time.
WITH temporary AS (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence = 't')
SELECT pg_catalog.concat(pg_catalog.count(*), ' ', pg_catalog.sum(xmin::text::int8), ' ', pg_catalog.current_schema())
FROM (
	SELECT xmin FROM pg_catalog.pg_class WHERE relpersistence <> 't'
	UNION ALL SELECT xmin FROM pg_catalog.pg_attribute WHERE attnum > 0 AND attrelid NOT IN (TABLE temporary)
	UNION ALL SELECT xmin FROM pg_catalog.pg_attrdef WHERE adrelid NOT IN (TABLE temporary)
	UNION ALL SELECT xmin FROM pg_catalog.pg_constraint WHERE conrelid NOT IN (TABLE temporary)
	UNION ALL SELECT xmin FROM pg_catalog.pg_index WHERE indrelid NOT IN (TABLE temporary)
	UNION ALL SELECT xmin FROM pg_catalog.pg_type WHERE typtype <> 'c' AND typelem = 0::oid
	UNION ALL SELECT xmin FROM pg_catalog.pg_proc WHERE oid >= 16384::oid
	UNION ALL SELECT xmin FROM pg_catalog.pg_description WHERE objoid >= 16384::oid
	UNION ALL SELECT xmin FROM pg_catalog.pg_namespace
	UNION ALL SELECT xmin FROM pg_catalog.pg_enum
	UNION ALL SELECT xmin FROM pg_catalog.pg_rewrite
	UNION ALL SELECT xmin FROM pg_catalog.pg_inherits
	UNION ALL SELECT xmin FROM pg_catalog.pg_policy
	UNION ALL SELECT xmin FROM pg_catalog.pg_auth_members
) entries
