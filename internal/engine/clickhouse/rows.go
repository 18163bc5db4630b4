package clickhouse

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// valueOverhead is about what an element takes in memory besides its bytes.
const valueOverhead = 32

var errTooLarge = fault.New(fault.DB, "a row or a block of rows is too large to hold").
	WithHint("Select fewer rows, or a part of the long values.")

type source interface {
	io.Reader
	io.ByteReader
}

// decoder reads the server's binary encodings. After its first error it returns
// zero values, so callers check err once.
type decoder struct {
	in    source
	zone  *time.Location
	room  int // bytes that may still be held
	err   error
	types map[string]*dataType

	documents int // JSON values that enclose the one being decoded
}

// inPlace leaves a number bare inside a JSON value, where quotes would make it a string.
func (d *decoder) inPlace(scalar value.Value) value.Value {
	if d.documents > 0 && scalar.Kind() == value.KindDecimal {
		return value.JSON([]byte(scalar.String()))
	}
	return scalar
}

func (d *decoder) fail(err error) { d.err = cmp.Or(d.err, err) }

// hold accounts for n items of a size, and reports whether decoding goes on.
func (d *decoder) hold(n, size int) bool {
	if n < 0 || n > d.room/max(1, size) {
		d.fail(errTooLarge)
	} else {
		d.room -= n * size
	}
	return d.err == nil
}

func (d *decoder) bytes(n int) []byte {
	if !d.hold(n, 1) {
		return nil
	}
	b := make([]byte, n)
	_, err := io.ReadFull(d.in, b)
	d.fail(err)
	return b
}

func (d *decoder) byte() (b byte) {
	if d.err == nil {
		b, d.err = d.in.ReadByte()
	}
	return b
}

func (d *decoder) count() int {
	var n uint64
	if d.err == nil {
		n, d.err = binary.ReadUvarint(d.in)
	}
	return int(n)
}

func (d *decoder) text() string { return string(d.bytes(d.count())) }

// counted reads a count, and then that many items.
func counted[T any](d *decoder, read func() T) (items []T) {
	for n := d.count(); n > 0 && d.err == nil; n-- {
		items = append(items, read())
	}
	return items
}

// typeNamed returns a type without elements after an error.
func (d *decoder) typeNamed(name string) *dataType {
	if known := d.types[name]; known != nil {
		return known
	}
	t, err := parseType(name, d.zone)
	if d.fail(err); d.err != nil {
		return &dataType{layout: tupleLayout}
	}
	if len(d.types) < maxCachedTypes {
		d.types[name] = t
	}
	return t
}

const maxCachedTypes = 1000

func newDecoder(in source, zone *time.Location) *decoder {
	return &decoder{in: in, zone: zone, room: engine.MaxRowBytes, types: map[string]*dataType{}}
}

// readRows decodes RowBinaryWithNamesAndTypes.
func readRows(in *bufio.Reader, zone *time.Location, to *receiver) error {
	d := newDecoder(in, zone)
	columns := counted(d, func() engine.Column {
		d.hold(1, valueOverhead)
		return engine.Column{Name: d.text()}
	})
	for i := range columns {
		columns[i].Type = d.text()
	}
	types := convert(columns, func(column engine.Column) *dataType { return d.typeNamed(column.Type) })
	if !slices.ContainsFunc(types, takesBytes) {
		d.fail(unreadable("Tuple()"))
	}
	if d.err == nil {
		to.columns(columns)
	}
	for d.err == nil && to.wantsRows() {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			break
		}
		d.room = engine.MaxRowBytes
		if row := convert(types, d.value); d.err == nil {
			to.row(row)
		}
	}
	return d.err
}

// takesBytes is false for an empty tuple, of which rows cannot be counted.
func takesBytes(t *dataType) bool {
	return t.layout != tupleLayout || slices.ContainsFunc(t.elements, takesBytes)
}

// noVariant is the discriminator of NULL.
const noVariant = 255

// value reads one value in the row encoding.
func (d *decoder) value(t *dataType) value.Value {
	if !d.hold(1, valueOverhead) {
		return value.Null
	}
	switch t.layout {
	case fixedLayout:
		if b := d.bytes(t.size); d.err == nil {
			return d.inPlace(t.decode(b))
		}
	case stringLayout:
		return value.Text(d.text())
	case nullableLayout:
		if d.byte() == 0 {
			return d.value(t.elements[0])
		}
	case dictionaryLayout:
		return d.value(t.elements[0])
	case arrayLayout, bitPlaneLayout:
		return value.Array(counted(d, func() value.Value { return d.value(t.elements[0]) }))
	case mapLayout:
		var keys []string
		values := counted(d, func() value.Value {
			keys = append(keys, d.value(t.elements[0]).String())
			return d.value(t.elements[1])
		})
		return value.Object(keys, values)
	case tupleLayout:
		return record(t, convert(t.elements, d.value))
	case variantLayout:
		if which := int(d.byte()); which < len(t.elements) {
			return d.value(t.elements[which])
		} else if which != noVariant {
			d.fail(unreadable("Variant"))
		}
	case dynamicLayout:
		return d.dynamic()
	case jsonLayout:
		d.documents++
		entries := counted(d, func() entry {
			path, pathType := d.text(), &dataType{layout: dynamicLayout}
			if typed := slices.Index(t.names, path); typed >= 0 {
				pathType = t.elements[typed]
			}
			return entry{path, d.value(pathType)}
		})
		d.documents--
		return document(t, entries)
	}
	return value.Null
}

// dynamic reads a value that is preceded by its type.
func (d *decoder) dynamic() value.Value {
	if name := d.typeName(); name != "Nothing" {
		return d.value(d.typeNamed(name))
	}
	return value.Null
}
