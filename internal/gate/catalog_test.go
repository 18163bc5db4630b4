package gate_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/explore"
	"readgate/internal/fault"
	"readgate/internal/gate"
)

func (r *rig) snapshot(freshness gate.Freshness) (snapshot *catalog.Snapshot) {
	r.t.Helper()
	r.do(func(ctx context.Context, s *gate.Session) (err error) {
		snapshot, err = s.Catalog(ctx, freshness)
		return err
	})
	return snapshot
}

func TestASnapshotWithoutAVersionLastsSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.snapshot(gate.Recent)
		r.add("a")
		if got := r.snapshot(gate.Recent); len(got.Tables) != 0 {
			t.Error("the snapshot was not kept")
		}
		time.Sleep(3 * time.Second)
		if got := r.snapshot(gate.Recent); len(got.Tables) != 1 {
			t.Error("an old snapshot was served")
		}
		r.add("b")
		if got := r.snapshot(gate.Current); len(got.Tables) != 2 {
			t.Error("a current snapshot missed a table")
		}
	})
}

func TestASnapshotFollowsItsVersion(t *testing.T) {
	r := newRig(t, nil)
	r.version = "1"
	r.snapshot(gate.Current)
	r.snapshot(gate.Current)
	r.add("a")
	r.version = "2"
	if got := r.snapshot(gate.Recent); len(got.Tables) != 1 || len(r.loads) != 2 {
		t.Errorf("got %d tables after %d loads", len(got.Tables), len(r.loads))
	}
}

func TestOneSnapshotServesEachPolicy(t *testing.T) {
	r := newRig(t, func(c *config.Connection) {
		c.Policy = config.Policy{Mask: []string{"people_2024.email"}, Hide: []string{"secrets"}}
	})
	r.version = "1"
	r.add("people", catalog.Column{Name: "email", Default: new("'a@b'")},
		catalog.Column{Name: "l", Generated: "f(email)"})
	r.add("secrets")
	people, secrets := r.tables[0].ID, r.tables[1].ID
	r.tables[0].SharesRowsWith = []catalog.ID{{Schema: "app", Name: "people_2024"}}
	r.keys = []catalog.ForeignKey{{From: catalog.End{Table: people}, To: catalog.End{Table: secrets}}}

	got := r.snapshot(gate.Recent)
	columns := got.Tables[0].Columns
	if len(got.Tables) != 1 || len(got.ForeignKeys) != 0 || !columns[0].Masked || columns[0].Default != nil ||
		!columns[1].Masked {
		t.Errorf("under the policy: %+v", got)
	}
	r.do(func(ctx context.Context, s *gate.Session) error {
		_, _, described := s.Describe(ctx, secrets)
		_, defined := s.DDL(ctx, r.tables[1].Summary)
		if !fault.Is(described, fault.UnknownTable) || !fault.Is(defined, fault.UnknownTable) {
			t.Errorf("a hidden table gave %v and %v", described, defined)
		}
		return nil
	})

	r.reload(func(c *config.Connection) { c.Policy = config.Policy{} })
	got = r.snapshot(gate.Recent)
	if len(r.loads) != 1 || len(got.Tables) != 2 || len(got.ForeignKeys) != 1 || got.Tables[0].Columns[0].Masked {
		t.Errorf("after %d loads, without the policy: %+v", len(r.loads), got)
	}
}

func TestOneTableIsCurrentWithoutTheListOfAll(t *testing.T) {
	r := newRig(t, nil)
	r.add("a")
	describe := func(name string) (table *catalog.Table, err error) {
		r.loads = nil
		return table, r.Do(t.Context(), gate.Call{}, func(ctx context.Context, s *gate.Session) error {
			table, _, err = s.Table(ctx, "", name)
			return err
		})
	}
	if _, err := describe("A"); err != nil {
		t.Fatal(err)
	}
	r.tables[0].Columns = []catalog.Column{{Name: "new"}}
	for _, name := range []string{"a", "app.a"} {
		table, err := describe(name)
		if err != nil || len(table.Columns) != 1 || !slices.Equal(r.loads, []catalog.Scope{{Table: table.ID}}) {
			t.Errorf("%s gave %+v after %+v: %v", name, table, r.loads, err)
		}
	}
	r.tables = nil
	r.add("b")
	if _, err := describe("a"); !fault.Is(err, fault.UnknownTable) || fault.From(err).Hint != "Nearest tables: b." {
		t.Errorf("a dropped table gave %v", err)
	}
}

func TestAWalkLoadsTheCatalogOnce(t *testing.T) {
	r := newRig(t, nil)
	for n := range 3000 {
		r.add(fmt.Sprint("t", n))
	}
	r.keys = []catalog.ForeignKey{{From: catalog.End{Table: r.tables[0].ID}, To: catalog.End{Table: r.tables[9].ID}}}
	var visited, passed []string
	walk := explore.Walk{
		Visit: func(_ context.Context, _ *gate.Session, table explore.Linked) error {
			visited = append(visited, table.Name)
			if table.Name == "t5" {
				return fault.New(fault.DB, "broken")
			}
			return nil
		},
		PassOver: func(table catalog.ID, _ error) { passed = append(passed, table.Name) },
	}
	if err := walk.Run(t.Context(), r.Gate); err != nil {
		t.Fatal(err)
	}
	if len(visited) != 3000 || visited[0] != "t9" || !slices.Equal(passed, []string{"t5"}) {
		t.Errorf("visited %d tables from %s on, and passed over %v", len(visited), visited[0], passed)
	}
	if len(r.loads) != 1 || len(r.records()) != 3 {
		t.Errorf("%d loads in %d calls", len(r.loads), len(r.records()))
	}
}
