package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"readgate/internal/fault"
)

// Unreachable words a failure to connect without the address or the account,
// which drivers put into their own messages.
func Unreachable(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	network, _ := errors.AsType[*net.OpError](err)
	tlsReason, tlsHint, isTLS := tlsFailure(err)
	reason, hint := "the server could not be reached", "Check that the database is running, and its host and port."
	switch {
	case unresolved:
		reason, hint = "the host name does not resolve", "Check the host in the connection's URL."
	case errors.Is(err, context.DeadlineExceeded), network != nil && network.Timeout():
		reason = "the server did not answer in time"
	case network != nil && network.Op == "dial":
		reason = "the connection was refused"
	case isTLS:
		reason, hint = tlsReason, tlsHint
	case network != nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		reason = "the server closed the connection"
	}
	return fault.NoConnection(reason, hint)
}

// ErrLost is the error for a connection that broke after a statement was sent.
var ErrLost = fault.New(fault.DB, "the connection was lost while the query ran").Because(fault.Lost, "").
	WithHint("It was not sent again, since someone may have stopped it on purpose. If not, try once more.")

// ErrTimedOut is the error for a statement that ran out of time. The gate words it.
var ErrTimedOut = fault.New(fault.DB, "the query ran out of time").Because(fault.TimedOut, "")

// LoginFailed is the error for refused credentials.
func LoginFailed() error {
	return fault.New(fault.DB, "no connection: the server refused the login").
		WithHint("Check the user and the password of this connection.").Because(fault.LoginFailed, "")
}

// BadURL is the error for a URL that an engine cannot use. The reason must
// quote no value from it.
func BadURL(reason string) error {
	return fault.NoConnection(reason, "Correct the connection's URL; readgate doctor checks it.")
}

// Vouches reports whether allow_functions lists the function.
func (s Settings) Vouches(schema, name string) bool {
	return slices.Contains(s.AllowFunctions, strings.ToLower(name)) ||
		slices.Contains(s.AllowFunctions, strings.ToLower(schema+"."+name))
}
