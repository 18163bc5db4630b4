package mongodb

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine/enginetest"
	"readgate/internal/guard"
	"readgate/internal/policy"
)

func protect(t *testing.T, url, text string, masks ...string) string {
	t.Helper()
	rules, _ := policy.New(masks, nil)
	rewrite, err := enginetest.Open(t, Driver, url).Protect(t.Context(), guard.Statement{Text: text}, rules)
	protected := rewrite.Text
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return protected
}

// TestMaskAgreesWithTheRules masks random documents in the server, and here by the rules.
func TestMaskAgreesWithTheRules(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var grow func(depth int) any
	grow = func(depth int) any {
		switch kind := random.IntN(4); {
		case depth == 0, kind == 0:
			return bson.A{int32(1), "x", nil, bson.A{}, bson.D{}}[random.IntN(5)]
		case kind == 1:
			return bson.A{grow(depth - 1), grow(depth - 1)}
		}
		document := bson.D{}
		for range 3 {
			document = with(document, []string{"a", "A", "b", "a.b", "ab", "0", "$c", "é", "b\n"}[random.IntN(9)], grow(depth-1))
		}
		return document
	}
	db, stored := newDatabase(t, ""), bson.A{}
	for id := range 60 {
		stored = append(stored, doc("_id", id, "a", grow(4), "B", grow(4), "a.b", grow(2)))
	}
	if _, err := db.Collection("c").InsertMany(t.Context(), stored); err != nil {
		t.Fatal(err)
	}
	for _, masks := range [][]string{{"c.a"}, {"c.a.b"}, {"c.a.b.a", "C.b.É"}, {"c.*b"}, {"c.a*"}, {"c.*.a.*"}, {"c.b.*.$c"}, {"c.a.0", "c.a*b*a"}} {
		rules, _ := policy.New(masks, nil)
		var masked func(path string, v any) any
		masked = func(path string, v any) any {
			if path != "" && rules.Masks(db.Name(), "c", path[1:]) {
				return policy.Mask
			}
			switch v := v.(type) {
			case bson.A:
				items := bson.A{}
				for _, item := range v {
					items = append(items, masked(path, item))
				}
				return items
			case bson.D:
				members := bson.D{}
				for _, member := range v {
					members = append(members, bson.E{Key: member.Key, Value: masked(path+"."+member.Key, member.Value)})
				}
				return members
			}
			return v
		}
		for i, got := range db.documents(t, protect(t, db.url, `{"find": "c", "sort": {"_id": 1}}`, masks...)) {
			if want := relaxed(masked("", stored[i])); relaxed(got) != want {
				t.Fatalf("%v\n got %s\nwant %s", masks, relaxed(got), want)
			}
		}
	}
}

const nestedFixture = `
{"insert": "users", "documents": [{"_id": 1, "name": "Ada", "bio": "blue whale", "at": [1, 2], "cards": [{"kind": "visa", "number": "hush1"}, {"kind": "amex"}, [{"number": "hush2"}]], "auth": {"api": {"Token": "hush3"}}}]}
{"insert": "users", "documents": [{"_id": 2, "name": "Bo", "cards": {"kind": null, "number": {"hush4": 1}}, "auth": {"api": {"token": "hush0"}}, "cards.number": "hush5"}]}
{"createIndexes": "users", "indexes": [{"key": {"bio": "text"}, "name": "bio"}, {"key": {"at": "2d"}, "name": "at"}, {"key": {"name": -1}, "name": "name"}]}`

