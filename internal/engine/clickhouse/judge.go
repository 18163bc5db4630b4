package clickhouse

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

var (
	// shown holds the words that may follow SHOW.
	shown = set(`tables table databases database dictionaries dictionary view columns fields index indexes indices keys full extended
		temporary create processlist settings setting changed engines functions merges clusters cluster grants users roles
		current enabled profiles policies row quota quotas privileges filesystem`)

	credentialTables = set(`users user_directories named_collections certificates zookeeper zookeeper_log`)

	// oneWordSettings holds the settings without an underscore in their name.
	oneWordSettings = set(`readonly final extremes priority dialect compatibility workload profile`)
)

func (*database) Syntax(context.Context) (*sqlscan.Dialect, error) { return syntax, nil }

// Judge refuses what it can by tokens alone. The server is asked only which
// names are table functions or defined by users, and which database is current.
func (db *database) Judge(ctx context.Context, statement guard.Statement) error {
	tokens := statement.Tokens
	if err := checkVerb(tokens); err != nil {
		return err
	}
	calls, err := db.inspect(tokens)
	if err != nil {
		return err
	}
	server, err := db.currentProfile(ctx)
	if err != nil {
		return err
	}
	if server.database == "system" {
		for _, token := range tokens {
			if name := nameOf(token); credentialTables[name] || token.Is("merge") {
				return guard.Credentials("system." + name)
			}
		}
	}
	return db.checkDefined(calls, server, map[string]bool{})
}

// checkVerb allows a query, its plan, or a question about the schema. Whatever
// starts with WITH is a query or an INSERT, which inspect refuses.
func checkVerb(tokens sqlscan.Tokens) error {
	tokens = tokens[explained(tokens):]
	first := 0
	for tokens.At(first).Is("(") {
		first++
	}
	switch verb := tokens.At(first); {
	case verb.Is("SELECT", "WITH", "FROM"), first == 0 && verb.Is("DESCRIBE", "DESC", "EXISTS"):
		return nil
	case first > 0 || !verb.Is("SHOW"):
		if verb.Kind != sqlscan.Word {
			return guard.NotARead("")
		}
		return guard.NotARead(verb.Lower())
	case tokens.At(1).Is("ACCESS"), tokens.Match(1, "CREATE", "USER"), tokens.Match(1, "CREATE", "USERS"), tokens.Match(1, "CREATE", "NAMED", "COLLECTION"):
		return guard.Credentials("show " + tokens[1].Text)
	case !shown[tokens.At(1).Lower()]:
		return guard.NotARead("show")
	case slices.ContainsFunc(tokens, holdsQuote):
		return refuse("QuoteInShow", "Select from the system tables instead.")
	}
	return nil
}

// holdsQuote finds what could end a string early in the query that the server
// writes for a SHOW.
func holdsQuote(token sqlscan.Token) bool {
	return token.Kind == sqlscan.String && !isPlainString(token) || strings.Contains(token.Name(), "'") || strings.Contains(token.Text, `\\`)
}

// explained returns where the statement starts after EXPLAIN and its options,
// or 0 if there is no EXPLAIN.
func explained(tokens sqlscan.Tokens) (start int) {
	if !tokens.At(0).Is("EXPLAIN") {
		return 0
	}
	for start = 1; tokens.At(start).Is("AST", "SYNTAX", "QUERY", "TREE", "PLAN", "PIPELINE", "ESTIMATE", "ANALYZE"); {
		start++
	}
	for start+2 < len(tokens) && tokens[start].IsName() && tokens[start+1].Is("=") {
		if start += 3; !tokens.At(start).Is(",") {
			break
		}
		start++
	}
	return start
}

// inspect refuses the clauses, tables and functions that no read may hold. It
// returns the functions that the tokens may call.
func (db *database) inspect(tokens sqlscan.Tokens) ([]call, error) {
	var levels []clause // by depth
	for i, token := range tokens {
		levels = clausesTo(levels, token.Depth)
		if levels[token.Depth].advance(tokens, i) {
			// Some servers open a file that is named as a table.
			if next := tokens.At(i + 1); next.Kind == sqlscan.String || namesPath(next) || tokens.At(i+2).Is(".") && namesPath(tokens.At(i+3)) {
				return nil, refuse("FileAsTable", "Name a table of the database, bare or in backticks.")
			}
		}
		if token.IsName() {
			if err := checkName(tokens, i); err != nil {
				return nil, err
			}
		}
	}
	calls := callsIn(tokens)
	for _, c := range calls {
		if err := checkCall(tokens, c); err != nil && !db.settings.Vouches("", c.name) {
			return nil, err
		}
	}
	return calls, nil
}

