package policy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// splice puts a substitute in the place of each reference.
func (p *protector) splice(statement guard.Statement, references []reference) (string, error) {
	text, tokens := statement.Text, statement.Tokens
	if len(references) == 0 {
		return text, nil
	}
	used := usageOf(tokens)
	var edits []sqlscan.Edit
	for _, ref := range references {
		alias, aliased, modifiers, err := p.tail(tokens, ref)
		if err != nil {
			return "", err
		}
		source := text[tokens[ref.first].Start:tokens[ref.last].End()]
		for _, span := range modifiers {
			source += " " + text[span.Start:span.End]
		}
		if ref.relation.PseudonymHint != "" && used.takesPseudonym(ref) {
			source += " " + ref.relation.PseudonymHint
		}
		if p.JoinFence != "" && joinsOnPseudonym(tokens, ref) {
			source += " " + p.JoinFence
		}
		list, err := p.selectList(ref, used)
		if err != nil {
			return "", err
		}
		substitute := "(SELECT " + list + " FROM " + source + ")"
		if !aliased {
			substitute += " " + alias.Text
			edits = append(edits, dropSchema(tokens, ref)...)
		}
		edits = append(edits, sqlscan.Replace(tokens[ref.first].Start, tokens[ref.last].End(), substitute))
		edits = append(edits, modifiers...)
		if p.GroupsByKey {
			edits = append(edits, p.widenGrouping(tokens, ref, alias, used)...)
		}
	}
	if p.NamesByText {
		edits = append(edits, p.keepNames(text, tokens, edits)...)
	}
	slices.SortStableFunc(edits, func(a, b sqlscan.Edit) int { return a.Start - b.Start })
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		if edits[i].Start < edits[i-1].End { // one masked table inside the modifiers of another
			return "", refuseForm(references[0].relation)
		}
	}
	return sqlscan.Apply(text, edits), nil
}

// afterTable holds the words that may follow a table and are not its alias.
var afterTable = strings.Fields(`WHERE PREWHERE GROUP HAVING ORDER LIMIT OFFSET FETCH FOR WINDOW QUALIFY UNION INTERSECT
	EXCEPT MINUS JOIN INNER LEFT RIGHT FULL CROSS OUTER NATURAL STRAIGHT_JOIN ON USING SELECT WITH OPTION START CONNECT
	PIVOT UNPIVOT ARRAY GLOBAL ANY ALL ASOF SEMI ANTI PASTE POSITIONAL FORMAT TABLESAMPLE`)

// tail reads what follows a table's name: its alias, which is the name itself
// unless aliased, and the modifiers, as edits that remove them.
func (p *protector) tail(tokens sqlscan.Tokens, ref reference) (alias sqlscan.Token, aliased bool, modifiers []sqlscan.Edit, err error) {
	alias, at := tokens[ref.last], ref.last+1
	for at < len(tokens) {
		count := 0
		if p.Modifiers != nil {
			if count, err = p.Modifiers(tokens, at); err != nil {
				return alias, false, nil, err
			}
		}
		switch token := tokens[at]; {
		case count > 0:
			// A subquery in there would stand next to the real columns.
			span := tokens[at:min(at+count, len(tokens))]
			if slices.ContainsFunc(span, func(t sqlscan.Token) bool { return t.Is("SELECT", "?") }) {
				return alias, false, nil, refuseForm(ref.relation)
			}
			modifiers, at = append(modifiers, sqlscan.Replace(token.Start, span[len(span)-1].End(), "")), at+count
		case aliased:
			return alias, true, modifiers, nil
		case token.Is("("):
			return alias, false, nil, refuseForm(ref.relation)
		case token.Is("AS"):
			alias, aliased, at = tokens.At(at+1), true, at+2
		case token.IsName() && !token.Is(afterTable...), token.Kind == sqlscan.String:
			alias, aliased, at = token, true, at+1
		default:
			return alias, false, modifiers, nil
		}
	}
	return alias, aliased, modifiers, nil
}

// usage is what a statement may ask of any table.
type usage struct {
	names map[string]bool // in lower case
	star  bool
}

