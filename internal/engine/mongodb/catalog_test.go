package mongodb

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
	"readgate/internal/explore"
	"readgate/internal/guard"
	"readgate/internal/result"
)

func TestDescribe(t *testing.T) {
	db := newDatabase(t, `
{"create": "c", "validator": {"_id": {"$gt": 0}}}
{"insert": "c", "documents": [{"_id": 1, "n": 1, "o": {"p": null}, "l": []}, {"_id": 2, "n": "1", "o": {"p": 1.5}, "l": [{"q": true}, {"q": false}, 1]}, {"_id": 3}]}
{"createIndexes": "c", "indexes": [{"key": {"n": 1, "o.p": -1}, "name": "pair", "unique": true, "partialFilterExpression": {"n": {"$gt": 0}}}]}`)
	var table explore.Description
	enginetest.Start(t, Driver, db.url).Decode("describe_table", enginetest.Args{"table": "c"}, &table)
	const fields = `[{_id [int] 1 false true false } {l [array<int|object>] 0.67 false false false } ` +
		`{n [int string] 0.67 true false false } {o [object] 0.67 false false false } ` +
		`{o.p [double null] 0.67 false false false } {l.q [bool] 0.33 false false false }]`
	if got := fmt.Sprint(table.Fields); got != fields || table.SampleSize != 3 || *table.RowEstimate != 3 || table.Checks[0].SQL != `{"_id":{"$gt":0}}` {
		t.Errorf("got %+v", table)
	}
	const index = `{"name":"pair","columns":["n","o.p"],"unique":true,"descending":["o.p"],"predicate":"{\"n\":{\"$gt\":0}}","keys":[["n",1],["o.p",-1]]}`
	if got := string(result.Marshal(table.Indexes[1])); got != index {
		t.Errorf("got %s", got)
	}
}

var shellLine = regexp.MustCompile(`^db(?:\.getCollection\("(\w+)"\))?\.(\w+)\((.*)\);$`)

func TestDDLReplays(t *testing.T) {
	original, replayed := newDatabase(t, `
{"create": "c", "validator": {"at": {"$gt": {"$date": "2020-01-01T00:00:00Z"}}, "n": {"$ne": 1234567890123456789}}, "validationAction": "warn", "collation": {"locale": "fr"}}
{"createIndexes": "c", "indexes": [{"key": {"a": 1, "b": -1}, "name": "ab", "unique": true, "sparse": true}, {"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 60}, {"key": {"g": "2dsphere"}, "name": "g"}]}
{"create": "capped", "capped": true, "size": 4096, "max": 5}
{"createIndexes": "capped", "indexes": [{"key": {"k": 1, "t": "text", "u": "text"}, "name": "words", "weights": {"t": 5}}]}
{"create": "clustered", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}
{"create": "series", "timeseries": {"timeField": "at", "metaField": "m"}}
{"create": "v", "viewOn": "capped", "pipeline": [{"$match": {"a": 1.0}}]}`), newDatabase(t, "")
	s := enginetest.Start(t, Driver, original.url)
	for _, name := range []string{"c", "capped", "clustered", "series", "v"} {
		var reply struct{ DDL string }
		s.Decode("describe_table", enginetest.Args{"table": name}, new(explore.Description))
		s.Decode("get_table_ddl", enginetest.Args{"table": name}, &reply)
		for line := range strings.SplitSeq(strings.NewReplacer("EJSON.deserialize(", "", ", {relaxed: false})", "").Replace(reply.DDL), "\n") {
			call := shellLine.FindStringSubmatch(line)
			holder, _ := readDocument(`{"v": [`+call[3]+`]}`, false)
			arguments := get[bson.A](holder, "v")
			settings := get[bson.D](arguments[len(arguments)-1])
			switch call[2] {
			case "createCollection":
				replayed.exec(t, relaxed(append(doc("create", arguments[0]), settings...)))
			case "createView":
				replayed.exec(t, relaxed(append(doc("create", arguments[0], "viewOn", arguments[1], "pipeline", arguments[2]), settings...)))
			default:
				replayed.exec(t, relaxed(doc("createIndexes", call[1], "indexes", bson.A{with(settings, "key", arguments[0])})))
			}
		}
		definition := func(db testDatabase) string {
			text := relaxed(get[bson.D](db.documents(t, `{"listCollections": 1, "filter": {"name": "`+name+`"}}`)[0], "options"))
			if name == "v" {
				return text
			}
			for _, index := range db.documents(t, `{"listIndexes": "`+name+`"}`) {
				text += relaxed(bson.D(slices.SortedFunc(slices.Values(get[bson.D](index)), func(a, b bson.E) int { return strings.Compare(a.Key, b.Key) })))
			}
			return text
		}
		if got, want := definition(replayed), definition(original); got != want {
			t.Errorf("%s\n gave %s\n want %s", reply.DDL, got, want)
		}
	}
}

