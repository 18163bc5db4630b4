-- What the policy needs to know of the function whose oid is $1, to tell whether it can read a table.
SELECT n.nspname AS schema, p.proname AS name, l.lanname AS language, p.oid < 16384::oid AS system,
	p.provolatile = 'v' AS volatile, p.provolatile = 'i' AS immutable, p.prolang IN (12, 13) AS compiled,
	(SELECT extname FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
		WHERE d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e') AS extension,
	p.prosrc AS source, p.proconfig IS NOT NULL AS has_settings,
	-- A body that was parsed at CREATE has no source, and is at the end of this text.
	CASE WHEN p.prosrc = '' AND l.lanname = 'sql' THEN pg_catalog.pg_get_functiondef(p.oid) END AS definition,
	-- A call also computes the defaults, and the checks of any domain among its types.
	pg_catalog.concat_ws(', ', pg_catalog.pg_get_expr(p.proargdefaults, 0), (
		SELECT pg_catalog.string_agg('NULL::' || pg_catalog.format_type(t, NULL), ', ')
		FROM pg_catalog.unnest(COALESCE(p.proallargtypes, p.proargtypes::oid[]) || p.prorettype) t)) AS signature,
	-- The functions that make up an aggregate.
	(SELECT pg_catalog.json_agg(part::text) FROM pg_catalog.pg_aggregate a, pg_catalog.unnest(ARRAY[
			a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggserialfn, a.aggdeserialfn, a.aggmtransfn, a.aggminvtransfn,
			a.aggmfinalfn, (SELECT oprcode FROM pg_catalog.pg_operator WHERE oid = a.aggsortop)]::oid[]) part
		WHERE a.aggfnoid = p.oid AND part <> 0) AS parts
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
	JOIN pg_catalog.pg_language l ON l.oid = p.prolang
WHERE p.oid = $1::oid
