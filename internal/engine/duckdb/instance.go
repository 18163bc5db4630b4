//go:build !noduckdb

package duckdb

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the host may have no zone files

	// The database/sql driver on top of these bindings holds a whole result in
	// memory, and passes the numbers in JSON through a float.
	capi "github.com/duckdb/duckdb-go-bindings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/engine/worker"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// database lives in a worker process, and serves one call at a time. It heeds
// no context, because the process is killed when a call is to end.
type database struct {
	config worker.Config
	// reach is what the views and statements of a [Scratch] may open. The judge lets no query name it.
	reach Reach
	// handle is the open file, or zero. Its lock keeps writers out until it is closed.
	handle      capi.Database
	zone        *time.Location     // the session's
	knownMacros *[]catalog.Routine // nil until they are read from the open file

	// snapshot is the whole catalog at snapshotVersion. It serves neither the
	// judge nor the policy.
	snapshot        *catalog.Snapshot
	snapshotVersion string
}

// remote reports whether the database is MotherDuck's.
func (db *database) remote() bool { return isMotherDuck(db.config.URL) }

func (db *database) Close() error {
	capi.Close(&db.handle) // which zeroes it
	db.knownMacros = nil
	return nil
}

// connect opens the database if it is closed.
func (db *database) connect() (c connection, err error) {
	if db.handle.Ptr == nil {
		if err := db.start(); err != nil {
			return c, err
		}
	}
	if capi.Connect(db.handle, &c.handle) != capi.StateSuccess {
		return c, fault.NoConnection("DuckDB gave no connection", "Try again.")
	}
	return c, nil
}

// target returns what DuckDB is told to open, and with which options. Of the
// URL's options it takes only those that cannot weaken the session.
func (db *database) target() (name string, options map[string]string) {
	u := db.config.URL
	// DuckDB's own limit leaves a fifth for the allocations that it does not count.
	ownLimit := strconv.Itoa(db.config.MaxMemoryMB*4/5) + "MiB"
	name, options = cmp.Or(u.Path, worker.InMemory), map[string]string{
		"temp_directory":           "", // no spilling
		"memory_limit":             cmp.Or(memoryLimit(u), ownLimit),
		"allow_persistent_secrets": "false", "allow_community_extensions": "false",
	}
	for _, option := range []string{"threads", "default_collation"} {
		if setting := u.Option(option); setting != "" {
			options[option] = setting
		}
	}
	if name != worker.InMemory {
		options["access_mode"] = "read_only"
	}
	if !db.remote() { // MotherDuck is an extension, which DuckDB fetches on opening
		options["autoinstall_known_extensions"], options["autoload_known_extensions"] = "false", "false"
	} else if token := u.Option("motherduck_token"); token != "" {
		name += "?motherduck_token=" + url.QueryEscape(token)
	}
	return name, options
}

// lockdown returns the statements that shut an instance off from all but its
// database and the allowed folders.
func (db *database) lockdown() []string {
	folders := slices.Concat(db.config.AllowPaths, db.reach.Folders)
	statements := []string{
		"SET GLOBAL Calendar = 'gregorian'",
		"SET GLOBAL autoinstall_known_extensions = false", "SET GLOBAL autoload_known_extensions = false",
		"SET GLOBAL http_proxy = ''", // DuckDB copies it from the environment, password included
		"SET GLOBAL allowed_directories = " + List(folders),
		"SET GLOBAL allowed_paths = " + List(db.reach.Files),
		"SET GLOBAL enable_external_access = false",
	}
	if len(folders)+len(db.reach.Files) == 0 && !db.remote() {
		// Otherwise the database's own file and log stay open to read_blob and COPY.
		statements = append(statements, "SET GLOBAL disabled_filesystems = 'LocalFileSystem'")
	}
	return append(statements, "SET GLOBAL lock_configuration = true")
}

func (db *database) start() error {
	var config capi.Config
	if capi.CreateConfig(&config) != capi.StateSuccess {
		return fault.New(fault.DB, "DuckDB could not be configured")
	}
	defer capi.DestroyConfig(&config)
	name, options := db.target()
	for option, setting := range options {
		if capi.SetConfig(config, option, setting) != capi.StateSuccess {
			return engine.BadURL("DuckDB does not take the value of " + option)
		}
	}
	var complaint string
	if capi.OpenExt(name, &db.handle, config, &complaint) != capi.StateSuccess {
		return db.openFailure(complaint)
	}
	if err := db.prepare(); err != nil {
		_ = db.Close()
		return err
	}
	return nil
}

// prepare sets the time zone of an instance that has just been opened, and locks it down.
func (db *database) prepare() error {
	c, err := db.connect()
	if err != nil {
		return err
	}
	defer c.close()
	db.zone, err = value.Zone(db.config.TimeZone)
	name := engine.When(strings.Contains(db.config.TimeZone, ":"), "GMT") + db.config.TimeZone // as in GMT+08:00
	if err != nil || c.exec("SET GLOBAL TimeZone = "+syntax.Literal(name)) != nil {
		return fault.NoConnection("DuckDB does not take the time zone",
			"Use a name such as Asia/Kolkata, or an offset such as +08:00.")
	}
	if c.exec(strings.Join(db.lockdown(), ";")) != nil {
		return fault.NoConnection(
			"DuckDB's access to files could not be restricted",
			"Check the folders in allow_paths.",
		)
	}
	return nil
}

// openFailure rewords DuckDB's complaint, which holds the path.
func (db *database) openFailure(complaint string) error {
	says := func(text string) bool { return strings.Contains(complaint, text) }
	switch {
	case db.remote():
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
