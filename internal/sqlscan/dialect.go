// Package sqlscan splits SQL into tokens exactly as a given server would. It
// runs in linear time without recursion, and stands in front of every parser.
package sqlscan

import "strings"

// Dialect holds the lexical rules in which servers differ. The zero value is
// standard SQL: '…' strings, "…" names, -- and unnested /* */ comments.
type Dialect struct {
	NestedComments     bool // /* /* */ */ is one comment
	OpenComments       bool // the end of the text closes a /* comment
	HashComments       bool // # starts a line comment
	DashesNeedSpace    bool // -- starts a comment only before a space or a control character
	CREndsComment      bool // a carriage return ends a line comment
	RefuseCRInComment  bool // the server's treatment of a bare carriage return is unknown
	ExecutableComments bool // the server runs /*! … */ and /*M! … */, so they are refused

	BackslashInStrings bool // a backslash escapes the next character in a string
	BackslashInNames   bool // and in a quoted name
	EscapeStrings      bool // it does so in E'…' only
	DollarQuotes       bool // $tag$…$tag$ is a string
	DoubleQuoteStrings bool // "…" is a string, not a name
	Backticks          bool // `…` is a name
	Brackets           bool // […] is a name
	BracketsEscape     bool // in which ]] stands for ]
	// LooseQuotes says that the server may read a quoted name as a string, or
	// a string as a table's name, depending on where it stands.
	LooseQuotes bool

	// WordStart and WordPart list the ASCII characters besides letters and _
	// (and digits, for WordPart) that begin and continue a bare word.
	WordStart, WordPart string

	// Special, if set, is asked first at the start of every token. It serves
	// forms that one engine alone has, and returns a length of 0 to decline.
	// It may return Space for text that the server skips.
	Special func(text string, at int) (kind Kind, length int, err error)

	// Placeholder spells the n-th bound parameter, counting from 1.
	Placeholder func(n int, arg Arg) string
	// ReusesPlaceholders lets one placeholder stand for each use of a name, so
	// that the server can tell that two expressions are the same.
	ReusesPlaceholders bool
	// EmptyList follows IN for a list without items. The default is a subquery.
	EmptyList string
	// EmptyListAsArray compares with an empty array instead, whose type the
	// server infers.
	EmptyListAsArray bool
}

// Quote returns name as a quoted identifier.
func (d *Dialect) Quote(name string) string {
	if d.BackslashInNames {
		name = strings.ReplaceAll(name, `\`, `\\`)
	}
	open, end := `"`, `"`
	switch {
	case d.Backticks:
		open, end = "`", "`"
	case d.BracketsEscape:
		open, end = "[", "]"
	}
	return open + strings.ReplaceAll(name, end, end+end) + end
}

// Qualify returns schema.name with both parts quoted, or the name alone if
// there is no schema.
func (d *Dialect) Qualify(schema, name string) string {
	if schema == "" {
		return d.Quote(name)
	}
	return d.Quote(schema) + "." + d.Quote(name)
}

// Literal returns text as a string literal, for the few statements that take
// no parameters.
func (d *Dialect) Literal(text string) string {
	if d.BackslashInStrings {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