func TestCatalogSurvivesABrokenView(t *testing.T) {
	db := newDatabase(t, smallFixture+nestedFixture+`
{"create": "empty"}
{"create": "broken", "viewOn": "people", "pipeline": [{"$set": {"n": {"$toInt": "$name"}}}]}`)
	snapshot, err := enginetest.Open(t, Driver, db.url).Catalog(t.Context(), catalog.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, table := range snapshot.Tables {
		for _, column := range table.Columns {
			names = append(names, "column "+table.Name+"."+column.Name)
		}
		for _, index := range table.Indexes {
			names = append(names, "index "+table.Name+"."+index.Name)
		}
	}
	for _, want := range []string{"column users.cards.kind", "column contacts.address", "column empty._id", "column broken._id", "index users.bio"} {
		if err != nil || !slices.Contains(names, want) {
			t.Errorf("no %s in %v (%v)", want, names, err)
		}
	}
}

func withCostGuard(documents int64) func(*config.Config, *config.Connection) {
	return func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = documents }
}

func TestEstimate(t *testing.T) {
	db := enginetest.Open(t, Driver, newDatabase(t, smallFixture+bigFixture+`
{"create": "grouped", "viewOn": "big", "pipeline": [{"$group": {"_id": "$v"}}]}`).url)
	const few, all = 2000, enginetest.BigRows
	lookup := func(spec string) string {
		return `{"aggregate": "people", "pipeline": [{"$lookup": {"from": "big", "as": "b", ` + spec + `}}]}`
	}
	for text, want := range map[string][2]int64{
		`{"find": "big"}`: {10, 10}, `{"find": "big", "skip": 5000}`: {5010, 5010}, `{"find": "absent"}`: {0, 0}, `{"estimatedDocumentCount": "big"}`: {0, 0},
		`{"find": "big", "filter": {"_id": 5}}`: {1, 1}, `{"find": "big", "sort": {"_id": -1}}`: {10, 10}, `{"find": "big", "sort": {"v": 1}}`: {all, all},
		`{"find": "big", "filter": {"v": -1}}`: {all, all}, `{"find": "big", "filter": {"v": {"$gt": 50000}}}`: {10, 100},
		`{"count": "big", "filter": {"_id": {"$lt": 9}}}`: {1, few}, `{"count": "big", "filter": {"_id": {"$gt": 0}, "v": 1}}`: {all, all},
		`{"count": "big", "filter": {"$or": [{"_id": 1}, {"_id": {"$gt": 100000}}]}}`: {all / 3, all},
		`{"countDocuments": "big"}`: {all, all}, `{"distinct": "big", "key": "v"}`: {all, all}, `{"distinct": "big", "key": "_id"}`: {all / 2, all}, `{"find": "grouped"}`: {all, all},
		`{"aggregate": "big", "pipeline": [{"$unwind": "$v"}]}`:                                       {10, 10},
		`{"aggregate": "big", "pipeline": [{"$sample": {"size": 5}}]}`:                                {1, few},
		`{"aggregate": "big", "pipeline": [{"$facet": {"a": [{"$count": "n"}]}}]}`:                    {all, all},
		`{"aggregate": "people", "pipeline": [{"$unionWith": "big"}]}`:                                {10, 20},
		`{"aggregate": 1, "pipeline": [{"$documents": []}, {"$unionWith": "big"}, {"$count": "n"}]}`:  {all, all},
		lookup(`"localField": "_id", "foreignField": "_id"`):                                          {6, 6},
		lookup(`"localField": "_id", "foreignField": "v"`):                                            {3 * all, 4 * all},
		lookup(`"pipeline": [{"$count": "n"}]`):                                                       {all, all + 3},
		lookup(`"let": {"n": "$_id"}, "pipeline": [{"$match": {"$expr": {"$eq": ["$_id", "$$n"]}}}]`): {6, 6},
	} {
		read, err := guard.Approve(t.Context(), db, guard.Request{Text: text, MaxLength: 1000, MaxRows: 10})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := db.Estimate(t.Context(), read); err != nil || got < want[0] || got > want[1] {
			t.Errorf("%s: got %d (%v), want %v", text, got, err, want)
		}
	}
}

// The server counts the commands of an application only by profiling them.
func TestCatalogRoundTripsAreBounded(t *testing.T) {
	db := newDatabase(t, "")
	for i := range unionSize + 10 {
		db.exec(t, fmt.Sprintf(`{"insert": "c%03d", "documents": [{"f%[1]d": 1}]}`, i))
	}
	db.exec(t, `{"profile": 2}`)
	reader := enginetest.Open(t, Driver, db.url)
	snapshot, err := reader.Catalog(t.Context(), catalog.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	tables := snapshot.Tables
	if len(tables) != unionSize+10 || *tables[0].RowEstimate != 1 || len(tables[len(tables)-1].Columns) != 2 {
		t.Fatalf("got %d tables, the last %+v", len(tables), tables[len(tables)-1])
	}
	if n := amount(db.exec(t, `{"count": "system.profile", "query": {"appName": "readgate"}}`), "n"); n == 0 || n > searchSingly+10 {
		t.Errorf("%d commands", n)
	}
}
