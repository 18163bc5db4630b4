package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// Under a policy a function may run only if it reads no table. Users declare
// IMMUTABLE what is not, so the body decides.

// mostFunctions bounds the functions that are looked into for one statement.
const mostFunctions = 100

var (
	// computing holds extensions whose compiled functions compute from their
	// arguments, but for those in revealing.
	computing = sqlscan.Words(`unaccent postgis pg_trgm fuzzystrmatch citext hstore ltree cube earthdistance intarray
		isn seg pgcrypto uuid-ossp vector btree_gin btree_gist`)

	// queryWords are those by which PL/pgSQL can reach a table, a cursor or a setting.
	queryWords = sqlscan.Words(`select perform execute table insert update delete merge call do open fetch move
		show explain copy set rowtype current_setting pg_show_all_settings`)

	//go:embed sql/function.sql
	functionSQL string
)

// routine is a row of function.sql.
type routine struct {
	Schema, Name, Language, Extension     string
	System, Volatile, Immutable, Compiled bool
	Source, Definition, Signature         string
	HasSettings                           bool
	Parts                                 []string // oids
}

// clearFunction refuses a function unless it reads no table, or the operator vouches for it.
func (p *protection) clearFunction(ctx context.Context, f function) error {
	shows := deniedFunctions[f.Name] || matchesAny(revealing, f.Name) ||
		p.rules.Hiding() && matchesAny(naming, f.Name)
	switch {
	case p.db.settings.Vouches(f.Schema, f.Name):
		return nil
	case shows, f.Volatile && !harmless[f.Name]:
		return policy.RefuseFunction(f.Name)
	case f.System, f.Extension && (f.Immutable || harmless[f.Name]), p.cleared[f.OID]:
		return nil
	case len(p.cleared) == mostFunctions:
		return policy.RefuseFunction(f.Name)
	}
	p.cleared[f.OID] = true // also ends a recursion; a refusal ends the whole statement
	err := p.lookInto(ctx, f.OID)
	if fault.Is(err, fault.Policy) || fault.Is(err, fault.SQLGuard) { // its reason may name a hidden table
		return policy.RefuseFunction(f.Name)
	}
	return err
}

var errMayRead = policy.Refuse("it may read a table", "")

func (p *protection) routine(ctx context.Context, oid string) (routine, error) {
	rows, err := query[routine](ctx, p.db, functionSQL, oid)
	if err != nil || len(rows) == 0 {
		return routine{}, cmp.Or(err, errMayRead)
	}
	return rows[0], nil
}

func (p *protection) lookInto(ctx context.Context, oid string) error {
	r, err := p.routine(ctx, oid)
	switch {
	case err != nil:
		return err
	case r.Volatile:
		return errMayRead
	case r.Compiled && computing[r.Extension]:
		return nil
	}
	if err := p.clearQuery(ctx, "SELECT "+r.Signature, false); err != nil {
		return err
	}
	switch {
	case r.Parts != nil:
		return p.clearParts(ctx, r.Parts)
	case r.Language == "plpgsql":
		return p.clearProcedural(ctx, r)
	case r.Language == "sql" && r.Definition != "":
		return p.clearQuery(ctx, parsedBody(r.Definition), r.HasSettings)
	case r.Language == "sql":
		return p.clearQuery(ctx, r.Source, r.HasSettings)
	}
	return errMayRead
}

func (p *protection) clearParts(ctx context.Context, oids []string) error {
	for _, oid := range oids {
		r, err := p.routine(ctx, oid)
		if err != nil {
			return err
		}
		// Built-in parts that read a setting would be given a name that the caller computes.
		if r.Name == "current_setting" {
			return errMayRead
		}
		part := function{
			OID: oid, Schema: r.Schema, Name: r.Name, System: r.System,
			Volatile: r.Volatile, Immutable: r.Immutable, Extension: r.Extension != "",
		}
		if err := p.clearFunction(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// parsedBody returns as a query the RETURN … or BEGIN ATOMIC … END of a definition, or
// else the definition itself, which is no query.
func parsedBody(definition string) string {
	tokens, _ := syntax.Scan(definition)
	for i, token := range tokens {
		startsLine := i > 0 && token.Depth == 0 && definition[token.Start-1] == '\n'
		switch {
		case startsLine && token.Is("RETURN"):
			return "SELECT " + definition[token.End():]
		case startsLine && tokens.Match(i, "BEGIN", "ATOMIC"):
			return definition[tokens[i+1].End():tokens[len(tokens)-1].Start]
		}
	}
	return definition
}

// clearQuery passes one query that names no table. With anySchema its names may
// resolve by another search path than the session's.
func (p *protection) clearQuery(ctx context.Context, sql string, anySchema bool) error {
	text, tokens, err := syntax.Statement(sql)
	if err != nil || tokens[0].Is("SHOW", "EXPLAIN") || isAmbiguous(sql) {
		return errMayRead
	}
	found, err := inspect(guard.Statement{Text: text, Tokens: tokens})
	if err != nil || len(found.tables) > 0 {
		return errMayRead
	}
	found.anySchema = anySchema
	return p.screenFindings(ctx, tokens, found, true)
}

// isAmbiguous reports whether a body would be split differently without
// standard_conforming_strings, which a function can turn off for itself.
func isAmbiguous(body string) bool { return strings.Contains(body, `\'`) }

// clearProcedural passes PL/pgSQL that holds no query, and takes each name that
// could be a call for one.
func (p *protection) clearProcedural(ctx context.Context, r routine) error {
	tokens, err := syntax.Scan(r.Source)
	if err != nil || isAmbiguous(r.Source) {
		return errMayRead
	}
	found := &findings{anySchema: true}
	for i, token := range tokens {
		// An expression is the tail of a SELECT, so it may have a FROM outside brackets.
		compares := tokens.Match(i-2, "IS", "DISTINCT") && !tokens.At(i-3).Is(".", "AS") ||
			tokens.Match(i-3, "IS", "NOT", "DISTINCT") && !tokens.At(i-4).Is(".", "AS")
		takesTable := token.Is("FROM") && token.Depth == 0 && !compares
		if takesTable || token.IsName() && queryWords[token.Lower()] {
			return errMayRead
		}
		if token.IsName() {
			found.types = append(found.types, token.Name())
		}
		if token.IsName() && (tokens.At(i+1).Is("(") || tokens.At(i-1).Is(".")) {
			for _, name := range slices.Compact([]string{token.Name(), token.Lower()}) {
				found.calls = append(found.calls, call{name: name, arguments: -1})
			}
		}
	}
	return p.screenFindings(ctx, tokens, found, true)
}
