package engine

import "readgate/internal/catalog"

// Notice is a fact that an engine learnt while it ran a read, without a round
// trip of its own. The warn package words it. Exactly one field is set.
type Notice struct {
	// Message is the server's own warning.
	Message string
	// RowSecurity is a table whose rows the database filters for this account.
	RowSecurity catalog.ID
	// TakenAsText is a quoted word that names no column, and so was read as a string.
	TakenAsText string
}

// Listener is a [Sink] that takes notices too.
type Listener interface{ Notice(Notice) }

// Notify passes a notice to a sink, at any time before Run returns.
func Notify(sink Sink, notice Notice) {
	if listener, listens := sink.(Listener); listens {
		listener.Notice(notice)
	}
}
