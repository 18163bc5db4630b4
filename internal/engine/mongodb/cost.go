package mongodb

import (
	"context"
	"math"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/guard"
)

// probeSize is how many random documents tell the share that a filter keeps.
// MongoDB's plans carry no estimates of their own.
const probeSize = 500

// estimator keeps its first error, after which its figures mean nothing.
type estimator struct {
	ctx   context.Context
	db    *database
	views map[string]collection
	sizes map[string]float64
	err   error
}

func (db *database) Estimate(ctx context.Context, read guard.Read) (int64, error) {
	db, c, err := db.approved(read)
	if err != nil {
		return 0, err
	}
	views, err := db.views(ctx)
	if unlessComplaint(err) != nil {
		return 0, err
	}
	e := &estimator{ctx: ctx, db: db, views: views, sizes: map[string]float64{}}
	documents := e.command(c, read.MaxRows())
	return int64(min(math.Ceil(documents), 1<<62)), withoutSecret(read, e.err)
}

// expand replaces a view with the collection below it, and its stages.
func (e *estimator) expand(name string, pipeline bson.A) (string, bson.A) {
	for range maxPipelineDepth {
		if view, isView := e.views[name]; isView {
			name, pipeline = view.viewOn(), slices.Concat(view.pipeline(), pipeline)
		}
	}
	return name, pipeline
}

func (e *estimator) size(name string) float64 {
	name, _ = e.expand(name, nil)
	if _, known := e.sizes[name]; !known && name != "" && e.err == nil {
		var n int64
		n, e.err = e.db.count(e.ctx, command{name: estimatedCount, collection: name})
		e.sizes[name] = float64(n)
	}
	return e.sizes[name]
}

func (e *estimator) command(c command, maxRows int) float64 {
	base, pipeline := e.expand(c.collection, c.pipeline)
	var own float64
	switch first := firstStage(pipeline); {
	case e.err != nil:
	case first == "$documents":
		own = float64(len(get[bson.A](pipeline[0], first)))
	case oneOf(first, "$collStats", "$indexStats", "$listSearchIndexes", "$search", "$searchMeta", "$vectorSearch"):
	default:
		var plan bson.D
		plan, e.err = e.db.plan(e.ctx, c, maxRows, false)
		own = scan{estimator: e, collection: base, collation: get[bson.D](c.options, "collation")}.explained(plan)
	}
	return own + e.joins(pipeline, own, maxRows)
}

// joins counts what the joins of a pipeline read, given the documents that enter it.
func (e *estimator) joins(pipeline bson.A, entering float64, maxRows int) (documents float64) {
	for i, stage := range pipeline {
		name, argument := split(stage)
		for _, branch := range branches(name, argument) {
			documents += e.joins(get[bson.A](branch.Value), entering, 0)
		}
		if name == "$limit" {
			entering = min(entering, float64(amount(argument)))
		}
		if joinFields[name] == nil {
			continue
		}
		from, inner := joined(name, argument)
		wanted := stopsAfter(pipeline[i+1:], maxRows)
		field := get[string](argument, "foreignField") + get[string](argument, "connectToField")
		if field == "" && get[any](argument, "let") == nil { // read once
			if name == "$lookup" || math.IsInf(wanted, 1) {
				wanted = 0
			}
			read := e.command(command{name: aggregate, collection: from, pipeline: inner}, int(min(wanted, math.MaxInt32)))
			if documents += read; name == "$unionWith" {
				entering += read
			}
			continue
		}
		each := 1.0
		if !e.isIndexed(from, field, inner) {
			each = e.size(from)
		}
		_, inner = e.expand(from, inner)
		documents += min(entering, wanted) * (each + e.joins(inner, 1, 0))
	}
	return documents
}

// isIndexed reports whether an index leads with the field of a join, or with
// one that its pipeline first compares for equality.
func (e *estimator) isIndexed(from, field string, pipeline bson.A) bool {
	if from, _ = e.expand(from, nil); from == "" || field == "_id" || e.err != nil {
		return true
	}
	specs, err := e.db.indexes(e.ctx, from)
	e.err = unlessComplaint(err)
	return slices.ContainsFunc(specs, func(spec bson.D) bool {
		keys := indexKeys(spec)
		isLeader := func(side any) bool { return get[string](side) == "$"+keys[0].Key }
		compares := func(m bson.E) bool { return m.Key == "$eq" && slices.ContainsFunc(get[bson.A](m.Value), isLeader) }
		matches := firstStage(pipeline) == "$match"
		return len(keys) > 0 && (keys[0].Key == field || matches && holds(pipeline[0], compares))
	})
}

// stopsAfter returns how many documents the stages take before a limit ends them.
func stopsAfter(stages bson.A, maxRows int) float64 {
	skipped := 0.0
	for _, stage := range stages {
		switch name, argument := split(stage); {
		case oneOf(name, "$limit", "$sampleFromRandomCursor"):
			return skipped + float64(amount(argument)+amount(argument, "size"))
		case name == "$skip":
			skipped += float64(amount(argument))
		case !oneOf(name, "$project", "$addFields", "$set", "$unset", "$replaceRoot", "$replaceWith", "$unwind",
			"$lookup", "$graphLookup", "$unionWith", "$_internalUnpackBucket"):
			return math.Inf(1)
		}
	}
	if maxRows == 0 {
		return math.Inf(1)
	}
	return skipped + float64(maxRows)
}

