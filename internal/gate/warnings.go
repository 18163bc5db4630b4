package gate

import "slices"

// mostWarnings bounds what a reply spends on them.
const mostWarnings = 5

type warning struct{ code, text string }

// Warn adds a warning to the call's reply, and its code to the audit line.
func (s *Session) Warn(code, text string) {
	if w := (warning{code, text}); len(s.warnings) < mostWarnings && !slices.Contains(s.warnings, w) {
		s.warnings = append(s.warnings, w)
	}
}

// Warnings returns the call's warnings as "code: text". They take at most a third
// of the reply's bytes.
func (s *Session) Warnings() (texts []string) {
	for _, w := range s.warnings {
		texts = append(texts, clip(w.code+": "+w.text, s.grant.Limits.ResultBytes/3/len(s.warnings)))
	}
	return texts
}

func (s *Session) warningCodes() (codes []string) {
	for _, w := range s.warnings {
		if !slices.Contains(codes, w.code) {
			codes = append(codes, w.code)
		}
	}
	return codes
}
