// Package policy keeps masked columns and hidden tables from the model.
//
// It masks at the source: each reference to a table with a masked column is
// replaced by a subquery that has the mask in that column's place. Nothing in
// the query around it can then see the real value. What could reach the value
// by another way is refused.
//
// A pseudonymized column counts as masked everywhere. It differs only in what
// stands in its place, and only on an engine that supplies the SQL for that.
package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/fault"
)

// Mask is what a masked column reads as, where its type can hold text.
const Mask = "***"

// Rules is a connection's policy. A nil *Rules masks and hides nothing.
type Rules struct{ spec Spec }

// Spec is a policy as plain data.
type Spec struct {
	Mask, Pseudonymize, Hide []string
	Key                      Key // needed with Pseudonymize
}

// runTogether fits what YAML makes of a list whose dashes, commas or indents are wrong.
var runTogether = regexp.MustCompile(`^-|\s-|[;\n]|\.[^.]*\s[^.]*\..*`)

// New is [Spec.Rules] for a policy without pseudonyms.
func New(mask, hide []string) (*Rules, error) { return Spec{Mask: mask, Hide: hide}.Rules() }

// Rules checks the patterns. It returns nil if there are none.
func (s Spec) Rules() (*Rules, error) {
	patterns := slices.Concat(s.Mask, s.Pseudonymize, s.Hide)
	if len(patterns) == 0 {
		return nil, nil
	}
	for i, pattern := range patterns {
		parts := strings.Split(pattern, ".")
		list := "mask"
		if i >= len(s.Mask) {
			list = "pseudonymize"
		}
		switch {
		case slices.Contains(parts, "") || strings.ContainsAny(pattern, "\"`"):
			return nil, fmt.Errorf("policy: %q has an empty or quoted part; write names bare, as people.email", pattern)
		case runTogether.MatchString(pattern):
			return nil, fmt.Errorf("policy: %q looks like list items run together; start each on its own line "+
				"with \"- \" at one indent, and write * for a space in a name", pattern)
		case i < len(patterns)-len(s.Hide) && len(parts) < 2:
			return nil, fmt.Errorf(`policy.%s: %q names no table; write table.%[2]s, or "*.%[2]s" for every table`,
				list, pattern)
		}
	}
	if len(s.Pseudonymize) > 0 && s.Key == "" {
		return nil, errors.New("policy.pseudonymize needs a key")
	}
	return &Rules{s}, nil
}

// Spec returns what the rules were made from.
func (r *Rules) Spec() Spec {
	if r == nil {
		return Spec{}
	}
	return r.spec
}

// Key returns the key for pseudonyms, which is empty if there are none.
func (r *Rules) Key() Key { return r.Spec().Key }

// columnPatterns returns the patterns for masks and for pseudonyms.
func (r *Rules) columnPatterns() []string { return slices.Concat(r.Spec().Mask, r.Spec().Pseudonymize) }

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

// Masking reports whether any column is masked or pseudonymized.
func (r *Rules) Masking() bool { return len(r.Spec().Mask) > 0 || r.Pseudonymizing() }

// Pseudonymizing reports whether any column is pseudonymized.
func (r *Rules) Pseudonymizing() bool { return len(r.Spec().Pseudonymize) > 0 }

// Hiding reports whether any table is hidden.
func (r *Rules) Hiding() bool { return r != nil && len(r.spec.Hide) > 0 }

// ColumnPatterns returns the patterns for the masked columns of a table. For a
// collection they are dotted paths.
func (r *Rules) ColumnPatterns(schema, table string) (patterns []string) {
	for _, pattern := range r.columnPatterns() {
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

// Hides reports whether the table is hidden.
func (r *Rules) Hides(schema, table string) bool {
	return r != nil && slices.ContainsFunc(r.spec.Hide, func(pattern string) bool {
		return slices.ContainsFunc(append(after(pattern, schema), pattern), func(p string) bool { return Match(p, table) })
	})
}

// HidesSchema reports whether the whole schema is hidden.
func (r *Rules) HidesSchema(schema string) bool {
	return r != nil && slices.ContainsFunc(r.spec.Hide, func(pattern string) bool {
		return slices.Contains(after(pattern, schema), "*")
	})
}

// Each returns every pattern with the rules that hold it alone.
func (r *Rules) Each(yield func(pattern string, alone *Rules) bool) {
	spec := r.Spec()
	for i, pattern := range slices.Concat(spec.Mask, spec.Pseudonymize, spec.Hide) {
		alone := Spec{Hide: []string{pattern}}
		if i < len(spec.Mask) {
			alone = Spec{Mask: alone.Hide}
		} else if i < len(spec.Mask)+len(spec.Pseudonymize) {
			alone = Spec{Pseudonymize: alone.Hide, Key: spec.Key}
		}
		if !yield(pattern, &Rules{alone}) {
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

// MentionsAsTable reports whether a definition holds name after a word that brings
// in a table, or as a column's qualifier.
func MentionsAsTable(definition, name string) bool {
	const (
		quote     = "[\"'`\\[\\]]?"
		keyword   = `\b(?:references|from|join|table|of|like|to|into|update|inherits\s*\([^)]*)[\s(]*`
		qualifier = `(?:[^\s(),]+\.)?`
	)
	name = quote + regexp.QuoteMeta(name) + quote
	use, err := regexp.Compile(`(?i)` + keyword + qualifier + name + `(?:$|[^\pL\d_])|[^\pL\d_]` + name + `\.`)
	return err != nil || use.MatchString(definition)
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
	return blame(name, Refuse("the function "+name+" could read protected data",
		"Write the query without it. If it reads no protected table, the operator can list it in allow_functions."))
}

// RefuseRoute is the error for a catalog, a view or a form of statement that
// could show what is masked or hidden.
func RefuseRoute(name string) error {
	return Refuse(name+" could show protected data",
		"Select from the base tables, and use list_tables, describe_table or search_schema for structure.")
}
