package explore

import (
	"context"
	"math"
	"slices"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/gate"
	"readgate/internal/joins"
)

// Links is the answer to a question about relationships.
type Links struct {
	Note string `json:"note,omitempty"`
	Path
	Alternatives  []Path         `json:"alternatives,omitempty"`
	Relationships []Relationship `json:"relationships"` // declared
	Noted         []Link         `json:"noted,omitempty"`
	Inferred      []Link         `json:"inferred,omitempty"`
}

// Relationship is a foreign key with its cardinality, seen from its own table.
type Relationship struct {
	ForeignKey
	Cardinality string `json:"cardinality"`
}

// Link is a key in short. A table outside the default schema is qualified.
type Link struct {
	FromTable   string   `json:"from_table"`
	FromColumns []string `json:"from_columns"`
	ToTable     string   `json:"to_table"`
	ToColumns   []string `json:"to_columns"`
	Confidence  float64  `json:"confidence,omitempty"`
	Evidence    string   `json:"evidence,omitempty"`
}

// confirmTime bounds the reading of rows for one call's inferred keys.
const confirmTime = 3 * time.Second

// linker answers from one snapshot.
type linker struct {
	session  *gate.Session
	snapshot *catalog.Snapshot
	tables   map[catalog.ID]*catalog.Table
	Links
}

func newLinker(s *gate.Session, snapshot *catalog.Snapshot) *linker {
	tables, _ := gate.Memo(s, "tables by id", snapshot, func() (map[catalog.ID]*catalog.Table, error) {
		tables := map[catalog.ID]*catalog.Table{}
		for i, table := range snapshot.Tables {
			tables[table.ID] = &snapshot.Tables[i]
		}
		return tables, nil
	})
	return &linker{s, snapshot, tables, Links{Relationships: []Relationship{}}}
}

// Relationships returns the join paths from table to another, or else the keys of
// table, or else those of the schema, or else all.
func Relationships(ctx context.Context, s *gate.Session, schema, table, to string) (Links, error) {
	if to != "" && table == "" {
		return Links{}, fault.New(fault.InvalidInput, "to needs table").
			WithHint("Name the table at which the join starts.")
	}
	snapshot, err := s.Catalog(ctx, gate.Freshness(to != ""))
	if err != nil {
		return Links{}, err
	}
	l := newLinker(s, snapshot)
	declared, wanted := snapshot.ForeignKeys, func(catalog.ForeignKey) bool { return true }
	switch {
	case to != "":
		err = l.findPaths(ctx, schema, table, to)
		return l.Links, err
	case table != "":
		var one *catalog.Table
		one, declared, err = s.Table(ctx, schema, table)
		wanted = func(key catalog.ForeignKey) bool { return key.From.Table == one.ID || key.To.Table == one.ID }
	case schema != "":
		schema, err = gate.FindSchema(snapshot, schema)
		wanted = func(key catalog.ForeignKey) bool { return key.From.Table.Schema == schema }
	}
	if err != nil {
		return Links{}, err
	}
	for _, key := range declared {
		if table != "" || wanted(key) {
			l.addDeclared(key)
		}
	}
	for _, key := range snapshot.NotedKeys {
		if wanted(key) {
			l.Noted = append(l.Noted, linkOf(snapshot, key))
		}
	}
	ctx, cancel := confirming(ctx)
	defer cancel()
	for _, key := range joins.Proposals(s, snapshot) {
		if wanted(key.ForeignKey) {
			l.addInferred(l.confirm(ctx, key))
		}
	}
	return l.Links, nil
}

func confirming(ctx context.Context) (context.Context, func()) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, min(confirmTime, time.Until(deadline)/2))
}

func (l *linker) confirm(ctx context.Context, key joins.Inferred) joins.Inferred {
	return joins.Confirm(ctx, l.session, l.tables[key.From.Table], l.tables[key.To.Table], key)
}

func (l *linker) addDeclared(key catalog.ForeignKey) {
	relationship := Relationship{foreignKeyOf(key), "many_to_one"}
	if key.Unique {
		relationship.Cardinality = "one_to_one"
	}
	l.Relationships = append(l.Relationships, relationship)
}

func (l *linker) addInferred(key joins.Inferred) {
	if key.Confidence >= joins.Likely {
		link := linkOf(l.snapshot, key.ForeignKey)
		link.Confidence, link.Evidence = math.Round(100*key.Confidence)/100, key.Evidence
		l.Inferred = append(l.Inferred, link)
	}
}

func linkOf(snapshot *catalog.Snapshot, key catalog.ForeignKey) Link {
	return Link{
		FromTable: snapshot.ShortName(key.From.Table), FromColumns: key.From.Columns,
		ToTable: snapshot.ShortName(key.To.Table), ToColumns: key.To.Columns,
	}
}

// KeysByTable lists each key under both of its tables.
func KeysByTable(keys []catalog.ForeignKey) map[catalog.ID][]catalog.ForeignKey {
	touching := map[catalog.ID][]catalog.ForeignKey{}
	for _, key := range keys {
		for _, id := range slices.Compact([]catalog.ID{key.From.Table, key.To.Table}) {
			touching[id] = append(touching[id], key)
		}
	}
	return touching
}
