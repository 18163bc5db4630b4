package tools

import (
	"context"

	"readgate/internal/explore"
	"readgate/internal/gate"
	"readgate/internal/result"
)

// The tools that lead from a question to its tables and values.

var (
	tables = parameter{name: "tables", kind: "array"}
	// storedText may be a protected value, so the audit log treats it as a literal.
	storedText  = parameter{name: "text", kind: "string", required: true}
	searchWords = pattern.about("A word, or the whole question").needed()
)

func databaseOverview() tool {
	return tool{
		name: "database_overview", title: "Overview",
		description: "Every table with its columns and keys, and the owner's notes. Start here. " +
			"With tables, just those in full.",
		parameters: []parameter{connection, schema, tables},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			budget := s.Limits().ResultBytes
			overview, err := explore.ReadOverview(ctx, s, args.of(schema).text, args.of(tables).names, budget)
			if err != nil {
				return nil, err
			}
			return result.Fit(budget, 0, 1, func(int, int, result.More) any { return overview })
		},
	}
}

func searchSchema() tool {
	return tool{
		name: "search_schema", title: "Search the schema",
		description: "The tables that a question needs, best first, and the names and comments that match.",
		parameters:  []parameter{connection, searchWords, schema},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			all, err := explore.Search(ctx, s, args.of(schema).text, args.of(searchWords).text)
			if err != nil {
				return nil, err
			}
			total := len(all.Tables) + len(all.Matches)
			return result.Fit(s.Limits().ResultBytes, 0, total, func(from, to int, more result.More) any {
				page := all
				page.Tables, page.Matches = within(all.Tables, &from, &to), within(all.Matches, &from, &to)
				page.Truncated = all.Truncated || more.Truncated
				return page
			})
		},
	}
}

func getRelationships() tool {
	goal := parameter{name: "to", kind: "string", description: "A table to join to"}
	type reply struct {
		explore.Links
		result.More
	}
	return tool{
		name: "get_relationships", title: "Relationships",
		description: "Declared and inferred keys of a table, or all. With `to`, the shortest joins as ready SQL, " +
			"and where they repeat rows.",
		parameters: []parameter{connection, table, goal, schema, offset},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			all, err := explore.Relationships(ctx, s, args.of(schema).text, args.of(table).text, args.of(goal).text)
			if err != nil {
				return nil, err
			}
			total := len(all.Relationships) + len(all.Noted) + len(all.Inferred) + len(all.Alternatives)
			return result.Fit(
				s.Limits().ResultBytes,
				args.of(offset).number,
				total,
				func(from, to int, more result.More) any {
					page := all
					page.Relationships = within(all.Relationships, &from, &to)
					page.Noted = within(all.Noted, &from, &to)
					page.Inferred = within(all.Inferred, &from, &to)
					page.Alternatives = within(all.Alternatives, &from, &to)
					return reply{page, more}
				},
			)
		},
	}
}

func findValue() tool {
	return tool{
		name: "find_value", title: "Find a value", readsRows: true,
		description: "Where a name or a code is stored, and how it is spelt. Ignores case and accents.",
		parameters:  []parameter{connection, storedText, tables, schema},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			all, err := explore.FindValue(ctx, s, args.of(storedText).text, args.of(schema).text, args.of(tables).names)
			if err != nil {
				return nil, err
			}
			total := len(all.Skipped) + len(all.Found)
			return result.Fit(s.Limits().ResultBytes, 0, total, func(from, to int, more result.More) any {
				page := all
				page.Skipped, page.Found = within(all.Skipped, &from, &to), within(all.Found, &from, &to)
				page.Truncated = all.Truncated || more.Truncated
				return page
			})
		},
	}
}
