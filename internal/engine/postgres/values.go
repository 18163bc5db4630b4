package postgres

import (
	"cmp"
	"context"
	"encoding/hex"
	"strconv"
	"strings"

	"readgate/internal/value"
)

// Values arrive in PostgreSQL's text form, which is exact for every type.

// dataType turns that text into a value.
type dataType struct {
	name   string
	decode func(text string) value.Value
	// mutable marks a type that holds a row, whose fields ALTER can change.
	mutable bool
}

const (
	oidBool    = 16
	oidBytea   = 17
	oidInt8    = 20
	oidInt4    = 23
	oidNumeric = 1700
)

// commonTypes spares a look-up for the types of most results, and holds all
// those that are more than text.
var commonTypes = map[uint32]*dataType{
	oidBool:    {name: "bool", decode: func(text string) value.Value { return value.Bool(text == "t") }},
	oidBytea:   {name: "bytea", decode: decodeBytes},
	18:         {name: "char", decode: value.Text},
	19:         {name: "name", decode: value.Text},
	oidInt8:    {name: "int8", decode: value.IntText},
	21:         {name: "int2", decode: value.IntText},
	oidInt4:    {name: "int4", decode: value.IntText},
	25:         {name: "text", decode: value.Text},
	26:         {name: "oid", decode: value.IntText},
	114:        {name: "json", decode: decodeJSON},
	700:        {name: "float4", decode: func(text string) value.Value { return value.FloatText(text, 32) }},
	701:        {name: "float8", decode: func(text string) value.Value { return value.FloatText(text, 64) }},
	1042:       {name: "bpchar", decode: value.Text},
	1043:       {name: "varchar", decode: value.Text},
	1082:       {name: "date", decode: value.Text},
	1083:       {name: "time", decode: value.Text},
	1114:       {name: "timestamp", decode: value.Text},
	1184:       {name: "timestamptz", decode: decodeZoned},
	1186:       {name: "interval", decode: value.Text},
	1266:       {name: "timetz", decode: decodeZoned},
	oidNumeric: {name: "numeric", decode: value.Decimal},
	2950:       {name: "uuid", decode: value.Text},
	3802:       {name: "jsonb", decode: decodeJSON},
}

func decodeJSON(text string) value.Value { return value.JSON([]byte(text)) }

func decodeBytes(text string) value.Value {
	data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
	if err != nil {
		return value.Text(text)
	}
	return value.Binary(data)
}

// decodeZoned writes an offset of whole hours as +01:00, like every other.
func decodeZoned(text string) value.Value {
	if n := len(text); n > 3 && (text[n-3] == '+' || text[n-3] == '-') {
		text += ":00"
	}
	return value.Text(text)
}

// lookUpType asks the catalog. Fresh holds the mutable types of this result.
func (db *database) lookUpType(ctx context.Context, oid uint32, fresh map[uint32]*dataType) (*dataType, error) {
	if known := cmp.Or(commonTypes[oid], fresh[oid]); known != nil {
		return known, nil
	}
	if known, cached := db.types.Load(oid); cached {
		return known.(*dataType), nil
	}
	rows, err := query[struct {
		Name, Delimiter string
		Base, Element   int64
		Names           []string
		Fields          []int64
	}](ctx, db, `SELECT t.typname AS name, e.typdelim::text AS delimiter, t.typbasetype::int8 AS base, e.oid::int8 AS element, a.names, a.fields
		FROM pg_catalog.pg_type t
		LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND e.typarray = t.oid,
		LATERAL (SELECT pg_catalog.json_agg(attname ORDER BY attnum) AS names,
				pg_catalog.json_agg(atttypid::int8 ORDER BY attnum) AS fields
			FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) a
		WHERE t.oid = $1::oid`, strconv.FormatUint(uint64(oid), 10))
	if err != nil || len(rows) == 0 {
		return &dataType{decode: value.Text}, err
	}
	row := rows[0]
	found := &dataType{name: row.Name, decode: value.Text, mutable: len(row.Fields) > 0}
	var inner []*dataType
	for _, part := range append(row.Fields, row.Base, row.Element) {
		if part == 0 {
			continue
		}
		partType, err := db.lookUpType(ctx, uint32(part), fresh)
		if err != nil {
			return nil, err
		}
		inner, found.mutable = append(inner, partType), found.mutable || partType.mutable
	}
	switch {
	case row.Base != 0:
		found.decode = inner[0].decode
	case row.Element != 0:
		found.decode = func(text string) value.Value { return decodeArray(text, inner[0], row.Delimiter[0]) }
	case len(row.Fields) > 0:
		found.decode = func(text string) value.Value { return decodeRow(text, row.Names, inner) }
	case row.Name == "hstore":
		found.decode = decodeHstore
	}
	fresh[oid] = found
	if !found.mutable {
		db.types.Store(oid, found)
	}
	return found, nil
}

// decodeArray reads {a,"b c",NULL,{…}}. An array that does not start at index 1
// stays text, since JSON would lose its bounds.
func decodeArray(text string, element *dataType, delimiter byte) value.Value {
	if !strings.HasPrefix(text, "{") {
		return value.Text(text)
	}
	out := make([]byte, 0, len(text))
	for rest := text; rest != ""; {
		if mark := strings.IndexByte("{}"+string(delimiter), rest[0]); mark >= 0 {
			out, rest = append(out, "[],"[mark]), rest[1:]
			continue
		}
		item, quoted, after := nextItem(rest, "}"+string(delimiter))
		cell := value.Null
		if quoted || item != "NULL" {
			cell = element.decode(item)
		}
		out, rest = cell.AppendJSON(out), after
	}
	return value.JSON(out)
}

// decodeRow reads (a,"b c",), in which nothing stands for NULL.
func decodeRow(text string, names []string, fields []*dataType) value.Value {
	cells, rest := make([]value.Value, len(fields)), text
	for i, field := range fields {
		if len(rest) < 2 {
			return value.Text(text)
		}
		item, quoted, after := nextItem(rest[1:], ",)")
		if rest = after; quoted || item != "" {
			cells[i] = field.decode(item)
		}
	}
	if rest != ")" {
		return value.Text(text)
	}
	return value.Object(names, cells)
}

// decodeHstore reads "a"=>"b", "c"=>NULL.
func decodeHstore(text string) value.Value {
	var keys []string
	var cells []value.Value
	for rest := text; rest != ""; {
		key, _, after := nextItem(strings.TrimPrefix(rest, ", "), "=")
		if !strings.HasPrefix(after, "=>") {
			return value.Text(text)
		}
		item, quoted, after := nextItem(after[2:], ",")
		if keys, cells, rest = append(keys, key), append(cells, value.Null), after; quoted {
			cells[len(cells)-1] = value.Text(item)
		}
	}
	return value.Object(keys, cells)
}

// nextItem reads a quoted item, or a bare one up to any of the ends.
func nextItem(text, ends string) (item string, quoted bool, rest string) {
	if !strings.HasPrefix(text, `"`) {
		if end := strings.IndexAny(text, ends); end >= 0 {
			return text[:end], false, text[end:]
		}
		return text, false, ""
	}
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		escaped := i+1 < len(text) && (text[i] == '\\' || text[i] == '"' && text[i+1] == '"')
		if escaped {
			i++
		} else if text[i] == '"' {
			return out.String(), true, text[i+1:]
		}
		out.WriteByte(text[i])
	}
	return out.String(), true, ""
}
