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
var recencyNames = strings.Fields(
	"createdat created createdon createddate insertedat updatedat modifiedat timestamp ts",
)

// Types, as whole words, and not as part of an array or a range.
const (
	timeTypes   = `(?:small)?date(?:time(?:offset)?)?|timestamp(?:tz|_\w+)?`
	numberTypes = `u?(?:tiny|small|medium|big|huge)?int(?:eger)?|(?:small|big)?serial|number|numeric|decimal`
	otherTypes  = `n?(?:var)?char(?:acter)?|text|string|real|float|double`
)

var (
	timeType     = typePattern(timeTypes)
	growingType  = typePattern(timeTypes + "|" + numberTypes) // of keys that tend to rise with time
	sortableType = typePattern(timeTypes + "|" + numberTypes + "|" + otherTypes + "|$")

	timeName = regexp.MustCompile(`(?i)(?:date|time|_at)$`)
	// notRecency fits dates that do not tell when a row was written.
	notRecency = regexp.MustCompile(`(?i)birth|dob|death|expir|due|until|(?:^|_)(?:end|to)(?:_|$)|delet|cancel|return`)
)

func typePattern(names string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:(?:Nullable|LowCardinality)\()*(?:` + names + `)(?:\d*\b[^[]*)?$`)
}

// newest plans a sample of n rows, newest first where the table tells age.
// The note says what the order leaves uncertain, if there are more rows.
func newest(table *catalog.Table, n int) (sample engine.Sample, note string) {
	sample = engine.Sample{Table: table.Summary, Rows: n}
	usable := slices.DeleteFunc(slices.Clone(table.Columns), func(c catalog.Column) bool {
		return c.Masked || c.Unreadable != ""
	})
	key := ""
	for _, column := range usable {
		isKey := len(table.PrimaryKey) == 1 && table.PrimaryKey[0] == column.Name
		if isKey && (table.Inferred || growingType.MatchString(column.Type)) {
			key = column.Name
		}
	}
	column, found := recencyColumn(usable, key == "" && table.Type != catalog.TypeView)
	large := table.RowEstimate != nil && *table.RowEstimate > sortWindow
	switch {
	case table.Inferred: // no other column is sure to be in every row
		sample.OrderBy = key
	case found && table.IsIndexed(column.Name) && (large || !column.Nullable):
		sample.OrderBy, sample.SkipNulls = column.Name, column.Nullable
	case !found, large:
		sample.OrderBy = key
	default:
		sample.OrderBy, sample.Window, sample.WindowBy = column.Name, sortWindow, key
		if table.RowEstimate == nil && key == "" {
			note = fmt.Sprintf("Only the first %d rows were sorted, if there are more.", sortWindow)
		}
	}
	if sample.OrderBy == "" {
		note = "These rows are in no order, and may be the oldest."
	}
	return sample, note
}

// recencyColumn finds a column by its name or, with anyDate, the first date that may tell age.
func recencyColumn(columns []catalog.Column, anyDate bool) (catalog.Column, bool) {
	for _, name := range recencyNames {
		for _, column := range columns {
			if strings.EqualFold(strings.ReplaceAll(column.Name, "_", ""), name) &&
				sortableType.MatchString(column.Type) {
				return column, true
			}
		}
	}
	for _, column := range columns {
		isDate := timeType.MatchString(column.Type) ||
			timeName.MatchString(column.Name) && slices.Contains([]string{"", "TEXT"}, strings.ToUpper(column.Type))
		if anyDate && isDate && !notRecency.MatchString(column.Name) {
			return column, true
		}
	}
	return catalog.Column{}, false
}
