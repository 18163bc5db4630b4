//go:build !noduckdb

package duckdb

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"readgate/internal/value"
)

// stream passes on the rows of a result, a chunk at a time.
func stream(result *capi.Result, shapes []shape, zone *time.Location, row func([]value.Value) error) error {
	for chunk := capi.FetchChunk(*result); chunk.Ptr != nil; chunk = capi.FetchChunk(*result) {
		if err := streamChunk(chunk, shapes, zone, row); err != nil {
			return err
		}
	}
	if message := capi.ResultError(result); message != "" {
		return translate(message)
	}
	return nil
}

func streamChunk(chunk capi.DataChunk, shapes []shape, zone *time.Location, row func([]value.Value) error) error {
	defer capi.DestroyDataChunk(&chunk)
	vectors, cells := make([]vector, len(shapes)), make([]value.Value, len(shapes))
	for i := range shapes {
		vectors[i] = vectorOf(capi.DataChunkGetVector(chunk, capi.IdxT(i)), &shapes[i], zone)
	}
	for n := range int(capi.DataChunkGetSize(chunk)) {
		for i := range vectors {
			cells[i] = vectors[i].cell(n)
		}
		if err := row(cells); err != nil {
			return err
		}
	}
	return nil
}

// vector is a column of a chunk, in DuckDB's memory as duckdb.h lays it out.
type vector struct {
	*shape
	data, validity unsafe.Pointer
	zone           *time.Location
	parts          []vector
}

var unionTag = shape{id: capi.TypeUTinyInt}

func vectorOf(handle capi.Vector, s *shape, zone *time.Location) vector {
	v := vector{shape: s, zone: zone, data: capi.VectorGetData(handle), validity: capi.VectorGetValidity(handle)}
	switch s.id {
	case capi.TypeList:
		v.parts = []vector{vectorOf(capi.ListVectorGetChild(handle), &s.children[0], zone)}
		return v
	case capi.TypeArray:
		v.parts = []vector{vectorOf(capi.ArrayVectorGetChild(handle), &s.children[0], zone)}
		return v
	case capi.TypeMap: // a list of structs
		handle = capi.ListVectorGetChild(handle)
	case capi.TypeUnion: // a struct that starts with the tag
		v.parts = []vector{vectorOf(capi.StructVectorGetChild(handle, 0), &unionTag, zone)}
	}
	for i := range s.children {
		v.parts = append(
			v.parts,
			vectorOf(capi.StructVectorGetChild(handle, capi.IdxT(len(v.parts))), &s.children[i], zone),
		)
	}
	return v
}

func at[T any](base unsafe.Pointer, n int) *T {
	return (*T)(unsafe.Add(base, uintptr(n)*unsafe.Sizeof(*new(T))))
}

func (v *vector) cell(n int) value.Value {
	if v.id == capi.TypeSQLNull || v.validity != nil && *at[uint64](v.validity, n/64)&(1<<(n%64)) == 0 {
		return value.Null
	}
	switch v.id {
	case capi.TypeBoolean:
		return value.Bool(*at[bool](v.data, n))
	case capi.TypeTinyInt, capi.TypeSmallInt, capi.TypeInteger, capi.TypeBigInt, capi.TypeUTinyInt, capi.TypeUSmallInt, capi.TypeUInteger:
		return value.Int(integers[v.id](v.data, n))
	case capi.TypeUBigInt, capi.TypeHugeInt, capi.TypeUHugeInt:
		return value.IntText(v.digits(v.id, n))
	case capi.TypeBigNum:
		return value.IntText(bigNum([]byte(v.bytes(n))))
	case capi.TypeDecimal:
		return value.Decimal(withScale(v.digits(v.storage, n), v.scale))
	case capi.TypeFloat:
		return value.Float(float64(*at[float32](v.data, n)), 32)
	case capi.TypeDouble:
		return value.Float(*at[float64](v.data, n), 64)
	case capi.TypeVarchar:
		if v.name == jsonType {
			return value.JSON([]byte(v.bytes(n)))
		}
		return value.Text(v.bytes(n))
	case capi.TypeBlob:
		return value.Binary([]byte(v.bytes(n)))
	case capi.TypeBit:
		return value.Text(bits(v.bytes(n)))
	case capi.TypeEnum:
		return value.Text(v.labels[integers[v.storage](v.data, n)])
	case capi.TypeUUID: // stored with its first bit flipped, so that it sorts as a HUGEINT
		lower, upper := capi.UHugeIntMembers(at[capi.UHugeInt](v.data, n))
		hex := fmt.Sprintf("%016x%016x", upper^1<<63, lower)
		return value.Text(strings.Join([]string{hex[:8], hex[8:12], hex[12:16], hex[16:20], hex[20:]}, "-"))
	case capi.TypeList, capi.TypeArray, capi.TypeMap, capi.TypeStruct, capi.TypeUnion:
		return v.nested(n)
	}
	return value.Text(v.temporal(n))
}

func (v *vector) bytes(n int) string { return capi.StringTData(at[capi.StringT](v.data, n)) }

