package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"readgate/internal/config"
	"readgate/internal/gate"
	"readgate/internal/value"
)

// issuer is an OpenID provider. It is discovered at first use, so that the
// server starts while the provider is down.
type issuer struct {
	config.OIDC
	log *slog.Logger

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	failedAt time.Time
}

var errIssuerDown = errors.New("the issuer cannot be reached")

// Discover reads a provider's metadata, which must name exactly that issuer.
func Discover(settings config.OIDC) (*oidc.Provider, error) {
	client := &http.Client{Timeout: 5 * time.Second}
	return oidc.NewProvider(oidc.ClientContext(context.Background(), client), settings.Issuer)
}

func (i *issuer) discover() (*oidc.IDTokenVerifier, error) {
	const retry = 2 * time.Second
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.verifier == nil && time.Since(i.failedAt) > retry {
		provider, err := Discover(i.OIDC)
		if err != nil {
			i.log.Error("the OIDC issuer cannot be reached", "error", err)
			i.failedAt = time.Now()
			return nil, errIssuerDown
		}
		i.verifier = provider.Verifier(&oidc.Config{ClientID: i.Audience})
	}
	if i.verifier == nil {
		return nil, errIssuerDown
	}
	return i.verifier, nil
}

// verify checks a token's signature, issuer, audience and expiry, and returns the
// person. A nil issuer accepts none.
func (i *issuer) verify(ctx context.Context, token string) (caller gate.Caller, err error) {
	if i == nil || strings.Count(token, ".") != 2 {
		return caller, errors.New("unknown token")
	}
	verifier, err := i.discover()
	if err != nil {
		return caller, err
	}
	var claims map[string]json.RawMessage
	verified, err := verifier.Verify(ctx, token)
	if err == nil {
		err = verified.Claims(&claims)
	}
	if err != nil {
		return caller, i.reason(err)
	}
	caller.Subject, caller.Claim = verified.Subject, func(name string) []string { return claimValues(claims, name) }
	caller.Email = strings.Join(caller.Claim("email"), ",")
	// Keycloak and Cognito mark the tokens that only tell a client who has logged in.
	if slices.Contains(caller.Claim("typ"), "ID") || slices.Contains(caller.Claim("token_use"), "id") {
		return caller, errors.New("an ID token, where an access token is needed")
	}
	return caller, nil
}

// reason words the verifier's error, which may quote what a stranger sent.
func (i *issuer) reason(err error) error {
	_, expired := errors.AsType[*oidc.TokenExpiredError](err)
	switch text := err.Error(); {
	case expired:
		return errors.New("the token has expired")
	case strings.HasPrefix(text, "oidc: id token issued by a different provider"):
		return fmt.Errorf("the token's issuer is not %s", i.Issuer)
	case strings.HasPrefix(text, "oidc: expected audience"):
		return fmt.Errorf("the token's audience is not %s", i.Audience)
	case strings.HasPrefix(text, "oidc: current time"):
		return errors.New("the token is not valid yet")
	case strings.HasPrefix(text, "failed to verify signature"):
		return errors.New("the token's signature is not the issuer's, or its keys cannot be fetched")
	}
	return errors.New("the token is malformed, or signed with an algorithm that the issuer does not offer")
}

// groups returns the values of the claim that picks a client.
func (i *issuer) groups(caller gate.Caller) []string {
	values := caller.Claim(i.Claim)
	if i.Claim == "scp" || i.Claim == "scope" { // OAuth separates scopes by spaces; a group's name may hold one
		return append(strings.Fields(strings.Join(values, " ")), values...)
	}
	return values
}

// claimValues reads a string, a number or a list of them. A claim that is not there
// under its whole name may be a path, as realm_access.roles is.
func claimValues(claims map[string]json.RawMessage, name string) (values []string) {
	raw, whole := claims[name]
	if first, rest, nested := strings.Cut(name, "."); !whole && nested {
		var inner map[string]json.RawMessage
		_ = json.Unmarshal(claims[first], &inner) // anything else has no such claim
		return claimValues(inner, rest)
	}
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	for _, item := range items {
		if v := value.FromJSON(item); whole && (v.Kind() == value.KindText || v.IsNumeric()) {
			values = append(values, v.String())
		}
	}
	return values
}
