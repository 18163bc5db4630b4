package mysql

import (
	"context"

	"readgate/internal/catalog"
)

func (db *database) Catalog(ctx context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	return catalog.Load(ctx, db, scope)
}

func (*database) CatalogVersion(context.Context) (string, error) { return "", nil }
