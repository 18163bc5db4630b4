package engine

import (
	"strings"

	"readgate/internal/catalog"
)

// AnyKey stands, in the path of an inferred column, for keys that are data, such as ids.
const AnyKey = "<key>"

// Paths holds the paths of a table whose columns are inferred.
type Paths map[string]bool

// PathsOf returns the paths of a table.
func PathsOf(table *catalog.Table) Paths {
	paths := Paths{}
	for _, column := range table.Columns {
		paths[column.Name] = true
	}
	return paths
}

// Fold writes a path as the table lists it, with [AnyKey] for the keys of its maps.
func (p Paths) Fold(path string) string {
	if p[path] {
		return path
	}
	folded := ""
	for key := range strings.SplitSeq(path, ".") {
		if !p[folded+key] && p[folded+AnyKey] {
			key = AnyKey
		}
		folded += key + "."
	}
	return strings.TrimSuffix(folded, ".")
}
