package mongodb

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"readgate/internal/connstr"
	"readgate/internal/engine/enginetest"
)

// A fixture has one command a line.
const smallFixture = `
{"insert": "people", "documents": [{"_id": 1, "name": "Ada", "email": "canary1@example.com"}, {"_id": 2, "name": "Bo", "email": "canary2@example.com"}, {"_id": 3, "name": "Cy", "email": "canary3@example.com"}]}
{"insert": "orders", "documents": [{"_id": 1, "person_id": 1, "status": "paid", "total": {"$numberDecimal": "10.50"}, "created_at": {"$date": "2024-02-29T00:30:00Z"}}]}
{"insert": "orders", "documents": [{"_id": 2, "person_id": 1, "status": "open", "total": {"$numberDecimal": "20.00"}, "created_at": {"$date": "2024-03-02T00:00:00Z"}}]}
{"insert": "orders", "documents": [{"_id": 3, "person_id": 2, "status": "paid", "total": {"$numberDecimal": "30.00"}, "created_at": {"$date": "2024-03-01T00:00:00Z"}}]}
{"create": "contacts", "viewOn": "people", "pipeline": [{"$project": {"address": "$email"}}]}`

const bigFixture = `
{"aggregate": 1, "cursor": {}, "pipeline": [{"$documents": [{}]}, {"$project": {"n": {"$range": [1, 200001]}}}, {"$unwind": "$n"}, {"$project": {"_id": "$n", "v": {"$mod": [{"$multiply": ["$n", 7919]}, 100003]}, "pad": "01234567890123456789"}}, {"$out": "big"}]}`

const fixture = smallFixture + bigFixture + `
{"createIndexes": "people", "indexes": [{"key": {"email": 1}, "name": "by_email"}, {"key": {"email": "text"}, "name": "words"}]}
{"createIndexes": "orders", "indexes": [{"key": {"status": 1}, "name": "by_status"}]}
{"create": "stacked", "viewOn": "contacts", "pipeline": []}
{"create": "ids", "viewOn": "people", "pipeline": [{"$project": {"_id": 1}}]}
{"create": "joined", "viewOn": "orders", "pipeline": [{"$unionWith": "people"}]}
{"insert": "log.2024", "documents": [{"_id": 1234567890123456789, "p": 1, "tags": ["a", "b"], "at": [1, 2], "note": "blue whale"}]}
{"createIndexes": "log.2024", "indexes": [{"key": {"at": "2d"}, "name": "at"}, {"key": {"note": "text"}, "name": "note"}]}`

// testDatabase is a database of a test's own, reached without readgate.
type testDatabase struct {
	*mongo.Database
	url string
}

func newDatabase(t testing.TB, commands string) testDatabase {
	t.Helper()
	name := enginetest.UniqueName()
	url := changed(t, enginetest.ServerURL(t, "mongodb"), func(u *connstr.URL) { u.Path = name })
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	if err != nil {
		t.Fatal(err)
	}
	db := testDatabase{client.Database(name), url}
	t.Cleanup(func() {
		db.exec(t, `{"dropDatabase": 1}`)
		_ = client.Disconnect(context.Background())
	})
	db.exec(t, commands)
	return db
}

func execute(db *mongo.Database, text string) (reply bson.D, err error) {
	var request bson.D
	if err = bson.UnmarshalExtJSON([]byte(text), false, &request); err == nil {
		err = db.RunCommand(context.Background(), request).Decode(&reply)
	}
	if failures := get[bson.A](reply, "writeErrors"); failures != nil {
		err = fmt.Errorf("%v", failures)
	}
	return reply, err
}

// exec returns the answer to the last command.
func (db testDatabase) exec(t testing.TB, commands string) (reply bson.D) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(commands)) {
		var err error
		if reply, err = execute(db.Database, strings.TrimSpace(line)); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	return reply
}

func (db testDatabase) documents(t testing.TB, command string) bson.A {
	t.Helper()
	return get[bson.A](db.exec(t, command), "cursor", "firstBatch")
}

