package export

import (
	"context"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"readgate/internal/fault"
	"readgate/internal/value"
)

const (
	// rowGroupBytes bounds memory, since a row group is held until it is written.
	rowGroupBytes = 16 << 20
	// decimalDigits is the most that common readers take, and fits decimalBytes.
	decimalDigits, decimalBytes = 38, 16
)

func (j *job) writeParquet(ctx context.Context, out io.Writer) (string, error) {
	return "", j.withSpool(ctx, func(rows *spool) error {
		if len(rows.columns) == 0 {
			return fault.New(fault.InvalidInput, "the result has no columns, and a Parquet file needs one").
				WithHint("Check that the read matches something, or export it as .jsonl.")
		}
		schema, encoders := parquetSchema(rows)
		writer := parquet.NewWriter(out, schema, parquet.Compression(&parquet.Snappy))
		batch, held := []parquet.Row{make(parquet.Row, len(encoders))}, 0
		err := rows.replay(ctx, func(row []value.Value) error {
			for i, cell := range row {
				batch[0][i] = parquet.NullValue().Level(0, 0, i)
				if cell.Kind() != value.KindNull {
					batch[0][i] = encoders[i](cell).Level(0, 1, i)
				}
				held += max(cell.Len(), 8)
			}
			if _, err := writer.WriteRows(batch); err != nil || held < rowGroupBytes {
				return err
			}
			held = 0
			return writer.Flush()
		})
		if err != nil {
			return err
		}
		return writer.Close()
	})
}

// orderedGroup keeps the result's order of columns, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// encoder converts a value that the column's survey has seen, and so cannot fail.
type encoder func(value.Value) parquet.Value

func parquetSchema(rows *spool) (*parquet.Schema, []encoder) {
	columns := slices.Clone(rows.columns)
	for i := range columns {
		if columns[i].Name == "" {
			columns[i].Name = fmt.Sprint("column_", i+1)
		}
	}
	group := orderedGroup{Group: parquet.Group{}}
	var encoders []encoder
	for i, name := range uniqueNames(columns) {
		node, encode := parquetType(&rows.surveys[i])
		group.Group[name] = parquet.Optional(node)
		group.fields = append(group.fields, parquet.Group{name: group.Group[name]}.Fields()...)
		encoders = append(encoders, encode)
	}
	return parquet.NewSchema("result", group), encoders
}

// parquetType returns a type that holds every value of the column exactly. Text always does.
func parquetType(s *survey) (parquet.Node, encoder) {
	empty := s.kinds == 0
	declaredNumber := s.declared == declaredInteger || s.declared == declaredFloat || s.declared == declaredDecimal
	numeric := s.only(value.KindNumber, value.KindDecimal) && !s.zeroFilled && (!empty || declaredNumber)
	floats := s.declared == declaredFloat || s.hasFloat && s.declared != declaredDecimal
	switch {
	case s.only(value.KindBool) && (!empty || s.declared == declaredBool):
		return parquet.Leaf(parquet.BooleanType), encodeBool
	case numeric && floats && !s.notFloat64:
		return parquet.Leaf(parquet.DoubleType), encodeFloat
	case numeric && !s.notInt64 && s.declared != declaredDecimal:
		return parquet.Int(64), encodeInteger
	case numeric && !s.notPlain && s.wholeDigits+s.scale <= decimalDigits:
		storage := parquet.FixedLenByteArrayType(decimalBytes)
		return parquet.Decimal(s.scale, decimalDigits, storage), decimalEncoder(s.scale)
	case numeric && !s.notFloat64:
		return parquet.Leaf(parquet.DoubleType), encodeFloat
	case empty:
	case s.only(value.KindBinary):
		return parquet.Leaf(parquet.ByteArrayType), encodeBytes
	case s.only(value.KindJSON):
		return parquet.JSON(), encodeBytes
	case s.timeForm() == dateOnly:
		return parquet.Date(), encodeDate
	case s.timeForm() != notTime && s.fraction <= 6:
		node := parquet.TimestampAdjusted(parquet.Microsecond, s.timeForm() == zonedTime)
		return node, timeEncoder(time.Time.UnixMicro)
	case s.timeForm() != notTime && s.fraction <= 9 && s.earliest.Year() > 1678 && s.latest.Year() < 2262:
		node := parquet.TimestampAdjusted(parquet.Nanosecond, s.timeForm() == zonedTime)
		return node, timeEncoder(time.Time.UnixNano)
	}
	return parquet.String(), encodeText
}

func encodeBool(cell value.Value) parquet.Value  { return parquet.BooleanValue(cell.Raw() == "true") }
func encodeBytes(cell value.Value) parquet.Value { return parquet.ByteArrayValue([]byte(cell.Raw())) }
func encodeText(cell value.Value) parquet.Value  { return parquet.ByteArrayValue([]byte(cell.String())) }

func encodeFloat(cell value.Value) parquet.Value {
	f, _ := strconv.ParseFloat(cell.Raw(), 64)
	return parquet.DoubleValue(f)
}

func encodeInteger(cell value.Value) parquet.Value {
	n, _ := strconv.ParseInt(cell.Raw(), 10, 64)
	return parquet.Int64Value(n)
}

func encodeDate(cell value.Value) parquet.Value {
	t, _ := parseTime(cell.Raw())
	return parquet.Int32Value(int32(t.Unix() / secondsPerDay))
}

func timeEncoder(sinceEpoch func(time.Time) int64) encoder {
	return func(cell value.Value) parquet.Value {
		t, _ := parseTime(cell.Raw())
		return parquet.Int64Value(sinceEpoch(t))
	}
}

// decimalEncoder writes the digits without their point, in two's complement.
func decimalEncoder(scale int) encoder {
	modulus, n := new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes), new(big.Int)
	return func(cell value.Value) parquet.Value {
		whole, fraction, _ := strings.Cut(cell.Raw(), ".")
		n.SetString(whole+fraction+strings.Repeat("0", scale-len(fraction)), 10)
		if n.Sign() < 0 {
			n.Add(n, modulus)
		}
		return parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, decimalBytes)))
	}
}
