package mongodb

import (
	"fmt"
	"net/url"
	"regexp"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// redact keeps a command's keys, and the values that give its shape. What is
// kept goes by position, so data under a key such as limit is not.
func redact(text string) string {
	document, err := readDocument(text, true)
	if err != nil {
		return "?"
	}
	if len(document) > 0 && (commandFields[document[0].Key] != nil ||
		oneOf(document[0].Key, "insert", "update", "delete", "findAndModify", "mapReduce", "create", "drop")) {
		document[0].Value = redactAt("command/key", document[0].Value) // the collection is a name too
		redactAt("command", document[1:])
		return relaxed(document)
	}
	return relaxed(redactAt("command", document))
}

// Places in a command, as the keys that lead to them.
var (
	pipelinePlace = regexp.MustCompile(`^(command/pipeline|stage/(\$facet/[^/]*|` + joins + `/pipeline))$`)
	namePlace     = regexp.MustCompile(`^(command/(key|hint|\$db|(collation|readConcern)/(locale|level))|` +
		`stage/(\$count|\$unionWith|` + joins + `/(from|coll|as|(local|foreign|connectFrom|connectTo|depth)Field)))$`)
	countPlace = regexp.MustCompile(`^(command/(maxTimeMS|limit|skip|batchSize|singleBatch|collation/strength)|` +
		`stage/(\$limit|\$skip|\$sample/size))$`)
)

const joins = `\$(lookup|graphLookup|unionWith)`

// redactAt replaces, in place, each leaf that is neither a name nor a count.
func redactAt(place string, v any) any {
	switch v := v.(type) {
	case bson.D:
		for i, member := range v {
			// No known place or key is as long as these cuts, which keep the work linear.
			v[i].Value = redactAt(fmt.Sprintf("%.60s/%.20s", place, url.PathEscape(member.Key)), member.Value)
		}
		return v
	case bson.A:
		inside := "item"
		if pipelinePlace.MatchString(place) {
			inside = "stage"
		}
		for i := range v {
			v[i] = redactAt(inside, v[i])
		}
		return v
	case string:
		if namePlace.MatchString(place) {
			return v
		}
	case int32, bool:
		if countPlace.MatchString(place) {
			return v
		}
	}
	return "?"
}
