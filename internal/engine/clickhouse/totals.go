package clickhouse

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

func hasTotals(tokens sqlscan.Tokens) bool {
	for i := range tokens {
		if tokens.Match(i, "WITH", "TOTALS") {
			return startsQuery(tokens, 0)
		}
	}
	return false
}

var floatsOnly = regexp.MustCompile(`^((Array|Nullable)\()*B?Float\d+\)*$`)

// sendWithTotals adds the row of WITH TOTALS, which no binary format carries
// over HTTP. It runs the query again as text, and has the server read that
// row's fields back as parameters of their types.
func (db *database) sendWithTotals(ctx context.Context, r request, to *receiver) error {
	if err := db.sendHTTP(ctx, r, to); err != nil || !to.wantsRows() {
		return err
	}
	var lines int
	var previous, last string
	err := db.fetch(ctx, r, "TabSeparated", to, func(body *bufio.Reader) error {
		scanner := bufio.NewScanner(body)
		for scanner.Buffer(nil, engine.MaxRowBytes); scanner.Scan(); lines++ {
			previous, last = last, scanner.Text()
		}
		return scanner.Err()
	})
	fields := strings.Split(last, "\t")
	if err != nil || lines < 2 || lines == to.rows || previous != "" || len(fields) != len(to.heading) {
		return err // an empty line precedes the totals; a subquery's may not come out
	}
	list := make([]string, len(fields))
	r.parameters = map[string]string{}
	for i, field := range fields {
		list[i], r.parameters[fmt.Sprint("p", i)] = fmt.Sprintf("{p%d:%s} AS p%[1]d", i, to.heading[i].Type), field
	}
	r.sql = "SELECT " + strings.Join(list, ", ")
	typed := &receiver{stopped: to.stopped}
	if err := db.sendHTTP(ctx, r, typed); err != nil || len(typed.last) != len(fields) {
		to.fail(typed.err)
		return err
	}
	for i, field := range fields { // the server may read a float's last digit differently
		if exact := value.FromJSON([]byte(field)); floatsOnly.MatchString(to.heading[i].Type) &&
			exact.Kind() != value.KindText {
			typed.last[i] = exact
		}
	}
	to.row(typed.last)
	return nil
}
