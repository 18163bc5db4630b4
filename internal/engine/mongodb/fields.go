package mongodb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// Bounds on samples, for large documents and large databases.
const (
	maxSampleBytes = 64 << 20 // in one request

	searchDocuments   = 20   // of each collection, when all are loaded
	searchCollections = 1000 // sampled in unions
	searchSingly      = 50   // visited one at a time: views, and for indexes
	searchPatience    = 3 * time.Second
)

// sampleFields takes the first documents where a random draw would read them all.
func (db *database) sampleFields(ctx context.Context, name string, random bool, size int) (*inference, error) {
	stage := doc("$limit", size)
	if random {
		stage = doc("$sample", doc("size", size))
	}
	found := &inference{uuids: db.uuids}
	err := db.streamSample(ctx, doc(aggregate, name, "pipeline", bson.A{stage}, "cursor", bson.D{}), found.add)
	if random && isComplaint(err) {
		return db.sampleFields(ctx, name, false, size)
	}
	return found, err
}

func (db *database) streamSample(ctx context.Context, request bson.D, each func(bson.Raw)) error {
	room := maxSampleBytes
	err := db.stream(ctx, request, func(document bson.Raw) error {
		each(document)
		if room -= len(document); room < 0 {
			return engine.ErrEnough
		}
		return nil
	})
	if errors.Is(err, engine.ErrEnough) {
		return nil
	}
	return err
}

// sketch fills in a database's collections with bounded work. Each step may run
// out of time.
func (db *database) sketch(ctx context.Context, tables []catalog.Table) {
	var plain, singly []string
	samples, byName := map[string]*inference{}, map[string]*catalog.Table{}
	for i, table := range tables {
		samples[table.Name], byName[table.Name] = &inference{uuids: db.uuids}, &tables[i]
		if table.PrimaryKey == nil {
			singly = append(singly, table.Name)
		} else {
			plain = append(plain, table.Name)
		}
	}
	unions := slices.Collect(slices.Chunk(plain[:min(len(plain), searchCollections)], unionSize))
	withinBudget(ctx, unions, func(ctx context.Context, names []string) {
		if isComplaint(db.sampleTogether(ctx, names, samples)) { // a server without $unionWith
			singly = slices.Concat(names, singly)
		}
	})
	withinBudget(ctx, plain[:min(len(plain), searchSingly)], func(ctx context.Context, name string) {
		_ = db.addIndexes(ctx, byName[name])
	})
	if len(plain) < len(tables) {
		views, _ := db.views(ctx) // the account may not see definitions
		for name, view := range views {
			cmp.Or(byName[name], new(catalog.Table)).Definition = relaxed(view.Options)
		}
	}
	withinBudget(ctx, singly[:min(len(singly), searchSingly)], func(ctx context.Context, name string) {
		samples[name], _ = db.sampleFields(ctx, name, false, searchDocuments)
	})
	for name, table := range byName {
		if sample := samples[name]; sample.documents > 0 {
			table.Columns, table.SampleSize = sample.columns(), sample.documents
		}
	}
}

// withinBudget visits items for searchPatience, or a quarter of the call's time.
func withinBudget[T any](ctx context.Context, items []T, visit func(context.Context, T)) {
	patience := searchPatience
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/4)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i := 0; i < len(items) && ctx.Err() == nil; i++ {
		visit(ctx, items[i])
	}
}

func (db *database) sampleTogether(ctx context.Context, names []string, samples map[string]*inference) error {
	request := union(names, func(name string) bson.A {
		return bson.A{doc("$sample", doc("size", searchDocuments)), doc("$project", doc("_id", 0, "in", doc("$literal", name), "document", "$$ROOT"))}
	})
	return db.streamSample(ctx, request, func(tagged bson.Raw) {
		name, _ := tagged.Lookup("in").StringValueOK()
		if document, ok := tagged.Lookup("document").DocumentOK(); ok && samples[name] != nil {
			samples[name].add(document)
		}
	})
}
