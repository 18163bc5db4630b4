package mongodb

import (
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// doc builds a document from keys and values in turn.
func doc(pairs ...any) bson.D {
	document := make(bson.D, 0, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		document = append(document, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return document
}

// op builds an expression whose arguments are a list.
func op(name string, arguments ...any) bson.D { return doc(name, bson.A(arguments)) }

// get returns the member at a path of keys, or the zero T if there is none of
// that type.
func get[T any](from any, keys ...string) T {
	for _, key := range keys {
		document, _ := from.(bson.D)
		from = nil
		for _, member := range document {
			if member.Key == key {
				from = member.Value
			}
		}
	}
	found, _ := from.(T)
	return found
}

// with returns a copy of document in which key has the value.
func with(document bson.D, key string, value any) bson.D {
	return append(without(document, key), bson.E{Key: key, Value: value})
}

// without returns a copy of document that lacks the keys.
func without(document bson.D, keys ...string) bson.D {
	return slices.DeleteFunc(append(bson.D{}, document...), func(member bson.E) bool {
		return oneOf(member.Key, keys...)
	})
}

func oneOf(word string, words ...string) bool { return slices.Contains(words, word) }

// holds reports whether a member at any depth fits. It stops at the first.
func holds(in any, fits func(bson.E) bool) bool {
	fitsOrHolds := func(member bson.E) bool { return fits(member) || holds(member.Value, fits) }
	return slices.ContainsFunc(get[bson.D](in), fitsOrHolds) ||
		slices.ContainsFunc(get[bson.A](in), func(item any) bool { return holds(item, fits) })
}

// holdsKey reports whether one of the keys occurs at any depth.
func holdsKey(in any, keys ...string) bool {
	return holds(in, func(member bson.E) bool { return oneOf(member.Key, keys...) })
}

// integer returns a whole number of any numeric type.
func integer(number any) (int64, bool) {
	switch n := number.(type) {
	case int32:
		return int64(n), true
	case int64:
		return n, true
	case float64:
		return int64(n), n == math.Trunc(n) && math.Abs(n) < 1<<63
	}
	return 0, false
}

// amount returns the whole number at a path of keys, or 0.
func amount(from any, keys ...string) int64 {
	n, _ := integer(get[any](from, keys...))
	return n
}

// split returns the name and the argument of a stage.
func split(stage any) (name string, argument any) {
	if document, _ := stage.(bson.D); len(document) == 1 {
		return document[0].Key, document[0].Value
	}
	return "", nil
}
