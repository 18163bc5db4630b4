package joins

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"readgate/internal/catalog"
	"readgate/internal/lexicon"
)

func stemSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[lexicon.Stem(word)] = true
	}
	return set
}

var (
	// keyWords end the name of a column that identifies something.
	keyWords = stemSet("id key code number sk uuid guid pk ref")
	// decoration says what kind of table it is, and not what its rows are.
	decoration = stemSet("d f t dim fact fct tbl table ref lkp lookup stg src raw master info data list details")
	// selfRoles name another row of the same table, and personRoles one of people.
	selfRoles   = stemSet("parent manager supervisor boss reports predecessor previous next")
	personRoles = stemSet("manager supervisor representative agent clerk owner author creator approver assignee by")
	people      = []string{lexicon.Stem("employee"), "staff", "user", "person"}
	// plainWords are too common as names to tell that two columns are one.
	plainWords = stemSet("name title type date year time value status description")
)

// counts fits the name of a column that counts things, such as votes or units_ordered.
var counts = regexp.MustCompile(`(?i)[^su]s$|ed$`)

// isInitials reports whether a key is named as cid or c_id would be for customers.
func isInitials(name string, entity []string) bool {
	initials := ""
	for _, stem := range entity {
		initials += stem[:1]
	}
	return strings.EqualFold(strings.ReplaceAll(name, "_", ""), initials+"id")
}

func isSelfRole(stem string) bool { return selfRoles[stem] }

