package mysql

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// step is a line of the tabular EXPLAIN, which every server has. The steps that
// share an ID are one join, outermost first. Rows is read for each outer row.
type step struct {
	ID, SelectType, Table, Type, Filtered, Extra string
	Rows                                         *string
}

func (db *database) Estimate(ctx context.Context, read guard.Read) (int64, error) {
	tokens, runs := explained(read.Statement().Tokens)
	if tokens.At(0).Is("SHOW") && hasSubquery(tokens) {
		return 0, fault.New(fault.CostGuard, "a subquery in SHOW cannot be estimated").WithHint("Select from information_schema instead.")
	}
	if !runs || !isQuery(tokens) {
		return 0, nil
	}
	prefix := "EXPLAIN FORMAT=TRADITIONAL "
	if db.server.Load().mariaDB {
		prefix = "EXPLAIN EXTENDED "
	}
	sql, wanted := read.Statement().Text, math.Inf(1)
	if isQuery(read.Statement().Tokens) { // under ANALYZE the row cap does not apply
		sql, _ = read.WithLimit()
		wanted = float64(read.MaxRows())
	}
	if count, offset, found := limitOf(tokens); found && offset.Text != "?" {
		wanted = min(wanted, integer(count.Text)) + integer(offset.Text)
	} else if slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return t.Depth == 0 && t.Is("LIMIT", "OFFSET", "FETCH") }) {
		wanted = math.Inf(1) // it overrides the row cap
	}
	steps, err := engine.Collect[step](func(sink engine.Sink) error {
		return db.execute(ctx, db.statementOf(read, prefix+sql[tokens[0].Start:]), sink)
	})
	if err != nil {
		return 0, err
	}
	if len(steps) == 0 || steps[0].SelectType == "" {
		return 0, fault.New(fault.DB, "the server gave no plan that readgate can read, so max_rows_estimate cannot be applied").
			WithHint("The operator can remove max_rows_estimate from this connection.")
	}
	return int64(min(math.Round(reads(steps, tokens, wanted)), 1e18)), nil
}

// reads estimates the rows that a plan reads to return the wanted ones.
func reads(steps []step, tokens sqlscan.Tokens, wanted float64) (total float64) {
	joins, ids := map[string][]step{}, []string(nil)
	materialized := map[string]float64{} // the rows of each derived table
	for _, s := range steps {
		if joins[s.ID] = append(joins[s.ID], s); len(joins[s.ID]) == 1 {
			ids = append(ids, s.ID)
		}
		if id, derived := strings.CutPrefix(s.Table, "<derived"); derived && s.Type == "ALL" && s.Rows != nil {
			materialized[strings.TrimSuffix(id, ">")] = integer(*s.Rows)
		}
		if s.SelectType == "UNION RESULT" {
			wanted = math.Inf(1)
		}
	}
	outer := 1.0 // how often a dependent subquery runs
	for _, id := range ids {
		kind := joins[id][0].SelectType
		read, produced, widest, streams := measure(joins[id])
		share := 1.0
		switch rows, derived := materialized[id]; {
		case !streams:
		case derived && !gathers(tokens, true):
			share = min(1, rows/max(produced, 1))
		case (kind == "SIMPLE" || kind == "PRIMARY" || kind == "UNION") && !gathers(tokens, false):
			share = min(1, wanted/max(produced, 1))
		}
		if strings.HasPrefix(kind, "DEPENDENT") || strings.HasPrefix(kind, "UNCACHEABLE") || strings.HasPrefix(kind, "LATERAL") {
			total += read * outer
		} else {
			total, outer = total+read*share, max(outer, widest*share)
		}
	}
	return total
}

// measure returns the rows that a join reads and produces, the most that it has
// at any step, and whether it produces them as it goes.
func measure(join []step) (read, produced, widest float64, streams bool) {
	produced, streams = 1, true
	for _, s := range join {
		streams = streams && !strings.Contains(s.Extra, "Using filesort") && !strings.Contains(s.Extra, "Using temporary")
		if s.Rows == nil {
			continue
		}
		rows := integer(*s.Rows)
		kept, err := strconv.ParseFloat(s.Filtered, 64)
		if err != nil {
			kept = 100
		}
		// Without statistics MariaDB expects a filter to keep every row, and MySQL a tenth.
		if kept == 100 && s.Type == "ALL" && strings.Contains(s.Extra, "Using where") {
			kept = 10
		}
		if strings.Contains(s.Extra, "hash join") {
			read += rows + produced*rows*kept/100
		} else {
			read += produced * rows
		}
		widest = max(widest, produced*rows)
		produced = min(max(1, produced*rows*kept/100), 1e18)
	}
	return read, produced, widest, streams
}

var aggregates = sqlscan.Words(`count sum avg min max group_concat json_arrayagg json_objectagg bit_and bit_or bit_xor std stddev stddev_pop
	stddev_samp variance var_pop var_samp st_collect`)

// gathers reports whether a query needs all its rows before it returns one,
// which the plan does not tell. With nested, its subqueries count too.
func gathers(tokens sqlscan.Tokens, nested bool) bool {
	for i := 0; i < len(tokens); i++ {
		switch token := tokens[i]; {
		case !nested && i > 0 && tokens.Match(i, "(", "SELECT") && !tokens[i-1].Is("(", "UNION", "ALL", ")"):
			i = tokens.Closing(i)
		case token.Is("GROUP", "DISTINCT", "DISTINCTROW", "OVER", "HAVING", "SQL_CALC_FOUND_ROWS", "SQL_BUFFER_RESULT"),
			token.IsName() && tokens.At(i+1).Is("(") && aggregates[token.Lower()]:
			return true
		}
	}
	return false
}
