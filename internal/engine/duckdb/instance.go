//go:build !noduckdb

package duckdb

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	// The database/sql driver on top of these bindings holds a whole result in
	// memory, and passes the numbers in JSON through a float.
	capi "github.com/duckdb/duckdb-go-bindings"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

const (
	omitted  = false
	inMemory = ":memory:"
	// idleTime leaves a moment to close the file, so that it is free two seconds
	// after the last call.
	idleTime           = 1500 * time.Millisecond
	defaultMemoryLimit = "2GB"
)

type database struct {
	settings engine.Settings
	path     string
	remote   bool // MotherDuck
	// slots counts statements until they end, even if their caller has left.
	slots chan struct{}

	mu      sync.Mutex
	current *instance
	idle    *time.Timer
}

// instance is the open file. Its lock keeps writers out until it is closed.
type instance struct {
	handle capi.Database
	file   fs.FileInfo // nil unless it is a file
	users  int         // counts the database itself while this is its current one
	macros atomic.Pointer[[]macro]
}

func open(settings engine.Settings) (engine.DB, error) {
	if settings.URL.Host != "" {
		return nil, engine.BadURL("a DuckDB URL has three slashes before a relative path, and four before an absolute one")
	}
	path := cmp.Or(settings.URL.Path, inMemory)
	scheme, _, _ := strings.Cut(strings.ToLower(path), ":")
	return &database{
		settings: settings, path: path, remote: scheme == "md" || scheme == "motherduck",
		slots: make(chan struct{}, max(1, settings.MaxConnections)),
	}, nil
}

func (db *database) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.retire()
	return nil
}

// acquire returns an instance of the file that is now at the path.
func (db *database) acquire() (*instance, error) {
	file, err := db.stat()
	if err != nil {
		return nil, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.current != nil && file != nil && !os.SameFile(db.current.file, file) {
		db.retire()
	}
	if db.current == nil {
		handle, err := db.start()
		if err != nil {
			return nil, err
		}
		db.current = &instance{handle: handle, file: file, users: 1}
	}
	db.current.users++
	return db.current, nil
}

// release ends a use of an instance. A broken one is not used again.
func (db *database) release(used *instance, broken bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	used.drop()
	switch {
	case used != db.current:
	case broken:
		db.retire()
	case used.file == nil: // no writer is kept waiting
	case db.idle == nil:
		db.idle = time.AfterFunc(idleTime, db.retireIfIdle)
	default:
		db.idle.Reset(idleTime)
	}
}

func (db *database) retireIfIdle() {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.current != nil && db.current.users == 1 {
		db.retire()
	}
}

// retire and drop need db.mu.
func (db *database) retire() {
	if db.current != nil {
		db.current.drop()
		db.current = nil
	}
}

func (i *instance) drop() {
	if i.users--; i.users == 0 {
		capi.Close(&i.handle)
	}
}

func (db *database) stat() (fs.FileInfo, error) {
	if db.path == inMemory || db.remote {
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

// target returns what DuckDB is told to open, and with which options. Of the
// URL's options it takes only those that cannot weaken the session.
func (db *database) target() (name string, options map[string]string) {
	u := db.settings.URL
	name, options = db.path, map[string]string{
		"temp_directory":           "", // no spilling
		"memory_limit":             cmp.Or(u.Option("memory_limit", "max_memory"), defaultMemoryLimit),
		"allow_persistent_secrets": "false", "allow_community_extensions": "false",
	}
	if threads := u.Option("threads"); threads != "" {
		options["threads"] = threads
	}
	if db.path != inMemory {
		options["access_mode"] = "read_only"
	}
	if !db.remote { // MotherDuck is an extension, which DuckDB fetches on opening
		options["autoinstall_known_extensions"], options["autoload_known_extensions"] = "false", "false"
	} else if token := u.Option("motherduck_token"); token != "" {
		name += "?motherduck_token=" + url.QueryEscape(token)
	}
	return name, options
}

// lockdown returns the statements that shut an instance off from all but its
// database and the allowed folders.
func (db *database) lockdown() []string {
	var folders []string
	for _, folder := range db.settings.AllowPaths {
		folders = append(folders, syntax.Literal(folder))
	}
	statements := []string{
		"SET GLOBAL TimeZone = 'UTC'", "SET GLOBAL Calendar = 'gregorian'",
		"SET GLOBAL autoinstall_known_extensions = false", "SET GLOBAL autoload_known_extensions = false",
		"SET GLOBAL http_proxy = ''", // DuckDB copies it from the environment, password included
		"SET GLOBAL allowed_directories = [" + strings.Join(folders, ", ") + "]",
		"SET GLOBAL enable_external_access = false",
	}
	if len(folders) == 0 && !db.remote {
		// Otherwise the database's own file and log stay open to read_blob and COPY.
		statements = append(statements, "SET GLOBAL disabled_filesystems = 'LocalFileSystem'")
	}
	return append(statements, "SET GLOBAL lock_configuration = true")
}

func (db *database) start() (handle capi.Database, err error) {
	var config capi.Config
	if capi.CreateConfig(&config) != capi.StateSuccess {
		return handle, errors.New("DuckDB could not be configured")
	}
	defer capi.DestroyConfig(&config)
	name, options := db.target()
	for option, setting := range options {
		if capi.SetConfig(config, option, setting) != capi.StateSuccess {
			return handle, engine.BadURL("DuckDB does not take the value of " + option)
		}
	}
	var complaint string
	if capi.OpenExt(name, &handle, config, &complaint) != capi.StateSuccess {
		return handle, db.openFailure(complaint)
	}
	c, err := connect(handle)
	if err == nil {
		err = c.exec(strings.Join(db.lockdown(), ";"))
		c.close()
	}
	if err != nil {
		capi.Close(&handle)
		return handle, fault.NoConnection("DuckDB's access to files could not be restricted", "Check the folders in allow_paths.")
	}
	return handle, nil
}

// openFailure rewords DuckDB's complaint, which holds the path.
func (db *database) openFailure(complaint string) error {
	says := func(text string) bool { return strings.Contains(complaint, text) }
	switch {
	case db.remote:
		return fault.NoConnection("MotherDuck could not be opened", "Check the database's name, motherduck_token and the network.")
	case says("Could not set lock"), says("another process"):
		return fault.NoConnection("the database file is locked by a program that has it open for writing",
			"Try again when that program has closed the file, or point this connection at a copy.")
	case says("version number"), says("storage version"):
		return fault.NoConnection("the file is in a storage format that DuckDB "+capi.LibraryVersion()+" does not read", "Export it with the DuckDB that wrote it, and import it anew.")
	case says("not a valid DuckDB"), says("ncrypt"), says("xtension"):
		return fault.NoConnection("the file is not a DuckDB database, or it is encrypted", "Check the path, and the dialect of this connection.")
	}
	return fault.NoConnection("the database file cannot be opened", "Check its permissions, and that DuckDB itself opens it.")
}
