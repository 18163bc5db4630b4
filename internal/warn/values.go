package warn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/outline"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// Bounds on the look-ups behind one result.
const (
	lookupTime    = 500 * time.Millisecond
	lookupWindow  = 100_000 // rows that are read without an index
	mostOperands  = 20
	mostSpellings = 3
)

// budget counts the time that a checker has spent.
type budget struct{ catalog, lookups stopwatch }

type stopwatch time.Duration

// spend returns a context that ends when the stopwatch reaches limit.
func (s *stopwatch) spend(ctx context.Context, limit time.Duration) (context.Context, func()) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit-time.Duration(*s))
	return ctx, func() {
		cancel()
		*s += stopwatch(time.Since(start))
	}
}

// comparison is all that one column is compared with, in one way.
type comparison struct {
	table    *catalog.Table
	column   string
	operator outline.Operator
	operands []outline.Operand
}

// mayDifferUnseen reports whether a constant can look like a stored value, and
// yet not match it.
func mayDifferUnseen(operand outline.Operand) bool {
	return slices.Contains([]sqlscan.ArgKind{sqlscan.StringArg, sqlscan.DecimalArg, sqlscan.JSONArg}, operand.Kind)
}

// withComparison merges those of one column, so that a query which tries several
// spellings itself is not warned of the ones that miss.
func withComparison(all []comparison, next comparison) []comparison {
	if next.operator == outline.Ordered || !slices.ContainsFunc(next.operands, mayDifferUnseen) {
		return all
	}
	for i, known := range all {
		if known.table == next.table && known.column == next.column && known.operator == next.operator {
			all[i].operands = slices.Concat(known.operands, next.operands)
			return all
		}
	}
	return append(all, next)
}

// each calls visit for the values that a look-up finds, until it returns false.
func (c *checker) each(ctx context.Context, lookup engine.Lookup, visit func(value.Value) bool) error {
	if !c.session.ExplainsEmpty() {
		return errors.ErrUnsupported
	}
	ctx, done := c.budget.lookups.spend(ctx, lookupTime)
	defer done()
	return c.session.LookUp(ctx, lookup, engine.EachValue(visit))
}

func (c *checker) exists(ctx context.Context, lookup engine.Lookup) (found bool, err error) {
	err = c.each(ctx, lookup, func(value.Value) bool {
		found = true
		return false
	})
	return found, err
}

// checkValues warns if the database finds none of the operands, but holds a
// value that looks like one of them.
func (c *checker) checkValues(ctx context.Context, compared comparison) {
	if len(compared.operands) > mostOperands {
		return
	}
	lookup := engine.Lookup{
		Table: compared.table.Summary, Column: compared.column, Window: lookupWindow, Rows: 1,
		Operator: compared.operator, Operands: compared.operands,
	}
	indexed := compared.operator == outline.Equals && compared.table.IsIndexed(compared.column)
	if indexed {
		lookup.Window = 0
	}
	// The database's own comparison decides, since a collation may ignore case.
	if found, err := c.exists(ctx, lookup); found || err != nil {
		return
	}
	near := newNearMisses(compared)
	lookup.Operands, lookup.Rows = usualSpellings(compared.operands), mostSpellings
	// What a look-up found before it failed or ran out of time still counts.
	if indexed && lookup.Operands != nil {
		_ = c.each(ctx, lookup, near.add)
	}
	if near.spellings == nil {
		lookup.Operands, lookup.Window, lookup.Rows = nil, lookupWindow, lookupWindow
		_ = c.each(ctx, lookup, near.add)
	}
	name := nameOf(compared.table.ID, compared.column)
	switch {
	case near.alike.Kind() == value.KindBinary:
		c.session.Warn(TypeMismatch, name+" "+engine.AdviseBytes)
	case near.alike.Kind() != value.KindNull:
		c.session.Warn(
			TypeMismatch,
			fmt.Sprintf("%s holds a value that prints as %s, but does not equal that constant. "+
				"Cast it to the column's type, or compare with a range.", name, quote(near.alike)),
		)
	case near.spellings != nil:
		c.session.Warn(NoMatch, fmt.Sprintf("nothing in %s matches %s, but it holds %s. Use the stored spelling.",
			name, quote(value.Text(near.sought)), strings.Join(near.spellings, ", ")))
	}
}

func quote(v value.Value) string { return string(v.Cut(longestQuote).AppendJSON(nil)) }

// usualSpellings returns what an index can find beyond the window.
func usualSpellings(operands []outline.Operand) (spellings []outline.Operand) {
	for _, operand := range operands {
		if operand.Kind == sqlscan.StringArg {
			spellings = append(spellings, outline.Spellings(operand.Text)...)
		}
	}
	return spellings
}

// nearMisses gathers the stored values that look like an operand.
type nearMisses struct {
	comparison
	folded    []string // by operand
	alike     value.Value
	sought    string
	spellings []string
}

func newNearMisses(compared comparison) *nearMisses {
	n := &nearMisses{comparison: compared}
	for _, operand := range compared.operands {
		folded := value.Fold(operand.Text)
		if compared.operator != outline.Equals {
			folded = strings.ReplaceAll(folded, "%", "*")
		}
		n.folded = append(n.folded, folded)
	}
	return n
}

// add reports whether more values are wanted.
func (n *nearMisses) add(stored value.Value) bool {
	folded := ""
	if stored.Kind() == value.KindText {
		folded = value.Fold(stored.Raw())
	}
	for i, operand := range n.operands {
		switch {
		case n.operator == outline.Equals && printsAs(stored, operand):
			n.alike = stored
			return false
		case stored.Kind() != value.KindText || operand.Kind != sqlscan.StringArg:
		case folded == n.folded[i], n.operator != outline.Equals && policy.Match(n.folded[i], folded):
			n.sought = cmp.Or(n.sought, operand.Text)
			if spelling := quote(stored); !slices.Contains(n.spellings, spelling) {
				n.spellings = append(n.spellings, spelling)
			}
		}
	}
	return len(n.spellings) < mostSpellings
}

func printsAs(stored value.Value, operand outline.Operand) bool {
	switch {
	case operand.Kind == sqlscan.JSONArg:
		return value.JSON([]byte(operand.Text)) == stored
	case stored.Kind() == value.KindBinary:
		return stored.Len() == len(operand.Text) && strings.EqualFold(stored.String(), operand.Text)
	}
	return stored.Raw() == operand.Text
}