// integers reads the types that fit an int64.
var integers = map[capi.Type]func(data unsafe.Pointer, n int) int64{
	capi.TypeTinyInt: widen[int8], capi.TypeSmallInt: widen[int16], capi.TypeInteger: widen[int32],
	capi.TypeUTinyInt: widen[uint8], capi.TypeUSmallInt: widen[uint16], capi.TypeUInteger: widen[uint32],
	capi.TypeBigInt: widen[int64],
}

func widen[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](data unsafe.Pointer, n int) int64 {
	return int64(*at[T](data, n))
}

// digits reads an integer of any fixed width.
func (v *vector) digits(id capi.Type, n int) string {
	switch id {
	case capi.TypeUBigInt:
		return strconv.FormatUint(*at[uint64](v.data, n), 10)
	case capi.TypeHugeInt, capi.TypeUHugeInt:
		lower, upper := capi.UHugeIntMembers(at[capi.UHugeInt](v.data, n))
		whole := new(big.Int).SetUint64(upper)
		if id == capi.TypeHugeInt {
			whole.SetInt64(int64(upper))
		}
		return whole.Lsh(whole, 64).Add(whole, new(big.Int).SetUint64(lower)).String()
	}
	return strconv.FormatInt(integers[id](v.data, n), 10)
}

func withScale(unscaled string, scale int) string {
	if scale == 0 {
		return unscaled
	}
	if magnitude, negative := strings.CutPrefix(unscaled, "-"); negative {
		return "-" + withScale(magnitude, scale)
	}
	unscaled = strings.Repeat("0", max(0, scale+1-len(unscaled))) + unscaled
	return unscaled[:len(unscaled)-scale] + "." + unscaled[len(unscaled)-scale:]
}

// bigNum reads three bytes of header and a magnitude, all inverted if negative.
func bigNum(data []byte) string {
	if data[0]&0x80 != 0 {
		return new(big.Int).SetBytes(data[3:]).String()
	}
	for i := range data {
		data[i] = ^data[i]
	}
	return "-" + bigNum(data)
}

// bits reads a byte that counts the bits of padding, and then the bits.
func bits(data string) string {
	var text []byte
	for i := 1; i < len(data); i++ {
		text = fmt.Appendf(text, "%08b", data[i])
	}
	return string(text[data[0]:])
}

var wholeHourOffset = regexp.MustCompile(`:[\d.]+[+-]\d\d$`)

// temporals wraps a stored date, time or interval for DuckDB to write, since it
// alone knows its infinities, its eras and 24:00:00.
var temporals = map[capi.Type]func(data unsafe.Pointer, n int) capi.Value{
	capi.TypeDate: wrap(capi.CreateDate), capi.TypeInterval: wrap(capi.CreateInterval),
	capi.TypeTime: wrap(capi.CreateTime), capi.TypeTimeNS: wrap(capi.CreateTimeNS),
	capi.TypeTimeTZ:    wrap(capi.CreateTimeTZValue),
	capi.TypeTimestamp: wrap(capi.CreateTimestamp), capi.TypeTimestampS: wrap(capi.CreateTimestampS),
	capi.TypeTimestampMS: wrap(capi.CreateTimestampMS), capi.TypeTimestampNS: wrap(capi.CreateTimestampNS),
	capi.TypeTimestampTZ: wrap(capi.CreateTimestampTZ), capi.TypeTimestampTZNS: wrap(capi.CreateTimestampTZNS),
}

func wrap[T any](create func(T) capi.Value) func(unsafe.Pointer, int) capi.Value {
	return func(data unsafe.Pointer, n int) capi.Value { return create(*at[T](data, n)) }
}

func (v *vector) temporal(n int) string {
	held := temporals[v.id](v.data, n)
	defer capi.DestroyValue(&held)
	text := capi.GetVarchar(held)
	if strings.Contains(v.name, "TZ") && wholeHourOffset.MatchString(text) {
		text += ":00"
	}
	// The C API writes an instant in UTC. One that the zone cannot show exactly stays so.
	const layout = "2006-01-02 15:04:05.999999999-07:00"
	if instant, err := time.Parse(layout, text); err == nil {
		if _, offset := instant.In(v.zone).Zone(); offset%60 == 0 {
			return instant.In(v.zone).Format(layout)
		}
	}
	return text
}

func (v *vector) nested(n int) value.Value {
	switch v.id {
	case capi.TypeUnion:
		return v.parts[1+widen[uint8](v.parts[0].data, n)].cell(n)
	case capi.TypeStruct:
		fields := make([]value.Value, len(v.parts))
		for i := range fields {
			fields[i] = v.parts[i].cell(n)
		}
		if v.isTuple() {
			return value.Array(fields)
		}
		return value.Object(v.labels, fields)
	case capi.TypeArray:
		return value.Array(v.parts[0].cells(n*v.length, v.length))
	}
	first, count := capi.ListEntryMembers(at[capi.ListEntry](v.data, n))
	items := v.parts[0].cells(int(first), int(count))
	if v.id == capi.TypeList {
		return value.Array(items)
	}
	keys := make([]string, len(items))
	for i, key := range items {
		keys[i] = key.String()
	}
	return value.Object(keys, v.parts[1].cells(int(first), int(count)))
}

func (v *vector) cells(first, count int) []value.Value {
	items := make([]value.Value, count)
	for i := range items {
		items[i] = v.cell(first + i)
	}
	return items
}
