package warn

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/outline"
	"readgate/internal/policy"
)

// Bounds on the work that one suspicious result may cause.
const (
	mostTables  = 8
	catalogTime = time.Second // for all of them
)

// checkUses looks into the uses of columns that the result makes suspicious.
func (c *checker) checkUses(ctx context.Context, masked []policy.Masked) {
	loose := c.session.Language().Traits().LooseNames
	for i, id := range c.outline.Tables {
		// A join with a table that does not exist leaves a column empty.
		if loose && (c.isBlank() || i > 0 && c.hasBlankColumn()) {
			c.describe(ctx, id)
		}
	}
	var compared []comparison
	var joinedWith *catalog.Column
	for _, use := range c.outline.Uses {
		use, shownAs := withoutResultColumn(use)
		other := joinedWith
		joinedWith = nil
		if _, isMasked := maskedAmong(use, masked); isMasked || !c.isSuspicious(use, shownAs, loose) {
			continue
		}
		table, column := c.find(ctx, use)
		if loose && use.Role == outline.Joined && column != nil && !column.Masked {
			if other == nil { // the two sides of a join follow each other
				joinedWith = column
			} else {
				use.Operands = []outline.Operand{{Type: other.Type}}
			}
		}
		switch {
		case table == nil:
		case column == nil:
			c.checkAbsent(ctx, table, use)
		case column.Masked:
		default:
			if advice := c.session.Language().Mismatch(*column, use); advice != "" {
				c.session.Warn(TypeMismatch, nameOf(table.ID, column.Name)+" "+advice)
			} else if c.isBlank() {
				compared = withComparison(compared, comparison{table, column.Name, use.Operator, use.Operands})
			}
		}
	}
	for _, comparison := range compared {
		c.checkValues(ctx, comparison)
	}
}

// withoutResultColumn takes off a last candidate that has no table. It names the
// column of the result that the use fills, which is otherwise its own.
func withoutResultColumn(use outline.Use) (_ outline.Use, shownAs string) {
	last := len(use.Candidates) - 1
	if last < 0 {
		return use, ""
	}
	shownAs = use.Candidates[last].Name
	if last > 0 && use.Candidates[last].Table.Name == "" {
		use.Candidates = use.Candidates[:last]
	}
	return use, shownAs
}

func (c *checker) isSuspicious(use outline.Use, shownAs string, looseNames bool) bool {
	switch {
	case !looseNames:
		return c.isBlank() && slices.ContainsFunc(use.Operands, mayDifferUnseen)
	case c.isBlank():
		return true
	case use.InResult && c.result.rows > 0 && c.result.lacks(shownAs):
		return true
	case use.Role == outline.Grouped, use.Role == outline.Joined:
		return c.result.hasBlankColumn()
	}
	return !use.InResult && use.Role != outline.Filtered && use.Role != outline.Sorted && c.hasBlankColumn()
}

// hasBlankColumn passes over the key of a total, which is always empty.
func (c *checker) hasBlankColumn() bool {
	for i, column := range c.result.columns {
		if !c.result.filled[i] && column.Name != c.session.Language().Traits().GroupKey {
			return true
		}
	}
	return false
}

// describe returns a table as the policy shows it, or nil.
func (c *checker) describe(ctx context.Context, id catalog.ID) *catalog.Table {
	if table, asked := c.tables[id]; asked || len(c.tables) == mostTables {
		return table
	}
	ctx, done := c.budget.catalog.spend(ctx, catalogTime)
	defer done()
	table, _, err := c.session.Table(ctx, id.Schema, id.Name)
	c.tables[id] = table
	if !c.session.Language().Traits().LooseNames {
		return table
	}
	switch {
	case fault.Is(err, fault.UnknownTable):
		c.session.Warn(UnknownName, shorten(id.Name)+" does not exist, and was read as empty. "+fault.From(err).Hint)
	case err == nil && id.Schema == "" && !c.isDefault(ctx, table.Schema):
		c.tables[id] = nil
		c.session.Warn(UnknownName, fmt.Sprintf("%s does not exist in this database, and was read as empty. "+
			"Pass database: %s has it.", shorten(id.Name), shorten(table.Schema)))
	case err == nil && table.Name != id.Name:
		c.tables[id] = nil
		c.session.Warn(UnknownName, fmt.Sprintf("%s does not exist, and was read as empty. Letter case counts: use %s.",
			shorten(id.Name), shorten(table.Name)))
	}
	return c.tables[id]
}

