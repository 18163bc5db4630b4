//go:build !noduckdb

package duckdb

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// Protect splices by tokens, and then checks the outcome against DuckDB's tree,
// which finds a table wherever friendly SQL lets one stand.
func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	tokens := statement.Tokens
	if tokens.At(0).Is("PRAGMA") {
		if rules.Hiding() || slices.Contains([]string{"storage_info", "metadata_info", "database_size"}, tokens.At(1).Lower()) {
			return policy.Rewrite{}, policy.RefuseRoute("this PRAGMA")
		}
		return policy.Rewrite{Text: statement.Text}, nil
	}
	if err := rules.CheckSecret(statement.Text); err != nil {
		return policy.Rewrite{}, err
	}
	p := &protector{db: db, rules: rules}
	parsed, err := db.parse(ctx, innerQuery(statement.Text, tokens))
	if err != nil {
		return policy.Rewrite{}, err
	}
	if err := p.screen(ctx, parsed); err != nil {
		return policy.Rewrite{}, err
	}
	masks, err := p.masks(ctx, parsed.tables)
	if err != nil {
		return policy.Rewrite{}, err
	}
	// These show only names and types.
	if len(masks) == 0 || tokens.At(0).Is("DESCRIBE", "DESC", "SHOW") && nameEnd(tokens, 1) == len(tokens) {
		return policy.Rewrite{Text: statement.Text}, nil
	}
	// An alias keeps a subquery's column from being named after the substitute,
	// but friendly SQL has places where none can be added.
	var rewrite policy.Rewrite
	for _, keepNames := range []bool{true, false} {
		if rewrite, err = p.splice(ctx, spellOutSources(statement.Text, tokens), keepNames); err != nil {
			return policy.Rewrite{}, err
		}
		if err = p.verify(ctx, rewrite.Text, masks); err == nil {
			return rewrite, nil
		}
	}
	return policy.Rewrite{}, err
}

// protector holds what one call has read of the catalog.
type protector struct {
	db    *database
	rules *policy.Rules

	entries []entry                   // every table and view
	built   map[int64]policy.Relation // by entry
	cleared []string                  // macros that read no table, by name
}

type entry struct {
	OID                   int64
	Schema, Name, View    string
	Internal, Own, InPath bool
}

var errUntraceable = policy.Refuse("its rows cannot be traced", "")

func (p *protector) splice(ctx context.Context, sql string, keepNames bool) (policy.Rewrite, error) {
	tokens, err := syntax.Scan(sql)
	if err != nil {
		return policy.Rewrite{}, err
	}
	// The statement and each view are screened where they are parsed.
	screened := func(context.Context, string, sqlscan.Tokens, *policy.Rules) error { return nil }
	splicer := policy.SQL{
		Relations: p.relations, Screen: screened, Modifiers: modifiers,
		StarReplace: true, NamesByText: keepNames, TracesViews: true,
	}
	return splicer.Protect(ctx, guard.Statement{Text: sql, Syntax: syntax, Tokens: tokens}, p.rules)
}

// plainRead writes a query of the tables in which no token can be mistaken.
func plainRead(tables []tableRef) string {
	var reads []string
	for _, table := range tables {
		reads = append(reads, "(SELECT 1 FROM "+table.quoted()+")")
	}
	slices.Sort(reads)
	return "SELECT " + strings.Join(append(slices.Compact(reads), "1"), ", ")
}

// masks refuses the tables that cannot be served, and returns the masked columns
// of the others by their quoted names.
func (p *protector) masks(ctx context.Context, tables []tableRef) (map[string][]string, error) {
	plain := plainRead(tables)
	spliced, err := p.splice(ctx, plain, false)
	if err != nil || spliced.Text == plain {
		return nil, err
	}
	parsed, err := p.db.parse(ctx, spliced.Text)
	if err != nil {
		return nil, err
	}
	masks := map[string][]string{}
	for _, table := range parsed.tables {
		masks[table.quoted()] = table.blanked
	}
	if !slices.ContainsFunc(parsed.tables, func(t tableRef) bool { return len(t.blanked) > 0 }) {
		return nil, errUnmaskable
	}
	return masks, nil
}

var errUnmaskable = policy.Refuse("a table has masked columns, and cannot be masked where it is named here",
	"Name the table plainly after FROM or JOIN, with any alias behind it, or put (SELECT * FROM the table) in its place.")

