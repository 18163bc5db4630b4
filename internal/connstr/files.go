package connstr

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// FilesScheme is the scheme, and the dialect, of a folder or a file of data.
const FilesScheme = "files"

// The formats of data files.
const (
	CSV     = "CSV"
	JSON    = "JSON"
	Parquet = "Parquet"
	Excel   = "Excel"
)

var dataFormats = map[string]string{
	".csv": CSV, ".tsv": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".parquet": Parquet, ".xlsx": Excel,
}

// DataEndings lists the endings of data files. Those of text may have .gz behind them.
func DataEndings() []string { return slices.Sorted(maps.Keys(dataFormats)) }

// DataFormat returns the format that a file's ending stands for, or nothing.
func DataFormat(path string) string {
	name, packed := strings.CutSuffix(strings.ToLower(path), ".gz")
	format := dataFormats[filepath.Ext(name)]
	if packed && format != CSV && format != JSON {
		return ""
	}
	return format
}
