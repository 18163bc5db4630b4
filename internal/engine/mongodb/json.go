package mongodb

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// maxDepth is a little under the server's own limit on nesting.
const maxDepth = 180

// reader turns JSON into bson.D, bson.A and scalars. The driver's own reader
// has no depth limit of use here, and lets a key appear twice, so that the
// judge and the server might each heed a different one.
type reader struct {
	*json.Decoder
	text  string // valid JSON, so the methods check no syntax
	uuids uuidForm
	plain bool // leave Extended JSON as the objects that spell it
}

// readDocument reads a JSON object.
func readDocument(text string, plain bool) (bson.D, error) {
	return reader{plain: plain}.document(text)
}

func (r reader) document(text string) (bson.D, error) {
	if !utf8.ValidString(text) || !json.Valid([]byte(text)) {
		return nil, unparsable("the command is not valid JSON")
	}
	r.Decoder, r.text = json.NewDecoder(strings.NewReader(text)), text
	r.UseNumber()
	read, err := r.value(0)
	document, isDocument := read.(bson.D)
	if err == nil && !isDocument {
		err = unparsable("the command is not a JSON object")
	}
	return document, err
}

func (r reader) value(depth int) (any, error) {
	if depth > maxDepth {
		return nil, refuse("blocked_operator: max_walk_depth_exceeded", "Flatten the command.")
	}
	token, err := r.Token()
	if word, isNumber := token.(json.Number); isNumber {
		return number(string(word))
	}
	switch token {
	case nil:
		return bson.Null{}, err
	case json.Delim('{'):
		return r.object(depth)
	case json.Delim('['):
		items := bson.A{}
		for r.More() {
			item, err := r.value(depth + 1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err = r.Token()
		return items, err
	}
	return token, nil
}

func (r reader) object(depth int) (any, error) {
	start, document, seen, wrapper := r.InputOffset()-1, bson.D{}, map[string]bool{}, ""
	for {
		token, _ := r.Token()
		key, more := token.(string)
		switch {
		case !more && (wrapper == "" || r.plain):
			return document, nil
		case !more:
			return r.unwrap(wrapper, document, r.text[start:r.InputOffset()])
		case seen[key]:
			return nil, refuse("duplicate_key: "+key, "Give each key once; join conditions on one field with $and.")
		case strings.Contains(key, "\x00"):
			return nil, unparsable("a key holds a NUL character")
		case isWrapper(key):
			wrapper = key
		}
		member, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		document, seen[key] = append(document, bson.E{Key: key, Value: member}), true
	}
}

// number keeps every digit of an integer, even beyond 64 bits.
func number(word string) (any, error) {
	if n, err := strconv.ParseInt(word, 10, 32); err == nil {
		return int32(n), nil
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return n, nil
	}
	if n, err := bson.ParseDecimal128(word); err == nil && !strings.ContainsAny(word, ".eE") {
		return n, nil
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil {
		return f, nil
	}
	return nil, unparsable("a number is out of range")
}

// isWrapper leaves out $code, which stays a key for the judge to refuse.
func isWrapper(key string) bool {
	return oneOf(key, "$oid", "$date", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary",
		"$uuid", "$timestamp", "$regularExpression", "$minKey", "$maxKey", "$undefined", "$symbol", "$dbPointer")
}

// dateLayouts are the forms of a $date. One without a zone is in UTC.
var dateLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
}

// unwrap returns the scalar that an object of Extended JSON stands for.
func (r reader) unwrap(wrapper string, document bson.D, source string) (any, error) {
	if text := get[string](document, "$date"); text != "" && len(document) == 1 {
		for _, layout := range dateLayouts {
			if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
				return bson.NewDateTimeFromTime(t), nil
			}
		}
	}
	var holder bson.D
	if isWrapper(document[0].Key) && bson.UnmarshalExtJSON([]byte(`{"v":`+source+`}`), false, &holder) == nil {
		switch scalar := get[any](holder, "v").(type) {
		case bson.Binary:
			if document[0].Key == "$uuid" {
				return r.uuids.stored(scalar), nil
			}
			return scalar, nil
		case bson.D, bson.A, bson.JavaScript, bson.CodeWithScope, nil:
		default:
			return scalar, nil
		}
	}
	return nil, unparsable("a " + wrapper + " value is not valid Extended JSON")
}
