// Readgate lets an AI assistant explore and query databases over MCP, and never
// change them.
package main

import (
	"os"
	"runtime/debug"
	"strings"

	"readgate/internal/cli"
	"readgate/internal/engine"
	"readgate/internal/engine/clickhouse"
	"readgate/internal/engine/duckdb"
	"readgate/internal/engine/files"
	"readgate/internal/engine/mongodb"
	"readgate/internal/engine/mssql"
	"readgate/internal/engine/mysql"
	"readgate/internal/engine/oracle"
	"readgate/internal/engine/postgres"
	"readgate/internal/engine/sqlite"
)

// version is set by the release build. Without that it comes from the git tag, if any.
var version = "dev"

// drivers lists the engines. Of the embedded ones, the first takes a file whose
// ending none knows.
var drivers = []engine.Driver{
	postgres.Driver,
	mysql.Driver,
	sqlite.Driver,
	duckdb.Driver,
	files.Driver,
	clickhouse.Driver,
	mongodb.Driver,
	mssql.Driver,
	oracle.Driver,
}

func main() {
	if build, ok := debug.ReadBuildInfo(); ok && version == "dev" && strings.HasPrefix(build.Main.Version, "v") {
		version = build.Main.Version[1:]
	}
	os.Exit(cli.Main(os.Args[1:], version, drivers))
}
