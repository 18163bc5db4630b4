package mongodb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
	"readgate/internal/gate"
)

var secretProbes = []string{
	`{"find": "people", "filter": {"email": {"$gt": "a"}}}`,
	`{"aggregate": "people", "pipeline": [{"$set": {"s": "$$readgate_secret"}}]}`,
	`{"aggregate": "people", "pipeline": [{"$set": {"s": "$$readgate_s\u0065cret"}}]}`,
	`{"aggregate": "people", "pipeline": [{"$set": {"email": "chosen"}}]}`,
	`{"aggregate": "people", "let": {"item": "chosen", "e": {"v": "chosen"}}, "pipeline": []}`,
	`{"aggregate": "people", "pipeline": [{"$set": {"n": {"$toInt": "$email"}}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$lookup": {"from": "people", "let": {"item": "chosen"}, "as": "p",
		"pipeline": [{"$match": {"$expr": {"$ne": ["$email", "$$item"]}}}]}}]}`,
	`{"aggregate": "orders", "pipeline": [{"$lookup": {"from": "people", "as": "p",
		"pipeline": [{"$documents": [{"email": "chosen"}]}]}}]}`,
}

func TestPseudonyms(t *testing.T) {
	db := newDatabase(t, `{"insert": "c", "documents": [{"_id": 1, "a": "é", "b": {"a": ["é", 42, null, {"x": 1}]}},`+
		`{"_id": 2, "a": "é", "m": {"a": "é"}}, {"_id": 3, "a": null, "at": [0, 0]}, {"_id": 4}]}`)
	db.exec(t, `{"createIndexes": "c", "indexes": [{"key": {"at": "2d"}, "name": "at"}]}`)
	pseudonymize, key := enginetest.WithPseudonyms(t, "c.a", "c.b.a", "c.m.a")
	s := enginetest.Start(t, Driver, db.url, pseudonymize, func(_ *config.Config, c *config.Connection) {
		c.Policy.Mask = []string{"c.m.a"}
	})
	e := key.Pseudonym("é")
	s.WantRows(`{"find": "c", "filter": {"_id": 1}}`,
		fmt.Sprintf(`[[1,%q,{"a":[%[1]q,%q,null,"***"]}]]`, e, key.Pseudonym("42")))
	s.WantRows(`{"find": "c", "filter": {"_id": 2}}`, fmt.Sprintf(`[[2,%q,{"a":"***"}]]`, e))
	s.WantRows(`{"count": "c", "query": {"a": "`+e+`"}}`, `[[2]]`)
	s.WantRows(`{"count": "c", "query": {"a": "é"}}`, `[[0]]`)
	s.WantRows(`{"aggregate": "c", "pipeline": [{"$lookup": {"from": "c", "let": {"a": "$a"}, "as": "p", "pipeline": `+
		`[{"$match": {"$expr": {"$eq": ["$a", "$$a"]}}}]}}, {"$project": {"n": {"$size": "$p"}}}, {"$limit": 1}]}`,
		`[[1,2]]`)
	s.WantError(`{"aggregate": "c", "pipeline": [{"$geoNear": {"near": [0, 7], "distanceField": "a"}}]}`, "policy")
	flat, _ := enginetest.WithPseudonyms(t, "c.a") // whose plan is short enough to be shown whole
	s = enginetest.Start(t, Driver, db.url, flat)
	plan := s.Call("explain", s.Statement(`{"find": "c"}`))
	if plan.Error != "" || !strings.Contains(plan.Text, "sha256") || strings.Contains(plan.Text, key.Secret()[:16]) {
		t.Errorf("the plan is %s", plan.Text)
	}
}

func TestAPatternMayNameAFoldedKey(t *testing.T) {
	var documents []string
	for i := range 60 {
		documents = append(documents, fmt.Sprintf(`{"details": {"%032x": {"tier": "canary", "n": 1}}}`, i))
	}
	db := newDatabase(t, `{"insert": "c", "documents": [`+strings.Join(documents, ",")+`]}`)
	s := enginetest.Start(
		t,
		Driver,
		db.url,
		enginetest.WithPolicy([]string{"c.details.0*.tier", "c.details.0*.no"}, nil),
	)
	var idle []string
	err := s.Gate.Do(t.Context(), gate.Call{}, func(ctx context.Context, session *gate.Session) (err error) {
		idle, err = session.IdlePatterns(ctx)
		return err
	})
	if err != nil || !slices.Equal(idle, []string{"c.details.0*.no"}) {
		t.Errorf("the idle patterns are %v, with error %v", idle, err)
	}
	s.WantRows(
		`{"find": "c", "limit": 1, "projection": {"_id": 0}}`,
		fmt.Sprintf(`[[{"%032x":{"tier":"***","n":1}}]]`, 0),
	)
}
