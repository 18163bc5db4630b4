package oracle

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"reflect"
	"strings"
	"time"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/configurations"
	"github.com/sijms/go-ora/v2/converters"
	"github.com/sijms/go-ora/v2/network"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// client is a logged-in connection of a database/sql driver. The package
// database/sql itself would wait for a fetch that has been cancelled.
type client interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	// Break asks the server to stop the current call. It is safe beside that call.
	Break() error
	// Prefetch sets how many rows each round trip asks for.
	Prefetch(rows int)
}

type loginFunc func(source string, dialer *engine.Wire, config *tls.Config) (client, error)

// oraClient reaches two parts of the driver that it does not export. By itself
// it watches a context only until the first rows arrive, so a later fetch could
// not be stopped, and it has one fetch size for every statement.
type oraClient struct {
	*goora.Connection
	session *network.Session
	config  *configurations.ConnectionConfig
}

func (c oraClient) Break() error      { return c.session.BreakConnection() }
func (c oraClient) Prefetch(rows int) { c.config.PrefetchRows = rows }

// unexported returns the field of that name, or nil if it is no *T.
func unexported[T any](conn *goora.Connection, name string) *T {
	field := reflect.ValueOf(conn).Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[*T]() {
		return nil
	}
	return (*T)(field.UnsafePointer())
}

func login(source string, dialer *engine.Wire, config *tls.Config) (client, error) {
	conn, err := goora.NewConnection(source, nil)
	if err != nil {
		return nil, err
	}
	c := oraClient{Connection: conn, config: unexported[configurations.ConnectionConfig](conn, "connOption")}
	c.config.Dialer, c.config.TLSConfig = dialer, config.Clone() // the driver writes the host's name into it
	if err := conn.Open(); err != nil {
		return nil, err
	}
	c.session = unexported[network.Session](conn, "session")
	return c, nil
}

type connection struct {
	client
	wire    *engine.Wire
	charset converters.IStringConverter // the database's
	zone    *time.Location              // the database's, or nil if its name is unknown here
	local   *time.Location              // the session's
	// mode is the session's READ_ONLY, which came with release 23. It is empty before that.
	mode      string
	idleSince time.Time
	broken    bool // its state is unknown, so nothing more is sent
	spent     bool // it must not serve another call
}

func (db *database) connect(ctx context.Context) (c *connection, err error) {
	for _, source := range db.sources {
		if c, err = db.connectTo(ctx, source); !isCode(err, unknownService, unknownSID) {
			break
		}
	}
	switch refusal, answered := errors.AsType[*network.OracleError](err); {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		return nil, engine.Unreachable(ctx.Err())
	case !answered:
		return nil, engine.Unreachable(err)
	case isCode(err, wrongPassword, nullPassword, noCreateSession, accountLocked, passwordExpired):
		return nil, engine.LoginFailed()
	case isCode(err, unknownService, unknownSID):
		return nil, engine.BadURL("the listener knows no such service or SID")
	case isCode(err, unknownSchema):
		return nil, engine.BadURL("the default schema does not exist")
	default: // its text may hold the address
		return nil, fault.NoConnection("the server answered "+native(refusal),
			"Check the connection's URL, or try again shortly.")
	}
}

func (db *database) connectTo(ctx context.Context, source string) (*connection, error) {
	// The driver's own context has no end.
	dial := func(_ context.Context, _, address string) (*engine.MeteredConn, error) {
		return db.settings.Connect(ctx, "tcp", address)
	}
	c := &connection{wire: &engine.Wire{Connect: dial}, local: db.zone, idleSince: time.Now()}
	stop := context.AfterFunc(ctx, c.wire.Cut)
	err := c.call(func() (err error) {
		c.client, err = db.login(source, c.wire, db.tls)
		return err
	})
	if err == nil {
		err = c.setUp(ctx, db.schema)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.wire.Cut()
		return nil, err
	}
	return c, nil
}

func (c *connection) setUp(ctx context.Context, schema string) error {
	// The driver logs in with the host's zone.
	err := c.exec(ctx,
		"ALTER SESSION SET TIME_ZONE = "+syntax.Literal(c.local.String())+" NLS_NUMERIC_CHARACTERS = '.,'")
	if err == nil {
		// A read-only transaction does not hold a function that starts its own.
		err = c.exec(ctx, "ALTER SESSION DISABLE COMMIT IN PROCEDURE")
	}
	if err == nil && schema != "" {
		const switchTo = "ALTER SESSION SET CURRENT_SCHEMA = "
		if err = c.exec(ctx, switchTo+syntax.Quote(strings.ToUpper(schema))); isCode(err, unknownSchema) {
			err = c.exec(ctx, switchTo+syntax.Quote(schema))
		}
	}
	if err != nil {
		return err
	}
	rows, err := selectOn[struct {
		Charset int
		Zone    string
		Release string
	}](ctx, c, `SELECT NLS_CHARSET_ID('CHAR_CS'), DBTIMEZONE,
		(SELECT MAX(version) FROM sys.product_component_version WHERE product LIKE 'Oracle%') FROM sys.dual`)
	for _, row := range rows {
		c.charset, c.mode = converters.NewStringConverter(row.Charset), engine.When(row.Release >= "23", "FALSE")
		if zone, err := value.Zone(row.Zone); err == nil {
			c.zone = zone
		}
	}
	return err
}

// setReadOnly turns the session's READ_ONLY to TRUE or FALSE, outside a transaction.
// Unlike the transaction's mode, it also holds a function that starts its own. A
// server that refuses it is left with the other guards, as older ones are.
func (c *connection) setReadOnly(ctx context.Context, mode string) error {
	if c.mode == "" || c.mode == mode {
		return nil
	}
	err := c.exec(ctx, "ALTER SESSION SET READ_ONLY = "+mode)
	if c.broken || ctx.Err() != nil {
		return c.beforeStatement(ctx, err)
	}
	c.mode = engine.When(err == nil, mode)
	return nil
}

// carries reports whether text arrives unchanged. The driver replaces what the
// database's character set lacks, perhaps by a quote that the lexer never saw.
func (c *connection) carries(text string) bool {
	return isASCII(text) || c.charset != nil && c.charset.Decode(c.charset.Encode(text)) == text
}

// call runs a function of the driver, which panics on object types among other
// things, and notes whether the connection can go on.
func (c *connection) call(work func() error) (err error) {
	if c.broken {
		return driver.ErrBadConn
	}
	defer func() {
		if recover() != nil {
			err = undecodable("the driver could not decode the server's answer")
		}
		refusal, answered := errors.AsType[*network.OracleError](err)
		c.broken = err != nil && (!answered || refusal.Bad() || isCode(err, markedForKill, idleTooLong, connectedTooLong))
	}()
	return work()
}

func (c *connection) close() {
	defer c.wire.Cut()
	defer time.AfterFunc(engine.CancelGrace, c.wire.Cut).Stop()
	_ = c.call(c.Close) // the server rolls back a session that just ends
}
