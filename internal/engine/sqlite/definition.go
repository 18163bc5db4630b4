package sqlite

import (
	"strings"

	"readgate/internal/catalog"
)

// SQLite keeps checks, generated columns and index expressions only in the
// text of the CREATE statement.

type tableDefinition struct {
	checks      []catalog.Check
	constraints []catalog.Constraint
	generated   map[string]string // by column, in lower case
}

func parseTable(sql string) tableDefinition {
	table := tableDefinition{generated: map[string]string{}}
	tokens, _ := syntax.Scan(sql) // SQLite has accepted it
	if !tokens.Match(0, "CREATE", "TABLE") {
		return table
	}
	items, _ := tokens.FirstList()
	for _, item := range items {
		for i, token := range item {
			inside := func() string { return item[i+2 : item.Closing(i+1)].Within(sql) }
			switch {
			case token.Depth != 1:
			case token.Is("CONSTRAINT"):
				table.constraints = append(table.constraints, catalog.Constraint{Name: item.At(i + 1).Name()})
			case item.Match(i, "AS", "("):
				table.generated[item[0].Lower()] = inside()
			case item.Match(i, "CHECK", "(") && item.At(i-2).Is("CONSTRAINT"):
				table.checks = append(table.checks, catalog.Check{Name: item[i-1].Name(), SQL: inside()})
			case item.Match(i, "CHECK", "("):
				table.checks = append(table.checks, catalog.Check{SQL: inside()})
			}
		}
	}
	return table
}

// withExpressions fills in an index's expressions and predicate.
func withExpressions(index catalog.Index, sql string) catalog.Index {
	tokens, _ := syntax.Scan(sql) // SQLite has accepted it
	items, rest := tokens.FirstList()
	for i, item := range items {
		if i < len(index.Columns) && index.Columns[i] == "" {
			index.Columns[i] = item.Within(sql)
		}
	}
	if rest.At(0).Is("WHERE") {
		index.Predicate = rest[1:].Within(sql)
	}
	return index
}

// virtualSource returns the module of a virtual table, and the table from
// which a full-text index takes its content, if any.
func virtualSource(sql string) (module, content string) {
	tokens, _ := syntax.Scan(sql) // SQLite has accepted it
	items, _ := tokens.FirstList()
	for _, item := range items {
		// FTS5 takes any prefix of an option's name.
		if option := "content"; item.At(1).Is("=") && strings.HasPrefix(option, item[0].Lower()) {
			content = item.At(2).Name()
		}
	}
	return tokens.After("USING").At(0).Lower(), content
}
