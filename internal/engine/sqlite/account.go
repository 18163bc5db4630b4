package sqlite

import (
	"context"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

func (db *database) Account(context.Context) (engine.Account, error) {
	// Counting makes SQLite read the file, which may be no database.
	version, err := fetch[string](db, "SELECT 'SQLite ' || sqlite_version(), count(*) FROM sqlite_schema")
	return engine.Account{Version: strings.Join(version, ""), Embedded: true, CanWrite: db.config.Writable()}, err
}

func (*database) Grants(context.Context, engine.GrantRequest) (engine.Grants, error) {
	return engine.Grants{}, fault.New(fault.InvalidInput, "SQLite has no accounts").
		WithHint("Run readgate as a system user who can read the file, but not write it.")
}
