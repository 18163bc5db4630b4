package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// These bound what a client can make the server hold.
const (
	maxRunning     = 64       // more calls wait, while reading goes on so that cancellations arrive
	maxUnsentBytes = 4 << 20  // no call starts while this much waits for the client to read it
	maxHeldBytes   = 16 << 20 // no line is read while unanswered calls and unsent lines take this much
	maxBatchBytes  = 64 << 20 // of answers that wait for the rest of their batch
	callOverhead   = 2 << 10  // what a call counts for besides its text
)

// lineStream is the stdio transport. It decides when a call starts and when it
// is cancelled.
type lineStream struct {
	mu      sync.Mutex // never held during I/O
	changed sync.Cond
	stopped bool // every call has been cancelled, and no more are taken
	closed  bool // the SDK writes no more

	pending map[jsonrpc.ID]*pendingCall
	waiting []*pendingCall     // not yet started
	ready   []*jsonrpc.Request // for the SDK to read
	unsent  [][]byte           // the first is being written

	pendingBytes, unsentBytes, batchBytes int
}

// pendingCall is a request that has no answer yet.
type pendingCall struct {
	request *jsonrpc.Request
	batch   *batch          // nil if the request came alone
	ctx     context.Context // once it is cancelled, the client expects no answer
	cancel  context.CancelFunc
}

func (c *pendingCall) size() int { return len(c.request.Params) + len(c.request.Method) + callOverhead }

// batch collects the answers to an array of requests, which revision
// 2025-03-26 allows.
type batch struct {
	owed    int
	answers []byte // each after a comma
}

func newLineStream() *lineStream {
	l := &lineStream{pending: map[jsonrpc.ID]*pendingCall{}}
	l.changed.L = &l.mu
	return l
}

// lockWhen takes the lock once condition holds.
func (l *lineStream) lockWhen(condition func() bool) {
	l.mu.Lock()
	for !condition() {
		l.changed.Wait()
	}
}

// unlock ends a change: it starts the calls that now fit, and wakes whoever waits.
func (l *lineStream) unlock() {
	fits := func() bool { return len(l.pending)-len(l.waiting) < maxRunning && l.unsentBytes < maxUnsentBytes }
	for len(l.waiting) > 0 && (l.stopped || fits()) {
		l.ready = append(l.ready, dequeue(&l.waiting).request)
	}
	l.mu.Unlock()
	l.changed.Broadcast()
}

// dequeue removes the first item of a queue, and lets go of its memory.
func dequeue[T any](queue *[]T) T {
	first := (*queue)[0]
	clear((*queue)[:1])
	*queue = (*queue)[1:]
	return first
}

// awaitRoom waits until another line may be read. It is false if none may.
func (l *lineStream) awaitRoom() bool {
	l.lockWhen(func() bool { return l.stopped || l.pendingBytes+l.unsentBytes < maxHeldBytes && len(l.ready) == 0 })
	defer l.mu.Unlock()
	return !l.stopped
}

// awaitLastCalls waits for lastCallGrace, which starts afresh while a slow
// reader of the answers holds calls back.
func (l *lineStream) awaitLastCalls() {
	for deadline := time.Now().Add(lastCallGrace); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		l.mu.Lock()
		over, heldBack := l.stopped || len(l.pending) == 0, len(l.waiting) > 0 && len(l.unsent) > 0
		l.mu.Unlock()
		if over {
			return
		}
		if heldBack {
			deadline = time.Now().Add(lastCallGrace)
		}
	}
}

// admit takes a request. It is false if a pending call has the same ID.
func (l *lineStream) admit(request *jsonrpc.Request, group *batch) bool {
	l.mu.Lock()
	defer l.unlock()
	switch {
	case l.stopped:
	case !request.IsCall():
		l.ready = append(l.ready, request)
	case l.pending[request.ID] != nil:
		return false
	default:
		call := &pendingCall{request: request, batch: group}
		call.ctx, call.cancel = context.WithCancel(context.Background())
		l.pending[request.ID] = call
		l.pendingBytes += call.size()
		if request.Method == "ping" { // it must not wait for slow queries
			l.ready = append(l.ready, request)
		} else {
			l.waiting = append(l.waiting, call)
		}
		if group != nil {
			group.owed++
		}
	}
	return true
}

