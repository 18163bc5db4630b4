package mongodb

import (
	"context"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

const onlyReads = "This server only reads. The first key must be find, aggregate, count, countDocuments, " +
	"estimatedDocumentCount or distinct; the other tools give structure and plans."

func refuse(reason, hint string) error {
	return fault.New(fault.MongoGuard, "%s", reason).WithHint("%s", hint)
}

func unparsable(complaint string) error {
	return refuse("parse_error: "+complaint, `Correct the command. Write typed values as {"$oid": "…"} or {"$date": "2024-02-29T00:30:00Z"}.`)
}

func badCollection() error {
	return refuse("collection_must_be_string", "Name a collection that list_tables shows.")
}

// flowStages work on the documents that reach them.
var flowStages = []string{
	"$addFields", "$bucket", "$bucketAuto", "$count", "$densify", "$facet", "$fill", "$graphLookup", "$group", "$limit",
	"$lookup", "$match", "$project", "$redact", "$replaceRoot", "$replaceWith", "$sample", "$score", "$set",
	"$setWindowFields", "$skip", "$sort", "$sortByCount", "$unionWith", "$unset", "$unwind",
}

// sourceStages come first, and produce documents by a way of their own.
var sourceStages = []string{
	"$collStats", "$documents", "$geoNear", "$indexStats", "$listSearchIndexes", "$rankFusion", "$scoreFusion",
	"$search", "$searchMeta", "$vectorSearch",
}

// joinFields lists the fields of the stages that name a collection. The first holds its name.
var joinFields = map[string][]string{
	"$lookup":      {"from", "localField", "foreignField", "as", "let", "pipeline"},
	"$unionWith":   {"coll", "pipeline"},
	"$graphLookup": {"from", "startWith", "connectFromField", "connectToField", "as", "maxDepth", "depthField", "restrictSearchWithMatch"},
}

// maxPipelineDepth is the server's own limit on sub-pipelines.
const maxPipelineDepth = 20

func (db *database) Syntax(context.Context) (*sqlscan.Dialect, error) { return nil, nil }

func (db *database) Judge(_ context.Context, statement guard.Statement) error {
	db, c, err := db.read(statement.Text)
	if err != nil {
		return err
	}
	// Names with $_ are the server's internal operators, some of which run JavaScript.
	var key string
	if holds(c.request(0), func(member bson.E) bool {
		key = member.Key
		return oneOf(key, "$out", "$merge", "$where", "$function", "$accumulator", "$code") ||
			strings.HasPrefix(key, "$_")
	}) {
		return refuse("blocked_operator: "+key,
			"This server neither writes nor runs JavaScript. Use $expr and the aggregation operators.")
	}
	return db.judgePipeline(c.collection, c.pipeline, 0)
}

// judgeCollection refuses the collections that hold password hashes or keys,
// and the oplog, which repeats them.
func (db *database) judgeCollection(name string) error {
	harmless := oneOf(name, "system.views", "system.js", "system.profile") || strings.HasPrefix(name, "system.buckets.")
	switch {
	case strings.ContainsAny(name, "$\x00"):
		return badCollection()
	case strings.HasPrefix(name, "system.") && !harmless,
		isSystemDatabase(db.name) && (strings.HasPrefix(name, "oplog.") || oneOf(name, "tempusers", "external_validation_keys")):
		return refuse("catalog_not_allowed: "+name, "That collection may hold credentials. Use the collections that list_tables shows.")
	}
	return nil
}

func (db *database) judgePipeline(collection string, pipeline bson.A, depth int) error {
	if err := db.judgeCollection(collection); err != nil {
		return err
	}
	if depth > maxPipelineDepth {
		return refuse("pipeline_too_deep", "Use fewer nested pipelines.")
	}
	for _, stage := range pipeline {
		if err := db.judgeStage(stage, depth); err != nil {
			return err
		}
	}
	if collection == "" && firstStage(pipeline) != "$documents" {
		return badCollection()
	}
	return nil
}

func (db *database) judgeStage(stage any, depth int) error {
	const sameSource = "." // stands for the collection of the pipeline around
	name, argument := split(stage)
	switch {
	case name == "":
		return refuse("stage_must_be_single_key_dict", `Write each stage as an object with one key, such as {"$match": {}}.`)
	case !oneOf(name, flowStages...) && !oneOf(name, sourceStages...):
		return refuse("stage_not_allowed: "+name, "Use the stages that read a collection's documents.")
	case joinFields[name] != nil:
		return db.judgeJoin(name, argument, depth)
	}
	for _, branch := range branches(name, argument) {
		pipeline, isList := branch.Value.(bson.A)
		if !isList {
			return refuse("facet_sub_must_be_list", "Give each branch a list of stages.")
		}
		if err := db.judgePipeline(sameSource, pipeline, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) judgeJoin(name string, argument any, depth int) error {
	fields, spec := joinFields[name], joinSpec(name, argument)
	for _, field := range spec {
		_, isText := field.Value.(string)
		_, isList := field.Value.(bson.A)
		switch {
		case field.Key == "db", field.Key == fields[0] && !isText:
			reason := "lookup_cross_db_blocked"
			if name == "$unionWith" {
				reason = "union_cross_db_blocked"
			}
			return refuse(reason, "Name a collection of the same database, as a string.")
		case !slices.Contains(fields, field.Key):
			return refuse("field_not_allowed: "+field.Key, name+" takes "+strings.Join(fields, ", ")+".")
		case field.Key == "pipeline" && !isList:
			return refuse("pipeline_must_be_list", "Give "+name+" a list of stages.")
		}
	}
	collection, pipeline := joined(name, argument)
	return db.judgePipeline(collection, pipeline, depth+1)
}

// joinSpec returns the argument of a join, in its long form.
func joinSpec(name string, argument any) bson.D {
	if collection, short := argument.(string); short && name == "$unionWith" {
		return doc("coll", collection)
	}
	return get[bson.D](argument)
}

// joined returns the collection that a join reads, and its pipeline.
func joined(name string, argument any) (collection string, pipeline bson.A) {
	spec := joinSpec(name, argument)
	return get[string](spec, joinFields[name][0]), get[bson.A](spec, "pipeline")
}

// branches returns the named pipelines that a stage runs over its own input.
func branches(name string, argument any) bson.D {
	switch name {
	case "$facet":
		return get[bson.D](argument)
	case "$rankFusion", "$scoreFusion":
		return get[bson.D](argument, "input", "pipelines")
	}
	return nil
}

// joinedCollections lists every collection that the joins of a pipeline read.
func joinedCollections(pipeline bson.A) (collections []string) {
	for _, stage := range pipeline {
		name, argument := split(stage)
		if joinFields[name] != nil {
			collection, inner := joined(name, argument)
			if collections = append(collections, joinedCollections(inner)...); collection != "" {
				collections = append(collections, collection)
			}
		}
		for _, branch := range branches(name, argument) {
			collections = append(collections, joinedCollections(get[bson.A](branch.Value))...)
		}
	}
	return collections
}

func firstStage(pipeline bson.A) string {
	if len(pipeline) == 0 {
		return ""
	}
	name, _ := split(pipeline[0])
	return name
}
