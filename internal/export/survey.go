package export

import (
	"math"
	"strconv"
	"strings"
	"time"

	"readgate/internal/value"
)

// declared is what the name of a column's type suggests. The values have the last
// word, since SQLite and MongoDB hold a column to no type.
type declared int

const (
	declaredOther declared = iota
	declaredTime
	declaredFloat
	declaredDecimal
	declaredInteger
	declaredBool
)

var typeWords = []struct {
	declared declared
	words    []string
}{
	{declaredOther, []string{"interval", "point", "range", "enum", "[", "array"}},
	{declaredTime, []string{"date", "timestamp"}},
	{declaredFloat, []string{"float", "double", "real"}},
	{declaredDecimal, []string{"decimal", "numeric", "money"}},
	{declaredInteger, []string{"int"}},
	{declaredBool, []string{"bool"}},
}

// timeForm is a way to write a point in time.
type timeForm uint8

const (
	notTime timeForm = 1 << iota
	dateOnly
	localTime
	zonedTime
)

// survey sums up every value of a column, so that a type can be chosen which holds them all.
type survey struct {
	declared declared
	kinds    uint // a bit for each value.Kind but NULL
	width    int  // of the longest value, in bytes

	// Of numbers.
	wholeDigits, scale int  // the most before and after the point
	exactDigits        int  // the most significant digits in a number that is no float
	hasFloat           bool // a bare number with a fraction or an exponent
	notPlain           bool // an exponent, NaN or an infinity
	notInt64           bool
	notFloat64         bool
	zeroFilled         bool

	// Of text, in a column that is declared as time.
	forms            timeForm
	fraction         int // the most digits of a second
	offset           bool
	earliest, latest time.Time
}

func newSurvey(typeName string) survey {
	for _, entry := range typeWords {
		for _, word := range entry.words {
			if strings.Contains(strings.ToLower(typeName), word) {
				return survey{declared: entry.declared}
			}
		}
	}
	return survey{}
}

// only reports whether every value but NULL is of one of these kinds.
func (s *survey) only(kinds ...value.Kind) bool {
	others := s.kinds
	for _, kind := range kinds {
		others &^= 1 << kind
	}
	return others == 0
}

func (s *survey) add(cell value.Value) {
	if cell.Kind() == value.KindNull {
		return
	}
	s.kinds |= 1 << cell.Kind()
	s.width = max(s.width, cell.Len())
	switch {
	case cell.IsNumeric():
		s.addNumber(cell)
	case cell.Kind() == value.KindText && s.declared == declaredTime:
		s.addTime(cell.Raw())
	default:
		s.forms |= notTime
	}
}

func (s *survey) addNumber(cell value.Value) {
	text := cell.Raw()
	unsigned := strings.TrimPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	plain := strings.Trim(whole, "0123456789") == "" && strings.Trim(fraction, "0123456789") == ""
	s.forms |= notTime
	s.zeroFilled = s.zeroFilled || hasLeadingZero(unsigned)
	s.notPlain = s.notPlain || !plain
	if plain {
		s.wholeDigits, s.scale = max(s.wholeDigits, len(whole)), max(s.scale, len(fraction))
	}
	if !s.notInt64 {
		_, err := strconv.ParseInt(text, 10, 64)
		s.notInt64 = err != nil
	}
	if !plain || len(unsigned) > excelDigits {
		s.notFloat64 = s.notFloat64 || !fitsFloat64(text)
	}
	switch {
	case cell.Kind() == value.KindNumber && (!plain || fraction != "" || s.declared == declaredFloat):
		s.hasFloat = true
	case plain: // zeros that end a whole number count, since an id may end in them
		digits := strings.TrimLeft(whole+strings.TrimRight(fraction, "0"), "0")
		s.exactDigits = max(s.exactDigits, len(digits))
	}
}

// fitsFloat64 reports whether a number is the same when read back from a float.
func fitsFloat64(text string) bool {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return false
	}
	return !isFinite(f) || significant(strconv.FormatFloat(f, 'e', -1, 64)) == significant(text)
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func significant(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func (s *survey) addTime(text string) {
	t, form := parseTime(text)
	if s.forms == 0 || t.Before(s.earliest) {
		s.earliest = t
	}
	if s.forms == 0 || t.After(s.latest) {
		s.latest = t
	}
	s.forms |= form
	_, offset := t.Zone()
	s.offset = s.offset || offset != 0
	if _, after, found := strings.Cut(text, "."); found {
		digits := after[:len(after)-len(strings.TrimLeft(after, "0123456789"))]
		s.fraction = max(s.fraction, len(strings.TrimRight(digits, "0")))
	}
}

// timeForm returns the one form that all values have, or else notTime.
func (s *survey) timeForm() timeForm {
	switch s.forms {
	case dateOnly, localTime, zonedTime:
		return s.forms
	}
	return notTime
}

// parseTime reads the forms in which engines give time. Without a zone it gives UTC.
func parseTime(text string) (time.Time, timeForm) {
	layout, form := value.Date, dateOnly
	if n := len(value.Date); len(text) > n {
		layout, form = value.Date+" "+value.Clock, localTime
		if text[n] == 'T' {
			layout = value.Date + "T" + value.Clock
		}
		if strings.ContainsAny(text[n:], "Z+-") {
			layout, form = layout+"Z07:00", zonedTime
		}
	}
	t, err := time.ParseInLocation(layout, text, time.UTC)
	if err != nil {
		return t, notTime
	}
	return t, form
}
