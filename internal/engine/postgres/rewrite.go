package postgres

import (
	"slices"
	"strconv"
	"strings"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// statisticsFilters holds, for the catalogs that keep sample values of every
// column, the condition that leaves out those of the credential catalogs.
var statisticsFilters = map[string]string{
	"pg_stats":     `schemaname <> 'pg_catalog' OR tablename NOT IN ('pg_authid', 'pg_user_mapping', 'pg_subscription')`,
	"pg_statistic": `starelid NOT IN ('pg_catalog.pg_authid'::regclass, 'pg_catalog.pg_user_mapping'::regclass, 'pg_catalog.pg_subscription'::regclass)`,
}

// withoutCredentialSamples filters the statistics catalogs where sql reads them,
// since ANALYZE copies password hashes there. The judge has made sure that their
// names are written plainly.
func withoutCredentialSamples(sql string) (string, error) {
	if !strings.Contains(strings.ToLower(sql), "pg_stat") {
		return sql, nil
	}
	tokens, err := syntax.Scan(sql)
	if err != nil {
		return "", err
	}
	found, err := inspect(guard.Statement{Text: sql, Tokens: tokens})
	if err != nil {
		return "", err
	}
	slices.SortFunc(found.tables, func(a, b tableUse) int { return b.offset - a.offset })
	for _, table := range found.tables {
		if _, last := table.span(tokens); table.isStatistics() {
			end, alias := tokens[last].End(), ""
			if !table.aliased {
				alias = " " + table.name
			}
			sql = sql[:table.offset] + "(SELECT * FROM " + sql[table.offset:end] + " WHERE " + statisticsFilters[table.name] + ")" + alias + sql[end:]
		}
	}
	return sql, nil
}

// tableUse is a table in FROM, as the parser saw it.
type tableUse struct {
	schema, name string
	offset       int
	aliased      bool
}

func (t tableUse) isStatistics() bool {
	return statisticsFilters[t.name] != "" && (t.schema == "" || t.schema == "pg_catalog")
}

// span returns the indexes of the first and the last token of the name.
func (t tableUse) span(tokens sqlscan.Tokens) (first, last int) {
	first, _ = slices.BinarySearchFunc(tokens, t.offset, func(token sqlscan.Token, offset int) int { return token.Start - offset })
	for last = first; tokens.At(last + 1).Is("."); {
		last += 2
	}
	return first, last
}

// argumentsOf writes a JSON array as PostgreSQL's own where the text wants one:
// in ANY($1) or ALL($1), or cast as $1::type[].
func argumentsOf(statement guard.Statement) []sqlscan.Arg {
	args, tokens := slices.Clone(statement.Args), statement.Tokens
	for i, token := range tokens {
		if token.Text[0] != '$' {
			continue
		}
		n, err := strconv.Atoi(token.Text[1:])
		wanted := tokens.At(i-1).Is("(") && tokens.At(i-2).Is("ANY", "ALL", "SOME") || tokens.Match(i+1, ":", ":") && tokens.At(i+4).Is("[")
		if err != nil || n < 1 || n > len(args) || !wanted {
			continue
		}
		elements, isArray, err := args[n-1].Items()
		if err != nil || !isArray {
			continue
		}
		args[n-1] = sqlscan.Arg{Kind: sqlscan.StringArg, Text: arrayText(elements)}
	}
	return args
}
