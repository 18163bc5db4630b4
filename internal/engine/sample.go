package engine

import (
	"cmp"
	"fmt"
	"slices"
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

	// Share, if positive, is the part of the table, from 0 to 1, to draw at random.
	Share float64
	// Blocks says that the table is too large to scan, so rows may be drawn a
	// block at a time. An engine that cannot gives the first rows.
	Blocks bool
	// First asks for the first rows, where an engine would otherwise draw at random.
	First bool
	// Count asks for one number: the table's rows, as far as Rows.
	Count bool
}

func (l SQL) first(list, rest string, n int) string {
	if l.First != nil {
		return l.First(list, rest, n)
	}
	return fmt.Sprintf("SELECT %s %s LIMIT %d", list, rest, n)
}

func (l SQL) table(table catalog.Summary) string {
	name := l.Dialect.Qualify(table.Schema, table.Name)
	if table.Database != "" {
		return l.Dialect.Quote(table.Database) + "." + name
	}
	return name
}

func (l SQL) list(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = l.Dialect.Quote(column)
	}
	return cmp.Or(strings.Join(quoted, ", "), "*")
}

// Sample implements [Language].
func (l SQL) Sample(s Sample) (text string, random bool) {
	rest, order := "FROM "+l.table(s.Table), l.Dialect.Quote(s.OrderBy)
	switch {
	case s.Count:
		return "SELECT count(*) AS n FROM (" + l.first("1 AS one", rest, s.Rows) + ") counted", false
	case s.Share > 0 && s.Blocks && l.Spread != nil:
		rest, random = rest+" "+l.Spread(100*s.Share), true
	case s.Share > 0 && !s.Blocks && l.Chance != nil:
		rest, random = rest+" WHERE "+l.Chance(s.Share), true
	case s.OrderBy == "":
	case s.Window > 0:
		inner := s.Columns
		if len(inner) > 0 && !slices.Contains(inner, s.OrderBy) {
			inner = append(slices.Clip(inner), s.OrderBy)
		}
		if s.WindowBy != "" {
			rest += " ORDER BY " + l.Dialect.Quote(s.WindowBy) + " DESC"
		}
		rest = fmt.Sprintf("FROM (%s) recent ORDER BY CASE WHEN %s IS NULL THEN 1 ELSE 0 END, %[2]s DESC",
			l.first(l.list(inner), rest, s.Window), order)
	case s.SkipNulls:
		rest += fmt.Sprintf(" WHERE %s IS NOT NULL ORDER BY %[1]s DESC", order)
	default:
		rest += " ORDER BY " + order + " DESC"
	}
	return l.first(l.list(s.Columns), rest, s.Rows), random
}
