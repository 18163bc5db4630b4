package clickhouse

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

// rowPolicy is a row of system.row_policies that applies to the account.
type rowPolicy struct {
	catalog.ID  // without a name, for a whole database
	Filter      string
	Restrictive bool
}

const rowPoliciesSQL = `
	WITH arrayPushBack(enabledRoles(), currentUser()) AS own
	SELECT database AS schema, table AS name, select_filter AS filter, is_restrictive AS restrictive
	FROM system.row_policies
	WHERE filter IS NOT NULL AND if(apply_to_all, NOT hasAny(apply_to_except, own), hasAny(apply_to_list, own))`

// readRowPolicies returns none to an account that may not see them.
func (db *database) readRowPolicies(ctx context.Context) []rowPolicy {
	policies, _ := engine.Collect[rowPolicy](func(sink engine.Sink) error {
		return db.exchange(ctx, request{sql: rowPoliciesSQL}, sink)
	})
	return policies
}

// filters reports whether the account may miss rows of a table. A row must pass
// one permissive policy, and every restrictive one.
func (p *profile) filters(table catalog.ID) bool {
	narrowed, opened := false, false
	for _, policy := range p.rowPolicies {
		switch passesAll := policy.Filter == "1" || policy.Filter == "true"; {
		case policy.Schema != table.Schema, policy.Name != table.Name && policy.Name != "":
		case passesAll:
			opened = opened || !policy.Restrictive
		case policy.Restrictive:
			return true
		default:
			narrowed = true
		}
	}
	return narrowed && !opened
}

// notify tells a sink what the profile means for a statement.
func (p *profile) notify(sink engine.Sink, tokens sqlscan.Tokens) {
	var levels []clause
	for i, token := range tokens {
		levels = clausesTo(levels, token.Depth)
		if !levels[token.Depth].advance(tokens, i) || !tokens.At(i+1).IsName() || tokens.At(i+2).Is("(") {
			continue
		}
		table := catalog.ID{Schema: p.database, Name: nameOf(tokens[i+1])}
		if tokens.At(i + 2).Is(".") {
			table = catalog.ID{Schema: table.Name, Name: nameOf(tokens.At(i + 3))}
		}
		if p.filters(table) && !tokens.Match(i-1, "ARRAY", "JOIN") {
			engine.Notify(sink, engine.Notice{RowSecurity: table})
		}
	}
	switch {
	case p.wantedZone == "" || p.wantedZone == p.ownZone:
	case !p.setsZone():
		engine.Notify(sink, engine.Notice{
			Message: "the account may not set session_timezone, so times are in " + p.ownZone + ", not " + p.wantedZone,
		})
	case usesColumnsZone(tokens):
		engine.Notify(sink, engine.Notice{
			Message: "toDate and its kin take a stored DateTime that names no zone in " + p.ownZone +
				". Give them the zone, as in toDate(t, " + syntax.Literal(p.wantedZone) + ")",
		})
	}
}

var (
	calendarFunction = regexp.MustCompile(`(?i)^(date|date_?trunc|formatDateTime|year|month|day|hour|` +
		`to(Date|Year|Quarter|Month|Monday|Week|Hour|DayOf\w+|StartOf\w+|YYYYMM\w*))$`)
	zoneName = regexp.MustCompile(`^'(UTC|[A-Z]\w+/[\w/+:-]+)'$`)
)

// usesColumnsZone reports whether a calendar function takes a column, and is given
// no zone. The server then passes over session_timezone.
func usesColumnsZone(tokens sqlscan.Tokens) bool {
	found := false
	for i, token := range tokens {
		if token.Kind != sqlscan.Word || !tokens.At(i+1).Is("(") || !calendarFunction.MatchString(token.Text) {
			continue
		}
		first := i + 2
		if tokens.At(first).Kind == sqlscan.String && strings.HasSuffix(token.Lower(), "trunc") {
			first += 2
		}
		found = found || tokens.At(first).IsName() && !tokens.At(first+1).Is("(")
	}
	return found && !slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return zoneName.MatchString(t.Text) })
}
