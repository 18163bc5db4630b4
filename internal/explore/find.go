package explore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/outline"
	"readgate/internal/result"
	"readgate/internal/value"
)

// Bounds of a search for a value. It compares in readgate, so that case and accents
// are ignored alike on every engine.
const (
	findRows = 200_000 // of one table
	findTime = 15 * time.Second
	// leastTableTime is what a table gets even if that leaves none for later ones.
	leastTableTime = time.Second
)

// Sightings is where a text is stored.
type Sightings struct {
	Note      string     `json:"note,omitempty"`
	Found     []Sighting `json:"found"`
	Skipped   []string   `json:"skipped"`
	Truncated bool       `json:"truncated,omitempty"`
}

// Sighting is a stored value, and in how many rows it was seen.
type Sighting struct {
	Schema string      `json:"schema"`
	Table  string      `json:"table"`
	Column string      `json:"column"`
	Value  value.Value `json:"value"`
	Count  int         `json:"count"`
	Match  string      `json:"match"`
}

// FindValue looks for text in the named tables, or else in those of the schema, or
// else in all. It starts with the small ones.
func FindValue(ctx context.Context, s *gate.Session, text, schema string, names []string) (Sightings, error) {
	f := newFinder(s.Language(), text)
	if f.text == "" {
		return Sightings{}, fault.New(fault.InvalidInput, "text is empty").WithHint("Pass the value to look for.")
	}
	snapshot, err := s.Catalog(ctx, gate.Freshness(len(names) > 0))
	if err != nil {
		return Sightings{}, err
	}
	tables, err := chooseTables(snapshot, schema, names)
	if err == nil {
		err = s.Charge(ctx)
	}
	if err != nil {
		return Sightings{}, err
	}
	slices.SortStableFunc(tables, func(a, b *catalog.Table) int {
		return cmp.Compare(*cmp.Or(a.RowEstimate, new(int64)), *cmp.Or(b.RowEstimate, new(int64)))
	})
	deadline, _ := ctx.Deadline()
	stop := time.Now().Add(min(findTime, time.Until(deadline)*2/3))
	skipped := map[string][]string{} // by reason
	for i, table := range tables {
		name := snapshot.ShortName(table.ID)
		columns, withheld := searchable(table, f.numeric)
		for _, column := range withheld {
			skipped["masked or unreadable"] = append(skipped["masked or unreadable"], name+"."+column)
		}
		left, reason := time.Until(stop), ""
		switch {
		case columns == nil:
		case table.Type == catalog.TypeView && len(names) == 0:
			reason = "views, unless they are named"
		case left <= 0:
			reason = "not reached in time"
		default:
			share := max(left/time.Duration(len(tables)-i), min(left, leastTableTime))
			reason = f.search(ctx, s, table, columns, share)
		}
		if reason != "" {
			skipped[reason] = append(skipped[reason], name)
		}
	}
	found := f.sightings()
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		found.Skipped = append(found.Skipped, reason+": "+result.Some(skipped[reason]))
	}
	s.Delivered(len(found.Found))
	return found, ctx.Err()
}

var (
	textType    = regexp.MustCompile(`(?i)char|text|string|enum|set\(|clob|json|uuid|uniqueidentifier|name|^$`)
	numericType = regexp.MustCompile(`(?i)\bu?(?:tiny|small|medium|big|huge)?int|num|dec|serial`)
	// otherType fits the built-in types that hold no text. One that a user made may.
	otherType = regexp.MustCompile(
		`(?i)int|num|dec|serial|date|time|year|bool|bit|real|float|double|money|blob|binary|` +
			`bytea|raw|image|vec|geo|point|line|polygon|range|aggregate`,
	)
)

// searchable returns the columns that can hold the text, and those that may not be read.
func searchable(table *catalog.Table, numeric bool) (columns, withheld []string) {
	for _, column := range table.Columns {
		isText := textType.MatchString(column.Type) && column.Type != "tsvector" || column.Enum != nil ||
			!otherType.MatchString(column.Type)
		switch {
		case !isText && (!numeric || !numericType.MatchString(column.Type)):
		case column.Masked || column.Unreadable != "":
			withheld = append(withheld, column.Name)
		default:
			columns = append(columns, column.Name)
		}
	}
	return columns, withheld
}

// search reads one table for at most the given time, and says what it left out.
func (f *finder) search(
	ctx context.Context,
	s *gate.Session,
	table *catalog.Table,
	columns []string,
	share time.Duration,
) string {
	// Stopping at a row keeps the connection, which a timeout would cost.
	f.table, f.rows, f.stop, f.stopped = table, 0, time.Now().Add(share), false
	ctx, cancel := context.WithTimeout(ctx, share+leastTableTime)
	defer cancel()
	sample := engine.Sample{Table: table.Summary, Rows: findRows + 1}
	if !table.Inferred {
		sample.Columns = columns
	}
	err := s.Scan(ctx, sample, f)
	if err == nil && !f.stopped {
		return ""
	}
	// An index still finds the whole text, in its usual spellings.
	for _, column := range columns {
		if table.IsIndexed(column) {
			f.recount(column, func(sink engine.Sink) error {
				lookup := engine.Lookup{Table: table.Summary, Column: column, Operator: outline.Equals, Rows: findRows}
				lookup.Operands = outline.Spellings(f.written)
				return s.LookUp(ctx, lookup, sink)
			})
		}
	}
	switch {
	case err == nil || f.rows > 0:
		return fmt.Sprintf("only the first rows (at most %d), and whole values in indexed columns", findRows)
	case fault.Is(err, fault.CostGuard):
		return "over max_rows_estimate, but for whole values in indexed columns"
	}
	return "could not be read" // the reason might quote a value
}
