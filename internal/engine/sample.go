package engine

import (
	"fmt"
	"strings"

	"readgate/internal/catalog"
)

// Sample asks for some rows of a table.
type Sample struct {
	Table   catalog.Summary
	Columns []string // all of them if empty
	Rows    int

	// OrderBy, if set, puts the highest values of that column first.
	OrderBy string
	// Window, if positive, says that no index gives that order, so only this
	// many rows may be sorted: those with the highest WindowBy, if that is set.
	Window   int
	WindowBy string
	// SkipNulls leaves out rows without OrderBy, which some indexes put first.
	SkipNulls bool

	// Percent, if positive, is the share of the table that would give about
	// Rows rows. An engine that can draw those at random, cheaply, should.
	Percent float64
}

// Sample implements [Language].
func (l SQL) Sample(s Sample) (text string, random bool) {
	first := l.First
	if first == nil {
		first = func(list, rest string, n int) string { return fmt.Sprintf("SELECT %s %s LIMIT %d", list, rest, n) }
	}
	list := "*"
	if len(s.Columns) > 0 {
		quoted := make([]string, len(s.Columns))
		for i, column := range s.Columns {
			quoted[i] = l.Dialect.Quote(column)
		}
		list = strings.Join(quoted, ", ")
	}
	rest := "FROM " + l.Dialect.Qualify(s.Table.Schema, s.Table.Name)
	order := l.Dialect.Quote(s.OrderBy)
	switch {
	case s.OrderBy == "":
		if random = s.Percent > 0 && l.Spread != nil; random {
			rest += " " + l.Spread(s.Percent)
		}
	case s.Window > 0:
		if s.WindowBy != "" {
			rest += " ORDER BY " + l.Dialect.Quote(s.WindowBy) + " DESC"
		}
		rest = fmt.Sprintf("FROM (%s) recent ORDER BY CASE WHEN %s IS NULL THEN 1 ELSE 0 END, %[2]s DESC",
			first("*", rest, s.Window), order)
	case s.SkipNulls:
		rest += fmt.Sprintf(" WHERE %s IS NOT NULL ORDER BY %[1]s DESC", order)
	default:
		rest += " ORDER BY " + order + " DESC"
	}
	return first(list, rest, s.Rows), random
}
