package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"readgate/internal/connstr"
)

// Export says where the export tool writes, and bounds every export.
type Export struct {
	Dir      string  `yaml:"dir"`
	MaxRows  int     `yaml:"max_rows" min:"1" max:"1000000000"`
	MaxMB    float64 `yaml:"max_mb" min:"0.001" max:"10000000"`
	TimeoutS float64 `yaml:"timeout_s" min:"0.001" max:"86400"`
}

var defaultExport = Export{MaxRows: 1_000_000, MaxMB: 1024, TimeoutS: 300}

// resolveExport makes export.dir absolute, and keeps it apart from what queries
// can read. Otherwise a caller could add tables, or rows to a folder's table.
func (c *Config) resolveExport(folder string) error {
	if c.Export.Dir == "" {
		return nil
	}
	c.Export.Dir = Resolve(folder, c.Export.Dir)
	for _, connection := range c.Connections {
		for _, path := range slices.Concat(connection.AllowPaths, connection.dataPaths()) {
			if isWithin(path, c.Export.Dir) || isWithin(c.Export.Dir, path) {
				return fmt.Errorf("export.dir overlaps the files that connection %q reads; choose a folder that is "+
					"neither inside them nor above them", connection.Name)
			}
		}
	}
	return nil
}

// dataPaths returns the folder or the data file that the connection's URL names, if it does.
func (c Connection) dataPaths() []string {
	text := c.URL
	switch {
	case c.URLEnv != "":
		text = os.Getenv(c.URLEnv)
	case c.URLFile != "":
		content, _ := ReadText(Resolve(c.Folder, c.URLFile), MaxFileBytes) // a fault is reported at first use
		text = strings.TrimSpace(string(content))
	}
	u, err := connstr.Parse(text, c.Dialect)
	if err != nil {
		u = connstr.URL{Path: text} // a bare name
	}
	if u.Path == "" || u.Path == ":memory:" || u.Scheme != "" && u.Scheme != connstr.FilesScheme {
		return nil
	}
	path := Resolve(c.Folder, u.Path)
	info, err := os.Stat(path)
	mayBeFolder := err == nil && info.IsDir() || err != nil && filepath.Ext(path) == ""
	if u.Scheme == connstr.FilesScheme || mayBeFolder || connstr.DataFormat(path) != "" {
		return []string{path}
	}
	return nil
}

// isWithin reports whether path is folder or lies below it. Neither need exist yet.
func isWithin(path, folder string) bool {
	folder = followLinks(folder)
	folderInfo, _ := os.Stat(folder)
	for path = followLinks(path); ; path = filepath.Dir(path) {
		info, _ := os.Stat(path)
		if path == folder || os.SameFile(info, folderInfo) { // a file system may ignore letter case
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// followLinks resolves the part of a path that exists.
func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(followLinks(parent), filepath.Base(path))
	}
	return path
}
