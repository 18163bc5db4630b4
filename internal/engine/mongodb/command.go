package mongodb

import (
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// The commands that read.
const (
	find           = "find"
	aggregate      = "aggregate"
	count          = "count"
	countDocuments = "countDocuments"
	estimatedCount = "estimatedDocumentCount"
	distinct       = "distinct"
)

// commandFields lists what each command takes besides commonFields.
var commandFields = map[string][]string{
	find: {
		"filter", "query", "projection", "sort", "skip", "limit", "hint", "collation", "batchSize", "singleBatch",
		"let", "allowDiskUse", "min", "max", "returnKey", "showRecordId",
	},
	aggregate:      {"pipeline", "cursor", "collation", "let", "hint", "allowDiskUse"},
	count:          {"filter", "query", "skip", "limit", "hint", "collation"},
	countDocuments: {"filter", "query", "skip", "limit", "hint", "collation"},
	estimatedCount: {},
	distinct:       {"key", "filter", "query", "hint", "collation"},
}

var commonFields = []string{"comment", "maxTimeMS", "readConcern", "$db"}

// command is a read. It has no way to name another command, so what the session
// builds from it is a read whatever the judge has said.
type command struct {
	name       string
	database   string // empty for the connection's own
	collection string // empty for a pipeline that starts with $documents

	filter, projection, sort bson.D
	pipeline                 bson.A
	key                      string
	skip, limit              int64  // 0 for none
	batchSize                int64  // 0 for the server's
	options                  bson.D // passed on as they are
}

// read reads a command, and returns the database that it is for.
func (db *database) read(text string) (*database, command, error) {
	c, err := reader{uuids: db.uuids}.command(text)
	if err == nil && c.database != "" && !db.Serves(c.database) {
		err = refuse("field_not_allowed: $db", "Pass one that list_databases shows, as the argument database.")
	}
	return db.in(c.database), c, err
}

// command reads the text of a command, and checks its shape.
func (r reader) command(text string) (command, error) {
	document, err := r.document(text)
	if err != nil {
		return command{}, err
	}
	if len(document) == 0 {
		return command{}, refuse("empty_command", onlyReads)
	}
	// Some clients sort an object's keys, which puts a field before its command.
	if at := slices.IndexFunc(document, func(member bson.E) bool {
		fields, isCommand := commandFields[member.Key]
		return isCommand && (oneOf(document[0].Key, fields...) || oneOf(document[0].Key, commonFields...))
	}); at > 0 {
		document[0], document[at] = document[at], document[0]
	}
	c := command{name: document[0].Key, collection: get[string](document[0].Value), filter: bson.D{}}
	fields, known := commandFields[c.name]
	if !known {
		return c, refuse("command_not_allowed: "+c.name, onlyReads)
	}
	for _, field := range document[1:] {
		if !oneOf(field.Key, fields...) && !oneOf(field.Key, commonFields...) {
			return c, refuse("field_not_allowed: "+field.Key, c.name+" takes "+strings.Join(slices.Concat(fields, commonFields), ", ")+".")
		}
		if want := c.set(field); want != "" {
			return c, refuse(field.Key+"_must_be_"+want, "Correct "+field.Key+" and send the command again.")
		}
	}
	collectionless := c.name == aggregate && amount(document[0].Value) == 1
	switch {
	case get[any](document, "filter") != nil && get[any](document, "query") != nil:
		return c, refuse("field_not_allowed: query", "query is another name for filter; give one of them.")
	case c.name == aggregate && c.pipeline == nil:
		return c, refuse("aggregate_missing_pipeline", "Pass the stages as a list in pipeline.")
	case c.name == distinct && c.key == "":
		return c, refuse("distinct_key_required", "Pass the field's name as key.")
	case c.collection == "" && !collectionless:
		return c, badCollection()
	}
	return c, nil
}

// set takes a field, or says what its value has to be.
func (c *command) set(field bson.E) (want string) {
	document, isDocument := field.Value.(bson.D)
	n, isInteger := integer(field.Value)
	switch field.Key {
	case "filter", "query", "projection", "sort", "collation", "let", "cursor", "min", "max", "readConcern":
		if !isDocument {
			return "dict"
		}
	case "skip", "limit", "batchSize":
		if !isInteger || n < 0 {
			return "non_negative_int"
		}
	}
	switch field.Key {
	case "filter", "query":
		c.filter = document
	case "projection":
		c.projection = document
	case "sort":
		c.sort = document
	case "skip":
		c.skip = n
	case "limit":
		c.limit = n
	case "batchSize":
		c.batchSize = n
	case "cursor":
		if c.batchSize = amount(document, "batchSize"); c.batchSize < 0 || len(without(document, "batchSize")) > 0 {
			return "empty_or_batch_size"
		}
	case "pipeline":
		c.pipeline = get[bson.A](field.Value)
	case "key":
		if c.key = get[string](field.Value); c.key == "" {
			return "string"
		}
	case "$db":
		if c.database = get[string](field.Value); c.database == "" {
			return "string"
		}
	case "maxTimeMS": // the call's deadline takes its place
	case "readConcern":
		// linearizable writes to the oplog, and the other members make the server wait.
		if len(document) != 1 || !oneOf(get[string](document, "level"), "local", "available", "majority", "snapshot") {
			return "local_available_majority_or_snapshot"
		}
		fallthrough
	default:
		c.options = append(c.options, field)
	}
	return ""
}

// request returns the command for the server, for at most maxRows documents if
// that is positive.
func (c command) request(maxRows int) bson.D {
	var request bson.D
	add := func(wanted bool, key string, value any) {
		if wanted {
			request = append(request, bson.E{Key: key, Value: value})
		}
	}
	switch c.name {
	case find:
		if maxRows > 0 && (c.limit == 0 || c.limit > int64(maxRows)) {
			c.limit = int64(maxRows)
		}
		request = doc(find, c.collection, "filter", c.filter)
		add(len(c.projection) > 0, "projection", c.projection)
		add(len(c.sort) > 0, "sort", c.sort)
		add(c.batchSize > 0, "batchSize", c.batchSize)
	case count, estimatedCount:
		request = doc(count, c.collection)
		add(len(c.filter) > 0, "query", c.filter)
	case distinct:
		request = doc(distinct, c.collection, "key", c.key, "query", c.filter)
	default:
		pipeline, cursor := c.stages(), bson.D{}
		if maxRows > 0 {
			pipeline = append(pipeline, doc("$limit", maxRows))
		}
		if c.batchSize > 0 {
			cursor = doc("batchSize", c.batchSize)
		}
		add(c.collection == "", aggregate, 1)
		add(c.collection != "", aggregate, c.collection)
		return slices.Concat(request, doc("pipeline", pipeline, "cursor", cursor), c.options)
	}
	add(c.skip > 0, "skip", c.skip)
	add(c.limit > 0, "limit", c.limit)
	return append(request, c.options...)
}

// stages returns a new pipeline that does the command's work. A count of
// nothing gives no document.
func (c command) stages() bson.A {
	stages := append(bson.A{}, c.pipeline...)
	add := func(wanted bool, name string, argument any) {
		if wanted {
			stages = append(stages, doc(name, argument))
		}
	}
	add(len(c.filter) > 0, "$match", c.filter)
	add(len(c.sort) > 0, "$sort", c.sort)
	add(c.skip > 0, "$skip", c.skip)
	add(c.limit > 0, "$limit", c.limit)
	// In a find, a projection of nothing but $meta keeps the other fields.
	if others := without(c.projection, "_id"); len(others) > 0 && all(others, isMetadata) && !includesID(c.projection) {
		add(true, "$addFields", others)
		add(len(others) < len(c.projection), "$project", doc("_id", 0))
	} else {
		add(len(c.projection) > 0, "$project", c.projection)
	}
	add(c.counts(), "$count", count)
	if c.name != distinct {
		return stages
	}
	parts := strings.Split(c.key, ".")
	for i := range parts {
		add(true, "$unwind", doc("path", "$"+strings.Join(parts[:i+1], "."), "preserveNullAndEmptyArrays", true))
	}
	// Only $arrayToObject can give a field a name with dots.
	named := op("$arrayToObject", bson.A{doc("k", doc("$literal", c.key), "v", "$_id")})
	return append(stages, doc("$match", doc(c.key, doc("$exists", true))), doc("$group", doc("_id", "$"+c.key)),
		doc("$sort", doc("_id", 1)), doc("$replaceRoot", doc("newRoot", named)))
}

func isMetadata(field bson.E) bool { return get[any](field.Value, "$meta") != nil }

func includesID(projection bson.D) bool {
	id := get[any](projection, "_id")
	includes, isFlag := flag(id)
	return includes || id != nil && !isFlag
}

func (c command) counts() bool { return oneOf(c.name, count, countDocuments, estimatedCount) }

// asAggregate returns a command with the same source and options, and these stages.
func (c command) asAggregate(stages bson.A) command {
	return command{name: aggregate, collection: c.collection, pipeline: stages, batchSize: c.batchSize, options: without(c.options, "singleBatch")}
}
