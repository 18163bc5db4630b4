// Package policy keeps masked columns and hidden tables from the model.
//
// It masks at the source: each reference to a table with a masked column is
// replaced by a subquery that has the mask in that column's place. Nothing in
// the query around it can then see the real value. What could reach the value
// by another way is refused.
package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/fault"
)

// Mask is what a masked column reads as, where its type can hold text.
const Mask = "***"

// Rules is a connection's policy. A nil *Rules masks and hides nothing.
type Rules struct{ mask, hide []string }

// runTogether fits what YAML makes of a list whose dashes, commas or indents are wrong.
var runTogether = regexp.MustCompile(`^-|\s-|[;\n]|\.[^.]*\s[^.]*\..*`)

// New checks the patterns. It returns nil if there are none.
func New(mask, hide []string) (*Rules, error) {
	var rules *Rules
	for i, pattern := range slices.Concat(mask, hide) {
		parts := strings.Split(pattern, ".")
		switch {
		case slices.Contains(parts, "") || strings.ContainsAny(pattern, "\"`"):
			return nil, fmt.Errorf("policy: %q has an empty or quoted part; write names bare, as people.email", pattern)
		case runTogether.MatchString(pattern):
			return nil, fmt.Errorf("policy: %q looks like list items run together; start each on its own line with \"- \" at one indent, and write * for a space in a name", pattern)
		case i < len(mask) && len(parts) < 2:
			return nil, fmt.Errorf("policy.mask: %q names no table; write table.%[2]s, or \"*.%[2]s\" for every table", pattern, pattern)
		}
		rules = &Rules{mask, hide}
	}
	return rules, nil
}

// Match reports whether name fits a pattern in which * stands for any run of
// characters. Letter case is ignored.
func Match(pattern, name string) bool {
	pieces := strings.Split(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(name), pieces[0])
	if len(pieces) == 1 {
		return ok && rest == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if !ok {
			break
		}
		_, rest, ok = strings.Cut(rest, piece)
	}
	return ok && strings.HasSuffix(rest, pieces[len(pieces)-1])
}

// after returns what is left of pattern once a part that fits name is taken
// from its front. A name may hold dots itself, so each dot is tried.
func after(pattern, name string) (rests []string) {
	for i := range len(pattern) {
		if pattern[i] == '.' && Match(pattern[:i], name) {
			rests = append(rests, pattern[i+1:])
		}
	}
	return rests
}

// Masking reports whether any column is masked.
func (r *Rules) Masking() bool { return r != nil && len(r.mask) > 0 }

// Hiding reports whether any table is hidden.
func (r *Rules) Hiding() bool { return r != nil && len(r.hide) > 0 }

// ColumnPatterns returns the patterns for the masked columns of a table. For a
// collection they are dotted paths.
func (r *Rules) ColumnPatterns(schema, table string) (patterns []string) {
	if r == nil {
		return nil
	}
	for _, pattern := range r.mask {
		for _, unqualified := range append(after(pattern, schema), pattern) {
			patterns = append(patterns, after(unqualified, table)...)
		}
	}
	return patterns
}

// Masks reports whether a pattern names the column, or a path above it.
func (r *Rules) Masks(schema, table, column string) bool {
	return r.For(Name{schema, table}).Masks(column)
}

// TableRules holds the patterns for the masked columns of one table.
type TableRules []string

// For returns the rules for a table. Further names are those of the tables that
// share its rows, such as its partitions: a mask on one holds for all.
func (r *Rules) For(family ...Name) (patterns TableRules) {
	for _, name := range family {
		patterns = append(patterns, r.ColumnPatterns(name.Schema, name.Table)...)
	}
	return patterns
}

// Masks reports whether a pattern names the column, or a path above it.
func (t TableRules) Masks(column string) bool {
	return slices.ContainsFunc(t, func(pattern string) bool {
		return Match(pattern, column) || Match(pattern+".*", column)
	})
}

// Masked reports for each column whether it is masked, or computed from one
// that is. It returns nil if none is.
func (t TableRules) Masked(columns []Column) []bool {
	masked := make([]bool, len(columns))
	var sources []string // masked, and not yet followed into the expressions
	for i, column := range columns {
		if t.Masks(column.Name) {
			masked[i], sources = true, append(sources, column.Name)
		}
	}
	if sources == nil {
		return nil
	}
	for ; len(sources) > 0; sources = sources[1:] {
		// A name with a quote in it is spelt differently in an expression.
		unrecognisable := strings.ContainsAny(sources[0], "\"'`]\\")
		for i, column := range columns {
			if !masked[i] && column.Expression != "" && (unrecognisable || Mentions(column.Expression, sources[0])) {
				masked[i], sources = true, append(sources, column.Name)
			}
		}
	}
	return masked
}

// Hides reports whether the table is hidden.
func (r *Rules) Hides(schema, table string) bool {
	return r != nil && slices.ContainsFunc(r.hide, func(pattern string) bool {
		return slices.ContainsFunc(append(after(pattern, schema), pattern), func(p string) bool { return Match(p, table) })
	})
}

// HidesSchema reports whether the whole schema is hidden.
func (r *Rules) HidesSchema(schema string) bool {
	return r != nil && slices.ContainsFunc(r.hide, func(pattern string) bool {
		return slices.Contains(after(pattern, schema), "*")
	})
}

// Each returns every pattern with the rules that hold it alone.
func (r *Rules) Each(yield func(pattern string, alone *Rules) bool) {
	if r == nil {
		return
	}
	for i, pattern := range slices.Concat(r.mask, r.hide) {
		alone := &Rules{mask: []string{pattern}}
		if i >= len(r.mask) {
			alone = &Rules{hide: alone.mask}
		}
		if !yield(pattern, alone) {
			return
		}
	}
}

// Mentions reports whether text holds name as a whole word, in any case.
func Mentions(text, name string) bool {
	if !strings.Contains(strings.ToLower(text), strings.ToLower(name)) {
		return false
	}
	word, err := regexp.Compile(`(?i)(?:^|[^\pL\d_])` + regexp.QuoteMeta(name) + `(?:$|[^\pL\d_])`)
	return err != nil || word.MatchString(text)
}

// Refuse returns a policy error.
func Refuse(reason, hint string) error {
	return fault.New(fault.Policy, "%s", reason).WithHint("%s", hint)
}

// RefuseHidden is the error for a query that names a hidden table.
func RefuseHidden(name string) error {
	return Refuse(name+" is not available", "Use the tables that list_tables shows.")
}

// RefuseFunction is the error for a function that might read what is masked.
func RefuseFunction(name string) error {
	return Refuse("the function "+name+" could read protected data",
		"Write the query without it. If it reads no protected table, the operator can list it in allow_functions.")
}

// RefuseRoute is the error for a catalog, a view or a form of statement that
// could show what is masked or hidden.
func RefuseRoute(name string) error {
	return Refuse(name+" could show protected data",
		"Select from the base tables, and use list_tables, describe_table or search_schema for structure.")
}
