package sqlscan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxListItems bounds the placeholders that lists expand to in one statement.
const maxListItems = 30_000

// Place is where a statement takes an argument: the tokens from First to Last.
type Place struct {
	First, Last int
	Arg         Arg
}

// Places finds each :name that has an argument. With positional arguments it
// finds each $n, or else each ? if there is one for each argument.
func Places(tokens Tokens, args []Arg) ([]Place, error) {
	if len(args) > 0 && args[0].Name == "" {
		return positionalPlaces(tokens, args), nil
	}
	byName := make(map[string]Arg, len(args))
	for _, arg := range args {
		byName[arg.Name] = arg
	}
	var places []Place
	for i, colon := range tokens {
		if !colon.Is(":") {
			continue
		}
		before, name := tokens.At(i-1), tokens.At(i+1)
		// a::b is a cast and a[1:n] a slice.
		attached := before.End() == colon.Start && (before.Kind != Symbol || before.Is(":", ")", "]"))
		if attached || name.Kind != Word || name.Start != colon.End() {
			continue
		}
		if arg, given := byName[name.Text]; given {
			places = append(places, Place{i, i + 1, arg})
		} else if before.Is("=", "<", ">", "(", ",", "LIKE", "LIMIT") {
			return nil, fmt.Errorf("no value for :%s in params", name.Text)
		}
	}
	return places, nil
}

func positionalPlaces(tokens Tokens, args []Arg) []Place {
	var numbered, marks []Place
	for i, token := range tokens {
		next := tokens.At(i + 1)
		n, err := strconv.Atoi(next.Text)
		switch {
		case token.Is("$", "?") && next.Start == token.End() && err == nil && 0 < n && n <= len(args):
			numbered = append(numbered, Place{i, i + 1, args[n-1]})
			numbered[len(numbered)-1].Arg.Name = next.Text
		case token.Is("?"):
			marks = append(marks, Place{First: i, Last: i})
		}
	}
	if numbered != nil || len(marks) != len(args) {
		return numbered
	}
	for i := range marks {
		marks[i].Arg = args[i]
		marks[i].Arg.Name = strconv.Itoa(i + 1)
	}
	return marks
}

// listKeyword returns the index of the IN whose list the place is an item of,
// or stands for, or else -1.
func (p Place) listKeyword(tokens Tokens) int {
	if tokens.At(p.First - 1).Is("IN") {
		return p.First - 1
	}
	if !tokens.At(p.First-1).Is("(", ",") || !tokens.At(p.Last+1).Is(")", ",") {
		return -1
	}
	open := p.First - 1
	for open > 0 && tokens[open].Depth >= tokens[p.First].Depth {
		open--
	}
	if !tokens.At(open-1).Is("IN") || tokens.At(open+1).Is("SELECT", "WITH", "VALUES") {
		return -1
	}
	return open - 1
}

func (p Place) isList(tokens Tokens) bool {
	return p.Arg.Kind == JSONArg && p.Arg.Text[0] == '[' && p.listKeyword(tokens) >= 0
}

// Bind replaces each :name with the dialect's placeholder, and an array in IN
// with one for each item. It returns the arguments in the placeholders' order,
// and those that no :name asked for. Positional arguments pass through, unless
// one is such an array. Values never enter the text.
func (d *Dialect) Bind(text string, tokens Tokens, args []Arg) (bound string, ordered, unused []Arg, err error) {
	places, err := Places(tokens, args)
	if err != nil {
		return "", nil, nil, err
	}
	positional := len(args) > 0 && args[0].Name == ""
	if positional && !slices.ContainsFunc(places, func(p Place) bool { return p.isList(tokens) }) {
		return text, args, nil, nil
	}
	b := &binder{Dialect: d, tokens: tokens, numbers: map[string]int{}}
	edits, used := make([]Edit, len(places)), map[string]bool{}
	for i, place := range places {
		used[place.Arg.Name] = true
		if edits[i], err = b.edit(place); err != nil {
			return "", nil, nil, err
		}
	}
	unused = slices.DeleteFunc(slices.Clone(args), func(arg Arg) bool { return positional || used[arg.Name] })
	return Apply(text, edits), b.ordered, unused, nil
}

type binder struct {
	*Dialect
	tokens    Tokens
	ordered   []Arg
	numbers   map[string]int // of the placeholders, by their arguments' names
	listItems int
}

func (b *binder) placeholder(arg Arg) string {
	if b.numbers[arg.Name] == 0 || !b.ReusesPlaceholders {
		b.ordered = append(b.ordered, arg)
		b.numbers[arg.Name] = len(b.ordered)
	}
	return b.Placeholder(b.numbers[arg.Name], arg)
}

func (b *binder) edit(place Place) (Edit, error) {
	start, end := b.tokens[place.First].Start, b.tokens[place.Last].End()
	if !place.isList(b.tokens) {
		return Replace(start, end, b.placeholder(place.Arg)), nil
	}
	items, _, err := place.Arg.Items()
	b.listItems += len(items)
	switch {
	case err != nil:
		return Edit{}, err
	case b.listItems > maxListItems:
		return Edit{}, fmt.Errorf("the lists in params have more than %d items", maxListItems)
	case len(items) == 0:
		return b.emptyList(place)
	}
	spelt := make([]string, len(items))
	for i, item := range items {
		item.Name = fmt.Sprintf("%s[%d]", place.Arg.Name, i)
		spelt[i] = b.placeholder(item)
	}
	list := strings.Join(spelt, ", ")
	if b.tokens[place.First-1].Is("IN") {
		list = "(" + list + ")"
	}
	return Replace(start, end, list), nil
}

// emptyList writes a test that no value passes, or with NOT, every value.
func (b *binder) emptyList(place Place) (Edit, error) {
	first, last := place.listKeyword(b.tokens), place.Last
	switch {
	case first == place.First-1:
	case first == place.First-2 && b.tokens[last+1].Is(")"):
		last++
	default:
		return Edit{}, errors.New("an empty list must be all that stands in its IN (…)")
	}
	test := "IN " + cmp.Or(b.EmptyList, "(SELECT NULL WHERE 1 = 0)")
	switch {
	case !b.EmptyListAsArray:
	case b.tokens.At(first - 1).Is("NOT"):
		first, test = first-1, "<> ALL ('{}')"
	default:
		test = "= ANY ('{}')"
	}
	return Replace(b.tokens[first].Start, b.tokens[last].End(), test), nil
}
