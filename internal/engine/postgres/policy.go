package postgres

import (
	"context"
	_ "embed"
	"fmt"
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

	// revealing holds functions, built in or of PostGIS, that show values or query texts
	// without a table in FROM. Of the rest, those in naming turn an oid into a name.
	revealing = strings.Fields(`pg_stat_get_* pg_stat_statements* pg_sequence_last_value pg_get_sequence_data currval
		lastval lo_get pg_mcv_list_items current_query pg_cursor pg_prepared_statement
		_postgis_*stats _postgis_*selectivity _postgis_index_extent st_estimated*extent st_find*extent`)
	naming = []string{
		"pg_get_*def",
		"pg_get_expr",
		"pg_get_serial_sequence",
		"pg_get_object_address",
		"pg_get_publication_tables",
		"pg_*_object*",
		"pg_*_size",
		"pg_partition_*",
		"pg_relation_file*",
		"pg_filenode_relation",
		"pg_input_*",
		"pg_basetype",
		"*_description",
		"format_type",
		"reg*in",
		"reg*out",
		"to_reg*",
		"regclass",
		"regtype",
		"regnamespace",
		"has_*_privilege",
		"row_security_active",
	}
)

func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	p := &protection{db: db, rules: rules, cleared: map[string]bool{}}
	protector := policy.SQL{
		Relations: db.relations, Screen: p.screen, Modifiers: modifiers,
		GroupsByKey: true, QualifiedViews: true, TracesViews: true,
	}
	return protector.Protect(ctx, statement, rules)
}

// protection is the screening of one statement, its views and its functions.
type protection struct {
	db      *database
	rules   *policy.Rules
	started bool            // the caller's own text has been screened, so any other is a view's
	cleared map[string]bool // functions that read no table, by oid
}

// pseudonymOf names every function with its schema, so that none of a user's gets the secret.
func pseudonymOf(column, encoding string) string {
	return fmt.Sprintf("pg_catalog.textcat('%s', pg_catalog.left(pg_catalog.encode(pg_catalog.sha256("+
		"pg_catalog.convert_to(pg_catalog.textcat(NULLIF(pg_catalog.current_setting('%s'), ''), %s::pg_catalog.text), "+
		"%s)), 'hex'), %d))",
		policy.PseudonymPrefix, secretSetting, syntax.Quote(column), syntax.Literal(encoding), policy.PseudonymDigits)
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

// screen implements [policy.SQL.Screen].
func (p *protection) screen(ctx context.Context, text string, tokens sqlscan.Tokens, _ *policy.Rules) error {
	stored := p.started
	p.started = true
	found, err := inspect(guard.Statement{Text: text, Tokens: tokens})
	if err != nil {
		return err
	}
	return p.screenFindings(ctx, tokens, found, stored)
}

// screenSettings keeps the secret of the pseudonyms from every text. One that is stored
// in the database cannot be rewritten, so it may not come near any other credential.
func screenSettings(found *findings, stored bool) error {
	for _, read := range found.settings {
		if credentialSetting.MatchString(read.name) || stored && read.computed {
			return policy.RefuseFunction("current_setting")
		}
	}
	if i := slices.IndexFunc(found.tables, tableUse.hasSubstitute); stored && i >= 0 {
		return policy.RefuseRoute(found.tables[i].name)
	}
	return nil
}

//go:embed sql/indirect.sql
var indirectSQL string

// screenFindings refuses code that may read a table, whether it is reached as a
// function, an operator, a cast or a domain's check.
func (p *protection) screenFindings(ctx context.Context, tokens sqlscan.Tokens, found *findings, stored bool) error {
	db, rules := p.db, p.rules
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
	if err := screenSettings(found, stored); err != nil {
		return err
	}
	if err := db.screenNames(ctx, tokens, found, rules); err != nil {
		return err
	}
	functions, err := db.functionsOf(ctx, found)
	if err != nil {
		return err
	}
	indirect, err := query[function](ctx, db, indirectSQL, arrayOf(append(names, found.types...)), symbols.String())
	if err != nil {
		return err
	}
	for _, f := range append(functions, indirect...) {
		if err := p.clearFunction(ctx, f); err != nil {
			return err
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
		Kind, Extension, Encoding string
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
		if row.Encoding != "SQL_ASCII" &&
			db.locale.stored == nil { // otherwise a conversion could fail, and quote bytes
			row.Encoding = "UTF8"
		}
		for i, column := range row.Columns {
			row.Columns[i].Pseudonym = pseudonymOf(column.Name, row.Encoding)
		}
		relations = append(relations, row.Relation)
	}
	return relations, err
}
