package mssql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	mssqldb "github.com/microsoft/go-mssqldb"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// session is what the driver's connections can do.
type session interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.SessionResetter
}

// connection is a session and its sockets.
type connection struct {
	session
	wire *engine.Wire
}

var errRowTooLarge = engine.ErrRowTooLarge.
	WithHint("Select a substring of the long value, or fewer rows in FOR XML or FOR JSON.")

// tunnel keeps the driver from resolving the host's name on this side.
type tunnel struct {
	*engine.Wire
	host string
}

// HostName implements the driver's HostDialer.
func (t tunnel) HostName() string { return t.host }

func (db *database) connect(ctx context.Context) (*connection, error) {
	c := &connection{wire: &engine.Wire{Connect: db.settings.Connect}}
	var dialer mssqldb.Dialer = c.wire
	if db.settings.Dial != nil {
		dialer = tunnel{c.wire, db.config.Host}
	}
	spare := context.AfterFunc(ctx, c.wire.Cut) // the driver's handshake ignores its context
	conn, err := db.connector(db.config, dialer).Connect(ctx)
	if !spare() {
		err = context.DeadlineExceeded
	}
	if err != nil {
		c.wire.Cut()
		return nil, connectFailure(err)
	}
	c.session = conn.(session)
	db.firstConnect.Do(func() { db.warnOfWrites(ctx, c) })
	return c, nil
}

// close lets the driver release its buffer only if it has stopped reading,
// since it hands that buffer on to the next connection.
func (c *connection) close() {
	if !c.wire.IsCut() {
		_ = c.Close() // the server rolls back what is open
	}
	c.wire.Cut()
}

// connectFailure quotes nothing from the server, which names the account.
func connectFailure(err error) error {
	refusal, answered := errors.AsType[mssqldb.Error](err)
	has := func(numbers ...int32) bool {
		return slices.ContainsFunc(append(refusal.All, refusal), func(e mssqldb.Error) bool { return slices.Contains(numbers, e.Number) })
	}
	switch {
	case has(needsReadIntent):
		return fault.NoConnection("the replica admits only sessions that ask to read", afterNeedsReadIntent)
	case has(unreadableReplica):
		return fault.NoConnection("the replica cannot be read", afterUnreadableReplica)
	case has(4060, 4061, 4062, 4063, 4064, 911):
		return engine.BadURL("the database does not exist, or this account may not open it")
	case has(18456, 18452, 18470, 18486, 18487, 18488):
		return engine.LoginFailed()
	case answered:
		return fault.NoConnection(fmt.Sprintf("the server refused the session with error %d", refusal.Number),
			"Check the server's firewall and state, or try again shortly.")
	// The driver gives these as text only.
	case strings.HasPrefix(err.Error(), "no instance matching"):
		return engine.BadURL("SQL Server Browser does not tell the port of that instance")
	case strings.Contains(err.Error(), "does not support encryption"):
		return engine.BadURL("the server does not offer TLS")
	}
	return engine.Unreachable(err)
}
