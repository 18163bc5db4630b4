package engine

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/value"
)

// Collect decodes the result of one of the engine's own statements. If T is a
// struct, each column fills the exported field of its name, ignoring case,
// spaces and underscores. Any other T is filled from the first column.
//
// NULL leaves the zero value. A slice, a map or a struct is read from JSON.
func Collect[T any](run func(Sink) error) ([]T, error) {
	rows := &collector[T]{}
	err := run(rows)
	return rows.items, err
}

type collector[T any] struct {
	items  []T
	fields [][]int // for each column, the index of its field, or nil
}

var separators = strings.NewReplacer("_", "", " ", "")

func (c *collector[T]) Columns(columns []Column) {
	item := reflect.TypeFor[T]()
	if item.Kind() != reflect.Struct {
		return
	}
	c.fields = make([][]int, len(columns))
	for i, column := range columns {
		name := separators.Replace(column.Name)
		field, _ := item.FieldByNameFunc(func(own string) bool { return strings.EqualFold(own, name) })
		c.fields[i] = field.Index
	}
}

func (c *collector[T]) Row(row []value.Value) error {
	c.items = append(c.items, *new(T))
	item := reflect.ValueOf(&c.items[len(c.items)-1]).Elem()
	if item.Kind() != reflect.Struct {
		return assign(item, row[0])
	}
	for i, index := range c.fields {
		if index == nil {
			continue
		}
		if err := assign(item.FieldByIndex(index), row[i]); err != nil {
			return err
		}
	}
	return nil
}

func assign(field reflect.Value, cell value.Value) error {
	text := cell.Raw()
	switch kind := field.Kind(); {
	case cell.Kind() == value.KindNull:
	case kind == reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return assign(field.Elem(), cell)
	case kind == reflect.String:
		field.SetString(text)
	case kind == reflect.Bool:
		field.SetBool(slices.Contains([]string{"1", "t", "true", "y", "yes"}, strings.ToLower(text)))
	case field.CanInt():
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil { // estimates may have a fraction or an exponent
			f, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return errors.New("the catalog gave text where a number belongs")
			}
			n = int64(min(f, 1<<62))
		}
		field.SetInt(n)
	default:
		return json.Unmarshal([]byte(text), field.Addr().Interface())
	}
	return nil
}
