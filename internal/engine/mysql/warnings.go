package mysql

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"net"
	"reflect"
	"slices"

	"readgate/internal/engine"
	"readgate/internal/sqlscan"
	"readgate/internal/value"
)

// tap keeps both ends of the server's last answer. They count its warnings, but
// the driver drops that count.
type tap struct {
	net.Conn
	first []byte
	last  [11]byte
}

// preparedLength is that of the packet which starts the answer to a prepare.
const preparedLength = 16

// tapInto puts a tap between the driver and its socket. The driver starts TLS
// itself, so only its unexported field leads to the plain bytes.
func tapInto(conn driver.Conn) *tap {
	t := &tap{}
	field := reflect.ValueOf(conn).Elem().FieldByName("netConn")
	if field.IsValid() && field.Type() == reflect.TypeFor[net.Conn]() {
		socket := (*net.Conn)(field.Addr().UnsafePointer())
		t.Conn, *socket = *socket, t
	}
	return t
}

func (t *tap) Write(request []byte) (int, error) {
	t.first = t.first[:0]
	return t.Conn.Write(request)
}

func (t *tap) Read(buffer []byte) (int, error) {
	n, err := t.Conn.Read(buffer)
	t.first = append(t.first, buffer[:min(n, preparedLength-len(t.first))]...)
	fresh := buffer[max(0, n-len(t.last)):n]
	kept := copy(t.last[:], t.last[len(fresh):])
	copy(t.last[kept:], fresh)
	return n, err
}

// ofPrepare returns the count for the statement that has just been prepared. MySQL
// works out some constants then, and does not repeat their warnings.
func (t *tap) ofPrepare() uint16 {
	if len(t.first) < preparedLength {
		return 0
	}
	return binary.LittleEndian.Uint16(t.first[preparedLength-2:])
}

// ofResult returns the count for the result that has just ended. A packet starts
// with its length in three bytes and its number in one.
func (t *tap) ofResult() uint16 {
	const endOfRows = 0xfe
	switch ok, eof := t.last[:], t.last[2:]; {
	case bytes.HasPrefix(ok, []byte{7, 0, 0}) && ok[4] == endOfRows: // two zeros, the status, the count
		return binary.LittleEndian.Uint16(ok[9:])
	case bytes.HasPrefix(eof, []byte{5, 0, 0}) && eof[4] == endOfRows: // the count, the status
		return binary.LittleEndian.Uint16(eof[5:])
	}
	return 0
}

// deprecations are the warnings that say nothing of a result.
var deprecations = []string{"1287", "1681", "3719", "3720", "3778", "4095"}

// passOnWarnings asks for the warnings of the last statement, if it had any, and
// passes on the first of each kind.
func (c *connection) passOnWarnings(count uint16, s statement) error {
	const mostKinds = 3
	if count == 0 || s.listener == nil {
		return nil
	}
	var passed []string
	return c.send(statement{sql: "SHOW WARNINGS LIMIT 64"}, engine.SinkFuncs{OnRow: func(row []value.Value) error {
		level, code, message := row[0].Raw(), row[1].Raw(), row[2].Raw()
		if s.secret != "" && quotesPseudonym(message) {
			message = withheldMessage
		}
		dull := level == "Note" || slices.Contains(deprecations, code)
		if !dull && !slices.Contains(passed, code) && len(passed) < mostKinds {
			passed = append(passed, code)
			engine.Notify(s.listener, engine.Notice{Message: withoutAccount(message)})
		}
		return nil
	}})
}

// takenAsText returns the first word in double quotes that stands where a constant
// is pointless: alone as an item or in an aggregate, or compared with a constant.
func takenAsText(tokens sqlscan.Tokens) (word string) {
	has := func(keyword string) bool {
		return slices.ContainsFunc(tokens, func(t sqlscan.Token) bool { return t.Is(keyword) })
	}
	readsOneSource := has("FROM") && !has("UNION") // where a constant labels each part
	var clause sqlscan.Token
	for i, token := range tokens {
		if token.Depth == 0 && token.Is("SELECT", "FROM", "BY", "VALUES") {
			clause = token
		}
		if token.Kind != sqlscan.String || token.Text[0] != '"' {
			continue
		}
		before, after, other := tokens.At(i-1), tokens.At(i+1), tokens.At(i+2)
		item := token.Depth == 0 && clause.Is("SELECT", "BY") && before.Is("SELECT", "DISTINCT", "BY", ",") &&
			(after.Is(",", "FROM", "ASC", "DESC", "LIMIT") || after.Kind == sqlscan.None && clause.Is("BY"))
		aggregated := before.Is("(") && after.Is(")") && aggregates[tokens.At(i-2).Lower()]
		compared := before.Is("WHERE", "AND", "OR") && after.Is("=", "<", ">", "LIKE") &&
			(other.Kind == sqlscan.String || other.Kind == sqlscan.Number || other.Is("?"))
		if item && readsOneSource || aggregated || compared {
			return token.Name()
		}
	}
	return ""
}