func namesPath(token sqlscan.Token) bool {
	return token.Kind == sqlscan.Quoted && strings.Contains(token.Text, "/")
}

func refuse(clause, hint string) error {
	return fault.From(guard.Nested(clause)).WithHint("%s", hint)
}

// clause is the state of the walk inside one pair of brackets.
type clause struct{ selects, inFrom bool }

// clausesTo returns the states as far as a depth, with new ones for the brackets just entered.
func clausesTo(levels []clause, depth int) []clause {
	return append(levels[:min(len(levels), depth+1)], make([]clause, max(0, depth+1-len(levels)))...)
}

// advance moves past tokens[i], and reports whether a table may follow it.
func (c *clause) advance(tokens sqlscan.Tokens, i int) bool {
	token, previous := tokens[i], tokens.At(i-1)
	switch {
	case token.Kind == sqlscan.Symbol:
		return token.Text == "," && c.inFrom
	case token.Is("SELECT"):
		*c = clause{selects: true}
	case previous.Is(".", "AS") && !tokens.At(i-2).Is(".", "AS"):
	case token.Is("FROM"):
		compares := previous.Is("DISTINCT") && tokens.At(i-2).Is("IS", "NOT")
		// In a call such as trim(BOTH 'a' FROM 'b') it starts no clause.
		starts := !compares && (c.selects || token.Depth == 0 || previous.Is("("))
		c.inFrom = c.inFrom || starts
		return starts
	case token.Is("JOIN"):
		c.inFrom = !previous.Is("ARRAY")
		return c.inFrom
	case token.Is("WHERE", "PREWHERE", "BY", "HAVING", "LIMIT", "WINDOW", "QUALIFY", "WITH"):
		c.inFrom = false
	}
	return i == 0 && token.Is("DESCRIBE", "DESC") || i == 1 && token.Is("TABLE")
}

func checkName(tokens sqlscan.Tokens, i int) error {
	token, next, name := tokens[i], tokens.At(i+1), nameOf(tokens[i])
	switch {
	case token.Kind == sqlscan.Quoted && disguised(name):
		return refuse("EscapedName", `Write the name without \x and \N.`)
	case strings.EqualFold(name, "system") && next.Is(".") && credentialTables[strings.ToLower(nameOf(tokens.At(i+2)))]:
		return guard.Credentials("system." + nameOf(tokens[i+2]))
	case strings.HasPrefix(name, "system.") && credentialTables[name[len("system."):]]:
		return guard.Credentials(name)
	case strings.EqualFold(name, "Identifier") && tokens.At(i-1).Is(":") && tokens.At(i-3).Is("{"):
		return refuse("IdentifierParameter", "Write the name in the SQL. Parameters carry values only.")
	case token.Is("SETTINGS") && startsSettings(tokens, i):
		return refuse("Settings", "Remove the SETTINGS clause. A column or a table of that name goes in backticks.")
	case token.Is("INSERT") && next.Is("INTO"):
		return guard.NotARead("insert")
	case token.Is("INTO") && next.IsName() && !next.Is("FROM", "AS"):
		return guard.Nested("Into")
	case token.Is("PARALLEL") && next.Is("WITH") && !tokens.At(i+2).Is("TOTALS", "ROLLUP", "CUBE", "FILL", "TIES"):
		return guard.Nested("ParallelWith")
	case token.Is("FOR") && next.Is("UPDATE", "SHARE"):
		return guard.RowLock()
	case token.Is("UUID") && next.Kind == sqlscan.String: // it would choose the table, whatever the name says
		return refuse("TableByUUID", "Name the table without UUID.")
	}
	return nil
}

// startsSettings tells the clause from a column or a table called settings. In
// a subquery the clause lifts even readonly=1, and a setting needs no value.
func startsSettings(tokens sqlscan.Tokens, i int) bool {
	next := tokens.At(i + 1)
	if !next.IsName() {
		return false
	}
	name, qualified := strings.ToLower(nameOf(next)), tokens.At(i-1).Is(".") && tokens.At(i-2).IsName()
	return tokens.At(i+2).Is("=", ".") || next.Is("LIMIT", "OFFSET", "FORMAT") && tokens.At(i+2).Is(",") ||
		!qualified && (strings.Contains(name, "_") || oneWordSettings[name])
}
