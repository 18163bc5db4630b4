package warn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/gate"
	"readgate/internal/outline"
)

// keyLifetime spares most sums over a join the round trips for their tables' keys.
const keyLifetime = time.Minute

// keyed is a table and the keys that touch it.
type keyed struct {
	table *catalog.Table
	keys  []catalog.ForeignKey
}

// joined is a join with its names resolved. A source's table is nil if it is unknown.
type joined struct {
	outline.Join
	sources []keyed
}

// checkFanOut warns of a sum over one table whose rows a join repeats.
func (c *checker) checkFanOut(ctx context.Context) {
	for _, join := range c.outline.Joins {
		if len(join.Sums) == 0 || len(join.Tables) > 2*mostTables {
			continue
		}
		j := joined{Join: join}
		for _, id := range join.Tables {
			j.sources = append(j.sources, c.keysOf(ctx, id))
		}
		for _, sum := range join.Sums {
			summed, single := j.sourceOfAll(sum)
			if many := j.repeater(summed); single && many >= 0 {
				const message = "the join repeats each row of %s for each row of %s, so %s is counted " +
					"several times. Aggregate %[2]s in a subquery first, or use EXISTS."
				repeated, repeater := shorten(j.sources[summed].table.Name), shorten(j.sources[many].table.Name)
				c.session.Warn(FanOut, fmt.Sprintf(message, repeated, repeater, shorten(sum[0].Column)))
			}
		}
	}
}

func (c *checker) keysOf(ctx context.Context, id catalog.ID) keyed {
	if id.Name == "" {
		return keyed{}
	}
	ctx, done := c.budget.catalog.spend(ctx, catalogTime)
	defer done()
	found, _ := gate.Memo(c.session, "keys of "+id.String(), gate.Within(keyLifetime), func() (keyed, error) {
		table, keys, err := c.session.Table(ctx, id.Schema, id.Name)
		if err == nil && c.session.HasNotedJoins() {
			var snapshot *catalog.Snapshot
			if snapshot, err = c.session.Catalog(ctx, gate.Recent); err == nil {
				keys = slices.Concat(keys, snapshot.NotedKeys)
			}
		}
		return keyed{table, keys}, err
	})
	return found
}

// resolve returns a column as its table spells it. Its source is -1 if that is unknown.
func (j joined) resolve(ref outline.Ref) outline.Ref {
	for i, source := range j.sources {
		if source.table != nil && (ref.Source == i || ref.Source == outline.AnySource) {
			if column := source.table.Column(ref.Column); column != nil {
				return outline.Ref{Source: i, Column: column.Name}
			}
		}
	}
	return outline.Ref{Source: -1}
}

func (j joined) sourceOfAll(refs []outline.Ref) (source int, single bool) {
	if len(refs) == 0 {
		return -1, false
	}
	source = j.resolve(refs[0]).Source
	return source, source >= 0 &&
		!slices.ContainsFunc(refs, func(ref outline.Ref) bool { return j.resolve(ref).Source != source })
}

// repeater returns a source that is known to have many rows for one row of the
// summed source within a group, or else -1.
func (j joined) repeater(summed int) int {
	single := make([]bool, len(j.sources)) // it has one row for each summed row
	fixed := make([][]string, len(j.sources))
	fix := func(ref outline.Ref) {
		if ref.Source >= 0 && !slices.Contains(fixed[ref.Source], ref.Column) {
			fixed[ref.Source] = append(fixed[ref.Source], ref.Column)
		}
	}
	for _, ref := range j.Grouped {
		fix(j.resolve(ref))
	}
	// A condition that we cannot follow may pick one row, so its table counts as single.
	for _, ref := range j.Narrowed {
		if at := j.resolve(ref).Source; at >= 0 {
			single[at] = true
		}
	}
	linked := make([][]string, len(j.sources)) // by a single source, and not by the grouping
	for range 2 * len(j.sources) {
		for i, source := range j.sources {
			single[i] = single[i] || i == summed || source.table == nil || source.table.IsUniqueOn(fixed[i])
		}
		for _, pair := range j.Equal {
			a, b := j.resolve(pair[0]), j.resolve(pair[1])
			for _, way := range [][2]outline.Ref{{a, b}, {b, a}} {
				from, to := way[0], way[1]
				if from.Source < 0 || single[from.Source] || slices.Contains(fixed[from.Source], from.Column) {
					fix(to)
				}
				if from.Source >= 0 && to.Source >= 0 && single[from.Source] {
					linked[to.Source] = append(linked[to.Source], to.Column)
				}
			}
		}
	}
	for i, source := range j.sources {
		if !single[i] && slices.ContainsFunc(source.keys, func(key catalog.ForeignKey) bool {
			return key.From.Table == source.table.ID && !key.Unique && isSameSet(key.From.Columns, linked[i])
		}) {
			return i
		}
	}
	return -1
}

func isSameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Compact(slices.Sorted(slices.Values(b))))
}