func usageOf(tokens sqlscan.Tokens) usage {
	used := usage{names: map[string]bool{}}
	for i, token := range tokens {
		if token.IsName() && !tokens.At(i-1).Is("AS") {
			used.names[token.Lower()] = true
		}
		used.star = used.star || token.Is("*") && tokens.At(i-1).Is("SELECT", "DISTINCT", "ALL", ",", ".")
	}
	return used
}

// pseudonyms returns the names of the table's pseudonymized columns, in lower case.
func (ref reference) pseudonyms() (names []string) {
	for i, column := range ref.relation.Columns {
		if ref.treatments[i] == AsPseudonym {
			names = append(names, strings.ToLower(column.Name))
		}
	}
	return names
}

// takesPseudonym reports whether the statement may use a pseudonym of the table.
func (u usage) takesPseudonym(ref reference) bool {
	return slices.ContainsFunc(ref.pseudonyms(), func(name string) bool {
		return u.star || u.names[name] || u.names["natural"]
	})
}

// joinsOnPseudonym reports whether one of the table's pseudonyms seems to be equated with another column.
func joinsOnPseudonym(tokens sqlscan.Tokens, ref reference) bool {
	names := ref.pseudonyms()
	for i, token := range tokens {
		equated := tokens.At(i+1).Is("=") && tokens.At(i+2).IsName() || tokens.Match(i-2, "USING", "(") ||
			tokens.At(i-1).Is("=") || tokens.At(i-1).Is(".") && tokens.At(i-3).Is("=")
		if equated && token.IsName() && slices.Contains(names, token.Lower()) {
			return true
		}
	}
	return false
}

func (p *protector) selectList(ref reference, used usage) (string, error) {
	var items, replaced []string
	for i, column := range ref.relation.Columns {
		item := p.syntax.Quote(column.Name)
		switch ref.treatments[i] {
		case AsMask:
			item = column.Mask + " AS " + item
		case AsPseudonym:
			item = column.Pseudonym + " AS " + item
		case Shown:
		}
		switch {
		case column.Implicit && !used.names[strings.ToLower(column.Name)]:
		case column.Implicit && used.star:
			return "", Refuse(column.Name+" cannot be read together with * from a table that has masked columns", "List the columns that you need.")
		case column.Implicit && ref.treatments[i] == Shown:
			items = append(items, item+" AS "+item)
		case column.Implicit || !p.StarReplace:
			items = append(items, item)
		case ref.treatments[i] != Shown:
			replaced = append(replaced, item)
		}
	}
	switch {
	case len(replaced) > 0:
		items = slices.Insert(items, 0, "* REPLACE ("+strings.Join(replaced, ", ")+")")
	case p.StarReplace:
		items = slices.Insert(items, 0, "*")
	}
	return strings.Join(items, ", "), nil
}

// dropSchema turns schema.table.column into table.column, since a subquery's
// alias belongs to no schema.
func dropSchema(tokens sqlscan.Tokens, ref reference) (edits []sqlscan.Edit) {
	for i, token := range tokens {
		if token.IsName() && tokens.At(i+1).Is(".") && tokens.At(i+3).Is(".") && !tokens.At(i-1).Is(".") &&
			strings.EqualFold(token.Name(), ref.relation.Schema) && strings.EqualFold(tokens[i+2].Name(), ref.relation.Name) {
			edits = append(edits, sqlscan.Replace(token.Start, tokens[i+2].Start, ""))
		}
	}
	return edits
}

// listAt returns the comma-separated items that start at tokens[i] and end
// with their bracket or their clause.
func listAt(tokens sqlscan.Tokens, i int) (items []sqlscan.Tokens) {
	depth, start := tokens.At(i-1).Depth, i
	for ; ; i++ {
		token := tokens.At(i)
		own := token.Depth == depth && !tokens.At(i-1).Is(".", "AS", "DISTINCT")
		end := token.Kind == sqlscan.None || token.Depth < depth ||
			own && token.Is("FROM", "HAVING", "WINDOW", "ORDER", "LIMIT", "OFFSET", "FETCH", "UNION", "INTERSECT", "EXCEPT")
		if (end || own && token.Is(",")) && i > start {
			items, start = append(items, tokens[start:i]), i+1
		}
		if end {
			return items
		}
	}
}