func last(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// entityOf drops the numbers and the decoration round a table's name.
func entityOf(stems []string) []string {
	stems = slices.DeleteFunc(slices.Clone(stems), lexicon.IsNumber)
	for len(stems) > 1 && decoration[stems[0]] {
		stems = stems[1:]
	}
	for len(stems) > 1 && (decoration[last(stems)] || keyWords[last(stems)]) {
		stems = stems[:len(stems)-1]
	}
	return stems
}

// withoutKeyWords returns what a column's name says that it identifies.
func withoutKeyWords(stems []string) (subject []string, isKey bool) {
	subject = stems
	for len(subject) > 0 && keyWords[last(subject)] {
		subject = subject[:len(subject)-1]
	}
	if len(subject) == len(stems) && len(stems) > 1 && stems[0] == "id" {
		subject = stems[1:]
	}
	return subject, len(subject) < len(stems)
}

func sameWord(a, b string) bool {
	return a == b || lexicon.Abbreviates(a, b) || lexicon.Abbreviates(b, a)
}

// endsAlike reports whether words ends in the others, of which there are some.
func endsAlike(words, ending []string) bool {
	return len(ending) > 0 && len(words) >= len(ending) &&
		slices.EqualFunc(words[len(words)-len(ending):], ending, sameWord)
}

// startsAlike reports whether words starts with the others, as user_external does with user.
func startsAlike(words, start []string) bool {
	return len(start) > 0 && len(words) > len(start) && slices.Equal(words[:len(start)], start)
}

// Families of types. Columns of two different ones seldom join.
const (
	unknownFamily = iota
	numbers
	texts
	identifiers
	times
	unlinkable
)

var families = []struct {
	family  int
	pattern *regexp.Regexp
}{
	{unlinkable, regexp.MustCompile(`bool|json|xml|^object$|point|geo|vector|interval`)},
	{identifiers, regexp.MustCompile(`uuid|objectid|uniqueidentifier`)},
	{times, regexp.MustCompile(`date|time`)},
	{numbers, regexp.MustCompile(`int|serial|num|dec|real|float|double`)},
	{texts, regexp.MustCompile(`char|text|string`)},
}

// familyByType spares the patterns, since a schema has few types and many columns.
var familyByType sync.Map

func family(declared string) int {
	if known, found := familyByType.Load(declared); found {
		return known.(int)
	}
	found := unknownFamily
	for _, f := range slices.Backward(families) {
		if f.pattern.MatchString(strings.ToLower(declared)) {
			found = f.family
		}
	}
	familyByType.Store(declared, found)
	return found
}

// child is a column that may refer to a parent.
type child struct {
	table         *catalog.Table
	column        catalog.Column
	named, entity []string // as of a parent
	stems         []string
}

// refersTo weighs the names and types of a column and a key. It returns 0 if
// nothing speaks for a link.
func (c child) refersTo(p *parent) (confidence float64, evidence string) {
	if p.table == c.table && p.column.Name == c.column.Name {
		return 0, ""
	}
	confidence, evidence = c.byName(p)
	own, other := family(c.column.Type), family(p.column.Type)
	if own != other && own != unknownFamily && other != unknownFamily {
		confidence, evidence = confidence-0.25, evidence+", but the types differ"
	}
	if !p.declared {
		confidence, evidence = confidence-0.1, evidence+"; the target is no declared key"
	}
	return max(0, confidence), evidence
}

func (c child) byName(p *parent) (confidence float64, evidence string) {
	subject, isKey := withoutKeyWords(c.stems)
	keySubject, keyIsKey := withoutKeyWords(p.own)
	telling := slices.ContainsFunc(keySubject, func(stem string) bool { return !plainWords[stem] })
	// A table's own key refers to another only if it is that table's by name.
	isOwnKey := slices.Equal(c.table.PrimaryKey, []string{c.column.Name}) ||
		c.table.PrimaryKey == nil && endsAlike(c.entity, subject)
	ownsName := endsAlike(p.entity, keySubject) || endsAlike(keySubject, p.entity) ||
		startsAlike(keySubject, p.entity) || isInitials(p.column.Name, p.entity)
	sameKeyWord := last(c.stems) == last(p.own)
	switch {
	case p.table == c.table:
		return c.bySelfRole(p, subject, isKey)
	case isKey && len(subject) == len(c.named) && endsAlike(c.named, subject) && (isOwnKey || len(subject) > 1),
		isOwnKey && endsAlike(c.entity, subject) && len(c.named) <= len(p.named):
		return 0, ""
	case telling && slices.Equal(c.stems, p.own) && ownsName:
		return 0.9, "it has the name of the key"
	case isKey && endsAlike(subject, p.entity) && (p.primary || sameKeyWord && len(keySubject) <= len(p.entity)):
		return 0.85 - 0.1*float64(min(1, len(subject)-len(p.entity))), "it is named after the table"
	case len(c.stems) > len(p.own) && slices.Equal(c.stems[len(c.stems)-len(p.own):], p.own) &&
		(telling || endsAlike(c.stems[:len(c.stems)-len(p.own)], p.entity)):
		return 0.72, "its name ends in that of the key"
	case telling && slices.Equal(c.stems, p.own) && p.declared && !isOwnKey:
		return 0.7, "it has the name of the key"
	case telling && slices.Equal(c.stems, p.own) && keyIsKey:
		return 0.45, "both keys have one name"
	case !p.primary && c.table.PrimaryKey != nil:
		return 0, ""
	case isKey && endsAlike(p.entity, subject) && !isOwnKey:
		return 0.62, "it is named after a part of the table's name"
	case !isKey && (isOwnKey && !p.primary || counts.MatchString(c.column.Name)):
		return 0, ""
	case !isKey && len(subject) == len(p.entity) && endsAlike(subject, p.entity):
		return 0.65, "it has the name of the table"
	case !isKey && !isOwnKey && (endsAlike(subject, p.entity) || telling && slices.Equal(subject, keySubject)):
		return 0.45, "its name ends in that of the table"
	case personRoles[last(subject)] && slices.Contains(people, last(p.entity)) && (isKey || last(subject) == "by"):
		return 0.55, "its name is a person's role"
	}
	return 0, ""
}

func (c child) bySelfRole(p *parent, subject []string, isKey bool) (confidence float64, evidence string) {
	const another = "its name speaks of another row of the table"
	if last(subject) == "to" { // reports_to
		subject = subject[:len(subject)-1]
	}
	switch {
	case !p.primary:
	case isKey && len(subject) > len(p.entity) && endsAlike(subject, p.entity) &&
		slices.ContainsFunc(subject, isSelfRole):
		return 0.8, another
	case isKey && len(subject) > len(p.entity) && endsAlike(subject, p.entity):
		return 0.45, another
	case last(subject) == "parent", selfRoles[last(subject)] && slices.Contains(people, last(p.entity)):
		return 0.65, another
	case isKey && slices.ContainsFunc(subject, isSelfRole):
		return 0.5, another
	}
	return 0, ""
}

// closeness breaks ties between parents. It favours the same schema, a table with
// a like name, a primary key, a short name, and a table over a view.
func (c child) closeness(p *parent) (bonus float64) {
	if p.table.Schema == c.table.Schema {
		bonus += 0.12
	}
	shared := 0
	for shared < min(len(c.table.Name), len(p.table.Name)) && c.table.Name[shared] == p.table.Name[shared] {
		shared++
	}
	if strings.Contains(c.table.Name[:shared], "_") {
		bonus += 0.12
	}
	if p.primary {
		bonus += 0.02
	}
	if p.table.Type == catalog.TypeView {
		bonus -= 0.05
	}
	subject, _ := withoutKeyWords(c.stems)
	for _, stem := range p.entity {
		if slices.ContainsFunc(subject, func(own string) bool { return sameWord(own, stem) }) {
			bonus += 0.01
		}
	}
	return bonus - 0.002*float64(len(p.named))
}
