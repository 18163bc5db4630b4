package mysql

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// Judge works on tokens. What could make a query more than a read is a reserved
// word or a call, so no grammar is needed to find it.
func (db *database) Judge(ctx context.Context, statement guard.Statement) error {
	if len(statement.Args) > math.MaxUint16 { // the protocol counts them in 16 bits
		return fault.New(fault.InvalidInput, "MySQL takes at most 65,535 parameters").
			WithHint("Pass a list as one JSON parameter and read it with JSON_TABLE, or split the query.")
	}
	tokens := statement.Tokens
	err := cmp.Or(db.checkForm(tokens), checkClauses(tokens), checkCatalogs(tokens, db.config.DBName))
	if err == nil && showsSettings(tokens) && !isBalanced(tokens) { // its condition is put in brackets
		err = guard.Unparsable("the brackets do not match")
	}
	if err != nil {
		return err
	}
	return db.checkCalls(ctx, tokens, db.config.DBName, map[string]bool{})
}

func isQuery(tokens sqlscan.Tokens) bool { return tokens.Verb().Is("SELECT", "TABLE", "VALUES") }

func hasSubquery(tokens sqlscan.Tokens) bool {
	return slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return t.Depth > 0 && t.Is("SELECT", "TABLE") })
}

// explained returns the statement inside EXPLAIN or its kin, and whether that
// would run. It returns any other statement whole.
func explained(tokens sqlscan.Tokens) (inner sqlscan.Tokens, runs bool) {
	if !tokens.At(0).Is("EXPLAIN", "DESCRIBE", "DESC", "ANALYZE") {
		return tokens, true
	}
	inner, runs = tokens[1:], tokens[0].Is("ANALYZE")
	for {
		switch {
		case inner.Match(0, "FORMAT", "=") && len(inner) > 3:
			inner = inner[3:]
		case inner.At(0).Is("ANALYZE", "EXTENDED", "PARTITIONS") && len(inner) > 1:
			inner, runs = inner[1:], runs || inner[0].Is("ANALYZE")
		default:
			return inner, runs
		}
	}
}

// described returns the table's name in DESCRIBE [schema.]table [column], or nil.
func described(tokens sqlscan.Tokens) sqlscan.Tokens {
	end := 2
	if tokens.At(2).Is(".") {
		end = 4
	}
	if !tokens.At(0).Is("EXPLAIN", "DESCRIBE", "DESC") || len(tokens) < end || len(tokens) > end+1 || !tokens[1].IsName() ||
		tokens[1].Is("SELECT", "TABLE", "VALUES", "ANALYZE", "FOR", "INSERT", "REPLACE", "UPDATE", "DELETE") {
		return nil
	}
	return tokens[1:end]
}

func (db *database) checkForm(tokens sqlscan.Tokens) error {
	inner, _ := explained(tokens)
	switch {
	case tokens[0].Is("SHOW"):
		// MariaDB prints the password's hash among the grants.
		if subject := shown(tokens); subject == "create user" || subject == "create server" || subject == "grants" && db.server.Load().mariaDB {
			return guard.Credentials("show " + subject)
		} else if !slices.Contains(showable, subject) {
			return guard.NotARead("Show " + subject)
		}
	case tokens[0].Is("ANALYZE") && inner.At(0).Is("TABLE"):
		return guard.NotARead("ANALYZE")
	case described(tokens) == nil && !isQuery(inner):
		if verb := inner.Verb(); verb.Kind == sqlscan.Word {
			return guard.NotARead(verb.Text)
		}
		return guard.NotARead("")
	}
	return nil
}

// showable leaves out what reads the server's logs or may print a password.
var showable = strings.Split(`tables,table status,columns,fields,index,indexes,keys,databases,schemas,triggers,events,open,`+
	`create table,create view,create database,create schema,create function,create procedure,create trigger,create event,create sequence,`+
	`function,procedure,variables,status,processlist,engines,engine,plugins,privileges,grants,character,charset,collation,warnings,errors,count,`+
	`master,binary,binlog status,replica status,slave status,profiles,profile,locales,table_statistics,index_statistics`, ",")

// shown returns what SHOW is asked for, in lower case.
func shown(tokens sqlscan.Tokens) string {
	at := 1
	for tokens.At(at).Is("FULL", "EXTENDED", "GLOBAL", "SESSION", "LOCAL", "STORAGE") {
		at++
	}
	word := func(i int) string {
		if tokens.At(i).Kind != sqlscan.Word {
			return ""
		}
		return tokens[i].Lower()
	}
	if tokens.At(at).Is("CREATE", "TABLE", "BINLOG", "REPLICA", "SLAVE") {
		return word(at) + " " + word(at+1)
	}
	return word(at)
}

