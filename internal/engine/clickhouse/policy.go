package clickhouse

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

var (
	// impersonal holds the system tables that say nothing of any user's table.
	impersonal = set(`one numbers numbers_mt zeros zeros_mt primes settings table_functions table_engines database_engines formats
		data_type_families aggregate_function_combinators collations time_zones keywords build_options contributors licenses`)
	// structural holds those that have names and types, but no values or query texts.
	structural = set(`databases tables columns data_skipping_indices projections constraints functions`)

	// selfContained holds the engines, besides MergeTree's family, that keep their own rows.
	selfContained = set(`Log TinyLog StripeLog Memory Null Set SharedSet Join SharedJoin EmbeddedRocksDB GenerateRandom`)
)

func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	tokens := statement.Tokens
	if err := screenCommand(tokens, rules); err != nil {
		return policy.Rewrite{}, err
	}
	// DESCRIBE t and SHOW CREATE t tell no more than the schema tools.
	computes := func(t sqlscan.Token) bool {
		return !t.IsName() && !t.Is(".") || t.Is("WHERE", "LIMIT", "SELECT") || t.Is("FROM") && !tokens[0].Is("SHOW")
	}
	lists := tokens[0].Is("SHOW", "DESCRIBE", "DESC", "EXISTS") && !slices.ContainsFunc(tokens, computes)
	if lists && !rules.Hiding() {
		return policy.Rewrite{Text: statement.Text}, nil
	}
	p := &protection{database: db, rules: rules, samples: slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return t.Is("SAMPLE") })}
	engine := policy.SQL{
		Relations: p.relations, Screen: p.screen, Modifiers: modifiers,
		TablesInCalls: true, StarReplace: true, TracesViews: true,
	}
	if lists && tokens[0].Is("DESCRIBE", "DESC") {
		return policy.Rewrite{Text: statement.Text}, checkDescribed(ctx, engine, statement, rules)
	}
	rewrite, err := engine.Protect(ctx, statement, rules)
	if err == nil && p.readsView && p.blursColumns {
		engine.TracesViews = false
		rewrite, err = engine.Protect(ctx, statement, rules)
	}
	if err == nil && rewrite.HasPseudonyms() {
		err = screenPseudonyms(tokens, rewrite.Masked)
	}
	if err != nil || rewrite.Text == statement.Text {
		return rewrite, err
	}
	rewrite.Text, err = withoutPrewhere(withExplicitAliases(rewrite.Text))
	return rewrite, err
}

// checkDescribed lets a table be described if it may be read.
func checkDescribed(ctx context.Context, engine policy.SQL, statement guard.Statement, rules *policy.Rules) (err error) {
	verb := statement.Tokens[0]
	if statement.Tokens.At(1).Is("TABLE") && !statement.Tokens.At(2).Is(".") && len(statement.Tokens) > 2 {
		verb = statement.Tokens[1]
	}
	if statement.Text, statement.Tokens, err = syntax.Statement("SELECT 1 FROM " + statement.Text[verb.End():]); err == nil {
		_, err = engine.Protect(ctx, statement, rules)
	}
	return err
}

// withExplicitAliases writes (… FROM t) t with AS, which a query that starts with FROM requires.
func withExplicitAliases(text string) string {
	tokens, _ := syntax.Scan(text) // withoutPrewhere refuses what cannot be read
	var edits []sqlscan.Edit
	tables := map[int]string{} // the name after FROM, by depth
	for i, token := range tokens {
		switch {
		case token.Is("FROM") && tokens.At(i+2).Is("."):
			tables[token.Depth] = tokens.At(i + 3).Text
		case token.Is("FROM"):
			tables[token.Depth] = tokens.At(i + 1).Text
		case token.Is(")"):
			if alias := tokens.At(i + 1); alias.IsName() && alias.Text == tables[token.Depth+1] {
				edits = append(edits, sqlscan.Replace(token.End(), alias.Start, " AS "))
			}
			delete(tables, token.Depth+1)
		}
	}
	return sqlscan.Apply(text, edits)
}

