package joins

import (
	"slices"

	"readgate/internal/catalog"
)

// Hop is a step along a key, in either direction.
type Hop struct {
	Key       int // its index among the keys that were searched
	Near, Far catalog.End
	// Repeats says that a row at the near end may meet many at the far one.
	Repeats bool
}

// mostPaths bounds the search among paths of equal length.
const mostPaths = 64

// Paths returns the shortest ways from one table to another, first those that
// repeat the fewest rows. From a table to itself it follows its keys to itself.
func Paths(keys []catalog.ForeignKey, start, goal catalog.ID) (paths [][]Hop) {
	hops := map[catalog.ID][]Hop{}
	for i, key := range keys {
		hops[key.From.Table] = append(hops[key.From.Table], Hop{i, key.From, key.To, false})
		if key.From.Table != key.To.Table {
			hops[key.To.Table] = append(hops[key.To.Table], Hop{i, key.To, key.From, !key.Unique})
		} else if start == goal && key.From.Table == start {
			paths = append(paths, []Hop{{i, key.From, key.To, false}})
		}
	}
	distance := map[catalog.ID]int{goal: 0}
	for queue := []catalog.ID{goal}; len(queue) > 0; queue = queue[1:] {
		for _, hop := range hops[queue[0]] {
			if _, seen := distance[hop.Far.Table]; !seen {
				distance[hop.Far.Table], queue = distance[queue[0]]+1, append(queue, hop.Far.Table)
			}
		}
	}
	var walk func(here catalog.ID, path []Hop)
	walk = func(here catalog.ID, path []Hop) {
		if here == goal && path != nil {
			paths = append(paths, path)
		}
		for _, hop := range hops[here] {
			if distance[hop.Far.Table] == distance[here]-1 && len(paths) < mostPaths {
				walk(hop.Far.Table, append(slices.Clip(path), hop))
			}
		}
	}
	walk(start, nil)
	slices.SortStableFunc(paths, func(a, b []Hop) int { return repeats(a) - repeats(b) })
	return paths
}

func repeats(path []Hop) (n int) {
	for _, hop := range path {
		if hop.Repeats {
			n++
		}
	}
	return n
}
