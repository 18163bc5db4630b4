package diagnose

import (
	"cmp"
	"slices"
	"time"

	"readgate/internal/catalog"
	"readgate/internal/config"
	"readgate/internal/policy"
)

// Visibility is what one caller can see of a connection.
type Visibility struct {
	Client string `json:"client,omitempty"` // empty for a local caller
	// Denied says why the caller cannot use the connection at all.
	Denied        string            `json:"denied,omitempty"`
	Hidden        []string          `json:"hidden,omitempty"` // patterns
	Masked        []string          `json:"masked,omitempty"`
	Pseudonymized []string          `json:"pseudonymized,omitempty"`
	Role          string            `json:"role,omitempty"`
	Settings      map[string]string `json:"settings,omitempty"`
	Tools         []string          `json:"tools,omitempty"`
	MaxRows       int               `json:"max_rows,omitempty"`
	Expires       string            `json:"expires,omitempty"`
}

// VisibilityOf applies a client's policy to the tables that a local caller sees.
// The zero Client stands for that caller.
func VisibilityOf(
	connection config.Connection, client config.Client, tables []catalog.Table, hasPseudonyms bool,
) (Visibility, error) {
	switch {
	case !client.MayUse(connection.Name):
		return Visibility{Client: client.Name, Denied: "the connection is not among its connections"}, nil
	case client.HasExpired(time.Now()):
		return Visibility{Client: client.Name, Denied: "its last day was " + client.Expires}, nil
	}
	own := client.AccessTo(connection.Name)
	rules, err := connection.Policy.With(own.Policy).Rules()
	if err != nil {
		return Visibility{}, err
	}
	v := Visibility{
		Client: client.Name, Hidden: rules.Spec().Hide, Role: own.Role, Settings: own.Settings, Tools: client.Tools,
		MaxRows: min(connection.MaxRows, cmp.Or(client.MaxRows, connection.MaxRows)), Expires: client.Expires,
	}
	for _, table := range tables {
		if rules.Hides(table.Schema, table.Name) {
			continue
		}
		for i, treatment := range treatments(rules, table) {
			column := table.Columns[i]
			name := table.String() + "." + column.Name
			switch alreadyMasked := column.Masked && !column.Pseudonymized; {
			case treatment == policy.AsPseudonym && hasPseudonyms && !alreadyMasked:
				v.Pseudonymized = append(v.Pseudonymized, name)
			case treatment != policy.Shown, column.Masked:
				v.Masked = append(v.Masked, name)
			}
		}
	}
	slices.Sort(v.Masked)
	slices.Sort(v.Pseudonymized)
	return v, nil
}

func treatments(rules *policy.Rules, table catalog.Table) []policy.Treatment {
	family := []policy.Name{{Schema: table.Schema, Table: table.Name}}
	for _, id := range table.SharesRowsWith {
		family = append(family, policy.Name{Schema: id.Schema, Table: id.Name})
	}
	columns := make([]policy.Column, len(table.Columns))
	for i, c := range table.Columns {
		columns[i] = policy.Column{Name: c.Name, Type: c.Type, Expression: c.Generated, IsPath: table.Inferred}
	}
	return rules.Withheld(columns, family...)
}
