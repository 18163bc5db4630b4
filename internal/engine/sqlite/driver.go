// Package sqlite serves SQLite files.
package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	sqlregexp "github.com/ncruces/go-sqlite3/ext/regexp"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// Driver opens SQLite files.
var Driver = engine.Driver{
	Name:       "sqlite",
	Schemes:    []string{"sqlite", "sqlite3"},
	Extensions: []string{".db", ".sqlite", ".sqlite3"},
	Language:   engine.SQL{Dialect: syntax, Display: standard},
	Open:       open,
}

var (
	syntax = &sqlscan.Dialect{
		Backticks: true, Brackets: true, LooseQuotes: true, WordPart: "$",
		Special:     special,
		Placeholder: func(int, sqlscan.Arg) string { return "?" },
	}
	// standard quotes names for people. Our own statements use syntax, whose
	// backticks SQLite never mistakes for a string.
	standard = &sqlscan.Dialect{}

	tclVariable = regexp.MustCompile(`^[$@:#](?:[\w$:]|[^\x00-\x7f])+\(`)
)

// special skips a byte order mark as SQLite does. It refuses $name(…), a Tcl
// variable, inside which SQLite sees neither quotes nor comments.
func special(text string, at int) (sqlscan.Kind, int, error) {
	const mark = "\uFEFF"
	switch c := text[at]; {
	case c == mark[0] && len(text) >= at+len(mark) && text[at:at+len(mark)] == mark:
		return sqlscan.Space, len(mark), nil
	case (c == '$' || c == '@' || c == '#' || c == ':') && (at == 0 || text[at-1] != ':' && text[at-1] != '$') && tclVariable.MatchString(text[at:]):
		return sqlscan.None, 0, errors.New("parse_error: a bracket follows a parameter's name, or :: is used as a cast")
	}
	return sqlscan.None, 0, nil
}

const (
	inMemory      = ":memory:"
	maxValueBytes = 100 << 20
	// maxCompoundTerms is what fits the 64 KiB stack of this build of SQLite.
	maxCompoundTerms = 200
	// lockWait is how long a read waits for another process's write.
	lockWait = 5 * time.Second
)

type database struct {
	path      string
	immutable bool
	pool      *engine.Pool[*connection]
}

type connection struct {
	*sqlite3.Conn
	file fs.FileInfo // nil in memory
	// refusal is why the authorizer last said no.
	refusal error
}

func open(settings engine.Settings) (engine.DB, error) {
	if settings.URL.Host != "" {
		return nil, engine.BadURL("a SQLite URL has three slashes before a relative path, and four before an absolute one")
	}
	db := &database{path: settings.URL.Path}
	if db.path == "" {
		db.path = inMemory
	}
	db.immutable = settings.URL.Option("immutable") == "1" || settings.URL.Option("immutable") == "true"
	var err error
	db.pool, err = engine.NewPool(engine.PoolConfig[*connection]{
		Size: settings.MaxConnections, Connect: db.connect, Disconnect: func(c *connection) { _ = c.Close() },
	})
	return db, err
}

func (db *database) Close() error { return db.pool.Close() }

func (db *database) stat() (fs.FileInfo, error) {
	if db.path == inMemory {
		return nil, nil
	}
	info, err := os.Stat(db.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.NoConnection("the database file does not exist", "Check the path in the connection's URL; readgate never creates a file.")
	case err != nil || !info.Mode().IsRegular():
		return nil, fault.NoConnection("the database's path is not a file that can be read", "Check the path and its permissions.")
	}
	return info, nil
}

func (db *database) connect(context.Context) (*connection, error) {
	c, err := db.openReadOnly()
	if err != nil {
		return nil, err
	}
	if err := c.SetAuthorizer(c.authorize); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// openReadOnly is the session's own protection, without the judge's.
func (db *database) openReadOnly() (*connection, error) {
	info, err := db.stat()
	if err != nil {
		return nil, err
	}
	name := "file:" + (&url.URL{Path: filepath.ToSlash(db.path)}).EscapedPath() + "?mode=ro"
	if db.immutable {
		name += "&immutable=1"
	}
	conn, err := sqlite3.OpenFlags(name, sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return nil, translate(err)
	}
	// VACUUM INTO writes a file even from a read-only connection, by attaching it.
	conn.Limit(sqlite3.LIMIT_ATTACHED, 0)
	conn.Limit(sqlite3.LIMIT_LENGTH, maxValueBytes)
	conn.Limit(sqlite3.LIMIT_COMPOUND_SELECT, maxCompoundTerms)
	errs := []error{fts5.Register(conn), rtree.Register(conn), sqlregexp.Register(conn), conn.BusyTimeout(lockWait), conn.Exec("PRAGMA query_only = 1")}
	// Users' views and queries rely on "text" being a string where no column has that name.
	for _, option := range []sqlite3.DBConfig{sqlite3.DBCONFIG_DEFENSIVE, sqlite3.DBCONFIG_DQS_DML, sqlite3.DBCONFIG_DQS_DDL} {
		_, err := conn.Config(option, true)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		_ = conn.Close()
		return nil, translate(err)
	}
	return &connection{Conn: conn, file: info}, nil
}

// use lends work a connection to the file that is now at the path, which may
// have been replaced since the last call.
func (db *database) use(ctx context.Context, work func(*connection) error) error {
	info, err := db.stat()
	for replaced := err == nil; replaced; {
		replaced = false
		err = db.pool.Use(ctx, func(c *connection) (bool, error) {
			if c.file != nil && !os.SameFile(c.file, info) {
				var err error
				info, err = db.stat()
				replaced = err == nil
				return false, err
			}
			c.refusal = nil
			c.SetInterrupt(ctx)
			defer c.SetInterrupt(context.Background())
			err := work(c)
			if err != nil && c.refusal != nil {
				err = c.refusal
			}
			return c.GetAutocommit() && !errors.Is(err, sqlite3.NOMEM), translate(err)
		})
	}
	return err
}
