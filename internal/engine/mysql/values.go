package mysql

import (
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/value"
)

func columnsOf(rows driver.Rows) []engine.Column {
	columns := make([]engine.Column, len(rows.Columns()))
	for i, name := range rows.Columns() {
		typeName := strings.ToLower(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
		if signed, found := strings.CutPrefix(typeName, "unsigned "); found {
			typeName = signed + " unsigned"
		}
		columns[i] = engine.Column{Name: name, Type: typeName}
	}
	return columns
}

// decode leaves dates and times as the server's text, so that no zone shifts
// them and a zero date survives.
func decode(typeName string, cell driver.Value) value.Value {
	switch cell := cell.(type) {
	case nil:
		return value.Null
	case int64:
		return value.Int(cell)
	case float32:
		return value.Float(float64(cell), 32)
	case float64:
		return value.Float(cell, 64)
	case []byte:
		return decodeBytes(typeName, cell)
	}
	return value.IntText(fmt.Sprint(cell)) // a uint64
}

func decodeBytes(typeName string, cell []byte) value.Value {
	switch typeName {
	case "bigint unsigned":
		return value.IntText(string(cell))
	case "decimal":
		return value.Decimal(unpadded(string(cell)))
	case "json":
		return value.JSON(cell)
	case "vector":
		return vector(cell)
	// A BIT is not made a number: for some expressions of that type the
	// server sends digits in place of bits, and does not say which.
	case "bit", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry":
		return value.Binary(cell)
	}
	return value.Text(string(cell))
}

// unpadded drops the zeros that ZEROFILL puts before a number.
func unpadded(digits string) string {
	for len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]) {
		digits = digits[1:]
	}
	return digits
}

func vector(data []byte) value.Value {
	if len(data)%4 != 0 {
		return value.Binary(data)
	}
	items := make([]value.Value, len(data)/4)
	for i := range items {
		items[i] = value.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))), 32)
	}
	return value.Array(items)
}

// integer reads the number that text starts with, or 0. It is a float so that
// products of row counts cannot overflow.
func integer(text string) float64 {
	n, _ := strconv.ParseFloat(text[:span(text, 0, isDigit)], 64)
	return n
}
