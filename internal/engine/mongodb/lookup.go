package mongodb

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/outline"
	"readgate/internal/sqlscan"
)

// This file compares a command's constants with what a collection stores.

// operandOf takes a constant whose Extended JSON is still spelt out. One that is
// not text keeps its JSON, as opaque bytes in which no other spelling is sought.
func operandOf(constant any) (operand outline.Operand, known bool) {
	operand.Kind, operand.Text = sqlscan.BytesArg, relaxed(constant)
	switch constant := constant.(type) {
	case string:
		operand.Kind, operand.Text, operand.Type = sqlscan.StringArg, constant, "string"
	case bool:
		operand.Type = "bool"
	case int32, int64, float64, bson.Decimal128:
		operand.Type = "int"
	case bson.D:
		wrapper, inner := split(constant)
		operand.Type = wrappedTypes[wrapper]
		switch {
		case oneOf(get[string](inner, "subType"), "03", "3"):
			operand.Type = typeLegacyUUID
		case operand.Type == "Regex":
			operand.Type = ""
		}
	}
	return operand, operand.Type != ""
}

var plainPattern = regexp.MustCompile(`^(\^?)([\pL\d @,'-]+)(\$?)$`)

// likeOf turns a $regex that is plain text, with or without anchors, into a pattern for LIKE.
func likeOf(operators bson.D) (pattern string, isLike bool) {
	parts := plainPattern.FindStringSubmatch(get[string](operators, "$regex"))
	if parts == nil || len(operators) > 1 {
		return "", false
	}
	return engine.When(parts[1] == "", "%") + parts[2] + engine.When(parts[3] == "", "%"), true
}

// Lookup gives each item of an array as a value. Without operands it gives a row,
// if only of null, for every document that has the field.
func (language) Lookup(lookup engine.Lookup) engine.Input {
	var constants []string
	for _, operand := range lookup.Operands {
		switch {
		case lookup.Operator == outline.Like, lookup.Operator == outline.ILike:
			pattern := `\A` + strings.ReplaceAll(regexp.QuoteMeta(operand.Text), "%", ".*") + `\z`
			flags := engine.When(lookup.Operator == outline.ILike, "i") + "s"
			constants = append(constants, relaxed(bson.Regex{Pattern: pattern, Options: flags}))
		case operand.Kind == sqlscan.StringArg:
			constants = append(constants, relaxed(operand.Text))
		default:
			constants = append(constants, operand.Text)
		}
	}
	test := `{"$exists":true}`
	if constants != nil {
		test = `{"$in":[` + strings.Join(constants, ",") + `]}`
	}
	var stages []string
	if lookup.Window > 0 {
		stages = append(stages, relaxed(doc("$limit", lookup.Window)))
	}
	unwind := relaxed(doc("$unwind", doc("path", "$value", "preserveNullAndEmptyArrays", true)))
	stages = append(stages, `{"$match":{`+relaxed(lookup.Column)+`:`+test+`}}`,
		relaxed(doc("$project", doc("_id", 0, "value", "$"+lookup.Column))),
		unwind, unwind, // the path may pass through an array, and end in one
		`{"$project":{"value":{"$ifNull":["$value",null]}}}`, relaxed(doc("$limit", lookup.Rows)))
	command := `{"aggregate":` + relaxed(lookup.Table.Name) + `,"pipeline":[` + strings.Join(stages, ",") + `]}`
	return engine.Input{Command: json.RawMessage(command), Database: lookup.Table.Schema}
}

// family is some types whose values can equal each other.
type family struct{ name, advice string }

var (
	texts   = family{"text", "Compare it with text, or convert one side."}
	numbers = family{"numbers", "Write the number without quotes."}
	uuids   = family{"UUIDs", `Write {"$uuid": "…"}.`}
	binary  = family{"binary data", `Write {"$binary": …}, as a result shows it.`}
	legacy  = family{"legacy UUIDs", `Write {"$binary": …} as a result shows it, ` +
		"or ask the user to set uuidRepresentation in the connection's URL."}

	families = map[string]family{
		"string": texts, "int": numbers, "double": numbers, "Decimal128": numbers,
		"bool":     {"booleans", "Write true or false, without quotes."},
		"datetime": {"dates", `Write {"$date": "2024-02-29T00:00:00Z"}.`},
		"ObjectId": {"ObjectIds", `Write {"$oid": "…"}, or convert with $toObjectId.`},
		typeUUID:   uuids, typeLegacyUUID: legacy, "Binary": binary,
	}
)

// storedFamilies returns nil unless each type of a column, or of its items, has a family.
func storedFamilies(column catalog.Column) (stored []family) {
	for _, name := range strings.FieldsFunc(strings.Join(column.Types, "|"), func(r rune) bool {
		return strings.ContainsRune("|<>", r)
	}) {
		name, _, hasForm := strings.Cut(name, "(")
		switch {
		case oneOf(name, "null", "array", "unknown"):
		case families[name] == family{}:
			return nil
		case hasForm:
			stored = append(stored, uuids, legacy) // both spellings give these bytes
		default:
			stored = append(stored, families[name])
		}
	}
	return stored
}

func (language) Mismatch(column catalog.Column, use outline.Use) string {
	stored := storedFamilies(column)
	if stored == nil {
		return ""
	}
	if use.Role == outline.Summed && stored[0] == texts && !slices.Contains(stored, numbers) {
		return "holds text, which $sum and $avg pass over. Convert it first, as with $toDecimal."
	}
	misses := func(operand outline.Operand) bool {
		given := storedFamilies(catalog.Column{Types: []string{operand.Type}})
		// $binary can spell a UUID too.
		return given != nil && !slices.ContainsFunc(given, func(f family) bool {
			return slices.Contains(stored, f) || f == binary && slices.Contains(stored, uuids)
		})
	}
	// One bound of the wrong type empties a range, but one right value serves a list.
	i := slices.IndexFunc(use.Operands, misses)
	if i < 0 || use.Operator != outline.Ordered && !all(use.Operands, misses) {
		return ""
	}
	given := storedFamilies(catalog.Column{Types: []string{use.Operands[i].Type}})[0]
	advice := stored[0].advice
	if use.Role == outline.Joined {
		advice = "Convert one side first, as with $toObjectId or $toString."
	}
	return "holds " + stored[0].name + ", and was compared with " + given.name + ", so nothing matches. " + advice
}
