//go:build !noduckdb

package duckdb

import (
	"fmt"
	"strings"
	"testing"

	"readgate/internal/catalog"
	"readgate/internal/engine/enginetest"
)

func TestCatalogFollowsTheFile(t *testing.T) {
	path := newFile(t, `CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE other (a int);
		CREATE TABLE c (a int REFERENCES P, b int REFERENCES p); CREATE UNIQUE INDEX one ON c (a)`)
	db := inProcess(t, path)
	scope := catalog.Scope{Table: catalog.ID{Schema: mainSchema, Name: "p"}}
	one, err := db.Catalog(t.Context(), scope)
	must(t, err)
	keys := one.ForeignKeys
	if len(one.Tables) != 1 || len(keys) != 2 || keys[0].To.Table != scope.Table || !keys[0].Unique || keys[1].Unique {
		t.Errorf("got %+v", one)
	}
	must(t, db.Close())
	mustExecute(t, path, "DROP TABLE c")
	one, err = db.Catalog(t.Context(), scope)
	if err != nil || len(one.ForeignKeys) != 0 {
		t.Errorf("after a change: %+v, %v", one, err)
	}
}

func BenchmarkCatalog(b *testing.B) {
	for _, tables := range []int{300, 3000} {
		var sql strings.Builder
		for i := range tables {
			fmt.Fprintf(&sql, "CREATE TABLE t%d (id int PRIMARY KEY, a text, b date, c int);", i)
		}
		path := newFile(b, "BEGIN;"+sql.String()+"COMMIT")
		b.Run(fmt.Sprint("allOf", tables), func(b *testing.B) {
			db := inProcess(b, path)
			for b.Loop() {
				db.snapshotVersion = ""
				_, err := db.Catalog(b.Context(), catalog.Scope{})
				must(b, err)
			}
		})
		b.Run(fmt.Sprint("oneOf", tables), func(b *testing.B) {
			db := enginetest.Open(b, Driver, path)
			scope := catalog.Scope{Table: catalog.ID{Schema: mainSchema, Name: "t100"}}
			_, err := db.Catalog(b.Context(), scope)
			for must(b, err); b.Loop(); must(b, err) {
				_, err = db.Catalog(b.Context(), scope)
			}
		})
	}
}
