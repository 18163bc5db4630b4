-- The relations named in $1, and those that they read as views. The reader is the role whose rights apply: a view's
-- owner, or NULL for the account itself. OFFSET 0 keeps each step a look-up by index.
WITH RECURSIVE reached(oid, reader) AS (
	SELECT pg_catalog.to_regclass(name)::oid, NULL::oid FROM pg_catalog.unnest($1::text[]) name
	UNION SELECT inside.* FROM reached, LATERAL (
		SELECT d.refobjid, CASE WHEN v.reloptions::text ~ 'security_invoker=(t|on|y|1)' THEN NULL ELSE v.relowner END
		FROM pg_catalog.pg_class v, LATERAL (
			SELECT refobjid FROM pg_catalog.pg_depend WHERE refclassid = v.tableoid AND refobjid <> v.oid
				AND classid = 'pg_catalog.pg_rewrite'::regclass::oid
				AND objid = (SELECT oid FROM pg_catalog.pg_rewrite WHERE ev_class = v.oid AND rulename = '_RETURN')
			OFFSET 0) d
		WHERE v.oid = reached.oid AND v.relkind = 'v' OFFSET 0) inside
)
