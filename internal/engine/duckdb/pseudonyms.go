//go:build !noduckdb

package duckdb

import (
	"fmt"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/policy"
)

// The secret is the one row of a temporary table, which lasts as long as the
// statement's connection. A variable or a parameter would be printed in plans.
const secretTable = "temp.main." + policy.SecretName

// pseudonymOf names every function with its catalog, so that no macro gets the secret.
func pseudonymOf(column string) string {
	const join = `system.main."||"`
	return fmt.Sprintf(`%s('%s', system.main.left(system.main.sha256(%[1]s((SELECT secret FROM %[3]s), `+
		`CAST(%s AS VARCHAR))), %d))`,
		join, policy.PseudonymPrefix, secretTable, syntax.Quote(column), policy.PseudonymDigits)
}

func (c connection) keepSecret(secret string) error {
	if c.exec("CREATE TEMP TABLE "+policy.SecretName+" AS SELECT "+syntax.Literal(secret)+" AS secret") != nil {
		return fault.New(fault.DB, "DuckDB could not be prepared for pseudonyms") // its own words may quote the text
	}
	return nil
}

func (t tableRef) isSecret() bool {
	return strings.Contains(strings.ToLower(strings.Join(t.path, ".")), policy.SecretName)
}

// isPseudonym reports whether an expression reads the secret. The policy lets
// only its own substitutes do that.
func isPseudonym(expression node) bool {
	inner := &tree{}
	return inner.walk(map[string]any(expression), nil) == nil && slices.ContainsFunc(inner.tables, tableRef.isSecret)
}
