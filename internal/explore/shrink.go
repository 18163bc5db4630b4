package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"readgate/internal/result"
)

// shrink gives up detail, a step at a time, until the overview fits.
func (o *Overview) shrink(budget int, mayFold bool) {
	fits := func() bool { return len(result.Marshal(o)) <= budget }
	if fits() {
		return
	}
	o.Truncated, o.TableCounts = true, map[string]int{}
	for _, table := range o.Tables {
		o.TableCounts[table.Schema]++
	}
	if len(result.Marshal(o.TableCounts)) > budget/4 {
		o.TableCounts = nil
	}
	const more = " Pass schema or tables for more, or use search_schema."
	legend := o.Note
	o.Relationships, o.Note = []Link{}, strings.TrimSpace("Relationships are in the definitions only. "+legend)
	if mayFold && !fits() {
		o.Tables = foldFamilies(o.Tables)
		o.Note = strings.TrimSpace("Like tables are folded, and relationships are in the definitions only. " + legend)
	}
	if fits() {
		return
	}
	// The most linked tables keep their definitions longest, and their names.
	all := o.Tables
	slices.SortStableFunc(all, func(a, b Outline) int {
		return cmp.Or(b.weight-a.weight,
			cmp.Compare(*cmp.Or(b.RowEstimate, new(int64)), *cmp.Or(a.RowEstimate, new(int64))))
	})
	keep := func(listed, defined int) bool {
		o.Tables = slices.Clone(all[:listed])
		for i, table := range o.Tables[defined:] {
			o.Tables[defined+i] = Outline{
				Schema:      table.Schema,
				Name:        table.Name,
				RowEstimate: table.RowEstimate,
				Like:        table.Like,
			}
		}
		o.Note = fmt.Sprintf("The most linked tables come first. %d of %d entries are listed, %d with a definition.%s",
			listed, len(all), defined, more)
		return fits()
	}
	listed := max(0, sort.Search(len(all)+1, func(n int) bool { return !keep(n, 0) })-1)
	keep(listed, max(0, sort.Search(listed+1, func(n int) bool { return !keep(listed, n) })-1))
}

var digits = regexp.MustCompile(`\d+`)

// foldFamilies lets the first stand for tables with the same columns whose names
// differ only in numbers, or which differ only in their schema.
func foldFamilies(tables []Outline) (folded []Outline) {
	type family struct{ name, columns string }
	members, order := map[family][]Outline{}, []family{}
	for _, table := range tables {
		columns := strings.ReplaceAll(table.Definition, table.Schema+".", "")
		key := family{digits.ReplaceAllString(table.Name, "#"), digits.ReplaceAllString(columns, "#")}
		if members[key] == nil {
			order = append(order, key)
		}
		members[key] = append(members[key], table)
	}
	for _, key := range order {
		like := members[key]
		if len(like) > 2 {
			last := like[len(like)-1]
			like[0].Like = fmt.Sprintf("%d tables, up to %s.%s", len(like), last.Schema, last.Name)
			like[0].weight += len(like)
			like = like[:1]
		}
		folded = append(folded, like...)
	}
	return folded
}
