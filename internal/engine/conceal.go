package engine

import (
	"errors"
	"regexp"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/policy"
)

// hexRun fits what may be the secret, or a piece of it in a text that was cut short.
var hexRun = regexp.MustCompile(`(?:\b` + policy.PseudonymPrefix + `)?[0-9a-f]{12,}`)

// WithoutSecret cleans a plan or a message of an engine that writes the secret into
// the query. It does not compare with the secret, since that would confirm a guess.
func WithoutSecret(text string) string {
	return hexRun.ReplaceAllStringFunc(text, func(run string) string {
		if policy.IsPseudonym(run) || strings.Trim(run, "0123456789") == "" {
			return run
		}
		return policy.Mask
	})
}

// ErrorWithoutSecret is [WithoutSecret] for an error.
func ErrorWithoutSecret(err error) error {
	failure, ok := errors.AsType[*fault.Error](err)
	if !ok || !hexRun.MatchString(failure.Reason+" "+failure.Name) {
		return err
	}
	clean := *failure
	clean.Reason, clean.Name = WithoutSecret(failure.Reason), WithoutSecret(failure.Name)
	return &clean
}
