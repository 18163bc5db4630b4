package mysql

import (
	"context"
	"regexp"

	"readgate/internal/catalog"
)

const loginOption = `(?:CONNECTION|OPTION_LIST|REMOTE_PASSWORD)`

var (
	// remoteLogin is how a FEDERATED, CONNECT or Spider table reaches its source.
	// It also matches all other quoted text, so that no login is found inside that.
	remoteLogin = regexp.MustCompile(`(?is)(\b` + loginOption + ` ?= ?|["\x60]` + loginOption + `["\x60]=)?` +
		`'(?:[^'\\]|\\.|'')*'|"[^"]*"|\x60[^\x60]*\x60`)
	// definer names an account that another server need not have.
	definer = regexp.MustCompile("^(CREATE ALGORITHM=\\w+) DEFINER=`(?:[^`]|``)*`(?:@`(?:[^`]|``)*`)?")
)

// withoutLogins blanks the logins among a table's options, as the server prints them.
func withoutLogins(ddl string) string {
	return remoteLogin.ReplaceAllStringFunc(ddl, func(match string) string {
		if option := remoteLogin.FindStringSubmatch(match)[1]; option != "" {
			return option + "'***'"
		}
		return match
	})
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	rows, err := query[struct{ CreateTable, CreateView string }](ctx, db,
		"SHOW CREATE TABLE "+plainSyntax.Qualify(table.Schema, table.Name))
	if len(rows) == 0 {
		return "", err
	}
	return withoutLogins(rows[0].CreateTable) + definer.ReplaceAllString(rows[0].CreateView, "$1") + ";", err
}
