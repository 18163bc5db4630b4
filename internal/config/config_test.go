package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

var dialects = []string{"postgres", "mysql", "sqlite", "duckdb", "clickhouse", "mongodb", "mssql", "oracle"}

// home gives the test an empty home folder and environment, with these files.
func home(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for _, name := range []string{"READGATE_CONFIG", "DBREAD_CONFIG", "DATABASE_URL", "PGHOST", "PGDATABASE"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", folder)
	t.Setenv("USERPROFILE", folder)
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func load(t *testing.T, flags Flags) *Config {
	t.Helper()
	config, err := Load(flags, dialects)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func one(name string) string { return "connections:\n  " + name + ":\n    url: x.db\n" }

func TestLookupOrder(t *testing.T) {
	folder := home(t, map[string]string{
		"flag.yaml": one("flag"), "new.yaml": one("new"), "old.yaml": one("old"), "config.yaml": one("stranger"),
		".readgate/config.yaml": one("own"), ".dbread/config.yaml": one("dbread"),
	})
	t.Chdir(folder)
	t.Setenv("READGATE_CONFIG", "~/new.yaml")
	t.Setenv("DBREAD_CONFIG", "old.yaml")
	t.Setenv("DATABASE_URL", "postgres://h/environment")
	flags := Flags{DBs: []string{"data/file.sqlite"}, Config: "flag.yaml"}
	for _, step := range []struct {
		want string
		then func()
	}{
		{"file", func() { flags.DBs = nil }},
		{"flag", func() { flags = Flags{Tools: []string{SetDBMCP}} }},
		{"environment", func() { flags.Tools = nil }},
		{"new", func() { t.Setenv("READGATE_CONFIG", "") }},
		{"old", func() { t.Setenv("DBREAD_CONFIG", "") }},
		{"own", func() { _ = os.RemoveAll(".readgate") }},
		{"dbread", func() { _ = os.RemoveAll(".dbread") }},
		{"environment", func() { t.Setenv("DATABASE_URL", "") }},
		{"", func() {}},
	} {
		if got := strings.Join(load(t, flags).Names(), ","); got != step.want {
			t.Fatalf("got %q, want %q", got, step.want)
		}
		step.then()
	}
}

func TestPredecessorsLimits(t *testing.T) {
	home(t, nil)
	t.Setenv("PGHOST", "h")
	t.Setenv("DB_MCP_STATEMENT_TIMEOUT_MS", "1500")
	if c := load(t, Flags{Tools: []string{SetDBMCP}}).Connections[0]; c.StatementTimeoutS != 1.5 || c.MaxSampleRows != 50 || c.MaxQueryLength != 10000 || c.RateLimitPerMin != Unlimited {
		t.Errorf("db-mcp: %+v", c)
	}
	config := load(t, Flags{Tools: []string{SetSQLiteRO}, DBs: []string{"a=x.db", "user=y.db", "Host=h;Database=z"}, TimeoutS: 0.5})
	if c := config.Connections[0]; c.MaxRows != 500 || c.StatementTimeoutS != 0.5 || c.RateLimitPerMin != Unlimited || strings.Join(config.Names(), " ") != "a user z" {
		t.Errorf("sqlite-ro: %+v", config.Connections)
	}
}

func TestErrorsNameTheLineAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		one("a") + "    polcy: {mask: [a.b]}\n":                                   `c.yaml:4: unknown key "polcy" in connections.a; the nearest valid key is "policy"`,
		"conections: {}\n":                                                        `c.yaml:1: unknown key "conections" in the file; the nearest valid key is "connections"`,
		one("a") + "    max_rows: 1,000\n":                                        "c.yaml:4: max_rows must be a plain number",
		one("a") + "    max_rows: 1.000\n":                                        "c.yaml:4: max_rows must be a whole number",
		one("a") + "    max_query_length: 70000\n":                                "c.yaml:4: max_query_length must be at most 65536",
		one("a") + "    url: postgres://u:hush@h\n":                               `c.yaml:4: the key "url" is already set on line 3`,
		one("a") + "    url_env: A\n":                                             "c.yaml:2: connection \"a\": set exactly one",
		one("a") + "    dialect: postgress\n":                                     "Nearest dialects: postgres",
		one("a") + "    policy: {mask: [email]}\n":                                `"*.email"`,
		one("a") + "    policy:\n      mask: [*.email]\n":                         "c.yaml:5: not valid YAML",
		one("a") + "    policy:\n      mask:\n      - a.b\n       - a.c\n":        "run together",
		one("a") + "    policy:\n      mask:\n        a.b\n        a.c\n":         "c.yaml:6: mask must be a list",
		one("a") + "    password_command: [echo, *hush]\n":                        "not valid YAML",
		one("a") + "---\n" + one("b"):                                             "c.yaml:4: a second YAML document",
		one("a") + "audit: {timezone: Mars}\n":                                    "c.yaml:4: audit.timezone",
		"connections:\n\ta: {url: hush}\n":                                        "c.yaml:2: not valid YAML",
		"connections:\n  a: postgres://u:hush@h\n":                                "c.yaml:2: connections.a must be a map",
		"connections:\n  a: {url:postgres://u:hush@h}\n":                          "c.yaml:2: unknown key (not shown",
		"connections:\n  a: {url_env: 'postgres://u:hush@h'}\n":                   "url_env takes the bare name",
		one("a") + "http:\n  clients:\n    x: {token_env: T, connections: [b]}\n": `c.yaml:6: client "x": there is no connection "b"`,
	} {
		_, err := File{Path: "c.yaml"}.Parse([]byte(text), dialects)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestDbreadFilesAreReadByItsRules(t *testing.T) {
	file := File{Path: "c.yaml", Dbread: true}
	config, err := file.Parse([]byte(one("a")+"    ssl: true\n    max_rows: 0\n    rate_limit_per_min: 0\naudit: {timezone: Mars}\n"), dialects)
	if err != nil || len(config.Warnings) != 3 || config.Connections[0].MaxRows != 1000 || config.Connections[0].RateLimitPerMin != 0 || config.Audit.Timezone != "UTC" {
		t.Errorf("got %+v, %v", config, err)
	}
	for _, slip := range []string{"    max_row: 5\n", "    policies: {}\n", "    mask: [a.b]\n", "policy: {mask: [a.b]}\n", "    policy: {masked_columns: [a.b]}\n"} {
		if _, err := file.Parse([]byte(one("a")+slip), dialects); err == nil {
			t.Errorf("%q was passed over", slip)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "connections:\n  a:\n    url_env: A_URL\n    dialect: postgres\n    max_rows: 5\naudit:\n  redact_literals: true\n"
	const typed = "\uFEFF---\r\n# é\r\nconnections:\r\n    a:\r\n        <<: {max_rows: \"5\", dialect: mysql}\r\n        url_env: ' A_URL'\r\n        dialect: Postgres \r\n" +
		"        max_rows_estimate: null\r\naudit: {redact_literals: Yes}"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var want *Config
	for _, text := range []string{clean, typed, wide} {
		home(t, map[string]string{".readgate/config.yaml": text})
		got := load(t, Flags{})
		if want == nil {
			want = got
		}
		if diff := cmp.Diff(
			want,
			got,
			cmpopts.IgnoreFields(Config{}, "Path", "Audit.Path"),
			cmpopts.IgnoreFields(Connection{}, "OwnFiles", "line", "Folder"),
		); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func TestDotenv(t *testing.T) {
	folder := home(t, map[string]string{".readgate/config.yaml": "", ".readgate/.env": "\uFEFF# x\r\nexport T_A = \"a b\"\r\n" +
		"T_B=pa$SWORD#1 # comment\r\nT_C='${T_A}/${T_REAL}/${T_NONE:-d}'\r\nT_REAL=file\r\nT_GONE=1"})
	t.Setenv("T_REAL", "real")
	load(t, Flags{})
	for name, want := range map[string]string{"T_A": "a b", "T_B": "pa$SWORD#1", "T_C": "a b/real/d", "T_REAL": "real", "T_GONE": "1"} {
		if got := os.Getenv(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	dotenv := filepath.Join(folder, ".readgate", ".env")
	_ = os.WriteFile(dotenv, []byte("T_A=new\n"), 0o600)
	if load(t, Flags{}); os.Getenv("T_A") != "new" || os.Getenv("T_GONE") != "" {
		t.Errorf("after a reload, T_A = %q and T_GONE = %q", os.Getenv("T_A"), os.Getenv("T_GONE"))
	}
	for _, broken := range []string{"T_A=1\nT_B='hush\n", "T_A=1\nT-B? hush\n"} {
		_ = os.WriteFile(dotenv, []byte(broken), 0o600)
		if _, err := Load(Flags{}, dialects); err == nil || !strings.Contains(err.Error(), ".env:2:") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", broken, err)
		}
	}
}

func TestExampleLoads(t *testing.T) {
	home(t, nil)
	config := load(t, Flags{Config: "../../config.example.yaml"})
	shop, want := config.Connections[0], NewConnection("shop", "")
	if diff := cmp.Diff(
		want,
		shop,
		cmpopts.EquateEmpty(),
		cmpopts.IgnoreFields(Connection{}, "OwnFiles", "line", "Folder", "URLEnv", "Dialect", "Description", "Policy"),
	); diff != "" {
		t.Errorf("the example does not show the defaults:\n%s", diff)
	}
}