// verify refuses text in which DuckDB would see a masked table outside a substitute.
func (p *protector) verify(ctx context.Context, text string, masks map[string][]string) error {
	tokens, _ := syntax.Scan(text) // the guard scans it again
	parsed, err := p.db.parse(ctx, innerQuery(text, tokens))
	if fault.Is(err, fault.SQLGuard) {
		return errUnmaskable
	} else if err != nil {
		return err
	}
	for _, table := range parsed.tables {
		wanted, known := masks[table.quoted()]
		if !known || slices.ContainsFunc(wanted, func(column string) bool { return !slices.Contains(table.blanked, column) }) {
			return errUnmaskable
		}
	}
	return nil
}

// blankedBy returns the columns that a query replaces by constants or pseudonyms, if it is
// no more than SELECT * REPLACE (…) [, rowid] FROM a table.
func blankedBy(query node) (columns []string) {
	items := query.list("select_list")
	if len(items) == 0 || !hasOnly(query, "type", "cte_map", "select_list", "from_table", "aggregate_handling") ||
		len(query.child("cte_map")) > 0 || query.child("from_table")["column_name_alias"] != nil ||
		!hasOnly(asNode(items[0]), "class", "type", "query_location", "query_location_length", "replace_list") {
		return nil
	}
	for _, item := range items[1:] {
		if !slices.Equal(asNode(item).texts("column_names"), []string{rowID}) {
			return nil
		}
	}
	for _, replacement := range asNode(items[0]).list("replace_list") {
		mask := asNode(replacement).child("value")
		if mask.text("class") == "CAST" {
			mask = mask.child("child")
		}
		if mask.text("class") != "CONSTANT" && !isPseudonym(mask) {
			return nil
		}
		columns = append(columns, asNode(replacement).text("key"))
	}
	return columns
}

func hasOnly(n node, keys ...string) bool {
	for key := range n {
		if !slices.Contains(keys, key) {
			return false
		}
	}
	return true
}

// nameEnd returns the index after the dotted name that starts at tokens[i].
func nameEnd(tokens sqlscan.Tokens, i int) int {
	if !tokens.At(i).IsName() || tokens[i].Is(queryVerbs...) || tokens[i].Is("WITH") {
		return i
	}
	for tokens.At(i+1).Is(".") && tokens.At(i+2).IsName() {
		i += 2
	}
	return i + 1
}

// spellOutSources gives a FROM to each table that follows SUMMARIZE or PIVOT.
func spellOutSources(sql string, tokens sqlscan.Tokens) string {
	var insertions []sqlscan.Edit
	start, _ := tokens.Explained()
	for i, token := range tokens {
		end := nameEnd(tokens, i+1)
		if token.Is("SUMMARIZE", "DESCRIBE", "PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER") &&
			(i == start || tokens.At(i-1).Is("(", ")")) && end > i+1 &&
			(end == len(tokens) || tokens[end].Is(")", "ON", "USING", "GROUP")) {
			insertions = append(insertions, sqlscan.Insert(tokens[i+1].Start, " (FROM "), sqlscan.Insert(tokens[end-1].End(), ")"))
		}
	}
	return sqlscan.Apply(sql, insertions)
}

func modifiers(tokens sqlscan.Tokens, i int) (int, error) {
	if tokens.Match(i, "AT", "(") {
		return 0, errUnmaskable
	}
	return 0, nil
}

// structureMacros are built in, and read the catalog.
var structureMacros = []string{"pg_get_viewdef", "pg_get_constraintdef", "index_key"}

