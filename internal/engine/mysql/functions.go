package mysql

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// call is a name before a bracket.
type call struct {
	schema, name string // an empty schema stands for any
	qualified    bool
	plain        bool // the name is ASCII letters, digits and _, and is held in lower case
	// COUNT (x) and `COUNT`(x) call a stored function, where COUNT(x) does not.
	quoted, spaced bool
}

func callAt(tokens sqlscan.Tokens, i int, home string) call {
	token := tokens[i]
	c := call{schema: home, name: token.Name(), quoted: token.Kind == sqlscan.Quoted, spaced: token.End() != tokens[i+1].Start}
	if c.plain = span(c.name, 0, func(b byte) bool { return b < 0x80 && isWordPart(b) }) == len(c.name); c.plain {
		c.name = strings.ToLower(c.name)
	}
	if tokens.At(i - 1).Is(".") {
		c.schema, c.qualified = tokens.At(i-2).Name(), true
	}
	return c
}

// spelling writes the name so that the server resolves it as it would the call.
func (c call) spelling() string {
	name := c.name
	if c.quoted {
		name = plainSyntax.Quote(c.name)
	}
	return name + engine.When(c.spaced, " ")
}

var (
	// effects are the built-in functions that wait, lock, write, take SQL as a
	// string, or reach files or the network.
	effects = sqlscan.Words(`sleep benchmark get_lock release_lock release_all_locks load_file des_encrypt des_decrypt binlog_gtid_pos
		master_pos_wait source_pos_wait master_gtid_wait wait_for_executed_gtid_set wait_until_sql_thread_after_gtids
		wsrep_sync_wait_upto_gtid nextval setval statement_digest statement_digest_text lambda_sync lambda_async`)

	// reserved words may stand before a bracket, and cannot name a function.
	reserved = sqlscan.Words(`select from where and or not xor in exists on using join straight_join by having when then else case as union all
		distinct between like regexp rlike div values interval index key over partition match if left right replace insert char convert decimal varchar`)

	// everyday functions are built into every server. They save the question
	// that any other name costs once.
	everyday = sqlscan.Words(`count sum avg min max group_concat coalesce ifnull nullif greatest least cast concat concat_ws lower upper length
		char_length substring substr trim round floor ceil abs mod now curdate date year month day hour date_format date_add date_sub
		datediff timestampdiff extract row_number rank dense_rank json_extract json_unquote json_object database version`)

	// shapes are built in, although MariaDB answers for them as for loadable functions.
	shapes = sqlscan.Words(`linestring polygon multipoint multilinestring multipolygon geometrycollection`)
)

// foreignCalls returns the calls of stored functions that the operator has not
// vouched for. It refuses loadable functions, and built-in ones with effects.
func (db *database) foreignCalls(ctx context.Context, tokens sqlscan.Tokens, home string, refuse func(name string) error) (calls []call, err error) {
	asked := map[call]bool{}
	for i := 1; i < len(tokens); i++ {
		if tokens[i].Text != "(" || !tokens[i-1].IsName() || tokens[i-1].Text[0] == '@' {
			continue
		}
		c := callAt(tokens, i-1, home)
		bare := !c.qualified && !c.quoted && c.plain
		if db.server.Load().mariaDB && (c.schema == "mariadb_schema" || c.schema == "oracle_schema") { // they hold built-in functions
			c.schema, c.qualified = "", false
		}
		switch {
		case bare && (reserved[c.name] || everyday[c.name] && !c.spaced), db.settings.Vouches(c.schema, c.name):
			continue
		case tokens.At(i-2).Is("AS", ")"), tokens.Match(tokens.Closing(i)+1, "AS", "("): // a type, or the columns of an alias or a CTE
			continue
		case !c.qualified && (effects[c.name] || c.name == "last_insert_id" && !tokens.At(i+1).Is(")")):
			return nil, refuse(c.name)
		case asked[c], bare && shapes[c.name]:
			continue
		}
		asked[c] = true
		found := stored
		if !c.qualified {
			if found, err = db.originOf(ctx, c.spelling()); err != nil {
				return nil, err
			}
		}
		switch {
		case found == stored:
			calls = append(calls, c)
		case found == loadable, !c.plain: // a server that ignored accents could take sléep for sleep
			return nil, refuse(c.name)
		}
	}
	return calls, nil
}

// origin is where the server looks for a function.
type origin uint8

const (
	loadable origin = iota // a library on the server, which may do anything
	stored                 // the catalog, whether it is there or not
	builtIn                // or the word is a keyword
)

// soughtInCatalog holds the complaints about a name that is taken for a stored function's.
var soughtInCatalog = []int{storedArgNamed, noDatabase, unknownFunction, unknownNearNative, badRoutineName, nameTooLong}

// originOf asks the server's parser, since few accounts may read the list of
// loadable functions and no catalog lists the built-in ones. Only a loadable
// function takes a named argument, and each other kind has its own complaint.
// The column does not exist, so nothing is ever called.
func (db *database) originOf(ctx context.Context, spelling string) (origin, error) {
	if _, known := db.builtIns.Load(spelling); known {
		return builtIn, nil
	}
	ask := func(spelling string) error {
		probe := statement{
			sql:     "SELECT " + spelling + "(readgate_absent AS 'x')",
			sqlMode: db.server.Load().sqlMode, maxRows: anyLimit, lookUp: true,
		}
		_, err := engine.Collect[string](func(sink engine.Sink) error { return db.execute(ctx, probe, sink) })
		return err
	}
	err := ask(spelling)
	if errorNumber(err) == syntaxError {
		// A product that has no named arguments would say so of every name.
		if err = ask("readgate_absent"); slices.Contains(soughtInCatalog, errorNumber(err)) {
			db.builtIns.Store(spelling, true)
			return builtIn, nil
		}
	}
	switch number := errorNumber(err); {
	case number == nativeArgCount, number == nativeArgNamed:
		db.builtIns.Store(spelling, true)
		return builtIn, nil
	case slices.Contains(soughtInCatalog, number), number == syntaxError:
		return stored, nil
	case err != nil && (number == 0 || fault.From(err).Cause == fault.TimedOut):
		return loadable, err
	}
	return loadable, nil
}

// routine is a stored function.
type routine struct{ Schema, Name, Access, Deterministic, Mode, Language, Body string }

// routines returns what a call may stand for. The server ignores letter case
// and accents in a function's name.
func (db *database) routines(ctx context.Context, c call) ([]routine, error) {
	sql := `SELECT routine_schema AS "schema", routine_name AS name, sql_data_access AS access,
		is_deterministic AS "deterministic", sql_mode AS mode, routine_body AS "language", routine_definition AS body
		FROM information_schema.routines
		WHERE routine_type = 'FUNCTION' AND ` + loosely("routine_name") + " = " + plainSyntax.Literal(c.name)
	sql += engine.When(c.schema != "", " AND "+loosely("routine_schema")+" = "+plainSyntax.Literal(c.schema))
	return query[routine](ctx, db, sql)
}

// loosely is the SQL for a column that compares without case and accents.
func loosely(column string) string {
	return "CONVERT(" + column + " USING utf8mb4) COLLATE utf8mb4_general_ci"
}
