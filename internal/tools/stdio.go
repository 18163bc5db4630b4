package tools

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxMessageBytes bounds one request, on any transport.
	maxMessageBytes = 4 << 20
	// lastCallGrace lets the calls of a client that has closed its end finish,
	// so that requests can be piped in. Then they are cancelled.
	lastCallGrace = time.Second
)

// ServeStream speaks MCP as lines of JSON until in ends or ctx does. Running
// calls have stopped when it returns. A Server serves one stream.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer) error {
	stream := newLineStream()
	s.mcp.AddReceivingMiddleware(stream.cancellable)
	defer context.AfterFunc(ctx, stream.stop)()
	go stream.readLines(bufio.NewReaderSize(in, 64<<10))
	written := make(chan error, 1)
	go func() { written <- stream.writeLines(out) }()

	if err := s.mcp.Run(context.WithoutCancel(ctx), stream); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-written:
		return err
	case <-time.After(lastCallGrace):
		return nil // the client does not read, and a blocked write cannot be interrupted
	}
}

// readLines fails a line that is no message alone. The SDK's own transport
// would end the session.
func (l *lineStream) readLines(in *bufio.Reader) {
	for l.awaitRoom() {
		line, tooLong, err := readLine(in)
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if tooLong {
			l.refuse(idOf(line), jsonrpc.CodeInvalidRequest, "the message is larger than 4 MiB")
		} else if len(line) > 0 {
			l.accept(line)
		}
		if err != nil {
			break
		}
		if in.Buffered() == 0 {
			runtime.Gosched() // start the call on this thread, which is awake, before a read blocks it
		}
	}
	l.awaitLastCalls()
	l.stop()
}

// readLine keeps at most maxMessageBytes of a line.
func readLine(in *bufio.Reader) (line []byte, tooLong bool, err error) {
	for {
		piece, err := in.ReadSlice('\n')
		if tooLong = tooLong || len(line)+len(piece) > maxMessageBytes; !tooLong {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

// idOf returns the id of a broken request, if that comes before the break.
func idOf(line []byte) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(line))
	if start, _ := decoder.Token(); start == json.Delim('{') {
		for {
			var member json.RawMessage
			key, err := decoder.Token()
			if err != nil || decoder.Decode(&member) != nil {
				break
			}
			if key == "id" && member[0] != '{' && member[0] != '[' {
				return member
			}
		}
	}
	return json.RawMessage("null")
}

func (l *lineStream) accept(line []byte) {
	var items []json.RawMessage
	var group *batch
	if line[0] == '[' && json.Unmarshal(line, &items) == nil && len(items) > 0 {
		group = &batch{owed: 1} // the extra one keeps it open until every item is read
		defer l.endBatch(group)
	} else {
		items = []json.RawMessage{line}
	}
	for _, item := range items {
		message, err := jsonrpc.DecodeMessage(item)
		request, _ := message.(*jsonrpc.Request)
		switch {
		case err != nil && !json.Valid(item):
			l.refuse(idOf(item), jsonrpc.CodeParseError, "the line is not JSON")
		case err != nil:
			l.refuse(idOf(item), jsonrpc.CodeInvalidRequest, "not a JSON-RPC 2.0 message")
		case request == nil: // a response, though this server asks nothing
		case request.Method == "notifications/cancelled" && !request.IsCall():
			l.cancel(cancelledID(request))
		case !l.admit(request, group):
			l.refuse(json.RawMessage("null"), jsonrpc.CodeInvalidRequest, "a running request already has this id")
		}
	}
}

// cancelledID returns the ID that a cancellation names, or else the zero ID,
// which no call has.
func cancelledID(notification *jsonrpc.Request) jsonrpc.ID {
	var params mcp.CancelledParams
	decoder := json.NewDecoder(bytes.NewReader(notification.Params))
	decoder.UseNumber()
	_ = decoder.Decode(&params)
	id, _ := jsonrpc.MakeID(params.RequestID)
	return id
}

// encode wraps a result as it is; the SDK would scan it all once more.
func encode(message jsonrpc.Message) ([]byte, error) {
	response, ok := message.(*jsonrpc.Response)
	if !ok || response.Error != nil {
		return jsonrpc.EncodeMessage(message)
	}
	id, err := json.Marshal(response.ID.Raw())
	line := make([]byte, 0, len(response.Result)+64)
	return fmt.Appendf(line, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, []byte(response.Result)), err
}

func errorLine(id json.RawMessage, code int, reason string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, reason)
}