// widenGrouping adds the table's other columns to a GROUP BY that holds its
// whole key. The groups stay the same.
func (p *protector) widenGrouping(tokens sqlscan.Tokens, ref reference, alias sqlscan.Token, used usage) []sqlscan.Edit {
	query, depth := ref.first, tokens[ref.first].Depth
	for query > 0 && (!tokens[query].Is("SELECT") || tokens[query].Depth > depth) {
		query--
		depth = min(depth, tokens[query].Depth)
	}
	by := ref.last
	for ; !tokens.Match(by-1, "GROUP", "BY") || tokens[by].Depth > depth; by++ {
		if token := tokens.At(by); by >= len(tokens) || token.Depth < depth || token.Depth == depth && token.Is("SELECT") {
			return nil
		}
	}
	groups, selected, grouped := listAt(tokens, by+1), listAt(tokens, query+1), map[string]bool{}
	inSets := map[string]bool{} // grouping by these too would fill in the subtotals' NULLs
	for _, item := range groups {
		if item[0].Is("ROLLUP", "CUBE", "GROUPING") {
			maps.Copy(inSets, usageOf(item).names)
		}
		item = selectedAs(item, selected, ref.relation)
		if n := len(item); n == 1 || (n == 3 || n == 5) && item[n-2].Is(".") && item[n-3].Lower() == alias.Lower() {
			grouped[item[n-1].Lower()] = true
		}
	}
	key := ref.relation.PrimaryKey
	if len(key) == 0 || slices.ContainsFunc(key, func(name string) bool { return !grouped[strings.ToLower(name)] }) {
		return nil
	}
	added := ""
	for _, column := range ref.relation.Columns {
		name := strings.ToLower(column.Name)
		if !grouped[name] && !inSets[name] && !column.Ungroupable && (used.names[name] || used.star && !column.Implicit) {
			added += ", " + alias.Text + "." + p.syntax.Quote(column.Name)
		}
	}
	last := groups[len(groups)-1]
	return []sqlscan.Edit{sqlscan.Insert(last[len(last)-1].End(), added)}
}

// selectedAs returns the expression that a GROUP BY item stands for, if it is a
// position in the select list or an alias from it.
func selectedAs(item sqlscan.Tokens, selected []sqlscan.Tokens, relation Relation) sqlscan.Tokens {
	if len(item) > 1 || slices.ContainsFunc(relation.Columns, func(c Column) bool { return strings.EqualFold(c.Name, item[0].Name()) }) {
		return item
	}
	for i, column := range selected {
		n := len(column)
		aliased := n > 2 && column[n-2].Is("AS")
		switch matches := item[0].Text == strconv.Itoa(i+1) || aliased && column[n-1].Lower() == item[0].Lower(); {
		case matches && aliased:
			return column[:n-2]
		case matches:
			return column
		}
	}
	return item
}

// keepNames aliases each result column whose text the edits change.
func (p *protector) keepNames(text string, tokens sqlscan.Tokens, edits []sqlscan.Edit) (aliases []sqlscan.Edit) {
	first := slices.IndexFunc(tokens, func(t sqlscan.Token) bool { return t.Depth == 0 && t.Is("SELECT") })
	if first < 0 {
		return nil
	}
	if tokens.At(first+1).Is("DISTINCT", "ALL") {
		first++
	}
	for _, item := range listAt(tokens, first+1) {
		last, before := item[len(item)-1], item.At(len(item)-2)
		named := last.IsName() && !last.Is("END", "NULL") && (before.Kind != sqlscan.Symbol || before.Is(")")) ||
			last.Kind == sqlscan.String && before.Is("AS", ")")
		start, end := item[0].Start, last.End()
		if !named && slices.ContainsFunc(edits, func(e sqlscan.Edit) bool { return e.Text != "" && start <= e.Start && e.End <= end }) {
			aliases = append(aliases, sqlscan.Insert(end, " AS "+p.syntax.Quote(text[start:end])))
		}
	}
	return aliases
}
