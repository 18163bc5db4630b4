package postgres

import (
	"regexp"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// Settings and statistics hold credentials among much that is harmless. A statement
// that asks for a credential by name is refused, and any other is rewritten so that
// it cannot meet one.

// credentialNames fits the settings that may hold a password, such as primary_conninfo
// and archive_command. Go and PostgreSQL read it alike.
const credentialNames = `conninfo|secret|(?:_command|[._]pass|passwd|password|passphrase|token|dsn|connection_string|` +
	`(?:api|access|private|encryption|signing|master|service)_?key|(?:database|db)_ur[il])$`

var credentialSetting = regexp.MustCompile("(?i)" + credentialNames)

// secretSetting holds the secret of the pseudonyms, for one transaction.
const secretSetting = "readgate." + policy.SecretName

// substitutes holds the queries that stand in for catalogs. A value is replaced in
// the select list, since a caller's failing cast may run before a WHERE of ours.
var substitutes = map[string]string{
	// ANALYZE copies password hashes into these two.
	"pg_stats": `SELECT * FROM {catalog} WHERE schemaname <> 'pg_catalog'
		OR tablename NOT IN ('pg_authid', 'pg_user_mapping', 'pg_subscription', 'pg_db_role_setting')`,
	"pg_statistic": `SELECT * FROM {catalog} WHERE starelid NOT IN ('pg_catalog.pg_authid'::regclass,
		'pg_catalog.pg_user_mapping'::regclass, 'pg_catalog.pg_subscription'::regclass,
		'pg_catalog.pg_db_role_setting'::regclass)`,
	"pg_settings": `SELECT name, ` + settingValue("setting") + ` AS setting, unit, category, short_desc, extra_desc,
		context, vartype, source, min_val, max_val, enumvals, ` + settingValue("boot_val") + ` AS boot_val, ` +
		settingValue("reset_val") + ` AS reset_val, sourcefile, sourceline, pending_restart FROM {catalog}`,
	"pg_db_role_setting": `SELECT setdatabase, setrole, ` + settingList("setconfig") + ` FROM {catalog}`,
	"pg_roles": `SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication,
		rolconnlimit, rolpassword, rolvaliduntil, rolbypassrls, ` + settingList("rolconfig") + `, oid FROM {catalog}`,
	"pg_user": `SELECT usename, usesysid, usecreatedb, usesuper, userepl, usebypassrls, passwd, valuntil, ` +
		settingList("useconfig") + ` FROM {catalog}`,
}

// showAll stands in for SHOW ALL.
var showAll = `SELECT name, ` + settingValue("pg_catalog.current_setting(name)") +
	` AS setting, short_desc AS description FROM pg_catalog.pg_settings`

func isCredential(name string) string {
	return name + ` COLLATE "C" OPERATOR(pg_catalog.~*) '` + credentialNames + `'`
}

// settingValue masks a value of pg_settings, unless it only says that nothing is set.
func settingValue(value string) string {
	return `CASE WHEN ` + isCredential("name") + ` AND ` + value + ` NOT IN ('', '(disabled)')
		THEN '` + policy.Mask + `' ELSE ` + value + ` END`
}

// settingList masks the values in a column that is an array of name=value.
func settingList(column string) string {
	const name = `pg_catalog.split_part(entry, '=', 1)`
	return `(SELECT pg_catalog.array_agg(CASE WHEN ` + isCredential(name) + ` THEN ` + name + ` || '=` + policy.Mask +
		`' ELSE entry END) FROM pg_catalog.unnest(` + column + `) entry) AS ` + column
}

// settingRead is a SHOW, or a call of current_setting.
type settingRead struct {
	name     string
	computed bool // the name is no constant
	offset   int  // of the call
}

func (f *findings) noteSettingCall(fields node) {
	offset, _ := fields["location"].(float64)
	read := settingRead{computed: true, offset: int(offset)}
	if arguments, _ := fields["args"].([]any); len(arguments) > 0 {
		name, isConstant := constantText(arguments[0])
		read.name, read.computed = name, !isConstant
	}
	f.settings = append(f.settings, read)
}

// constantText returns the text of a string constant, which may be cast to text as in a view's definition.
func constantText(expression any) (text string, isConstant bool) {
	wrapper, _ := expression.(node)
	if cast, isCast := wrapper["TypeCast"].(node); isCast {
		typeName, _ := cast["typeName"].(node)
		if slices.Equal(namesIn(typeName["names"]), []string{"text"}) {
			wrapper, _ = cast["arg"].(node)
		}
	}
	constant, _ := wrapper["A_Const"].(node)
	value, isConstant := constant["sval"].(node)
	return textOf(value["sval"]), isConstant
}

// checkCredentials refuses what names a credential, and the forms that
// withoutCredentials could not rewrite.
func (f *findings) checkCredentials(tokens sqlscan.Tokens) error {
	for _, table := range f.tables {
		isSystem := slices.Contains([]string{"", "pg_catalog", "information_schema"}, table.schema)
		// TOAST tables hold the long values of every table, those catalogs included.
		if table.schema == "pg_toast" || credentialCatalogs[table.name] && isSystem {
			return guard.Credentials(table.name)
		}
		if table.hasSubstitute() && !table.isPlain(tokens) {
			return guard.Unparsable("write SELECT … FROM " + table.name + ", with its name spelt plainly")
		}
	}
	for _, c := range f.calls {
		// x.current_setting is a column, unless x is one value.
		onValue := c.asField && (c.owner == "" || f.scalars[c.owner] || f.scalars[""])
		if c.name == "pg_show_all_settings" || c.name == "current_setting" && onValue {
			return guard.Function(c.name)
		}
	}
	for _, read := range f.settings {
		// The policy refuses the secret's setting in all but its own substitutes.
		if credentialSetting.MatchString(read.name) && read.name != secretSetting {
			return errCredential(read.name)
		}
		if read.computed && read.argument(tokens) == nil {
			return guard.Unparsable("write current_setting(…) with its name spelt plainly")
		}
	}
	return nil
}

func errCredential(setting string) error {
	return fault.From(guard.Credentials(setting)).
		WithHint("That setting may hold a credential. pg_settings shows whether it is set, and every other setting.")
}

// argument returns the tokens of the call's first argument, or nil if it is not written plainly.
func (r settingRead) argument(tokens sqlscan.Tokens) sqlscan.Tokens {
	_, name := tableUse{offset: r.offset}.span(tokens)
	if tokens.At(name).Lower() != "current_setting" || !tokens.At(name+1).Is("(") {
		return nil
	}
	inside := tokens[name+2 : tokens.Closing(name+1)]
	for i, token := range inside {
		if token.Is(",") && token.Depth == tokens[name].Depth+1 {
			inside = inside[:i]
			break
		}
	}
	if len(inside) == 0 {
		return nil
	}
	return inside
}

// withoutCredentials rewrites sql, which the judge has passed, so that it reads the
// substitutes, and so that current_setting gives NULL for a computed name of a credential.
func withoutCredentials(sql string) (string, error) {
	lower := strings.ToLower(sql)
	mentions := func(word string) bool { return strings.Contains(lower, word) }
	if !slices.ContainsFunc([]string{"pg_stat", "setting", "pg_roles", "pg_user", "show"}, mentions) {
		return sql, nil
	}
	tokens, err := syntax.Scan(sql)
	if err != nil {
		return "", err
	}
	found, err := inspect(guard.Statement{Text: sql, Tokens: tokens})
	if err != nil {
		return "", err
	}
	var edits []sqlscan.Edit
	for _, read := range found.settings {
		if strings.EqualFold(read.name, "all") && tokens[0].Is("SHOW") {
			return showAll, nil
		}
		if read.computed {
			argument := read.argument(tokens)
			edits = append(edits, sqlscan.Insert(argument[0].Start, "pg_catalog.substring(("),
				sqlscan.Insert(argument[len(argument)-1].End(),
					`)::pg_catalog.text COLLATE "C", '(?i)^(?!.*(?:`+credentialNames+`)).*$')`))
		}
	}
	for _, table := range found.tables {
		if table.hasSubstitute() {
			edits = append(edits, table.substitute(sql, tokens)...)
		}
	}
	// Two mentions of one catalog give the same edits of its qualified columns.
	slices.SortStableFunc(edits, func(a, b sqlscan.Edit) int { return a.Start - b.Start })
	return sqlscan.Apply(sql, slices.Compact(edits)), nil
}

func (t tableUse) hasSubstitute() bool {
	return substitutes[t.name] != "" && (t.schema == "" || t.schema == "pg_catalog")
}

// isPlain reports whether the name is unescaped, and stands where a subquery could.
func (t tableUse) isPlain(tokens sqlscan.Tokens) bool {
	first, last := t.span(tokens)
	return tokens.At(last).Lower() == t.name && !tokens.At(first-1).Is("TABLE", "ONLY")
}

func (t tableUse) substitute(sql string, tokens sqlscan.Tokens) []sqlscan.Edit {
	_, last := t.span(tokens)
	end := tokens[last].End()
	text := "(" + strings.Replace(substitutes[t.name], "{catalog}", sql[t.offset:end], 1) + ")"
	if t.aliased {
		return []sqlscan.Edit{sqlscan.Replace(t.offset, end, text)}
	}
	edits := []sqlscan.Edit{sqlscan.Replace(t.offset, end, text+" "+t.name)}
	for i, token := range tokens { // an alias belongs to no schema
		if tokens.Match(i, "pg_catalog", ".", t.name, ".") {
			edits = append(edits, sqlscan.Replace(token.Start, tokens[i+2].Start, ""))
		}
	}
	return edits
}
