package mongodb

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/catalog"
	"readgate/internal/engine"
	"readgate/internal/outline"
	"readgate/internal/sqlscan"
)

// Outline follows stored fields through the stages. It leaves out a field that a
// stage has made, and all that comes after a stage which it cannot follow.
func (language) Outline(_ *sqlscan.Dialect, input engine.Input) outline.Outline {
	c, err := reader{plain: true}.command(string(input.Command))
	if err != nil {
		return outline.Outline{}
	}
	o := &outliner{
		database: cmp.Or(c.database, input.Database), collated: get[any](c.options, "collation") != nil,
		fills: map[int]string{},
	}
	stages := c.stages()
	if c.name == distinct {
		stages = bson.A{doc("$match", c.filter), doc("$group", doc("_id", "$"+c.key))}
	}
	result := o.pipeline(o.open(c.collection), stages)
	for i, use := range o.Uses {
		stored := use.Candidates[0]
		if slices.Contains(result.filledBy, i) {
			o.Uses[i].Candidates, o.Uses[i].InResult = []outline.Column{stored, {Name: o.fills[i]}}, true
		} else if now, known := result.resolve(stored.Name); known && now == stored {
			o.Uses[i].InResult = true
		}
	}
	return o.Outline
}

type outliner struct {
	outline.Outline
	database string
	collated bool           // text may match in other spellings
	fills    map[int]string // by use, the field that it was copied to
}

// scope tells where the fields of the documents at one stage come from.
type scope struct {
	// sources maps a path to the stored one that it holds. The empty path is the
	// whole document. A source without a table is unknown.
	sources map[string]outline.Column
	// filledBy holds the uses whose copies are still in the documents.
	filledBy []int
}

func (o *outliner) open(collection string) scope {
	table := catalog.ID{Schema: o.database, Name: collection}
	if collection != "" && !slices.Contains(o.Tables, table) {
		o.Tables = append(o.Tables, table)
	}
	return scope{sources: map[string]outline.Column{"": {Table: table}}}
}

// resolve goes by the longest part of the path that has a source.
func (s scope) resolve(path string) (column outline.Column, known bool) {
	for end := len(path); ; end = max(0, strings.LastIndexByte(path[:end], '.')) {
		if source, found := s.sources[path[:end]]; found || end == 0 {
			source.Name = strings.Trim(source.Name+"."+strings.TrimPrefix(path[end:], "."), ".")
			return source, source.Table.Name != "" && source.Name != "" && !strings.Contains(path, "$")
		}
	}
}

// overwritten returns the scope in which a field, with all around it, has another source.
func (s scope) overwritten(path string, source outline.Column) scope {
	root, _, nested := strings.Cut(path, ".")
	sources := map[string]outline.Column{}
	maps.Copy(sources, s.sources)
	maps.DeleteFunc(sources, func(own string, _ outline.Column) bool { return strings.HasPrefix(own, root+".") })
	if nested {
		source = outline.Column{}
	}
	if root != "" {
		sources[root] = source
	}
	return scope{sources: sources}
}

func (o *outliner) use(s scope, path string, role outline.Role) *outline.Use {
	column, known := s.resolve(path)
	if !known {
		return new(outline.Use)
	}
	o.Uses = append(o.Uses, outline.Use{Candidates: []outline.Column{column}, Role: role})
	return &o.Uses[len(o.Uses)-1]
}

func (o *outliner) pipeline(s scope, stages bson.A) scope {
	const mostStages = 100
	for _, stage := range stages[:min(len(stages), mostStages)] {
		name, argument := split(stage)
		s = o.stage(s, name, argument)
	}
	if len(stages) > mostStages {
		return scope{}
	}
	return s
}

