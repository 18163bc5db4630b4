package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExportDirMayNotOverlapReadFiles(t *testing.T) {
	folder := t.TempDir()
	if err := os.Mkdir(filepath.Join(folder, "data"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("data", filepath.Join(folder, "link")); err != nil {
		t.Skip(err)
	}
	t.Setenv("DATA_URL", "./data")
	for _, c := range []struct {
		connection, dir string
		overlaps        bool
	}{
		{"url: ./data", "data", true},
		{"url: data", "data/new/out", true},
		{"url: ./data", ".", true},
		{"url: ./data", "link/out", true},
		{"url_env: DATA_URL", "data", true},
		{"url: ./out/later", "out", true},
		{"url: ./out/sales.csv.gz", "out", true},
		{"url: a.duckdb, allow_paths: [data]", "data/out", true},
		{"url: ./data", "data2", false},
		{"url: ./data/sales.csv", "data/out", false},
		{"url: ./data/shop.db", "data", false},
		{"url: ':memory:'", ".", false},
		{"url: 'postgres://localhost/data'", "data", false},
	} {
		text := fmt.Sprintf("connections: {db: {%s}}\nexport: {dir: %s}", c.connection, c.dir)
		_, err := File{Path: filepath.Join(folder, "config.yaml")}.Parse([]byte(text), nil)
		if (err != nil) != c.overlaps || err != nil && !strings.Contains(err.Error(), ":2: export.dir overlaps") {
			t.Errorf("%s with %s: %v", c.connection, c.dir, err)
		}
	}
}
