package oracle

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/guard"
)

// object is an entry of the catalog.
type object struct {
	Owner, Name, Kind string
	Oracle            bool // it came with the database
	Home              bool // it is in the session's schema
	// The target of a synonym.
	ToOwner, ToName, Link string
	Filtered              bool // by row security
}

const (
	currentSchema = `SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')`
	public        = "PUBLIC"

	beyondASCII = `name <> ASCIISTR(name)`

	maxSynonymChain = 8
)

var everyObject = sqlFile("objects")

// escapes finds the words by which a function could write, leave its
// transaction, run SQL from a string or other code, or hide its text.
var escapes = regexp.MustCompile(
	`(?i)\b(?:insert|update|delete|merge|lock|commit|rollback|savepoint|transaction|autonomous_transaction|nextval|` +
		`immediate|open|sql_macro|wrapped|language|external|mle|using|bfilename|xml\w+)\b|@`,
)

// resolver finds the stored code that names may call. A read-only transaction
// does not hold it: a function may start a transaction of its own, and needs no
// brackets to be called.
type resolver struct {
	db     *database
	refuse func(function string) error
	// underPolicy refuses the functions that only read, too.
	underPolicy bool
	// anySchema is for the text of a view, whose names resolve in its own schema.
	anySchema bool

	objects map[string][]object // by folded name
	passed  map[use]bool
}

// use is one way in which an object is named.
type use struct {
	object
	member string
	called bool
}

// folded lets names beyond ASCII match in any case, since the server's capitals
// may not be Go's. The quote keeps them apart from the names in ASCII.
func folded(name string) string {
	if isASCII(name) {
		return name
	}
	return `"` + strings.ToUpper(name)
}

func (r *resolver) check(ctx context.Context, names []dotted) error {
	r.objects, r.passed = map[string][]object{}, map[use]bool{}
	var heads, methods []string
	for _, name := range names {
		if !name.member {
			heads = append(heads, name.parts[:min(2, len(name.parts))]...)
		}
		if name.member || len(name.parts) > 2 || len(name.parts) == 2 && name.called {
			methods = append(methods, name.parts...)
		}
	}
	if err := r.load(ctx, slices.Compact(slices.Sorted(slices.Values(heads)))); err != nil {
		return err
	}
	for _, name := range names {
		if name.member {
			continue
		}
		// The first part is an object in reach, or the schema of the second.
		for at, part := range name.parts[:min(2, len(name.parts))] {
			found := r.inReach(part)
			if at == 1 {
				found = r.in(name.parts[0], part)
			}
			for _, o := range found {
				if err := r.examine(ctx, o, name, at, 0); err != nil {
					return err
				}
			}
		}
	}
	return r.checkMethods(ctx, methods)
}

// load looks up names in the schemas that they can resolve in: the session's,
// PUBLIC, SYS, and any that is among the names. The dictionary's index starts with
// the owner, so without one it is searched from end to end.
func (r *resolver) load(ctx context.Context, names []string) error {
	condition := " WHERE name IN (?)"
	switch {
	case !isASCII(strings.Join(names, "")):
		condition += " OR " + beyondASCII
	case !r.anySchema && len(names) <= maxListed/2:
		condition += " AND owner IN (" + currentSchema + ", 'PUBLIC', 'SYS', ?)"
	}
	found, err := queryIn[object](ctx, r.db, everyObject+condition, names)
	for _, o := range found {
		if key := folded(o.Name); !slices.Contains(r.objects[key], o) {
			r.objects[key] = append(r.objects[key], o)
		}
	}
	return err
}

func (r *resolver) in(owner, name string) []object {
	return filter(r.objects[folded(name)], func(o object) bool { return folded(o.Owner) == folded(owner) })
}

// inReach returns what a name without a schema may stand for.
func (r *resolver) inReach(name string) []object {
	all := r.objects[folded(name)]
	if r.anySchema {
		return filter(all, func(o object) bool { return !o.Oracle })
	}
	shadows := slices.ContainsFunc(all, func(o object) bool { return o.Home && o.Name == name })
	return filter(all, func(o object) bool { return o.Home || o.Owner == public && !shadows })
}

