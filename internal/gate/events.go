package gate

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"readgate/internal/audit"
	"readgate/internal/fault"
)

// refusals bounds the audit lines that a flood of bad requests can cause.
type refusals struct {
	limiter   *rate.Limiter
	unwritten atomic.Int64
}

func newRefusals() *refusals {
	const burst = 100
	return &refusals{limiter: rate.NewLimiter(rate.Every(time.Second), burst)}
}

// TurnedAway records a request that was refused before it became a call. It
// reports whether it wrote a line; the next one counts those that it did not.
func (g *Gate) TurnedAway(caller Caller, client string, code fault.Code, reason string) bool {
	record := audit.Record{Tool: "auth", Status: audit.Rejected, Error: string(code), Reason: reason}
	if g.options.Observe != nil {
		g.options.Observe(record, code, 0)
	}
	if !g.refusals.limiter.Allow() {
		g.refusals.unwritten.Add(1)
		return false
	}
	record.Client, record.Omitted = clip(client, maxAuditedName), g.refusals.unwritten.Swap(0)
	g.event(withCaller(record, caller))
	return true
}

// Reloaded records an attempt to reload the configuration. The server's own log
// has the reason for a failure, which might quote the file.
func (g *Gate) Reloaded(succeeded bool) {
	record := audit.Record{Tool: "reload", Status: audit.OK}
	if !succeeded {
		record.Status, record.Reason = audit.Failed, "the old config stays"
	}
	g.event(record)
}

func (g *Gate) event(record audit.Record) {
	current := g.enter()
	if current == nil {
		return
	}
	defer current.calls.Done()
	record.ID = newID()
	if err := current.audit.Write(record); err != nil {
		g.options.Log.Error("the audit log cannot be written", "error", err)
	}
}

func withCaller(record audit.Record, caller Caller) audit.Record {
	record.Caller, record.Subject = caller.Name, clip(caller.Subject, maxAuditedName)
	record.Email, record.Remote = clip(caller.Email, maxAuditedName), clip(caller.Remote, maxAuditedName)
	return record
}
