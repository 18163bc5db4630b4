package mongodb

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/guard"
	"readgate/internal/policy"
)

// Bounds on the reads that tell whether a path holds documents.
const (
	maxFlatProbes = 4
	flatPatience  = 500 * time.Millisecond
)

// protector applies a policy to one command.
type protector struct {
	ctx     context.Context
	db      *database
	rules   *policy.Rules
	views   map[string]collection
	cleared map[string]bool    // the views that were found harmless
	flat    map[[2]string]bool // by collection and path
	touched bool               // a collection with masked paths is read, if only by a view
	sources []policy.Masked    // those collections
	masked  bool               // a mask was put in
	// masks and pseudonyms each hold the patterns of one kind. The latter is nil if the server has no hash.
	masks, pseudonyms *policy.Rules
}

func (db *database) Protect(
	ctx context.Context,
	statement guard.Statement,
	rules *policy.Rules,
) (policy.Rewrite, error) {
	db, c, err := db.read(statement.Text)
	if err != nil {
		return policy.Rewrite{}, err
	}
	named := c.database
	p := &protector{ctx: ctx, db: db, rules: rules, cleared: map[string]bool{}, flat: map[[2]string]bool{}}
	if err := cmp.Or(checkSecret(rules, c), p.splitRules()); err != nil {
		return policy.Rewrite{}, err
	}
	if p.views, err = db.views(ctx); isComplaint(err) {
		return policy.Rewrite{}, policy.Refuse(
			"the views of the database cannot be checked",
			"The operator must give the account the listCollections privilege.",
		)
	} else if err != nil {
		return policy.Rewrite{}, err
	}
	if c, err = p.command(c); err == nil && p.touched {
		err = checkMetadata(c.request(0))
	}
	if err != nil || !p.masked {
		return policy.Rewrite{Text: statement.Text, Masked: p.sources}, err
	}
	text, err := bson.MarshalExtJSON(c.request(0), true, false)
	return policy.Rewrite{Text: inDatabase(string(text), named), Masked: p.sources}, err
}

// source returns the mask of a collection, if it has one.
func (p *protector) source(name string) (source, bool) {
	patterns := p.rules.ColumnPatterns(p.db.name, name)
	if name == "" || len(patterns) == 0 {
		return source{}, false
	}
	p.touched = true
	m, masked := newMask(patterns), policy.Masked{Name: policy.Name{Schema: p.db.name, Table: name}, Paths: patterns}
	if named := p.pseudonyms.ColumnPatterns(p.db.name, name); named != nil {
		m.named, m.hidden = pathsOf(named), pathsOf(p.masks.ColumnPatterns(p.db.name, name))
		masked.Pseudonymized = slices.DeleteFunc(named, func(path string) bool {
			return m.hidden != nil && m.hidden.MatchString(path)
		})
		if len(masked.Pseudonymized) == 0 {
			m.named = nil
		}
	}
	p.sources = append(p.sources, masked)
	return source{m, func(path string) bool { return p.isFlat(name, path) }}, true
}

// isFlat asks the server. Without it, a pattern such as *token* would leave no
// path blind, since any might hold a document with such a field.
func (p *protector) isFlat(name, path string) bool {
	key := [2]string{name, path}
	if _, known := p.flat[key]; !known && len(p.flat) < maxFlatProbes {
		filter := doc(path, doc("$type", "object"))
		if _, isView := p.views[name]; path != "_id" || isView { // a stored _id is never an array
			filter = op("$or", filter, doc(path, doc("$elemMatch", doc("$type", "array"))))
		}
		ctx, cancel := context.WithTimeout(p.ctx, flatPatience)
		defer cancel()
		n, err := p.db.count(ctx, command{name: count, collection: name, filter: filter, limit: 1})
		p.flat[key] = err == nil && n == 0
	}
	return p.flat[key]
}

// admit refuses a collection that is hidden, or that shows what is protected
// under another name.
func (p *protector) admit(name string) error {
	switch {
	case name == "":
		return nil
	case p.rules.Hides(p.db.name, name):
		return policy.RefuseHidden(name)
	case strings.HasPrefix(name, "system."), strings.HasPrefix(name, "enxcol_."), isSystemDatabase(p.db.name), !p.isHarmless(name):
		return policy.RefuseRoute(name)
	}
	return nil
}

// isHarmless reports whether a view shows nothing masked, or shows it only
// under paths that are masked for the view too. A collection is harmless.
func (p *protector) isHarmless(name string) bool {
	view, isView := p.views[name]
	if verdict, known := p.cleared[name]; known || !isView {
		return verdict || !isView
	}
	p.cleared[name] = false // ends a cycle
	pipeline := view.pipeline()
	isOpen := func(other string) bool {
		return p.admit(other) == nil && len(p.rules.ColumnPatterns(p.db.name, other)) == 0
	}
	if p.admit(view.viewOn()) != nil || p.rules.Masking() && checkMetadata(pipeline) != nil ||
		!all(joinedCollections(pipeline), isOpen) {
		return false
	}
	if s, masked := p.source(view.viewOn()); masked {
		covered := all([]*policy.Rules{p.rules, p.masks}, func(rules *policy.Rules) bool {
			own := rules.ColumnPatterns(p.db.name, name)
			isOwn := func(pattern string) bool { return slices.Contains(own, pattern) }
			return all(rules.ColumnPatterns(p.db.name, view.viewOn()), isOwn)
		})
		n, sealed := s.blindPrefix(pipeline)
		if p.checkRoutes(s, view.viewOn(), pipeline) != nil || !sealed && (!covered || !all(pipeline[n:], onlyDropsFields)) {
			return false
		}
	}
	p.cleared[name] = true
	return true
}

