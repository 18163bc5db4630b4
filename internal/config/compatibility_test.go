package config

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The files in testdata/first-format were written by init and add at commit 6f9fc4e. Do not edit them.
func TestFirstFormatOpensWhole(t *testing.T) {
	files := map[string]string{}
	for name, stored := range map[string]string{".readgate/config.yaml": "config.yaml", ".readgate/.env": "dotenv"} {
		text, err := os.ReadFile("testdata/first-format/" + stored)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	home(t, files)
	type summary struct {
		Name, Dialect, URL string
		TimeoutS           float64
	}
	var got []summary
	for _, c := range load(t, Flags{}).Connections {
		got = append(got, summary{c.Name, c.Dialect, c.URL + os.Getenv(c.URLEnv), c.StatementTimeoutS})
	}
	want := []summary{
		{"sample", "", "sqlite:///sample.db", 10},
		{"shop", "postgres", "postgres://reader:p%40ss%27w%24rd%23@db.example.com:5432/shop?sslmode=require", 30},
		{"erp", "mssql", "mssql://reader:a%3Bb%20c@db.example.com:1433/erp", 30},
		{"events", "mongodb", "mongodb://reader:secret-word@db.example.com/events?authSource=admin", 30},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
