package sqlscan

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestListsAreExpanded(t *testing.T) {
	marks := &Dialect{Placeholder: func(int, Arg) string { return "?" }}
	numbers := &Dialect{
		ReusesPlaceholders: true, EmptyListAsArray: true,
		Placeholder: func(n int, _ Arg) string { return "$" + strconv.Itoa(n) },
	}
	for _, c := range []struct {
		dialect           *Dialect
		sql, params, want string
	}{
		{marks, "a IN (:v) AND b = :v", `{"v": [1, "x"]}`, `a IN (?, ?) AND b = ? [1 x [1, "x"]]`},
		{numbers, "a IN :v OR b IN (0, :v)", `{"v": [1, 2]}`, "a IN ($1, $2) OR b IN (0, $1, $2) [1 2]"},
		{marks, "a IN (f(:v)) AND b IN (SELECT 1, :v)", `{"v": [1]}`, "a IN (f(?)) AND b IN (SELECT 1, ?) [[1] [1]]"},
		{marks, "a NOT IN (:v)", `{"v": []}`, "a NOT IN (SELECT NULL WHERE 1 = 0) []"},
		{numbers, "a NOT IN (:v) OR a IN :v", `{"v": []}`, "a <> ALL ('{}') OR a = ANY ('{}') []"},
		{marks, "a = ? AND b IN (?)", `[7, [1, 2]]`, "a = ? AND b IN (?, ?) [7 1 2]"},
		{numbers, "b IN ($2) AND a = $1", `[7, [1, 2]]`, "b IN ($1, $2) AND a = $3 [1 2 7]"},
		{marks, "a IN (:v)", `{"v": [{"$bytes": "0x00FF"}]}`, "a IN (?) [[0 255]]"},
		{marks, "a IN (1, :v)", `{"v": []}`, "an empty list"},
		{marks, "a IN (:v)", `{"v": [` + strings.Repeat("1,", maxListItems) + `1]}`, "the lists in params have more"},
		{marks, "a = :v", `{"v": {"$bytes": "0xf"}}`, "v: $bytes takes"},
		{marks, "a = :v", `{"v": 1e999999999}`, "v: a number's exponent"},
		{marks, "a = :v", `{"v": 1e-999999999}`, "v: a number's exponent"},
		{marks, "a = :v", `{"v": "\ud800"}`, "params holds text that is not valid"},
		{marks, "a = :v", "{\"v\": \"\xff\"}", "params holds text that is not valid"},
		{marks, "a = :v", `{"v": "\ud83d\ude00\\ud800"}`, `a = ? [😀\ud800]`},
	} {
		tokens, _ := c.dialect.Scan(c.sql)
		args, err := ParseArgs([]byte(c.params))
		var got string
		if err == nil {
			got, args, _, err = c.dialect.Bind(c.sql, tokens, args)
		}
		var values []any
		for _, arg := range args {
			values = append(values, arg.Value())
		}
		got += fmt.Sprint(" ", values)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s with %.40s\n got %s\nwant %s", c.sql, c.params, got, c.want)
		}
	}
}
