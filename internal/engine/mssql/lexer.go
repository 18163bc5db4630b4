package mssql

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"readgate/internal/sqlscan"
)

// syntax holds with QUOTED_IDENTIFIER on, which each call sets.
var syntax = &sqlscan.Dialect{
	NestedComments: true, RefuseCRInComment: true, Brackets: true, BracketsEscape: true,
	Special:            special,
	ReusesPlaceholders: true,
	// A bare NULL would be an int, which no date compares with.
	EmptyList:   "(SELECT CAST(NULL AS varchar(1)) WHERE 1 = 0)",
	Placeholder: func(n int, _ sqlscan.Arg) string { return "@p" + strconv.Itoa(n) },
}

var (
	errCharacter = errors.New("parse_error: a control character, a backslash or a non-ASCII space or sign outside quotes")
	errLineBreak = errors.New("parse_error: an unusual line break inside a line comment")
	errNumber    = errors.New("parse_error: a number runs into a word; put a space between them")
	errPercent   = errors.New("parse_error: unexpected %%")
	errMoney     = errors.New("parse_error: a currency sign without an amount")
)

// special reads words, numbers and money. The server takes many characters for
// spaces and ends literals in surprising places; where its reading is not
// certain, the text is refused.
func special(text string, at int) (sqlscan.Kind, int, error) {
	rest := text[at:]
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case first == ' ', '\t' <= first && first <= '\r':
		return sqlscan.Space, 1, nil
	case first|0x20 == 'n' && strings.HasPrefix(rest[1:], "'"):
		return nationalString(rest)
	case startsNumber(rest):
		return number(rest)
	case first == '_', first == '@', first == '#', unicode.IsLetter(first) && continuesWord(first):
		return sqlscan.Word, span(rest, 0, continuesWord), nil
	case first == '$', first >= utf8.RuneSelf && unicode.Is(unicode.Sc, first):
		return money(rest, size)
	case first < ' ', first == '\\', first > '~':
		return sqlscan.None, 0, errCharacter
	case strings.HasPrefix(rest, "%%"): // a pseudo-column, such as %%physloc%%
		end := span(rest, 2, continuesWord)
		if !strings.HasPrefix(rest[end:], "%%") || span(rest, end+2, continuesWord) > end+2 {
			return sqlscan.None, 0, errPercent
		}
		return sqlscan.Word, end + 2, nil
	case strings.HasPrefix(rest, "--"):
		if line, _, _ := strings.Cut(rest, "\n"); strings.ContainsAny(line, "\v\f\x1c\x1d\x1e\u0085\u2028\u2029\uffff") {
			return sqlscan.None, 0, errLineBreak
		}
	}
	return sqlscan.None, 0, nil
}

func nationalString(text string) (sqlscan.Kind, int, error) {
	for end := 1; ; {
		length := strings.IndexByte(text[end+1:], '\'')
		if length < 0 {
			return sqlscan.None, 0, sqlscan.ErrUnterminated
		}
		if end += length + 2; !strings.HasPrefix(text[end:], "'") {
			return sqlscan.String, end, nil
		}
	}
}

// number refuses an exponent without digits, since to the server 1eDELETE is
// 1e and DELETE, and a word against a binary literal, where 0xDELETE is 0xDE
// and LETE.
func number(text string) (sqlscan.Kind, int, error) {
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") {
		end := span(text, 2, func(r rune) bool { return isDigit(r) || 'a' <= r|0x20 && r|0x20 <= 'f' })
		if span(text, end, continuesWord) > end {
			return sqlscan.None, 0, errNumber
		}
		return sqlscan.Number, end, nil
	}
	end := decimalEnd(text, 0)
	if end == len(text) || text[end]|0x20 != 'e' {
		return sqlscan.Number, end, nil
	}
	if end++; end < len(text) && (text[end] == '+' || text[end] == '-') {
		end++
	}
	if exponentEnd := span(text, end, isDigit); exponentEnd > end {
		return sqlscan.Number, exponentEnd, nil
	}
	return sqlscan.None, 0, errNumber
}

var pseudoColumns = []string{"$partition", "$identity", "$rowguid", "$node_id", "$edge_id", "$from_id", "$to_id"}

