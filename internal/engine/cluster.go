package engine

import "context"

// Cluster is a [DB] on which the config can open further databases. Its catalog
// shows each as a schema, and [Input.Database] picks one for a read.
type Cluster interface {
	// Serves reports whether the config opens the database.
	Serves(database string) bool
	// Served lists those that it opens.
	Served(ctx context.Context) ([]Database, error)
}

// Database is an entry of list_databases.
type Database struct {
	Name      string `json:"name"`
	SizeBytes *int64 `json:"size_bytes,omitempty"`
	Empty     *bool  `json:"empty,omitempty"`
}

// NamesNoDatabase reports whether nothing says which database of a cluster is meant.
func (s Settings) NamesNoDatabase() bool {
	return s.URL.Path == "" && s.DefaultSchema == "" && len(s.Databases) == 0
}
