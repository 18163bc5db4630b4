package postgres

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// maxNameBytes is where the server cuts a name, so that a longer one may match
// a table that it does not equal.
const maxNameBytes = 63

var (
	// structural holds the system catalogs that have no values, statistics or
	// query texts in them.
	structural = sqlscan.Words(`pg_class pg_namespace pg_attribute pg_attrdef pg_type pg_enum pg_range pg_index pg_indexes pg_constraint
		pg_tables pg_views pg_matviews pg_description pg_inherits pg_partitioned_table pg_depend pg_proc pg_language pg_operator
		pg_am pg_opclass pg_collation pg_cast pg_extension pg_available_extensions pg_database pg_tablespace pg_roles pg_user
		pg_auth_members pg_settings pg_trigger pg_policy pg_policies pg_sequence pg_timezone_names pg_timezone_abbrevs
		pg_stat_user_tables pg_stat_all_tables pg_stat_user_indexes pg_stat_all_indexes pg_statio_user_tables pg_stat_database`)

	// revealing holds built-in functions that show values or query texts without
	// naming a table. Of the rest, those in naming turn an oid into a name.
	revealing = []string{"pg_stat_get_*", "pg_stat_statements*", "pg_sequence_last_value", "pg_get_sequence_data", "currval", "lastval", "lo_get", "pg_mcv_list_items", "current_query", "pg_cursor", "pg_prepared_statement"}
	naming    = []string{"pg_get_*def", "pg_get_expr", "pg_get_serial_sequence", "pg_get_object_address", "pg_get_publication_tables", "pg_*_object*", "pg_*_size", "pg_partition_*", "pg_relation_file*", "pg_filenode_relation", "pg_input_*", "pg_basetype", "*_description", "format_type", "reg*in", "reg*out", "to_reg*", "regclass", "regtype", "regnamespace", "has_*_privilege", "row_security_active"}
)

func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	return policy.SQL{
		Relations:      db.relations,
		Screen:         db.screen,
		Modifiers:      modifiers,
		GroupsByKey:    true,
		QualifiedViews: true,
	}.Protect(
		ctx,
		statement,
		rules,
	)
}

// modifiers takes TABLESAMPLE method (…) [REPEATABLE (…)].
func modifiers(tokens sqlscan.Tokens, i int) (int, error) {
	if !tokens[i].Is("TABLESAMPLE") || !tokens.At(i+2).Is("(") {
		return 0, nil
	}
	end := tokens.Closing(i + 2)
	if tokens.Match(end+1, "REPEATABLE", "(") {
		end = tokens.Closing(end + 2)
	}
	return end + 1 - i, nil
}

func beyondASCII(r rune) bool { return r > unicode.MaxASCII }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return policy.Match(pattern, name) })
}

