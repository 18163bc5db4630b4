package postgres

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// The server's error codes.
const (
	protocolViolation    = "08P01"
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

const (
	lockHint = "Another session holds a lock on a table that the query reads, as a migration does. Try again later."
	stopHint = "The server is shutting down or restarting, or someone ended the session. Try again shortly."
)

// hints holds the next step for failures that are not the query's, by code or by class.
var hints = map[string]string{
	"42501": "The account lacks a privilege. Name only the columns that describe_table does not mark unreadable, " +
		"use another table, or tell the user.",
	"40001": "On a standby, replication cancelled the query. Try again, or read less at a time.",
	"40P01": lockHint, "55P03": lockHint,
	adminShutdown: stopHint, "57P02": stopHint, "57P03": stopHint,
	queryCanceled: "Someone cancelled the query on the server. Ask the user before trying again.",
	"58P01":       "A file or an extension's library is missing on the server. Tell the user.",
	"42P21":       `Two collations conflict. Give both sides the same one, as in a COLLATE "C".`,
	"42P22":       `Two collations conflict. Choose one, as in a COLLATE "C".`,
	"22021":       "Some text is not valid in the database's encoding. The operator can set encoding.",
	"22P05":       "Some text has no equivalent in the other encoding. The operator can set encoding.",
	"25006":       "A view or a function that the query uses tries to write. Read the base tables instead.",
	"53":          "The server is short of memory, disk or connections. Read less, or try again later.",
	"HV":          "A foreign table's own server failed. Tell the user.",
}

// wrongQuery holds the classes of cardinality, data, syntax, unsupported features, unknown schemas and limits.
var wrongQuery = sqlscan.Words("21 22 42 0A 3F 54")

var (
	errRedshift = fault.NoConnection("the server is Amazon Redshift or PostgreSQL 8.0, which readgate cannot guard",
		"It reads backslashes in strings differently, and lacks the catalogs that readgate checks.")
	errFrozen = engine.ErrTimedOut.WithHint(
		"The server answered neither the query nor its cancellation. It may be frozen or cut off; tell the user.")
)

// translate classifies the server's complaint about a statement.
func translate(complaint *pgconn.PgError) *fault.Error {
	failure := &fault.Error{Code: fault.DB, Reason: complaint.Message, Hint: complaint.Hint, Native: complaint.Code}
	class := complaint.Code[:min(2, len(complaint.Code))]
	missing := missingName.FindStringSubmatch(complaint.Message)
	switch hint := cmp.Or(hints[complaint.Code], hints[class]); {
	case complaint.Code == queryCanceled && strings.Contains(complaint.Message, "timeout"):
		return failure.Because(fault.TimedOut, "")
	case hint != "":
		return failure.WithHint("%s", hint)
	case missing != nil && missingKind[complaint.Code] != fault.Unclassified:
		return failure.Because(missingKind[complaint.Code], missing[1])
	case wrongQuery[class]:
		return failure.Because(fault.WrongQuery, "")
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
