package joins

import (
	"fmt"
	"testing"

	"readgate/internal/catalog"
)

func keyed(schema, name string, columns ...string) catalog.Table {
	table := catalog.Table{PrimaryKey: []string{"id"}}
	table.ID, table.Type = catalog.ID{Schema: schema, Name: name}, catalog.TypeTable
	for _, column := range append(columns, "id") {
		table.Columns = append(table.Columns, catalog.Column{Name: column, Type: "int"})
	}
	return table
}

func TestKeysAreFoundAmongManyRivals(t *testing.T) {
	snapshot, want := &catalog.Snapshot{}, map[string]string{}
	for n := range 3 * mostRivals {
		tenant := fmt.Sprint("tenant", n)
		snapshot.Tables = append(snapshot.Tables, keyed(tenant, "customers"), keyed(tenant, "invoices", "customer_id"),
			keyed("erp", fmt.Sprintf("kind%d_legacy_orders", n)))
		want[tenant+".invoices.customer_id"] = tenant + ".customers"
	}
	snapshot.Tables = append(snapshot.Tables, keyed("erp", "orders"), keyed("erp", "purchase_orders"),
		keyed("erp", "receipts", "order_id", "purchase_order_id"))
	want["erp.receipts.order_id"], want["erp.receipts.purchase_order_id"] = "erp.orders", "erp.purchase_orders"
	got := map[string]string{}
	for _, key := range FromNames(snapshot, nil) {
		got[key.From.Table.String()+"."+key.From.Columns[0]] = key.To.Table.String()
	}
	for from, to := range want {
		if got[from] != to {
			t.Errorf("%s refers to %q, want %s", from, got[from], to)
		}
	}
}