// screen refuses code that the database's users wrote, whether it is reached as
// a function, an operator, a cast or a domain's check: it may read any table.
func (db *database) screen(ctx context.Context, text string, tokens sqlscan.Tokens, rules *policy.Rules) error {
	var names []string
	var symbols strings.Builder
	for i, token := range tokens {
		switch {
		case token.IsName() && len(token.Name()) > maxNameBytes, token.Kind == sqlscan.Quoted && tokens.Match(i-2, "U", "&"):
			return policy.Refuse("a name is escaped, or longer than 63 bytes", "Write names plainly.")
		case token.Kind == sqlscan.Word && db.locale.stored != nil && strings.ContainsFunc(token.Text, beyondASCII):
			// The server would fold its case by the encoding that it believes in.
			return policy.Refuse("a name beyond ASCII is not quoted", "Put it in double quotes.")
		case token.IsName() && rules.Hiding() && matchesAny([]string{"*regclass", "*regtype", "*regnamespace"}, token.Name()):
			return policy.RefuseRoute(token.Name())
		case token.IsName():
			names = append(names, token.Name(), token.Lower())
		case token.Kind == sqlscan.Symbol:
			symbols.WriteString(token.Text)
		}
	}
	found, err := inspect(guard.Statement{Text: text, Tokens: tokens})
	if err != nil {
		return err
	}
	if err := db.screenNames(ctx, tokens, found, rules); err != nil {
		return err
	}
	functions, err := db.functionsOf(ctx, found)
	if err != nil {
		return err
	}
	// LIKE, IN, BETWEEN and joins use operators that the text does not spell, and
	// so do implicit casts. Those count unless they promise to read no table.
	indirect, err := query[function](ctx, db, `SELECT n.nspname AS schema, p.proname AS name FROM (
			SELECT oprcode::oid, oprname !~ '^(!?~~?\*?|[<=>]+)$' FROM pg_catalog.pg_operator
				WHERE oid >= 16384 AND (pg_catalog.strpos($2, oprname) > 0 OR oprname ~ '^(!?~~?\*?|[<=>]+)$')
			UNION SELECT c.castfunc, false FROM pg_catalog.pg_cast c JOIN pg_catalog.pg_type t ON t.oid = c.casttarget
				WHERE c.oid >= 16384 AND (c.castcontext <> 'e' OR pg_catalog.ltrim(t.typname, '_') = ANY ($1::text[]))
			UNION SELECT d.refobjid, true FROM pg_catalog.pg_type t JOIN pg_catalog.pg_constraint k ON k.contypid = t.oid
				JOIN pg_catalog.pg_depend d ON d.classid = k.tableoid AND d.objid = k.oid AND d.refclassid = 'pg_catalog.pg_proc'::regclass
				WHERE t.typname = ANY ($1::text[])
		) used(oid, spelt) JOIN pg_catalog.pg_proc p USING (oid) JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
		WHERE p.oid >= 16384 AND (spelt OR p.provolatile <> 'i') AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')
		ORDER BY 2`, arrayOf(append(names, found.types...)), symbols.String())
	if err != nil {
		return err
	}
	for _, f := range append(functions, indirect...) {
		// An extension's function is trusted only if it promises to read no table.
		trusted := f.System && (!f.Volatile || harmless[f.Name]) || f.Extension && (f.Immutable || harmless[f.Name])
		shows := deniedFunctions[f.Name] || matchesAny(revealing, f.Name) ||
			rules.Hiding() && matchesAny(naming, f.Name)
		if (!trusted || shows) && !db.settings.Vouches(f.Schema, f.Name) {
			return policy.RefuseFunction(f.Name)
		}
	}
	return nil
}

// screenNames holds our reading of the tables against the parser's, and refuses
// the row type of a hidden table, which would list its columns.
func (db *database) screenNames(ctx context.Context, tokens sqlscan.Tokens, found *findings, rules *policy.Rules) error {
	var tables []int
	for _, table := range found.tables {
		_, last := table.span(tokens)
		tables = append(tables, last)
	}
	if err := policy.CheckTables(tokens, tables); err != nil || !rules.Hiding() || len(found.types) == 0 {
		return err
	}
	var names []string
	for _, name := range found.types {
		names = append(names, strings.ToLower(name), strings.TrimPrefix(strings.ToLower(name), "_"))
	}
	relations, err := db.relations(ctx, names)
	for _, relation := range relations {
		if rules.Hides(relation.Schema, relation.Name) && (relation.Default || slices.Contains(found.types, relation.Schema)) {
			return policy.RefuseHidden("that type")
		}
	}
	return err
}

//go:embed sql/relations.sql
var relationsSQL string

func (db *database) relations(ctx context.Context, names []string) ([]policy.Relation, error) {
	// Beyond ASCII, lower() depends on the locale, so such names are compared here.
	foreign := strings.ContainsFunc(strings.Join(names, ""), beyondASCII)
	rows, err := query[struct {
		policy.Relation
		Kind, Extension string
	}](ctx, db, relationsSQL, arrayOf(names), strconv.FormatBool(foreign), policy.Mask)
	var relations []policy.Relation
	for _, row := range rows {
		switch {
		case !slices.Contains(names, strings.ToLower(row.Name)):
			continue
		case row.Schema == "information_schema", row.Schema == "pg_catalog" && structural[row.Name]:
			row.Class = policy.Structure
		case strings.HasPrefix(row.Schema, "pg_"), strings.HasPrefix(row.Schema, "_timescaledb"),
			row.Schema == "crdb_internal", row.Kind == "f", row.Kind == "S",
			row.Extension != "" && row.Name != "spatial_ref_sys":
			row.Class = policy.Opaque
		default:
			row.Class = policy.Ordinary
		}
		relations = append(relations, row.Relation)
	}
	return relations, err
}
