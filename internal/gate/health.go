package gate

// Healthy is false while the audit log cannot be written, which fails every call.
func (g *Gate) Healthy() bool { return g.current.Load().audit.Healthy() }
