-- The functions of the database's users that a text may run without calling them: through an operator among its
-- symbols ($2), or through a cast to a type or the check of a domain among its names ($1).
-- LIKE, IN, BETWEEN and joins use operators that the text does not spell, and so do implicit casts. Those count
-- unless they promise to read no table.
SELECT p.oid::text AS oid, n.nspname AS schema, p.proname AS name FROM (
	SELECT oprcode::oid, oprname !~ '^(!?~~?\*?|[<=>]+)$' FROM pg_catalog.pg_operator
		WHERE oid >= 16384 AND (pg_catalog.strpos($2, oprname) > 0 OR oprname ~ '^(!?~~?\*?|[<=>]+)$')
	UNION SELECT c.castfunc, false FROM pg_catalog.pg_cast c JOIN pg_catalog.pg_type t ON t.oid = c.casttarget
		WHERE c.oid >= 16384 AND (c.castcontext <> 'e' OR pg_catalog.ltrim(t.typname, '_') = ANY ($1::text[]))
	UNION SELECT d.refobjid, true FROM pg_catalog.pg_type t JOIN pg_catalog.pg_constraint k ON k.contypid = t.oid
		JOIN pg_catalog.pg_depend d ON d.classid = k.tableoid AND d.objid = k.oid
			AND d.refclassid = 'pg_catalog.pg_proc'::regclass
		WHERE t.typname = ANY ($1::text[])
) used(oid, spelt) JOIN pg_catalog.pg_proc p USING (oid) JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
WHERE p.oid >= 16384 AND (spelt OR p.provolatile <> 'i')
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')
ORDER BY name
