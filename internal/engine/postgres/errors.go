package postgres

import (
	"errors"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// The server's error codes.
const (
	protocolViolation    = "08P01"
	featureNotSupported  = "0A000"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	undefinedFunction    = "42883"
	queryCanceled        = "57014"
	adminShutdown        = "57P01"
	idleSessionTimeout   = "57P05"
)

var (
	failedLogin = regexp.MustCompile(`authentication failed|no such user`) // as PgBouncer words it
	missingName = regexp.MustCompile(`^(?:relation|column|function) "?([^"(]+?)"?(?:\(.*\))? does not exist`)
	missingKind = map[string]fault.Cause{
		"42P01": fault.MissingTable, "42703": fault.MissingColumn, undefinedFunction: fault.MissingFunction,
	}
)

// translate classifies the server's complaint about a statement.
func translate(complaint *pgconn.PgError) error {
	failure := &fault.Error{Code: fault.DB, Reason: complaint.Message, Hint: complaint.Hint, Native: complaint.Code}
	if complaint.Code == queryCanceled && strings.Contains(complaint.Message, "timeout") {
		return failure.Because(fault.TimedOut, "")
	}
	if match := missingName.FindStringSubmatch(complaint.Message); match != nil {
		return failure.Because(missingKind[complaint.Code], match[1])
	}
	return failure
}

// refusedConnection words a failure to connect.
func refusedConnection(err error) error {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered:
		return engine.Unreachable(err)
	case refusal.Code == invalidAuthorization && strings.Contains(refusal.Message, "pg_hba.conf"):
		return fault.NoConnection("the server's pg_hba.conf does not admit this client",
			"The server may require TLS: try sslmode=require.")
	case refusal.Code == invalidPassword, refusal.Code == invalidAuthorization,
		refusal.Code == protocolViolation && failedLogin.MatchString(refusal.Message):
		return engine.LoginFailed()
	}
	return fault.NoConnection(refusal.Message, "Check the connection's URL, or try again shortly.")
}
