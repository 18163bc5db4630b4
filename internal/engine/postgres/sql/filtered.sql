-- Whether row security keeps rows of the table c from the role reader, which is NULL for the account itself.
-- A policy that lets every row through keeps none.
(c.relrowsecurity AND (
	SELECT NOT (r.rolsuper OR r.rolbypassrls)
		AND (c.relforcerowsecurity OR NOT pg_catalog.pg_has_role(r.oid, c.relowner, 'USAGE'))
		AND (SELECT pg_catalog.bool_or(polpermissive AND pg_catalog.pg_get_expr(polqual, polrelid) = 'true')
				AND pg_catalog.bool_and(polpermissive)
			FROM pg_catalog.pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND EXISTS (
				SELECT FROM pg_catalog.unnest(polroles) role
				WHERE CASE role WHEN 0::oid THEN true ELSE pg_catalog.pg_has_role(r.oid, role, 'USAGE') END)
		) IS NOT TRUE
	FROM pg_catalog.pg_roles r WHERE r.rolname = coalesce(pg_catalog.pg_get_userbyid(reader), current_user)))
