package sqlite

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/catalog"
)

func (db *database) Databases(ctx context.Context) ([]string, error) {
	_, err := db.CatalogVersion(ctx) // the file may be no database
	return []string{mainSchema}, err
}

func (db *database) Functions(context.Context) (names []string, err error) {
	err = db.use(func(c *connection) error {
		return c.each("SELECT DISTINCT name FROM pragma_function_list", func(row *sqlite3.Stmt) {
			names = append(names, row.ColumnText(0))
		})
	})
	return names, err
}

// CatalogVersion is a digest, because another file that takes this one's place
// may have the same schema_version, and ANALYZE leaves that number alone.
func (db *database) CatalogVersion(context.Context) (version string, err error) {
	err = db.use(func(c *connection) error {
		s, err := c.currentSchema()
		if err == nil {
			version = s.digest
		}
		return err
	})
	return version, err
}

func (db *database) Catalog(_ context.Context, scope catalog.Scope) (*catalog.Snapshot, error) {
	snapshot := &catalog.Snapshot{DefaultSchema: mainSchema, Schemas: []string{mainSchema}}
	all := scope.Table == catalog.ID{}
	return snapshot, db.use(func(c *connection) error {
		s, err := c.currentSchema()
		if err != nil {
			return err
		}
		for _, summary := range s.tables {
			if !all && summary.ID != scope.Table {
				continue
			}
			table := catalog.Table{Summary: summary}
			if !scope.NamesOnly {
				err = c.describe(s, &table)
			}
			// A view of a dropped table, or a virtual table whose module is absent, fails only its own load.
			table.Partial = all && errors.Is(err, sqlite3.ERROR)
			if err != nil && !table.Partial {
				return err
			}
			snapshot.Tables = append(snapshot.Tables, table)
		}
		if scope.NamesOnly {
			return nil
		}
		snapshot.ForeignKeys, err = c.foreignKeys(s, scope.Table)
		return err
	})
}

// columnInfo is a row of table_xinfo.
type columnInfo struct {
	catalog.Column
	keyPosition int  // from 1, or 0
	hidden      bool // a virtual table's column that * leaves out
}

func (c *connection) columns(table string) (columns []columnInfo, err error) {
	err = c.each("PRAGMA table_xinfo("+syntax.Literal(table)+")", func(row *sqlite3.Stmt) {
		column := columnInfo{keyPosition: row.ColumnInt(5), hidden: row.ColumnInt(6) == 1}
		column.Name, column.Type, column.Nullable = row.ColumnText(1), row.ColumnText(2), !row.ColumnBool(3)
		if row.ColumnType(4) != sqlite3.NULL {
			column.Default = new(row.ColumnText(4))
		}
		columns = append(columns, column)
	})
	return columns, err
}

func primaryKey(columns []columnInfo) (key []string) {
	keyed := slices.DeleteFunc(slices.Clone(columns), func(c columnInfo) bool { return c.keyPosition == 0 })
	slices.SortFunc(keyed, func(a, b columnInfo) int { return a.keyPosition - b.keyPosition })
	for _, column := range keyed {
		key = append(key, column.Name)
	}
	return key
}

// describe fills in a table that has only its summary.
func (c *connection) describe(s *schema, table *catalog.Table) error {
	columns, err := c.columns(table.Name)
	if err != nil {
		return err
	}
	declared := parseTable(s.definitions[table.Name])
	table.PrimaryKey, table.Checks = primaryKey(columns), declared.checks
	for _, name := range declared.constraints {
		table.Constraints = append(table.Constraints, catalog.Constraint{Name: name})
	}
	for _, column := range columns {
		column.Generated = declared.generated[strings.ToLower(column.Name)]
		if column.keyPosition > 0 && len(table.PrimaryKey) == 1 && strings.EqualFold(column.Type, "integer") {
			column.Nullable = false // it is the rowid
		}
		if !column.hidden {
			table.Columns = append(table.Columns, column.Column)
		}
	}
	indexes, err := c.indexes(table.Name)
	for _, index := range indexes {
		if index.fromUnique {
			table.Uniques = append(table.Uniques, catalog.Unique{Columns: index.Columns})
		}
		sql := s.definitions[index.Name]
		index.Implied = sql == ""
		table.Indexes = append(table.Indexes, withExpressions(index.Index, sql))
	}
	return err
}

