package engine

import "context"

// Identity is who a call runs as inside the database. An engine that sets
// [Driver.Impersonates] applies it to each statement, and leaves none of it behind.
type Identity struct {
	Name     string // of the caller, for the server's own views and logs
	Role     string
	Settings []Setting
}

// Setting is a custom setting, such as row security reads.
type Setting struct{ Name, Value string }

// Narrows reports whether the identity bears on what can be read.
func (i Identity) Narrows() bool { return i.Role != "" || len(i.Settings) > 0 }

type identityKey struct{}

// WithIdentity returns the context for the statements of one call.
func WithIdentity(ctx context.Context, identity Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, identity)
}

// IdentityOf returns the identity of a call, or the zero one.
func IdentityOf(ctx context.Context) Identity {
	identity, _ := ctx.Value(identityKey{}).(Identity)
	return identity
}