func (o *outliner) stage(s scope, name string, argument any) scope {
	spec := get[bson.D](argument)
	switch name {
	case "$limit", "$skip", "$sample":
		return s
	case "$match":
		o.filter(s, "", spec)
		return s
	case "$sort":
		for _, key := range spec {
			if !isMetadata(key) {
				o.use(s, key.Key, outline.Sorted)
			}
		}
		return s
	case "$unwind":
		o.expression(s, argument, outline.Shown)
		return s.overwritten(get[string](spec, "includeArrayIndex"), outline.Column{})
	case "$unset":
		for _, path := range append(bson.A{argument}, get[bson.A](argument)...) {
			s = s.overwritten(get[string](path), outline.Column{})
		}
		return s
	case "$project", "$addFields", "$set":
		return o.reshape(s, spec, name == "$project")
	case "$lookup", "$graphLookup", "$unionWith":
		return o.join(s, name, argument)
	case "$group", "$bucket", "$bucketAuto":
		o.expression(s, bson.A{get[any](spec, "_id"), get[any](spec, "groupBy")}, outline.Grouped)
		o.expression(s, without(spec, "_id", "groupBy"), outline.Shown)
	case "$sortByCount":
		o.expression(s, argument, outline.Grouped)
	case "$replaceRoot", "$replaceWith":
		o.expression(s, argument, outline.Shown)
	case "$facet":
		for _, branch := range spec {
			o.pipeline(s, get[bson.A](branch.Value))
		}
	}
	return scope{}
}

// reshape follows a stage that sets fields. A projection that selects drops the others.
func (o *outliner) reshape(s scope, fields bson.D, projects bool) scope {
	const mostFields = 200
	next := s
	if projects && slices.ContainsFunc(fields, selects) {
		id, _ := s.resolve("_id")
		next = scope{sources: map[string]outline.Column{"_id": id}}
	}
	var filledBy []int
	for _, field := range fields[:min(len(fields), mostFields)] {
		includes, isFlag := flag(field.Value)
		copied, isCopy := strings.CutPrefix(get[string](field.Value), "$")
		if projects && isFlag {
			copied, isCopy = field.Key, includes
		}
		source, known := s.resolve(copied)
		if !isCopy || !known {
			o.expression(s, field.Value, outline.Shown)
			next = next.overwritten(field.Key, outline.Column{})
			continue
		}
		o.fills[len(o.Uses)], filledBy = field.Key, append(filledBy, len(o.Uses))
		o.use(s, copied, outline.Shown)
		if isFlag {
			next.sources[field.Key] = source // a selection has a scope of its own
		} else {
			next = next.overwritten(field.Key, source)
		}
	}
	if len(fields) > mostFields {
		return scope{}
	}
	return scope{next.sources, filledBy}
}

func selects(field bson.E) bool {
	includes, isFlag := flag(field.Value)
	return includes || !isFlag
}

func (o *outliner) join(s scope, name string, argument any) scope {
	from, pipeline := joined(name, argument)
	other := o.open(from)
	if local := get[string](argument, "localField"); local != "" {
		o.use(s, local, outline.Joined)
		o.use(other, get[string](argument, "foreignField"), outline.Joined)
	}
	o.expression(s, bson.A{get[any](argument, "let"), get[any](argument, "startWith")}, outline.Computed)
	o.pipeline(other, pipeline)
	switch as := get[string](argument, "as"); {
	case name == "$unionWith": // a field may now come from either side
		return scope{}
	case name == "$lookup" && pipeline == nil:
		return s.overwritten(as, other.sources[""])
	default:
		return s.overwritten(as, outline.Column{})
	}
}

// carriers pass a value on as it is.
var carriers = []string{"$first", "$last", "$push", "$ifNull", "$arrayElemAt", "$slice"}

