package policy

import (
	"regexp"
	"slices"
	"strings"
)

// Treatment is what a column reads as.
type Treatment uint8

// The treatments. An engine that has no pseudonym for a column masks it.
const (
	Shown Treatment = iota
	AsPseudonym
	AsMask
)

// Withheld returns the treatment of each column of a table, or nil if
// all are shown. Family has the table's name, and those of the tables that share
// its rows.
//
// Where rules disagree, the mask wins. So one more pattern never shows more.
func (r *Rules) Withheld(columns []Column, family ...Name) []Treatment {
	named := r.For(family...)
	if named == nil {
		return nil
	}
	masks, paths := (&Rules{spec: Spec{Mask: r.spec.Mask}}).For(family...), r.paths(family)
	treatments := make([]Treatment, len(columns))
	var sources []int // withheld, and not yet followed into the expressions
	for i, column := range columns {
		switch {
		case masks.Masks(column.Name), paths.pointInto(column):
			treatments[i], sources = AsMask, append(sources, i)
		case named.Masks(column.Name):
			treatments[i], sources = AsPseudonym, append(sources, i)
		}
	}
	if sources == nil {
		return nil
	}
	for ; len(sources) > 0; sources = sources[1:] {
		source := columns[sources[0]].Name
		// A name with a quote in it is spelt differently in an expression.
		unrecognisable := strings.ContainsAny(source, "\"'`]\\")
		for i, column := range columns {
			mayBeComputed := treatments[i] != AsMask && i != sources[0] && column.Expression != ""
			if mayBeComputed && (unrecognisable || Mentions(column.Expression, source)) {
				treatments[i], sources = AsMask, append(sources, i)
			}
		}
	}
	return treatments
}

// paths is [Rules.For] without one reading: schema.*.column is not also taken
// for a path into every column of a table that is named like the schema.
func (r *Rules) paths(family []Name) (patterns TableRules) {
	for _, pattern := range r.columnPatterns() {
		for _, name := range family {
			qualified := after(pattern, name.Schema)
			for _, rest := range qualified {
				patterns = append(patterns, after(rest, name.Table)...)
			}
			for _, rest := range after(pattern, name.Table) {
				if !strings.HasPrefix(rest, "*.") || !slices.Contains(qualified, rest) {
					patterns = append(patterns, rest)
				}
			}
		}
	}
	return patterns
}

// flatType fits the types that have no fields. Text is not among them, since it may hold JSON.
var flatType = regexp.MustCompile(`(?i)^((tiny|small|medium|big|huge|u)?int(eger|\d*)|numeric|number|decimal|` +
	`float\d*|double|real|bool(ean)?|date|(date)?time(stamp)?(tz)?|uuid)\b`)

// pointInto reports whether a pattern names a path inside the column.
func (t TableRules) pointInto(column Column) bool {
	return slices.ContainsFunc(t, func(pattern string) bool {
		return after(pattern, column.Name) != nil && !column.IsPath && !flatType.MatchString(column.Type)
	})
}
