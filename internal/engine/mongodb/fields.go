package mongodb

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// Bounds on inference, for documents whose keys are data and for large databases.
const (
	maxPaths       = 500
	maxPathDepth   = 8
	maxItems       = 20       // of an array
	maxSampleBytes = 64 << 20 // in one request

	searchDocuments   = 20   // of each collection, when all are loaded
	searchCollections = 1000 // sampled in unions
	searchSingly      = 50   // visited one at a time: views, and for indexes
	searchPatience    = 3 * time.Second
)

// typeNames are PyMongo's, as dbread shows them.
var typeNames = map[bson.Type]string{
	bson.TypeNull: "null", bson.TypeUndefined: "null", bson.TypeBoolean: "bool", bson.TypeInt32: "int", bson.TypeInt64: "int",
	bson.TypeDouble: "double", bson.TypeString: "string", bson.TypeSymbol: "string", bson.TypeEmbeddedDocument: "object",
	bson.TypeArray: "array", bson.TypeObjectID: "ObjectId", bson.TypeDateTime: "datetime", bson.TypeDecimal128: "Decimal128",
	bson.TypeBinary: "Binary", bson.TypeRegex: "Regex", bson.TypeTimestamp: "Timestamp", bson.TypeJavaScript: "Code",
	bson.TypeCodeWithScope: "Code", bson.TypeDBPointer: "DBRef", bson.TypeMinKey: "MinKey", bson.TypeMaxKey: "MaxKey",
}

const emptyArray = "array<unknown>"

// inference gathers the dotted paths of a sample.
type inference struct {
	documents int
	paths     map[string]*sighting
}

type sighting struct {
	types     map[string]bool
	documents int
	last      int // the document in which it was last seen
}

func (in *inference) add(document bson.Raw) {
	if in.documents++; in.paths == nil {
		in.paths = map[string]*sighting{}
	}
	in.addMembers("", document, 0)
}

func (in *inference) addMembers(prefix string, document bson.Raw, depth int) {
	elements, _ := document.Elements() // the server sends well-formed documents
	for _, element := range elements {
		path := prefix + element.Key()
		seen := in.paths[path]
		if seen == nil {
			if len(in.paths) == maxPaths {
				continue
			}
			seen = &sighting{types: map[string]bool{}}
			in.paths[path] = seen
		}
		if seen.last != in.documents {
			seen.documents, seen.last = seen.documents+1, in.documents
		}
		seen.types[in.addValue(path, element.Value(), depth)] = true
	}
}

// addValue returns the name of the value's type. The documents in an array
// share its path, as they do in a query.
func (in *inference) addValue(path string, v bson.RawValue, depth int) string {
	switch {
	case depth == maxPathDepth:
	case v.Type == bson.TypeEmbeddedDocument:
		in.addMembers(path+".", v.Document(), depth+1)
	case v.Type == bson.TypeArray:
		items, _ := v.Array().Values()
		if len(items) == 0 {
			return emptyArray
		}
		types := map[string]bool{}
		for _, item := range items[:min(len(items), maxItems)] {
			in.addValue(path, item, depth+1)
			types[typeNames[item.Type]] = true
		}
		return "array<" + strings.Join(slices.Sorted(maps.Keys(types)), "|") + ">"
	}
	return typeNames[v.Type]
}

// columns returns the paths in order. Neither null nor an empty array is drift.
func (in *inference) columns() (columns []catalog.Column) {
	for _, path := range slices.Sorted(maps.Keys(in.paths)) {
		seen := in.paths[path]
		types := slices.Sorted(maps.Keys(seen.types))
		hasItems := slices.ContainsFunc(types, func(name string) bool { return name != emptyArray && strings.HasPrefix(name, "array") })
		types = slices.DeleteFunc(types, func(name string) bool { return hasItems && name == emptyArray })
		columns = append(columns, catalog.Column{
			Name: path, Types: types, Type: strings.Join(types, "|"), Nullable: seen.documents < in.documents,
			TypeDrift: len(types) > 2 || len(types) == 2 && !seen.types["null"],
			Frequency: max(math.Round(100*float64(seen.documents)/float64(in.documents))/100, 0.01),
		})
	}
	return columns
}

// sampleFields takes the first documents where a random draw would read them all.
func (db *database) sampleFields(ctx context.Context, name string, random bool, size int) (*inference, error) {
	stage := doc("$limit", size)
	if random {
		stage = doc("$sample", doc("size", size))
	}
	found := &inference{}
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

// sketch fills in all collections with bounded work. Each step may run out of
// time, and a collection that none reaches shows only _id.
func (db *database) sketch(ctx context.Context, tables []catalog.Table) error {
	var plain, singly []string
	samples, byName := map[string]*inference{}, map[string]*catalog.Table{}
	for i, table := range tables {
		samples[table.Name], byName[table.Name] = &inference{}, &tables[i]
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
	withinBudget(ctx, singly[:min(len(singly), searchSingly)], func(ctx context.Context, name string) {
		samples[name], _ = db.sampleFields(ctx, name, false, searchDocuments)
	})
	for name, table := range byName {
		table.Columns, table.SampleSize, table.Partial = samples[name].columns(), samples[name].documents, true
		if len(table.Columns) == 0 {
			table.Columns = []catalog.Column{{Name: "_id"}}
		}
	}
	return ctx.Err()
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
