package config

import (
	"slices"

	"readgate/internal/policy"
)

// Policy names what the model may not see.
type Policy struct {
	Mask []string `yaml:"mask"`
	Hide []string `yaml:"hide"`
}

// IsEmpty reports whether it withholds nothing.
func (p Policy) IsEmpty() bool { return len(p.Mask)+len(p.Hide) == 0 }

// With returns the policy that withholds what either does.
func (p Policy) With(other Policy) Policy {
	return Policy{Mask: slices.Concat(p.Mask, other.Mask), Hide: slices.Concat(p.Hide, other.Hide)}
}

// Rules checks the patterns, and returns nil if there are none.
func (p Policy) Rules() (*policy.Rules, error) { return policy.New(p.Mask, p.Hide) }
