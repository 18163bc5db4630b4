-- Whether an extension's index might order a query of the tables in $1 that calls the functions in $2. $3 says that
-- its text has a distance operator. Otherwise one may come from a view, or from a SQL function that is inlined.
{reached}, ordering AS (
	SELECT amopopr FROM pg_catalog.pg_amop WHERE amoppurpose = 'o' AND amopmethod >= 16384::oid
), inlined AS NOT MATERIALIZED (
	SELECT oid, proname FROM pg_catalog.pg_proc WHERE oid >= 16384::oid AND prolang = 14::oid -- SQL
)
SELECT EXISTS (TABLE ordering) AND ($3::bool OR EXISTS (SELECT FROM inlined WHERE proname = ANY ($2::name[]))
	OR EXISTS (SELECT FROM pg_catalog.pg_rewrite w JOIN pg_catalog.pg_depend d ON (classid, objid) = (w.tableoid, w.oid)
		WHERE w.ev_class = ANY (ARRAY(SELECT oid FROM reached))
			AND (d.refobjid IN (TABLE ordering) OR EXISTS (SELECT FROM inlined WHERE oid = d.refobjid))))