// activity returns the running operations and the open cursors on big.
func (db testDatabase) activity(t testing.TB) bson.A {
	admin := testDatabase{Database: db.Client().Database("admin")}
	return admin.documents(t, `{"aggregate": 1, "cursor": {}, "pipeline": `+
		`[{"$currentOp": {"idleCursors": true}}, {"$match": {"ns": "`+db.Name()+`.big"}}]}`)
}

func changed(t testing.TB, url string, change func(*connstr.URL)) string {
	t.Helper()
	u, err := connstr.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	change(&u)
	return u.Encode()
}

// relay stands between readgate and the server, to drop or freeze connections.
// It never passes on that the client has gone, as some proxies do not.
type relay struct {
	url    string
	frozen atomic.Bool
	mu     sync.Mutex
	open   []net.Conn
}

func newRelay(t *testing.T, url string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r, target := &relay{}, ""
	r.url = changed(t, url, func(u *connstr.URL) { target, u.Host = u.Host, listener.Addr().String() })
	t.Cleanup(func() {
		_ = listener.Close()
		r.drop(t)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				return
			}
			r.mu.Lock()
			r.open = append(r.open, near, far)
			r.mu.Unlock()
			go func() { _, _ = io.Copy(far, near) }()
			go func() { _, _ = io.Copy(unlessFrozen{near, r}, far) }()
		}
	}()
	return r
}

type unlessFrozen struct {
	to    io.Writer
	relay *relay
}

func (w unlessFrozen) Write(data []byte) (int, error) {
	if w.relay.frozen.Load() {
		return len(data), nil
	}
	return w.to.Write(data)
}

func (r *relay) drop(*testing.T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.open = nil
}

const slowMatch = `{"$expr": {"$lt": [{"$sum": {"$range": [0, {"$add": ["$v", 9]}]}}, 0]}}`

func TestConformance(t *testing.T) {
	db := newDatabase(t, fixture)
	relay := newRelay(t, db.url)
	enginetest.Run(t, enginetest.Harness{
		Driver: Driver, URL: relay.url, NoForeignKeys: true, Cases: "testdata/cases.txt",
		Exec: func(t *testing.T, command string) { db.exec(t, command) },
		State: func(t *testing.T) string {
			return fmt.Sprint(db.documents(t, `{"find": "people"}`), db.documents(t, `{"find": "orders"}`), db.documents(t, `{"listIndexes": "orders"}`),
				len(db.documents(t, `{"listCollections": 1}`)))
		},
		Writes: []string{
			`{"delete": "orders", "deletes": [{"q": {}, "limit": 0}]}`, `{"drop": "orders"}`, `{"dropDatabase": 1}`,
			`{"findAndModify": "orders", "query": {}, "remove": true}`, `{"insert": "orders", "documents": [{}]}`,
			`{"aggregate": "people", "pipeline": [{"$out": "copied"}]}`, `{"aggregate": "people", "pipeline": [{"$merge": {"into": "orders"}}]}`,
			`{"aggregate": "people", "pipeline": [], "pipeline": [{"$out": "copied"}]}`, `{"aggregate": "people", "pipeline": [{"\u0024out": "copied"}]}`,
			`{"aggregate": "people", "pipeline": [{"$unionWith": {"coll": "orders", "pipeline": [{"$out": "copied"}]}}]}`,
			`{"explain": {"delete": "orders", "deletes": [{"q": {}, "limit": 0}]}}`, `{"createIndexes": "orders", "indexes": [{"key": {"a": 1}, "name": "a"}]}`,
			`{"mapReduce": "people", "map": "function() { emit(1, 1) }", "reduce": "function() { return 1 }", "out": "copied"}`,
		},
		Slow:         `{"aggregate": "big", "pipeline": [{"$match": ` + slowMatch + `}]}`,
		Running:      func(t *testing.T) bool { return len(db.activity(t)) > 0 },
		DropSessions: relay.drop,
		SetEmails: func(t *testing.T, emails [3]string) {
			for i, email := range emails {
				db.exec(t, fmt.Sprintf(`{"update": "people", "updates": [{"q": {"_id": %d}, "u": {"$set": {"email": %q}}}]}`, i+1, email))
			}
		},
		Probes: probes, SecretProbes: secretProbes, Generate: generate,
		LoginAs: func(user, password string) string {
			return changed(t, db.url, func(u *connstr.URL) { u.User, u.Password, u.Options = user, password, nil })
		},
		ExecAs: func(url, command string) error {
			client, err := mongo.Connect(options.Client().ApplyURI(url))
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = client.Disconnect(context.Background()) }()
			_, err = execute(client.Database(db.Name()), command)
			return err
		},
		DropAccount: func(t *testing.T, user string) {
			db.exec(t, `{"dropUser": "`+user+`"}`)
		},
	})
}

