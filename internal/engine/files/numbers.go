//go:build !noduckdb

package files

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDigits is the most that a DECIMAL holds.
const maxDigits = 38

// column gathers what every value of a column allows.
type column struct {
	name                      string
	first                     string // its first value
	values, booleans, nesteds int
	numbers                   int  // values that are numbers with either decimal mark
	hasWords                  bool // some value is no number, nor a code of digits such as 01067
	hasClock                  bool
	point, comma              numbers

	// What was chosen. Without convert the column is text, and doubt may say why.
	convert func(text string) string
	doubt   string
}

// numbers is a column as it reads with one decimal mark.
type numbers struct {
	mark         byte
	count        int
	whole, scale int  // the most digits before and after the mark
	grouped      bool // by the other mark, or by spaces
	exponent     bool
	beyondInt64  bool
}

func newColumn(name string) *column {
	return &column{name: name, point: numbers{mark: '.'}, comma: numbers{mark: ','}}
}

func (c *column) see(value cell) {
	text := strings.Trim(value.text, " ")
	if text == "" { // it stays in a column of text, and is NULL in any other
		return
	}
	if c.values == 0 {
		c.first = strings.Clone(text)
	}
	c.values++
	c.hasClock = c.hasClock || strings.IndexByte(text, ':') >= 0
	switch {
	case value.kind == nested:
		c.nesteds++
	case value.kind == declaredText:
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		c.booleans++
	default:
		withPoint, withComma := c.point.see(text), c.comma.see(text)
		if withPoint || withComma {
			c.numbers++
			return
		}
	}
	c.hasWords = c.hasWords || strings.Trim(text, "0123456789") != ""
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end], text[end:]
}

// groupMarks may stand between thousands, besides the one of . and , that is not the decimal mark.
const groupMarks = " '\u2019\u00A0\u202F"

// see counts text if it is a number. One with a leading zero or a plus is a code, such as a phone number.
func (n *numbers) see(text string) bool {
	lead, rest := cutDigits(strings.TrimPrefix(text, "-"))
	if len(lead) > 1 && lead[0] == '0' {
		return false
	}
	whole, scale := len(lead), 0
	for rest != "" && rest[0] != n.mark && len(lead) >= 1 && len(lead) <= 3 && lead != "0" {
		mark, size := utf8.DecodeRuneInString(rest)
		group, after := cutDigits(rest[size:])
		if len(group) != 3 || !strings.ContainsRune(".,"+groupMarks, mark) {
			break
		}
		whole, rest = whole+len(group), after
	}
	grouped := whole > len(lead)
	if rest != "" && rest[0] == n.mark {
		var fraction string
		if fraction, rest = cutDigits(rest[1:]); fraction == "" {
			return false
		}
		scale = len(fraction)
	}
	if whole+scale == 0 {
		return false
	}
	if rest != "" { // 12E3 is more likely a code than a number, so an exponent needs a sign or a fraction
		power, err := strconv.Atoi(rest[1:])
		if rest[0]|0x20 != 'e' || err != nil || max(power, -power) > 300 || scale == 0 && rest[1] >= '0' {
			return false
		}
		whole, scale, n.exponent = max(0, whole+power), max(0, scale-power), true
	}
	if whole >= len("9223372036854775807") {
		_, err := strconv.ParseInt(text, 10, 64)
		n.beyondInt64 = n.beyondInt64 || err != nil
	}
	n.count++
	n.whole, n.scale, n.grouped = max(n.whole, whole), max(n.scale, scale), n.grouped || grouped
	return true
}

// sqlType is empty if no type holds every digit.
func (n numbers) sqlType() string {
	const narrowDigits = 18 // a wider DECIMAL is slower
	switch digits := n.whole + n.scale; {
	case n.scale == 0 && !n.beyondInt64:
		return "BIGINT"
	case digits <= narrowDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", narrowDigits, n.scale)
	case digits <= maxDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", maxDigits, n.scale)
	case n.exponent:
		return "DOUBLE"
	}
	return ""
}

func (n numbers) convert(text string) string {
	if n.grouped {
		marks := strings.ReplaceAll(".,", string(n.mark), "") + groupMarks
		text = "translate(" + text + ", " + syntax.Literal(marks) + ", '')"
	}
	if n.mark == ',' {
		text = "replace(" + text + ", ',', '.')"
	}
	return "CAST(" + text + " AS " + n.sqlType() + ")"
}

func castTo(sqlType string) func(string) string {
	return func(text string) string { return "CAST(" + text + " AS " + sqlType + ")" }
}

// expression is the SQL that gives the column from its text.
func (c *column) expression(text string) string {
	if c.convert == nil {
		return text
	}
	return c.convert(trimmed(text))
}

func trimmed(text string) string { return "nullif(trim(" + text + ", ' '), '')" }

// partitionType is the type of a column that folders' names give to Parquet files.
func (c *column) partitionType() string {
	if n := c.point; n.count == c.values && !n.grouped && !n.exponent && n.sqlType() == "BIGINT" {
		return "BIGINT"
	}
	return "VARCHAR"
}

// decimalMark returns the mark that the settings give, or else the only one that some column needs.
func (b *builder) decimalMark() string {
	needsPoint := slices.ContainsFunc(b.columns, func(c *column) bool {
		return c.point.count == c.values && c.comma.count < c.values
	})
	needsComma := slices.ContainsFunc(b.columns, func(c *column) bool {
		return c.comma.count == c.values && c.point.count < c.values
	})
	switch {
	case b.format.Decimal != "" || needsPoint == needsComma:
		return b.format.Decimal
	case needsPoint:
		return "."
	}
	return ","
}

// chooseNumbers types the columns of numbers, booleans and JSON.
func (b *builder) chooseNumbers() {
	mark := b.decimalMark()
	for _, c := range b.columns {
		withPoint := c.point.count == c.values
		withComma := c.comma.count == c.values && b.format.Decimal != "."
		differ := c.point.scale+c.comma.scale > 0
		var chosen numbers
		switch {
		case c.values == 0:
		case c.booleans == c.values:
			c.convert = castTo("BOOLEAN")
		case c.nesteds == c.values:
			c.convert = castTo("JSON")
		// Cells that a workbook or JSON holds as numbers have a point, whatever the file's text has.
		case withPoint && b.pointIsCertain && !c.point.grouped:
			chosen = c.point
		case withComma && (!withPoint || differ && mark == ","):
			chosen = c.comma
			b.note("decimal comma")
		case withPoint && (!withComma || !differ || mark == "." || b.pointIsUsual && !c.point.grouped):
			chosen = c.point
		case withPoint:
			c.doubt = "Left as text, since its . or , may mark decimals or thousands. The setting " +
				setting(b.format, "decimal") + " decides."
		case c.numbers == c.values:
			c.doubt = "Left as text, since its numbers do not all have the same decimal mark."
		case c.numbers*2 >= c.values && c.hasWords:
			c.doubt = "Left as text, since not all of its values are numbers. It sorts as text; TRY_CAST gives " +
				"the numbers, and NULL for the rest."
		}
		if chosen.count > 0 && chosen.sqlType() != "" {
			c.convert = chosen.convert
		}
	}
}
