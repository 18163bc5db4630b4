package engine

import (
	"cmp"
	"fmt"
	"strings"

	"readgate/internal/catalog"
)

// JoinStep joins a table's Columns to the Previous ones, of the step before it.
type JoinStep struct {
	Table             catalog.Summary
	Columns, Previous []string
}

// Join implements [Language].
func (l SQL) Join(start catalog.Summary, steps []JoinStep) string {
	l.Dialect = cmp.Or(l.Display, l.Dialect)
	sql := "FROM " + l.table(start) + " t1"
	for hop, step := range steps {
		var conditions []string
		for i := range min(len(step.Columns), len(step.Previous)) {
			conditions = append(conditions,
				fmt.Sprintf("t%d.%s = t%d.%s", hop+2, l.Quote(step.Columns[i]), hop+1, l.Quote(step.Previous[i])))
		}
		sql += fmt.Sprintf(" JOIN %s t%d ON %s", l.table(step.Table), hop+2, strings.Join(conditions, " AND "))
	}
	return sql
}
