package tools

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/access"
	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/explore"
	"readgate/internal/gate"
	"readgate/internal/result"
	"readgate/internal/warn"
)

// The tools that read structure. They are free of the rate limit.

func listConnections() tool {
	return tool{
		name: "list_connections", title: "List connections",
		description: "List the databases with their dialect and last known status.",
		parameters:  []parameter{offset},
		local: func(g *gate.Gate, caller gate.Caller, args arguments) ([]byte, error) {
			connections := g.Connections(caller)
			if len(connections) == 0 {
				return nil, access.ErrNothingConfigured
			}
			budget := config.DefaultResultBytes
			for i, c := range connections {
				budget = min(budget, c.ResultBytes)
				connections[i].Description = result.Clip(c.Description, 500)
			}
			return result.List(budget, args.of(offset).number, connections)
		},
	}
}

// listing makes the handler of a tool whose reply is a list, in pages.
func listing[T any](items func(context.Context, *gate.Session, arguments) ([]T, error)) handler {
	return func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
		all, err := items(ctx, s, args)
		if err != nil {
			return nil, err
		}
		return result.List(s.Limits().ResultBytes, args.of(offset).number, all)
	}
}

func listDatabases() tool {
	return tool{
		name: "list_databases", title: "List databases",
		description: "List the databases on the server that the account may use.",
		parameters:  []parameter{connection, offset},
		handle: listing(func(ctx context.Context, s *gate.Session, _ arguments) ([]string, error) {
			return s.Databases(ctx)
		}),
	}
}

func listServedDatabases() tool {
	return tool{
		name: "list_databases", title: "List databases",
		description: "MongoDB: the databases that the argument database may name.",
		parameters:  []parameter{connection, offset},
		handle: listing(func(ctx context.Context, s *gate.Session, _ arguments) ([]engine.Database, error) {
			return s.Served(ctx)
		}),
	}
}

func listSchemas() tool {
	return tool{
		name: "list_schemas", title: "List schemas",
		description: "List the schemas of a connection.",
		parameters:  []parameter{connection, offset},
		handle: listing(func(ctx context.Context, s *gate.Session, _ arguments) ([]string, error) {
			names, err := s.Names(ctx)
			if err != nil {
				return nil, err
			}
			return names.Schemas, nil
		}),
	}
}

func listTables() tool {
	return tool{
		name: "list_tables", title: "List tables",
		description: "List tables and views with row estimates and comments, " +
			"in the default schema unless one is given.",
		parameters: []parameter{connection, schema, pattern.about("Part of a name; * is a wildcard"), offset},
		handle: listing(func(ctx context.Context, s *gate.Session, args arguments) ([]explore.Summary, error) {
			return explore.Tables(ctx, s, args.of(schema).text, args.of(pattern).text)
		}),
	}
}

func describe(ctx context.Context, s *gate.Session, args arguments) (explore.Description, error) {
	found, keys, err := s.Table(ctx, args.of(schema).text, args.of(table).text)
	if err != nil {
		return explore.Description{}, err
	}
	description := explore.Describe(found, keys)
	warn.Table(s, found)
	description.Warnings = s.Warnings()
	return description, nil
}

func describeTable() tool {
	return tool{
		name: "describe_table", title: "Describe a table",
		description: "Columns, keys in both directions, constraints and indexes of a table. " +
			"MongoDB: fields inferred from a sample.",
		parameters: []parameter{connection, oneTable, schema, offset},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			description, err := describe(ctx, s, args)
			if err != nil {
				return nil, err
			}
			return fitDescription(description, s.Limits().ResultBytes, args.of(offset).number)
		},
	}
}

// fitDescription counts the offset through the lists, one after another.
func fitDescription(all explore.Description, budget, offset int) ([]byte, error) {
	all.Comment, all.Note = result.Clip(all.Comment, budget/4), result.Clip(all.Note, budget/4)
	total := len(all.Columns) + len(all.Fields) + len(all.ForeignKeys) + len(all.Indexes) +
		len(all.Uniques) + len(all.Checks) + len(all.ReferencedBy)
	return result.Fit(budget, offset, total, func(from, to int, more result.More) any {
		page := all
		page.Columns = within(all.Columns, &from, &to)
		page.Fields = within(all.Fields, &from, &to)
		page.ForeignKeys = within(all.ForeignKeys, &from, &to)
		page.Indexes = within(all.Indexes, &from, &to)
		page.Uniques = within(all.Uniques, &from, &to)
		page.Checks = within(all.Checks, &from, &to)
		page.ReferencedBy = within(all.ReferencedBy, &from, &to)
		return struct {
			explore.Description
			result.More
		}{page, more}
	})
}

// within returns the items between the bounds, and moves the bounds past the list.
func within[T any](items []T, from, to *int) []T {
	clamp := func(i int) int { return max(0, min(i, len(items))) }
	page := items[clamp(*from):clamp(*to)]
	*from, *to = *from-len(items), *to-len(items)
	return page
}

func getIndexes() tool {
	return tool{
		name: "get_indexes", title: "List indexes",
		description: "The indexes of a table: columns, order, uniqueness, method and predicate.",
		parameters:  []parameter{connection, oneTable, schema, offset},
		handle: listing(func(ctx context.Context, s *gate.Session, args arguments) ([]explore.Index, error) {
			description, err := describe(ctx, s, args)
			return description.Indexes, err
		}),
	}
}

func getTableDDL() tool {
	return tool{
		name: "get_table_ddl", title: "Table DDL",
		description: "The CREATE statement of a table or view, with its indexes and comments.",
		parameters:  []parameter{connection, oneTable, schema, offset},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			found, _, err := s.Table(ctx, args.of(schema).text, args.of(table).text)
			if err != nil {
				return nil, err
			}
			ddl, err := s.DDL(ctx, found.Summary)
			if err != nil {
				return nil, err
			}
			return fitDDL(ddl, s.Limits().ResultBytes, args.of(offset).number)
		},
	}
}

// fitDDL counts the offset in pieces of at most a line.
func fitDDL(ddl string, budget, offset int) ([]byte, error) {
	var pieces []string
	for line := range strings.Lines(ddl) {
		for piece := range slices.Chunk([]rune(line), 120) {
			pieces = append(pieces, string(piece))
		}
	}
	return result.Fit(budget, offset, len(pieces), func(from, to int, more result.More) any {
		return struct {
			DDL string `json:"ddl"`
			result.More
		}{strings.Join(pieces[from:to], ""), more}
	})
}
