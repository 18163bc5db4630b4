package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/policy"
	"readgate/internal/sqlscan"
)

// This file tells which stored functions provably read no table.

// wordPattern fits any of the words, also straight after a number.
func wordPattern(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[^a-z_])(?:` + words + `)(?:\W|$)`)
}

// MySQL prints a body without its escapes, so its strings cannot be told from its
// code. These words are therefore sought in all of the text.
var (
	selectWord = wordPattern(`select`)
	fromWord   = wordPattern(`from`)
	tableWord  = wordPattern(`table|call|handler|show|describe|explain|execute|prepare|insert\s+into|update|delete|` +
		`nextval|lastval|currval|value\s+for|type\s+of`)
	// enclosers start or end a string or a comment.
	enclosers = strings.NewReplacer("'", " ", `"`, " ", `\`, " ", "#", " ", "--", " ", "/*", " ", "*/", " ")
)

// screenCalls refuses each call of a stored function, unless the operator vouches
// for it or it reads no table. Homes are the schemas in which an unqualified name
// may be resolved.
func (p *protection) screenCalls(ctx context.Context, tokens sqlscan.Tokens, homes []string, inBody bool) error {
	calls, err := p.foreignCalls(ctx, tokens, "", policy.RefuseFunction)
	if err != nil {
		return err
	}
	for _, call := range calls {
		routines, err := p.routines(ctx, call)
		if err != nil {
			return err
		}
		// A view or a body may call a function that the account cannot see. A view then quotes its name.
		if len(routines) == 0 && (call.quoted || inBody) {
			return policy.RefuseFunction(call.name)
		}
		unseen := !call.qualified && slices.ContainsFunc(homes, func(home string) bool {
			return !slices.ContainsFunc(routines, func(r routine) bool { return r.Schema == home })
		})
		for _, r := range routines {
			if p.settings.Vouches(r.Schema, r.Name) {
				continue
			}
			if err := p.screenBody(ctx, r); unseen || fault.Is(err, fault.Policy) {
				return policy.RefuseFunction(call.name)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// screenBody refuses a function that may read a table or a variable, itself or
// through another.
func (p *protection) screenBody(ctx context.Context, r routine) error {
	if slices.Contains(p.screened, r) { // a refusal ends the whole check, so this one has passed or is being checked
		return nil
	}
	p.screened = append(p.screened, r)
	// In ORACLE mode a call needs neither brackets nor CALL.
	unreadable := r.Body == "" || r.Language != "SQL" || strings.Contains(r.Mode, "ORACLE")
	selects := selectWord.MatchString(r.Body) && fromWord.MatchString(r.Body)
	if unreadable || selects || tableWord.MatchString(r.Body) || hasVariable.MatchString(r.Body) {
		return policy.RefuseFunction(r.Name)
	}
	for _, body := range []string{r.Body, enclosers.Replace(r.Body)} {
		tokens, err := syntaxOf(r.Mode).Scan(body)
		if err != nil {
			return policy.RefuseFunction(r.Name)
		}
		if err := p.screenCalls(ctx, tokens, []string{r.Schema}, true); err != nil {
			return err
		}
	}
	return nil
}

// hasVariable passes over the string '@', which is what splits an address.
var hasVariable = regexp.MustCompile(`(?:^|[^'])@|@(?:[^']|$)`)
