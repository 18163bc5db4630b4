package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/outline"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// Lookup asks for stored values of one column, to explain an empty result.
type Lookup struct {
	Table  catalog.Summary
	Column string
	// Operands, if any, keep the values that match one of them by the database's
	// own comparison. Otherwise it asks for all that are not NULL.
	Operands []outline.Operand
	Operator outline.Operator
	// Window, if positive, is how many of the table's rows may be read. It is 0
	// where an index serves the operands.
	Window int
	Rows   int
}

// Lookup implements [Language].
func (l SQL) Lookup(lookup Lookup) Input {
	column := l.Dialect.Quote(lookup.Column)
	rest := "FROM " + l.table(lookup.Table)
	if lookup.Window > 0 {
		rest = "FROM (" + l.first(column, rest, lookup.Window) + ") probed"
	}
	tests, args := []string{column + " IS NOT NULL"}, []sqlscan.Arg{}
	for i, operand := range lookup.Operands {
		tests = append(tests[:i], fmt.Sprintf("%s %s :p%d", column, lookup.Operator, i))
		args = append(args, operand.Arg)
	}
	rest += " WHERE " + strings.Join(tests, " OR ")
	return Input{SQL: l.first(column, rest, lookup.Rows), Params: sqlscan.Params(args)}
}

// Outline implements [Language].
func (l SQL) Outline(syntax *sqlscan.Dialect, input Input) outline.Outline {
	syntax = cmp.Or(syntax, l.Dialect)
	_, tokens, err := syntax.Statement(input.SQL)
	if tokens.At(0).Is("CREATE") {
		tokens = tokens[1+slices.IndexFunc(tokens, func(t sqlscan.Token) bool { return t.Is("AS") && t.Depth == 0 }):]
	}
	if err != nil {
		return outline.Outline{}
	}
	args, _ := sqlscan.ParseArgs(input.Params) // the guard has accepted them
	return outline.SQL(syntax, tokens, args)
}

var (
	binaryType = regexp.MustCompile(`(?i)blob|binary|bytea|\braw\b|^image$`)
	// PrintedBytes fits binary data as a result shows it.
	PrintedBytes = regexp.MustCompile(`^0x(?:[0-9a-fA-F]{2})*$`)
)

// AdviseBytes is the advice for text that stands for bytes.
const AdviseBytes = `holds bytes, and was compared with the text 0x…. Pass {"$bytes": "0x…"} in params.`

// Mismatch implements [Language].
func (l SQL) Mismatch(column catalog.Column, use outline.Use) string {
	for _, operand := range use.Operands {
		if operand.Kind == sqlscan.StringArg && PrintedBytes.MatchString(operand.Text) &&
			binaryType.MatchString(column.Type) {
			return AdviseBytes
		}
		if l.Unequal != nil && use.Operator == outline.Equals && l.Unequal(column, operand) != "" {
			return l.Unequal(column, operand)
		}
	}
	return ""
}

// EachValue is the sink of a [Lookup]. It returns whether more values are wanted.
type EachValue func(value.Value) bool

// Columns implements [Sink].
func (EachValue) Columns([]Column) {}

// Row implements [Sink].
func (visit EachValue) Row(row []value.Value) error {
	if len(row) > 0 && !visit(row[0]) {
		return ErrEnough
	}
	return nil
}
