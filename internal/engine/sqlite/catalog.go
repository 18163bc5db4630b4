package sqlite

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"readgate/internal/catalog"
)

// mainSchema is the only one, since nothing can be attached.
const mainSchema = "main"

// each calls visit for every row of one of our own statements.
func (c *connection) each(sql string, visit func(row *sqlite3.Stmt), args ...string) error {
	compiled, _, err := c.Prepare(sql)
	if err != nil {
		return err
	}
	defer compiled.Close()
	for i, arg := range args {
		if err := compiled.BindText(i+1, arg); err != nil {
			return err
		}
	}
	for compiled.Step() {
		visit(compiled)
	}
	return compiled.Err()
}

func (db *database) Databases(ctx context.Context) ([]string, error) { return db.Schemas(ctx) }

func (db *database) Schemas(ctx context.Context) ([]string, error) {
	return []string{mainSchema}, db.use(ctx, func(c *connection) error { return c.Exec("SELECT 1 FROM sqlite_schema LIMIT 1") })
}

func (*database) DefaultSchema(context.Context) (string, error) { return mainSchema, nil }

func (db *database) Functions(ctx context.Context) (names []string, err error) {
	err = db.use(ctx, func(c *connection) error {
		return c.each("SELECT DISTINCT name FROM pragma_function_list", func(row *sqlite3.Stmt) { names = append(names, row.ColumnText(0)) })
	})
	return names, err
}

func (db *database) Tables(ctx context.Context, _ string) (tables []catalog.Summary, err error) {
	err = db.use(ctx, func(c *connection) error {
		if tables, err = c.tables(); err != nil {
			return err
		}
		// Only ANALYZE counts rows, and it may never have run.
		counted := map[string]*int64{}
		_ = c.each("SELECT tbl, max(CAST(stat AS INTEGER)) FROM sqlite_stat1 GROUP BY tbl", func(row *sqlite3.Stmt) {
			counted[row.ColumnText(0)] = new(row.ColumnInt64(1))
		})
		for i := range tables {
			tables[i].RowEstimate = counted[tables[i].Name]
		}
		return nil
	})
	return tables, err
}

func (c *connection) tables() (tables []catalog.Summary, err error) {
	err = c.each(`SELECT name, type FROM pragma_table_list
		WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`, func(row *sqlite3.Stmt) {
		table := catalog.Summary{ID: catalog.ID{Schema: mainSchema, Name: row.ColumnText(0)}, Type: catalog.TypeTable}
		if row.ColumnText(1) == "view" {
			table.Type = catalog.TypeView
		}
		tables = append(tables, table)
	})
	return tables, err
}

