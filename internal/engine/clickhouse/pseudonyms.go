package clickhouse

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// The secret travels as a parameter, which the server writes into the query. So
// the query may not look at its own text, and what prints it is cleaned.

// analyzerSetting is off where aliases of a query are copied into its subqueries.
const analyzerSetting = "allow_experimental_analyzer"

var (
	// plainType fits the types whose text is the same as on other engines.
	plainType = regexp.MustCompile(`^(LowCardinality\()?(Nullable\()?` +
		`(String|FixedString|Enum|U?Int|Decimal|Date|UUID|IPv[46])`)
	// hashing holds the functions of a pseudonym's expression.
	hashing = set(`concat lower hex substring SHA256 toString`)
	// introspective holds the functions that print the names of their arguments.
	introspective = set(`formatRow formatRowNoNewline dumpColumnStructure viewExplain`)
)

// makesPseudonyms is false under the old analyzer.
func (p *profile) makesPseudonyms() bool { return p.settings[analyzerSetting].Value == "1" }

// pseudonymFor returns the SQL for a column's pseudonym, or "" if its type has no plain text.
func pseudonymFor(name, typeName string) string {
	if !plainType.MatchString(typeName) {
		return ""
	}
	digest := "SHA256(concat({" + policy.SecretName + ":String}, toString(" + syntax.Quote(name) + ")))"
	return fmt.Sprintf("concat('%s', substring(lower(hex(%s)), 1, %d))",
		policy.PseudonymPrefix, digest, policy.PseudonymDigits)
}

// screenPseudonyms refuses what could change a pseudonym's expression or read it.
// An alias or a lambda is visible in subqueries, where it may take the place of the
// column or of a function.
func screenPseudonyms(tokens sqlscan.Tokens, tables []policy.Masked) error {
	tokens = tokens[explained(tokens):]
	hasLambda := false
	for i, token := range tokens {
		hasLambda = hasLambda || tokens.Match(i, "-", ">") || strings.EqualFold(nameOf(token), "lambda")
	}
	var inWith []bool // by depth
	for i, token := range tokens {
		for inWith = inWith[:min(len(inWith), token.Depth+1)]; len(inWith) <= token.Depth; {
			inWith = append(inWith, len(inWith) > 0 && inWith[len(inWith)-1])
		}
		name, before, next := strings.ToLower(nameOf(token)), tokens.At(i-1), tokens.At(i+1)
		isColumn := slices.ContainsFunc(tables, func(t policy.Masked) bool { return t.HasPseudonym(name) })
		switch {
		case token.Is("WITH"):
			inWith[token.Depth] = true
		case token.Is("SELECT") && (before.Is("(") || endsWith(tokens, i)):
			inWith[token.Depth] = false
		case token.Is("EXPLAIN") && before.Is("("):
			return policy.RefuseRoute("EXPLAIN in a subquery")
		case !token.IsName():
		case introspective[name]:
			return policy.RefuseFunction(name)
		case hasLambda && hashing[name] && !next.Is("("),
			isColumn && inWith[token.Depth] && (before.Is("AS") || tokens.Match(i+1, "AS", "(")):
			return policy.Refuse("the alias "+name+" could change how a pseudonym is made", "Choose another alias.")
		}
	}
	return nil
}

// endsWith reports whether the SELECT at tokens[i] certainly follows the last item
// of a WITH, and is not a name inside it.
func endsWith(tokens sqlscan.Tokens, i int) bool {
	before := tokens.At(i - 1)
	return before.Is(")") || before.IsName() && !before.Is("AS") && tokens.At(i-2).Is("AS") && !tokens.At(i-3).Is(".")
}

// parametersFor returns the parameters of a statement that may need the secret.
func parametersFor(statement guard.Statement, secret string) map[string]string {
	parameters := parametersOf(statement)
	if secret != "" {
		parameters[policy.SecretName] = secret
	}
	return parameters
}

// concealing cleans the names of the columns, and with isPlan the rows too.
type concealing struct {
	engine.Sink
	isPlan bool
}

func (c concealing) Columns(columns []engine.Column) {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Name = engine.WithoutSecret(columns[i].Name)
	}
	c.Sink.Columns(columns)
}

func (c concealing) Row(row []value.Value) error {
	for i := 0; c.isPlan && i < len(row); i++ {
		if row[i].Kind() == value.KindText {
			row[i] = value.Text(engine.WithoutSecret(row[i].Raw()))
		} else if row[i].Kind() == value.KindBinary { // a plan that is not UTF-8
			row[i] = value.Text(policy.Mask)
		}
	}
	return c.Sink.Row(row)
}
