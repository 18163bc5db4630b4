package explore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// sortWindow is the most rows that a sample sorts without an index.
const sortWindow = 100_000

// recencyNames are the columns that tell a row's age, best first, without
// case or underscores.
var recencyNames = []string{"createdat", "created", "createdon", "createddate", "insertedat", "updatedat", "modifiedat", "timestamp", "ts"}

// growingType fits the types of keys that tend to rise with time.
var growingType = regexp.MustCompile(`(?i)int(?:eger|\d*\b)|serial|num|decimal|date|time`)

// Newest plans a sample of n rows, newest first where the table tells age.
// The note says what the order leaves uncertain.
func Newest(table *catalog.Table, n int) (sample engine.Sample, note string) {
	sample = engine.Sample{Table: table.Summary, Rows: n}
	key := ""
	for _, column := range table.Columns {
		isKey := len(table.PrimaryKey) == 1 && table.PrimaryKey[0] == column.Name
		if isKey && !column.Masked && (table.Inferred || growingType.MatchString(column.Type)) {
			key = column.Name
		}
	}
	if table.Inferred { // no column is sure to be in every row
		sample.OrderBy = key
		return sample, ""
	}
	column, found := recencyColumn(table)
	large := table.RowEstimate != nil && *table.RowEstimate > sortWindow
	indexed := slices.Index(table.PrimaryKey, column.Name) == 0 ||
		slices.ContainsFunc(table.Indexes, func(index catalog.Index) bool {
			return slices.Index(index.Columns, column.Name) == 0 && index.Predicate == "" && !index.Unordered
		})
	switch {
	case found && indexed && (large || !column.Nullable):
		sample.OrderBy, sample.SkipNulls = column.Name, column.Nullable
	case !found, large:
		sample.OrderBy = key
	default:
		sample.OrderBy, sample.Window, sample.WindowBy = column.Name, sortWindow, key
		if table.RowEstimate == nil && key == "" {
			note = fmt.Sprintf("Only the first %d rows were sorted, if there are more.", sortWindow)
		}
	}
	return sample, note
}

func recencyColumn(table *catalog.Table) (catalog.Column, bool) {
	for _, name := range recencyNames {
		for _, column := range table.Columns {
			kind := strings.ToLower(column.Type)
			sortable := kind == "" || growingType.MatchString(kind) || !strings.Contains(kind, "[") &&
				slices.ContainsFunc([]string{"char", "text", "string", "real", "float", "double"}, func(s string) bool { return strings.Contains(kind, s) })
			if strings.EqualFold(strings.ReplaceAll(column.Name, "_", ""), name) && sortable && !column.Masked {
				return column, true
			}
		}
	}
	return catalog.Column{}, false
}
