package explore

import (
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/value"
)

// flaws counts the values of a column that look like mistakes.
type flaws struct {
	empty, padded  int
	placeholders   map[string]int
	numbers, texts int
	numberLike     int               // texts that are numbers
	spellings      map[uint64]uint64 // a hash of the first, by that of its lower case
	variants       int
	variant        value.Value
	magnitudes     []float32
}

var (
	placeholder = regexp.MustCompile(`(?i)^(?:n/a|#n/a|null|none|nil|nan|undefined|unknown|tbd|-+|\?+|x{3,}|` +
		`(?:0000-00-00|0001-01-01|1753-01-01|1899-12-3[01]|1900-01-01|1970-01-01|9999-12-31)` +
		`(?:[ T](?:00:00:00|23:59:59).*)?)$`)
	numberText = regexp.MustCompile(`^-?\d+(?:\.\d+)?$`)
)

func (f *flaws) add(key value.Value, isNew bool) {
	if key.IsNumeric() {
		f.numbers++
		if n, err := strconv.ParseFloat(key.Raw(), 64); err == nil && !math.IsNaN(n) {
			f.magnitudes = append(f.magnitudes, float32(n))
		}
	}
	if key.Kind() != value.KindText {
		return
	}
	f.texts++
	text := strings.TrimSpace(key.Raw())
	switch {
	case text == "":
		f.empty++
		return
	case len(text) < 40 && placeholder.MatchString(text):
		if f.placeholders == nil {
			f.placeholders = map[string]int{}
		}
		f.placeholders[text]++
	case len(text) < 40 && numberText.MatchString(text):
		f.numberLike++
	}
	if text != key.Raw() {
		f.padded++
	}
	if !isNew {
		return
	}
	if f.spellings == nil {
		f.spellings = map[uint64]uint64{}
	}
	lower, own := maphash.String(seed, strings.ToLower(text)), maphash.String(seed, text)
	if first, seen := f.spellings[lower]; !seen {
		f.spellings[lower] = own
	} else if first != own {
		f.variants, f.variant = f.variants+1, key.Cut(maxShownValue)
	}
}

// issues words the flaws. A column of a fixed width is padded by its type.
func (f *flaws) issues(declared string) (issues []string) {
	add := func(count int, format string, args ...any) {
		if count > 0 {
			issues = append(issues, fmt.Sprintf(format, append([]any{count}, args...)...))
		}
	}
	add(f.empty, "empty: %d are empty text, which is not NULL")
	if !fixedWidth.MatchString(declared) {
		add(f.padded, "spaces: %d start or end with a space")
	}
	add(f.variants, "case_variants: %d differ from another value only by case, such as %s", f.variant.AppendJSON(nil))
	marked, shown := 0, slices.Sorted(maps.Keys(f.placeholders))
	for _, n := range f.placeholders {
		marked += n
	}
	words := f.texts - f.empty - marked - f.numberLike
	if f.numbers > 0 {
		add(f.texts, "mixed_types: %d are text, and %d numbers", f.numbers)
	} else if f.numberLike >= 9*words {
		add(words, "mixed_types: %d are no numbers, among %d that are", f.numberLike)
	}
	add(marked, "placeholder: %d may stand for a missing value: %s", strings.Join(shown[:min(len(shown), 3)], ", "))
	low, high, outliers := f.outliers()
	add(outliers, "outlier: %d lie far outside %v to %v, which holds nine in ten", low, high)
	return issues
}

var fixedWidth = regexp.MustCompile(`(?i)^(?:n?char|character|bpchar|FixedString)(?:\(|$)`)

// outliers counts the numbers that lie twenty times the usual range beyond it. That
// spares the long tail that amounts naturally have.
func (f *flaws) outliers() (low, high float32, count int) {
	const fewest, farness = 30, 20
	n := len(f.magnitudes)
	if n < fewest {
		return 0, 0, 0
	}
	slices.Sort(f.magnitudes)
	low, high = f.magnitudes[n/20], f.magnitudes[n-1-n/20]
	for _, magnitude := range f.magnitudes {
		if reach := farness * (high - low); reach > 0 && (magnitude < low-reach || magnitude > high+reach) {
			count++
		}
	}
	return low, high, count
}
