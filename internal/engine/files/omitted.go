//go:build noduckdb

package files

import (
	"readgate/internal/engine"
	"readgate/internal/engine/duckdb"
)

// open says that this build has no DuckDB.
func open(settings engine.Settings) (engine.DB, error) { return duckdb.Driver.Open(settings) }
