package joins

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/outline"
)

// InViews returns the links that views make from a column to a key.
func InViews(snapshot *catalog.Snapshot, read func(definition string) outline.Outline) (keys []catalog.ForeignKey) {
	tables := map[catalog.ID]*catalog.Table{}
	for i, table := range snapshot.Tables {
		tables[lower(table.Schema, table.Name)] = &snapshot.Tables[i]
	}
	for _, view := range snapshot.Tables {
		if view.Definition == "" {
			continue
		}
		for _, join := range read(view.Definition).Joins {
			sources := make([]*catalog.Table, len(join.Tables))
			for i, id := range join.Tables {
				sources[i] = cmp.Or(tables[lower(cmp.Or(id.Schema, view.Schema), id.Name)],
					tables[lower(cmp.Or(id.Schema, snapshot.DefaultSchema), id.Name)])
			}
			for _, pair := range join.Equal {
				if key, found := linkOf(sources, pair); found {
					keys = append(keys, key)
				}
			}
		}
	}
	return keys
}

func lower(schema, name string) catalog.ID {
	return catalog.ID{Schema: strings.ToLower(schema), Name: strings.ToLower(name)}
}

// linkOf points at the side that is unique, or else at its table's first column.
func linkOf(sources []*catalog.Table, pair [2]outline.Ref) (key catalog.ForeignKey, found bool) {
	var ends [2]catalog.End
	var keyness [2]int
	for side, ref := range pair {
		at := slices.IndexFunc(sources, func(t *catalog.Table) bool { return t != nil && t.Column(ref.Column) != nil })
		if ref.Source != outline.AnySource {
			at = ref.Source
		}
		if at < 0 || at >= len(sources) || sources[at] == nil {
			return key, false
		}
		table, column := sources[at], sources[at].Column(ref.Column)
		if column == nil || !isUsable(*column) {
			return key, false
		}
		ends[side] = catalog.End{Table: table.ID, Columns: []string{column.Name}}
		if table.IsUniqueOn(ends[side].Columns) {
			keyness[side] = 2
		} else if table.PrimaryKey == nil && table.Columns[0].Name == column.Name {
			keyness[side] = 1
		}
	}
	if keyness[0] > keyness[1] {
		ends[0], ends[1] = ends[1], ends[0]
	}
	key = catalog.ForeignKey{From: ends[0], To: ends[1], Unique: min(keyness[0], keyness[1]) == 2}
	return key, max(keyness[0], keyness[1]) > 0 && !reflect.DeepEqual(ends[0], ends[1])
}
