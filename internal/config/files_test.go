package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFileFormats(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "config.json")}
	parse := func(entry string) (*Config, error) {
		return file.Parse(
			[]byte("{audit: {path: log.jsonl}, connections: {a: {url: ., files: {Orders: "+entry+"}}}}"),
			nil,
		)
	}
	config, err := parse(`{delimiter: "\t", header_row: 0, encoding: latin1}`)
	if err != nil {
		t.Fatal(err)
	}
	connection := config.Connections[0]
	got := connection.Files[0]
	if got.Table != "orders" || got.Delimiter != "\t" || *got.HeaderRow != 0 || got.Encoding != "windows-1252" {
		t.Errorf("got %+v", got)
	}
	if !slices.Contains(connection.OwnFiles, file.Path) || !slices.Contains(connection.OwnFiles, config.Audit.Path) {
		t.Errorf("readgate's own files are %v", connection.OwnFiles)
	}
	for _, key := range []string{"delimiter", "decimal", "date_format", "encoding", "header_row"} {
		if _, err := parse("{" + key + ": wrong}"); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("a wrong %s gave %v", key, err)
		}
	}
}
