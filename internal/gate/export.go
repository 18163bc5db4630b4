package gate

// ExportTool is the one tool whose calls run under the grant's limits for files.
const ExportTool = "export"

// ExportDir returns the folder for a caller's files, or nothing if none is configured.
func (s *Session) ExportDir() string { return s.grant.Export.Dir }

// OnFailure has undo run if the call fails. That includes an audit line that
// cannot be written, of which the work itself never learns.
func (s *Session) OnFailure(undo func()) { s.undo = append(s.undo, undo) }
