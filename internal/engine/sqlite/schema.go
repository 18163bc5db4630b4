package sqlite

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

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
	references  map[string]string // of each definition that has a key: all after REFERENCES, in lower case
}

const (
	tablesSQL = `SELECT schema, name, iif(type = 'view', type, 'table') AS type FROM pragma_table_list
		WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`
	definitionsSQL = "SELECT name, sql FROM sqlite_schema WHERE type <> 'trigger'"
	estimatesSQL   = "SELECT tbl AS name, max(CAST(stat AS INTEGER)) AS row_estimate FROM sqlite_stat1 GROUP BY tbl"
)

// currentSchema reads the schema again only if the file has been written to.
func (c *connection) currentSchema() (*schema, error) {
	version, err := query[int64](c, "PRAGMA data_version")
	if err != nil || c.schema != nil && c.schema.dataVersion == version[0] {
		return c.schema, err
	}
	s := &schema{
		dataVersion: version[0],
		spelling:    map[string]string{}, definitions: map[string]string{}, references: map[string]string{},
	}
	definitions, err := query[struct{ Name, SQL string }](c, definitionsSQL)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, definition := range definitions {
		s.definitions[definition.Name] = definition.SQL
		if _, rest, found := strings.Cut(strings.ToLower(definition.SQL), "references"); found {
			s.references[definition.Name] = rest
		}
		fmt.Fprintln(digest, definition.SQL)
	}
	counted, _ := query[catalog.Summary](c, estimatesSQL) // only ANALYZE counts rows, and it may never have run
	estimates := map[string]*int64{}
	for _, table := range counted {
		estimates[table.Name] = table.RowEstimate
		fmt.Fprintln(digest, table.Name, *cmp.Or(table.RowEstimate, new(int64)))
	}
	if s.tables, err = query[catalog.Summary](c, tablesSQL); err != nil {
		return nil, err
	}
	for i, table := range s.tables {
		s.tables[i].RowEstimate = estimates[table.Name]
		s.spelling[strings.ToLower(table.Name)] = table.Name
	}
	s.digest = hex.EncodeToString(digest.Sum(nil))
	c.schema = s
	return s, nil
}

func tableID(name string) catalog.ID { return catalog.ID{Schema: mainSchema, Name: name} }

// mayRefer reports whether a table's definition may name another table. A name
// with a quote in it is spelt differently there.
func (s *schema) mayRefer(from, to string) bool {
	text, hasKeys := s.references[from]
	return hasKeys && (strings.Contains(text, strings.ToLower(to)) || strings.ContainsAny(to, "\"'`"))
}
