package tools

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAToolMadeAtRunTimeHasItsOwnArguments(t *testing.T) {
	year := parameter{name: "year", kind: "integer", required: true, least: 1900}
	region := parameter{name: "region", kind: "string"}
	revenue := tool{name: "revenue", parameters: []parameter{year, region}}
	args, err := revenue.parse(json.RawMessage(`{"year": "2024", "region": "EU"}`))
	if err != nil || args.of(year).number != 2024 || args.of(region).text != "EU" {
		t.Errorf("got %+v, %v", args, err)
	}
	for raw, want := range map[string]string{
		`{"year": 7}`:                "at least 1900",
		`{"region": "EU"}`:           "year field required",
		`{"year": 2024, "sql": "x"}`: "unknown argument: sql",
	} {
		if _, err := revenue.parse(json.RawMessage(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", raw, err)
		}
	}
}
