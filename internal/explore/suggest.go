package explore

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/gate"
	"readgate/internal/lexicon"
	"readgate/internal/value"
)

// Suggestion is a column that may deserve a mask or a pseudonym. It holds no value.
type Suggestion struct {
	Pattern   string `json:"pattern"`
	Treatment string `json:"treatment"` // [Mask] or [Pseudonymize]
	Reason    string `json:"reason"`

	column       columnID
	inPrimaryKey bool
}

// sensitiveNames fit a name's words, joined by spaces.
var sensitiveNames = []struct{ what, pattern string }{
	{"a credential", `pass ?(?:word|wd|phrase)\w*|pwd|secrets?|tokens?|(?:api|access|private|secret|license) ?keys?|` +
		`credentials?|salt|otp|totp|cvv|cvc`},
	{"an e-mail address", `e ?mails?`},
	{"a phone number", `(?:tele)?phones?|mobile|msisdn|fax`},
	{"a payment detail", `iban|pan|(?:card|account|routing) ?(?:number|no|num)|credit ?card`},
	{"an identity number", `ssn|social security|passport|national id|tax (?:id|number)|drivers? licen[sc]e`},
	{"pay", `salary|salaries|wages?|income|compensation|bonus`},
	{"a date of birth", `dob|birth ?(?:date|day)|date of birth`},
	{"an address", `address|street|ip|ip ?addr`},
}

// neverCompared holds the kinds that get a mask. A secret needs no comparing, and
// an amount or a date has so few values that its pseudonym could be guessed.
var neverCompared = []string{"a credential", "pay", "a date of birth", "password hashes", "tokens or keys"}

// aboutOnly ends the name of a column that tells of a secret, and does not hold it.
var aboutOnly = regexp.MustCompile(` (?:id|at|count|type|verified|enabled|confirmed|status)$|^(?:is|has) `)

var sensitiveValues = []struct {
	what string
	fits func(string) bool
}{
	{"e-mail addresses", regexp.MustCompile(`[\w.+-]+@[\w-]+\.[A-Za-z][\w.-]+`).MatchString},
	{"password hashes", regexp.MustCompile(`^\$(?:2[abxy]|argon2\w*|scrypt|pbkdf2\S*|[156y])\$|^pbkdf2_`).MatchString},
	{"tokens or keys", regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.|\b(?:[spr]k_(?:live|test)_|gh[pousr]_|xox[abp]-|AKIA)\w{8}|BEGIN [A-Z ]*PRIVATE KEY`).MatchString},
	{"card numbers", isCardNumber},
	{"IBANs", regexp.MustCompile(`^[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}$`).MatchString},
	{"social security numbers", regexp.MustCompile(`^\d{3}-\d\d-\d{4}$`).MatchString},
	{"phone numbers", regexp.MustCompile(`^\+\d[\d ()-]{7,18}$|^\(\d{3}\) ?\d{3}-\d{4}$`).MatchString},
}

// isCardNumber applies Luhn's check.
func isCardNumber(text string) bool {
	digits := []byte(strings.NewReplacer(" ", "", "-", "").Replace(text))
	if len(digits) < 14 || len(digits) > 19 || strings.Trim(string(digits), "0123456789") != "" || digits[0] == '0' {
		return false
	}
	slices.Reverse(digits)
	sum := 0
	for i, digit := range digits {
		n := int(digit-'0') << (i % 2)
		sum += n/10 + n%10
	}
	return sum%10 == 0
}

// suggestRows is the size of the sample from each table.
const suggestRows = 100

// SuggestMasks proposes columns of a table by their names and by a sample of
// their values. If the sample fails, it returns those by name with the error.
func SuggestMasks(ctx context.Context, s *gate.Session, table *catalog.Table) (suggestions []Suggestion, err error) {
	seen := &sightings{language: s.Language(), values: map[string]int{}, hits: map[string]map[string]int{}}
	seen.paths = engine.PathsOf(table)
	sample := engine.Sample{Table: table.Summary, Rows: suggestRows}
	if sample.Columns, _, err = selectable(table); err == nil {
		_, err = s.Sample(ctx, sample, seen)
	}
	var names []string
	for _, column := range table.Columns {
		if !column.Masked {
			names = append(names, column.Name)
		}
	}
	byName := make([]*regexp.Regexp, len(sensitiveNames))
	for i, kind := range sensitiveNames {
		byName[i] = regexp.MustCompile(`(?:^| )(?:` + kind.pattern + `)\d*(?: |$)`)
	}
	for _, name := range names {
		var reasons, kinds []string
		spaced := strings.Join(lexicon.Split(name[strings.LastIndexByte(name, '.')+1:]), " ")
		if i := slices.IndexFunc(byName, func(r *regexp.Regexp) bool { return r.MatchString(spaced) }); i >= 0 &&
			(!aboutOnly.MatchString(spaced) || byName[i].FindString(spaced) == spaced) {
			reasons = append(reasons, "the name suggests "+sensitiveNames[i].what)
			kinds = append(kinds, sensitiveNames[i].what)
		}
		for _, kind := range sensitiveValues {
			// One number in ten passes Luhn's check by chance.
			if hits := seen.hits[name][kind.what]; hits > 0 && 3*hits >= seen.values[name] {
				reasons = append(reasons, "values look like "+kind.what)
				kinds = append(kinds, kind.what)
			}
		}
		if reasons == nil {
			continue
		}
		column, treatment := columnID{table.ID, name}, Pseudonymize
		if slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(neverCompared, kind) }) {
			treatment = Mask
		}
		suggestions = append(suggestions, Suggestion{
			Pattern: column.pattern(), Treatment: treatment, Reason: strings.Join(reasons, "; "),
			column: column, inPrimaryKey: slices.Contains(table.PrimaryKey, name),
		})
	}
	return suggestions, err
}

// sightings counts the values of each column that look sensitive.
type sightings struct {
	language engine.Language
	paths    engine.Paths
	columns  []engine.Column
	values   map[string]int
	hits     map[string]map[string]int
}

func (s *sightings) Columns(columns []engine.Column) { s.columns = columns }

func (s *sightings) Row(row []value.Value) error {
	for i, cell := range row {
		s.language.Fields(s.columns[i].Name, cell, func(field engine.Field) {
			if field.Type != engine.TypeObject {
				s.count(s.paths.Fold(field.Path), field.Value)
			}
		})
	}
	return nil
}

func (s *sightings) count(name string, cell value.Value) {
	const longestRead = 4096
	if cell.Len() == 0 || cell.Kind() == value.KindBinary {
		return
	}
	if s.values[name]++; s.hits[name] == nil {
		s.hits[name] = map[string]int{}
	}
	text := cell.Cut(longestRead).String()
	for _, kind := range sensitiveValues {
		if kind.fits(text) {
			s.hits[name][kind.what]++
		}
	}
}