func TestNestedMasks(t *testing.T) {
	db := newDatabase(t, nestedFixture+"\n"+`{"insert": "deep", "documents": [`+strings.Repeat(`{"a": `, 30)+`{"token": "hush6"}`+strings.Repeat(`}`, 30)+`]}`)
	s := enginetest.Start(t, Driver, db.url, enginetest.WithPolicy([]string{"users.cards.number", "*.*token*"}, nil))
	for text, want := range map[string]string{
		`{"find": "users", "projection": {"cards": 1, "_id": 0}}`:                                                                       `[[[{"kind":"visa","number":"***"},{"kind":"amex"},[{"number":"***"}]]],[{"kind":null,"number":"***"}]]`,
		`{"count": "users", "filter": {"cards.0.number": "hush1"}}`:                                                                     `[[0]]`,
		`{"count": "users", "filter": {"cards.number.hush4": 1}}`:                                                                       `[[0]]`,
		`{"count": "users", "filter": {"cards": {"$elemMatch": {"number": "hush1"}}}}`:                                                  `[[0]]`,
		`{"count": "users", "filter": {"cards": {"$elemMatch": {"kind": "visa"}}}}`:                                                     `[[1]]`,
		`{"count": "users", "filter": {"auth": {"api": {"Token": "hush3"}}}}`:                                                           `[[0]]`,
		`{"count": "users", "filter": {"auth.api": {"$in": [{"Token": "***"}]}}}`:                                                       `[[1]]`,
		`{"distinct": "users", "key": "cards.kind"}`:                                                                                    `[[null],["amex"],["visa"]]`,
		`{"distinct": "users", "key": "auth.api", "filter": {"_id": 2}}`:                                                                `[[{"token":"***"}]]`,
		`{"find": "users", "sort": {"$natural": -1}, "projection": {"name": 1}}`:                                                        `[[2,"Bo"],[1,"Ada"]]`,
		`{"find": "users", "hint": "name", "projection": {"name": 1}}`:                                                                  `[[2,"Bo"],[1,"Ada"]]`,
		`{"find": "users", "filter": {"$text": {"$search": "whale"}}, "projection": {"_id": 1}}`:                                        `[[1]]`,
		`{"aggregate": "users", "pipeline": [{"$geoNear": {"near": [1, 2], "distanceField": "d"}}, {"$project": {"d": 1, "auth": 1}}]}`: `[[1,{"api":{"Token":"***"}},0.0]]`,
	} {
		s.WantRows(text, want)
	}
	for _, text := range []string{
		`{"find": "users", "projection": {"cards": {"$elemMatch": {"number": "hush1"}}}}`, `{"find": "users", "filter": {"cards.kind": "visa"}, "projection": {"cards.$": 1}}`,
		`{"aggregate": "users", "pipeline": [{"$lookup": {"from": "users", "localField": "x", "foreignField": "auth", "as": "y"}}]}`,
		`{"aggregate": "users", "pipeline": [{"$geoNear": {"near": [1, 2], "distanceField": "d", "query": {"cards.number": "hush1"}}}]}`,
		`{"aggregate": "users", "pipeline": [{"$search": {}}]}`,
	} {
		s.WantError(text, "policy")
	}
	scored := s.Query(`{"find": "users", "filter": {"$text": {"$search": "whale"}}, "projection": {"s": {"$meta": "textScore"}}}`)
	if got := fmt.Sprint(scored.Columns); got != "[_id name bio at cards auth s]" {
		t.Errorf("with a score: %s", scored.Text)
	}
	users := enginetest.Args{"table": "users"}
	for _, reply := range []enginetest.Reply{
		scored, s.Query(`{"find": "users"}`), s.Query(`{"find": "deep"}`), s.Call("describe_table", users), s.Call("profile_table", users), s.Call("sample_table", users),
		s.Call("search_schema", enginetest.Args{"pattern": "number"}), s.Call("explain", s.Statement(`{"find": "users", "sort": {"auth": 1}}`, enginetest.Args{"analyze": true})),
	} {
		if reply.Error != "" || reply.Truncated || strings.Contains(reply.Text, "hush") || strings.Contains(reply.Text, "Bytes") {
			t.Errorf("got %.600s", reply.Text)
		}
	}
}

func TestPolicyKeepsIndexes(t *testing.T) {
	db := newDatabase(t, smallFixture+bigFixture)
	for _, text := range []string{
		`{ "find": "orders" }`, `{"count": "big", "filter": {"v": 5}}`, `{"find": "big", "projection": {"v": 1}}`, `{"distinct": "big", "key": "v"}`,
		`{"aggregate": "big", "pipeline": [{"$group": {"_id": "$v", "n": {"$sum": 1}}}]}`,
	} {
		if got := protect(t, db.url, text, "big.pad"); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, mask := range []string{"big.pad", "*.*ad"} {
		s := enginetest.Start(t, Driver, db.url, enginetest.WithPolicy([]string{mask}, nil), withCostGuard(1000))
		s.WantRows(`{"find": "big", "filter": {"_id": 1, "pad": "***"}}`, `[[1,7919,"***"]]`)
		s.WantRows(`{"find": "big", "sort": {"_id": -1}, "limit": 1}`, `[[200000,52489,"***"]]`)
		s.WantRows(`{"aggregate": "people", "pipeline": [{"$limit": 1}, {"$lookup": {"from": "big", "localField": "_id", "foreignField": "_id", "as": "b"}}, {"$project": {"b": "$b.pad"}}]}`, `[[1,["***"]]]`)
	}
}

func TestViewsUnderAPolicy(t *testing.T) {
	db := newDatabase(t, smallFixture+`
{"create": "names", "viewOn": "people", "pipeline": [{"$project": {"name": 1}}]}
{"create": "first", "viewOn": "people", "pipeline": [{"$match": {"_id": 1}}, {"$unset": "name"}]}
{"create": "chosen", "viewOn": "people", "pipeline": [{"$match": {"email": "x"}}, {"$project": {"name": 1}}]}`)
	s := enginetest.Start(t, Driver, db.url, enginetest.WithPolicy([]string{"people.email"}, nil))
	s.WantRows(`{"find": "names", "limit": 1}`, `[[1,"Ada"]]`)
	s.WantError(`{"find": "first"}`, "policy")
	s.WantError(`{"find": "chosen"}`, "policy")
	db.exec(t, `{"collMod": "names", "viewOn": "people", "pipeline": []}`)
	s.WantError(`{"find": "names"}`, "policy")

	everywhere := enginetest.Start(t, Driver, db.url, enginetest.WithPolicy([]string{"*.email"}, nil))
	everywhere.WantRows(`{"find": "first"}`, `[[1,"***"]]`)
	everywhere.WantError(`{"find": "contacts"}`, "policy")
}