// eachTable passes over a table that cannot be opened, such as a view of a
// dropped table or a virtual table whose module is absent.
func (db *database) eachTable(ctx context.Context, visit func(c *connection, table string) error) error {
	return db.use(ctx, func(c *connection) error {
		tables, err := c.tables()
		for _, table := range tables {
			if err := visit(c, table.Name); err != nil && !errors.Is(err, sqlite3.ERROR) {
				return err
			}
		}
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

// definitionOf returns the CREATE statement of a table, a view or an index.
func (c *connection) definitionOf(name string) (sql string, err error) {
	err = c.each("SELECT sql FROM sqlite_schema WHERE name = ? AND type <> 'trigger'", func(row *sqlite3.Stmt) { sql = row.ColumnText(0) }, name)
	return sql, err
}

func (db *database) Describe(ctx context.Context, summary catalog.Summary) (*catalog.Table, error) {
	table := &catalog.Table{Summary: summary}
	return table, db.use(ctx, func(c *connection) error {
		columns, err := c.columns(summary.Name)
		if err != nil {
			return err
		}
		sql, err := c.definitionOf(summary.Name)
		if err != nil {
			return err
		}
		declared := parseTable(sql)
		table.PrimaryKey, table.Checks = primaryKey(columns), declared.checks
		for _, column := range columns {
			column.Generated = declared.generated[strings.ToLower(column.Name)]
			if column.keyPosition > 0 && len(table.PrimaryKey) == 1 && strings.EqualFold(column.Type, "integer") {
				column.Nullable = false // it is the rowid
			}
			if !column.hidden {
				table.Columns = append(table.Columns, column.Column)
			}
		}
		indexes, err := c.indexes(summary.Name)
		for _, index := range indexes {
			if index.fromUnique {
				table.Uniques = append(table.Uniques, catalog.Unique{Columns: index.Columns})
			}
			if sql, err = c.definitionOf(index.Name); err != nil {
				return err
			}
			table.Indexes = append(table.Indexes, withExpressions(index.Index, sql))
		}
		return err
	})
}

type indexInfo struct {
	catalog.Index
	fromUnique, partial bool
}

// indexes gives an empty name for a column that is an expression.
func (c *connection) indexes(table string) (indexes []indexInfo, err error) {
	err = c.each(`SELECT l.name, l."unique", l.origin = 'u', l.partial, x.name, x."desc"
		FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.name, x.seqno`, func(row *sqlite3.Stmt) {
		if name := row.ColumnText(0); len(indexes) == 0 || indexes[len(indexes)-1].Name != name {
			indexes = append(indexes, indexInfo{catalog.Index{Name: name, Unique: row.ColumnBool(1)}, row.ColumnBool(2), row.ColumnBool(3)})
		}
		index, column := &indexes[len(indexes)-1], row.ColumnText(4)
		if index.Columns = append(index.Columns, column); row.ColumnBool(5) && column != "" {
			index.Descending = append(index.Descending, column)
		}
	}, table)
	return indexes, err
}

func (db *database) DDL(ctx context.Context, table catalog.Summary) (string, error) {
	var statements []string
	err := db.use(ctx, func(c *connection) error {
		return c.each(`SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL AND type <> 'trigger'
			ORDER BY type = 'index', name`, func(row *sqlite3.Stmt) {
			sql := row.ColumnText(0)
			if strings.Contains(sql[strings.LastIndexByte(sql, '\n')+1:], "--") {
				sql += "\n" // or a closing comment would swallow the semicolon
			}
			statements = append(statements, sql+";")
		}, table.Name)
	})
	return strings.Join(statements, "\n"), err
}

func (db *database) ForeignKeys(ctx context.Context) (all []catalog.FlatKey, err error) {
	spelling := map[string]string{}
	err = db.eachTable(ctx, func(c *connection, table string) error {
		spelling[strings.ToLower(table)] = table
		keys, err := c.foreignKeys(table)
		all = append(all, keys...)
		return err
	})
	for i, key := range all {
		if name, exists := spelling[strings.ToLower(key.References.Table)]; exists {
			all[i].References.Table = name
		}
	}
	return all, err
}

func (c *connection) foreignKeys(table string) (keys []catalog.FlatKey, err error) {
	err = c.each("PRAGMA foreign_key_list("+syntax.Literal(table)+")", func(row *sqlite3.Stmt) {
		if row.ColumnInt(1) == 0 {
			keys = append(keys, catalog.FlatKey{Schema: mainSchema, Table: table, References: catalog.Reference{Schema: mainSchema, Table: row.ColumnText(2)}})
		}
		key := &keys[len(keys)-1]
		if key.Columns = append(key.Columns, row.ColumnText(3)); row.ColumnType(4) != sqlite3.NULL {
			key.References.Columns = append(key.References.Columns, row.ColumnText(4))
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
		keys[i].Unique = slices.ContainsFunc(indexes, func(index indexInfo) bool {
			return index.Unique && !index.partial && len(index.Columns) > 0 &&
				!slices.ContainsFunc(index.Columns, func(column string) bool { return !slices.Contains(key.Columns, column) })
		})
		if key.References.Columns == nil { // REFERENCES t means its primary key
			parent, _ := c.columns(key.References.Table) // it may not exist
			keys[i].References.Columns = primaryKey(parent)
		}
	}
	slices.Reverse(keys) // into the order of their declaration
	return keys, err
}

func (db *database) Parts(ctx context.Context, _ string) (parts []catalog.Part, err error) {
	add := func(table, kind, name, declared string) {
		parts = append(parts, catalog.Part{Schema: mainSchema, Table: table, Kind: kind, Name: name, Type: declared})
	}
	if err := db.eachTable(ctx, func(c *connection, table string) error {
		columns, err := c.columns(table)
		for _, column := range columns {
			if !column.hidden {
				add(table, catalog.KindColumn, column.Name, column.Type)
			}
		}
		return err
	}); err != nil {
		return nil, err
	}
	err = db.use(ctx, func(c *connection) error {
		return c.each(`SELECT tbl_name, type, name, sql FROM sqlite_schema
			WHERE type = 'index' AND sql IS NOT NULL OR type = 'table' AND sql LIKE '%constraint%'`, func(row *sqlite3.Stmt) {
			if row.ColumnText(1) == "index" {
				add(row.ColumnText(0), catalog.KindIndex, row.ColumnText(2), "")
			}
			for _, name := range parseTable(row.ColumnText(3)).constraints {
				add(row.ColumnText(0), catalog.KindConstraint, name, "")
			}
		})
	})
	return parts, err
}
