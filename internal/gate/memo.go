package gate

import (
	"fmt"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/policy"
)

// memoKey keeps apart what callers with different policies or identities have derived.
type memoKey struct {
	connection, name, identity string
	rules                      *policy.Rules
}

// mostMemos bounds memory, since callers choose some of the names.
const mostMemos = 50_000

type memo struct{ basis, value any }

// Memo returns what build last gave for this grant under that name, as long as the
// basis is the same. A reload forgets all, and a failure is not kept.
func Memo[T any](s *Session, name string, basis any, build func() (T, error)) (T, error) {
	key := memoKey{s.grant.Connection, name, s.grant.Identity.Role, s.grant.Rules}
	if _, ofStructure := basis.(*catalog.Snapshot); !ofStructure { // settings bear only on rows
		key.identity = fmt.Sprintf("%q%q", key.identity, s.grant.Identity.Settings)
	}
	if kept, found := s.generation.memos.Load(key); found && kept.(memo).basis == basis {
		return kept.(memo).value.(T), nil
	}
	value, err := build()
	if err != nil {
		return value, err
	}
	_, replaced := s.generation.memos.Swap(key, memo{basis, value})
	if !replaced && s.generation.memoCount.Add(1)%mostMemos == 0 {
		s.generation.memos.Clear()
	}
	return value, nil
}

// Within is a basis for [Memo] that lasts for at most the given time.
func Within(lifetime time.Duration) any { return time.Now().UnixNano() / int64(lifetime) }
