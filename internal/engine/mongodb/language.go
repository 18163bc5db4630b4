package mongodb

import (
	"encoding/json"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/value"
)

// language is that of JSON commands and their documents.
type language struct{}

func (language) Text(input engine.Input) (string, error) {
	switch {
	case input.Command == nil || input.SQL != "":
		return "", fault.New(fault.InvalidInput, "command required for mongodb connection").
			WithHint(`Pass a command such as {"find": "orders", "filter": {}}, and no sql.`)
	case !slices.Contains([]string{"", "{}", "[]"}, string(input.Params)):
		return "", fault.New(fault.InvalidInput, "params is for SQL connections only").
			WithHint("Write the values in the command.")
	}
	return inDatabase(string(input.Command), input.Database), nil
}

// inDatabase names the database in a command, as the server's protocol does.
func inDatabase(command, database string) string {
	members, isObject := strings.CutSuffix(strings.TrimSpace(command), "}")
	if database == "" || !isObject || strings.TrimSpace(members) == "{" {
		return command
	}
	return members + `,"$db":` + relaxed(database) + "}"
}

func (language) Quote(name string) string { return relaxed(name) }

func (language) Redact(text string) string { return redact(text) }

func (language) Ordered(statement guard.Statement) bool {
	return strings.Contains(statement.Text, `sort"`)
}

func (language) Script(comment string, statements []string) string {
	return "// " + comment + "\n// The account's authSource is the database in which this runs.\n" +
		"db.runCommand(" + strings.Join(statements, ")\ndb.runCommand(") + ")\n"
}

func (language) Idiom(_, _ string) string { return "" }

// Activity looks for the profiler's collection. The judge refuses $currentOp to everyone.
func (language) Activity(statement guard.Statement) string {
	const profile = "system.profile"
	c, err := reader{plain: true}.command(statement.Text)
	if err != nil || c.collection == profile || strings.Contains(relaxed(c.stages()), relaxed(profile)) {
		return profile
	}
	return ""
}

func (language) Traits() engine.Traits {
	return engine.Traits{
		Refusal: fault.MongoGuard, RowsUnit: "docs", GroupKey: "_id",
		LooseNames: true, LateColumns: true, PlanInOneCell: true,
	}
}

// Sample draws at random unless an order is asked for. A view would have to be
// computed whole for that, so it gives its first documents.
func (language) Sample(sample engine.Sample) (text string, random bool) {
	stages := bson.A{doc("$limit", sample.Rows)}
	switch {
	case sample.OrderBy != "":
		stages = slices.Insert(stages, 0, any(doc("$sort", doc(sample.OrderBy, -1))))
	case !isView(sample.Table) && !sample.First:
		stages, random = bson.A{doc("$sample", doc("size", sample.Rows))}, true
	}
	return inDatabase(relaxed(doc(aggregate, sample.Table.Name, "pipeline", stages)), sample.Table.Schema), random
}

// wrappedTypes names the Extended JSON wrappers as describe_table does.
var wrappedTypes = map[string]string{
	"$oid": "ObjectId", "$date": "datetime", "$numberLong": "int", "$numberDouble": "double",
	"$numberDecimal": "Decimal128", "$binary": "Binary", "$regularExpression": "Regex", "$timestamp": "Timestamp",
	"$uuid": typeUUID,
}

func (language) Fields(column string, cell value.Value, visit func(engine.Field)) {
	eachField(column, cell, 0, visit)
}

func eachField(path string, cell value.Value, depth int, visit func(engine.Field)) {
	field, text := engine.Field{Path: path, Type: "string", Value: cell, Key: cell}, cell.String()
	switch {
	case cell.Kind() == value.KindNull:
		return
	case cell.Kind() == value.KindBool:
		field.Type = "bool"
	case cell.IsNumeric() && strings.ContainsAny(text, ".eE"):
		field.Type = "double"
	case cell.IsNumeric():
		field.Type = "int"
	case cell.Kind() == value.KindJSON && text[0] == '[':
		field.Type = "array"
		var items []json.RawMessage
		_ = json.Unmarshal([]byte(text), &items) // it is a valid array
		// The fields of its documents lie below its path, as they do in a query.
		below := func(inner engine.Field) {
			if inner.Path != path {
				visit(inner)
			}
		}
		for _, item := range items {
			if depth < maxPathDepth && (item[0] == '{' || item[0] == '[') {
				eachField(path, value.FromJSON(item), depth+1, below)
			}
		}
	case cell.Kind() == value.KindJSON:
		var members map[string]json.RawMessage
		_ = json.Unmarshal([]byte(text), &members) // it is a valid object
		field.Type = engine.TypeObject
		for name, raw := range members {
			inner := value.FromJSON(raw)
			switch wrapped := wrappedTypes[name]; {
			case strings.HasPrefix(name, "$number"):
				field.Type, field.Key = wrapped, value.Decimal(inner.String())
			case wrapped != "":
				field.Type, field.Key = wrapped, inner
			case depth < maxPathDepth:
				eachField(path+"."+name, inner, depth+1, visit)
			}
		}
	}
	visit(field)
}
