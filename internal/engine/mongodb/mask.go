package mongodb

import (
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/policy"
)

// maskDepth is how many documents and arrays deep the mask looks, since an
// expression cannot recurse. What lies deeper and might match is masked whole.
const maskDepth = 12

// mask is the masked paths of one collection. The server runs the same two
// expressions over the names in each document, so no field has to be known.
type mask struct {
	masked *regexp.Regexp // a masked path, or one inside it
	above  *regexp.Regexp // a path that may hold a masked one; nil if none may
	// Of the masked paths, one reads as a pseudonym if it fits named and not hidden. Both may be nil.
	named, hidden *regexp.Regexp
}

func newMask(patterns []string) mask {
	var masked, above []string
	for _, pattern := range patterns {
		masked = append(masked, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"))
		// A * also stands for dots. A final one adds nothing above: what leads to it is masked already.
		head, _, wild := strings.Cut(strings.TrimRight(pattern, "*"), "*")
		for i := range len(head) {
			if head[i] == '.' {
				above = append(above, regexp.QuoteMeta(head[:i]))
			}
		}
		if wild {
			above = append(above, regexp.QuoteMeta(head)+".*")
		}
	}
	m := mask{masked: regexp.MustCompile(`(?is)\A(?:` + strings.Join(masked, "|") + `)(?:\.|\z)`)}
	if above != nil {
		m.above = regexp.MustCompile(`(?is)\A(?:` + strings.Join(above, "|") + `)\z`)
	}
	return m
}

// covers reports whether a path of a query is masked, or lies inside what is.
func (m mask) covers(path string) bool { return fits(m.masked, path) }

// mayHold reports whether the value at a path of a query may hold a masked one.
func (m mask) mayHold(path string) bool { return m.above != nil && fits(m.above, path) }

// fits tries each reading of a path: a number in it is a name, or a position in an array.
func fits(paths *regexp.Regexp, path string) bool {
	const mostReadings = 64
	parts := strings.Split(path, ".")
	readings := parts[:1:1]
	for _, part := range parts[1:] {
		var longer []string
		for _, reading := range readings {
			longer = append(longer, reading+"."+part)
		}
		if isPosition(part) {
			longer = append(longer, readings...)
		}
		if readings = longer; len(readings) > mostReadings {
			return true
		}
	}
	return slices.ContainsFunc(readings, paths.MatchString)
}

func isPosition(part string) bool { return part == "$" || strings.Trim(part, "0123456789") == "" }

// stage returns the stage that masks each document. It keeps the order of
// fields, and adds none.
func (m mask) stage() bson.D {
	depth := maskDepth
	if m.above == nil {
		depth = 0
	}
	root := each(doc("$objectToArray", "$$ROOT"), doc("k", "$$e.k", "v", "$$e.v", "path", "$$e.k"))
	return doc("$replaceRoot", doc("newRoot", doc("$arrayToObject", each(root, doc("k", "$$e.k", "v", m.value(depth))))))
}

// value is the expression for what shows of the entry e: the value v, under
// the key k, at path.
func (m mask) value(depth int) bson.D {
	matches := func(paths *regexp.Regexp) bson.D {
		return doc("$regexMatch", doc("input", "$$e.path", "regex", paths.String()))
	}
	var withheld any = policy.Mask
	if m.named != nil {
		tests := []any{matches(m.named)}
		if m.hidden != nil {
			tests = append(tests, op("$not", matches(m.hidden)))
		}
		withheld = op("$cond", op("$and", tests...), pseudonymOf("$$e.v"), policy.Mask)
	}
	shown := op("$cond", matches(m.masked), withheld, "$$e.v")
	if m.above == nil {
		return shown
	}
	isArray := op("$isArray", "$$e.v")
	var opened any = policy.Mask
	if depth > 0 {
		items := doc("$map", doc("input", "$$e.v", "in", doc("k", "", "v", "$$this", "path", "$$e.path")))
		members := doc("$map", doc("input", doc("$objectToArray", "$$e.v"),
			"in", doc("k", "$$this.k", "v", "$$this.v", "path", op("$concat", "$$e.path", ".", "$$this.k"))))
		opened = doc("$let", doc(
			"vars", doc("entries", each(op("$cond", isArray, items, members), doc("k", "$$e.k", "v", m.value(depth-1)))),
			"in", op("$cond", isArray, "$$entries.v", doc("$arrayToObject", "$$entries"))))
	}
	opens := op("$and", op("$in", doc("$type", "$$e.v"), bson.A{"object", "array"}), matches(m.above), op("$not", matches(m.masked)))
	return op("$cond", opens, opened, shown)
}

func each(entries, result any) bson.D {
	return doc("$map", doc("input", entries, "as", "e", "in", result))
}
