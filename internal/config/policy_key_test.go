package config

import (
	"strings"
	"testing"

	"readgate/internal/policy"
)

func TestPseudonymsNeedAKey(t *testing.T) {
	const pasted = "a123456789abcdef0123456789abcdef0123456789abcdef"
	t.Setenv("SHORT_KEY", "canary")
	for variable, want := range map[string]string{
		"": "needs key_env", "UNSET_KEY": "UNSET_KEY is not set", "SHORT_KEY": "at least 32", pasted: "bare name",
	} {
		_, err := Policy{}.With(Policy{Pseudonymize: []string{"people.email"}, KeyEnv: variable}).Rules()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("key_env %q: got %v, want %q", variable, err, want)
		}
		if strings.Contains(err.Error(), "canary") || strings.Contains(err.Error(), pasted) {
			t.Errorf("the error quotes a key: %v", err)
		}
	}
}

func TestAddedPolicyOnlyWithholdsMore(t *testing.T) {
	t.Setenv("OWN_KEY", strings.Repeat("a", 32))
	t.Setenv("OTHER_KEY", strings.Repeat("b", 32))
	own := Policy{Mask: []string{"people.email"}, Pseudonymize: []string{"people.phone"}, KeyEnv: "OWN_KEY"}
	rules, err := own.With(Policy{Pseudonymize: []string{"people.email"}, KeyEnv: "OTHER_KEY"}).Rules()
	if err != nil {
		t.Fatal(err)
	}
	got := rules.Withheld([]policy.Column{{Name: "email"}, {Name: "phone"}}, policy.Name{Table: "people"})
	if got[0] != policy.AsMask || got[1] != policy.AsPseudonym {
		t.Errorf("got %v, want a mask and a pseudonym", got)
	}
	// Computed apart from this code, so that pseudonyms that people have noted stay valid.
	if got := rules.Key().Pseudonym("ada@example.com"); got != "p_bf7e9573ac8c58b3b6090d85" {
		t.Errorf("got %s, which is not of the connection's key", got)
	}
}
