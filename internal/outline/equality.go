package outline

import "slices"

// isCounted reports whether the name from start to end is used only to tell its
// values apart, or from NULL.
func (r *reader) isCounted(c clause, start, end int) bool {
	tokens, open := r.tokens, start-1
	if tokens.At(open).Is("DISTINCT") {
		open--
	}
	switch {
	case tokens.At(open).Is("(") && tokens.At(end).Is(")"):
		return tokens.At(open-1).Is("count", "count_big", "approx_count_distinct", "uniq", "uniqExact")
	case tokens.Match(end, "IS", "NULL"), tokens.Match(end, "IS", "NOT", "NULL"):
		return tokens.At(start - 1).Is(startsTest...)
	case tokens.Match(start-2, "PARTITION", "BY"):
		return tokens.At(end).Is(")", ",", "ORDER")
	}
	return c.role == Grouped && c.span == span{start, end}
}

// equality returns the index after the =, <>, != or IN that starts at i, or else i.
func (r *reader) equality(i int) int {
	for _, operator := range [][]string{{"=", "="}, {"="}, {"<", ">"}, {"!", "="}, {"IN"}, {"NOT", "IN"}} {
		if r.tokens.Match(i, operator...) {
			return i + len(operator)
		}
	}
	return i
}

// equate notes that the last use, a name from start to end, is tested for equality with
// what follows it, if that is a bare column or a subquery of one. It reads what it
// takes, and returns where to go on.
func (r *reader) equate(b *block, c clause, start, end int) int {
	left, at := len(r.outline.Uses)-1, r.equality(end)
	if r.tokens[c.start].Is("USING") {
		r.outline.Uses[left].EquatedWith = r.outline.Uses[left].Candidates
	}
	if at == end || !r.tokens.At(start-1).Is(startsTest...) {
		return end
	}
	var right []Column
	next := r.nameEnd(at)
	switch {
	case next > at && r.endsTest(next):
		right = r.resolve(b, span{at, next})
		r.note(Use{Candidates: right, Role: c.role})
	case r.tokens.At(at).Is("(") && r.tokens.At(at+1).Is("SELECT") && r.endsTest(r.next(at)):
		next = r.next(at)
		for _, inner := range r.query(span{at + 1, next - 1}, b, b.named, c.role).blocks {
			if len(inner.items) == 1 && r.isBare(inner.items[0].span) {
				right = append(right, r.resolve(inner, inner.items[0].span)...)
			}
		}
	default:
		return end
	}
	r.outline.Uses[left].EquatedWith = right
	// Of the mentions in a subquery, that of its select list comes first.
	isRight := func(use Use) bool { return use.Role != Shown && slices.Equal(use.Candidates, right) }
	if i := slices.IndexFunc(r.outline.Uses[left+1:], isRight); i >= 0 {
		r.outline.Uses[left+1+i].EquatedWith = r.outline.Uses[left].Candidates
	}
	return next
}
