package mysql

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"regexp"
	"strconv"

	client "github.com/go-sql-driver/mysql"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// The server's error numbers.
const (
	databaseDenied     = 1044
	loginDenied        = 1045
	noDatabase         = 1046
	unknownDatabase    = 1049
	shuttingDown       = 1053
	unknownColumn      = 1054
	nameTooLong        = 1059
	syntaxError        = 1064
	unknownSystemTable = 1109
	hostDenied         = 1130
	unknownTable       = 1146
	badVariableValue   = 1231
	notPreparable      = 1295
	unknownFunction    = 1305
	badRoutineName     = 1458
	tooManyPrepared    = 1461
	nativeArgCount     = 1582
	nativeArgNamed     = 1583
	storedArgNamed     = 1584
	unknownNearNative  = 1630
	loginDeniedNoPass  = 1698
	connectionKilled   = 1927
	mariaDBTimeout     = 1969
	mySQLTimeout       = 3024
	tlsRequired        = 3159
	idleTooLong        = 4031
)

var (
	missingKind = map[uint16]fault.Cause{
		unknownTable: fault.MissingTable, unknownSystemTable: fault.MissingTable, unknownColumn: fault.MissingColumn,
		unknownFunction: fault.MissingFunction, unknownNearNative: fault.MissingFunction,
	}
	missingName = regexp.MustCompile(`FUNCTION (?:[^.]*\.)?(.+?) does not exist|'(.+?)'(?: |$)`)
)

// errorNumber returns 0 unless err is the server's complaint.
func errorNumber(err error) int {
	if complaint, ok := errors.AsType[*client.MySQLError](err); ok {
		return int(complaint.Number)
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		number, _ := strconv.Atoi(known.Native)
		return number
	}
	return 0
}

// translate classifies the failure of a statement.
func translate(err error) error {
	complaint, fromServer := errors.AsType[*client.MySQLError](err)
	_, network := errors.AsType[*net.OpError](err)
	_, ours := errors.AsType[*fault.Error](err)
	switch number := errorNumber(err); {
	case errors.Is(err, driver.ErrBadConn), number == idleTooLong: // ErrBadConn means that nothing was written
		return engine.NotSent(engine.ErrLost)
	case errors.Is(err, client.ErrInvalidConn), network, number == shuttingDown, number == connectionKilled:
		return engine.ErrLost
	case errors.Is(err, client.ErrPktTooLarge):
		return fault.New(fault.DB, "the parameters are too large to send")
	case err == nil, ours:
		return err
	case !fromServer:
		return fault.New(fault.DB, "the server's answer cannot be read: %v", err)
	}
	failure := &fault.Error{Code: fault.DB, Reason: complaint.Message, Native: strconv.Itoa(int(complaint.Number))}
	if complaint.Number == mySQLTimeout || complaint.Number == mariaDBTimeout {
		return failure.Because(fault.TimedOut, "")
	}
	if name := missingName.FindStringSubmatch(complaint.Message); name != nil && missingKind[complaint.Number] != 0 {
		return failure.Because(missingKind[complaint.Number], name[1]+name[2])
	}
	// Refusals of a privilege name the account and its host.
	failure.Reason = accountName.ReplaceAllString(failure.Reason, "this account")
	return failure
}

var accountName = regexp.MustCompile(`(?:user )?'[^']*'@'[^']*'`)

// refusedConnection words a failure to log in. The server's own words would
// name the account and the hosts.
func refusedConnection(err error) error {
	switch number := errorNumber(err); {
	case number == loginDenied, number == loginDeniedNoPass:
		return engine.LoginFailed()
	case number == databaseDenied, number == unknownDatabase:
		return engine.BadURL("the database does not exist, or the account may not use it")
	case number == badVariableValue:
		return engine.BadURL("the server does not know that sql_mode")
	case number == hostDenied:
		return fault.NoConnection("the server does not admit this client's host", "Create the account for this host.")
	case number == tlsRequired:
		return fault.NoConnection("the server requires TLS", "Add ssl-mode=required to the connection's URL.")
	case number != 0:
		return fault.NoConnection("the server refused the session with error "+strconv.Itoa(number),
			"The account may be locked or expired, or the server may have too many connections.")
	case errors.Is(err, client.ErrCleartextPassword):
		return fault.NoConnection("the account logs in with a clear-text password", "Add ssl-mode=verify_identity to the connection's URL.")
	case errors.Is(err, client.ErrInvalidConn):
		err = io.EOF
	}
	return engine.Unreachable(err)
}
