package explore

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/value"
)

// Bounds of a profile. It is computed here from streamed rows, which makes it
// the same on every engine, and subject to the policy like any read.
const (
	defaultProfileRows = 5000
	maxProfileRows     = 100_000
	maxProfileColumns  = 64
	maxShownValue      = 100 // bytes
	fewValues          = 20  // the most distinct values for which the commonest are listed
	commonestShown     = 10
)

// Profile sums up a sample of a table.
type Profile struct {
	Note        string         `json:"note,omitempty"`
	Table       string         `json:"table"`
	SampledRows int            `json:"sampled_rows"`
	SampleSize  int            `json:"sample_size"`
	Source      string         `json:"source"`
	Sampling    string         `json:"sampling"` // whole table, random or first rows
	Fields      []FieldProfile `json:"fields"`
}

// FieldProfile sums up one column, or one dotted path.
type FieldProfile struct {
	Name      string             `json:"name"`
	Type      string             `json:"type,omitempty"`
	Types     map[string]float64 `json:"types,omitempty"` // percent of the documents
	TypeDrift *bool              `json:"type_drift,omitempty"`
	Masked    bool               `json:"masked,omitempty"`
	NullCount int                `json:"null_count"`
	NullPct   float64            `json:"null_pct"`
	Distinct  int                `json:"distinct_count"`
	Min       *value.Value       `json:"min,omitempty"`
	Max       *value.Value       `json:"max,omitempty"`
	Commonest []Frequency        `json:"top_values,omitempty"`
}

// Frequency counts one value.
type Frequency struct {
	Value value.Value `json:"value"`
	Count int         `json:"count"`
}

// ProfileTable profiles the named columns, or all, over size rows, or a
// default number if that is 0.
func ProfileTable(ctx context.Context, s *gate.Session, table *catalog.Table, columns []string, size int) (*Profile, error) {
	profile := &Profile{Table: table.Name, Source: "sampled", SampleSize: min(cmp.Or(size, defaultProfileRows), maxProfileRows)}
	counts := &tallies{byName: map[string]*tally{}, language: s.Language()}
	sample := engine.Sample{Table: table.Summary}
	var chosen []catalog.Column
	if table.Inferred {
		profile.SampleSize = min(cmp.Or(size, s.Limits().InferenceRows), maxProfileRows)
		counts.wanted = columns
	} else {
		var err error
		if chosen, profile.Note, err = choose(table.Columns, columns); err != nil {
			return nil, err
		}
		for _, column := range chosen {
			sample.Columns = append(sample.Columns, column.Name)
		}
	}
	sample.Rows = profile.SampleSize
	if rows := table.RowEstimate; rows != nil && *rows > 2*int64(sample.Rows) && table.Type != catalog.TypeView {
		sample.Percent = 100 * float64(sample.Rows) / float64(*rows)
	}
	more, random, err := s.Sample(ctx, sample, counts)
	if err == nil && random && counts.rows == 0 { // a small share may miss every block
		sample.Percent = 0
		more, random, err = s.Sample(ctx, sample, counts)
	}
	if err != nil {
		return nil, err
	}
	switch profile.SampledRows = counts.rows; {
	case random && (sample.Percent > 0 || more):
		profile.Sampling = "random"
	case !more:
		profile.Sampling = "whole table"
	default:
		profile.Sampling = "first rows"
	}
	if table.Inferred {
		profile.Fields, err = counts.paths(table)
		return profile, err
	}
	for _, column := range chosen {
		field := cmp.Or(counts.byName[column.Name], &tally{}).summary(column.Name, counts.rows)
		field.Type, field.Masked = column.Type, column.Masked
		profile.Fields = append(profile.Fields, field)
	}
	return profile, nil
}

func choose(all []catalog.Column, names []string) (chosen []catalog.Column, note string, err error) {
	if len(names) == 0 {
		if len(all) > maxProfileColumns {
			note = fmt.Sprintf("Only the first %d of %d columns; name the others in columns.", maxProfileColumns, len(all))
		}
		return all[:min(len(all), maxProfileColumns)], note, nil
	}
	if len(names) > maxProfileColumns {
		return nil, "", fault.New(fault.InvalidInput, "more than %d columns", maxProfileColumns).WithHint("Profile them in several calls.")
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(c catalog.Column) bool { return c.Name == name })
		if i < 0 {
			i = slices.IndexFunc(all, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if i < 0 {
			return nil, "", unknownColumn(name, all)
		}
		if !slices.ContainsFunc(chosen, func(c catalog.Column) bool { return c.Name == all[i].Name }) {
			chosen = append(chosen, all[i])
		}
	}
	return chosen, "", nil
}

func unknownColumn(name string, columns []catalog.Column) error {
	known := make([]string, len(columns))
	for i, column := range columns {
		known[i] = column.Name
	}
	return fault.New(fault.InvalidInput, "unknown column: %s", name).WithHint("%s", fault.Suggest("columns", name, known))
}

// tallies is the sink of a profile.
type tallies struct {
	language engine.Language
	wanted   []string // paths; all if empty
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
const maxPaths = 500

func (t *tallies) add(field engine.Field) {
	unwanted := len(t.wanted) > 0 && !slices.Contains(t.wanted, field.Path)
	if unwanted || t.byName[field.Path] == nil && len(t.byName) == maxPaths {
		return
	}
	t.of(field.Path).add(field.Value, field.Key)
	t.of(field.Path).types[field.Type]++
}

// paths sums up the columns of a table that does not declare them.
func (t *tallies) paths(table *catalog.Table) ([]FieldProfile, error) {
	names := t.wanted
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(t.byName))
	}
	fields := []FieldProfile{}
	for _, name := range names {
		counted := t.byName[name]
		if counted == nil {
			return nil, unknownColumn(name, table.Columns)
		}
		field := counted.summary(name, t.rows)
		field.Types, field.TypeDrift = map[string]float64{}, new(len(counted.types) > 1)
		field.Masked = slices.ContainsFunc(
			table.Columns,
			func(c catalog.Column) bool { return c.Name == name && c.Masked },
		)
		for kind, count := range counted.types {
			field.Types[kind] = percent(count, t.rows)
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
	present   int
	seen      map[uint64]*Frequency // nil beyond the first few
	types     map[string]int
	low, high extreme
	unordered bool
}

// extreme is a value, and the form by which it is compared.
type extreme struct{ shown, key value.Value }

var seed = maphash.MakeSeed()

func (t *tally) add(cell, key value.Value) {
	if cell.Kind() == value.KindNull {
		return
	}
	t.present++
	hash := maphash.Comparable(seed, cell)
	if frequency, known := t.seen[hash]; known {
		if frequency != nil {
			frequency.Count++
		}
		return
	}
	if t.seen[hash] = nil; len(t.seen) <= fewValues {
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

func (t *tally) summary(name string, rows int) FieldProfile {
	field := FieldProfile{Name: name, NullCount: rows - t.present, NullPct: percent(rows-t.present, rows), Distinct: len(t.seen)}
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
		field.Commonest = field.Commonest[:min(len(field.Commonest), commonestShown)]
	}
	return field
}