// scan reads the plan for one collection.
type scan struct {
	*estimator
	collection string
	collation  bson.D
	query      bson.D
}

// explained takes a plan of unknown form for a scan of everything.
func (s scan) explained(plan bson.D) float64 {
	wanted, planner := math.Inf(1), get[bson.D](plan, "queryPlanner")
	if stages := get[bson.A](plan, "stages"); len(stages) > 0 {
		_, cursor := split(stages[0])
		wanted, planner = stopsAfter(stages[1:], 0), get[bson.D](cursor, "queryPlanner")
	}
	if shards := get[bson.D](plan, "shards"); len(shards) > 0 {
		return s.explained(get[bson.D](shards[0].Value)) // the sizes are those of the whole collection
	}
	s.query = get[bson.D](planner, "parsedQuery")
	return s.node(get[bson.D](planner, "winningPlan"), wanted, false)
}

// node returns the documents that a node reads to give the wanted number.
func (s scan) node(node bson.D, wanted float64, filtered bool) float64 {
	if inner := get[bson.D](node, "queryPlan"); inner != nil {
		return s.node(inner, wanted, filtered)
	}
	if shards := get[bson.A](node, "shards"); len(shards) > 0 {
		s.query = get[bson.D](shards[0], "parsedQuery")
		return s.node(get[bson.D](shards[0], "winningPlan"), wanted, filtered)
	}
	filtered = filtered || len(get[bson.D](node, "filter")) > 0
	switch stage := get[string](node, "stage"); {
	case oneOf(stage, "EOF", "RECORD_STORE_FAST_COUNT"):
		return 0
	case stage == "IDHACK", strings.HasPrefix(stage, "EXPRESS"):
		return 1
	case stage == "LIMIT":
		wanted = min(wanted, float64(amount(node, "limitAmount")))
	case stage == "SKIP":
		wanted += float64(amount(node, "skipAmount"))
	case oneOf(stage, "SORT", "GROUP", "MATCH", "WINDOW", "TEXT_OR"):
		wanted = math.Inf(1)
	case oneOf(stage, "GEO_NEAR_2D", "GEO_NEAR_2DSPHERE"):
		return min(wanted, s.size(s.collection))
	case stage == "COUNT" && amount(node, "limitAmount") > 0:
		wanted = float64(amount(node, "limitAmount")) + float64(amount(node, "skipAmount"))
	}
	inputs := get[bson.A](node, "inputStages")
	if input := get[bson.D](node, "inputStage"); input != nil {
		inputs = bson.A{input}
	}
	if len(inputs) == 0 {
		return s.leaf(node, wanted, filtered)
	}
	documents := 0.0
	for _, input := range inputs {
		documents += s.node(get[bson.D](input), wanted, filtered)
	}
	return min(documents, s.size(s.collection))
}

func (s scan) leaf(node bson.D, wanted float64, filtered bool) float64 {
	documents, keys := s.size(s.collection), get[bson.D](node, "keyPattern")
	switch stage := get[string](node, "stage"); {
	case stage == "":
		return documents
	case get[any](keys, "_fts") != nil:
		return min(documents, 1) // it reads only what matches, and a sample cannot be searched
	case stage == "DISTINCT_SCAN" && len(keys) > 0: // one key a value; those seen once stand for the unseen
		documents *= s.share(doc("$match", s.query), doc("$sortByCount", "$"+keys[0].Key), doc("$match", doc("count", 1)))
		return min(documents, wanted)
	case stage == "CLUSTERED_IXSCAN":
		keys = doc("_id", 1)
	}
	// The range that an index reads is set by the conditions on its keys.
	if len(keys) > 0 && restrict(s.query, keys[:1]) != nil {
		documents = max(documents*s.share(doc("$match", restrict(s.query, keys))), min(documents, 1))
	}
	if filtered && wanted < documents {
		return min(documents, wanted*documents/(s.size(s.collection)*s.share(doc("$match", s.query))))
	}
	return min(documents, wanted)
}

// restrict returns the conditions of a parsed query that concern the keys, or nil.
func restrict(query, keys bson.D) bson.D {
	var kept bson.D
	for _, condition := range query {
		var terms bson.A
		if oneOf(condition.Key, "$and", "$or") {
			for _, term := range get[bson.A](condition.Value) {
				if inner := restrict(get[bson.D](term), keys); inner != nil {
					terms = append(terms, inner)
				}
			}
		}
		if terms != nil {
			kept = append(kept, bson.E{Key: condition.Key, Value: terms})
		} else if slices.ContainsFunc(keys, func(key bson.E) bool {
			return key.Key == condition.Key || strings.HasPrefix(key.Key, condition.Key+".")
		}) {
			kept = append(kept, condition)
		}
	}
	return kept
}

// share returns the part of the collection that passes the stages. It is 0 if
// they cannot be tried on a sample.
func (s scan) share(stages ...any) float64 {
	drawn := min(s.size(s.collection), probeSize)
	if s.err != nil || drawn == 0 {
		return 0
	}
	probe := command{name: countDocuments, collection: s.collection, pipeline: append(bson.A{doc("$sample", doc("size", probeSize))}, stages...)}
	if s.collation != nil {
		probe.options = doc("collation", s.collation)
	}
	hits, err := s.db.count(s.ctx, probe)
	s.err = unlessComplaint(err)
	return float64(hits) / drawn
}
