package mssql

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/sqlscan"
)

// reference is a name of one or more parts, at any depth of a statement.
type reference struct {
	tokens sqlscan.Tokens // the parts and their dots
	after  sqlscan.Tokens // the rest of the statement
	dots   int
	table  bool // it stands where FROM takes a table
	call   bool // a bracket follows
	hinted bool // and starts with a table hint, so it may be no call
	// enclosed says that it is in brackets within FROM or OPTION, outside any
	// subquery or join condition. Hints stand there, and tables that are arguments.
	enclosed bool
}

// part returns the n-th part from the end, or nothing if that is left out: the
// object, its schema, its database.
func (r reference) part(n int) string {
	for i := len(r.tokens) - 1; i >= 0 && n >= 0; i-- {
		if r.tokens[i].Text == "." {
			n--
		} else if n == 0 {
			return r.tokens[i].Name()
		}
	}
	return ""
}

// inSchema spells the object's name in the given schema of its database.
func (r reference) inSchema(schema string) string {
	database := engine.When(r.part(2) != "", syntax.Quote(r.part(2))+"."+engine.When(schema == "", "."))
	return database + syntax.Qualify(schema, r.part(0))
}

// clause is the state of the walk inside one pair of brackets.
type clause struct {
	query    bool // it holds a SELECT
	from     bool // commas separate tables
	options  bool
	enclosed bool
}

// references yields every name that is not a keyword or a member of a value.
func references(tokens sqlscan.Tokens) iter.Seq[reference] {
	return func(yield func(reference) bool) {
		var outer []clause
		var current clause
		atTable := false
		for i := 0; i < len(tokens); i++ {
			token, table := tokens[i], atTable
			atTable = false
			switch class := classOf(token); {
			case token.Text == "(", token.Text == "{":
				outer = append(outer, current)
				enclosed := (current.from || current.options || current.enclosed) && !tokens.At(i-1).Is("ON", "AND", "OR")
				current, atTable = clause{enclosed: enclosed}, table
			case (token.Text == ")" || token.Text == "}") && len(outer) > 0:
				current, outer = outer[len(outer)-1], outer[:len(outer)-1]
			case token.Text == ",":
				atTable = current.from
			case token.Text == ":", token.Is("OJ") && tokens.At(i-1).Is("{"):
				atTable = table
			case token.Is("APPLY") && tokens.At(i-1).Is("CROSS", "OUTER"):
				atTable = true
			case class >= reserved, startsWindows(tokens, i):
				atTable = current.keyword(tokens, i)
			case token.IsName() && tokens.At(i-1).Text != "." && (table || class < callable), table && token.Text == ".":
				ref := referenceAt(tokens, i)
				if ref.table, ref.enclosed = table, current.enclosed; !yield(ref) {
					return
				}
				i += len(ref.tokens) - 1
			}
		}
	}
}

// keyword moves the state past tokens[i], and reports whether a table follows.
func (c *clause) keyword(tokens sqlscan.Tokens, i int) bool {
	switch token := tokens[i]; {
	case token.Is("SELECT"):
		*c = clause{query: true}
	case token.Is("FROM") && c.query && !tokens.At(i-1).Is("DISTINCT") && !tokens.Match(i-2, "FOR", "SYSTEM_TIME"):
		c.from = true
		return true
	case token.Is("JOIN"):
		return true
	case token.Is("OPTION"):
		c.from, c.options = false, true
	case token.Is("WHERE", "BY", "HAVING", "WINDOW"), token.Is("FOR") && tokens.At(i+1).Is("XML", "JSON"):
		c.from = false
	}
	return false
}

func referenceAt(tokens sqlscan.Tokens, first int) (ref reference) {
	end := first
	for ; tokens.At(end).Text == "." || tokens.At(end).IsName() && (end == first || tokens[end-1].Text == "."); end++ {
		if tokens[end].Kind == sqlscan.Symbol {
			ref.dots++
		}
	}
	ref.tokens, ref.after, ref.call = tokens[first:end], tokens[end:], tokens.At(end).Text == "("
	ref.hinted = ref.call && classOf(tokens.At(end+1)) == otherHint
	return ref
}

// object is what the server takes a reference for.
type object struct {
	reference
	Kind       string // clr, function, synonym, or empty for anything else
	System     bool   // the schema sys has an object of that name
	Definition string // of a function in this database, if the account may see it
}

// resolve asks the server, which alone knows what its collation equates.
func (db *database) resolve(ctx context.Context, refs []reference) ([]object, error) {
	var objects []object
	var rows []string
	var args []any
	seen := map[string]bool{}
	for _, ref := range refs {
		name := ref.inSchema(ref.part(1))
		if key := fmt.Sprint(name, ref.call, ref.hinted); !seen[key] {
			seen[key] = true
			rows = append(rows, fmt.Sprintf("(%d, @p%d, @p%d)", len(objects), len(args)+1, len(args)+2))
			objects, args = append(objects, object{reference: ref}), append(args, name, ref.inSchema("sys"))
		}
	}
	if len(objects) == 0 {
		return nil, nil
	}
	answers, err := query[object](ctx, db, `SELECT
			CASE WHEN COALESCE(OBJECT_ID(n.name, 'FS'), OBJECT_ID(n.name, 'FT'), OBJECT_ID(n.name, 'AF')) IS NOT NULL THEN 'clr'
				WHEN COALESCE(OBJECT_ID(n.name, 'FN'), OBJECT_ID(n.name, 'IF'), OBJECT_ID(n.name, 'TF')) IS NOT NULL THEN 'function'
				WHEN OBJECT_ID(n.name, 'SN') IS NOT NULL THEN 'synonym' END AS kind,
			`+flag("OBJECT_ID(n.in_sys) IS NOT NULL")+` AS [system],
			CASE WHEN COALESCE(DB_ID(PARSENAME(n.name, 3)), DB_ID()) = DB_ID() THEN OBJECT_DEFINITION(OBJECT_ID(n.name)) END AS definition
		FROM (VALUES `+strings.Join(rows, ", ")+`) n(position, name, in_sys) ORDER BY n.position`, args...)
	if err != nil {
		return nil, err
	}
	if len(answers) != len(objects) {
		return nil, errIncomplete
	}
	for i := range answers {
		answers[i].reference = objects[i].reference
	}
	return answers, nil
}
