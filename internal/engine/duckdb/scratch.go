//go:build !noduckdb

package duckdb

import (
	"context"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/engine/worker"
	"readgate/internal/guard"
)

// Reach lists all of the disk that a [Scratch] can open.
type Reach struct{ Folders, Files []string }

// Scratch is a database in memory, for an engine that fills it with views of
// files. It belongs in a worker process. Close empties it.
type Scratch struct{ *database }

// NewScratch returns an empty database.
func NewScratch(config worker.Config, reach Reach) Scratch {
	config.URL.Path, config.File, config.AllowPaths = worker.InMemory, "", nil
	// This lets the policy treat a view of a Parquet file as a table. The judge still
	// refuses the function in a query, as there are no allow_paths.
	config.AllowFunctions = append([]string{"read_parquet"}, config.AllowFunctions...)
	return Scratch{&database{config: config, reach: reach}}
}

// Exec runs statements that are readgate's own, unjudged.
func (s Scratch) Exec(sql string) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.close()
	return c.exec(sql)
}

// Select runs a query that is readgate's own, unjudged.
func (s Scratch) Select(ctx context.Context, sql string, sink engine.Sink) error {
	return s.execute(ctx, request{sql: sql, sink: sink})
}

// TablesIn returns the last part of each table's name in a statement, in lower case.
func (s Scratch) TablesIn(ctx context.Context, statement guard.Statement) (names []string) {
	parsed, err := s.parse(ctx, innerQuery(statement.Text, statement.Tokens))
	if err != nil { // a PRAGMA has no tree
		return nil
	}
	for _, table := range parsed.tables {
		if !table.cte {
			names = append(names, strings.ToLower(table.path[len(table.path)-1]))
		}
	}
	return names
}

// List writes texts as a list in SQL.
func List(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = syntax.Literal(text)
	}
	return "[" + strings.Join(literals, ", ") + "]"
}

// IsOpen reports whether the database still holds what was put into it. A fatal error empties it.
func (s Scratch) IsOpen() bool { return s.handle.Ptr != nil }
