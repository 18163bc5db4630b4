package mongodb

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine/enginetest"
	"readgate/internal/explore"
)

const (
	orderID    = "507f1f77bcf86cd799439011"
	someUUID   = "00112233-4455-6677-8899-aabbccddeeff"
	storedUUID = `{"$binary":{"base64":"d2ZVRDMiEQD/7t3Mu6qZiA==","subType":"03"}}` // someUUID, as Java has it
)

func newShop(t *testing.T) testDatabase {
	db := newDatabase(t, `
{"insert": "orders", "documents": [{"_id": {"$oid": "`+orderID+`"}, "state": "OPEN", "total": 5, "price": "1.5", `+
		`"at": {"$date": "2024-05-01T00:00:00Z"}, "user": 1, "buyer": "1", "tags": ["Gift"], "note": null, `+
		`"items": [{"sku": "a1", "n": 1}, {"sku": "b2", "n": 2}], "token": {"$uuid": "`+someUUID+`"}, `+
		`"old": `+storedUUID+`}, {"_id": {"$oid": "507f1f77bcf86cd799439012"}, "state": "PAID", "total": 7, "user": 1}]}
{"insert": "users", "documents": [{"_id": 1, "name": "Gonçalves", "email": "canary@example.com"}]}
{"create": "empty"}
{"create": "paid", "viewOn": "orders", "pipeline": [{"$match": {"state": "PAID"}}]}`)
	var documents bson.A
	for n := range 1000 {
		tier := doc("tier", "gold", "active", true)
		documents = append(documents, doc("_id", n, "details", doc(fmt.Sprintf("%020x", n*7919), tier, "total", 1),
			"likes", doc(fmt.Sprintf("%c%c%c", 'g'+n%10, 'g'+n/10%10, 'g'+n/100), 1), "username", "u"))
	}
	db.exec(t, relaxed(doc("insert", "maps", "documents", append(documents, doc("rare", 1)))))
	return db
}

var maskEmail = enginetest.WithPolicy([]string{"users.email"}, nil)

func TestCorrectCommandsAreQuiet(t *testing.T) {
	text, err := os.ReadFile("testdata/correct.txt")
	if err != nil {
		t.Fatal(err)
	}
	url := newShop(t).url
	plain, masked := enginetest.Start(t, Driver, url), enginetest.Start(t, Driver, url, maskEmail)
	for _, s := range []*enginetest.Server{plain, masked} {
		blank := 0
		for command := range strings.Lines(string(text)) {
			if rows := string(s.WantQuiet(command).Rows); rows == "[]" || rows == "[[0]]" {
				blank++
			}
		}
		if blank < 30 {
			t.Errorf("only %d commands had nothing to show", blank)
		}
	}
}

func TestMistakesAreWarnedOf(t *testing.T) {
	s := enginetest.Start(t, Driver, newShop(t).url, maskEmail)
	find := func(rest string) string { return `{"find": "orders", ` + rest + `}` }
	where := func(condition string) string { return find(`"filter": {` + condition + `}`) }
	stages := func(stages string) string { return `{"aggregate": "orders", "pipeline": [` + stages + `]}` }
	join := func(from, local, foreign string) string {
		return fmt.Sprintf(`{"$lookup": {"from": %q, "localField": %q, "foreignField": %q, "as": "u"}}`,
			from, local, foreign)
	}
	for _, c := range [][3]string{
		{`{"count": "ordres"}`, "unknown_name", "orders"},
		{`{"find": "Orders"}`, "unknown_name", "use orders"},
		{`{"distinct": "orders", "key": "stat"}`, "unknown_name", "state"},
		{stages(join("user", "user", "_id")), "unknown_name", "users"},
		{stages(join("users", "user", "id")), "unknown_name", "_id"},
		{where(`"stat": "OPEN"`), "unknown_name", "state"},
		{where(`"stat": {"$ne": "OPEN"}`), "unknown_name", "state"},
		{where(`"items": {"$elemMatch": {"skus": "a1"}}`), "unknown_name", "items.sku"},
		{find(`"sort": {"totl": 1}`), "unknown_name", "total"},
		{find(`"projection": {"totl": 1}`), "unknown_name", "total"},
		{stages(`{"$project": {"sum": "$totl"}}`), "unknown_name", "total"},
		{stages(`{"$group": {"_id": "$stat", "n": {"$sum": 1}}}`), "unknown_name", "state"},
		{stages(`{"$group": {"_id": "$state", "n": {"$sum": "$totl"}}}`), "unknown_name", "total"},
		{where(`"state": "open"`), "no_match", `"OPEN"`},
		{where(`"state": {"$regex": "^op"}`), "no_match", `"OPEN"`},
		{where(`"tags": "gift"`), "no_match", `"Gift"`},
		{where(`"items.sku": {"$in": ["A1"]}`), "no_match", `"a1"`},
		{stages(`{"$project": {"s": "$state"}}, {"$match": {"s": "paid"}}`), "no_match", `"PAID"`},
		{stages(join("users", "user", "_id") + `, {"$match": {"u.name": "goncalves"}}`), "no_match", "Gonçalves"},
		{where(`"_id": "` + orderID + `"`), "type_mismatch", "$oid"},
		{where(`"at": {"$gte": "2024-01-01"}`), "type_mismatch", "$date"},
		{where(`"total": "5"`), "type_mismatch", "without quotes"},
		{where(`"buyer": 1`), "type_mismatch", "holds text"},
		{where(`"token": "` + someUUID + `"`), "type_mismatch", "$uuid"},
		{where(`"token": ` + storedUUID), "type_mismatch", "legacy"},
		{where(`"old": {"$uuid": "` + someUUID + `"}`), "type_mismatch", "uuidRepresentation"},
		{stages(`{"$group": {"_id": "$state", "n": {"$avg": "$price"}}}`), "type_mismatch", "$toDecimal"},
		{stages(join("users", "buyer", "_id") + `, {"$unwind": "$u"}`), "type_mismatch", "Convert one side"},
		{`{"count": "users", "filter": {"email": null}}`, "masked_column", "filtered"},
		{`{"find": "users", "sort": {"email": 1}}`, "masked_column", "sorted"},
		{`{"distinct": "users", "key": "email"}`, "masked_column", "grouped"},
		{stages(join("users", "user", "_id") + `, {"$sortByCount": "$u.email"}`), "masked_column", "grouped"},
	} {
		if reply := s.WantWarning(c[0], c[1], c[2]); len(reply.Warnings) != 1 ||
			strings.Contains(reply.Text, "canary") {
			t.Errorf("%s gave %s", c[0], reply.Text)
		}
	}
}

