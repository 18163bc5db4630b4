package catalog

import "slices"

// IsUniqueOn reports whether columns hold the whole of one of the table's unique keys.
func (t *Table) IsUniqueOn(columns []string) bool {
	outside := func(name string) bool { return !slices.Contains(columns, name) }
	covered := func(key []string) bool { return len(key) > 0 && !slices.ContainsFunc(key, outside) }
	return covered(t.PrimaryKey) ||
		slices.ContainsFunc(t.Uniques, func(u Unique) bool { return covered(u.Columns) }) ||
		slices.ContainsFunc(t.Indexes,
			func(x Index) bool { return x.Unique && x.Predicate == "" && covered(x.Columns) })
}