type indexInfo struct {
	catalog.Index
	fromUnique, partial bool
}

const indexesSQL = `SELECT l.name, l."unique", l.origin = 'u', l.partial, x.name, x."desc"
	FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.name, x.seqno`

// indexes gives an empty name for a column that is an expression.
func (c *connection) indexes(table string) (indexes []indexInfo, err error) {
	err = c.each(indexesSQL, func(row *sqlite3.Stmt) {
		if name := row.ColumnText(0); len(indexes) == 0 || indexes[len(indexes)-1].Name != name {
			index := catalog.Index{Name: name, Unique: row.ColumnBool(1)}
			indexes = append(indexes, indexInfo{index, row.ColumnBool(2), row.ColumnBool(3)})
		}
		index, column := &indexes[len(indexes)-1], row.ColumnText(4)
		index.Columns = append(index.Columns, column)
		if row.ColumnBool(5) && column != "" {
			index.Descending = append(index.Descending, column)
		}
	}, table)
	return indexes, err
}

func (db *database) DDL(_ context.Context, table catalog.Summary) (string, error) {
	var statements []string
	err := db.use(func(c *connection) error {
		return c.each(`SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE
			AND sql IS NOT NULL AND type <> 'trigger' ORDER BY type = 'index', name`, func(row *sqlite3.Stmt) {
			sql := row.ColumnText(0)
			if strings.Contains(sql[strings.LastIndexByte(sql, '\n')+1:], "--") {
				sql += "\n" // or a closing comment would swallow the semicolon
			}
			statements = append(statements, sql+";")
		}, table.Name)
	})
	return strings.Join(statements, "\n"), err
}

// foreignKeys returns the keys from and to a table, or all keys for the zero ID.
func (c *connection) foreignKeys(s *schema, only catalog.ID) (found []catalog.ForeignKey, err error) {
	name := strings.ToLower(only.Name)
	for _, table := range s.referring {
		if !table.mayMention(name) {
			continue
		}
		keys, err := c.keysFrom(s, table.name)
		if err != nil && !errors.Is(err, sqlite3.ERROR) { // that one is for a table that cannot be opened
			return nil, err
		}
		for _, key := range keys {
			if name == "" || key.From.Table == only || key.To.Table == only {
				found = append(found, key)
			}
		}
	}
	return found, nil
}

func (c *connection) keysFrom(s *schema, table string) (keys []catalog.ForeignKey, err error) {
	err = c.each("PRAGMA foreign_key_list("+syntax.Literal(table)+")", func(row *sqlite3.Stmt) {
		if row.ColumnInt(1) == 0 {
			parent := row.ColumnText(2)
			keys = append(keys, catalog.ForeignKey{
				From: catalog.End{Table: tableID(table)},
				To:   catalog.End{Table: tableID(cmp.Or(s.spelling[strings.ToLower(parent)], parent))},
			})
		}
		key := &keys[len(keys)-1]
		key.From.Columns = append(key.From.Columns, row.ColumnText(3))
		if row.ColumnType(4) != sqlite3.NULL {
			key.To.Columns = append(key.To.Columns, row.ColumnText(4))
		}
	})
	if err != nil || keys == nil {
		return nil, err
	}
	columns, err := c.columns(table)
	if err != nil {
		return nil, err
	}
	indexes, err := c.indexes(table)
	indexes = append(indexes, indexInfo{Index: catalog.Index{Columns: primaryKey(columns), Unique: true}})
	for i, key := range keys {
		outsideKey := func(column string) bool { return !slices.Contains(key.From.Columns, column) }
		keys[i].Unique = slices.ContainsFunc(indexes, func(x indexInfo) bool {
			return x.Unique && !x.partial && len(x.Columns) > 0 && !slices.ContainsFunc(x.Columns, outsideKey)
		})
		if key.To.Columns == nil { // REFERENCES t means its primary key
			parent, _ := c.columns(key.To.Table.Name) // it may not exist
			keys[i].To.Columns = primaryKey(parent)
		}
	}
	slices.Reverse(keys) // into the order of their declaration
	return keys, err
}
