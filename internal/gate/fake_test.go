package gate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"testing"

	"readgate/internal/audit"
	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/gate"
	"readgate/internal/guard"
	"readgate/internal/result"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// fake is an engine that does what a test tells it to, and notes what it is asked.
// The methods that no test of the gate needs are left to the nil engine.DB.
type fake struct {
	engine.DB

	mu             sync.Mutex
	opened, closed int
	loads          []catalog.Scope
	tables         []catalog.Table
	keys           []catalog.ForeignKey
	version        string
	// run answers a read. If it is nil, the answer is three rows.
	run func(context.Context, engine.Sink) error
}

var fakeSyntax = &sqlscan.Dialect{}

func (f *fake) driver() engine.Driver {
	return engine.Driver{
		Name: "fake", Schemes: []string{"fake"}, Language: engine.SQL{Dialect: fakeSyntax},
		Open: func(engine.Settings) (engine.DB, error) {
			f.locked(func() { f.opened++ })
			return f, nil
		},
	}
}

func (f *fake) locked(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
}

func (f *fake) Close() error {
	f.locked(func() { f.closed++ })
	return nil
}

func (*fake) Syntax(context.Context) (*sqlscan.Dialect, error) { return fakeSyntax, nil }

func (*fake) Judge(context.Context, guard.Statement) error { return nil }

func (f *fake) Run(ctx context.Context, _ guard.Read, sink engine.Sink) error {
	if f.run != nil {
		return f.run(ctx, sink)
	}
	sink.Columns([]engine.Column{{Name: "n"}})
	for n := range int64(3) {
		if err := sink.Row([]value.Value{value.Int(n)}); err != nil {
			return engine.Unreachable(err) // as an engine may, which cannot tell whose error it is
		}
	}
	return nil
}

func (f *fake) CatalogVersion(context.Context) (string, error) { return f.version, nil }

func (f *fake) Catalog(_ context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	f.locked(func() { f.loads = append(f.loads, scope) })
	snapshot := &catalog.Snapshot{DefaultSchema: "app", Schemas: []string{"app"}, ForeignKeys: f.keys}
	for _, table := range f.tables {
		if scope.Table.Name == "" || scope.Table == table.ID {
			snapshot.Tables = append(snapshot.Tables, table)
		}
	}
	return snapshot, nil
}

func (*fake) DDL(context.Context, catalog.Summary) (string, error) { return "CREATE TABLE", nil }

func (f *fake) add(name string, columns ...catalog.Column) {
	summary := catalog.Summary{ID: catalog.ID{Schema: "app", Name: name}, Type: catalog.TypeTable}
	f.tables = append(f.tables, catalog.Table{Summary: summary, Columns: columns})
}

// rig is a gate over a fake.
type rig struct {
	*gate.Gate
	*fake
	t      *testing.T
	config *config.Config
	log    lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(data)
}

func newRig(t *testing.T, adjust func(*config.Connection)) *rig {
	t.Helper()
	r := &rig{fake: &fake{}, t: t, config: config.Default()}
	r.config.Audit.Path = config.AuditToStdout
	r.config.Connections = []config.Connection{config.NewConnection("db", "fake://host/app")}
	r.config.Connections[0].RateLimitPerMin = config.Unlimited
	if adjust != nil {
		adjust(&r.config.Connections[0])
	}
	options := gate.Options{Drivers: []engine.Driver{r.driver()}, Log: slog.New(slog.DiscardHandler), Stdout: &r.log}
	var err error
	if r.Gate, err = gate.New(r.config, options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Gate.Close() })
	return r
}

func (r *rig) reload(adjust func(*config.Connection)) {
	r.t.Helper()
	adjust(&r.config.Connections[0])
	if err := r.Reload(r.config); err != nil {
		r.t.Fatal(err)
	}
}

// do makes a call that must succeed.
func (r *rig) do(work func(context.Context, *gate.Session) error) {
	r.t.Helper()
	if err := r.Do(r.t.Context(), gate.Call{}, work); err != nil {
		r.t.Fatal(err)
	}
}

var selectOne = gate.Query{Input: engine.Input{SQL: "SELECT 1"}}

func (r *rig) query(ctx context.Context, sink engine.Sink) error {
	if sink == nil {
		sink = result.NewPage(1000)
	}
	return r.Do(ctx, gate.Call{}, func(ctx context.Context, s *gate.Session) error {
		_, err := s.Query(ctx, selectOne, sink)
		return err
	})
}

func (r *rig) status() gate.Status { return r.Connections(gate.Caller{})[0] }

func (r *rig) records() (records []audit.Record) {
	r.t.Helper()
	r.log.Lock()
	defer r.log.Unlock()
	for line := range bytes.Lines(r.log.text.Bytes()) {
		records = append(records, audit.Record{})
		if err := json.Unmarshal(line, &records[len(records)-1]); err != nil {
			r.t.Fatal(err)
		}
	}
	return records
}
