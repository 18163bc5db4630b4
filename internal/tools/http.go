package tools

import (
	"context"
	"net/http"

	"readgate/internal/gate"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// origin is the HTTP request behind a call.
type origin struct {
	request *http.Request
	caller  gate.Caller
}

type originKey struct{}

// HTTPHandler serves one request of Streamable HTTP. Caller is who sent it.
type HTTPHandler func(w http.ResponseWriter, r *http.Request, caller gate.Caller)

// HTTP returns a stateless handler. It checks neither Host, Origin nor identity.
func (s *Server) HTTP() HTTPHandler {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxMessageBytes,
		DisableLocalhostProtection: true, // it would refuse a proxy on the same machine
	})
	return func(w http.ResponseWriter, r *http.Request, caller gate.Caller) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), originKey{}, origin{r, caller})))
	}
}

// untilDisconnect ends ctx when the HTTP client goes away. The SDK would do
// that for the newest protocol revision only.
func untilDisconnect(ctx context.Context) (context.Context, func()) {
	from, overHTTP := ctx.Value(originKey{}).(origin)
	if !overHTTP {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(from.request.Context(), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
