package catalog

import "context"

// Reader answers questions about structure one at a time.
type Reader interface {
	Schemas(ctx context.Context) ([]string, error)
	DefaultSchema(ctx context.Context) (string, error)
	Tables(ctx context.Context, schema string) ([]Summary, error)
	Describe(ctx context.Context, table Summary) (*Table, error)
	ForeignKeys(ctx context.Context) ([]FlatKey, error)
	Parts(ctx context.Context, schema string) ([]Part, error)
}

// FlatKey is a foreign key as a Reader gives it.
type FlatKey struct {
	Name, Schema, Table string
	Columns             []string
	References          Reference
	Unique              bool `json:"-"`
}

// Reference is the far end of a FlatKey.
type Reference struct {
	Schema, Table string
	Columns       []string
}

// Values of Part.Kind.
const (
	KindColumn     = "column"
	KindConstraint = "constraint"
	KindIndex      = "index"
)

// Part is a named piece of a table.
type Part struct{ Schema, Table, Kind, Name, Type, Comment string }

// Load makes a snapshot from a Reader.
func Load(ctx context.Context, r Reader, scope Scope) (_ *Snapshot, err error) {
	var b Builder
	if b.Schemas, err = r.Schemas(ctx); err != nil {
		return nil, err
	}
	if b.DefaultSchema, err = r.DefaultSchema(ctx); err != nil {
		return nil, err
	}
	tables, err := r.Tables(ctx, "")
	if err != nil {
		return nil, err
	}
	all := scope.Table == ID{}
	for _, summary := range tables {
		if all {
			b.Add(summary).Partial = true
		} else if summary.ID == scope.Table {
			table, err := r.Describe(ctx, summary)
			if err != nil {
				return nil, err
			}
			*b.Add(summary) = *table
		}
	}
	if scope.NamesOnly {
		return &b.Snapshot, nil
	}
	keys, err := r.ForeignKeys(ctx)
	for _, k := range keys {
		from, to := ID{k.Schema, k.Table}, ID{k.References.Schema, k.References.Table}
		if all || from == scope.Table || to == scope.Table {
			b.ForeignKeys = append(b.ForeignKeys, ForeignKey{k.Name, End{from, k.Columns}, End{to, k.References.Columns}, k.Unique})
		}
	}
	if !all || err != nil {
		return &b.Snapshot, err
	}
	parts, err := r.Parts(ctx, "")
	for _, p := range parts {
		switch table := b.Table(ID{p.Schema, p.Table}); p.Kind {
		case KindColumn:
			table.Columns = append(table.Columns, Column{Name: p.Name, Type: p.Type, Comment: p.Comment})
		case KindIndex:
			table.Index(p.Name).Comment = p.Comment
		default:
			table.Constraints = append(table.Constraints, Constraint{p.Name, p.Comment})
		}
	}
	return &b.Snapshot, err
}
