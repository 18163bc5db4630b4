package mssql

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// batchFor returns an approved read as the server gets it: with the row cap,
// the default schema and the types of its parameters.
func (db *database) batchFor(read guard.Read) batch {
	statement := read.Statement()
	args, edits := bind(statement)
	if shape, err := parse(statement.Tokens); err == nil {
		edits = slices.Concat(limit(statement.Tokens, shape, read.MaxRows()), db.qualify(statement.Tokens, shape), edits)
	}
	return batch{sql: sqlscan.Apply(statement.Text, edits), args: args}
}

// limit tells the server the row cap. SET ROWCOUNT would be simpler, but it
// also applies to the statements inside functions, and so could change values.
func limit(tokens sqlscan.Tokens, shape outline, rows int) []sqlscan.Edit {
	first, end := tokens.At(shape.list), tokens[len(tokens)-1].End()
	switch {
	case shape.document: // one value, made of every row
		return nil
	case shape.compound, shape.paged:
	case !first.Is("TOP"):
		return []sqlscan.Edit{sqlscan.Insert(first.Start, fmt.Sprintf(" TOP (%d) ", rows))}
	default:
		count, after := tokens.At(shape.list+1), shape.list+2
		if count.Is("(") && tokens.At(after+1).Is(")") {
			count, after = tokens[after], after+2
		}
		if own, err := strconv.Atoi(count.Text); err == nil && !tokens.At(after).Is("PERCENT") {
			return []sqlscan.Edit{sqlscan.Replace(count.Start, count.End(), strconv.Itoa(min(own, rows)))}
		}
	}
	if shape.hinted {
		return nil
	}
	// The server plans for that many rows, and is stopped once they are read.
	return []sqlscan.Edit{sqlscan.Insert(end, fmt.Sprintf(" OPTION (FAST %d)", rows))}
}

// qualify puts default_schema before each bare name of a table. The server has
// no setting for it: a default schema belongs to the user.
func (db *database) qualify(tokens sqlscan.Tokens, shape outline) (edits []sqlscan.Edit) {
	if db.settings.DefaultSchema == "" {
		return nil
	}
	for ref := range references(tokens) {
		token := ref.tokens[0]
		if ref.table && ref.dots == 0 && (!ref.call || ref.hinted) && !isVariable(token) && !strings.HasPrefix(token.Name(), "#") &&
			!slices.Contains(shape.ctes, fold(token.Name())) {
			edits = append(edits, sqlscan.Insert(token.Start, syntax.Quote(db.settings.DefaultSchema)+"."))
		}
	}
	return edits
}

// bind returns the parameters that the statement uses. The driver writes their
// names into a declaration, so a name is only ever taken from a token.
func bind(statement guard.Statement) (args []driver.NamedValue, edits []sqlscan.Edit) {
	given := map[string]sqlscan.Arg{}
	for _, arg := range statement.Named {
		given["@"+strings.ToLower(strings.TrimPrefix(arg.Name, "@"))] = arg
	}
	for i, arg := range statement.Args {
		given["@p"+strconv.Itoa(i+1)] = arg
	}
	bound := map[string]bool{}
	for i, token := range statement.Tokens {
		if !isVariable(token) {
			continue
		}
		name := token.Lower()
		arg, isGiven := given[name]
		if isGiven && !bound[name] {
			bound[name], args = true, append(args, driver.NamedValue{Name: token.Text[1:], Ordinal: len(args) + 1, Value: parameter(arg)})
		}
		switch {
		case arg.Kind == sqlscan.DecimalArg:
			edits = append(edits, sqlscan.Replace(token.Start, token.End(), " CAST("+token.Text+" AS "+numberType(arg.Text)+")"))
		case isGiven && arg.Kind == sqlscan.NullArg && statement.Tokens.Match(i-2, "ISNULL", "("):
			// The driver declares a null as nvarchar(1), and ISNULL would cut its
			// other argument to that.
			edits = append(edits, sqlscan.Replace(token.Start, token.End(), "NULL"))
		}
	}
	return args, edits
}

// parameter gives an integer the type that the same literal would have, since
// functions such as DATEADD take no bigint.
func parameter(arg sqlscan.Arg) driver.Value {
	if n, isInt := arg.Value().(int64); isInt && n == int64(int32(n)) {
		return int32(n)
	}
	return arg.Value()
}

// numberType does the same for other numbers. The driver can only send their
// digits as text, which the server would round to the other operand's scale.
func numberType(digits string) string {
	if strings.ContainsAny(digits, "eE") {
		return "float"
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(digits, "-0"), ".")
	return fmt.Sprintf("decimal(%d, %d)", max(1, len(whole)+len(fraction)), len(fraction))
}

var declaredTypes = map[reflect.Kind]string{
	reflect.Int32: "int", reflect.Int64: "bigint", reflect.Bool: "bit", reflect.Slice: "varbinary(8000)",
}

// unbound declares the parameters as variables without values, because the
// server returns no estimated plan for a call that has parameters.
func (b batch) unbound() batch {
	var declarations strings.Builder
	for _, arg := range b.args {
		kind := cmp.Or(declaredTypes[reflect.ValueOf(arg.Value).Kind()], "nvarchar(4000)")
		fmt.Fprintf(&declarations, "DECLARE @%s %s; ", arg.Name, kind)
	}
	b.sql, b.args = declarations.String()+b.sql, nil
	return b
}
