//go:build !noduckdb

package duckdb

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"readgate/internal/engine/worker"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// connection serves one statement, so nothing is left for the next.
type connection struct{ handle capi.Connection }

func (c connection) close() { capi.Disconnect(&c.handle) }

// exec runs statements of our own.
func (c connection) exec(sql string) error {
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(c.handle, sql, &result) != capi.StateSuccess {
		return translate(capi.ResultError(&result))
	}
	return nil
}

// readingTypes are the statements that the session takes. A read-only database
// alone would run COPY TO and make temporary objects. A pragma that only reads
// has become a SELECT by now.
var readingTypes = []capi.StatementType{capi.StatementTypeSelect, capi.StatementTypeExplain, capi.StatementTypeCall}

var errNotRead = fault.New(fault.DB, "the session runs only a read")

// query runs one statement, and lends its result to use. DuckDB prepares no text
// that holds several.
func (c connection) query(r request, use func(*capi.Result) error) error {
	var prepared capi.PreparedStatement
	defer capi.DestroyPrepare(&prepared)
	if capi.Prepare(c.handle, plainSpaces(r.sql), &prepared) != capi.StateSuccess {
		return translate(capi.PrepareError(prepared))
	}
	// A PIVOT without IN first gathers its values in a temporary type.
	kind := capi.PreparedStatementType(prepared)
	if !slices.Contains(readingTypes, kind) && (kind != capi.StatementTypeMulti || !r.pivots) {
		return errNotRead
	}
	if err := bind(prepared, r.args, r.named); err != nil {
		return err
	}
	var result capi.Result
	defer capi.DestroyResult(&result)
	//nolint:staticcheck // deprecated, but nothing else in the C API streams
	if capi.ExecutePreparedStreaming(prepared, &result) != capi.StateSuccess {
		return translate(capi.ResultError(&result))
	}
	return use(&result)
}

func bind(prepared capi.PreparedStatement, positional, named []sqlscan.Arg) error {
	count := capi.NParams(prepared)
	if int(count) < len(positional) {
		return worker.ErrParams
	}
	for i := capi.IdxT(1); i <= count; i++ {
		name := capi.ParameterName(prepared, i)
		var arg sqlscan.Arg
		if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(positional) {
			arg = positional[n-1]
		} else if at := slices.IndexFunc(named, func(a sqlscan.Arg) bool { return strings.EqualFold(a.Name, name) }); at >= 0 {
			arg = named[at]
		} else {
			return worker.ErrParams
		}
		bound := parameter(arg)
		state := capi.BindValue(prepared, i, bound)
		capi.DestroyValue(&bound)
		if state != capi.StateSuccess {
			return fault.New(fault.DB, "a parameter could not be bound")
		}
	}
	return nil
}

// parameter types a number as DuckDB would type the literal, except that one too
// long for a DECIMAL stays text, which keeps its digits.
func parameter(arg sqlscan.Arg) capi.Value {
	const maxDecimalWidth = 38
	switch v := arg.Value().(type) {
	case nil:
		return capi.CreateNullValue()
	case bool:
		return capi.CreateBool(v)
	case []byte:
		return capi.CreateBlob(v)
	case int64:
		if v == int64(int32(v)) { // many functions take no BIGINT
			return capi.CreateInt32(int32(v))
		}
		return capi.CreateInt64(v)
	}
	if arg.Kind == sqlscan.DecimalArg {
		whole, fraction, _ := strings.Cut(arg.Text, ".")
		width := len(strings.TrimPrefix(whole, "-")) + len(fraction)
		unscaled, plain := new(big.Int).SetString(whole+fraction, 10)
		if plain && width <= maxDecimalWidth {
			upper, lower := new(big.Int).DivMod(unscaled, new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
			return capi.CreateDecimal(capi.NewDecimal(uint8(width), uint8(len(fraction)), capi.NewHugeInt(lower.Uint64(), upper.Int64())))
		}
		if f, err := strconv.ParseFloat(arg.Text, 64); err == nil && !plain {
			return capi.CreateDouble(f)
		}
	}
	return capi.CreateVarcharLength(arg.Text, capi.IdxT(len(arg.Text)))
}
