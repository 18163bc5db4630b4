//go:build !noduckdb

package duckdb

import (
	"context"
	"strings"
	"time"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

func (db *database) Account(ctx context.Context) (engine.Account, error) {
	// What a MotherDuck token may do is not in the catalog, so the worst is assumed.
	account := engine.Account{Embedded: !db.remote(), CanWrite: db.remote() || db.config.Writable(), TLS: db.remote()}
	version, err := fetch[string](ctx, db, "SELECT version()")
	account.Version = "DuckDB " + strings.Join(version, "")
	if err == nil {
		account.TimeZone = db.config.TimeZone
		_, account.UTCOffset = time.Now().In(db.zone).Zone()
	}
	return account, err
}

func (*database) Grants(context.Context, engine.GrantRequest) (engine.Grants, error) {
	return engine.Grants{}, fault.New(fault.InvalidInput, "DuckDB has no accounts").
		WithHint("Run readgate as a system user who can read the file, but not write it. For MotherDuck, use a read-only token.")
}