// money reads what starts with a currency sign of the given length. The server
// takes a sign alone for an amount of zero, so $DELETE might be two tokens.
func money(text string, sign int) (sqlscan.Kind, int, error) {
	if end := span(text, sign, continuesWord); slices.Contains(pseudoColumns, strings.ToLower(text[:end])) {
		return sqlscan.Word, end, nil
	}
	if strings.HasPrefix(text[sign:], "-") || strings.HasPrefix(text[sign:], "+") {
		sign++
	}
	if !startsNumber(text[sign:]) {
		return sqlscan.None, 0, errMoney
	}
	end := decimalEnd(text, sign)
	if span(text, end, continuesWord) > end {
		return sqlscan.None, 0, errNumber
	}
	return sqlscan.Number, end, nil
}

func startsNumber(text string) bool {
	text = strings.TrimPrefix(text, ".")
	return text != "" && isDigit(rune(text[0]))
}

func decimalEnd(text string, at int) int {
	if at = span(text, at, isDigit); strings.HasPrefix(text[at:], ".") {
		return span(text, at+1, isDigit)
	}
	return at
}

// span returns the end of the run of characters that starts at the offset.
func span(text string, at int, within func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text[at:], within))
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func continuesWord(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z' || isDigit(r) || r == '_' || r == '@' || r == '#' || r == '$'
	}
	return r <= 0xffff && unicode.In(r, unicode.L, unicode.Nd, unicode.Mn, unicode.Mc) &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// plain reports whether a name is printable ASCII, so that no collation can
// equate it with a keyword or a system object that it does not spell.
func plain(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' })
}

// fold returns a name in lower case, without the differences that the server
// may overlook: width, combining marks, the dot of an i, and trailing spaces.
func fold(name string) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf:
		case '！' <= r && r <= '～':
			r += '!' - '！'
		case unicode.In(r, unicode.Mn, unicode.Cf):
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name), " ")
}

// wordClass is what a bare word means to the judge.
type wordClass uint8

const (
	identifier  wordClass = iota
	softStarter           // begins a statement, but may also be a name
	lockHint              // may also be a name
	otherHint             // may also be a name
	callable              // reserved, and followed by arguments
	constant              // reserved, and a whole operand
	reserved              // any other word that cannot be a name
	starter               // reserved, and begins a statement or a clause that is no read
)

// classes holds the server's reserved words, less DISK, DUMP, LOAD, PRECISION
// and SECURITYAUDIT, which it takes as names, and the other words that matter.
var classes = classify(map[wordClass]string{
	softStarter: `throw send receive get move enable disable`,
	lockHint:    `updlock xlock tablock tablockx paglock rowlock serializable repeatableread readcommittedlock`,
	otherHint:   `nolock readuncommitted readcommitted readpast nowait snapshot noexpand`,
	callable: `coalesce contains containstable convert freetext freetexttable left nullif right semantickeyphrasetable
		semanticsimilaritydetailstable semanticsimilaritytable try_convert`,
	constant: `current_date current_time current_timestamp current_user identitycol null rowguidcol session_user system_user user`,
	reserved: `all and any as asc authorization between browse by cascade case check clustered collate column compute constraint
		cross current cursor database default desc distinct distributed double else end escape except exists external file
		fillfactor for foreign from full function group having holdlock identity identity_insert in index inner intersect is join
		key like national nocheck nonclustered not of off offsets on option or order outer over percent pivot plan primary proc
		procedure public read references replication restrict rowcount rule schema select some statistics table tablesample
		textsize then to top tran transaction tsequal union unique unpivot values varying view when where with`,
	starter: `add alter backup begin break bulk checkpoint close commit continue create dbcc deallocate declare delete deny drop
		errlvl exec execute exit fetch goto grant if insert into kill lineno merge open opendatasource openquery openrowset
		openxml print raiserror readtext reconfigure restore return revert revoke rollback save set setuser shutdown trigger
		truncate update updatetext use waitfor while writetext`,
})

func classify(lists map[wordClass]string) map[string]wordClass {
	byWord := map[string]wordClass{}
	for class, words := range lists {
		for word := range strings.FieldsSeq(words) {
			byWord[word] = class
		}
	}
	return byWord
}

// classOf returns identifier for whatever is not a bare word of ASCII.
func classOf(token sqlscan.Token) wordClass {
	if token.Kind != sqlscan.Word || !plain(token.Text) {
		return identifier
	}
	return classes[strings.ToLower(token.Text)]
}

// isName reports whether the token can name a table, a column or an alias.
func isName(token sqlscan.Token) bool { return token.IsName() && classOf(token) < callable }

func isVariable(token sqlscan.Token) bool { return token.Kind == sqlscan.Word && token.Text[0] == '@' }
