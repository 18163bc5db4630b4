// Package value carries cells from any engine to JSON without altering them.
package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// Kind says how a value is written.
type Kind uint8

// The kinds of value.
const (
	KindNull    Kind = iota
	KindBool         // bare
	KindNumber       // bare
	KindDecimal      // a number in quotes, because a float could not hold it
	KindText         // in quotes
	KindBinary       // in quotes, as 0x and hex digits
	KindJSON         // bare and compact
)

// Value is one cell. The zero Value is NULL. It owns its bytes.
type Value struct {
	kind Kind
	data string
}

// Null is SQL's NULL.
var Null Value

// maxSafeInt is the largest integer that every JSON reader keeps exactly.
const maxSafeInt = 1<<53 - 1

// Bool returns a boolean.
func Bool(b bool) Value { return Value{KindBool, strconv.FormatBool(b)} }

// Int returns a number, or its digits as a string beyond ±(2^53−1).
func Int(n int64) Value {
	if n > maxSafeInt || n < -maxSafeInt {
		return Decimal(strconv.FormatInt(n, 10))
	}
	return Value{KindNumber, strconv.FormatInt(n, 10)}
}

// IntText is [Int] for an integer of any size that is given in digits.
func IntText(digits string) Value {
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return Decimal(digits)
	}
	return Int(n)
}

// Decimal returns an exact number with its digits and scale as given.
func Decimal(digits string) Value { return Value{KindDecimal, digits} }

// Float returns the shortest form that round-trips at a width of 32 or 64 bits.
func Float(f float64, bits int) Value {
	switch {
	case math.IsNaN(f):
		return Decimal("NaN")
	case math.IsInf(f, 1):
		return Decimal("Infinity")
	case math.IsInf(f, -1):
		return Decimal("-Infinity")
	}
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size > maxSafeInt) {
		format = 'e'
	}
	return Value{KindNumber, strconv.FormatFloat(f, format, -1, bits)}
}

// FloatText is [Float] for a number that the engine sent as text.
func FloatText(text string, bits int) Value {
	f, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return Text(text)
	}
	return Float(f, bits)
}

// Text returns a string, or a binary value if text is not UTF-8.
func Text(text string) Value {
	if !utf8.ValidString(text) {
		return Value{KindBinary, text}
	}
	return Value{KindText, text}
}

// Binary returns a copy of data.
func Binary(data []byte) Value { return Value{KindBinary, string(data)} }

// JSON embeds a document with its digits untouched. What is not valid JSON
// stays text.
func JSON(document []byte) Value {
	var compact bytes.Buffer
	if !utf8.Valid(document) || json.Compact(&compact, document) != nil {
		return Text(string(document))
	}
	return Value{KindJSON, compact.String()}
}

// FromJSON is [JSON], except that a scalar becomes a value of its own kind.
func FromJSON(document []byte) Value {
	v := JSON(document)
	if v.kind != KindJSON {
		return v
	}
	switch v.data[0] {
	case '[', '{':
		return v
	case 'n':
		return Null
	case 't', 'f':
		return Value{KindBool, v.data}
	case '"':
		var text string
		_ = json.Unmarshal(document, &text) // it is a valid string
		return Text(text)
	}
	return Value{KindNumber, v.data}
}

// Layouts for [Time].
const (
	Date        = "2006-01-02"
	Clock       = "15:04:05.999999999"
	ClockZoned  = Clock + "-07:00"
	Timestamp   = Date + " " + Clock
	TimestampTZ = Timestamp + "-07:00"
)

// Time writes t as its own location reads it, never as the host's does.
func Time(t time.Time, layout string) Value { return Value{KindText, t.Format(layout)} }

// Array returns a JSON array.
func Array(items []Value) Value {
	return Value{KindJSON, string(AppendArray(nil, items))}
}

// Object returns a JSON object whose keys keep their order.
func Object(keys []string, items []Value) Value {
	out := []byte{'{'}
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = item.AppendJSON(append(Text(keys[i]).AppendJSON(out), ':'))
	}
	return Value{KindJSON, string(append(out, '}'))}
}

// Kind returns the value's kind.
func (v Value) Kind() Kind { return v.kind }

// IsNumeric reports whether the value is a number, bare or in quotes.
func (v Value) IsNumeric() bool { return v.kind == KindNumber || v.kind == KindDecimal }

// Raw returns the value's own bytes: unlike [Value.String], binary is not in hex.
func (v Value) Raw() string { return v.data }

// FromRaw rebuilds a value from its [Value.Kind] and [Value.Raw].
func FromRaw(kind Kind, raw string) Value { return Value{kind, raw} }

// Len returns the length of [Value.String] without building it.
func (v Value) Len() int {
	if v.kind == KindBinary {
		return 2 + 2*len(v.data)
	}
	return len(v.data)
}

// String returns the value as plain text; NULL is empty.
func (v Value) String() string {
	if v.kind == KindBinary {
		return "0x" + hex.EncodeToString([]byte(v.data))
	}
	return v.data
}

// Cut returns about the first n bytes of the value, ending at a character
// boundary, with a mark that gives the full length. A value that the mark
// would not shorten is returned whole.
func (v Value) Cut(n int) Value {
	mark := "…[cut: " + strconv.Itoa(len(v.data)) + " bytes in all]"
	if v.Len() <= n+len(mark) {
		return v
	}
	if v.kind == KindBinary {
		return Text(Value{KindBinary, v.data[:n/2]}.String() + mark)
	}
	for n > 0 && !utf8.RuneStart(v.data[n]) {
		n--
	}
	return Text(v.data[:n] + mark)
}
