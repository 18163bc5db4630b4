package mongodb

import (
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// This file tells which parts of a query are blind: they give the same answer
// whatever the masked values are. Those may run before the mask, where indexes
// serve them. Anything not recognised is not blind.

// source is a collection with masked paths.
type source struct {
	mask
	// isFlat reports whether the collection holds no document at a path.
	isFlat func(path string) bool
}

// blindPath reports whether the whole value at a path is free of masked ones.
func (s source) blindPath(path string) bool {
	return !s.covers(path) && (!s.mayHold(path) || s.isFlat(path))
}

// strict is for values that reach the reply, which must not rest on what the
// collection held a moment ago.
func (s source) strict() source { return source{s.mask, func(string) bool { return false }} }

func all[T any](items []T, fits func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !fits(item) })
}

func (s source) blindFilter(filter any) bool {
	conditions, isDocument := filter.(bson.D)
	return isDocument && all(conditions, s.blindCondition)
}

func (s source) blindCondition(condition bson.E) bool {
	switch condition.Key {
	case "$and", "$or", "$nor":
		terms, isList := condition.Value.(bson.A)
		return isList && all(terms, s.blindFilter)
	case "$expr":
		return s.blindExpression(condition.Value)
	case "$comment", "$sampleRate", "$text": // the text index is checked beforehand
		return true
	}
	return !strings.HasPrefix(condition.Key, "$") && s.blindTest(condition.Key, condition.Value)
}

// blindTest knows that a comparison with scalars looks inside no document.
func (s source) blindTest(path string, test any) bool {
	if s.covers(path) {
		return false
	}
	operators, _ := test.(bson.D)
	shallow := len(operators) > 0 && all(operators, func(operator bson.E) bool {
		if operator.Key == "$elemMatch" {
			members, isDocument := operator.Value.(bson.D)
			return isDocument && all(members, func(member bson.E) bool {
				return !strings.HasPrefix(member.Key, "$") && s.blindTest(path+"."+member.Key, member.Value)
			})
		}
		return isScalars(operator.Value) &&
			oneOf(operator.Key, "$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$all", "$exists", "$size", "$type", "$regex", "$options", "$mod")
	})
	return isScalars(test) || shallow || s.blindPath(path)
}

func isScalars(v any) bool {
	if items, isList := v.(bson.A); isList {
		return all(items, isScalars)
	}
	_, isDocument := v.(bson.D)
	return !isDocument
}

// plainOperators see nothing but their arguments.
var plainOperators = []string{
	"$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$and", "$or", "$not", "$cond", "$ifNull", "$add", "$subtract", "$multiply",
	"$divide", "$round", "$size", "$concat", "$toLower", "$toUpper", "$toString", "$toObjectId", "$year", "$month", "$dayOfMonth",
	"$dateToString", "$dateTrunc", "$sum", "$avg", "$min", "$max", "$first", "$last", "$push", "$addToSet", "$count",
}

func (s source) blindExpression(expression any) bool {
	switch expression := expression.(type) {
	case string:
		if variable, is := strings.CutPrefix(expression, "$$"); is {
			return !strings.HasPrefix(variable, "ROOT") && !strings.HasPrefix(variable, "CURRENT")
		}
		path, is := strings.CutPrefix(expression, "$")
		return !is || s.blindPath(path)
	case bson.A:
		return all(expression, s.blindExpression)
	case bson.D:
		return all(expression, func(member bson.E) bool {
			return (!strings.HasPrefix(member.Key, "$") || oneOf(member.Key, plainOperators...)) && s.blindExpression(member.Value)
		})
	}
	return true
}

// flag reads a value of a projection that includes or excludes its field.
func flag(v any) (includes, isFlag bool) {
	if b, ok := v.(bool); ok {
		return b, true
	}
	n, ok := integer(v)
	return n != 0, ok
}

// blindProjection reports whether a projection lets nothing masked through.
func (s source) blindProjection(projection bson.D) bool {
	// $slice and $meta keep every other field too, unless one is plainly selected.
	var selects, hints, keepsRest bool
	blind := all(projection, func(field bson.E) bool {
		includes, isFlag := flag(field.Value)
		name, argument := split(field.Value)
		_, isPath := field.Value.(string)
		switch {
		case isFlag && !includes:
			return field.Key == "_id"
		case name == "$meta", name == "$slice": // the keys of $meta are checked beforehand
			keepsRest = true
			return s.blindExpression(argument) && s.blindPath(field.Key)
		case isFlag && field.Key == "_id", name == "$elemMatch":
			hints = true
			return s.blindPath(field.Key)
		case isFlag:
			selects = true
			return s.blindPath(field.Key)
		}
		selects = true
		return (isPath || oneOf(name, plainOperators...)) && !strings.Contains(field.Key, ".") && s.blindExpression(field.Value)
	})
	return blind && (selects || hints && !keepsRest) && (get[any](projection, "_id") != nil || s.blindPath("_id"))
}

func (s source) blindOrder(order any) bool {
	keys, isDocument := order.(bson.D)
	return isDocument && all(keys, func(key bson.E) bool { return s.blindPath(key.Key) })
}

// blindPrefix returns how many leading stages are blind. With sealed, they let
// nothing masked through, so no mask is needed.
func (s source) blindPrefix(pipeline bson.A) (n int, sealed bool) {
	for i, stage := range pipeline {
		switch name, argument := split(stage); {
		case name == "$count",
			oneOf(name, "$group", "$sortByCount") && s.strict().blindExpression(argument),
			name == "$project" && s.strict().blindProjection(get[bson.D](argument)):
			return i + 1, true
		case oneOf(name, "$limit", "$skip", "$sample", "$geoNear"), // the last is checked beforehand
			name == "$match" && s.blindFilter(argument),
			name == "$sort" && s.blindOrder(argument):
		default:
			return i, false
		}
	}
	return len(pipeline), false
}

// conceal returns the pipeline with the mask before the first stage that could see.
func (s source) conceal(pipeline bson.A) bson.A {
	n, sealed := s.blindPrefix(pipeline)
	if sealed {
		return pipeline
	}
	before, after := slices.Clone(pipeline[:n]), slices.Clone(pipeline[n:])
	if firstStage(after) == "$match" {
		conditions := get[bson.D](after[0], "$match")
		late := slices.DeleteFunc(slices.Clone(conditions), s.blindCondition)
		early := slices.DeleteFunc(slices.Clone(conditions), func(c bson.E) bool { return !s.blindCondition(c) })
		if len(early) > 0 && len(late) > 0 {
			before, after[0] = append(before, doc("$match", early)), doc("$match", late)
		}
	}
	return slices.Concat(before, bson.A{s.stage()}, after)
}
