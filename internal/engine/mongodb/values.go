package mongodb

import (
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// maxColumns bounds memory where the keys of documents are data.
const maxColumns = 10_000

// table lays documents out as rows. Its columns are their top-level keys, in
// the order in which they first appear.
type table struct {
	sink      engine.Sink
	uuids     uuidForm
	columns   []engine.Column
	positions map[string]int
	row       []value.Value
}

func (t *table) add(document bson.Raw) error {
	elements, err := document.Elements()
	if err != nil {
		return err
	}
	width := len(t.columns)
	clear(t.row)
	for _, element := range elements {
		key := element.Key()
		position, known := t.positions[key]
		if !known {
			if len(t.columns) == maxColumns {
				return fault.New(fault.InvalidInput, "the documents have more than %d different fields", maxColumns).
					WithHint("Project the fields that you need, or turn the keys into values with $objectToArray.")
			}
			position, t.positions[key] = len(t.columns), len(t.columns)
			t.columns, t.row = append(t.columns, engine.Column{Name: key}), append(t.row, value.Null)
		}
		t.row[position] = t.uuids.cell(element.Value())
	}
	if len(t.columns) > width {
		t.sink.Columns(t.columns)
	}
	return t.sink.Row(t.row)
}

// cell writes relaxed Extended JSON, except that an integer which a float could
// not hold keeps its $numberLong.
func (f uuidForm) cell(v bson.RawValue) value.Value {
	switch v.Type {
	case bson.TypeNull:
		return value.Null
	case bson.TypeBoolean:
		return value.Bool(v.Boolean())
	case bson.TypeString:
		return value.Text(v.StringValue())
	case bson.TypeInt32, bson.TypeInt64:
		return exact("$numberLong", value.Int(v.AsInt64()))
	case bson.TypeDouble:
		double := v.Double()
		number := value.Float(double, 64)
		if double == math.Trunc(double) && !math.IsInf(double, 0) && !strings.Contains(number.String(), "e") {
			return value.FromJSON([]byte(number.String() + ".0"))
		}
		return exact("$numberDouble", number)
	case bson.TypeObjectID:
		return wrap("$oid", value.Text(v.ObjectID().Hex()))
	case bson.TypeBinary:
		if text := f.text(v); text != "" {
			return wrap("$uuid", value.Text(text))
		}
	case bson.TypeDateTime:
		return wrap("$date", date(v.DateTime()))
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		elements, _ := bson.Raw(v.Value).Elements() // the server sends well-formed documents
		keys, items := make([]string, len(elements)), make([]value.Value, len(elements))
		for i, element := range elements {
			keys[i], items[i] = strings.ToValidUTF8(element.Key(), "\uFFFD"), f.cell(element.Value())
		}
		if v.Type == bson.TypeArray {
			return value.Array(items)
		}
		return value.Object(keys, items)
	}
	holder, err := bson.MarshalExtJSON(doc("v", v), true, false)
	if err != nil {
		return value.Binary(v.Value)
	}
	return value.JSON(holder[len(`{"v":`) : len(holder)-1])
}

func wrap(key string, inner value.Value) value.Value {
	return value.Object([]string{key}, []value.Value{inner})
}

// exact wraps a number that JSON can carry only as a string.
func exact(key string, number value.Value) value.Value {
	if number.Kind() == value.KindNumber {
		return number
	}
	return wrap(key, number)
}

func date(milliseconds int64) value.Value {
	switch t := time.UnixMilli(milliseconds).UTC(); {
	case milliseconds < 0 || t.Year() > 9999:
		return wrap("$numberLong", value.Text(strconv.FormatInt(milliseconds, 10)))
	case t.Nanosecond() == 0:
		return value.Time(t, time.RFC3339)
	default:
		return value.Time(t, "2006-01-02T15:04:05.000Z")
	}
}

// relaxed returns the JSON of a value made of the bson package's types. It spells
// binary data out, since its reader may store UUIDs in another form.
func relaxed(v any) string {
	kind, data, err := bson.MarshalValue(v)
	if err != nil {
		return "null"
	}
	return string(noUUIDs.cell(bson.RawValue{Type: kind, Value: data}).AppendJSON(nil))
}
