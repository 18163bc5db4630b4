package mongodb

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/engine"
)

// everyDatabase, in mongo.databases, opens all but the server's own.
const everyDatabase = "*"

// in returns the same connection, for another database or, without a name, its own.
func (db *database) in(name string) *database {
	if name == "" {
		return db
	}
	return &database{db.cluster, name}
}

func isDatabaseName(name string) bool {
	return name != "" && len(name) < 64 && !strings.ContainsAny(name, "/\\. \"$\x00")
}

func isSystemDatabase(name string) bool {
	return oneOf(strings.ToLower(name), "admin", "config", "local")
}

func (c *cluster) Serves(name string) bool {
	further := c.settings.Databases
	return isDatabaseName(name) && name != everyDatabase &&
		(name == c.home || oneOf(name, further...) || oneOf(everyDatabase, further...) && !isSystemDatabase(name))
}

// onServer lists the databases that the account may use. It fails with a
// complaint on a server that will not tell.
func (db *database) onServer(ctx context.Context, sized bool) ([]engine.Database, error) {
	reply, err := ask[struct {
		Databases []struct {
			Name      string
			SizeBytes *int64 `bson:"sizeOnDisk"`
			Empty     *bool
		}
	}](ctx, db.in("admin"), doc("listDatabases", 1, "nameOnly", !sized, "authorizedDatabases", true))
	databases := make([]engine.Database, len(reply.Databases))
	for i, found := range reply.Databases {
		databases[i] = engine.Database(found)
	}
	return databases, err
}

func nameOfDatabase(d engine.Database) string { return d.Name }

func (db *database) Databases(ctx context.Context) ([]string, error) {
	all, err := db.onServer(ctx, false)
	if isComplaint(err) {
		return []string{db.home}, nil
	}
	return slices.DeleteFunc(engine.Pluck(all, nameOfDatabase), isSystemDatabase), err
}

func (db *database) Served(ctx context.Context) ([]engine.Database, error) {
	all, err := db.onServer(ctx, true)
	return db.servedAmong(all), unlessComplaint(err)
}

// schemas returns the names of the served databases, the connection's own first.
func (db *database) schemas(ctx context.Context) (_ []string, err error) {
	var all []engine.Database
	if oneOf(everyDatabase, db.settings.Databases...) {
		all, err = db.onServer(ctx, false)
	}
	return engine.Pluck(db.servedAmong(all), nameOfDatabase), unlessComplaint(err)
}

// servedAmong keeps those that the config names even if the server lacks them, as
// it does a database without collections.
func (db *database) servedAmong(all []engine.Database) (served []engine.Database) {
	known, seen := map[string]engine.Database{}, map[string]bool{}
	for _, found := range all {
		known[found.Name] = found
	}
	for _, name := range slices.Concat([]string{db.home}, db.settings.Databases, engine.Pluck(all, nameOfDatabase)) {
		if entry := known[name]; db.Serves(name) && !seen[name] {
			entry.Name, seen[name] = name, true
			served = append(served, entry)
		}
	}
	return served
}