func (o *outliner) expression(s scope, expression any, role outline.Role) {
	if path, isPath := strings.CutPrefix(get[string](expression), "$"); isPath {
		o.use(s, path, role)
	}
	for _, item := range get[bson.A](expression) {
		o.expression(s, item, role)
	}
	for _, member := range get[bson.D](expression) {
		sides := append(slices.Clip(get[bson.A](member.Value)), nil, nil)
		left, isPath := strings.CutPrefix(get[string](sides[0]), "$")
		_, isConstant := operandOf(sides[1])
		switch {
		case member.Key == "$literal", member.Key == "$let" && holdsKey(member.Value, "CURRENT"):
		case comparisons[member.Key] != "" && isPath && isConstant && !strings.HasPrefix(get[string](sides[1]), "$"):
			o.compare(s, left, comparisons[member.Key], sides[1])
		case oneOf(member.Key, "$sum", "$avg") && get[bson.D](member.Value) == nil:
			o.expression(s, member.Value, outline.Summed)
		case strings.HasPrefix(member.Key, "$") && !oneOf(member.Key, carriers...):
			o.expression(s, member.Value, outline.Computed)
		default:
			o.expression(s, member.Value, role)
		}
	}
}

var comparisons = map[string]outline.Operator{
	"$eq": outline.Equals, "$in": outline.Equals, "$all": outline.Equals,
	"$gt": outline.Ordered, "$gte": outline.Ordered, "$lt": outline.Ordered, "$lte": outline.Ordered,
}

// filter takes the conditions on the fields below a prefix.
func (o *outliner) filter(s scope, prefix string, conditions bson.D) {
	for _, condition := range conditions {
		switch condition.Key {
		case "$and", "$or":
			for _, term := range get[bson.A](condition.Value) {
				o.filter(s, prefix, get[bson.D](term))
			}
		case "$nor": // what it fails to match empties no result
			for _, term := range get[bson.A](condition.Value) {
				for _, negated := range get[bson.D](term) {
					o.use(s, prefix+negated.Key, outline.Filtered)
				}
			}
		case "$expr":
			o.expression(s, condition.Value, outline.Computed)
		default:
			o.test(s, prefix+condition.Key, condition.Value)
		}
	}
}

func (o *outliner) test(s scope, path string, test any) {
	operators := get[bson.D](test)
	if like, isLike := likeOf(operators); isLike {
		o.compare(s, path, outline.Like, like)
		return
	}
	if len(operators) == 0 || !strings.HasPrefix(operators[0].Key, "$") || isWrapper(operators[0].Key) {
		operators = doc("$eq", test)
	}
	for _, operator := range operators {
		switch list, isList := operator.Value.(bson.A); {
		case operator.Key == "$elemMatch":
			o.use(s, path, outline.Filtered)
			o.filter(s, path+".", get[bson.D](operator.Value))
		case comparisons[operator.Key] == "":
			o.use(s, path, outline.Filtered)
		case isList && operator.Key != "$eq":
			o.compare(s, path, comparisons[operator.Key], list...)
		default:
			o.compare(s, path, comparisons[operator.Key], operator.Value)
		}
	}
}

// compare joins the constants of one field, so that a filter which tries several
// forms itself is not warned of the ones that miss.
func (o *outliner) compare(s scope, path string, operator outline.Operator, constants ...any) {
	var operands []outline.Operand
	for _, constant := range constants {
		operand, known := operandOf(constant)
		if !known { // such as null, which matches a field that is absent
			o.use(s, path, outline.Filtered)
			return
		}
		operands = append(operands, operand)
	}
	if o.collated {
		operator = outline.Ordered // no look-up can tell what the collation takes as equal
	}
	column, _ := s.resolve(path)
	for i := len(o.Uses) - 1; i >= max(0, len(o.Uses)-mostMerged); i-- {
		if earlier := &o.Uses[i]; earlier.Candidates[0] == column && earlier.Operator == operator {
			earlier.Operands = append(earlier.Operands, operands...)
			return
		}
	}
	use := o.use(s, path, outline.Filtered)
	use.Operator, use.Operands = operator, operands
}

// mostMerged is how far back an earlier comparison is sought.
const mostMerged = 100