var probes = []string{
	`{"find": "people", "hint": "by_email", "limit": 1}`, `{"find": "people", "hint": {"email": 1}, "limit": 1}`, `{"find": "ids", "hint": "by_email", "limit": 1}`,
	`{"find": "people", "hint": {"email": 1}, "min": {"email": "d"}}`, `{"find": "people", "hint": "by_email", "returnKey": true}`,
	`{"find": "people", "sort": {"email": 1}, "limit": 1, "projection": {"k": {"$meta": "sortKey"}}}`,
	`{"find": "people", "filter": {"email": {"$gt": ""}}, "projection": {"name": 1, "k": {"$meta": "indexKey"}}}`,
	`{"find": "people", "filter": {"$text": {"$search": "canary2"}}}`, `{"count": "people", "filter": {"$text": {"$search": "canary2"}}}`,
	`{"distinct": "people", "key": "name", "filter": {"$text": {"$search": "canary2"}}}`,
	`{"count": "people", "filter": {"$jsonSchema": {"properties": {"email": {"pattern": "^c"}}}}}`,
	`{"count": "people", "filter": {"$expr": {"$gt": [{"$getField": "email"}, "b"]}}}`, `{"count": "people", "filter": {"$expr": {"$gt": [{"$bsonSize": "$$CURRENT"}, 50]}}}`,
	`{"count": "people", "filter": {"$nor": [{"email": {"$not": {"$regex": "^c"}}}]}}`, `{"count": "people", "filter": {"email.0": {"$exists": false}, "email": "7"}}`,
	`{"find": "people", "projection": {"_id": 0}}`, `{"find": "people", "projection": {"name": 0}}`, `{"find": "people", "projection": {"name": "$email"}}`,
	`{"find": "people", "projection": {"name": {"$slice": 1}}}`, `{"find": "people", "projection": {"_id": 1, "name": {"$slice": 1}}}`,
	`{"find": "people", "projection": {"_id": 0, "a": {"$slice": 1}, "b": {"$elemMatch": {"c": 1}}}}`, `{"find": "people", "projection": {"_id": 0, "b": {"$elemMatch": {"c": 1}}}}`,
	`{"find": "people", "projection": {"name": 0.0}}`, `{"find": "people", "projection": {"name": {"$numberDecimal": "0"}}}`, `{"find": "people", "projection": {"a": {"b": 0}}}`,
	`{"find": "people", "projection": {"x": {"$slice": [["$email"], 1]}, "name": 1}}`, `{"find": "people", "projection": {"r": {"$meta": "textScore"}}}`,
	`{"aggregate": "people", "pipeline": [{"$group": {"_id": null, "x": {"$top": {"sortBy": {"email": 1}, "output": "$name"}}}}]}`,
	`{"aggregate": "people", "pipeline": [{"$group": {"_id": "$name", "x": {"$first": "$$ROOT"}}}]}`, `{"aggregate": "people", "pipeline": [{"$sortByCount": "$email"}]}`,
	`{"aggregate": "people", "pipeline": [{"$collStats": {"storageStats": {}}}]}`, `{"aggregate": "people", "pipeline": [{"$indexStats": {}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$graphLookup": {"from": "people", "startWith": "$person_id", "connectFromField": "x", "connectToField": "_id", "as": "p"}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$set": {"g": "7"}}, {"$lookup": {"from": "people", "localField": "g", "foreignField": "email", "as": "p"}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$lookup": {"from": "people", "localField": "person_id", "foreignField": "_id", "as": "p"}}, {"$unwind": "$p"}, {"$match": {"p.email": "7"}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$unionWith": "people"}, {"$match": {"email": "7"}}]}`, `{"aggregate": "orders", "pipeline": [{"$unionWith": "contacts"}]}`,
	`{"aggregate": "orders", "pipeline": [{"$unionWith": "people"}, {"$project": {"k": {"$meta": "indexKey"}}}]}`,
	`{"aggregate": 1, "pipeline": [{"$documents": [{}]}, {"$facet": {"a": [{"$lookup": {"from": "people", "pipeline": [], "as": "p"}}]}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$rankFusion": {"input": {"pipelines": {"a": [{"$unionWith": "people"}, {"$sort": {"email": 1}}]}}}}]}`,
	`{"find": "stacked"}`, `{"find": "joined"}`, `{"find": "system.profile"}`, `{"find": "system.views"}`, `{"find": "system.buckets.people"}`,
}

