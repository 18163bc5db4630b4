-- The tables that a security policy filters, as far as the account may see. A filter holds for every
-- account. With each comes its schema if a bare name finds it. Servers before 2016 have no policies.
IF OBJECT_ID(N'sys.security_predicates') IS NOT NULL
SELECT OBJECT_SCHEMA_NAME(f.target_object_id), OBJECT_NAME(f.target_object_id),
	OBJECT_SCHEMA_NAME(OBJECT_ID(QUOTENAME(OBJECT_NAME(f.target_object_id))))
FROM sys.security_predicates f JOIN sys.security_policies y ON y.object_id = f.object_id
WHERE y.is_enabled = 1 AND f.predicate_type = 0