func checkClauses(tokens sqlscan.Tokens) error {
	for i, token := range tokens {
		switch next := tokens.At(i + 1); {
		case token.Kind == sqlscan.Quoted:
			if tokens.At(i-1).Is(".") && strings.EqualFold(token.Name(), "nextval") { // a sequence, in ORACLE mode
				return guard.Function("nextval")
			}
		case token.Kind != sqlscan.Word:
		case token.Is("FOR") && next.Is("UPDATE", "SHARE"), token.Is("LOCK"):
			return guard.RowLock()
		case token.Is("NEXT") && tokens.Match(i+1, "VALUE", "FOR"), token.Is("NEXTVAL") && tokens.At(i-1).Is("."):
			return guard.Function("nextval")
		case token.Is("INTO", "UPDATE", "DELETE"), token.Is("INSERT", "REPLACE") && !next.Is("("), token.Is("PROCEDURE") && !tokens[0].Is("SHOW"):
			return guard.Nested(token.Text)
		}
	}
	return checkAssignments(tokens)
}

// checkAssignments passes an assignment only if the statement also reads the
// variable, as in a running total. Such a statement gets a session that is
// closed afterwards. Any other assignment could only be meant for a later call.
func checkAssignments(tokens sqlscan.Tokens) error {
	var assigned []string
	read := map[string]bool{}
	for i, token := range tokens {
		switch {
		case token.Text == ":" && tokens.At(i+1).Is("="):
			assigned = append(assigned, tokens.At(i-1).Lower())
		case token.Text[0] == '@' && len(token.Text) > 1 && !tokens.At(i+1).Is(":"):
			read[token.Lower()] = true
		}
	}
	if slices.ContainsFunc(assigned, func(name string) bool { return !read[name] }) {
		return guard.Nested("Assignment")
	}
	return nil
}

// secrets are the tables of the mysql schema that hold password hashes, stored
// passwords, or statements that set them.
var secrets = strings.Fields(`user global_priv password_history servers slave_master_info general_log slow_log
	spider_tables spider_link_mon_servers spider_xa_member spider_xa_failed_log`)

func checkCatalogs(tokens sqlscan.Tokens, home string) error {
	// SHOW … FROM schema may move the names in its WHERE there.
	moved := tokens.At(0).Is("SHOW") && hasSubquery(tokens)
	inside := func(schema string, i int) bool {
		return moved || strings.EqualFold(home, schema) || tokens.At(i-1).Is(".") && tokens.At(i-2).Lower() == schema
	}
	for i, token := range tokens {
		if !token.IsName() || tokens.At(i+1).Is("(") {
			continue
		}
		// MariaDB takes what follows this prefix for the name of a table's file.
		if token.Kind == sqlscan.Quoted && strings.HasPrefix(token.Lower(), "#mysql50#") {
			return guard.Unparsable("a name that starts with #mysql50#")
		}
		// The server's log holds the password that it made for root.
		if inside("performance_schema", i) && token.Lower() == "error_log" {
			return guard.Credentials("performance_schema.error_log")
		}
		// Another session may hold the secret for pseudonyms in a variable.
		if inside("performance_schema", i) && token.Lower() == "user_variables_by_thread" {
			return guard.Credentials("performance_schema.user_variables_by_thread")
		}
		if inside("mysql", i) && slices.Contains(secrets, token.Lower()) {
			return guard.Credentials("mysql." + token.Name())
		}
	}
	return checkSettings(tokens, home)
}

// checkCalls judges the functions that tokens call, with unqualified names in
// the schema home. Seen holds the stored functions that are judged already.
func (db *database) checkCalls(ctx context.Context, tokens sqlscan.Tokens, home string, seen map[string]bool) error {
	calls, err := db.foreignCalls(ctx, tokens, home, guard.Function)
	if err != nil {
		return err
	}
	for _, call := range calls {
		routines, err := db.routines(ctx, call)
		if err != nil {
			return err
		}
		// What else is called so may be in one of MariaDB's packages.
		if len(routines) == 0 && call.qualified {
			return fault.New(fault.DB, "FUNCTION %s.%s does not exist", call.schema, call.name).Because(fault.MissingFunction, call.name)
		}
		for _, r := range routines {
			if key := r.Schema + "." + r.Name; !seen[key] {
				seen[key] = true
				if err := db.checkRoutine(ctx, r, seen); fault.Is(err, fault.SQLGuard) {
					return guard.Function(r.Name)
				} else if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkRoutine trusts a stored function that is labelled harmless. The server
// does not check labels, so a body that the account can see must not belie it.
func (db *database) checkRoutine(ctx context.Context, r routine, seen map[string]bool) error {
	if r.Access != "NO SQL" && r.Access != "READS SQL DATA" && (r.Access != "CONTAINS SQL" || r.Deterministic != "YES") {
		return guard.Function(r.Name)
	}
	body, _ := syntaxOf(r.Mode).Scan(r.Body) // MySQL prints a body without its escapes, so it may not scan to the end
	for i, token := range body {
		if _, isList := settingListAt(body, i, r.Schema); isList { // no filter can be put into a body
			return guard.Function(r.Name)
		}
		if token.Is("UPDATE", "DELETE", "CALL", "OUTFILE", "DUMPFILE", "KILL", "LOCK") || token.Is("INSERT", "REPLACE") && !body.At(i+1).Is("(") ||
			token.Is("SET") && (body.At(i+1).Is("GLOBAL", "PERSIST", "PERSIST_ONLY", "SESSION", "@")) {
			return guard.Function(r.Name)
		}
	}
	if err := checkCatalogs(body, r.Schema); err != nil {
		return err
	}
	return db.checkCalls(ctx, body, r.Schema, seen)
}
