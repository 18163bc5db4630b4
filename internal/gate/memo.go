package gate

import (
	"time"

	"readgate/internal/policy"
)

// memoKey keeps apart what callers with different policies have derived.
type memoKey struct {
	connection, name string
	rules            *policy.Rules
}

type memo struct{ basis, value any }

// Memo returns what build last gave for this grant under that name, as long as the
// basis is the same. A reload forgets all, and a failure is not kept.
func Memo[T any](s *Session, name string, basis any, build func() (T, error)) (T, error) {
	key := memoKey{s.grant.Connection, name, s.grant.Rules}
	if kept, found := s.generation.memos.Load(key); found && kept.(memo).basis == basis {
		return kept.(memo).value.(T), nil
	}
	value, err := build()
	if err == nil {
		s.generation.memos.Store(key, memo{basis, value})
	}
	return value, err
}

// Within is a basis for [Memo] that lasts for at most the given time.
func Within(lifetime time.Duration) any { return time.Now().UnixNano() / int64(lifetime) }
