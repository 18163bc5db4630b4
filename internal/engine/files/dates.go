//go:build !noduckdb

package files

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"readgate/internal/engine"
	"readgate/internal/engine/duckdb"
)

// dateForm is one way in which a column may spell dates or times.
type dateForm struct {
	shape   *regexp.Regexp // that every value has; nil for any
	pattern string         // of the date, for strptime; empty where a cast reads it
	sqlType string         // of the cast
}

const (
	isoDate  = `\d{4}-\d\d-\d\d`
	isoClock = `[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6}0*)?)?`
	anyClock = `(?: \d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [AP]M)?)?`
)

func whole(shape string) *regexp.Regexp { return regexp.MustCompile("^(?:" + shape + ")$") }

var (
	dateForms = []dateForm{
		{shape: whole(isoDate), sqlType: "DATE"},
		{shape: whole(isoDate + "(?:" + isoClock + ")?"), sqlType: "TIMESTAMP"},
		{shape: whole(isoDate + isoClock + `(?:Z|[+-]\d\d(?::?\d\d)?)`), sqlType: "TIMESTAMPTZ"},
		{shape: whole(`(?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6})?`), sqlType: "TIME"},
		{shape: whole(`\d{4}/\d\d?/\d\d?` + anyClock), pattern: "%Y/%m/%d"},
		{shape: whole(`\d\d?\.\d\d?\.\d{4}` + anyClock), pattern: "%d.%m.%Y"},
		{shape: whole(`\d\d?/\d\d?/\d{4}` + anyClock), pattern: "%d/%m/%Y"},
		{shape: whole(`\d\d?/\d\d?/\d{4}` + anyClock), pattern: "%m/%d/%Y"},
		{shape: whole(`\d\d?-\d\d?-\d{4}` + anyClock), pattern: "%d-%m-%Y"},
		{shape: whole(`\d\d?-\d\d?-\d{4}` + anyClock), pattern: "%m-%d-%Y"},
		{shape: whole(`\d\d?-\pL{3}-\d{4}` + anyClock), pattern: "%d-%b-%Y"},
		{shape: whole(`\d\d? \pL{3} \d{4}` + anyClock), pattern: "%d %b %Y"},
		{shape: whole(`\pL{3} \d\d?, \d{4}` + anyClock), pattern: "%b %d, %Y"},
	}
	// dateLike also fits years of two digits, whose order and century only a setting can tell.
	dateLike = whole(`(?:\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?-\w{2,3}-\d\d)` + anyClock)
	clocks   = []string{" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p"}
)

// convert is the SQL that reads text in this form, or gives NULL.
func (f dateForm) convert(text string, hasClock bool) string {
	if f.pattern == "" {
		return "TRY_CAST(" + text + " AS " + f.sqlType + ")"
	}
	patterns := []string{f.pattern}
	if strings.Contains(f.pattern, "%H") || strings.Contains(f.pattern, "%I") {
		return "try_strptime(" + text + ", " + duckdb.List(patterns) + ")"
	}
	if !hasClock {
		return "try_strptime(" + text + ", " + duckdb.List(patterns) + ")::DATE"
	}
	for _, clock := range clocks {
		patterns = append(patterns, f.pattern+clock)
	}
	return "try_strptime(" + text + ", " + duckdb.List(patterns) + ")"
}

// formsFor returns the forms that a column's first value allows. That of the settings comes first.
func (b *builder) formsFor(c *column) (forms []dateForm) {
	if given := b.format.DateFormat; given != "" && c.values > 0 {
		form := dateForm{pattern: given}
		if strings.Contains(given, "%Y") { // which strptime would also take for the year 24
			form.shape = whole(`.*\d{4}.*`)
		}
		// Numbers are dates only if they are as long as 20240229.
		if c.convert == nil || c.point.whole >= len("20240229") {
			forms = append(forms, form)
		}
	}
	for _, form := range dateForms {
		if c.convert == nil && form.shape.MatchString(c.first) && (form.sqlType != "TIMESTAMP" || c.hasClock) {
			forms = append(forms, form)
		}
	}
	return forms
}

// chooseDates types each column all of whose values fit just one form. It reads the rows once.
func (b *builder) chooseDates(ctx context.Context, db duckdb.Scratch, from string) error {
	var tests []string
	for i, c := range b.columns {
		text := trimmed(fmt.Sprintf("c%d", i))
		for _, form := range b.formsFor(c) {
			fits := form.convert(text, c.hasClock) + " IS NOT NULL"
			if form.shape != nil {
				fits += " AND regexp_matches(" + text + ", " + syntax.Literal(form.shape.String()) + ")"
			}
			tests = append(tests, "count_if("+fits+")")
		}
	}
	var counts []int
	if len(tests) > 0 {
		var err error
		counts, err = fetch[int](ctx, db, "SELECT unnest(["+strings.Join(tests, ", ")+"]) FROM "+from)
		if err != nil {
			return err
		}
	}
	for _, c := range b.columns {
		forms := b.formsFor(c)
		var fitting []dateForm
		most := 0
		for i, form := range forms {
			if most = max(most, counts[i]); counts[i] == c.values {
				fitting = append(fitting, form)
			}
		}
		counts = counts[len(forms):]
		decides := " The setting " + setting(b.format, "date_format") + ` decides, such as "%d/%m/%Y" or "%m/%d/%y".`
		switch {
		case len(fitting) == 1,
			len(fitting) > 1 && b.format.DateFormat != "" && fitting[0].pattern == b.format.DateFormat:
			c.convert = func(text string) string { return fitting[0].convert(text, c.hasClock) }
			c.doubt = ""
			b.note(engine.When(fitting[0].pattern != "", "dates as "+fitting[0].pattern))
		case c.convert != nil:
		case len(fitting) > 1, dateLike.MatchString(c.first):
			c.doubt = "Left as text, since the order of day, month and year is not certain." + decides
		case most*2 >= c.values && most > 0:
			c.doubt = "Left as text, since not all of its values are dates or times of one form. It sorts as text."
		}
	}
	return nil
}
