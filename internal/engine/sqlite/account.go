package sqlite

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

func (db *database) Account(context.Context) (engine.Account, error) {
	account := engine.Account{Embedded: true, CanWrite: db.config.Writable()}
	err := db.use(func(c *connection) error {
		// Counting makes SQLite read the file, which may be no database.
		return c.each("SELECT sqlite_version(), count(*) FROM sqlite_schema", func(row *sqlite3.Stmt) {
			account.Version = "SQLite " + row.ColumnText(0)
		})
	})
	return account, err
}

func (*database) Grants(context.Context, string, string) ([]string, error) {
	return nil, fault.New(fault.InvalidInput, "SQLite has no accounts").
		WithHint("Run readgate as a system user who can read the file, but not write it.")
}
