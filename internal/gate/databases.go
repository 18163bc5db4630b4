package gate

import (
	"context"
	"slices"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/fault"
)

// checkDatabase words the refusal of a database. The engine serves no other either way.
func (s *Session) checkDatabase() *fault.Error {
	cluster, isCluster := s.db.(engine.Cluster)
	switch name := s.call.Database; {
	case name == "":
	case !isCluster:
		return fault.New(fault.InvalidInput, "this connection takes no database").
			WithHint("Leave it out. Use schema, or qualify names in the query.")
	case !cluster.Serves(name) || s.grant.Rules.HidesSchema(name):
		return fault.New(fault.DatabaseNotAllowed, "%s", connstr.Conceal(name)).
			WithHint("Use one that list_databases shows. The operator can open others in mongo.databases.")
	}
	return nil
}

// Served lists the databases that a call may name or, where it can name none,
// those on the server.
func (s *Session) Served(ctx context.Context) (served []engine.Database, err error) {
	if cluster, isCluster := s.db.(engine.Cluster); isCluster {
		served, err = cluster.Served(ctx)
		return slices.DeleteFunc(served, func(d engine.Database) bool { return s.grant.Rules.HidesSchema(d.Name) }), err
	}
	names, err := s.Databases(ctx)
	for _, name := range names {
		served = append(served, engine.Database{Name: name})
	}
	return served, err
}