func TestOrdinaryResultsCostOneCommand(t *testing.T) {
	db := newShop(t)
	s := enginetest.Start(t, Driver, db.url)
	db.exec(t, `{"profile": 2}`)
	commands := []string{
		`{"find": "orders", "filter": {"state": "OPEN"}, "projection": {"state": 1, "note": 1}}`,
		`{"aggregate": "orders", "pipeline": [{"$group": {"_id": null, "sum": {"$sum": "$total"}}}]}`,
		`{"aggregate": "orders", "pipeline": [{"$sort": {"total": 1}}, {"$project": {"sum": "$total"}}]}`,
	}
	for _, command := range commands {
		s.WantQuiet(command)
	}
	sent := db.documents(t, `{"find": "system.profile", "filter": {"appName": "readgate"}}`)
	if len(sent) != len(commands) {
		t.Errorf("%d commands were sent", len(sent))
	}
}

func TestPrintedValuesFindTheirDocuments(t *testing.T) {
	db := newShop(t)
	db.exec(t, `{"insert": "typed", "documents": [{"long": 1234567890123456789, "double": 0.1, "whole": 2.0, `+
		`"decimal": {"$numberDecimal": "10.50"}, "nan": {"$numberDouble": "NaN"}, "bool": true, "text": "é\u0000", `+
		`"old": {"$date": {"$numberLong": "-1"}}, "date": {"$date": "2024-02-29T00:30:00.120Z"}, `+
		`"uuid": {"$uuid": "`+someUUID+`"}, "legacy": `+storedUUID+`, "stamp": {"$timestamp": {"t": 1, "i": 2}}, `+
		`"bytes": {"$binary": {"base64": "AP8=", "subType": "00"}}, "list": [1, {"u": {"$uuid": "`+someUUID+`"}}]}]}`)
	masked := enginetest.WithPolicy([]string{"typed.secret"}, nil)
	for form, legacy := range map[string]string{
		"standard": storedUUID, "javaLegacy": `{"$uuid":"` + someUUID + `"}`,
		"pythonLegacy": `{"$uuid":"77665544-3322-1100-ffee-ddccbbaa9988"}`,
		"csharpLegacy": `{"$uuid":"44556677-2233-0011-ffee-ddccbbaa9988"}`,
	} {
		s := enginetest.Start(t, Driver, db.url+"&uuidRepresentation="+form, masked)
		all := s.Query(`{"find": "typed"}`)
		var rows [][]json.RawMessage
		if err := json.Unmarshal(all.Rows, &rows); err != nil {
			t.Fatal(all.Text)
		}
		if got := string(rows[0][slices.Index(all.Columns, "legacy")]); got != legacy {
			t.Errorf("with %s the legacy UUID is %s", form, got)
		}
		for i, cell := range rows[0] {
			reply := s.Query(fmt.Sprintf(`{"find": "typed", "filter": {%q: %s}}`, all.Columns[i], cell))
			if reply.RowCount != 1 {
				t.Errorf("with %s, %s gave %s", form, cell, reply.Text)
			}
		}
	}
}

func TestKeysThatAreDataAreFolded(t *testing.T) {
	url := newShop(t).url
	names := func(s *enginetest.Server) (names []string) {
		var table explore.Description
		s.Decode("describe_table", enginetest.Args{"table": "maps"}, &table)
		for _, field := range table.Fields {
			if field.Name != "rare" {
				names = append(names, field.Name)
			}
		}
		slices.Sort(names)
		return names
	}
	const want = "[_id details details.<key> details.<key>.active details.<key>.tier details.total " +
		"likes likes.<key> username]"
	s := enginetest.Start(t, Driver, url)
	if got := fmt.Sprint(names(s)); got != want {
		t.Errorf("got %s", got)
	}
	masked := enginetest.Start(t, Driver, url, enginetest.WithPolicy([]string{"maps.details.0*"}, nil))
	if got := names(masked); slices.Contains(got, "details.<key>.tier") {
		t.Errorf("what lies inside a masked key shows in %v", got)
	}
}

func TestProfilesEnterArraysAndMaps(t *testing.T) {
	s := enginetest.Start(t, Driver, newShop(t).url)
	const want = `{"name":"items.sku","types":{"string":50},"type_drift":false,"null_count":1,"null_pct":50,` +
		`"distinct_count":2,"min":"a1","max":"b2"`
	reply := s.Call("profile_table", enginetest.Args{"table": "orders", "columns": []string{"items.sku"}})
	if !strings.Contains(reply.Text, want) {
		t.Errorf("got %s", reply.Text)
	}
	reply = s.Call("profile_table", enginetest.Args{"table": "maps", "sample_size": 2000})
	if len(reply.Text) > 4000 || !strings.Contains(reply.Text, `{"value":"gold","count":1000}`) {
		t.Errorf("got %.2000s", reply.Text)
	}
}
