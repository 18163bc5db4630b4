package oracle

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	goora "github.com/sijms/go-ora/v2"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// typeNames turns the driver's names for the types on the wire into Oracle's.
// The driver has LOBs and vectors sent as long values, except those that hold JSON.
var typeNames = map[string]string{
	"NCHAR": "VARCHAR2", "IBFloat": "BINARY_FLOAT", "IBDouble": "BINARY_DOUBLE",
	"LongVarChar": "CLOB", "LongRaw": "BLOB", "OCIClobLocator": "JSON", "OCIBlobLocator": "JSON", "OCIFileLocator": "BFILE",
	"TimeStampDTY": "TIMESTAMP", "TimeStampTZ_DTY": withZone, "TimeStampTZ": withZone,
	"TimeStampLTZ_DTY": withLocalZone, "TimeStampeLTZ": withLocalZone,
	"IntervalYM_DTY": "INTERVAL YEAR TO MONTH", "IntervalDS_DTY": "INTERVAL DAY TO SECOND",
	"XMLType": "XMLTYPE", "REFCURSOR": "CURSOR", "OCIRef": "REF",
	"TNSType(119)": "JSON", "TNSType(252)": "BOOLEAN",
}

const (
	withZone      = "TIMESTAMP WITH TIME ZONE"
	withLocalZone = "TIMESTAMP WITH LOCAL TIME ZONE"
	// maxScale is Oracle's. The driver keeps a scale in one unsigned byte, so a
	// negative or an undeclared one reads as more.
	maxScale = 127
)

type resultColumn struct {
	engine.Column
	scale int // the digits that a NUMBER is declared to have after the point
}

func columnsOf(rows driver.Rows) []resultColumn {
	columns := make([]resultColumn, len(rows.Columns()))
	for i, name := range rows.Columns() {
		own := rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
		columns[i].Column = engine.Column{Name: name, Type: cmp.Or(typeNames[own], own)}
		if _, scale, _ := rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i); scale <= maxScale {
			columns[i].scale = int(scale)
		}
	}
	return columns
}

func (c *connection) convert(ctx context.Context, columns []resultColumn, cells []driver.Value, values []value.Value) (err error) {
	for i, cell := range cells {
		if cursor, nested := cell.(driver.Rows); nested {
			values[i], err = c.cursorValue(ctx, cursor)
		} else {
			values[i], err = columns[i].value(cell, c.zone, c.local)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cursorValue returns the rows of CURSOR(…) as arrays.
func (c *connection) cursorValue(ctx context.Context, cursor driver.Rows) (value.Value, error) {
	columns := columnsOf(cursor)
	var rows []value.Value
	values := make([]value.Value, len(columns))
	err := c.each(ctx, cursor, func(cells []driver.Value) error {
		err := c.convert(ctx, columns, cells, values)
		rows = append(rows, value.Array(values))
		return err
	})
	return value.Array(rows), cmp.Or(err, c.call(cursor.Close))
}

func (c resultColumn) value(cell driver.Value, databaseZone, sessionZone *time.Location) (value.Value, error) {
	switch cell := cell.(type) {
	case nil:
		if c.Type != "XMLTYPE" { // for which the driver also gives nil where it fails
			return value.Null, nil
		}
	case string:
		switch c.Type {
		case "NUMBER":
			return number(cell, c.scale), nil
		case "JSON":
			return value.JSON([]byte(cell)), nil
		}
		return value.Text(cell), nil
	case []byte:
		if c.Type == "JSON" {
			return value.JSON(cell), nil
		}
		return value.Binary(cell), nil
	case bool:
		return value.Bool(cell), nil
	case float32:
		return value.Float(float64(cell), 32), nil
	case float64:
		return value.Float(cell, 64), nil
	case time.Time:
		switch {
		case c.Type == withZone:
			return value.Time(cell, value.TimestampTZ), nil
		case c.Type != withLocalZone:
			return value.Time(cell, value.Timestamp), nil
		case databaseZone != nil: // it is sent in that zone, and the driver calls it UTC
			instant := time.Date(cell.Year(), cell.Month(), cell.Day(), cell.Hour(), cell.Minute(), cell.Second(), cell.Nanosecond(), databaseZone)
			return value.Time(instant.In(sessionZone), value.TimestampTZ), nil
		}
	case goora.BFile: // the file is never opened
		return value.Text(fmt.Sprintf("BFILENAME(%s, %s)", syntax.Literal(cell.GetDirName()), syntax.Literal(cell.GetFileName()))), nil
	}
	return value.Null, undecodable("the driver cannot decode the column " + c.Name)
}

// number restores the zeros that Oracle does not store. Where no scale is
// declared, as for COUNT(*), a whole number is an integer.
func number(digits string, scale int) value.Value {
	whole, fraction, _ := strings.Cut(digits, ".")
	if fraction == "" && scale <= 0 || strings.HasSuffix(digits, "Infinity") {
		return value.IntText(digits)
	}
	return value.Decimal(whole + "." + fraction + strings.Repeat("0", max(0, scale-len(fraction))))
}

func undecodable(reason string) error {
	return fault.New(fault.DB, "%s", reason).
		WithHint("Select XML as XMLSERIALIZE(CONTENT column AS CLOB), JSON as JSON_SERIALIZE(column RETURNING CLOB), a time with TO_CHAR, and an object by its attributes.")
}
