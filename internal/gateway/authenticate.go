package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"readgate/internal/fault"
	"readgate/internal/gate"
)

// authenticate returns who is asking, or answers the request, records why, and returns nil.
func (g *Gateway) authenticate(w http.ResponseWriter, r *http.Request, s *site) (*identity, gate.Caller) {
	if s.identities.anyone != nil {
		return s.identities.anyone, gate.Caller{Remote: remoteOf(r)}
	}
	who, caller, refusal := s.identities.find(r)
	caller.Remote = remoteOf(r)
	switch {
	case refusal == nil:
		return who, caller
	case errors.Is(refusal, errIssuerDown):
		http.Error(w, "The identity provider cannot be reached; try again.", http.StatusServiceUnavailable)
	case errors.Is(refusal, errNoClient):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope"`)
		g.forbid(w, r, caller, refusal.Error())
	default:
		g.turnAway(r, caller, fault.Unauthorized, refusal.Error())
		s.challenge(w, r)
	}
	return nil, caller
}

// remoteOf adds what a proxy says of the client, which the client may have made up.
func remoteOf(r *http.Request) string {
	if forwarded := r.Header.Get("X-Forwarded-For"); forwarded != "" {
		return r.RemoteAddr + " for " + forwarded
	}
	return r.RemoteAddr
}

func (g *Gateway) turnAway(r *http.Request, caller gate.Caller, code fault.Code, reason string) {
	if g.options.Gate.TurnedAway(caller, r.UserAgent(), code, reason) {
		g.options.Log.Warn("a request was refused", "reason", reason, "remote", r.RemoteAddr)
	}
}

func (g *Gateway) forbid(w http.ResponseWriter, r *http.Request, caller gate.Caller, reason string) {
	caller.Remote = remoteOf(r)
	g.turnAway(r, caller, fault.Forbidden, reason)
	http.Error(w, "Forbidden: "+reason+".", http.StatusForbidden)
}

var errNoClient = errors.New("the token is valid, but belongs to no client of this server")

// find returns the identity for a request's token. An error holds no part of the token.
func (known *identities) find(r *http.Request) (who *identity, caller gate.Caller, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, caller, errors.New("no bearer token")
	}
	who = known.byToken[sha256.Sum256([]byte(token))]
	if who == nil {
		if caller, err = known.issuer.verify(r.Context(), token); err != nil {
			return nil, caller, err
		}
		groups := known.issuer.groups(caller)
		i := slices.IndexFunc(known.all, func(who *identity) bool { return who.isAmong(groups) })
		if i < 0 {
			return nil, caller, errNoClient
		}
		who = known.all[i]
	}
	caller.Name = who.Name
	if who.HasExpired(time.Now()) {
		return nil, caller, fmt.Errorf("the client expired on %s", who.Expires)
	}
	return who, caller, nil
}

const metadataPath = "/.well-known/oauth-protected-resource"

// resource returns the address of /mcp. The request's Host has been checked.
func (s *site) resource(r *http.Request) *url.URL {
	if public, err := url.Parse(s.PublicURL); err == nil && public.Host != "" {
		if strings.Trim(public.Path, "/") == "" {
			public.Path = "/mcp"
		}
		return public
	}
	if r.TLS != nil {
		return &url.URL{Scheme: "https", Host: r.Host, Path: "/mcp"}
	}
	return &url.URL{Scheme: "http", Host: r.Host, Path: "/mcp"}
}

// challenge has the SDK answer 401, in the form that MCP clients expect. The caller
// is not told the reason, which is in the logs.
func (s *site) challenge(w http.ResponseWriter, r *http.Request) {
	var options auth.RequireBearerTokenOptions
	if s.OIDC != nil {
		metadata := s.resource(r)
		metadata.Path = metadataPath + metadata.Path
		options.ResourceMetadataURL, options.Scopes = metadata.String(), s.OIDC.Scopes
	} else if len(strings.Fields(r.Header.Get("Authorization"))) != 2 { // the SDK would then name no scheme
		w.Header().Set("WWW-Authenticate", `Bearer realm="readgate"`)
	}
	refuse := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return nil, fmt.Errorf("%w: it is wrong, expired, or for another audience", auth.ErrInvalidToken)
	}
	auth.RequireBearerToken(refuse, &options)(http.NotFoundHandler()).ServeHTTP(w, r)
}

// serveMetadata tells a client where to get a token, and for which scopes (RFC 9728).
func serveMetadata(w http.ResponseWriter, r *http.Request, s *site) {
	if s.OIDC == nil {
		http.NotFound(w, r)
		return
	}
	auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: s.resource(r).String(), AuthorizationServers: []string{s.OIDC.Issuer},
		BearerMethodsSupported: []string{"header"}, ScopesSupported: s.OIDC.Scopes,
	}).ServeHTTP(w, r)
}
