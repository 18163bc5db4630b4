package sqlite

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	if statement.Tokens.At(0).Is("PRAGMA") || statement.Tokens.Match(0, "EXPLAIN", "PRAGMA") {
		if rules.Hiding() || slices.ContainsFunc(statement.Tokens, func(t sqlscan.Token) bool { return readsRows(t.Lower()) }) {
			return policy.Rewrite{}, policy.RefuseRoute("this PRAGMA")
		}
		return policy.Rewrite{Text: statement.Text}, nil
	}
	relations := func(_ context.Context, names []string) ([]policy.Relation, error) {
		return db.relations(names, rules)
	}
	protector := policy.SQL{
		Relations: relations, Screen: screen, Modifiers: modifiers, NamesByText: true, TracesViews: true,
		JoinFence: "LIMIT -1 OFFSET 0", // SQLite then stores the subquery, and can index it
	}
	return protector.Protect(ctx, statement, rules)
}

// pseudonym is the SQL function by which a substitute gets one. The policy refuses
// its name in the caller's text, and SQLite refuses it in the file's own schema.
func (c *connection) pseudonym(ctx sqlite3.Context, args ...sqlite3.Value) {
	switch {
	case c.key == "":
		ctx.ResultError(errors.New("no such function: " + policy.SecretName))
	case args[0].Type() == sqlite3.NULL:
		ctx.ResultNull()
	default:
		ctx.ResultText(c.key.Pseudonym(string(c.recoder.decode(args[0].RawText()))))
	}
}

// readsRows reports whether a pragma looks at the data.
func readsRows(pragma string) bool { return strings.HasSuffix(pragma, "_check") }

// screen has nothing to refuse: a SQLite file defines no functions.
func screen(context.Context, string, sqlscan.Tokens, *policy.Rules) error { return nil }

func modifiers(tokens sqlscan.Tokens, i int) (int, error) {
	switch {
	case tokens.Match(i, "INDEXED", "BY"):
		return 0, policy.Refuse("an index could order the rows by a masked column", "Remove INDEXED BY.")
	case tokens.Match(i, "NOT", "INDEXED"):
		return 2, nil
	}
	return 0, nil
}

// builtIn classifies the tables that SQLite has without a CREATE.
func builtIn(name string) (class policy.Class, ok bool) {
	switch {
	case slices.Contains([]string{"sqlite_schema", "sqlite_master", "sqlite_temp_schema", "sqlite_temp_master"}, name),
		strings.HasPrefix(name, "pragma_") && !readsRows(name):
		return policy.Structure, true
	case strings.HasPrefix(name, "sqlite_"), strings.HasPrefix(name, "pragma_"), slices.Contains([]string{"dbstat", "bytecode", "tables_used"}, name):
		return policy.Opaque, true
	}
	return 0, false
}

// entry is a table or a view in sqlite_schema.
type entry struct {
	Name, SQL string
	Virtual   bool
}

const entriesSQL = `SELECT name, sql, rootpage = 0 AND type = 'table' AS virtual FROM sqlite_schema
	WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'`

func (db *database) relations(names []string, rules *policy.Rules) (relations []policy.Relation, err error) {
	err = db.use(func(c *connection) error {
		entries, err := query[entry](c, entriesSQL)
		for _, e := range entries {
			if !slices.Contains(names, strings.ToLower(e.Name)) {
				continue
			}
			relation, err := c.relation(e.Name, e.SQL)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(entries, e.shadows) {
				relation.Class = policy.Opaque
			}
			if relation.PseudonymHint, err = c.pseudonymHint(relation, rules); err != nil {
				return err
			}
			relations = append(relations, relation)
		}
		return err
	})
	for _, name := range names {
		declared := slices.ContainsFunc(
			relations,
			func(r policy.Relation) bool { return strings.EqualFold(r.Name, name) },
		)
		if class, ok := builtIn(name); ok && !declared {
			relations = append(relations, policy.Relation{Schema: mainSchema, Name: name, Default: true, Class: class})
		}
	}
	return relations, err
}

