// Package access decides what a caller may do on each connection. It knows no
// address and no secret, and reaches no database.
package access

import (
	"slices"
	"strings"
	"time"

	"readgate/internal/config"
	"readgate/internal/connstr"
	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/limit"
	"readgate/internal/notes"
	"readgate/internal/policy"
)

// Grant is what one caller may do on one connection.
type Grant struct {
	Connection  string
	Description string
	Limits      Limits
	Rules       *policy.Rules
	Notes       *notes.Notes // nil if there are none
	// Buckets each lose a token for every read of rows.
	Buckets []limit.Bucket
	// Redact keeps literals out of the audit log. A mask forces it, since a
	// literal may be the very value that is masked.
	Redact   bool
	Identity engine.Identity
	// Shared says that other people use the connection's account too.
	Shared bool
	// LookUp allows the reads that explain an empty result.
	LookUp bool
	Export config.Export
}

// ForExport returns the grant with the limits of a call that writes a file.
func (g Grant) ForExport() Grant {
	g.Limits.Rows = g.Export.MaxRows
	g.Limits.Timeout = time.Duration(g.Export.TimeoutS * float64(time.Second))
	g.Limits.FileBytes = int64(g.Export.MaxMB * (1 << 20))
	return g
}

// Limits bound a call.
type Limits struct {
	Timeout       time.Duration
	Rows          int
	SampleRows    int
	InferenceRows int // from which undeclared columns are inferred
	ResultBytes   int
	QueryLength   int
	RowsEstimate  int64 // 0 for none
	FileBytes     int64 // 0 unless the call is an export
}

// List holds the grants of one configuration.
type List struct {
	grants  []Grant // the operator's
	clients map[string]client
	global  []limit.Bucket
	// RedactUnknown is Grant.Redact for a call that names no known connection.
	RedactUnknown bool
}

// New checks the policies, reads the notes, and returns the list.
func New(cfg *config.Config) (*List, error) {
	list := &List{RedactUnknown: cfg.Audit.RedactLiterals}
	if cfg.GlobalRateLimitPerMin > 0 {
		list.global = []limit.Bucket{{Key: "global:", PerMinute: cfg.GlobalRateLimitPerMin}}
	}
	for _, c := range cfg.Connections {
		rules, err := c.Policy.Rules()
		if err != nil {
			return nil, err
		}
		grant := Grant{
			Connection: c.Name, Description: c.Description, Rules: rules, LookUp: c.ExplainEmpty,
			Redact: cfg.Audit.RedactLiterals || rules.Masking(), Export: cfg.Export,
			Limits: Limits{
				Timeout: c.Timeout(), Rows: c.MaxRows, SampleRows: c.MaxSampleRows, InferenceRows: c.Mongo.SampleSize,
				ResultBytes: c.MaxResultBytes, QueryLength: c.MaxQueryLength, RowsEstimate: c.MaxRowsEstimate,
			},
		}
		if c.Notes != "" {
			if grant.Notes, err = notes.Load(c.Notes); err != nil {
				return nil, err
			}
		}
		if c.RateLimitPerMin != config.Unlimited {
			grant.Buckets = []limit.Bucket{{Key: "connection:" + c.Name, PerMinute: c.RateLimitPerMin}}
		}
		list.grants = append(list.grants, grant)
		list.RedactUnknown = list.RedactUnknown || grant.Redact
	}
	list.clients = map[string]client{}
	for _, entry := range cfg.HTTP.Clients {
		c, err := newClient(cfg, entry, list.grants)
		if err != nil {
			return nil, err
		}
		list.clients[entry.Name] = c
		list.RedactUnknown = list.RedactUnknown || slices.ContainsFunc(c.grants, func(g Grant) bool { return g.Redact })
	}
	return list, nil
}

// Of returns the caller's grants in the order of the configuration.
// A client that a reload has removed has none.
func (l *List) Of(caller Caller) []Grant {
	c := l.clients[caller.Name]
	if caller.Name == "" {
		c.grants = l.grants
	}
	grants, own := slices.Clone(c.grants), c.buckets(caller)
	for i, grant := range grants {
		grants[i].Buckets = slices.Concat(l.global, own, grant.Buckets)
	}
	return grants
}

// ErrNothingConfigured answers every call to a server without connections.
var ErrNothingConfigured = fault.New(fault.UnknownConnection, "no database is configured").
	WithHint("Ask the user to run `readgate add`, or to start the server with --db PATH_OR_URL.")

// Find returns the caller's grant on a connection. The name may be in the wrong
// letter case, or empty where the caller has only one.
func (l *List) Find(caller Caller, connection string) (Grant, error) {
	grant, err := find(l.Of(caller), connection)
	if err == nil && grant.Identity.Narrows() {
		grant.Identity, err = identify(grant.Identity, caller)
	}
	return grant, err
}

func find(grants []Grant, connection string) (Grant, error) {
	var names []string
	var similar []Grant
	for _, grant := range grants {
		if grant.Connection == connection || connection == "" && len(grants) == 1 {
			return grant, nil
		}
		names = append(names, grant.Connection)
		if strings.EqualFold(grant.Connection, connection) {
			similar = append(similar, grant)
		}
	}
	switch {
	case len(similar) == 1:
		return similar[0], nil
	case len(grants) == 0:
		return Grant{}, ErrNothingConfigured
	case connection == "":
		return Grant{}, fault.New(fault.InvalidInput, "connection is required").
			WithHint("Name one of: %s.", strings.Join(names[:min(len(names), 20)], ", "))
	}
	return Grant{}, fault.New(fault.UnknownConnection, "%s", connstr.Conceal(connection)).
		WithHint("%s", fault.Suggest("connections", connection, names))
}
