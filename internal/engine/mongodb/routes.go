package mongodb

import (
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/policy"
)

// checkRoutes refuses what reads a masked collection's indexes or statistics,
// which no stage can mask.
func (p *protector) checkRoutes(s source, name string, pipeline bson.A) error {
	for _, stage := range pipeline {
		switch stageName, argument := split(stage); {
		case stageName == "$geoNear":
			if query := get[any](argument, "query"); query != nil && !s.blindFilter(query) {
				return policy.Refuse("the query of $geoNear could show protected data", "Move the condition to a $match after it.")
			}
			// It writes before the mask, which would then hash a value that the caller chose.
			for _, option := range []string{"distanceField", "includeLocs"} {
				if path := get[string](argument, option); path != "" && s.named != nil && s.covers(path) {
					return policy.Refuse(option+" names the protected field "+path, "Choose another name.")
				}
			}
		case !oneOf(stageName, flowStages...):
			return policy.RefuseRoute(stageName + " on " + name)
		}
	}
	for operator, methods := range map[string][]string{"$text": {"text"}, "$geoNear": {"2d", "2dsphere"}} {
		if !holdsKey(pipeline, operator) {
			continue
		}
		if err := p.checkIndexes(s, name, operator, func(spec bson.D) bool { return oneOf(describeIndex(spec).Method, methods...) }); err != nil {
			return err
		}
	}
	return nil
}

// checkMetadata refuses the keys of indexes and of sorts, which travel with a
// document past the mask.
func checkMetadata(in any) error {
	if holds(in, func(member bson.E) bool {
		return member.Key == "$meta" && !oneOf(get[string](member.Value), "textScore", "geoNearDistance", "geoNearPoint", "randVal",
			"score", "searchScore", "searchHighlights", "vectorSearchScore")
	}) {
		return policy.RefuseRoute("that $meta key")
	}
	return nil
}

func (p *protector) checkOptions(s source, c command) error {
	for _, option := range c.options {
		if oneOf(option.Key, "min", "max", "returnKey", "showRecordId") {
			return policy.RefuseRoute(option.Key)
		}
	}
	hint := get[any](c.options, "hint")
	if hint == nil || get[any](hint, "$natural") != nil {
		return nil
	}
	return p.checkIndexes(s, c.collection, "that hint", func(spec bson.D) bool {
		return get[string](hint) == get[string](spec, "name") ||
			slices.EqualFunc(get[bson.D](hint), get[bson.D](spec, "key"), func(a, b bson.E) bool { return a.Key == b.Key })
	})
}

// checkIndexes refuses a use of the chosen indexes if one depends on a masked path.
func (p *protector) checkIndexes(s source, name, use string, chosen func(spec bson.D) bool) error {
	specs, err := p.db.indexes(p.ctx, name)
	if err != nil {
		return err
	}
	_, isView := p.views[name] // it would use the indexes of another collection
	if isView || slices.ContainsFunc(specs, func(spec bson.D) bool {
		return chosen(spec) && !(s.blindFilter(get[bson.D](spec, "partialFilterExpression")) && all(indexKeys(spec), func(key bson.E) bool {
			return !strings.Contains(key.Key, "$**") && !s.covers(key.Key) && (key.Value == "text" || s.blindPath(key.Key))
		}))
	}) {
		return policy.Refuse(use+" uses an index on protected data", "Write the query without it.")
	}
	return nil
}
