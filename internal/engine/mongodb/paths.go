package mongodb

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// Bounds on inference, for documents whose keys are data.
const (
	maxPaths     = 500 // that are listed
	maxPathDepth = 8
	maxItems     = 20     // of an array
	maxKeys      = 1000   // of one object; further ones are folded at once
	maxSightings = 20_000 // in one sample, but for the top level's
)

// typeNames are PyMongo's, as dbread shows them.
var typeNames = map[bson.Type]string{
	bson.TypeNull: "null", bson.TypeUndefined: "null", bson.TypeBoolean: "bool", bson.TypeInt32: "int",
	bson.TypeInt64: "int", bson.TypeDouble: "double", bson.TypeString: "string", bson.TypeSymbol: "string",
	bson.TypeEmbeddedDocument: "object", bson.TypeArray: "array", bson.TypeObjectID: "ObjectId",
	bson.TypeDateTime: "datetime", bson.TypeDecimal128: "Decimal128", bson.TypeBinary: "Binary",
	bson.TypeRegex: "Regex", bson.TypeTimestamp: "Timestamp", bson.TypeJavaScript: "Code",
	bson.TypeCodeWithScope: "Code", bson.TypeDBPointer: "DBRef", bson.TypeMinKey: "MinKey", bson.TypeMaxKey: "MaxKey",
}

const emptyArray = "array<unknown>"

// inference gathers the dotted paths of a sample.
type inference struct {
	uuids     uuidForm
	documents int
	sightings int
	root      sighting
}

// sighting is what was seen at one path.
type sighting struct {
	types     map[string]bool
	documents map[int]bool // by their number in the sample
	members   map[string]*sighting
}

func (s *sighting) member(key string) *sighting {
	if s.members == nil {
		s.members = map[string]*sighting{}
	}
	if s.members[key] == nil {
		s.members[key] = &sighting{types: map[string]bool{}, documents: map[int]bool{}}
	}
	return s.members[key]
}

func (in *inference) add(document bson.Raw) {
	in.documents++
	in.addMembers(&in.root, document, 0)
}

func (in *inference) addMembers(parent *sighting, document bson.Raw, depth int) {
	elements, _ := document.Elements() // the server sends well-formed documents
	for _, element := range elements {
		key := element.Key()
		full := len(parent.members) >= maxKeys || len(parent.members) >= manyKeys && generatedKey.MatchString(key)
		if full && parent.members[key] == nil {
			key = engine.AnyKey
		}
		if parent.members[key] == nil {
			if in.sightings >= maxSightings && depth > 0 {
				continue
			}
			in.sightings++
		}
		seen := parent.member(key)
		seen.documents[in.documents] = true
		seen.types[in.addValue(seen, element.Value(), depth)] = true
	}
}

// addValue returns the name of the value's type. The documents in an array
// share its path, as they do in a query.
func (in *inference) addValue(seen *sighting, v bson.RawValue, depth int) string {
	switch {
	case depth == maxPathDepth:
	case v.Type == bson.TypeEmbeddedDocument:
		in.addMembers(seen, v.Document(), depth+1)
	case v.Type == bson.TypeArray:
		items, _ := v.Array().Values()
		if len(items) == 0 {
			return emptyArray
		}
		types := map[string]bool{}
		for _, item := range items[:min(len(items), maxItems)] {
			in.addValue(seen, item, depth+1)
			types[in.uuids.typeName(item)] = true
		}
		return "array<" + strings.Join(slices.Sorted(maps.Keys(types)), "|") + ">"
	}
	return in.uuids.typeName(v)
}

// An object is taken for a map if it has so many keys of a kind.
const (
	generatedKeys = 8   // that look like ids, numbers, dates or addresses
	manyKeys      = 40  // that few of its documents have
	countlessKeys = 200 // of any kind
)

var generatedKey = regexp.MustCompile(`^[\d:T./_-]+Z?$|[\da-fA-F]{8}.*\d|\d.*[\da-fA-F]{8}|\d{5}|.@.`)

// dataKeys returns the keys of an object that are data, and no names.
func (s *sighting) dataKeys() []string {
	var generated, rare []string
	for key, member := range s.members {
		if generatedKey.MatchString(key) {
			generated = append(generated, key)
		}
		if 10*len(member.documents) <= len(s.documents) {
			rare = append(rare, key)
		}
	}
	switch {
	case s.documents == nil: // the fields of a collection may well be many and rare
	case len(rare) >= manyKeys:
		return append(rare, generated...)
	case len(s.members) >= countlessKeys && len(generated) == 0:
		return slices.Collect(maps.Keys(s.members))
	}
	if len(generated) >= generatedKeys || s.members[engine.AnyKey] != nil {
		return generated
	}
	return nil
}

func (s *sighting) absorb(other *sighting) {
	maps.Copy(s.types, other.types)
	maps.Copy(s.documents, other.documents)
	for key, member := range other.members {
		s.member(key).absorb(member)
	}
}

// collect folds each map, and lists the paths below s.
func (in *inference) collect(columns []catalog.Column, prefix string, s *sighting) []catalog.Column {
	for _, key := range s.dataKeys() {
		if member := s.members[key]; member != nil && key != engine.AnyKey {
			delete(s.members, key)
			s.member(engine.AnyKey).absorb(member)
		}
	}
	for key, member := range s.members {
		columns = in.collect(append(columns, in.column(prefix+key, member)), prefix+key+".", member)
	}
	return columns
}

// column takes neither null nor an empty array for drift.
func (in *inference) column(path string, seen *sighting) catalog.Column {
	types := slices.Sorted(maps.Keys(seen.types))
	hasItems := func(name string) bool { return name != emptyArray && strings.HasPrefix(name, "array") }
	if slices.ContainsFunc(types, hasItems) {
		types = slices.DeleteFunc(types, func(name string) bool { return name == emptyArray })
	}
	return catalog.Column{
		Name: path, Types: types, Type: strings.Join(types, "|"), Nullable: len(seen.documents) < in.documents,
		TypeDrift: len(types) > 2 || len(types) == 2 && !seen.types["null"],
		Frequency: max(math.Round(100*float64(len(seen.documents))/float64(in.documents))/100, 0.01),
	}
}

// columns returns the commonest paths, in that order. Of those that tie, the
// deepest are left out first.
func (in *inference) columns() []catalog.Column {
	columns := in.collect(nil, "", &in.root)
	rank := func(depthWeight int) {
		slices.SortFunc(columns, func(a, b catalog.Column) int {
			deeper := depthWeight * (strings.Count(a.Name, ".") - strings.Count(b.Name, "."))
			return cmp.Or(cmp.Compare(b.Frequency, a.Frequency), deeper, strings.Compare(a.Name, b.Name))
		})
	}
	rank(1)
	columns = columns[:min(len(columns), maxPaths)]
	rank(0)
	return columns
}
