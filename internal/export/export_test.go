package export_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"readgate/internal/config"
	"readgate/internal/engine"
	"readgate/internal/engine/mongodb"
	"readgate/internal/engine/postgres"
	"readgate/internal/export"
	"readgate/internal/fault"
	"readgate/internal/gate"
)

var endings = []string{".csv", ".jsonl", ".xlsx", ".parquet"}

type exporter struct {
	testing.TB
	gate       *gate.Gate
	dir, audit string
	progress   func(string)
}

// start serves the test server of an engine, POSTGRES or MONGODB.
func start(t testing.TB, server string, adjust ...func(*config.Config)) *exporter {
	t.Helper()
	url := os.Getenv("READGATE_TEST_" + server + "_URL")
	if url == "" {
		t.Skip("no test server")
	}
	e := &exporter{TB: t, dir: t.TempDir(), audit: filepath.Join(t.TempDir(), "audit.jsonl")}
	cfg := config.Default()
	cfg.Audit.Path, cfg.Connections = e.audit, []config.Connection{config.NewConnection("db", url)}
	for _, change := range adjust {
		change(cfg)
	}
	var err error
	drivers := []engine.Driver{postgres.Driver, mongodb.Driver}
	e.gate, err = gate.New(cfg, gate.Options{Drivers: drivers, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { check(t, e.gate.Close()) })
	return e
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func (e *exporter) try(ctx context.Context, name, read string) (file export.Result, err error) {
	request := export.Request{Path: filepath.Join(e.dir, name), Progress: e.progress}
	if strings.HasPrefix(read, "{") {
		request.Query.Command = json.RawMessage(read)
	} else {
		request.Query.SQL = read
	}
	err = e.gate.Do(ctx, gate.Call{Tool: gate.ExportTool}, func(ctx context.Context, s *gate.Session) (err error) {
		file, err = export.Run(ctx, s, request)
		return err
	})
	return file, err
}

func (e *exporter) run(name, read string) export.Result {
	e.Helper()
	file, err := e.try(e.Context(), name, read)
	check(e, err)
	return file
}

// fails checks the error, and that nothing is left.
func (e *exporter) fails(ctx context.Context, name, read, reason string) {
	e.Helper()
	if _, err := e.try(ctx, name, read); err == nil || !strings.Contains(err.Error(), reason) {
		e.Errorf("%s: got %v, want %q", name, err, reason)
	}
	if left, _ := os.ReadDir(e.dir); len(left) > 0 {
		e.Errorf("%s: %v is left", name, left)
	}
}

func text(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

var nines = strings.Repeat("9", 39)

// cells holds a value, and what each format makes of it. Excel's has ' before text.
var cells = []struct{ sql, csv, excel, parquetType, parquet string }{
	{"123456789012::int8", "123456789012", "123456789012", "INT(64,true)", "123456789012"},
	{"1234567890123456789", `"1234567890123456789"`, "'1234567890123456789", "INT(64,true)", "1234567890123456789"},
	{"-2.50", "-2.50", "-2.50", "DECIMAL(38,2)", strings.Repeat("\xff", 15) + "\x06"},
	{nines, `"` + nines + `"`, "'" + nines, "STRING", nines},
	{"2::float8", "2", "2", "DOUBLE", "2"},
	{"'NaN'::float8", "NaN", "'NaN", "DOUBLE", "NaN"},
	{"'01067'", `"01067"`, "'01067", "STRING", "01067"},
	{"'=1+1'", "'=1+1", "'=1+1", "STRING", "=1+1"},
	{`'a "b", ü_x0041_'`, `"a ""b"", ü_x0041_"`, `'a "b", ü_x0041_`, "STRING", `a "b", ü_x0041_`},
	{"''", `""`, "'", "STRING", ""},
	{"NULL::int", "", "", "INT(64,true)", "<null>"},
	{"true", "true", "TRUE", "BOOLEAN", "true"},
	{"'2024-02-29'", "2024-02-29", "'2024-02-29", "STRING", "2024-02-29"},
	{"date '2024-02-29'", "2024-02-29", "2024-02-29", "DATE", "19782"},
	{"date '1899-12-31'", "1899-12-31", "'1899-12-31", "DATE", "-25568"},
	{"date 'infinity'", "infinity", "'infinity", "STRING", "infinity"},
	{
		"timestamp '1970-01-01 00:00:01'", "1970-01-01 00:00:01", "1970-01-01 00:00:01",
		"TIMESTAMP(isAdjustedToUTC=false,unit=MICROS)", "1000000",
	},
	{
		"timestamp '1970-01-01 00:00:00.000001'", "1970-01-01 00:00:00.000001", "'1970-01-01 00:00:00.000001",
		"TIMESTAMP(isAdjustedToUTC=false,unit=MICROS)", "1",
	},
	{`'\x00ff'::bytea`, "0x00ff", "'0x00ff", "BYTE_ARRAY", "\x00\xff"},
	{"ARRAY[1]", "[1]", "'[1]", "JSON", "[1]"},
}

func TestValuesSurvive(t *testing.T) {
	e := start(t, "POSTGRES")
	for i, cell := range cells {
		read := "SELECT " + cell.sql + " AS z, 1 AS a"
		same(t, text(t, e.run(fmt.Sprint(i, ".csv"), read).Path), "\uFEFFz,a\n"+cell.csv+",1\n")

		book, err := excelize.OpenFile(e.run(fmt.Sprint(i, ".xlsx"), read).Path)
		check(t, err)
		shown, err := book.GetCellValue("Sheet1", "A2")
		check(t, err)
		if kind, _ := book.GetCellType("Sheet1", "A2"); kind == excelize.CellTypeInlineString {
			shown = "'" + shown
		}
		same(t, shown, cell.excel)

		reader := parquet.NewReader(strings.NewReader(text(t, e.run(fmt.Sprint(i, ".parquet"), read).Path)))
		rows := make([]parquet.Row, 1)
		if n, err := reader.ReadRows(rows); n != 1 {
			t.Fatal(err)
		}
		got := []string{reader.Schema().Fields()[0].Type().String(), rows[0][0].String()}
		same(t, got, []string{cell.parquetType, cell.parquet})
	}
}

func TestTypesComeFromEveryRow(t *testing.T) {
	e := start(t, "POSTGRES")
	file := e.run("t.xlsx",
		"SELECT CASE g WHEN 5000 THEN 1234567890123456 ELSE g END id FROM generate_series(1, 5000) g")
	book, err := excelize.OpenFile(file.Path)
	check(t, err)
	kind, _ := book.GetCellType("Sheet1", "A2")
	same(t, kind, excelize.CellTypeInlineString)
	same(t, strings.Contains(file.Note, "text, since Excel would alter their digits or times: id."), true)
}

func TestLateColumns(t *testing.T) {
	const read = `{"aggregate": 1, "pipeline": [{"$documents": [{"a": {"$numberDecimal": "1.50"}},
		{"b": {"$date": "2024-02-29T10:00:00Z"}, "c": {"$oid": "65e0000000000000000000ab"}}]}]}`
	e := start(t, "MONGODB")
	same(t, text(t, e.run("t.csv", read).Path), "\uFEFFa,b,c\n1.50,,\n,2024-02-29T10:00:00Z,65e0000000000000000000ab\n")
	book, err := excelize.OpenFile(e.run("t.xlsx", read).Path)
	check(t, err)
	rows, err := book.GetRows("Sheet1")
	check(t, err)
	same(t, rows, [][]string{{"a", "b", "c"}, {"1.50"}, {"", "2024-02-29 10:00:00 UTC", "65e0000000000000000000ab"}})
}

func TestRowCapAndAudit(t *testing.T) {
	e := start(t, "POSTGRES", func(c *config.Config) { c.Export.MaxRows, c.Connections[0].MaxRows = 3, 1 })
	file := e.run("t.jsonl", "SELECT g, 0 AS g FROM generate_series(1, 4) g")
	same(t, text(t, file.Path), `{"g":1,"g_2":0}`+"\n"+`{"g":2,"g_2":0}`+"\n"+`{"g":3,"g_2":0}`+"\n")
	same(t, fmt.Sprint(file.RowCount, file.Bytes, file.Truncated), "3 48 true")
	var lines []string
	for line := range strings.Lines(text(t, e.audit)) {
		var record struct {
			Status string
			Rows   int
		}
		check(t, json.Unmarshal([]byte(line), &record))
		lines = append(lines, fmt.Sprint(record))
	}
	same(t, lines, []string{"{started 0}", "{ok 3}"})
}

func TestFailureLeavesNothing(t *testing.T) {
	e := start(t, "POSTGRES", func(c *config.Config) { c.Export.MaxMB = 0.1 })
	for _, ending := range endings {
		e.fails(t.Context(), "t"+ending, "SELECT 1 / (900 - g) FROM generate_series(1, 999) g", "division by zero")
		e.fails(t.Context(), "t"+ending, "SELECT md5(g::text) FROM generate_series(1, 9999) g", "export.max_mb")
	}
	e.fails(t.Context(), "t.sh", "SELECT 1", "format")
	e.fails(t.Context(), "t.xlsx", "SELECT repeat('😀', 16384) AS a", `row 2 of the sheet, column "a", is longer`)
	e.fails(t.Context(), "t.xlsx", "SELECT chr(1)", "control character")

	const slow = "SELECT count(*) FROM generate_series(1, 99999) a, generate_series(1, 999999) b"
	ctx, cancel := context.WithCancel(t.Context())
	e.progress = func(string) { cancel() }
	e.fails(ctx, "t.csv", slow, "cancel")
	e = start(t, "POSTGRES", func(c *config.Config) { c.Export.TimeoutS = 0.2 })
	e.fails(t.Context(), "t.csv", slow, "after 200ms")

	// Without rows, only the call's last line fails, when the file has its name already.
	e = start(t, "POSTGRES", func(c *config.Config) { c.Audit.Path = t.TempDir() })
	e.fails(t.Context(), "t.csv", "SELECT 1", "could not be recorded")
	e.fails(t.Context(), "t.csv", "SELECT 1 WHERE false", "could not be recorded")
}

func TestNothingIsOverwritten(t *testing.T) {
	e := start(t, "POSTGRES")
	first := e.run("t.csv", "SELECT 1 AS n")
	check(t, os.Symlink(filepath.Join(e.dir, "absent"), filepath.Join(e.dir, "link.csv")))
	for _, name := range []string{"t.csv", "link.csv"} {
		_, err := e.try(t.Context(), name, "SELECT 2 AS n")
		same(t, fault.From(err).Code, fault.InvalidInput)
	}
	same(t, text(t, first.Path), "\uFEFFn\n1\n")
}

func TestNames(t *testing.T) {
	good := []string{"a.csv", "Umsätze 2024 (neu).xlsx"}
	bad := []string{"", "..", "../a.csv", "/a.csv", `a\b.csv`, ".a.csv", "a:b.csv", "a\n.csv", "a\u202e.csv"}
	for _, name := range slices.Concat(good, bad, []string{strings.Repeat("a", 200) + ".csv"}) {
		if _, err := export.PathIn(t.TempDir(), name); (err == nil) != slices.Contains(good, name) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

// BenchmarkExport also reports the heap that the process has ever reserved, which
// should be about the same for both sizes.
func BenchmarkExport(b *testing.B) {
	const read = `SELECT g AS id, md5(g::text) AS name, (g / 100.0)::numeric(12, 2) AS price,
		timestamp '2024-01-01' + g * interval '1 second' AS at FROM generate_series(1, %d) g`
	for _, ending := range endings {
		for _, rows := range []int{250_000, 1_000_000} {
			b.Run(fmt.Sprint(ending[1:], "/", rows), func(b *testing.B) {
				e := start(b, "POSTGRES")
				for b.Loop() {
					check(b, os.Remove(e.run("t"+ending, fmt.Sprintf(read, rows)).Path))
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapSys>>20), "heap-MB")
			})
		}
	}
}
