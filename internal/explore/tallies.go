package explore

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/value"
)

// tallies is the sink of a profile.
type tallies struct {
	language engine.Language
	wanted   []string     // paths; all if empty
	known    engine.Paths // of an inferred table
	columns  []engine.Column
	byName   map[string]*tally
	rows     int
}

func (t *tallies) Columns(columns []engine.Column) { t.columns = columns }

func (t *tallies) Row(row []value.Value) error {
	t.rows++
	for i, cell := range row {
		t.language.Fields(t.columns[i].Name, cell, t.add)
	}
	return nil
}

// maxPaths bounds a profile of rows whose keys are data, such as maps from ids.
// The paths that the table lists always have room.
const maxPaths = 500

func (t *tallies) add(field engine.Field) {
	path := field.Path
	if !slices.Contains(t.wanted, path) && t.known != nil {
		path = t.known.Fold(path)
	}
	unwanted := len(t.wanted) > 0 && !slices.Contains(t.wanted, path)
	if unwanted || t.byName[path] == nil && len(t.byName) >= maxPaths && !t.known[path] {
		return
	}
	counted := t.of(path)
	counted.add(field.Value, field.Key)
	// Inside an array or a map, a row has many values. It counts once.
	if counted.lastRow != t.rows && field.Value.Kind() != value.KindNull {
		counted.lastRow = t.rows
		counted.present++
		counted.types[field.Type]++
	}
}

// paths sums up the columns of a table that does not declare them.
func (t *tallies) paths(table *catalog.Table) ([]FieldProfile, error) {
	names := t.wanted
	if len(names) == 0 {
		names = slices.SortedFunc(maps.Keys(t.byName), func(a, b string) int {
			return cmp.Or(t.byName[b].present-t.byName[a].present, strings.Compare(a, b))
		})
	}
	fields := []FieldProfile{}
	for _, name := range names {
		counted := t.byName[name]
		if counted == nil && t.known[name] { // these rows happen to lack it
			counted = t.of(name)
		}
		if counted == nil {
			return nil, unknownColumn(name, table.Columns)
		}
		field := FieldProfile{Name: name, Figures: counted.figures("", t.rows)}
		field.Types, field.TypeDrift = map[string]float64{}, new(len(counted.types) > 1)
		field.Masked = slices.ContainsFunc(table.Columns,
			func(c catalog.Column) bool { return c.Name == name && c.Masked })
		for kind, count := range counted.types {
			field.Types[kind] = percent(count, t.rows)
		}
		if field.Masked {
			field = FieldProfile{Name: name, Masked: true}
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func (t *tallies) of(name string) *tally {
	if t.byName[name] == nil {
		t.byName[name] = &tally{seen: map[uint64]*Frequency{}, types: map[string]int{}}
	}
	return t.byName[name]
}

// tally holds a hash of each distinct value, and only a few values themselves.
type tally struct {
	present   int                   // rows with a value
	lastRow   int                   // the last of them
	seen      map[uint64]*Frequency // nil beyond the first few
	types     map[string]int
	low, high extreme
	unordered bool
	flaws     flaws
}

// extreme is a value, and the form by which it is compared.
type extreme struct{ shown, key value.Value }

var seed = maphash.MakeSeed()

func (t *tally) add(cell, key value.Value) {
	if cell.Kind() == value.KindNull {
		return
	}
	hash := maphash.Comparable(seed, cell)
	frequency, known := t.seen[hash]
	t.flaws.add(key, !known)
	if known {
		if frequency != nil {
			frequency.Count++
		}
		return
	}
	t.seen[hash] = nil
	if len(t.seen) <= fewValues {
		t.seen[hash] = &Frequency{cell.Cut(maxShownValue), 1}
	}
	first := len(t.seen) == 1
	t.unordered = t.unordered || !key.IsNumeric() && key.Kind() != value.KindText ||
		!first && key.IsNumeric() != t.low.key.IsNumeric()
	if t.unordered {
		return
	}
	if first || compare(key, t.low.key) < 0 {
		t.low = extreme{cell, key}
	}
	if first || compare(key, t.high.key) > 0 {
		t.high = extreme{cell, key}
	}
}

// compare orders numbers exactly, with NaN above the rest, and text by code point.
func compare(a, b value.Value) int {
	if !a.IsNumeric() {
		return strings.Compare(a.String(), b.String())
	}
	rank := map[string]int{"-Infinity": -1, "Infinity": 1, "NaN": 2}
	x, finite := new(big.Rat).SetString(a.String())
	y, alsoFinite := new(big.Rat).SetString(b.String())
	if !finite || !alsoFinite {
		return rank[a.String()] - rank[b.String()]
	}
	return x.Cmp(y)
}

func percent(part, whole int) float64 {
	return math.Round(1000*float64(part)/float64(max(whole, 1))) / 10
}

func (t *tally) figures(declared string, rows int) *Figures {
	field := &Figures{NullCount: rows - t.present, NullPct: percent(rows-t.present, rows), Distinct: len(t.seen)}
	field.Issues = t.flaws.issues(declared)
	if t.present > 0 && !t.unordered {
		field.Min, field.Max = new(t.low.shown.Cut(maxShownValue)), new(t.high.shown.Cut(maxShownValue))
	}
	if len(t.seen) <= fewValues {
		for frequency := range maps.Values(t.seen) {
			field.Commonest = append(field.Commonest, *frequency)
		}
		slices.SortFunc(field.Commonest, func(a, b Frequency) int {
			return cmp.Or(b.Count-a.Count, strings.Compare(a.Value.String(), b.Value.String()))
		})
	}
	return field
}
