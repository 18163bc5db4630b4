package mysql

import (
	"regexp"
	"slices"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// This file keeps the server's variables that hold a credential from every reply.

// secretSettingPattern fits their names in lower case. The server reads it too.
const secretSettingPattern = `(report|replication|bind|keyring|ssl|pem|conf)_password$|^wsrep_sst_auth$|` +
	`_(pwd|passwd|token|secret|secret_id|role_id|secret_key|access_key)$`

const isOpenSetting = "LOWER(variable_name) NOT REGEXP '" + secretSettingPattern + "'"

var (
	secretSetting = regexp.MustCompile(secretSettingPattern)
	settingLists  = sqlscan.Words(`global_variables session_variables system_variables variables_by_thread
		persisted_variables`)
	// afterList holds the words that may follow a table and are not its alias.
	afterList = strings.Fields(`WHERE GROUP HAVING ORDER LIMIT OFFSET FETCH WINDOW UNION INTERSECT EXCEPT JOIN INNER
		LEFT RIGHT CROSS NATURAL STRAIGHT_JOIN ON USING`)
)

// checkSettings refuses @@name for a credential, and the lists of variables where
// [withoutSecretSettings] could not filter them.
func checkSettings(tokens sqlscan.Tokens, home string) error {
	for i, token := range tokens {
		if token.Text == "@" && strings.HasPrefix(tokens.At(i+1).Text, "@") {
			// The server ignores accents in the name, and reads escapes.
			name := settingAt(tokens, i+1)
			if secretSetting.MatchString(name) || !isASCII(name) || strings.Contains(name, `\`) {
				return guard.Credentials("@@" + name)
			}
		}
		first, isList := settingListAt(tokens, i, home)
		if isList && !tokens.At(first-1).Is("FROM", "JOIN", "STRAIGHT_JOIN", ",", "(") && described(tokens) == nil {
			return guard.Credentials(token.Name())
		}
	}
	return nil
}

// settingAt returns the name that starts at tokens[i], without its scope and quotes.
func settingAt(tokens sqlscan.Tokens, i int) string {
	name := tokens[i].Text
	for ; i+1 < len(tokens); i++ {
		next := tokens[i+1]
		isPart := next.Is(".") || next.Kind == sqlscan.Word && next.Start == tokens[i].End()
		if !isPart && name != "@" && !strings.HasSuffix(name, ".") {
			break
		}
		name += next.Text
	}
	return strings.ToLower(strings.Trim(name[strings.LastIndexByte(name, '.')+1:], "@`'\""))
}

// settingListAt reports whether tokens[i] may name a table that lists variables,
// and where that name starts.
func settingListAt(tokens sqlscan.Tokens, i int, home string) (first int, isList bool) {
	if !tokens[i].IsName() || !settingLists[tokens[i].Lower()] || tokens.At(i+1).Is(".") {
		return i, false
	}
	first, schema := i, strings.ToLower(home)
	switch {
	case tokens.At(i-1).Is(".") && tokens.At(i-2).IsName() && !tokens.At(i-2).Is("FROM", "JOIN", "STRAIGHT_JOIN"):
		first, schema = i-2, tokens[i-2].Lower()
	case tokens.At(0).Is("SHOW"): // SHOW … FROM schema may move the names in its WHERE there
		return i, true
	}
	return first, schema == "information_schema" || schema == "performance_schema"
}

// withoutSecretSettings rewrites a statement so that nothing in it can test a
// credential. A list of variables becomes a subquery without those rows, and its
// LIMIT keeps the server from running the caller's conditions on them first.
func withoutSecretSettings(sql string, tokens sqlscan.Tokens, home string) string {
	var edits []sqlscan.Edit
	for i, token := range tokens {
		first, isList := settingListAt(tokens, i, home)
		describes := described(tokens) != nil || tokens[0].Is("SHOW") && token.Depth == 0
		switch next := tokens.At(i + 1); {
		case isList && !describes:
			start := tokens[first].Start
			filtered := "(SELECT * FROM " + sql[start:token.End()] +
				" WHERE " + isOpenSetting + " LIMIT " + allRows + ")"
			if !next.IsName() || next.Is(afterList...) {
				filtered += " " + token.Text
			}
			edits = append(edits, sqlscan.Replace(start, token.End(), filtered))
		case token.Depth == 0 && token.Is("WHERE") && showsSettings(tokens):
			edits = append(edits, sqlscan.Insert(token.End(), " IF("+isOpenSetting+", ("))
		}
	}
	if showsSettings(tokens) && slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return t.Is("WHERE") }) {
		edits = append(edits, sqlscan.Insert(tokens[len(tokens)-1].End(), "), FALSE)"))
	}
	return sqlscan.Apply(sql, edits)
}

func showsSettings(tokens sqlscan.Tokens) bool {
	return tokens.At(0).Is("SHOW") && shown(tokens) == "variables"
}

// maskingSettings masks the credentials among the rows of SHOW VARIABLES.
func maskingSettings(sink engine.Sink) engine.Sink {
	return engine.SinkFuncs{OnColumns: sink.Columns, OnRow: func(row []value.Value) error {
		if secretSetting.MatchString(strings.ToLower(row[0].Raw())) && row[1].Raw() != "" {
			row[1] = value.Text(policy.Mask)
		}
		return sink.Row(row)
	}}
}

// isBalanced reports whether no bracket closes before it opens.
func isBalanced(tokens sqlscan.Tokens) bool {
	depth := 0
	for _, token := range tokens {
		if token.Is("(") {
			depth++
		} else if token.Is(")") {
			depth--
		}
		if depth < 0 {
			return false
		}
	}
	return depth == 0
}
