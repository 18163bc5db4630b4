package policy

import (
	"context"
	"slices"
	"strings"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// SQL applies rules to statements of one engine, which supplies the facts.
type SQL struct {
	// Relations returns whatever can be selected from under one of the names,
	// which are in lower case: in any schema, system ones included, and in any
	// letter case. It reads the live catalog.
	Relations func(ctx context.Context, names []string) ([]Relation, error)
	// Screen refuses the engine's own ways round a substitute: functions that
	// are defined in the database or take a table's name, and commands that
	// print values. It sees the statement and each view that this reads.
	Screen func(ctx context.Context, text string, tokens sqlscan.Tokens, rules *Rules) error
	// Modifiers, if set, counts the tokens from i on that follow a table or its
	// alias and must move into the substitute, such as FINAL.
	Modifiers func(tokens sqlscan.Tokens, i int) (count int, err error)

	// JoinFence, if set, ends a substitute whose pseudonyms are joined on, so that they
	// are computed once for each row, and not for each pair of rows.
	JoinFence string

	TablesInCalls  bool // a function's argument or an item after IN may name a table
	StarReplace    bool // write the substitute as * REPLACE (…)
	NamesByText    bool // an unaliased column is named after its text
	QualifiedViews bool // a view's Definition qualifies each name that would not resolve in a query
	TracesViews    bool // a Definition spells each column that it reads, so one that spells none withheld is served
	GroupsByKey    bool // grouping by a key exposes a table's columns, but not a subquery's
}

// Class says what a relation's rows may hold.
type Class uint8

// The classes of relation.
const (
	Opaque    Class = iota // perhaps copies of values from anywhere: statistics, query texts, foreign tables
	Structure              // names and types only
	Ordinary               // its own values, or those that its Definition reads
)

// Relation is a table, a view or anything else that FROM can name.
type Relation struct {
	Schema, Name string
	Default      bool // the name resolves to it without a schema
	Class        Class
	Columns      []Column
	PrimaryKey   []string // needed with GroupsByKey
	// Definition is the query of a view. Whatever else takes its rows from other
	// relations (a synonym, a full-text index) gives a SELECT from those.
	Definition string
	// Kin share rows and column names with it: partitions, parents, children.
	Kin []Name
	// Whole says that no subquery can stand in for it.
	Whole bool
	// Refusal, if set, is why it cannot be served.
	Refusal error
	// PseudonymHint follows its name in a substitute whose pseudonyms the statement
	// may use. It keeps an index from giving the rows in the order of the real values.
	PseudonymHint string
}

// Name identifies a relation.
type Name struct{ Schema, Table string }

// Column is a column of a relation.
type Column struct {
	Name string
	// Mask is the SQL for [Mask], or else NULL, in the column's type.
	Mask string
	// Pseudonym is the SQL for its pseudonym, or empty if the engine has none.
	Pseudonym string
	// Type, if known, keeps a path from being sought in a number or a date.
	Type string
	// IsPath says that it is a document's field, and the fields inside it are listed apart.
	IsPath bool
	// Expression is what a generated column is computed from.
	Expression string
	// Implicit says that * leaves it out, as it does rowid.
	Implicit bool
	// Ungroupable says that its type has no equality.
	Ungroupable bool
}

// Rewrite is a statement under a policy.
type Rewrite struct {
	Text string
	// Masked has the tables that the statement reads through a mask.
	Masked []Masked
}

// HasPseudonyms reports whether the session needs the secret.
func (r Rewrite) HasPseudonyms() bool {
	return slices.ContainsFunc(r.Masked, func(m Masked) bool { return len(m.Pseudonymized) > 0 })
}

// Masked is a table and its masked columns.
type Masked struct {
	Name
	Columns       []string
	Pseudonymized []string   // those of Columns that read as pseudonyms
	Paths         TableRules // where columns are not declared
}

// HasPseudonym reports whether the column reads as a pseudonym.
func (m Masked) HasPseudonym(column string) bool {
	return slices.ContainsFunc(m.Pseudonymized, func(own string) bool { return strings.EqualFold(own, column) })
}

// Has reports whether the column is masked.
func (m Masked) Has(column string) bool {
	return m.Paths.Masks(column) ||
		slices.ContainsFunc(m.Columns, func(own string) bool { return strings.EqualFold(own, column) })
}

// maxViewDepth bounds the chain of views that is followed.
const maxViewDepth = 32

// Protect implements the engine's method of that name.
func (e SQL) Protect(ctx context.Context, statement guard.Statement, rules *Rules) (Rewrite, error) {
	p := &protector{SQL: e, rules: rules, syntax: statement.Syntax, known: map[string][]Relation{}, cleared: map[Name]bool{}}
	references, err := p.references(ctx, statement.Text, statement.Tokens, nil)
	if err != nil {
		return Rewrite{}, err
	}
	var rewrite Rewrite
	for _, ref := range references {
		masked := Masked{Name: Name{ref.relation.Schema, ref.relation.Name}}
		for i, column := range ref.relation.Columns {
			if ref.treatments[i] != Shown {
				masked.Columns = append(masked.Columns, column.Name)
			}
			if ref.treatments[i] == AsPseudonym {
				masked.Pseudonymized = append(masked.Pseudonymized, column.Name)
			}
		}
		rewrite.Masked = append(rewrite.Masked, masked)
	}
	rewrite.Text, err = p.splice(statement, references)
	return rewrite, err
}

type protector struct {
	SQL
	rules   *Rules
	syntax  *sqlscan.Dialect
	known   map[string][]Relation // by name in lower case
	cleared map[Name]bool         // views that read nothing protected
}

// reference is a masked table in FROM. Its name is tokens[first : last+1].
type reference struct {
	first, last int
	relation    Relation
	treatments  []Treatment // by column
}

// references returns the masked tables that tokens read, or refuses. Views
// lists the views being expanded, outermost first. It is empty for the caller's
// own statement.
func (p *protector) references(ctx context.Context, text string, tokens sqlscan.Tokens, views []Name) ([]reference, error) {
	if err := p.rules.CheckSecret(text); err != nil {
		return nil, err
	}
	if err := p.Screen(ctx, text, tokens, p.rules); err != nil {
		return nil, err
	}
	places, roleOf, err := p.places(tokens)
	if err != nil {
		return nil, err
	}
	if err := p.lookUp(ctx, tokens, places); err != nil {
		return nil, err
	}
	var found []reference
	for _, last := range places {
		candidates, certain := p.candidates(tokens, last, roleOf[last] == table, views)
		for _, relation := range candidates {
			treatments, err := p.examine(ctx, relation, tokens[last].Name(), views)
			if err != nil {
				return nil, err
			}
			if treatments == nil {
				continue
			}
			if roleOf[last] != table || !certain || relation.Whole {
				return nil, refuseForm(relation)
			}
			first := last
			for tokens.At(first - 1).Is(".") {
				first -= 2
			}
			found = append(found, reference{first, last, relation, treatments})
		}
	}
	return found, nil
}

func refuseForm(relation Relation) error {
	if relation.Whole {
		return Refuse(relation.Name+" has masked columns, and cannot be read without them", "Read another table.")
	}
	return Refuse(relation.Name+" has masked columns, and cannot be masked where it is named here",
		"Name the table only in FROM or JOIN, with its schema. Give a CTE or an alias another name, and qualify a column of that name.")
}

// places returns the indexes of the tokens that may name a relation.
func (p *protector) places(tokens sqlscan.Tokens) (places []int, roleOf []role, err error) {
	roleOf = roles(tokens, p.TablesInCalls)
	roleOfString := roleOf
	if p.TablesInCalls && p.syntax.LooseQuotes {
		roleOfString = roles(tokens, false)
	}
	for i, token := range tokens {
		switch {
		case tokens.At(i + 1).Is("."): // a qualifier
		case token.IsName() && roleOf[i] != expression:
			places = append(places, i)
		case token.Kind == sqlscan.String && p.syntax.LooseQuotes && roleOfString[i] != expression:
			if roleOf[i] == table && token.Text[0] != '\'' {
				return nil, nil, Refuse("a table is named by an escaped string", "Write the table's name plainly.")
			}
			places = append(places, i)
		}
	}
	return places, roleOf, nil
}

func (p *protector) lookUp(ctx context.Context, tokens sqlscan.Tokens, places []int) error {
	var names []string
	for _, i := range places {
		name := tokens[i].Lower()
		if _, asked := p.known[name]; !asked {
			p.known[name], names = nil, append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	relations, err := p.Relations(ctx, names)
	for _, relation := range relations {
		name := strings.ToLower(relation.Name)
		if !slices.Contains(names, name) {
			// The server takes two spellings for one name, and we cannot tell which.
			return Refuse("a name in the query is spelt differently from the table that it matches", "Spell it as list_tables does.")
		}
		p.known[name] = append(p.known[name], relation)
	}
	return err
}

// candidates returns what the name that ends at tokens[last] may stand for,
// and whether it is certain which.
func (p *protector) candidates(tokens sqlscan.Tokens, last int, inFrom bool, views []Name) (candidates []Relation, certain bool) {
	all, qualified := p.known[tokens[last].Lower()], tokens.At(last-1).Is(".")
	qualifier, inView := tokens.At(last-2), len(views) > 0 && !p.QualifiedViews
	for _, relation := range all {
		// A view resolves its names in its own schema, or by its author's search path.
		if qualified && strings.EqualFold(qualifier.Name(), relation.Schema) ||
			!qualified && (relation.Default || inView && (relation.Class == Ordinary || relation.Schema == views[len(views)-1].Schema)) {
			candidates = append(candidates, relation)
		}
	}
	if qualified && len(candidates) == 0 && (inFrom || !qualifier.IsName() || p.TablesInCalls && p.syntax.LooseQuotes) {
		return all, false // the qualifier may be a database
	}
	if len(candidates) > 1 && !inView && tokens[last].Kind == sqlscan.Quoted && (!qualified || qualifier.Kind == sqlscan.Quoted) {
		exact := slices.DeleteFunc(slices.Clone(candidates), func(r Relation) bool {
			return r.Name != tokens[last].Name() || qualified && r.Schema != qualifier.Name()
		})
		if len(exact) == 1 {
			return exact, true
		}
	}
	return candidates, len(candidates) == 1
}

// examine refuses a relation that cannot be served. Otherwise it returns the treatment
// of each column, or nil if all are shown. Written is the name as the text has it.
func (p *protector) examine(ctx context.Context, r Relation, written string, views []Name) ([]Treatment, error) {
	family := append([]Name{{r.Schema, r.Name}}, r.Kin...)
	switch {
	case slices.ContainsFunc(family, func(n Name) bool { return p.rules.Hides(n.Schema, n.Table) }):
		return nil, RefuseHidden(written)
	case r.Class == Opaque, r.Class == Structure && p.rules.Hiding():
		return nil, RefuseRoute(written)
	case r.Refusal != nil:
		return nil, refuseView(written, r.Refusal)
	case r.Definition != "" && !p.cleared[family[0]]:
		p.cleared[family[0]] = true // also ends a cycle
		if err := p.clearView(ctx, r, written, append(slices.Clip(views), family[0])); err != nil {
			return nil, err
		}
	}
	treatments := p.rules.Withheld(r.Columns, family...)
	for i, treatment := range treatments {
		if treatment == AsPseudonym && r.Columns[i].Pseudonym == "" {
			treatments[i] = AsMask
		}
	}
	return treatments, nil
}