// indexedSQL lists the columns in a table's indexes. An expression has an empty name.
const indexedSQL = `SELECT coalesce(c.name, '') FROM pragma_index_list(?) i, pragma_index_info(i.name) c`

// pseudonymHint turns the table's indexes off if one of them may be in the order
// of a pseudonymized column, since SQLite prefers to scan an index that covers a query.
func (c *connection) pseudonymHint(relation policy.Relation, rules *policy.Rules) (string, error) {
	treatments := rules.Withheld(relation.Columns, policy.Name{Schema: relation.Schema, Table: relation.Name})
	if !slices.Contains(treatments, policy.AsPseudonym) {
		return "", nil
	}
	indexed, err := query[string](c, indexedSQL, relation.Name)
	for i, column := range relation.Columns {
		if treatments[i] == policy.AsPseudonym &&
			(slices.Contains(indexed, column.Name) || slices.Contains(indexed, "")) {
			return "NOT INDEXED", err
		}
	}
	return "", err
}

// shadows reports whether e holds a virtual table's values under other names.
func (e entry) shadows(owner entry) bool {
	named := func(ending string) bool { return strings.EqualFold(e.Name, owner.Name+"_"+ending) }
	return owner.Virtual && slices.ContainsFunc(shadowEndings, named)
}

var shadowEndings = strings.Fields("content data idx docsize config segments segdir stat node parent rowid")

func (c *connection) relation(name, sql string) (policy.Relation, error) {
	relation := policy.Relation{Schema: mainSchema, Name: name, Default: true, Class: policy.Ordinary}
	columns, key, err := c.columns(name)
	if errors.Is(err, sqlite3.ERROR) { // a broken view or a missing module, whose error may name a hidden table
		relation.Class = policy.Opaque
		return relation, nil
	}
	if err != nil {
		return relation, err
	}
	tokens, err := syntax.Scan(sql)
	if err != nil {
		return relation, err
	}
	switch {
	case tokens.Match(0, "CREATE", "VIEW"):
		relation.Definition = tokens.After("AS").Within(sql)
	case tokens.Match(0, "CREATE", "VIRTUAL"):
		// MATCH and the like reach the index without naming a column.
		module, content := virtualSource(sql)
		relation.Whole = true
		if content != "" {
			relation.Definition = "SELECT * FROM " + syntax.Quote(content)
		}
		if !slices.Contains([]string{"fts5", "rtree", "rtree_i32", "geopoly"}, module) {
			relation.Class = policy.Opaque
		}
	}
	generated := parseTable(sql).generated
	for _, column := range columns {
		relation.Columns = append(relation.Columns, policy.Column{
			Name:       column.Name,
			Type:       column.Type,
			Mask:       maskFor(column.Type),
			Pseudonym:  policy.SecretName + "(" + syntax.Quote(column.Name) + ")",
			Expression: generated[strings.ToLower(column.Name)],
			Implicit:   column.Hidden,
		})
	}
	if relation.Definition == "" {
		// rowid is another name for an integer primary key.
		for _, alias := range []string{"rowid", "oid", "_rowid_"} {
			if !slices.ContainsFunc(columns, func(c columnInfo) bool { return strings.EqualFold(c.Name, alias) }) {
				relation.Columns = append(
					relation.Columns,
					policy.Column{Name: alias, Mask: "NULL", Expression: strings.Join(key, " "), Implicit: true},
				)
			}
		}
	}
	return relation, nil
}

// maskFor follows SQLite's rules for which declared types hold text.
func maskFor(declared string) string {
	declared = strings.ToUpper(declared)
	holds := func(part string) bool { return strings.Contains(declared, part) }
	if declared == "" || !holds("INT") && (holds("CHAR") || holds("CLOB") || holds("TEXT")) {
		return syntax.Literal(policy.Mask)
	}
	return "NULL"
}