// examine judges the object that name.parts[at] stands for.
func (r *resolver) examine(ctx context.Context, o object, name dotted, at, synonyms int) error {
	u := use{object: o, called: name.called && at >= len(name.parts)-2}
	if at+1 < len(name.parts) {
		u.member = name.parts[at+1]
	}
	switch {
	case o.Link != "":
		return refuseLink()
	case holdsCredentials(o.ToName):
		return guard.Credentials(name.parts[at])
	case showsFiles(o.ToName):
		return refuseFiles(name.parts[at])
	case o.Kind == "SYNONYM" && synonyms == maxSynonymChain:
		return r.refuse(name.parts[at])
	case o.Kind == "SYNONYM":
		if len(r.in(o.ToOwner, o.ToName)) == 0 {
			if err := r.load(ctx, []string{o.ToOwner, o.ToName}); err != nil {
				return err
			}
		}
		// A synonym whose target is gone falls back on a public one.
		targets := r.in(o.ToOwner, o.ToName)
		if len(targets) == 0 && (o.Owner != public || o.Name != o.ToName) {
			targets = r.in(public, o.ToName)
		}
		for _, target := range targets {
			if err := r.examine(ctx, target, name, at, synonyms+1); err != nil {
				return err
			}
		}
		return nil
	case o.Kind == "TABLE", o.Kind == "VIEW":
		written := strings.Join(name.parts[:at+1], ".")
		if o.Filtered && !r.anySchema {
			r.db.filtered.Store(written, tableID(o.Owner, o.Name))
		} else if !r.anySchema {
			r.db.filtered.Delete(written)
		}
		return nil
	case r.passed[u]:
		return nil
	case o.Kind == "PACKAGE" && o.Oracle && isHarmlessMember(o.Name, u.member, name):
		return nil
	case o.Kind != "PACKAGE" && o.Oracle && isHarmlessObject(name.parts[at]) && !reaching[o.Name]:
		return nil
	}
	harmless, err := r.isHarmless(ctx, u)
	if err == nil && !harmless {
		return r.refuse(name.String())
	}
	r.passed[u] = harmless
	return err
}

// isHarmless holds if the use calls nothing, or what may run.
func (r *resolver) isHarmless(ctx context.Context, u use) (bool, error) {
	none := func(sql string, args ...any) (bool, error) {
		rows, err := query[string](ctx, r.db, sql, append([]any{u.Owner, u.Name}, args...)...)
		return len(rows) == 0, err
	}
	switch vouches := r.db.settings.Vouches; {
	case u.Kind != "PACKAGE" && vouches(u.Owner, u.Name), u.member != "" && vouches(u.Owner, u.Name+"."+u.member):
		return true, nil
	case u.Kind == "FUNCTION":
		if !u.called { // it can only be a column or an alias if the function needs arguments
			optional, err := none(`SELECT argument_name FROM sys.all_arguments WHERE owner = :1 AND object_name = :2
				AND package_name IS NULL AND data_level = 0 AND argument_name IS NOT NULL AND defaulted = 'N'`)
			if err != nil || !optional {
				return true, err
			}
		}
		if u.Oracle || r.underPolicy {
			return false, nil
		}
		return r.onlyReads(ctx, u.object)
	case !u.called && u.member == "":
		return true, nil
	case !u.called: // perhaps an alias and its column
		return none(`SELECT procedure_name FROM sys.all_procedures WHERE owner = :1 AND object_name = :2 AND procedure_name = :3`, u.member)
	case u.Kind == "TYPE" && !u.Oracle:
		return none(`SELECT type_name FROM sys.all_types WHERE owner = :1 AND type_name = :2 AND methods > 0`)
	}
	return false, nil
}

// onlyReads holds for a function whose source can be seen, has no way out in
// it, and uses no other code. What an invalid one uses is not known until a call
// compiles it.
func (r *resolver) onlyReads(ctx context.Context, function object) (bool, error) {
	source, err := query[string](ctx, r.db, `SELECT s.text FROM sys.all_source s
		JOIN sys.all_objects o ON o.owner = s.owner AND o.object_name = s.name AND o.object_type = s.type
		WHERE s.owner = :1 AND s.name = :2 AND s.type = 'FUNCTION' AND o.status = 'VALID' ORDER BY s.line`,
		function.Owner, function.Name)
	if err != nil || len(source) == 0 || escapes.MatchString(strings.Join(source, "")) {
		return false, err
	}
	used, err := query[string](
		ctx,
		r.db,
		`SELECT referenced_name FROM sys.all_dependencies WHERE owner = :1 AND name = :2 AND type = 'FUNCTION'
		AND referenced_type <> 'NON-EXISTENT' AND NOT (referenced_type = 'TABLE' AND referenced_owner <> 'SYS')
		AND NOT (referenced_owner IN ('SYS', 'PUBLIC') AND referenced_name IN ('STANDARD', 'SYS_STUB_FOR_PURITY_ANALYSIS', 'DUAL'))`,
		function.Owner, function.Name)
	return len(used) == 0, err
}

// checkMethods refuses the methods of users' types. Which type a column has is
// not known here, so the name alone decides.
func (r *resolver) checkMethods(ctx context.Context, names []string) error {
	slices.Sort(names)
	methods, err := queryIn[struct{ Owner, Type, Name string }](ctx, r.db, `SELECT owner, type_name, method_name FROM sys.all_type_methods
		WHERE method_name IN (?) AND method_name <> type_name AND owner IN (`+userSchemas+`)`, slices.Compact(names))
	for _, method := range methods {
		if !r.db.settings.Vouches(method.Type, method.Name) && !r.db.settings.Vouches(method.Owner, method.Type+"."+method.Name) {
			return r.refuse(method.Name)
		}
	}
	return err
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
