package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"

	"readgate/internal/engine"
)

var (
	//go:embed sql/account.sql
	accountSQL string
	//go:embed sql/grants.sql
	grantsSQL string
)

func (db *database) Account(ctx context.Context) (engine.Account, error) {
	rows, err := query[engine.Account](ctx, db, accountSQL)
	if err != nil {
		return engine.Account{}, err
	}
	account := rows[0]
	err = db.pool.Use(ctx, func(c *connection) (bool, error) {
		account.TLS = c.usesTLS
		return true, nil
	})
	return account, err
}

func (db *database) Grants(ctx context.Context, request engine.GrantRequest) (engine.Grants, error) {
	statements, err := db.grants(ctx, request.User, cmp.Or(request.Password, engine.PasswordPlaceholder))
	return engine.Grants{Statements: statements}, err
}

func (db *database) grants(ctx context.Context, user, password string) ([]string, error) {
	grants, err := query[string](ctx, db, grantsSQL, user)
	role := syntax.Quote(user)
	return append([]string{
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD %s", role, syntax.Literal(password)),
		fmt.Sprintf("ALTER ROLE %s SET default_transaction_read_only = on", role),
	}, grants...), err
}
