-- Y if a policy filters the rows of t.owner and t.name for this account.
(SELECT MAX('Y') FROM sys.all_policies v
	WHERE v.object_owner = t.owner AND v.object_name = t.name AND v.sel = 'YES' AND v.enable = 'YES'
		AND NOT EXISTS (SELECT 1 FROM sys.session_privs WHERE privilege = 'EXEMPT ACCESS POLICY'))
