package source

import (
	"context"
	"sync/atomic"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

// How long a snapshot is served. With a version only the row estimates can be
// out of date. Without one, a catalog that is slow to load is kept for longer.
const (
	versionedLifetime = 5 * time.Minute
	shortestLifetime  = 2 * time.Second
	longestLifetime   = 15 * time.Second
	quickVersion      = 15 * time.Millisecond
	lifetimesPerLoad  = 10
)

// cache keeps the snapshot of one scope, unfiltered by any policy.
type cache struct {
	loading chan struct{} // held during a load, so that concurrent calls share it
	last    atomic.Pointer[loaded]
}

// cacheKey has the role, since what the catalog shows depends on it.
type cacheKey struct {
	role  string
	scope catalog.Scope
}

type loaded struct {
	snapshot         *catalog.Snapshot
	version          string
	started, expires time.Time
	trusted          time.Time // until when the version is not read again
}

func (h *Handle) cacheFor(ctx context.Context, scope catalog.Scope) *cache {
	c, _ := h.caches.LoadOrStore(cacheKey{engine.IdentityOf(ctx).Role, scope}, &cache{loading: make(chan struct{}, 1)})
	return c.(*cache)
}

// Names returns the schemas and the tables' summaries as they are now.
func (h *Handle) Names(ctx context.Context) (*catalog.Snapshot, error) {
	return h.cached(ctx, catalog.Scope{NamesOnly: true}, true)
}

// LastNames returns what Names last did, however long ago, or nil.
func (h *Handle) LastNames(ctx context.Context) *catalog.Snapshot {
	if last := h.cacheFor(ctx, catalog.Scope{NamesOnly: true}).last.Load(); last != nil {
		return last.snapshot
	}
	return nil
}

// Catalog returns the whole structure. Unless current is set, or the engine has
// a version, it may be some seconds old.
func (h *Handle) Catalog(ctx context.Context, current bool) (*catalog.Snapshot, error) {
	return h.cached(ctx, catalog.Scope{}, current)
}

func (h *Handle) cached(ctx context.Context, scope catalog.Scope, current bool) (*catalog.Snapshot, error) {
	c, asked := h.cacheFor(ctx, scope), time.Now()
	// A version that is slow to read is not asked for at every call.
	if last := c.last.Load(); last != nil && !current && asked.Before(last.trusted) {
		return last.snapshot, nil
	}
	// The version is read first, so a change during the load is seen next time.
	version, err := h.DB.CatalogVersion(ctx)
	if err != nil {
		return nil, err
	}
	var trusted time.Time
	if spent := time.Since(asked); spent > quickVersion {
		trusted = asked.Add(shortestLifetime)
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if last := c.last.Load(); last != nil && last.version == version {
		if last.started.After(asked) || asked.Before(last.expires) && (version != "" || !current) {
			c.last.Store(&loaded{last.snapshot, version, last.started, last.expires, trusted})
			return last.snapshot, nil
		}
	}
	started := time.Now()
	snapshot, err := h.DB.Catalog(ctx, scope)
	if err != nil {
		return nil, err
	}
	lifetime := versionedLifetime
	if version == "" {
		lifetime = min(max(lifetimesPerLoad*time.Since(started), shortestLifetime), longestLifetime)
	}
	c.last.Store(&loaded{snapshot, version, started, time.Now().Add(lifetime), trusted})
	return snapshot, nil
}