func (c *checker) isDefault(ctx context.Context, schema string) bool {
	names, err := c.session.Names(ctx)
	return err != nil || names.DefaultSchema == schema
}

// find returns the column that a use means. If it can mean only a column of an
// inferred table, which the sample lacks, it returns that table alone.
func (c *checker) find(ctx context.Context, use outline.Use) (*catalog.Table, *catalog.Column) {
	for _, candidate := range use.Candidates {
		table := c.describe(ctx, candidate.Table)
		if table == nil {
			continue
		}
		i := slices.IndexFunc(table.Columns, func(column catalog.Column) bool { return column.Name == candidate.Name })
		if i < 0 && !table.Inferred {
			i = slices.IndexFunc(table.Columns, func(column catalog.Column) bool {
				return strings.EqualFold(column.Name, candidate.Name)
			})
		}
		switch {
		case i >= 0:
			return table, &table.Columns[i]
		case table.Inferred && len(use.Candidates) == 1 && len(table.Columns) > 0:
			return table, nil
		}
	}
	return nil, nil
}

// checkAbsent warns of a path that no row has. The sample may have missed a rare
// one, so the rows are asked. If not all can be, or if the query allows for a
// missing field, only a near miss is warned of.
func (c *checker) checkAbsent(ctx context.Context, table *catalog.Table, use outline.Use) {
	path, names, known := use.Candidates[0].Name, columnNames(table), engine.PathsOf(table)
	folded := known.Fold(position.ReplaceAllString(path, "$1"))
	if known[known.Fold(path)] || known[folded] { // an absent key of a map, or item of an array, is no wrong name
		return
	}
	isNear := slices.ContainsFunc(names, func(name string) bool {
		return fault.Distance(folded, name) <= min(2, len(path)/2)
	})
	holdsAtMost := func(rows int) bool { return table.RowEstimate != nil && *table.RowEstimate <= int64(rows) }
	allowsAbsence := use.Role == outline.Filtered && use.Operands == nil
	if !isNear && (allowsAbsence || !holdsAtMost(lookupWindow)) {
		return
	}
	found, err := c.exists(ctx, engine.Lookup{Table: table.Summary, Column: path, Window: lookupWindow, Rows: 1})
	if found || err != nil && (!isNear || !holdsAtMost(table.SampleSize)) {
		return
	}
	c.session.Warn(UnknownName, fmt.Sprintf("%s has no field %s, so it was taken as missing. %s",
		shorten(table.Name), shorten(path), fault.Suggest("fields", path, names)))
}

// position fits the number of an array's item in a path.
var position = regexp.MustCompile(`\.\d+(\.|$)`)

func columnNames(table *catalog.Table) []string {
	names := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		names[i] = column.Name
	}
	return names
}

// takenAsText warns of a quoted word that names no column. It spares one that a
// real column is compared with, unless it is nearly a column's name.
func (c *checker) takenAsText(ctx context.Context, word string) {
	var names []string
	for _, id := range c.outline.Tables {
		if table := c.describe(ctx, id); table != nil {
			names = append(names, columnNames(table)...)
		}
	}
	isOperand := slices.ContainsFunc(c.outline.Uses, func(use outline.Use) bool {
		return slices.ContainsFunc(use.Operands, func(operand outline.Operand) bool { return operand.Text == word }) &&
			slices.ContainsFunc(names,
				func(name string) bool { return strings.EqualFold(name, use.Candidates[0].Name) })
	})
	isNear := len(word) > 3 &&
		slices.ContainsFunc(names, func(name string) bool { return fault.Distance(word, name) <= 1 })
	if isOperand && !isNear {
		return
	}
	text := fmt.Sprintf(`"%s" names no column, so it was taken as text. Write text in single quotes.`, shorten(word))
	if names != nil {
		text += " " + fault.Suggest("columns", word, names)
	}
	c.session.Warn(UnknownName, text)
}
