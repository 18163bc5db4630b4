package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"readgate/internal/engine"
)

var (
	grantLine      = regexp.MustCompile(`^GRANT (.*?) ON (\S+)`)
	writePrivilege = regexp.MustCompile(`\b(ALL|INSERT|ALTER|CREATE|DROP|TRUNCATE|OPTIMIZE)\b`)
	adminPrivilege = regexp.MustCompile(`\b(ALL|SYSTEM(,|$)|ACCESS MANAGEMENT|CREATE USER|ROLE ADMIN)`)
	filePrivilege  = regexp.MustCompile(`\b(ALL|FILE|SOURCES)\b|\bREAD\b.* ON (\*|FILE)$`)
)

// Account reads the grants, with those of the account's roles. A read-only
// profile rules out writes, but not the function file().
func (db *database) Account(ctx context.Context) (engine.Account, error) {
	server, err := db.currentProfile(ctx)
	if err != nil {
		return engine.Account{}, err
	}
	rows, err := query[engine.Account](ctx, db, `SELECT 'ClickHouse ' || version() AS version, currentUser() AS user`, nil)
	if err != nil {
		return engine.Account{}, err
	}
	grants, err := query[string](ctx, db, "SHOW GRANTS FINAL", nil)
	if hasCode(err, codeSyntax) {
		grants, err = query[string](ctx, db, "SHOW GRANTS", nil)
	}
	account, writable := rows[0], server.settings["readonly"].Value == "0"
	account.TLS = db.endpoint.tls != nil
	for _, line := range grants {
		grant := grantLine.FindStringSubmatch(line)
		if grant == nil {
			continue
		}
		everywhere := strings.HasPrefix(grant[2], "*")
		account.CanWrite = account.CanWrite || writable && writePrivilege.MatchString(grant[1])
		account.Superuser = account.Superuser || writable && everywhere && adminPrivilege.MatchString(grant[1])
		account.ReachesFiles = account.ReachesFiles ||
			(everywhere || grant[2] == "FILE") && filePrivilege.MatchString(grant[0])
	}
	return account, err
}

// Grants leaves the timeout changeable, so that the server itself ends a query
// whose client has gone.
func (db *database) Grants(ctx context.Context, request engine.GrantRequest) (engine.Grants, error) {
	statements, err := db.grants(ctx, request.User, cmp.Or(request.Password, engine.PasswordPlaceholder))
	return engine.Grants{Statements: statements}, err
}

func (db *database) grants(ctx context.Context, user, password string) ([]string, error) {
	server, err := db.currentProfile(ctx)
	if err != nil {
		return nil, err
	}
	home, account := server.database, syntax.Quote(user)
	return []string{
		fmt.Sprintf("CREATE USER %s IDENTIFIED WITH sha256_password BY %s DEFAULT DATABASE %s SETTINGS readonly = 1, "+
			"cancel_http_readonly_queries_on_client_close = 1, max_execution_time CHANGEABLE_IN_READONLY", account, syntax.Literal(password), syntax.Quote(home)),
		fmt.Sprintf("GRANT SELECT, dictGet ON %s.* TO %s", syntax.Quote(home), account),
	}, nil
}
