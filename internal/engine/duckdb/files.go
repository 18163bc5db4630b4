//go:build !noduckdb

package duckdb

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/fault"
)

var (
	// fileReaders take a path, or a list of paths, first.
	fileReaders = strings.Fields(`read_csv read_csv_auto sniff_csv read_json read_json_auto read_json_objects
		read_json_objects_auto read_ndjson read_ndjson_auto read_ndjson_objects read_parquet parquet_scan parquet_schema
		parquet_metadata parquet_file_metadata parquet_full_metadata parquet_kv_metadata`)
	// deniedOption fits the readers' options that name more files, or make tables.
	deniedOption = regexp.MustCompile(`path|rejects`)

	dataFile = regexp.MustCompile(`(?i)\.(?:parquet|(?:csv|tsv|json|jsonl|ndjson)(?:\.gz|\.zst)?)$`)
	// fileEnding fits the names that DuckDB has a reader for, schema.csv included.
	fileEnding = regexp.MustCompile(`(?i)\.(?:parquet|csv|tsv|json|jsonl|ndjson|geojsonl?|gz|zst|db|ddb|duckdb)(?:$|\?)`)
)

// errPath quotes no path, since a refusal's reason is logged even where literals are not.
var errPath = refuseFile("the path is not that of a data file in an allowed folder")

func refuseFile(what string) error {
	return fault.New(fault.SQLGuard, "file_not_allowed: %s", what).
		WithHint("Only Parquet, CSV and JSON files in the folders of allow_paths can be read, named by a literal path or glob. The operator sets allow_paths.")
}

// isFile reports whether DuckDB might read a file for this name, as it does
// where the catalog has no such table.
func (db *database) isFile(ctx context.Context, table tableRef) (bool, error) {
	// A CTE excuses no name that DuckDB has a reader for, so nothing rests on our
	// scoping it as DuckDB does.
	if !fileEnding.MatchString(strings.Join(table.path, ".")) && (table.cte || !strings.ContainsAny(strings.Join(table.path, ""), `./\:?*`)) {
		return false, nil
	}
	_, err := fetch[int](ctx, db, "SELECT count(*) FROM system.main.pragma_table_info("+syntax.Literal(table.quoted())+")")
	if err != nil && fault.From(err).Native == "" { // not DuckDB's answer
		return false, err
	}
	return err != nil, nil
}

func (db *database) judgeTable(ctx context.Context, table tableRef) error {
	if file, err := db.isFile(ctx, table); !file {
		return err
	}
	path := strings.Join(table.path, ".")
	if !dataFile.MatchString(path) {
		return errPath
	}
	return db.judgePath(ctx, path)
}

// optionName returns the name of an argument, given with := or with =.
func optionName(argument any) string {
	n := asNode(argument)
	if expression := n.child("expression"); n.text("name") == "" && expression.text("type") == "COMPARE_EQUAL" {
		return strings.ToLower(strings.Join(expression.child("left").texts("column_names"), "."))
	}
	return strings.ToLower(n.text("name"))
}

func (db *database) judgeFileReader(ctx context.Context, call node) error {
	name, arguments := functionName(call), call.list("arguments")
	if len(db.config.AllowPaths) == 0 {
		return fault.New(fault.SQLGuard, "function_blacklisted: %s", name).
			WithHint("This connection reads no files. The operator can list folders of Parquet, CSV and JSON files in allow_paths.")
	}
	if len(arguments) == 0 || optionName(arguments[0]) != "" {
		return refuseFile(name + " needs the path first")
	}
	for _, argument := range arguments[1:] {
		if option := optionName(argument); option == "" || deniedOption.MatchString(option) {
			return refuseFile(name + " is given an option that names a file or a table")
		}
	}
	paths := arguments[:1]
	if first := asNode(arguments[0]).child("expression"); slices.Equal(first.path(), []string{"list_value"}) {
		paths = first.list("arguments")
	}
	for _, argument := range paths {
		path, ok := asNode(argument).child("expression").literal()
		if !ok {
			return refuseFile("a computed path")
		}
		if err := db.judgePath(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// judgePath passes a path or a glob if every file that it stands for may be
// read. A refusal tells nothing of what is on the disk outside the folders.
func (db *database) judgePath(ctx context.Context, path string) error {
	native := filepath.FromSlash(path)
	if strings.Contains(path, "://") || strings.HasPrefix(path, "~") || strings.HasPrefix(path, "file:") || strings.ContainsRune(path, 0) ||
		strings.Contains(filepath.ToSlash(path), `\`) || slices.Contains(strings.Split(native, string(filepath.Separator)), "..") {
		return errPath
	}
	wild := strings.IndexAny(native, "*?[")
	if wild < 0 {
		if !db.mayRead(native) {
			return errPath
		}
		return nil
	}
	// DuckDB takes a glob that matches nothing for a plain name.
	_, err := os.Lstat(native)
	if folder, _ := filepath.Split(native[:wild]); !db.isAllowed(resolve(folder)) || err == nil && !db.mayRead(native) {
		return errPath
	}
	matches, err := fetch[string](ctx, db, "SELECT file FROM system.main.glob("+syntax.Literal(path)+")")
	if err != nil && fault.From(err).Native == "" {
		return err
	}
	if err != nil || slices.ContainsFunc(matches, func(match string) bool { return !db.mayRead(match) }) {
		return errPath
	}
	return nil
}

func (db *database) mayRead(path string) bool {
	target := resolve(path)
	if !dataFile.MatchString(path) || !dataFile.MatchString(target) || !db.isAllowed(target) {
		return false
	}
	file, err := os.Lstat(target)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) // for DuckDB to report
	}
	own, err := db.config.Stat()
	return err == nil && file.Mode().IsRegular() && !os.SameFile(own, file)
}

// isAllowed reports whether a resolved path lies in a folder of allow_paths.
func (db *database) isAllowed(path string) bool {
	return slices.ContainsFunc(db.config.AllowPaths, func(folder string) bool {
		inside, err := filepath.Rel(resolve(folder), path)
		return err == nil && filepath.IsLocal(inside)
	})
}

// resolve makes a path absolute, and follows the links in as much of it as exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path) // empty on failure, which no folder holds
	for existing, rest := path, ""; existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		if target, err := filepath.EvalSymlinks(existing); err == nil {
			return filepath.Join(target, rest)
		}
		rest = filepath.Join(filepath.Base(existing), rest)
	}
	return path
}