// cancel cancels a call, and starts it if it still waits. The SDK is not told,
// since it would skip a handler that has not begun, and with it the audit line.
func (l *lineStream) cancel(id jsonrpc.ID) {
	l.mu.Lock()
	defer l.unlock()
	if call := l.pending[id]; call != nil {
		call.cancel()
		if i := slices.Index(l.waiting, call); i >= 0 {
			l.waiting = slices.Delete(l.waiting, i, i+1)
			l.ready = append(l.ready, call.request)
		}
	}
}

// stop cancels every call. The session ends when their handlers have returned.
func (l *lineStream) stop() {
	l.mu.Lock()
	defer l.unlock()
	l.stopped = true
	for _, call := range l.pending {
		call.cancel()
	}
}

// cancellable is middleware that passes a call's cancellation on to its handler.
func (l *lineStream) cancellable(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		l.mu.Lock()
		call := l.pending[request.GetID()]
		l.mu.Unlock()
		if call != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(call.ctx, cancel)()
			if call.ctx.Err() != nil {
				cancel() // now, so that no query starts before AfterFunc's goroutine does
			}
		}
		return next(ctx, method, request)
	}
}

func (l *lineStream) Connect(context.Context) (mcp.Connection, error) { return l, nil }

func (l *lineStream) SessionID() string { return "" }

func (l *lineStream) Close() error {
	l.mu.Lock()
	defer l.unlock()
	l.stopped, l.closed = true, true
	return nil
}

func (l *lineStream) Read(context.Context) (jsonrpc.Message, error) {
	l.lockWhen(func() bool { return len(l.ready) > 0 || l.closed || l.stopped && len(l.pending) == 0 })
	defer l.unlock()
	if len(l.ready) == 0 {
		return nil, io.EOF
	}
	return dequeue(&l.ready), nil
}

// Write queues a message, and so never waits for the client.
func (l *lineStream) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := encode(message)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.unlock()
	if response, ok := message.(*jsonrpc.Response); ok && l.pending[response.ID] != nil {
		l.settle(l.pending[response.ID], line)
	} else {
		l.send(line)
	}
	return nil
}

func (l *lineStream) settle(call *pendingCall, answer []byte) {
	delete(l.pending, call.request.ID)
	l.pendingBytes -= call.size()
	switch {
	case call.ctx.Err() != nil:
	case call.batch == nil:
		l.send(answer)
	default:
		if l.batchBytes >= maxBatchBytes {
			id, _ := json.Marshal(call.request.ID.Raw()) // a string or a number
			answer = errorLine(id, jsonrpc.CodeInternalError, "batched answers exceed 64 MiB; send this call alone")
		}
		l.batchBytes += 1 + len(answer)
		call.batch.answers = append(append(call.batch.answers, ','), answer...)
	}
	if call.batch != nil {
		l.countDown(call.batch)
	}
}

func (l *lineStream) endBatch(group *batch) {
	l.mu.Lock()
	defer l.unlock()
	l.countDown(group)
}

// countDown sends a batch's answers once the last has come.
func (l *lineStream) countDown(group *batch) {
	group.owed--
	if group.owed > 0 || len(group.answers) == 0 {
		return
	}
	l.batchBytes -= len(group.answers)
	l.send(fmt.Appendf(nil, "[%s]", group.answers[1:]))
}

// refuse answers a message that the SDK never sees.
func (l *lineStream) refuse(id json.RawMessage, code int, reason string) {
	l.lockWhen(func() bool { return l.stopped || l.unsentBytes < maxUnsentBytes })
	defer l.unlock()
	if !l.stopped {
		l.send(errorLine(id, code, reason))
	}
}

func (l *lineStream) send(line []byte) {
	l.unsent = append(l.unsent, append(line, '\n'))
	l.unsentBytes += len(line) + 1
}

// writeLines writes until the session has ended and nothing is left. A broken
// output ends the session.
func (l *lineStream) writeLines(out io.Writer) error {
	for {
		l.lockWhen(func() bool { return len(l.unsent) > 0 || l.closed })
		if len(l.unsent) == 0 {
			l.mu.Unlock()
			return nil
		}
		line := l.unsent[0]
		l.mu.Unlock()
		if _, err := out.Write(line); err != nil {
			l.stop()
			return err
		}
		l.mu.Lock()
		l.unsentBytes -= len(dequeue(&l.unsent))
		l.unlock()
	}
}