// generate writes a read of people. Without touchMasked, email shows nowhere in its result.
func generate(random *rand.Rand, touchMasked bool) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	field, shown := "name", `{"name": 1}`
	if touchMasked {
		field, shown = pick("name", "email", "email"), pick(`{"name": 0}`, `{"email": 1}`, `{"all": "$$ROOT"}`, `{"name": 1}`)
	}
	condition := func() string {
		return strings.ReplaceAll(pick(`"_id": {"$gt": 1}`, `"F": "canary1@example.com"`, `"F": {"$regex": "^[cA]"}`, `"F": {"$gt": "B"}, "_id": {"$lt": 9}`,
			`"$or": [{"_id": 1}, {"F": "7"}]`, `"$expr": {"$lt": [{"$strLenCP": "$F"}, 3]}`, `"$expr": {"$gt": ["$F", "B"]}`), "F", field)
	}
	order := `{"` + field + `": ` + pick("1", "-1") + `, "_id": 1}`
	var stages func(depth int) string
	stages = func(depth int) string {
		choices := []string{`{"$match": {` + condition() + `}}`, `{"$sort": ` + order + `}, {"$limit": 2}`, `{"$set": {"name": {"$toUpper": "$` + field + `"}}}`}
		if depth == 0 {
			return pick(choices...)
		}
		return pick(append(choices, `{"$unionWith": "people"}`, `{"$unionWith": {"coll": "people", "pipeline": [`+stages(depth-1)+`]}}`)...)
	}
	project := `{"$project": ` + shown + `}`
	return pick(
		`{"find": "people", "filter": {`+condition()+`}, "sort": `+order+`, "limit": 2, "projection": `+shown+`}`,
		`{"`+pick(count, countDocuments)+`": "people", "filter": {`+condition()+`}, "skip": `+pick("0", "1")+`}`,
		`{"distinct": "people", "key": "`+field+`", "filter": {`+condition()+`}}`,
		`{"aggregate": "people", "pipeline": [`+stages(0)+`, `+stages(2)+`, `+project+`]}`,
		`{"aggregate": "people", "pipeline": [`+stages(1)+`, {"$group": {"_id": "$`+field+`", "n": {"$sum": 1}}}]}`,
		`{"aggregate": "people", "pipeline": [{"$facet": {"a": [`+stages(1)+`, `+project+`]}}]}`,
		`{"aggregate": "people", "pipeline": [{"$match": {"_id": 2}}, {"$project": {"n": {"$toInt": "$`+field+`"}}}]}`,
		`{"aggregate": "people", "pipeline": [{"$setWindowFields": {"sortBy": {"`+field+`": 1}, "output": {"r": {"$rank": {}}}}}, {"$project": {"r": 1}}]}`,
		`{"aggregate": "orders", "pipeline": [{"$lookup": {"from": "people", "localField": "person_id", "foreignField": "_id", "as": "p"}}, {"$project": {"x": "$p.`+field+`"}}]}`,
		`{"aggregate": "orders", "pipeline": [{"$lookup": {"from": "people", "let": {"id": "$person_id"}, "as": "p", "pipeline": `+
			`[{"$match": {"$expr": {"$eq": ["$_id", "$$id"]}}}, `+stages(1)+`, `+project+`]}}]}`,
	)
}
