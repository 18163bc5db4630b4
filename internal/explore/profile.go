package explore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/value"
	"readgate/internal/warn"
)

// Bounds of a profile. It is computed here from streamed rows, which makes it
// the same on every engine, and subject to the policy like any read.
const (
	defaultProfileRows = 5000
	maxProfileRows     = 100_000
	maxProfileColumns  = 64
	maxShownValue      = 100 // bytes
	fewValues          = 20  // the most distinct values that are listed
	// maxScannedRows is the largest table that is counted, and scanned for a fair draw.
	maxScannedRows = 2_000_000
)

// Profile sums up a sample of a table.
type Profile struct {
	Warnings    []string       `json:"warnings,omitempty"`
	Note        string         `json:"note,omitempty"`
	Table       string         `json:"table"`
	TableRows   *int64         `json:"table_rows"` // counted or estimated; nil if unknown
	Exact       bool           `json:"exact"`      // every row was read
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
	*Figures                     // nil for a masked column
}

// Figures are what the rows show of a column.
type Figures struct {
	NullCount int          `json:"null_count"`
	NullPct   float64      `json:"null_pct"`
	Distinct  int          `json:"distinct_count"`
	Min       *value.Value `json:"min,omitempty"`
	Max       *value.Value `json:"max,omitempty"`
	Commonest []Frequency  `json:"top_values,omitempty"`
	Issues    []string     `json:"issues,omitempty"`
}

// Frequency counts one value.
type Frequency struct {
	Value value.Value `json:"value"`
	Count int         `json:"count"`
}

// ProfileTable profiles the named columns, or all, over size rows, or a
// default number if that is 0.
func ProfileTable(ctx context.Context, s *gate.Session, table *catalog.Table, columns []string, size int) (*Profile, error) {
	p := &profiler{session: s, table: table, sample: engine.Sample{Table: table.Summary}}
	p.Profile = Profile{Table: table.Name, Source: "sampled", TableRows: table.RowEstimate}
	var chosen []catalog.Column
	var err error
	if table.Inferred {
		p.SampleSize, p.paths = min(cmp.Or(size, s.Limits().InferenceRows), maxProfileRows), columns
	} else {
		p.SampleSize = min(cmp.Or(size, defaultProfileRows), maxProfileRows)
		if chosen, p.Note, err = choose(table, columns); err != nil {
			return nil, err
		}
	}
	for _, column := range chosen {
		p.sample.Columns = append(p.sample.Columns, column.Name)
	}
	p.sample.Rows = p.SampleSize
	if err := p.draw(ctx); err != nil {
		return nil, err
	}
	warn.Table(s, table)
	p.conclude()
	if table.Inferred {
		p.Fields, err = p.counts.paths(table)
	}
	for _, column := range chosen {
		field := FieldProfile{Name: column.Name, Type: column.Type, Masked: column.Masked}
		if !column.Masked {
			field.Figures = cmp.Or(p.counts.byName[column.Name], &tally{}).figures(column.Type, p.counts.rows)
		}
		p.Fields = append(p.Fields, field)
	}
	p.Warnings = s.Warnings()
	return &p.Profile, err
}

// profiler draws the rows of one profile.
type profiler struct {
	Profile
	session *gate.Session
	table   *catalog.Table
	sample  engine.Sample
	paths   []string // that are wanted of an inferred table
	counted bool     // TableRows is no estimate

	// Of the last read that succeeded.
	counts *tallies
	drawn  engine.Sample
	last   gate.Outcome
}

// read keeps the rows of a sample, unless it fails or an earlier read had some and it has none.
func (p *profiler) read(ctx context.Context, sample engine.Sample) error {
	counts := &tallies{byName: map[string]*tally{}, language: p.session.Language(), wanted: p.paths}
	if p.table.Inferred {
		counts.known = engine.PathsOf(p.table)
	}
	outcome, err := p.session.Sample(ctx, sample, counts)
	if err == nil && (counts.rows > 0 || p.counts == nil) {
		p.counts, p.drawn, p.last = counts, sample, outcome
	}
	return err
}

// draw reads the first rows. If those are not all, it tries for rows from all over
// the table, which the cost guard or the time that is left may rule out.
func (p *profiler) draw(ctx context.Context) error {
	if err := p.read(ctx, p.sample); err != nil {
		return err
	}
	warn.Notices(p.session, p.last.Notices)
	// A view would have to be computed whole.
	if !p.last.Capped || p.last.Random || p.table.Type == catalog.TypeView {
		return nil
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, min(time.Until(deadline)/2, 10*time.Second))
	defer cancel()
	if p.TableRows == nil || *p.TableRows <= maxScannedRows {
		p.count(ctx)
	}
	if p.TableRows != nil {
		// Aiming two deviations low keeps the limit from cutting off the table's end.
		size, spread := float64(p.SampleSize), p.sample
		spread.Share = max(size-2*math.Sqrt(size), size/2) / max(float64(*p.TableRows), size)
		spread.Blocks = !p.counted
		if _, random := p.session.Language().Sample(spread); random {
			_ = p.read(ctx, spread) // the first rows remain
		}
	}
	p.session.Delivered(p.counts.rows)
	return nil
}

func (p *profiler) count(ctx context.Context) {
	counts, err := engine.Collect[int64](func(sink engine.Sink) error {
		_, err := p.session.Sample(ctx, engine.Sample{Table: p.table.Summary, Count: true, Rows: maxScannedRows}, sink)
		return err
	})
	switch {
	case err != nil || len(counts) != 1:
	case counts[0] <= maxScannedRows:
		p.TableRows, p.counted = &counts[0], true
	default:
		p.TableRows = nil // the estimate is far too low
	}
}

// conclude says how far the figures can be trusted.
func (p *profiler) conclude() {
	p.SampledRows, p.Sampling = p.counts.rows, "first rows"
	if !p.last.Capped && p.drawn.Share == 0 {
		p.Exact, p.Sampling, p.TableRows = true, "whole table", new(int64(p.SampledRows))
		return
	}
	note := "The figures, min and max too, are those of the first rows only, which may not be typical."
	if p.last.Random {
		p.Sampling, note = "random", "The figures, min and max too, are a sample's, which may miss rare values."
	}
	if p.TableRows != nil && *p.TableRows < int64(p.SampledRows) {
		p.TableRows = nil
	}
	if p.TableRows != nil && !p.counted {
		note += " table_rows is an estimate."
	}
	p.Note = strings.TrimSpace(note + " Use query for exact ones. " + p.Note)
}

// choose returns the named columns, or else all that can be read.
func choose(table *catalog.Table, names []string) (chosen []catalog.Column, note string, err error) {
	all := table.Columns
	if len(names) == 0 {
		if chosen, note, err = readable(table); len(chosen) > maxProfileColumns {
			note += fmt.Sprintf(" Only the first %d of %d columns; name the others in columns.", maxProfileColumns,
				len(chosen))
		}
		return chosen[:min(len(chosen), maxProfileColumns)], strings.TrimSpace(note), err
	}
	if len(names) > maxProfileColumns {
		return nil, "", fault.New(fault.InvalidInput, "more than %d columns", maxProfileColumns).
			WithHint("Profile them in several calls.")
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
	return readable(&catalog.Table{Summary: table.Summary, Columns: chosen, Problem: table.Problem})
}

func unknownColumn(name string, columns []catalog.Column) error {
	known := make([]string, len(columns))
	for i, column := range columns {
		known[i] = column.Name
	}
	return fault.New(fault.InvalidInput, "unknown column: %s", name).
		WithHint("%s", fault.Suggest("columns", name, known))
}
