package oracle

import (
	"context"
	"database/sql/driver"
	"embed"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/value"
)

const (
	// dictionaryPrefetch brings the columns of thousands of tables in a few round trips.
	dictionaryPrefetch = 30_000
	// maxListed stays under the 1,000 items that IN takes.
	maxListed = 512
)

// selectOn runs one of this package's own queries, and fills the fields of T from
// its columns in order, whatever their names.
func selectOn[T any](ctx context.Context, c *connection, sql string, args ...any) ([]T, error) {
	return engine.Collect[T](func(sink engine.Sink) error {
		return c.query(ctx, sql, args, dictionaryPrefetch, func(rows driver.Rows) error {
			fields := make([]engine.Column, len(rows.Columns()))
			for i := 0; i < len(fields) && reflect.TypeFor[T]().Kind() == reflect.Struct; i++ {
				fields[i].Name = reflect.TypeFor[T]().Field(i).Name
			}
			sink.Columns(fields)
			row := make([]value.Value, len(fields))
			return c.each(ctx, rows, func(cells []driver.Value) error {
				for i, cell := range cells {
					row[i] = value.Null
					if cell != nil {
						row[i] = value.Text(fmt.Sprint(cell))
					}
				}
				c.wire.Reset()
				return sink.Row(row)
			})
		})
	})
}

//go:embed sql
var sqlFiles embed.FS

var (
	commentLine = regexp.MustCompile(`(?m)^--.*\n`)
	scopeMark   = regexp.MustCompile(`\{scope \S+ \S+\}`)
)

// sqlFile drops a file's comments, since the driver looks for SELECT at the start.
// It puts in the files that it names as {listed} or {filtered}.
func sqlFile(name string) string {
	text, _ := sqlFiles.ReadFile("sql/" + name + ".sql") // it is embedded
	sql := commentLine.ReplaceAllString(string(text), "")
	for _, part := range []string{"listed", "filtered"} {
		if mark := "{" + part + "}"; strings.Contains(sql, mark) {
			sql = strings.ReplaceAll(sql, mark, sqlFile(part))
		}
	}
	return sql
}

// queryFile runs a file of the folder sql. A mark {scope OWNER NAME} there tests
// those two columns for the table, or with the zero ID for any table of a user.
func queryFile[T any](ctx context.Context, db *database, name string, table catalog.ID) ([]T, error) {
	var args []any
	sql := scopeMark.ReplaceAllStringFunc(sqlFile(name), func(mark string) string {
		columns := strings.Fields(strings.Trim(mark, "{}"))[1:]
		if table == (catalog.ID{}) {
			return columns[0] + " IN ({user_schemas})"
		}
		args = append(args, table.Schema, table.Name)
		return fmt.Sprintf("%s = :%d AND %s = :%d", columns[0], len(args)-1, columns[1], len(args))
	})
	sql = strings.NewReplacer("{user_schemas}", userSchemas, "{column_type}", columnType).Replace(sql)
	return query[T](ctx, db, sql, args...)
}

func query[T any](ctx context.Context, db *database, sql string, args ...any) (items []T, err error) {
	err = db.use(ctx, func(c *connection) (err error) {
		items, err = selectOn[T](ctx, c, sql, args...)
		return err
	})
	return items, err
}

// queryIn binds names in the place of each ? in sql. The list is padded to a
// power of two, so that the server has few forms of the statement to parse.
func queryIn[T any](ctx context.Context, db *database, sql string, names []string) (items []T, err error) {
	for chunk := range slices.Chunk(names, maxListed) {
		var args []any
		bound := sql
		for strings.Contains(bound, "?") {
			var places []string
			for i := 0; i < max(len(chunk), 8) || i&(i-1) != 0; i++ {
				args = append(args, chunk[min(i, len(chunk)-1)])
				places = append(places, ":"+strconv.Itoa(len(args)))
			}
			bound = strings.Replace(bound, "?", strings.Join(places, ", "), 1)
		}
		found, err := query[T](ctx, db, bound, args...)
		if err != nil {
			return nil, err
		}
		items = append(items, found...)
	}
	return items, nil
}

// runs splits items wherever the key changes.
func runs[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	start := 0
	for i := range items {
		if i+1 == len(items) || key(items[i+1]) != key(items[i]) {
			groups, start = append(groups, items[start:i+1]), i+1
		}
	}
	return groups
}
