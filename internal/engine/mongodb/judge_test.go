package mongodb

import (
	"encoding/json"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine/enginetest"
	"readgate/internal/guard"
)

func approve(t testing.TB, name, text string) error {
	_, err := guard.Approve(t.Context(), &database{new(cluster), name},
		guard.Request{Text: text, MaxLength: 1 << 16, MaxRows: 10})
	return err
}

func TestReasons(t *testing.T) {
	stage := func(text string) string { return `{"aggregate": "c", "pipeline": [` + text + `]}` }
	for text, want := range map[string]string{
		`{}`: "empty_command", `[]`: "parse_error", `{"find"`: "parse_error", `{"drop": "c"}`: "command_not_allowed: drop",
		`{"find": "c", "tailable": true}`:       "field_not_allowed: tailable",
		`{"find": "c", "sort": 1}`:              "sort_must_be_dict",
		`{"find": "c", "batchSize": true}`:      "batchSize_must_be_non_negative_int",
		`{"find": "c", "limit": 1, "limit": 2}`: "duplicate_key: limit",
		`{"find": "c", "limit": 1e999}`:         "parse_error",
		`{"distinct": "c", "key": 1}`:           "key_must_be_string",
		`{"aggregate": "c"}`:                    "aggregate_missing_pipeline",
		`{"find": "oplog.rs"}`:                  "catalog_not_allowed: oplog.rs",
		stage(`1`):                              "stage_must_be_single_key_dict",
		stage(`{"$out": "d"}`):                  "blocked_operator: $out",
		stage(`{"$currentOp": {}}`):             "stage_not_allowed: $currentOp",
		stage(`{"$facet": {"a": 1}}`):           "facet_sub_must_be_list",
		stage(`{"$lookup": {"from": {}}}`):      "lookup_cross_db_blocked",
		stage(`{"$unionWith": {"db": "d"}}`):    "union_cross_db_blocked",
		stage(strings.Repeat(`{"$facet": {"a": [`, 21) + strings.Repeat(`]}}`, 21)): "pipeline_too_deep",
		stage(strings.Repeat(`[`, 200) + strings.Repeat(`]`, 200)):                  "blocked_operator: max_walk_depth_exceeded",
	} {
		if err := approve(t, "local", text); err == nil || !strings.HasPrefix(err.Error(), "mongo_guard: "+want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	for _, name := range []string{"$search", "$searchMeta", "$vectorSearch"} {
		if err := approve(t, "shop", stage(`{"`+name+`": {"index": "default"}}`)); err != nil {
			t.Error(err)
		}
	}
}

func TestRequestHoldsTheCapAndTheOptions(t *testing.T) {
	for text, want := range map[string]string{
		`{"find": "c", "limit": 99, "batchSize": 2, "maxTimeMS": 9, "comment": "x", "allowDiskUse": false}`: `{"find":"c","filter":{},"batchSize":2,"limit":10,"comment":"x","allowDiskUse":false}`,
		`{"aggregate": "c", "pipeline": [], "cursor": {"batchSize": 2}, "allowDiskUse": true}`:              `{"aggregate":"c","pipeline":[{"$limit":10}],"cursor":{"batchSize":2},"allowDiskUse":true}`,
		`{"count": "c", "hint": "i"}`:                `{"count":"c","hint":"i"}`,
		`{"countDocuments": "c", "hint": "i"}`:       `{"aggregate":"c","pipeline":[{"$count":"count"},{"$limit":10}],"cursor":{},"hint":"i"}`,
		`{"distinct": "c", "key": "k", "hint": "i"}`: `{"distinct":"c","key":"k","query":{},"hint":"i"}`,
	} {
		if c, err := new(reader).command(text); err != nil || relaxed(c.request(10)) != want {
			t.Errorf("%s became %s (%v)", text, relaxed(c.request(10)), err)
		}
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`{"find":"c","filter":{"limit":7,"comment":"x","hint":["x"],"_id":{"$oid":"x"}},"limit":5,"skip":"x","hint":"i","comment":"x","collation":{"locale":"en","y":"x"}}`: `{"find":"c","filter":{"limit":"?","comment":"?","hint":["?"],"_id":{"$oid":"?"}},"limit":5,"skip":"?","hint":"i","comment":"?","collation":{"locale":"en","y":"?"}}`,
		`{"aggregate":"c","pipeline":[{"$match":{"$limit":7}},{"$sample":{"size":3}},{"$facet":{"a":[{"$count":"n"}]}}]}`:                                                   `{"aggregate":"c","pipeline":[{"$match":{"$limit":"?"}},{"$sample":{"size":3}},{"$facet":{"a":[{"$count":"n"}]}}]}`,
		`{"aggregate":"c","pipeline":[{"$lookup":{"from":"d","let":{"as":"x"},"pipeline":[{"$set":{"from":"x"}},{"$limit":1}],"as":"e"}}]}`:                                 `{"aggregate":"c","pipeline":[{"$lookup":{"from":"d","let":{"as":"?"},"pipeline":[{"$set":{"from":"?"}},{"$limit":1}],"as":"e"}}]}`,
		`{"eval":"x"}`: `{"eval":"?"}`, `{"find":"c","filter":{"a":"x`: `?`, `SELECT 'x'`: `?`,
	} {
		if got := redact(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

// FuzzJudge checks what passes against another JSON reader, and that the text
// which Protect would write reads back the same.
func FuzzJudge(f *testing.F) {
	for _, c := range enginetest.ReadCases(f, "testdata/cases.txt") {
		f.Add(c.Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if redacted := redact(text); redacted != "?" && !json.Valid([]byte(redacted)) {
			t.Fatalf("redacted to %s", redacted)
		}
		if approve(t, "shop", text) != nil {
			return
		}
		c, _ := new(reader).command(text)
		sent, err := bson.MarshalExtJSON(c.request(0), true, false)
		if err != nil {
			return // such as a NUL in a regular expression, which cannot be sent either
		}
		tokens := json.NewDecoder(strings.NewReader(string(sent)))
		_, _ = tokens.Token()
		if name, _ := tokens.Token(); !oneOf(name.(string), find, aggregate, count, distinct) {
			t.Fatalf("it would send %s", sent)
		}
		for _, key := range []string{"$out", "$merge", "$where", "$function", "$accumulator", "$code"} {
			if strings.Contains(string(sent), `{"`+key+`":`) || strings.Contains(string(sent), `,"`+key+`":`) {
				t.Fatalf("it would send %s", sent)
			}
		}
		if again, err := new(reader).
			command(string(sent)); err == nil &&
			relaxed(again.request(0)) != relaxed(c.request(0)) {
			t.Fatalf("%s read back as %s", sent, relaxed(again.request(0)))
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	const stage = `{"$match": {"status": {"$in": ["paid", "open"]}, "total": {"$gt": 10.5}, "at": {"$lt": {"$date": "2024-02-29T00:30:00Z"}}}},`
	sized := func(bytes int) string {
		return `{"aggregate": "orders", "pipeline": [` + strings.Repeat(stage, bytes/len(stage)) + `{"$count": "n"}]}`
	}
	for _, c := range [][2]string{{"short", `{"find": "people", "filter": {"_id": 1}, "limit": 5}`}, {"2KB", sized(2 << 10)}, {"32KB", sized(32 << 10)}} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				if err := approve(b, "shop", c[1]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
