package mongodb

import (
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine"
	"readgate/internal/guard"
	"readgate/internal/policy"
)

// buildInfo is the answer to the command of that name.
type buildInfo struct {
	Version string
	Numbers []int `bson:"versionArray"`
}

// hashes reports whether the server has $hexHash, which came with 8.3.
func (b buildInfo) hashes() bool { return slices.Compare(b.Numbers, []int{8, 3}) >= 0 }

// splitRules fills in the rules for masks and those for pseudonyms.
func (p *protector) splitRules() (err error) {
	spec := p.rules.Spec()
	if p.masks, err = policy.New(spec.Mask, nil); err != nil || !p.rules.Pseudonymizing() {
		return err
	}
	build, err := ask[buildInfo](p.ctx, p.db, doc("buildInfo", 1))
	if err == nil && build.hashes() {
		p.pseudonyms, err = policy.New(spec.Pseudonymize, nil)
	}
	return err
}

// pathsOf fits the paths that the patterns name, and those inside them.
func pathsOf(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	return newMask(patterns).masked
}

// pseudonymOf is the expression for a value's pseudonym, or for those of an array's
// items. A document, or a value that has no plain text, is masked.
func pseudonymOf(field string) bson.D {
	const item = "$$item"
	digest := doc("$hexHash", doc(
		"input", op("$concat", "$$"+policy.SecretName, doc("$toString", item)), "algorithm", "sha256"))
	digits := doc("$toLower", op("$substrCP", digest, 0, policy.PseudonymDigits))
	is := func(types ...any) bson.D { return op("$in", doc("$type", item), bson.A(types)) }
	one := op("$cond", is("string", "int", "long", "decimal", "objectId", "date"),
		op("$concat", policy.PseudonymPrefix, digits), op("$cond", is("null"), nil, policy.Mask))
	return op("$cond", op("$isArray", field),
		doc("$map", doc("input", field, "as", "item", "in", one)),
		doc("$let", doc("vars", doc("item", field), "in", one)))
}

// checkSecret looks at the decoded command, since JSON can spell a name with escapes.
func checkSecret(rules *policy.Rules, c command) error {
	if !rules.Pseudonymizing() {
		return nil
	}
	return rules.CheckSecret(relaxed(c.request(0)))
}

// approved returns the command of a read, with the secret as a variable if it needs that.
func (db *database) approved(read guard.Read) (*database, command, error) {
	db, c, err := db.read(read.Statement().Text)
	if err == nil && read.Secret() != "" && strings.Contains(read.Statement().Text, policy.SecretName) {
		c.options = with(c.options, "let", with(get[bson.D](c.options, "let"), policy.SecretName, read.Secret()))
	}
	return db, c, err
}

// withoutSecret cleans an error of a read that has the secret.
func withoutSecret(read guard.Read, err error) error {
	if read.Secret() == "" {
		return err
	}
	return engine.ErrorWithoutSecret(err)
}
