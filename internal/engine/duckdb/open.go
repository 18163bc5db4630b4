//go:build !noduckdb

package duckdb

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/engine/worker"
)

const omitted = false

// motherDuckEnv names what MotherDuck's extension may read from the environment.
var motherDuckEnv = strings.Fields(`motherduck_token MOTHERDUCK_TOKEN HOME USERPROFILE SSL_CERT_FILE SSL_CERT_DIR
	http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY`)

func init() {
	worker.Serve("duckdb", func(config worker.Config) engine.DB { return &database{config: config} })
}

func open(settings engine.Settings) (engine.DB, error) {
	options := worker.Options{
		Engine: "duckdb", Syntax: syntax, Config: configOf(settings), Size: settings.MaxConnections,
	}
	if isMotherDuck(settings.URL) {
		options.Env = motherDuckEnv
	}
	return worker.Open(options)
}

func configOf(settings engine.Settings) worker.Config {
	settings.MaxMemoryMB = cmp.Or(settings.MaxMemoryMB, hardLimitMB(memoryLimit(settings.URL)))
	settings.TimeZone = cmp.Or(settings.TimeZone, settings.URL.Option("timezone", "time_zone"), "UTC")
	settings.DefaultSchema = cmp.Or(settings.DefaultSchema, settings.URL.Option("schema"))
	config := worker.ConfigOf(settings)
	if isMotherDuck(settings.URL) {
		config.File = ""
	}
	return config
}

func isMotherDuck(u connstr.URL) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(u.Path), ":")
	return scheme == "md" || scheme == "motherduck"
}

func memoryLimit(u connstr.URL) string { return u.Option("memory_limit", "max_memory") }

// sizeText fits a size as DuckDB reads it, such as 500MB, 1.5 GiB or 2 gigabytes.
var sizeText = regexp.MustCompile(`^\s*([\d.]+(?:e\d+)?)\s*([bkmgt])(ib)?`)

// hardLimitMB returns the default of max_memory_mb for a memory_limit, which may be empty.
func hardLimitMB(memoryLimit string) int {
	const leastHeadroomMB = 128 // for the process itself
	match := sizeText.FindStringSubmatch(strings.ToLower(memoryLimit))
	if match == nil {
		return worker.DefaultMemoryMB
	}
	amount, _ := strconv.ParseFloat(match[1], 64) // DuckDB reports a malformed one
	base := 1000.0
	if match[3] != "" {
		base = 1024
	}
	mb := min(amount*math.Pow(base, float64(strings.Index("bkmgt", match[2])))/(1<<20), math.MaxInt32)
	return int(mb + max(mb/4, leastHeadroomMB))
}
