//go:build !noduckdb

package duckdb

import (
	"fmt"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"readgate/internal/engine"
)

// shape is what reading needs to know of a type.
type shape struct {
	id   capi.Type
	name string
	// opaque says that the C API cannot read the type, or a part of it. Then a
	// cast to readable keeps the rest as it is.
	opaque   bool
	readable string

	storage  capi.Type // the integer under a DECIMAL or an ENUM
	scale    int       // of a DECIMAL
	length   int       // of an ARRAY
	labels   []string  // of an ENUM, or the names of the fields or members
	children []shape
}

var typeNames = map[capi.Type]string{
	capi.TypeBoolean: "BOOLEAN", capi.TypeTinyInt: "TINYINT", capi.TypeSmallInt: "SMALLINT", capi.TypeInteger: "INTEGER",
	capi.TypeBigInt: "BIGINT", capi.TypeHugeInt: "HUGEINT", capi.TypeUTinyInt: "UTINYINT", capi.TypeUSmallInt: "USMALLINT",
	capi.TypeUInteger: "UINTEGER", capi.TypeUBigInt: "UBIGINT", capi.TypeUHugeInt: "UHUGEINT", capi.TypeBigNum: "BIGNUM",
	capi.TypeFloat: "FLOAT", capi.TypeDouble: "DOUBLE", capi.TypeVarchar: "VARCHAR", capi.TypeBlob: "BLOB", capi.TypeBit: "BIT",
	capi.TypeDate: "DATE", capi.TypeTime: "TIME", capi.TypeTimeNS: "TIME_NS", capi.TypeTimeTZ: "TIMETZ",
	capi.TypeTimestamp: "TIMESTAMP", capi.TypeTimestampS: "TIMESTAMP_S", capi.TypeTimestampMS: "TIMESTAMP_MS",
	capi.TypeTimestampNS: "TIMESTAMP_NS", capi.TypeTimestampTZ: "TIMESTAMPTZ", capi.TypeTimestampTZNS: "TIMESTAMPTZ_NS",
	capi.TypeInterval: "INTERVAL", capi.TypeUUID: "UUID", capi.TypeSQLNull: `"NULL"`,
}

const jsonType = "JSON"

// heading returns a result's columns and their shapes, and for each an expression
// that selects it in a readable type.
func heading(result *capi.Result) (columns []engine.Column, shapes []shape, readable []string) {
	for i := range capi.ColumnCount(result) {
		s, selected := shapeOf(capi.ColumnLogicalType(result, i)), fmt.Sprintf("#%d", i+1)
		if s.opaque {
			selected += "::" + s.readable
		}
		columns = append(columns, engine.Column{Name: capi.ColumnName(result, i), Type: s.name})
		shapes, readable = append(shapes, s), append(readable, selected)
	}
	return columns, shapes, readable
}

// shapeOf destroys its argument.
func shapeOf(t capi.LogicalType) shape {
	defer capi.DestroyLogicalType(&t)
	s := shape{id: capi.GetTypeId(t)}
	switch s.id {
	case capi.TypeDecimal:
		s.storage, s.scale = capi.DecimalInternalType(t), int(capi.DecimalScale(t))
		s.name = fmt.Sprintf("DECIMAL(%d,%d)", capi.DecimalWidth(t), s.scale)
		s.readable = s.name
	case capi.TypeEnum:
		s.storage, s.name, s.readable = capi.EnumInternalType(t), "ENUM", "VARCHAR"
		for i := range capi.EnumDictionarySize(t) {
			s.labels = append(s.labels, capi.EnumDictionaryValue(t, capi.IdxT(i)))
		}
	case capi.TypeList:
		s.compose("", "[]", shapeOf(capi.ListTypeChildType(t)))
	case capi.TypeArray:
		s.length = int(capi.ArrayTypeArraySize(t))
		s.compose("", fmt.Sprintf("[%d]", s.length), shapeOf(capi.ArrayTypeChildType(t)))
	case capi.TypeMap:
		s.compose("MAP(", ")", shapeOf(capi.MapTypeKeyType(t)), shapeOf(capi.MapTypeValueType(t)))
	case capi.TypeStruct:
		var fields []shape
		for i := range capi.StructTypeChildCount(t) {
			s.labels, fields = append(s.labels, capi.StructTypeChildName(t, i)), append(fields, shapeOf(capi.StructTypeChildType(t, i)))
		}
		if s.isTuple() {
			s.compose("TUPLE(", ")", fields...)
		} else {
			s.compose("STRUCT(", ")", fields...)
		}
	case capi.TypeUnion:
		var members []shape
		for i := range capi.UnionTypeMemberCount(t) {
			s.labels, members = append(s.labels, capi.UnionTypeMemberName(t, i)), append(members, shapeOf(capi.UnionTypeMemberType(t, i)))
		}
		s.compose("UNION(", ")", members...)
	case capi.TypeVariant:
		s.name, s.opaque, s.readable = "VARIANT", true, jsonType
	case capi.TypeGeometry:
		s.name, s.opaque, s.readable = "GEOMETRY", true, "VARCHAR"
	default:
		if s.name = typeNames[s.id]; capi.LogicalTypeGetAlias(t) == jsonType {
			s.name = jsonType
		}
		if s.readable = s.name; s.name == "" {
			s.opaque, s.readable = true, "VARCHAR"
		}
	}
	return s
}

// isTuple reports whether a struct's fields have no names.
func (s *shape) isTuple() bool { return len(s.labels) > 0 && s.labels[0] == "" }

// compose makes s a type that holds the children.
func (s *shape) compose(before, after string, children ...shape) {
	var names, readable []string
	for i, child := range children {
		label := ""
		if i < len(s.labels) && !s.isTuple() {
			label = syntax.Quote(s.labels[i]) + " "
		}
		names, readable = append(names, label+child.name), append(readable, label+child.readable)
		s.opaque = s.opaque || child.opaque
	}
	s.children, s.name, s.readable = children, before+strings.Join(names, ", ")+after, before+strings.Join(readable, ", ")+after
}
