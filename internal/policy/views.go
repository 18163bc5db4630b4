package policy

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// clearView refuses a view unless its rows depend on nothing that is withheld.
// Views lists those being expanded, outermost first, and ends with this one.
func (p *protector) clearView(ctx context.Context, view Relation, written string, views []Name) error {
	definition, err := p.syntax.Scan(view.Definition)
	if err != nil || len(views) > maxViewDepth {
		return RefuseRoute(written)
	}
	references, err := p.references(ctx, view.Definition, definition, views)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return refuseView(written, err)
	}
	for _, ref := range references {
		if column := p.withheldColumnRead(definition, ref); column != "" {
			name := ref.relation.Name + "." + column
			return refuseView(written, blame(name, Refuse("it may read "+name+", which is protected",
				"Select from the base tables; get_table_ddl shows the view's query.")))
		}
	}
	return nil
}

// refuseView passes on a cause that blames a column or a function. Any other is
// dropped, since it may name a hidden table.
func refuseView(written string, cause error) error {
	failure := fault.From(cause)
	if failure.Code != fault.Policy || failure.Name == "" {
		return RefuseRoute(written)
	}
	return blame(failure.Name, Refuse(written+" is not available: "+failure.Reason, failure.Hint))
}

// blame notes in a refusal the column or the function that is at fault.
func blame(name string, refusal error) error {
	return fault.From(refusal).Because(fault.Unclassified, name)
}

// withheldColumnRead returns a withheld column that a view may read through the
// reference, or "" if it certainly reads none.
func (p *protector) withheldColumnRead(tokens sqlscan.Tokens, ref reference) string {
	var withheld []string
	for i, column := range ref.relation.Columns {
		if ref.treatments[i] != Shown {
			withheld = append(withheld, column.Name)
		}
	}
	alias, aliased, modifiers, err := p.tail(tokens, ref)
	if !p.TracesViews || err != nil || modifiers != nil || !alias.IsName() || readsUnnamedColumns(tokens) {
		return withheld[0]
	}
	roleOf := roles(tokens, p.TablesInCalls)
	isOwn := func(t sqlscan.Token) bool { // MySQL and SQLite may also take the table's name for an aliased one
		return strings.EqualFold(t.Name(), alias.Name()) || strings.EqualFold(t.Name(), ref.relation.Name)
	}
	isColumn := func(t sqlscan.Token) bool {
		return slices.ContainsFunc(
			ref.relation.Columns,
			func(c Column) bool { return strings.EqualFold(c.Name, t.Name()) },
		)
	}
	for i, token := range tokens {
		before, next := tokens.At(i-1), tokens.At(i+1)
		named := slices.IndexFunc(withheld, func(name string) bool { return strings.EqualFold(name, token.Name()) })
		switch {
		case !token.IsName() && (token.Kind != sqlscan.String || !p.syntax.LooseQuotes):
		case aliased && token.Start == alias.Start:
			if next.Is("(") { // its columns get other names
				return withheld[0]
			}
		case before.Is("AS") && !next.Is(".", "("), ref.first <= i && i < ref.last:
		case roleOf[i] == table && strings.EqualFold(token.Name(), ref.relation.Name) && !next.Is("."):
			if named >= 0 && hasFromInCall(tokens, roleOf) { // it may be the column of that name
				return withheld[named]
			}
		case isOwn(token) && next.Is(".") && tokens.At(i+2).IsName() && isColumn(tokens[i+2]):
		case named >= 0 && (!before.Is(".") || isOwn(tokens.At(i-2)) || !tokens.At(i-2).IsName() || next.Is(".")):
			return withheld[named]
		case isOwn(token) && (next.Is(".") || !before.Is(".") || !isColumn(token)):
			return withheld[0] // the whole row, or a function of it
		}
	}
	return ""
}

// readsUnnamedColumns reports whether a query may take columns of any of its
// tables without naming the column or the table.
func readsUnnamedColumns(tokens sqlscan.Tokens) bool {
	roleOf := roles(tokens, false)
	for i, token := range tokens {
		before, next := tokens.At(i-1), tokens.At(i+1)
		switch {
		case token.Is("NATURAL", "PIVOT", "UNPIVOT", "MATCH_RECOGNIZE"), token.Is("COLUMNS") && next.Is("("):
			return true
		case token.Is("*") && before.Is("."):
			if !tokens.At(i - 2).IsName() {
				return true
			}
		case token.Is("*"):
			counts := tokens.Match(i-2, "count", "(") && next.Is(")")
			if !counts && !multiplies(before, next) {
				return true
			}
		case token.Is("(") && roleOf[i] == table && !next.Is("SELECT", "WITH", "VALUES"):
			// An alias of a join in brackets gives its tables' columns another qualifier.
			after := tokens.At(tokens.Closing(i) + 1)
			if after.Kind == sqlscan.String || after.IsName() && !after.Is(afterJoin...) {
				return true
			}
		}
	}
	return false
}

// hasFromInCall reports whether what follows FROM in a call, such as TRIM((a) FROM b),
// has been taken for a table.
func hasFromInCall(tokens sqlscan.Tokens, roleOf []role) bool {
	selects := map[int]bool{} // by the depth of an open bracket
	for i, token := range tokens {
		switch {
		case token.Is("("):
			selects[token.Depth+1] = false
		case token.Is("SELECT"):
			selects[token.Depth] = true
		case token.Is("FROM") && roleOf[i+1] == table && !selects[token.Depth]:
			return true
		}
	}
	return false
}

// afterJoin holds the reserved words that may follow a join in brackets.
var afterJoin = strings.Fields(`WHERE GROUP HAVING ORDER LIMIT UNION INTERSECT EXCEPT JOIN INNER LEFT RIGHT FULL CROSS
	ON USING`)

// multiplies reports whether a * between these tokens is certainly an operator.
func multiplies(before, next sqlscan.Token) bool {
	isOperand := next.IsName() || next.Kind == sqlscan.Number || next.Kind == sqlscan.String || next.Is("(", "-")
	return isOperand && !before.Is("SELECT", "DISTINCT", "ALL", ",", "(") &&
		!next.Is("FROM", "INTO", "AS", "EXCEPT", "EXCLUDE", "REPLACE", "RENAME", "APPLY", "LIKE", "ILIKE")
}
