package clickhouse

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

const (
	endless = 1e18
	// maxSubqueries is how many are estimated one by one.
	maxSubqueries = 16
)

func (db *database) Estimate(ctx context.Context, read guard.Read) (int64, error) {
	statement := withPackedLists(read.Statement())
	sql, tokens := withoutFormat(statement)
	start := explained(tokens)
	if tokens[0].Is("SHOW", "DESCRIBE", "DESC", "EXISTS") && !slices.ContainsFunc(tokens, isSelect) ||
		start > 0 && !slices.ContainsFunc(tokens[:start], isAnalyze) {
		return 0, nil
	}
	e := estimator{database: db, parameters: parametersFor(statement, read.Secret())}
	if err := e.loadSizes(ctx, tokens); err != nil {
		return 0, err
	}
	inner, err := e.subqueries(ctx, sql, tokens[start:])
	if err != nil || !startsQuery(tokens, start) {
		return int64(min(inner, endless)), err
	}
	if sql = sql[tokens[start].Start:]; start == 0 {
		sql = limited(read).sql
	}
	outer, err := e.reads(ctx, sql, tokens[start:])
	return int64(min(max(outer, inner), endless)), err
}

func isSelect(t sqlscan.Token) bool  { return t.Is("SELECT") }
func isAnalyze(t sqlscan.Token) bool { return t.Is("ANALYZE") }

type estimator struct {
	*database
	parameters map[string]string
	tables     []tableSize // of the tables that the statement may name
}

type tableSize struct {
	Schema, Name string
	Rows         float64
	Planned      bool // EXPLAIN ESTIMATE counts it
	Default      bool
}

func (e *estimator) loadSizes(ctx context.Context, tokens sqlscan.Tokens) (err error) {
	names := convert(slices.DeleteFunc(slices.Clone(tokens), func(t sqlscan.Token) bool { return !t.IsName() }), nameOf)
	slices.Sort(names)
	e.tables, err = query[tableSize](ctx, e.database, `SELECT database AS schema, name, toFloat64(total_rows) AS rows,
		toBool(match(engine, 'MergeTree$|View$')) AS planned, toBool(database = currentDatabase()) AS default
		FROM system.tables WHERE has({names:Array(String)}, name) AND database != 'system'`, map[string]string{"names": arrayOf(slices.Compact(names))})
	return err
}

// stored counts every row of the tables that tokens name: all of them, or those
// that EXPLAIN ESTIMATE leaves out.
func (e *estimator) stored(tokens sqlscan.Tokens, all bool) (rows float64) {
	for _, table := range e.tables {
		for i, token := range tokens {
			inSchema := table.Default
			if tokens.At(i - 1).Is(".") {
				inSchema = nameOf(tokens.At(i-2)) == table.Schema
			}
			if inSchema && (all || !table.Planned) && token.IsName() && nameOf(token) == table.Name {
				rows += table.Rows
				break
			}
		}
	}
	return rows
}

// generated counts the rows that numbers() and its kin make, where the text says.
func generated(tokens sqlscan.Tokens) (rows float64) {
	for i, token := range tokens {
		series := token.Is("generate_series", "generateSeries")
		if !series && !token.Is("numbers", "numbers_mt", "zeros", "zeros_mt", "primes") {
			continue
		}
		if tokens.Match(i-2, "system", ".") || tokens.Match(i+1, "(", ")") {
			return endless
		}
		if !tokens.At(i + 1).Is("(") {
			continue
		}
		var n [3]float64
		arguments := items(tokens, i+1)
		for j, argument := range arguments[:min(len(arguments), len(n))] {
			n[j], _ = strconv.ParseFloat(strings.ReplaceAll(argument[0].Text, "_", ""), 64) // an expression counts for 0
		}
		switch {
		case series:
			rows += max(0, n[1]-n[0]) / max(1, n[2])
		case len(arguments) > 1:
			rows += n[1] / max(1, n[2])
		default:
			rows += n[0]
		}
	}
	return rows
}

// subqueries estimates those in expressions. The server runs them while it
// plans, so the plan of the whole does not show them.
func (e *estimator) subqueries(ctx context.Context, sql string, tokens sqlscan.Tokens) (total float64, err error) {
	count := 0
	for i, token := range tokens {
		runs := tokens.At(i+1).Is("SELECT", "WITH", "FROM") || tokens.Match(i+1, "EXPLAIN", "ANALYZE")
		if !token.Is("(") || !runs || i == 0 || tokens[i-1].Is("FROM", "JOIN", "AS", "view", "UNION", "ALL") && !tokens[i+1].Is("EXPLAIN") {
			continue
		}
		inner := tokens[i+1 : tokens.Closing(i)]
		if count++; count > maxSubqueries {
			return max(total, e.stored(tokens, true)+generated(tokens)), nil
		}
		rows, err := e.reads(ctx, textOf(sql, inner), inner)
		if err != nil && fault.From(err).Native == "" {
			return 0, err
		}
		if err != nil { // it cannot stand alone, so it may read whatever the statement names
			rows = e.stored(tokens, true) + generated(tokens)
		}
		total += rows
	}
	return total, nil
}

// plan is a step of EXPLAIN's JSON.
type plan struct {
	Type          string `json:"Node Type"`
	Limit, Offset float64
	ReadsAll      bool            `json:"Reads All Data"`
	Presorted     json.RawMessage `json:"Prefix Sort Description"`
	Order         json.RawMessage `json:"Result Sort Description"`
	Prewhere      json.RawMessage `json:"Prewhere info"`
	Plans         []plan
}

func (e *estimator) reads(ctx context.Context, sql string, tokens sqlscan.Tokens) (float64, error) {
	tables, err := query[struct{ Rows float64 }](ctx, e.database, "EXPLAIN ESTIMATE "+sql, e.parameters)
	rows := e.stored(tokens, false) + generated(tokens)
	for _, table := range tables {
		rows += table.Rows
	}
	if err != nil || rows == 0 {
		return 0, err
	}
	lines, err := query[struct{ Explain string }](ctx, e.database, "EXPLAIN json = 1, actions = 1, description = 0 "+sql, e.parameters)
	var plans []struct{ Plan plan }
	if err == nil && len(lines) == 1 && json.Unmarshal([]byte(lines[0].Explain), &plans) == nil && len(plans) == 1 {
		rows = min(rows, plans[0].Plan.bound(math.Inf(1)))
	}
	return rows, err
}

// bound returns the most rows that p reads to return the wanted ones. It is
// finite only where each row that is read reaches a limit.
func (p plan) bound(wanted float64) (rows float64) {
	switch {
	case strings.HasPrefix(p.Type, "ReadFrom") && len(p.Plans) == 0 && p.Prewhere == nil:
		return wanted
	case len(p.Plans) == 0:
		return math.Inf(1)
	case p.Type == "Limit" && !p.ReadsAll:
		wanted = min(wanted, p.Limit) + p.Offset
	case p.Type == "Expression", p.Type == "Union", p.Type == "Sorting" && p.Presorted != nil && slices.Equal(p.Presorted, p.Order):
	default:
		wanted = math.Inf(1)
	}
	for _, child := range p.Plans {
		rows += child.bound(wanted)
	}
	return rows
}
