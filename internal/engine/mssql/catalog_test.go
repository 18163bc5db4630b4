package mssql

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"readgate/internal/catalog"
	"readgate/internal/engine"
)

const ordersKey = `{"name":"fk","schema":"dbo","table":"orders","toschema":"dbo","totable":"people","ondelete":"SET_NULL","onupdate":"NO_ACTION",
	"onetoone":true,"disabled":true,"columns":[{"name":"person_id","target":"id"}]}`

const ordersStructure = `[{"columns":[
		{"name":"id","typename":"int","seed":"1","increment":"1"},
		{"name":"person_id","typename":"int","nullable":true,"sparse":true},
		{"name":"a]b","typename":"nvarchar","length":40,"collation":"Latin1_General_BIN","default":"(N'x')","defaultname":"df","comment":"It's"},
		{"name":"total","typename":"decimal","digits":10,"scale":2,"nullable":true},
		{"name":"twice","typename":"decimal","digits":12,"scale":2,"nullable":true,"computed":true,"persisted":true,"expression":"([total]*(2))"}],
	"indexes":[
		{"name":"pk","method":"CLUSTERED","unique":true,"primarykey":true,"columns":[{"name":"id"}]},
		{"name":"uq","method":"NONCLUSTERED","unique":true,"isconstraint":true,"columns":[{"name":"a]b"}]},
		{"name":"ix","method":"NONCLUSTERED","predicate":"([total]>(0))","columns":[{"name":"a]b","included":true},{"name":"total","descending":true}]},
		{"name":"cs","method":"NONCLUSTERED COLUMNSTORE","columns":[{"name":"total","included":true}]}],
	"checks":[{"name":"ck","definition":"([total]>=(0))"}],"foreignkeys":[` + ordersKey + `]}]`

var orders = catalog.Summary{ID: catalog.ID{Schema: "dbo", Name: "orders"}, Type: catalog.TypeTable}

func answering(t *testing.T, answer string) (*recorder, *database) {
	r := record(t, always(document(answer), nil))
	return r, r.open(engine.Settings{})
}

func TestCatalog(t *testing.T) {
	ctx := deadline(t)
	for _, c := range []struct {
		answer string
		call   func(*database) (any, error)
		want   string
	}{
		{`[{"name":"shop"}]`, func(db *database) (any, error) { return db.Databases(ctx) }, `["shop"]`},
		{`[{"name":"dbo"},{"name":"sales"}]`, func(db *database) (any, error) { return db.Schemas(ctx) }, `["dbo","sales"]`},
		{`[{"name":"dbo"}]`, func(db *database) (any, error) { return db.DefaultSchema(ctx) }, `"dbo"`},
		{`[{"name":"dbo.twice"}]`, func(db *database) (any, error) { return db.Functions(ctx) }, `"year","dbo.twice"]`},
		{``, func(db *database) (any, error) { return db.Tables(ctx, "") }, `null`},
		{`[{"schema":"dbo","name":"t","type":"table","row_estimate":0,"partitions":3}]`, func(db *database) (any, error) { return db.Tables(ctx, "dbo") },
			`[{"schema":"dbo","name":"t","type":"table","row_estimate":0,"partitions":3}]`},
		{`[` + ordersKey + `,{"name":"unseen"}]`, func(db *database) (any, error) { return db.ForeignKeys(ctx) },
			`[{"name":"fk","schema":"dbo","table":"orders","columns":["person_id"],"references":{"schema":"dbo","table":"people","columns":["id"]}}]`},
		{`[{"schema":"s","name":"t","columns":[{"name":"c","typename":"varbinary","length":-1}],"indexes":[{"name":"i","comment":"x"}]}]`,
			func(db *database) (any, error) { return db.Parts(ctx, "") },
			`"Kind":"column","Name":"c","Type":"varbinary(max)","Comment":""},{"Schema":"s","Table":"t","Kind":"index","Name":"i","Type":"","Comment":"x"}]`},
		{`[{"name":"shop"}]`, func(db *database) (any, error) { return db.Grants(ctx, "r]o", "it's") },
			`["CREATE LOGIN [r]]o] WITH PASSWORD = N'it''s'","USE [shop]","CREATE USER [r]]o] FOR LOGIN [r]]o]","GRANT SELECT, VIEW DEFINITION, SHOWPLAN TO [r]]o]"]`},
		{`[{"name":"shop","azure":true}]`, func(db *database) (any, error) { return db.Grants(ctx, "ro", "x") }, `["CREATE USER [ro] WITH PASSWORD = N'x'","GRANT`},
	} {
		r, db := answering(t, c.answer)
		got, err := c.call(db)
		if text, _ := json.Marshal(got); err != nil || !strings.Contains(string(text), c.want) {
			t.Errorf(" got %s, %v\nwant %s", text, err, c.want)
		}
		// The first transaction is the look at the account.
		if log := r.take(); len(log) != 9 {
			t.Errorf("%s took more than one query: %q", c.want, log)
		}
	}
}

