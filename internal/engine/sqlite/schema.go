package sqlite

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/catalog"
)

// mainSchema is the only one, since nothing can be attached.
const mainSchema = "main"

// schema is the content of sqlite_schema, which has no index of its own. It
// serves the catalog, and never the judge or the policy.
type schema struct {
	dataVersion int64  // changes when another connection commits
	digest      string // of all that the fields below hold
	tables      []catalog.Summary
	spelling    map[string]string // of each table, by its name in lower case
	definitions map[string]string // the CREATE of each table, view and index, by name
	referring   []referrer
}

// referrer is a table that may have foreign keys.
type referrer struct{ name, lowerCaseSQL string }

const (
	tablesSQL = `SELECT name, type FROM pragma_table_list
		WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`
	definitionsSQL = "SELECT name, sql FROM sqlite_schema WHERE type <> 'trigger'"
	estimatesSQL   = "SELECT tbl, max(CAST(stat AS INTEGER)) FROM sqlite_stat1 GROUP BY tbl"
)

// currentSchema reads the schema again only if the file has been written to.
func (c *connection) currentSchema() (*schema, error) {
	s := &schema{spelling: map[string]string{}, definitions: map[string]string{}}
	err := c.each("PRAGMA data_version", func(row *sqlite3.Stmt) { s.dataVersion = row.ColumnInt64(0) })
	if err != nil || c.schema != nil && c.schema.dataVersion == s.dataVersion {
		return c.schema, err
	}
	digest := sha256.New()
	if err := c.each(definitionsSQL, func(row *sqlite3.Stmt) {
		s.definitions[row.ColumnText(0)] = row.ColumnText(1)
		digest.Write(row.ColumnRawText(1))
	}); err != nil {
		return nil, err
	}
	// Only ANALYZE counts rows, and it may never have run.
	estimates := map[string]*int64{}
	_ = c.each(estimatesSQL, func(row *sqlite3.Stmt) {
		estimates[row.ColumnText(0)] = new(row.ColumnInt64(1))
		fmt.Fprintln(digest, row.ColumnText(0), row.ColumnInt64(1))
	})
	if err := c.each(tablesSQL, func(row *sqlite3.Stmt) {
		name := row.ColumnText(0)
		table := catalog.Summary{ID: tableID(name), Type: catalog.TypeTable, RowEstimate: estimates[name]}
		if row.ColumnText(1) == "view" {
			table.Type = catalog.TypeView
		}
		s.tables = append(s.tables, table)
		s.spelling[strings.ToLower(name)] = name
		if sql := strings.ToLower(s.definitions[name]); strings.Contains(sql, "references") {
			s.referring = append(s.referring, referrer{name, sql})
		}
	}); err != nil {
		return nil, err
	}
	s.digest = hex.EncodeToString(digest.Sum(nil))
	c.schema = s
	return s, nil
}

func tableID(name string) catalog.ID { return catalog.ID{Schema: mainSchema, Name: name} }

// mayMention reports whether the definition may hold a name, which is in lower
// case. A name with a quote in it is spelt differently there.
func (r referrer) mayMention(name string) bool {
	return strings.Contains(r.lowerCaseSQL, name) || strings.ContainsAny(name, "\"'`")
}
