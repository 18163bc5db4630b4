package postgres

import (
	"cmp"
	"context"
	_ "embed"

	"readgate/internal/engine"
)

//go:embed sql/account.sql
var accountSQL string

func (db *database) Account(ctx context.Context) (engine.Account, error) {
	rows, err := query[engine.Account](ctx, db, accountSQL)
	if err != nil {
		return engine.Account{}, err
	}
	account := rows[0]
	account.TimeZone = cmp.Or(db.settings.TimeZone, account.TimeZone) // the server has an offset in POSIX's form
	err = db.pool.Use(ctx, func(c *connection) (bool, error) {
		account.TLS = c.usesTLS
		return true, nil
	})
	return account, err
}
