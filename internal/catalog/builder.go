package catalog

// Builder assembles a [Snapshot] from the rows of several catalog queries, in
// time that is linear in their number.
type Builder struct {
	Snapshot
	positions map[ID]int
}

// Add appends a table. The result is valid until the next Add.
func (b *Builder) Add(summary Summary) *Table {
	if b.positions == nil {
		b.positions = map[ID]int{}
	}
	b.positions[summary.ID] = len(b.Tables)
	b.Tables = append(b.Tables, Table{Summary: summary})
	return b.Table(summary.ID)
}

// Table returns a table that was added. For any other, such as one that was
// created between two queries, it returns a table that is then thrown away.
func (b *Builder) Table(id ID) *Table {
	if i, added := b.positions[id]; added {
		return &b.Tables[i]
	}
	return new(Table)
}

// Index returns the table's last index if it has that name, and else appends
// one. It serves queries that give a row for each column, in order.
func (t *Table) Index(name string) *Index {
	if n := len(t.Indexes); n == 0 || t.Indexes[n-1].Name != name {
		t.Indexes = append(t.Indexes, Index{Name: name})
	}
	return &t.Indexes[len(t.Indexes)-1]
}

// AddKeyColumn adds a pair of columns to the last foreign key if that is the
// same constraint, and else starts a new key. It returns the key.
func (b *Builder) AddKeyColumn(name string, from ID, column string, to ID, target string) *ForeignKey {
	if n := len(b.ForeignKeys); n == 0 || b.ForeignKeys[n-1].Name != name || b.ForeignKeys[n-1].From.Table != from {
		b.ForeignKeys = append(b.ForeignKeys, ForeignKey{Name: name, From: End{Table: from}, To: End{Table: to}})
	}
	key := &b.ForeignKeys[len(b.ForeignKeys)-1]
	key.From.Columns = append(key.From.Columns, column)
	key.To.Columns = append(key.To.Columns, target)
	return key
}