func TestDescribe(t *testing.T) {
	_, db := answering(t, ordersStructure)
	got, err := db.Describe(deadline(t), orders)
	want := &catalog.Table{
		Summary: orders, PrimaryKey: []string{"id"},
		Columns: []catalog.Column{
			{Name: "id", Type: "int", Default: new("IDENTITY(1,1)")},
			{Name: "person_id", Type: "int", Nullable: true},
			{Name: "a]b", Type: "nvarchar(20)", Default: new("(N'x')"), Comment: "It's"},
			{Name: "total", Type: "decimal(10,2)", Nullable: true},
			{Name: "twice", Type: "decimal(12,2)", Nullable: true, Generated: "([total]*(2))"},
		},
		Uniques: []catalog.Unique{{Name: "uq", Columns: []string{"a]b"}}},
		Checks:  []catalog.Check{{Name: "ck", SQL: "([total]>=(0))"}},
		Indexes: []catalog.Index{
			{Name: "pk", Columns: []string{"id"}, Unique: true, Method: "clustered"},
			{Name: "uq", Columns: []string{"a]b"}, Unique: true, Method: "nonclustered"},
			{Name: "ix", Columns: []string{"total"}, Descending: []string{"total"}, Method: "nonclustered", Predicate: "([total]>(0))"},
			{Name: "cs", Columns: []string{"total"}, Method: "nonclustered columnstore", Unordered: true},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestDDL(t *testing.T) {
	_, db := answering(t, ordersStructure)
	got, err := db.DDL(deadline(t), orders)
	const want = `CREATE TABLE [dbo].[orders] (
    [id] int IDENTITY(1,1) NOT NULL,
    [person_id] int SPARSE NULL,
    [a]]b] nvarchar(20) COLLATE Latin1_General_BIN NOT NULL CONSTRAINT [df] DEFAULT (N'x'),
    [total] decimal(10,2) NULL,
    [twice] AS ([total]*(2)) PERSISTED,
    CONSTRAINT [pk] PRIMARY KEY CLUSTERED ([id]),
    CONSTRAINT [uq] UNIQUE NONCLUSTERED ([a]]b]),
    CONSTRAINT [ck] CHECK ([total]>=(0)),
    CONSTRAINT [fk] FOREIGN KEY ([person_id]) REFERENCES [dbo].[people] ([id]) ON DELETE SET NULL
);
CREATE NONCLUSTERED INDEX [ix] ON [dbo].[orders] ([total] DESC) INCLUDE ([a]]b]) WHERE ([total]>(0));
CREATE NONCLUSTERED COLUMNSTORE INDEX [cs] ON [dbo].[orders] ([total]);
ALTER TABLE [dbo].[orders] NOCHECK CONSTRAINT [fk];
EXEC sys.sp_addextendedproperty N'MS_Description', N'It''s', N'SCHEMA', N'dbo', N'TABLE', N'orders', N'COLUMN', N'a]b';`
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, unseen := range []string{``, `[{"checks":[{"name":"ck"}]}]`, `[{"columns":[{"name":"c","typename":"int","computed":true}]}]`} {
		_, db := answering(t, unseen)
		if got, err := db.DDL(deadline(t), orders); err == nil {
			t.Errorf("%s gave %s", unseen, got)
		}
	}
}

func TestSample(t *testing.T) {
	_, db := answering(t, "")
	for want, sample := range map[string]engine.Sample{
		"SELECT TOP (5) * FROM [dbo].[orders] TABLESAMPLE (2.500000 PERCENT)": {Percent: 2.5},
		"SELECT TOP (5) * FROM (SELECT TOP (9) * FROM [dbo].[orders] ORDER BY [id] DESC) recent " +
			"ORDER BY CASE WHEN [at] IS NULL THEN 1 ELSE 0 END, [at] DESC": {OrderBy: "at", Window: 9, WindowBy: "id"},
	} {
		sample.Table, sample.Rows = orders, 5
		if got, _ := Driver.Language.Sample(sample); got != want || offline(got) != nil {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}