// screen refuses all that reads data without naming a table.
func (p *protector) screen(ctx context.Context, parsed *tree) error {
	if parsed.lists && p.rules.Hiding() {
		return policy.RefuseRoute("SHOW")
	}
	for _, table := range parsed.tables {
		if table.isSecret() { // as DuckDB reads the name, however it is escaped
			return policy.RefuseRoute(policy.SecretName)
		}
		if file, err := p.db.isFile(ctx, table); err != nil {
			return err
		} else if file {
			return policy.RefuseRoute("a file")
		}
	}
	names := slices.Clone(parsed.functions)
	for _, call := range parsed.tableFunctions {
		name := functionName(call)
		if !slices.Contains(generators, name) && !p.db.config.Vouches(mainSchema, name) &&
			(p.rules.Hiding() || !slices.Contains(structureReaders, name)) {
			return policy.RefuseFunction(name)
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil
	}
	macros, err := p.db.macros(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		unvouched := func(m catalog.Routine) bool {
			return strings.ToLower(m.Name) == name && !p.db.config.Vouches(m.Schema, m.Name)
		}
		if p.rules.Hiding() && slices.Contains(structureMacros, name) {
			return policy.RefuseFunction(name)
		}
		if slices.ContainsFunc(macros, unvouched) && !p.readsNoTable(ctx, name) {
			return policy.RefuseFunction(name)
		}
	}
	return nil
}

// readsNoTable reports whether that holds for every scalar macro of the name, and all that these call.
func (p *protector) readsNoTable(ctx context.Context, macro string) bool {
	if slices.Contains(p.cleared, macro) {
		return true
	}
	before := p.cleared
	p.cleared = append(slices.Clip(before), macro) // also ends a recursion
	bodies, err := fetch[string](ctx, p.db, query("macro_bodies"), macro)
	mayRead := func(body string) bool {
		parsed, err := p.db.parse(ctx, "SELECT "+body)
		return err != nil || len(parsed.tables) > 0 || len(parsed.settings) > 0 || p.screen(ctx, parsed) != nil
	}
	if err != nil || len(bodies) == 0 || slices.ContainsFunc(bodies, mayRead) {
		p.cleared = before
		return false
	}
	return true
}

// relations matches names here, so that it folds case as its caller does.
func (p *protector) relations(ctx context.Context, names []string) (relations []policy.Relation, err error) {
	if p.built == nil {
		p.built = map[int64]policy.Relation{}
		p.entries, err = fetch[entry](ctx, p.db, query("entries"))
		if err != nil {
			return nil, err
		}
	}
	for _, e := range p.entries {
		if !slices.Contains(names, strings.ToLower(e.Name)) {
			continue
		}
		if _, done := p.built[e.OID]; !done {
			if p.built[e.OID], err = p.relation(ctx, e); err != nil {
				return nil, err
			}
		}
		relations = append(relations, p.built[e.OID])
	}
	return relations, nil
}

const rowID = "rowid"

// valueViews are the built-in views that may show more than structure.
var valueViews = []string{"duckdb_logs", "pg_enum", "pg_prepared_statements", "pg_sequence", "pg_sequences"}

func (p *protector) relation(ctx context.Context, e entry) (policy.Relation, error) {
	r := policy.Relation{Schema: e.Schema, Name: e.Name, Default: e.InPath}
	if e.Internal {
		if !slices.Contains(valueViews, e.Name) {
			r.Class = policy.Structure
		}
		return r, nil
	}
	r.Class = policy.Ordinary
	if !e.Own { // patterns cannot name a nested schema or another database
		r.Refusal = errUntraceable
		return r, nil
	}
	// The default schema comes before main.
	r.Default = r.Default && (e.Schema != mainSchema || !slices.ContainsFunc(p.entries, func(other entry) bool {
		return other.Own && other.InPath && other.Schema != mainSchema && other.Name == e.Name
	}))
	if e.View != "" {
		tokens, scanErr := syntax.Scan(e.View)
		parsed, err := p.db.parse(ctx, tokens.After("AS").Within(e.View))
		r.Refusal = cmp.Or(scanErr, err)
		if r.Refusal == nil {
			r.Refusal = p.screen(ctx, parsed)
		}
		if r.Refusal != nil {
			return r, nil //nolint:nilerr // the policy decides how much of it may be shown
		}
		r.Definition = parsed.plainView()
	}
	columns, err := fetch[catalog.Column](ctx, p.db, query("columns"), e.Schema, e.Name)
	for _, column := range columns {
		r.Columns = append(r.Columns, policy.Column{
			Name: column.Name, Type: column.Type, Expression: column.Generated,
			Mask: maskFor(column.Type), Pseudonym: pseudonymOf(column.Name),
		})
	}
	if len(columns) == 0 {
		r.Refusal = errUntraceable
	}
	if e.View == "" && !slices.ContainsFunc(r.Columns, func(c policy.Column) bool { return strings.EqualFold(c.Name, rowID) }) {
		r.Columns = append(r.Columns, policy.Column{Name: rowID, Mask: "NULL", Implicit: true})
	}
	return r, err
}

// maskFor drops an ENUM's type, since its labels are the values.
func maskFor(columnType string) string {
	switch {
	case columnType == "VARCHAR", strings.HasPrefix(columnType, "ENUM(") && strings.HasSuffix(columnType, ")"):
		return syntax.Literal(policy.Mask)
	case strings.Contains(columnType, "ENUM("):
		return "NULL"
	}
	return "CAST(NULL AS " + columnType + ")"
}
