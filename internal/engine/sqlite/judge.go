package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

var (
	// inspecting pragmas take the name of what they report on.
	inspecting = strings.Fields(`table_info table_xinfo table_list index_list index_info index_xinfo
		foreign_key_list foreign_key_check integrity_check quick_check`)
	// reporting pragmas only read as long as they are given no value.
	reporting = strings.Fields(`application_id auto_vacuum automatic_index busy_timeout cache_size cache_spill
		cell_size_check collation_list compile_options data_version database_list defer_foreign_keys encoding
		foreign_keys freelist_count function_list journal_mode journal_size_limit legacy_alter_table locking_mode
		max_page_count mmap_size module_list page_count page_size pragma_list query_only read_uncommitted
		recursive_triggers schema_version secure_delete synchronous temp_store threads trusted_schema
		user_version wal_autocheckpoint`)
	// These are not built in, but other builds of SQLite have them.
	deniedFunctions = strings.Fields("load_extension readfile writefile edit fts3_tokenizer fsdir")
)

func (*database) Syntax(context.Context) (*sqlscan.Dialect, error) { return syntax, nil }

// Judge has SQLite compile the statement. Each check misses something: the
// authorizer does not hear of VACUUM INTO, and SQLite calls ATTACH, BEGIN and
// a PRAGMA that sets a value read-only.
func (db *database) Judge(_ context.Context, statement guard.Statement) error {
	tokens := withoutExplain(statement.Tokens)
	if verb := tokens.Verb(); !verb.Is("SELECT", "VALUES", "PRAGMA") {
		return guard.NotARead(verb.Text)
	}
	// To the authorizer an empty value looks like none.
	if last := len(tokens) - 1; tokens[0].Is("PRAGMA") && slices.ContainsFunc(tokens[max(0, last-1):], func(t sqlscan.Token) bool { return t.Name() == "" }) {
		return guard.NotARead("Pragma")
	}
	for i, token := range tokens {
		if tokens.At(i+1).Is("(") && slices.Contains(deniedFunctions, token.Lower()) && !tokens.At(i-1).Is("WITH", "RECURSIVE") {
			return guard.Function(token.Name())
		}
	}
	return db.use(func(c *connection) error {
		compiled, tail, err := c.Prepare(statement.Text)
		if err != nil {
			return c.namingContent(err, tokens)
		}
		defer compiled.Close()
		// SQLite counts PRAGMA journal_mode as a write even when it only reports.
		reportsMode := tokens[0].Is("PRAGMA") && tokens[len(tokens)-1].Is("journal_mode")
		switch rest, _ := syntax.Scan(tail); {
		case len(rest) > 0:
			return guard.Unparsable("text follows the statement")
		case compiled == nil || !compiled.ReadOnly() && !reportsMode:
			return guard.NotARead("")
		}
		return nil
	})
}

func withoutExplain(tokens sqlscan.Tokens) sqlscan.Tokens {
	switch {
	case tokens.Match(0, "EXPLAIN", "QUERY", "PLAN"):
		return tokens[3:]
	case tokens.Match(0, "EXPLAIN"):
		return tokens[1:]
	}
	return tokens
}

// authorize stays on while a statement runs, because a pragma_… table compiles
// its pragma only then.
func (c *connection) authorize(action sqlite3.AuthorizerActionCode, name, argument, _, _ string) sqlite3.AuthorizerReturnCode {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_READ, sqlite3.AUTH_RECURSIVE, sqlite3.AUTH_FUNCTION:
		return sqlite3.AUTH_OK
	case sqlite3.AUTH_INSERT, sqlite3.AUTH_UPDATE, sqlite3.AUTH_DELETE:
		// Opening an R-tree compiles its own writes. The caller's are caught by
		// the verb and by Stmt.ReadOnly.
		return sqlite3.AUTH_OK
	case sqlite3.AUTH_PRAGMA:
		if name = strings.ToLower(name); slices.Contains(inspecting, name) || argument == "" && slices.Contains(reporting, name) {
			return sqlite3.AUTH_OK
		}
		c.refusal = guard.NotARead("Pragma")
	default:
		c.refusal = guard.NotARead("")
	}
	return sqlite3.AUTH_DENY
}

// namingContent gives the error for a missing module the name of the table to read
// instead. It goes by the statement's own words, so it tells of no other table.
func (c *connection) namingContent(err error, tokens sqlscan.Tokens) error {
	if !strings.Contains(err.Error(), "no such module") {
		return err
	}
	entries, _ := query[entry](c, entriesSQL) // only the name is lost
	for _, e := range entries {
		named := func(t sqlscan.Token) bool { return strings.EqualFold(t.Name(), e.Name) }
		if module, _ := virtualSource(e.SQL); e.Virtual && isOldFullText(module) && slices.ContainsFunc(tokens, named) {
			return fault.From(translate(err)).WithHint("%s", moduleHint(e.Name))
		}
	}
	return err
}

func isOldFullText(module string) bool { return module == "fts3" || module == "fts4" }
