// Package files serves CSV, JSON, Parquet and Excel files as tables, in DuckDB's SQL.
//
// A loader process reads a file once, chooses its columns' types from every row, and
// leaves it as Parquet in a private temporary folder. The processes that run
// queries see each table as a view, and can open no file but those behind the views.
package files

import (
	"os"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/duckdb"
)

// Driver opens a folder of data files, or one such file.
var Driver = engine.Driver{
	Name:       connstr.FilesScheme,
	Schemes:    []string{connstr.FilesScheme},
	Extensions: connstr.DataEndings(),
	Takes:      takes,
	Estimates:  true,
	Pseudonyms: duckdb.Driver.Pseudonyms,
	Omitted:    duckdb.Driver.Omitted,
	Language:   duckdb.Driver.Language,
	Ignored:    ignored,
	Open:       open,
}

func takes(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || connstr.DataFormat(path) != ""
}

func ignored(settings engine.Settings) []string {
	names := engine.OptionsBut(settings.URL, "threads")
	if len(settings.AllowPaths) > 0 {
		names = append(names, "allow_paths")
	}
	return names
}
