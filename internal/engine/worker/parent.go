package worker

import (
	"context"
	"encoding/json"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// maxIdle is how long an unused child is kept.
const maxIdle = time.Minute

// Options says which children to start.
type Options struct {
	Engine string // as given to [Serve]
	Syntax *sqlscan.Dialect
	Config Config
	Size   int      // the most children at once
	Env    []string // names of further environment variables that a child needs
}

// Open returns a database whose calls run in children, which start on demand.
func Open(options Options) (engine.DB, error) {
	pool, err := engine.NewPool(engine.PoolConfig[*process]{
		Size: options.Size, MaxIdle: maxIdle, Disconnect: (*process).stop,
		Connect: func(context.Context) (*process, error) { return start(options) },
	})
	return &database{pool, options.Syntax}, err
}

type database struct {
	*engine.Pool[*process]
	syntax *sqlscan.Dialect
}

// send has a child serve a request, and returns the JSON of its result.
func (db *database) send(ctx context.Context, r request, sink engine.Sink) (result []byte, err error) {
	err = db.Use(ctx, func(p *process) (reusable bool, err error) {
		result, reusable, err = p.call(ctx, r, sink)
		return reusable, err
	})
	return result, err
}

// ask is send for a method that returns a T and no rows.
func ask[T any](ctx context.Context, db *database, r request) (answer T, err error) {
	result, err := db.send(ctx, r, nil)
	if err == nil {
		err = json.Unmarshal(result, &answer)
	}
	return answer, err
}

func requestFor(m method, statement guard.Statement, maxRows int) request {
	return request{Method: m, Text: statement.Text, Args: statement.Args, Named: statement.Named, MaxRows: maxRows}
}

func (db *database) Syntax(context.Context) (*sqlscan.Dialect, error) { return db.syntax, nil }

func (db *database) Judge(ctx context.Context, statement guard.Statement) error {
	_, err := db.send(ctx, requestFor(judge, statement, 0), nil)
	return err
}

func (db *database) Protect(ctx context.Context, statement guard.Statement, rules *policy.Rules) (string, error) {
	r := requestFor(protect, statement, 0)
	for pattern, alone := range rules.Each {
		if alone.Masking() {
			r.Mask = append(r.Mask, pattern)
		} else {
			r.Hide = append(r.Hide, pattern)
		}
	}
	text, err := ask[[]byte](ctx, db, r)
	return string(text), err
}

func (db *database) Run(ctx context.Context, read guard.Read, sink engine.Sink) error {
	_, err := db.send(ctx, requestFor(run, read.Statement(), read.MaxRows()), sink)
	return err
}

func (db *database) Explain(ctx context.Context, read guard.Read, analyze bool, sink engine.Sink) error {
	r := requestFor(explain, read.Statement(), read.MaxRows())
	r.Analyze = analyze
	_, err := db.send(ctx, r, sink)
	return err
}

func (db *database) Estimate(ctx context.Context, read guard.Read) (int64, error) {
	return ask[int64](ctx, db, requestFor(estimate, read.Statement(), read.MaxRows()))
}

func (db *database) Catalog(ctx context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	return ask[*catalog.Snapshot](ctx, db, request{Method: loadCatalog, Scope: scope})
}

func (db *database) CatalogVersion(ctx context.Context) (string, error) {
	return ask[string](ctx, db, request{Method: catalogVersion})
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	return ask[string](ctx, db, request{Method: ddl, Table: table})
}

func (db *database) Databases(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, db, request{Method: databases})
}

func (db *database) Functions(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, db, request{Method: functions})
}

func (db *database) Account(ctx context.Context) (engine.Account, error) {
	return ask[engine.Account](ctx, db, request{Method: account})
}

// Grants passes on neither user nor password: an embedded engine has no accounts.
func (db *database) Grants(ctx context.Context, _, _ string) ([]string, error) {
	return ask[[]string](ctx, db, request{Method: grants})
}
