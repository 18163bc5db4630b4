package clickhouse

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// profile is what the server and the account's settings mean for a query.
type profile struct {
	expires  time.Time
	database string
	zone     *time.Location // of a DateTime that names none
	// The zones as the server names them: the account's, and the one that the
	// connection asks for, if any.
	ownZone, wantedZone string
	rowPolicies         []rowPolicy
	settings            map[string]setting
	tableFunctions      map[string]bool
	// userFunctions holds definitions by name in lower case. That of a function
	// which is not written in SQL is empty.
	userFunctions map[string][]string
}

type setting struct {
	Name, Value, Min, Max string
	Locked                bool
}

const profileLifetime = 30 * time.Second

// pins holds the settings that each query sends, where the account may.
var pins = map[string]string{
	"dialect": "clickhouse", "implicit_select": "0", "extremes": "0",
	"output_format_binary_write_json_as_string": "0", "output_format_native_write_json_as_string": "0",
	"output_format_native_use_flattened_dynamic_and_json_serialization": "0",
	"format_display_secrets_in_show_and_select":                         "0", "allow_introspection_functions": "0",
	"cancel_http_readonly_queries_on_client_close": "1",
	// With break, a result that a limit cut short would look whole.
	"timeout_overflow_mode": "throw", "read_overflow_mode": "throw", "result_overflow_mode": "throw",
	"group_by_overflow_mode": "throw", "sort_overflow_mode": "throw", "distinct_overflow_mode": "throw",
	"set_overflow_mode": "throw", "join_overflow_mode": "throw", "transfer_overflow_mode": "throw",
}

// Settings that some queries send.
const (
	sessionZone = "session_timezone"
	vectorLimit = "max_limit_for_vector_search_queries"
)

// requiredPins stop every query if they are locked at another value.
var requiredPins = set("dialect output_format_binary_write_json_as_string format_display_secrets_in_show_and_select")

const userFunctionsSQL = `SELECT 'user' AS kind, name, create_query AS value FROM system.functions WHERE origin != 'System'`

// currentProfile reads the profile afresh once it has expired. Its query sends
// no settings, as it is not yet known which the account may change.
func (db *database) currentProfile(ctx context.Context) (*profile, error) {
	if known := db.profile.Load(); known != nil && time.Now().Before(known.expires) {
		return known, nil
	}
	names := []string{
		"readonly", "max_execution_time", sessionZone, vectorLimit, analyzerSetting,
		"asterisk_include_alias_columns", "asterisk_include_materialized_columns",
	}
	names = slices.AppendSeq(names, maps.Keys(pins))
	lookUp := request{zone: time.UTC, sql: `
		SELECT 'setting' AS kind, name, value, ifNull(min, '') AS min, ifNull(max, '') AS max, toBool(readonly) AS locked
			FROM system.settings WHERE has(` + arrayOf(names) + `, name)
		UNION ALL SELECT 'session', currentDatabase(), timezone(), '', '', false
		UNION ALL SELECT 'table', name, '', '', '', false FROM system.table_functions
		UNION ALL SELECT *, '', '', false FROM (` + userFunctionsSQL + `)`}
	rows, err := engine.Collect[struct {
		Kind string
		setting
	}](func(sink engine.Sink) error { return db.exchange(ctx, lookUp, sink) })
	switch {
	case errors.Is(err, engine.ErrTimedOut):
		return nil, engine.Unreachable(context.DeadlineExceeded)
	case errors.Is(err, engine.ErrLost):
		return nil, engine.Unreachable(io.EOF)
	case hasCode(err, codeUnknownDatabase):
		return nil, errNoDatabase
	case err != nil:
		return nil, err
	}
	p := &profile{
		expires:  time.Now().Add(profileLifetime),
		settings: map[string]setting{}, tableFunctions: map[string]bool{}, userFunctions: map[string][]string{},
	}
	for _, row := range rows {
		switch name := strings.ToLower(row.Name); row.Kind {
		case "setting":
			p.settings[name] = row.setting
		case "session":
			p.database, p.ownZone = row.Name, row.Value
		case "table":
			p.tableFunctions[name] = true
		case "user":
			p.userFunctions[name] = append(p.userFunctions[name], row.Value)
		}
	}
	if p.database == "" || len(p.tableFunctions) == 0 || p.settings["readonly"].Value == "" {
		return nil, fault.New(fault.DB, "the server does not list its settings and table functions, so no query can be guarded")
	}
	p.wantedZone, p.rowPolicies = db.endpoint.zone, db.readRowPolicies(ctx)
	p.zone = loadZone(p.zoneName())
	if ctx.Err() == nil { // or else the row policies may be missing
		db.profile.Store(p)
	}
	return p, nil
}

func (p *profile) setsZone() bool {
	current, exists := p.settings[sessionZone]
	return p.wantedZone != "" && exists && !current.Locked
}

// zoneName returns the zone that queries run in.
func (p *profile) zoneName() string {
	if p.setsZone() {
		return p.wantedZone
	}
	return p.ownZone
}

// leavesOut reports whether * passes over a column.
func (p *profile) leavesOut(c tableColumn) bool {
	return c.computed() && p.settings["asterisk_include_"+strings.ToLower(c.Kind)+"_columns"].Value != "1"
}

// settingsFor returns the settings of a query that may take the given time.
func (p *profile) settingsFor(limit time.Duration) (map[string]string, error) {
	// An account that is read-only already may repeat its level, but not change it.
	sent := map[string]string{"readonly": "1"}
	if level := p.settings["readonly"].Value; level != "0" {
		sent["readonly"] = level
	}
	for name, pinned := range pins {
		switch current, exists := p.settings[name]; {
		case exists && !current.Locked:
			sent[name] = pinned
		case exists && requiredPins[name] && current.Value != pinned:
			return nil, fault.New(fault.DB, "the account's profile fixes %s at a value other than %s", name, pinned).
				WithHint("The operator must change the profile, or use another account.")
		}
	}
	if p.setsZone() {
		sent[sessionZone] = p.wantedZone
	}
	if timeout, exists := p.settings["max_execution_time"]; exists && !timeout.Locked {
		seconds := max(limit.Seconds(), 0.001)
		for _, text := range []string{timeout.Value, timeout.Max} { // the account's own limit is never raised
			if ceiling, _ := strconv.ParseFloat(text, 64); ceiling > 0 {
				seconds = min(seconds, ceiling)
			}
		}
		floor, _ := strconv.ParseFloat(timeout.Min, 64)
		sent[timeout.Name] = strconv.FormatFloat(max(seconds, floor), 'f', 3, 64)
	}
	return sent, nil
}