// protection serves one statement.
type protection struct {
	*database
	rules         *policy.Rules
	samples       bool                // the statement may have a SAMPLE clause
	userFunctions map[string][]string // definitions by name in lower case; read when first needed
	// With both, a view may read a protected column without spelling its name.
	readsView, blursColumns bool
}

func screenCommand(tokens sqlscan.Tokens, rules *policy.Rules) error {
	tokens = tokens[explained(tokens):]
	shows, subject := tokens.At(0).Is("SHOW"), tokens.At(1)
	if shows && subject.Is("PROCESSLIST", "MERGES") ||
		rules.Hiding() && (tokens.At(0).Is("EXISTS") || shows && !subject.Is("SETTINGS", "SETTING", "CHANGED", "ENGINES")) {
		return policy.RefuseRoute(strings.ToUpper(tokens[0].Text + " " + subject.Text))
	}
	return nil
}

// screen refuses the spellings of a table that the rewriter would not find, and
// the functions that read a table by a name in a string.
func (p *protection) screen(ctx context.Context, _ string, tokens sqlscan.Tokens, _ *policy.Rules) error {
	for i, token := range tokens {
		previous := tokens.At(i - 1)
		if token.Kind == sqlscan.Quoted && (strings.Contains(token.Text, `\`) || strings.HasPrefix(token.Text, "“")) ||
			token.Kind == sqlscan.Number && previous.Is(".") && span(token.Text, isDigit) < len(token.Text) ||
			token.Is("+") && previous.Is("IN", "(", ",") && tokens.At(i+1).Kind != sqlscan.Number { // x IN +t reads t
			return policy.Refuse("a name is escaped, in curly quotes or after a needless +", "Write names plainly, or in backticks.")
		}
	}
	if err := p.screenStrings(ctx, tokens); err != nil {
		return err
	}
	calls, err := p.inspect(tokens)
	if err != nil || len(calls) == 0 {
		return err
	}
	server, err := p.currentProfile(ctx)
	if err != nil {
		return err
	}
	if p.userFunctions == nil {
		defined, err := query[struct{ Name, Value string }](ctx, p.database, userFunctionsSQL, nil)
		if err != nil {
			return err
		}
		p.userFunctions = map[string][]string{}
		for _, f := range defined {
			p.userFunctions[strings.ToLower(f.Name)] = append(p.userFunctions[strings.ToLower(f.Name)], f.Value)
		}
	}
	for _, c := range calls {
		if p.mayRead(c, server, nil) {
			return policy.RefuseFunction(c.name)
		}
	}
	return nil
}

// mayRead reports whether a call may read a table that the statement does not
// name. Callers holds the users' functions that lead to it.
func (p *protection) mayRead(c call, server *profile, callers []string) bool {
	looksUp := c.name == "dicthas" || c.name == "dictisin" || c.name == "hascolumnintable" ||
		strings.HasPrefix(c.name, "dictget") || strings.HasPrefix(c.name, "joinget")
	switch {
	case p.settings.Vouches("", c.name):
		return false
	case looksUp, !c.indirect && server.tableFunctions[c.name] && !generators[c.name], slices.Contains(callers, c.name):
		return true
	}
	return slices.ContainsFunc(p.userFunctions[c.name], func(definition string) bool {
		_, tokens, err := syntax.Statement(definition) // that of a program is empty
		if err != nil || !tokens.Match(0, "CREATE", "FUNCTION") || !tokens.At(3).Is("AS") || mayNameTable(tokens[4:]) {
			return true
		}
		return slices.ContainsFunc(callsIn(tokens[4:]), func(inner call) bool {
			return inner.indirect || introspective[inner.name] ||
				p.mayRead(inner, server, append(slices.Clip(callers), c.name))
		})
	})
}

// membership fits IN, and the functions that stand for it. Each takes a table.
var membership = regexp.MustCompile(`(?i)^(global)?(not)?(null)?in(ignoreset)?$`)

// mayNameTable is false for an expression with no subquery, and with IN only
// before a list of constants.
func mayNameTable(tokens sqlscan.Tokens) bool {
	isOpen := func(t sqlscan.Token) bool {
		return t.Kind != sqlscan.String && t.Kind != sqlscan.Number && !t.Is(",", "-")
	}
	for i, token := range tokens {
		switch {
		case token.Is("SELECT", "FROM"), token.Kind == sqlscan.Quoted && strings.Contains(token.Text, `\`):
			return true
		case !token.IsName() || !membership.MatchString(nameOf(token)):
		case !tokens.At(i+1).Is("(", "["),
			slices.ContainsFunc(tokens[i+2:min(tokens.Closing(i+1), len(tokens))], isOpen):
			return true
		}
	}
	return false
}

// screenStrings refuses a string that may name a table. A keyword can be a
// column's name too, so no single word is trusted to end a FROM clause.
func (p *protection) screenStrings(ctx context.Context, tokens sqlscan.Tokens) error {
	refusal := policy.Refuse("a string stands where it could name a table", "Name tables bare or in backticks, and put such a string in parentheses.")
	var names []string
	afterFrom := map[int]bool{} // by depth
	for i, token := range tokens {
		switch {
		case token.Is("FROM"):
			afterFrom[token.Depth] = true
		case token.Is("(", "[", "{"):
			afterFrom[token.Depth+1] = tokens.At(i-1).Is("FROM", "JOIN") && !startsQuery(tokens, i)
		case tokens.Match(i, "UNION", "ALL", "SELECT"), tokens.Match(i, "UNION", "DISTINCT", "SELECT"):
			afterFrom[token.Depth] = false
		case token.Kind != sqlscan.String || !afterFrom[token.Depth] || !tokens.At(i-1).Is("FROM", "JOIN", ","):
		case token.Text[0] != '\'' || strings.Contains(token.Text, `\`):
			return refusal
		default:
			names = append(names, token.Lower())
		}
	}
	if len(names) == 0 {
		return nil
	}
	relations, err := p.relations(ctx, names)
	if slices.ContainsFunc(relations, func(r policy.Relation) bool { return r.Default }) {
		return refusal
	}
	return err
}

// modifiers takes FINAL, and SAMPLE k/n [OFFSET k/n].
func modifiers(tokens sqlscan.Tokens, i int) (int, error) {
	if tokens[i].Is("FINAL") {
		return 1, nil
	}
	if !tokens[i].Is("SAMPLE") {
		return 0, nil
	}
	end := i + 1
	for tokens.At(end).Kind == sqlscan.Number || tokens.At(end).Is("/", ".", "OFFSET") {
		end++
	}
	return end - i, nil
}

// withoutPrewhere turns PREWHERE into WHERE where it follows a subquery, which
// takes none. Inside the substitute it would see the real values.
func withoutPrewhere(text string) (string, error) {
	tokens, err := syntax.Scan(text)
	if err != nil {
		return "", guard.Unparsable("the masked query cannot be read")
	}
	for i, token := range slices.Backward(tokens) {
		if !token.Is("PREWHERE") || tokens.At(i-1).Is(".", "AS") {
			continue
		}
		from, joins := i, false
		for ; from > 0 && (tokens[from].Depth > token.Depth || !tokens[from].Is("FROM")); from-- {
			joins = joins || tokens[from].Depth == token.Depth && tokens[from].Is("JOIN", ",") || tokens[from].Is("FINAL")
		}
		if !tokens.At(from + 1).Is("(") {
			continue
		}
		for next := i; next < len(tokens) && tokens[next].Depth >= token.Depth; next++ {
			joins = joins || tokens[next].Depth == token.Depth && tokens[next].Is("WHERE")
		}
		if joins {
			return "", policy.Refuse("PREWHERE cannot be used here on a table that has masked columns", "Put the condition in WHERE.")
		}
		text = text[:token.Start] + "WHERE" + text[token.End():]
	}
	return text, nil
}

// storedTable is a row of system.tables.
type storedTable struct{ Schema, Name, Engine, Arguments, Query, DDL, SamplingKey string }

// named matches more than the parameter names, as lower() knows only ASCII.
func named(column string) string {
	return `(has({names:Array(String)}, lower(` + column + `)) OR match(` + column + `, '[^ -~]'))`
}

func (p *protection) relations(ctx context.Context, names []string) ([]policy.Relation, error) {
	server, err := p.currentProfile(ctx)
	if err != nil {
		return nil, err
	}
	parameters := map[string]string{"names": arrayOf(names)}
	tables, err := query[storedTable](ctx, p.database, `SELECT database AS schema, name, engine, engine_full AS arguments, as_select AS query,
		if(engine = 'MaterializedView', create_table_query, '') AS ddl, sampling_key AS samplingkey
		FROM system.tables WHERE engine IN ('MaterializedView', 'Buffer', 'Distributed') OR `+named("name"), parameters)
	if err != nil {
		return nil, err
	}
	columns, err := query[tableColumn](ctx, p.database, selectColumns+`WHERE `+named("table")+` AND kind != 'EPHEMERAL' ORDER BY position`, parameters)
	if err != nil {
		return nil, err
	}
	feeds := map[policy.Name][]string{}       // the queries of materialized views, by the table that they fill
	fronts := map[policy.Name][]policy.Name{} // Buffer and Distributed tables, by the table behind them
	for _, t := range tables {
		if target, has := t.target(); has && t.Engine == "MaterializedView" {
			feeds[target] = append(feeds[target], t.Query)
		} else if has {
			fronts[target] = append(fronts[target], policy.Name{Schema: t.Schema, Table: t.Name})
		}
	}
	var relations []policy.Relation
	for _, t := range tables {
		if !slices.Contains(names, strings.ToLower(t.Name)) {
			continue
		}
		relation := policy.Relation{Schema: t.Schema, Name: t.Name, Default: t.Schema == server.database, Class: t.class()}
		name := policy.Name{Schema: t.Schema, Table: t.Name}
		sources := feeds[name]
		relation.Kin = fronts[name]
		if t.Query != "" && relation.Class == policy.Ordinary {
			sources = append(sources, t.Query)
		}
		if target, has := t.target(); has {
			relation.Kin, sources = append(relation.Kin, target), append(sources, "SELECT * FROM "+syntax.Qualify(target.Schema, target.Table))
		}
		for _, c := range columns {
			if c.Schema != t.Schema || c.Table != t.Name {
				continue
			}
			relation.Columns = append(
				relation.Columns,
				policy.Column{
					Name:       c.Name,
					Mask:       maskFor(c.Type),
					Expression: c.Expression,
					Implicit:   server.leavesOut(c),
					Type:       c.Type,
					Pseudonym:  engine.When(server.makesPseudonyms(), pseudonymFor(c.Name, c.Type)),
				},
			)
			if c.Kind == "ALIAS" &&
				relation.Class == policy.Ordinary { // it is evaluated on reading, and may look another table up
				sources = append(sources, "SELECT "+c.Expression)
			}
			// Narrower and narrower samples would spell out the key.
			relation.Whole = relation.Whole || p.samples && policy.Mentions(t.SamplingKey, c.Name) &&
				(c.Expression != "" || p.rules.Masks(t.Schema, t.Name, c.Name))
		}
		relation.Definition = strings.Join(sources, " UNION ALL ")
		p.noteBlurredColumns(relation)
		relations = append(relations, relation)
	}
	return relations, nil
}

// noteBlurredColumns looks for the other ways to a column's values: a subcolumn as
// one name, a virtual column such as _partition_value, and the parent of a nested one.
func (p *protection) noteBlurredColumns(relation policy.Relation) {
	tokens, _ := syntax.Scan(relation.Definition) // the policy refuses what cannot be read
	p.readsView = p.readsView || len(tokens) > 0
	p.blursColumns = p.blursColumns || slices.ContainsFunc(tokens, func(t sqlscan.Token) bool {
		return t.IsName() && (strings.HasPrefix(nameOf(t), "_") || strings.Contains(nameOf(t), "."))
	})
	family := append([]policy.Name{{Schema: relation.Schema, Table: relation.Name}}, relation.Kin...)
	for i, treatment := range p.rules.Withheld(relation.Columns, family...) {
		p.blursColumns = p.blursColumns || treatment != policy.Shown && strings.Contains(relation.Columns[i].Name, ".")
	}
}

func (t storedTable) class() policy.Class {
	_, forwards := t.target()
	switch {
	case t.Schema == "system" && impersonal[t.Name]:
		return policy.Ordinary
	case t.Schema == "system" && structural[t.Name], strings.EqualFold(t.Schema, "information_schema"):
		return policy.Structure
	case t.Schema == "system", strings.HasPrefix(t.Name, ".inner"), strings.HasPrefix(t.Name, ".tmp"):
		return policy.Opaque
	case forwards, strings.HasSuffix(t.Engine, "MergeTree"), selfContained[strings.ToLower(t.Engine)], strings.HasSuffix(t.Engine, "View") && t.Query != "":
		return policy.Ordinary
	}
	return policy.Opaque
}

// target returns the table in which a Distributed or Buffer table, or a
// materialized view with TO, has its rows.
func (t storedTable) target() (name policy.Name, has bool) {
	if t.Engine == "MaterializedView" {
		tokens, _ := syntax.Scan(t.DDL) // the tokens before an error are enough
		for i := 0; i < len(tokens) && !tokens[i].Is("(", "AS"); i++ {
			if tokens[i].Text == "TO" && tokens.At(i+2).Is(".") {
				return policy.Name{Schema: unquote(tokens[i+1]), Table: unquote(tokens.At(i + 3))}, true
			}
		}
	}
	first, forwards := map[string]int{"Buffer": 2, "Distributed": 4}[t.Engine]
	if !forwards {
		return name, false
	}
	tokens, _ := syntax.Scan(t.Arguments)
	name = policy.Name{Schema: unquote(tokens.At(first)), Table: unquote(tokens.At(first + 2))}
	return name, name.Schema != "" && tokens.At(first).Kind == sqlscan.String && tokens.At(first+2).Kind == sqlscan.String
}

// maskFor returns the mask for text, NULL where the type can be nullable, and
// otherwise the type's empty value. An enum becomes text, as its type lists its values.
func maskFor(typeName string) string {
	inner := typeName
	for _, wrapper := range []string{"LowCardinality(", "Nullable("} {
		if rest, wrapped := strings.CutPrefix(inner, wrapper); wrapped {
			inner = strings.TrimSuffix(rest, ")")
		}
	}
	t, err := parseType(inner, nil)
	switch {
	case inner == "String":
		return "CAST(" + syntax.Literal(policy.Mask) + ", " + syntax.Literal(typeName) + ")"
	case strings.HasPrefix(inner, "FixedString"), strings.HasPrefix(inner, "Enum"):
		return syntax.Literal(policy.Mask)
	case err == nil && t.layout == fixedLayout && !strings.HasPrefix(inner, "SimpleAggregateFunction"):
		return "CAST(NULL, " + syntax.Literal("Nullable("+inner+")") + ")"
	}
	return "defaultValueOfTypeName(" + syntax.Literal(typeName) + ")"
}
