// Package catalog describes a database's structure as plain data that fits
// every engine. It holds no value of a row, and no name of the public interface.
package catalog

import "encoding/json"

// ID identifies a table, spelt as the database's catalog does.
type ID struct{ Schema, Name string }

func (id ID) String() string { return id.Schema + "." + id.Name }

// Scope says what a [Snapshot] is to hold. The zero Scope asks for everything.
type Scope struct {
	// NamesOnly asks for the schemas and each table's Summary, and no more.
	NamesOnly bool
	// Table, if set, asks for that table alone, with the foreign keys from it and
	// to it. The snapshot has no table if there is none, and may omit the schemas.
	Table ID
}

// Snapshot is the structure at one moment. Nobody changes one once it is made.
type Snapshot struct {
	DefaultSchema string   // where unqualified names resolve
	Schemas       []string // that the account can use, without system ones
	// Tables has the tables and views of Schemas, but no partitions and no
	// internal tables.
	Tables      []Table
	ForeignKeys []ForeignKey
}

// Values of Summary.Type.
const (
	TypeTable            = "table"
	TypeView             = "view"
	TypeMaterializedView = "materialized_view"
	TypeCollection       = "collection"
)

// Summary is a table as a list shows it.
type Summary struct {
	ID
	Type        string
	RowEstimate *int64 // nil if unknown
	Partitions  int
	Comment     string
}

// Table is a table in full.
type Table struct {
	Summary
	Columns    []Column // in the table's order
	PrimaryKey []string
	Uniques    []Unique
	Checks     []Check
	Indexes    []Index
	// Constraints has every named constraint, of any kind, for searching.
	Constraints []Constraint

	// SharesRowsWith has its partitions, parents and children, whose masks hold
	// for it too.
	SharesRowsWith []ID

	// Inferred says that nothing declares the columns. They are the dotted paths
	// that were seen in SampleSize rows.
	Inferred   bool
	SampleSize int
	// Partial says that a load of all tables left out some of this one, which
	// would have been slow or has failed. A load of it alone tells the rest.
	Partial bool
}

// Column is a declared column, or a path in an inferred table.
type Column struct {
	Name      string
	Type      string
	Nullable  bool
	Default   *string
	Generated string // the expression of a computed column
	Enum      []string
	Comment   string
	Masked    bool // set by the gate

	// Of a path only.
	Types     []string
	Frequency float64 // the share of rows that have it
	TypeDrift bool
}

// ForeignKey links columns of one table to a key of another.
type ForeignKey struct {
	Name     string
	From, To End
	// Unique says that a unique key covers From, so the link is one to one.
	Unique bool
}

// End is one side of a foreign key.
type End struct {
	Table   ID
	Columns []string
}

// Unique is a unique constraint.
type Unique struct {
	Name    string
	Columns []string
}

// Check is a check constraint.
type Check struct {
	Name string
	SQL  string
}

// Constraint is a constraint as a search finds it.
type Constraint struct{ Name, Comment string }

// Index is an index. An entry of Columns is a name or an expression.
type Index struct {
	Name       string
	Columns    []string
	Unique     bool
	Descending []string // those of Columns that sort downwards
	Method     string
	Predicate  string
	Keys       json.RawMessage `json:",omitempty"` // a collection's [[field, direction], …]
	Comment    string
	// Unordered marks an index that cannot return rows in order: hash, full
	// text, inverted, block range.
	Unordered bool
	// Implied marks an index that the engine made and named by itself, such as a
	// primary key's. A search passes over it.
	Implied bool
}
