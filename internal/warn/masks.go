package warn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/outline"
	"readgate/internal/policy"
)

// maskOn returns the policy's entry for a column, if that is masked.
func maskOn(column outline.Column, masked []policy.Masked) (policy.Masked, bool) {
	for _, table := range masked {
		sameSchema := column.Table.Schema == "" || strings.EqualFold(column.Table.Schema, table.Schema)
		if sameSchema && strings.EqualFold(column.Table.Name, table.Table) && table.Has(column.Name) {
			return table, true
		}
	}
	return policy.Masked{}, false
}

// maskedAmong returns the candidate of a use that the policy has masked.
func maskedAmong(use outline.Use, masked []policy.Masked) (outline.Column, bool) {
	for _, column := range use.Candidates {
		if _, isMasked := maskOn(column, masked); isMasked {
			return column, true
		}
	}
	return outline.Column{}, false
}

// checkMasks goes by the statement and the catalog, never by rows.
func (c *checker) checkMasks(ctx context.Context, masked []policy.Masked) {
	var warned []outline.Column
	for _, use := range c.outline.Uses {
		column, isMasked := maskedAmong(use, masked)
		if !isMasked || use.Role == outline.Shown || slices.Contains(warned, column) {
			continue
		}
		name := nameOf(column.Table, column.Name)
		switch table, _ := maskOn(column, masked); {
		case !table.HasPseudonym(column.Name):
			c.session.Warn(MaskedColumn, fmt.Sprintf("%s is masked, so a placeholder is %s, not the real values. "+
				"The result is not the true one; use another column, or tell the user.", name, use.Role))
		case c.holdsForPseudonyms(ctx, use, masked):
			continue
		default:
			c.session.Warn(MaskedColumn, fmt.Sprintf("%s is pseudonymized, so a pseudonym is %s, not the real value, "+
				"and the result may not be the true one. Only counting, grouping, and = with another pseudonym "+
				"are true; the user can get a value's pseudonym from `readgate policy pseudonym`.", name, use.Role))
		}
		warned = append(warned, column)
	}
}

// holdsForPseudonyms reports whether a use gives what it would on the real values.
func (c *checker) holdsForPseudonyms(ctx context.Context, use outline.Use, masked []policy.Masked) bool {
	isOtherValue := func(operand outline.Operand) bool { return !policy.IsPseudonym(operand.Text) }
	if use.Operator == outline.Equals && len(use.Operands) > 0 {
		return !slices.ContainsFunc(use.Operands, isOtherValue)
	}
	holds := use.Counted
	for _, other := range use.EquatedWith {
		table, isMasked := maskOn(other, masked)
		if table.HasPseudonym(other.Name) {
			holds = true
		} else if isMasked || c.mayExist(ctx, other) {
			return false
		}
	}
	return holds
}

func (c *checker) mayExist(ctx context.Context, column outline.Column) bool {
	table := c.describe(ctx, column.Table)
	named := func(own catalog.Column) bool { return strings.EqualFold(own.Name, column.Name) }
	return table == nil || slices.ContainsFunc(table.Columns, named)
}
