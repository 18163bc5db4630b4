//go:build !noduckdb

package duckdb

import (
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/engine/enginetest"
	"readgate/internal/engine/worker"
)

func TestSlowFunctionEnds(t *testing.T) {
	s := enginetest.Start(t, Driver, worker.InMemory, func(_ *config.Config, c *config.Connection) {
		c.StatementTimeoutS, c.MaxConnections = 2, 1
	})
	s.WantError("SELECT levenshtein(repeat('a', 300000), repeat('b', 300000))", "db_error: timeout")
	s.WantRows("SELECT 1", "[[1]]") // so the only worker's place is free
}

func TestOutOfMemory(t *testing.T) {
	s := enginetest.Start(
		t,
		Driver,
		worker.InMemory,
		func(_ *config.Config, c *config.Connection) { c.MaxMemoryMB = 200 },
	)
	for _, text := range []string{
		"SELECT len(range(100000000))",                                 // DuckDB does not count this memory
		"SELECT count(DISTINCT md5(range::text)) FROM range(20000000)", // but it counts this
	} {
		if reply := s.WantError(text, "db_error"); !strings.Contains(reply.Error, "max_memory_mb") {
			t.Errorf("the limit is not named in %s", reply.Text)
		}
		s.WantRows("SELECT 1", "[[1]]")
	}
}

func TestHardLimitFollowsMemoryLimit(t *testing.T) {
	for memoryLimit, want := range map[string]int{
		"": 2048, "80%": 2048, "8GiB": 10240, "1.5 gib": 1920, "4GB": 4768, "4 gigabytes": 4768, "32MiB": 160,
	} {
		if got := hardLimitMB(memoryLimit); got != want {
			t.Errorf("%q gives %d, want %d", memoryLimit, got, want)
		}
	}
}
