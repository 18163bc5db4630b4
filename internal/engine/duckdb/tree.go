//go:build !noduckdb

package duckdb

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"readgate/internal/guard"
)

// node is an object of DuckDB's parse tree. It has no fixed shape here, so that
// the walk reaches every field, known or not.
type node map[string]any

func asNode(v any) node { n, _ := v.(map[string]any); return n }

func (n node) text(key string) string { text, _ := n[key].(string); return text }
func (n node) child(key string) node  { return asNode(n[key]) }
func (n node) list(key string) []any  { list, _ := n[key].([]any); return list }

func (n node) texts(key string) (texts []string) {
	for _, item := range n.list(key) {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

// path returns the parts of the name of a table or a function.
func (n node) path() []string { return n.child("qualified_name").texts("path") }

// literal returns the text of a string constant.
func (n node) literal() (text string, ok bool) {
	return n.child("literal").text("text"), n.text("class") == "CONSTANT" && n.child("literal").text("kind") == "STRING"
}

// tree is what a query refers to.
type tree struct {
	tables         []tableRef
	tableFunctions []node
	functions      []string // in lower case
	columns        []string // as SQL; see noteColumns
	settings       []string // that current_setting is asked for; "" if computed
	lists          bool     // SHOW TABLES and its kin
	shows          bool     // SHOW name, which may be a setting
}

type tableRef struct {
	path  []string
	alias string
	cte   bool // a CTE of this name is in scope
	// blanked holds the columns that the query around it replaces by constants or pseudonyms
	// before anything can see them.
	blanked []string
}

func (t tableRef) quoted() string { return quotePath(t.path) }

func quotePath(path []string) string {
	parts := make([]string, len(path))
	for i, part := range path {
		parts[i] = syntax.Quote(part)
	}
	return strings.Join(parts, ".")
}

var (
	expressionClasses = strings.Fields(`BETWEEN CASE CAST COLLATE COLUMN_REF COMPARISON CONJUNCTION CONSTANT FUNCTION LAMBDA
		LAMBDA_REF OPERATOR PARAMETER POSITIONAL_REFERENCE STAR SUBQUERY TYPE WINDOW`)
	nodeTypes = strings.Fields(`SELECT_NODE SET_OPERATION_NODE RECURSIVE_CTE_NODE CTE_NODE
		BASE_TABLE EMPTY EXPRESSION_LIST JOIN PIVOT SHOW_REF SUBQUERY TABLE_FUNCTION
		DISTINCT_MODIFIER LIMIT_MODIFIER LIMIT_PERCENT_MODIFIER ORDER_MODIFIER ASCENDING DESCENDING ORDER_DEFAULT`)
)

// serialized is the answer of json_serialize_sql.
type serialized struct {
	Complaint  string `json:"error_message"`
	Statements []any  `json:"statements"`
}

func (db *database) serialize(ctx context.Context, sql string) (parsed serialized, err error) {
	const serializeSQL = `SELECT system.main.json_serialize_sql(
		$1::VARCHAR, skip_null := true, skip_empty := true, skip_default := true)::VARCHAR`
	answers, err := fetch[string](ctx, db, serializeSQL, plainSpaces(sql))
	if err == nil {
		err = json.Unmarshal([]byte(answers[0]), &parsed)
	}
	return parsed, err
}

// parse has DuckDB parse one query, which runs nothing. It refuses every node
// that is not known to read.
func (db *database) parse(ctx context.Context, sql string) (*tree, error) {
	parsed, err := db.serialize(ctx, sql)
	if err == nil && strings.HasPrefix(parsed.Complaint, "Only SELECT") {
		parsed, err = db.serialize(ctx, closePivots(sql))
	}
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(parsed.Complaint, "Only SELECT"):
		return nil, guard.NotARead("")
	case parsed.Complaint != "":
		return nil, guard.Unparsable(parsed.Complaint)
	case len(parsed.Statements) != 1:
		return nil, guard.Unparsable("DuckDB does not read this as one statement")
	}
	t := &tree{}
	return t, t.walk(parsed.Statements, nil)
}

// walk visits v, where the CTEs named in scope are visible.
func (t *tree) walk(v any, scope []string) error {
	if items, isList := v.([]any); isList {
		for _, item := range items {
			if err := t.walk(item, scope); err != nil {
				return err
			}
		}
	}
	n := asNode(v)
	if n == nil {
		return nil
	}
	for _, entry := range n.child("cte_map").list("map") {
		if err := t.walk(entry, scope); err != nil {
			return err
		}
		scope = append(slices.Clip(scope), asNode(entry).text("key"))
	}
	if err := t.note(n, scope); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(n)) {
		inner, next := n[key], len(t.tables)
		if key == "cte_map" {
			continue
		} else if key == "function" && n.text("type") == "TABLE_FUNCTION" {
			inner = slices.Collect(maps.Values(n.child(key))) // its parts, since it is no scalar function
		}
		if err := t.walk(inner, scope); err != nil {
			return err
		}
		if key == "from_table" && n.child(key).text("type") == "BASE_TABLE" {
			t.tables[next].blanked = blankedBy(n)
		}
	}
	return nil
}

// note checks and records the node itself.
func (t *tree) note(n node, scope []string) error {
	kind := n.text("type")
	t.noteColumns(n)
	if class := n.text("class"); class != "" {
		if !slices.Contains(expressionClasses, class) {
			return guard.Nested(class)
		}
		if name := n.text("function_name"); name != "" {
			t.functions = append(t.functions, strings.ToLower(name))
		}
		if functionName(n) == "current_setting" {
			t.settings = append(t.settings, settingOf(n))
		}
		return nil
	}
	switch {
	case kind == "", strings.HasSuffix(kind, "_TYPE_INFO"):
	case !slices.Contains(nodeTypes, kind):
		return guard.Nested(strings.TrimSuffix(kind, "_QUERY_NODE"))
	case kind == "TABLE_FUNCTION":
		t.tableFunctions = append(t.tableFunctions, n.child("function"))
	case kind == "SHOW_REF" && n["query"] != nil: // the walk reaches the query
	case kind == "SHOW_REF" && slices.Contains([]string{"SHOW_SPECIAL", "SHOW_FROM"}, n.text("show_type")):
		t.lists = true
	case kind == "BASE_TABLE", kind == "SHOW_REF":
		path := n.path()
		if len(path) == 0 {
			return guard.Unparsable("a table has no name")
		}
		isCTE := len(path) == 1 && slices.Contains(scope, path[0])
		t.tables = append(t.tables, tableRef{path: path, alias: n.text("alias"), cte: isCTE})
		t.shows = t.shows || kind == "SHOW_REF"
	}
	return nil
}