func onlyDropsFields(stage any) bool {
	name, argument := split(stage)
	return name == "$unset" || name == "$project" && all(get[bson.D](argument), func(field bson.E) bool {
		_, isFlag := flag(field.Value)
		return isFlag
	})
}

// command turns a read that could see a masked value into a pipeline with the mask.
func (p *protector) command(c command) (command, error) {
	s, masked := p.source(c.collection)
	if err := p.admit(c.collection); err != nil {
		return c, err
	}
	if p.touched {
		if err := p.checkOptions(s, c); err != nil {
			return c, err
		}
	}
	if !masked && c.name != aggregate {
		return c, nil
	}
	if natural := get[any](c.sort, "$natural"); natural != nil {
		c.sort, c.options = without(c.sort, "$natural"), with(c.options, "hint", doc("$natural", natural))
	}
	if c.name == distinct && s.strict().blindPath(c.key) && s.blindFilter(c.filter) {
		return c, p.checkRoutes(s, c.collection, c.stages())
	}
	stages, err := p.pipeline(c.collection, c.stages())
	switch {
	case err != nil, !p.masked:
		return c, err
	case c.counts(): // $count gives no document for none
		stages[len(stages)-1] = doc("$facet", doc("n", bson.A{doc("$count", "n")}))
		stages = append(stages, doc("$project", doc(count, doc("$sum", "$n.n"))))
	case c.name != aggregate && hasNoPipeline(c):
		return c, policy.Refuse("this form of "+c.name+" cannot be masked",
			"Project only unmasked fields, or use aggregate, with $geoNear, $filter, $slice or $arrayElemAt.")
	}
	return c.asAggregate(stages), nil
}

// hasNoPipeline reports whether a find or a distinct uses what pipelines lack.
func hasNoPipeline(c command) bool {
	return holdsKey(c.filter, "$near", "$nearSphere") ||
		c.key != "" && slices.ContainsFunc(strings.Split(c.key, ".")[1:], isPosition) ||
		slices.ContainsFunc(c.projection, func(field bson.E) bool {
			name, argument := split(field.Value)
			if items, isList := argument.(bson.A); isList && len(items) > 0 {
				argument = items[0]
			}
			_, isNumber := integer(argument)
			return strings.HasSuffix(field.Key, ".$") || name == "$elemMatch" || name == "$slice" && isNumber
		})
}

// pipeline protects a pipeline that reads the collection, and all inside it.
func (p *protector) pipeline(name string, pipeline bson.A) (bson.A, error) {
	s, masked := p.source(name)
	err := p.admit(name)
	if err == nil && masked {
		err = p.checkRoutes(s, name, pipeline)
	}
	if err == nil {
		pipeline, err = p.inner(pipeline)
	}
	if err != nil || !masked {
		return pipeline, err
	}
	concealed := s.conceal(pipeline)
	p.masked = p.masked || len(concealed) > len(pipeline)
	return concealed, nil
}

// inner protects the pipelines inside the stages.
func (p *protector) inner(pipeline bson.A) (protected bson.A, err error) {
	protected = append(bson.A{}, pipeline...)
	for i, stage := range pipeline {
		name, argument := split(stage)
		named := branches(name, argument)
		for j := 0; j < len(named) && err == nil; j++ {
			named[j].Value, err = p.inner(get[bson.A](named[j].Value))
		}
		if joinFields[name] != nil {
			protected[i], err = p.join(name, argument)
		}
		if err != nil {
			return nil, err
		}
	}
	return protected, nil
}

func (p *protector) join(name string, argument any) (bson.D, error) {
	from, pipeline := joined(name, argument)
	pipeline, err := p.pipeline(from, pipeline)
	if err != nil {
		return nil, err
	}
	s, masked := p.source(from)
	field := get[string](argument, "foreignField")
	switch {
	case masked && name == "$graphLookup":
		return nil, policy.Refuse("$graphLookup cannot mask "+from, "Use one $lookup for each level.")
	case masked && field != "" && !s.blindPath(field): // it is matched before the pipeline runs
		return nil, policy.Refuse("foreignField "+field+" could show protected data", "Join on another field, or compare in the pipeline with let and $expr.")
	case len(pipeline) == 0:
		return doc(name, argument), nil
	}
	return doc(name, with(joinSpec(name, argument), "pipeline", pipeline)), nil
}
