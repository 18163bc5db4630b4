package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"readgate/internal/policy"
)

// Policy names what the model may not see.
type Policy struct {
	Mask         []string `yaml:"mask"`
	Pseudonymize []string `yaml:"pseudonymize"`
	Hide         []string `yaml:"hide"`
	KeyEnv       string   `yaml:"key_env"` // the variable that holds the key for pseudonyms
}

// IsEmpty reports whether it withholds nothing.
func (p Policy) IsEmpty() bool { return len(p.Mask)+len(p.Pseudonymize)+len(p.Hide) == 0 }

// With returns the policy that withholds what either does. If p has a key, that
// one is used, so a column keeps the pseudonyms that p gives it.
func (p Policy) With(other Policy) Policy {
	return Policy{
		Mask:         slices.Concat(p.Mask, other.Mask),
		Pseudonymize: slices.Concat(p.Pseudonymize, other.Pseudonymize),
		Hide:         slices.Concat(p.Hide, other.Hide),
		KeyEnv:       cmp.Or(p.KeyEnv, other.KeyEnv),
	}
}

// Rules checks the patterns and reads the key. It returns nil if there are no patterns.
func (p Policy) Rules() (_ *policy.Rules, err error) {
	spec := policy.Spec{Mask: p.Mask, Pseudonymize: p.Pseudonymize, Hide: p.Hide}
	if len(p.Pseudonymize) > 0 {
		if spec.Key, err = p.key(); err != nil {
			return nil, err
		}
	}
	return spec.Rules()
}

// keyVariable fits a variable's name. It is too short for a key, which an error must not quote.
var keyVariable = regexp.MustCompile(`^([A-Za-z_]\w{0,30}|[A-Z]+(_[A-Z0-9]+)+)$`)

func (p Policy) key() (policy.Key, error) {
	const howToMake = "make one with `openssl rand -hex 32`, and keep it in the environment or in .env"
	switch {
	case p.KeyEnv == "":
		return "", errors.New(
			"policy.pseudonymize needs key_env, the name of a variable that holds a key; " + howToMake,
		)
	case os.Getenv(p.KeyEnv) == "" && !keyVariable.MatchString(p.KeyEnv):
		return "", errors.New(
			"policy.key_env takes the bare name of a variable that is set, such as READGATE_POLICY_KEY",
		)
	case os.Getenv(p.KeyEnv) == "":
		return "", fmt.Errorf("policy.key_env: %s is not set; it needs a key: %s", p.KeyEnv, howToMake)
	}
	key, err := policy.NewKey(os.Getenv(p.KeyEnv))
	if err != nil {
		return "", fmt.Errorf("policy.key_env: in %s, %w; %s", p.KeyEnv, err, howToMake)
	}
	return key, nil
}
