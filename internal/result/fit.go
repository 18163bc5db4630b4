package result

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sort"
	"strings"

	"readgate/internal/fault"
)

// Marshal returns compact JSON without HTML escapes. The replies' types always
// encode, so a failure is a bug.
func Marshal(reply any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reply); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// More marks a reply that left items out.
type More struct {
	Truncated  bool `json:"truncated,omitempty"`
	NextOffset int  `json:"next_offset,omitempty"`
}

// Fit returns the reply with the most items from offset on that fits budget.
// Build is given the bounds of the items to hold, out of total.
func Fit(budget, offset, total int, build func(from, to int, more More) any) ([]byte, error) {
	from := min(offset, total)
	render := func(to int) []byte {
		if to == total {
			return Marshal(build(from, to, More{}))
		}
		return Marshal(build(from, to, More{true, to}))
	}
	// Doubling first keeps the work in proportion to the reply, not to total.
	span := 64
	for ; ; span *= 2 {
		to := min(from+span, total)
		reply := render(to)
		if len(reply) > budget {
			break
		}
		if to == total {
			return reply, nil
		}
	}
	count := sort.Search(min(span, total-from), func(n int) bool { return len(render(from+n+1)) > budget })
	if count == 0 {
		return nil, fault.New(fault.InvalidInput, "the item at offset %d does not fit a reply of %d bytes", from, budget).
			WithHint("Pass offset=%d to skip it, or ask the operator to raise max_result_bytes.", from+1)
	}
	return render(from + count), nil
}

// List is Fit for a bare array, which ends with the mark if it is cut.
func List[T any](budget, offset int, items []T) ([]byte, error) {
	return Fit(budget, offset, len(items), func(from, to int, more More) any {
		page := make([]any, 0, to-from+1)
		for _, item := range items[from:to] {
			page = append(page, item)
		}
		if more.Truncated {
			page = append(page, more)
		}
		return page
	})
}

// maxErrorBytes is the least that max_result_bytes can be.
const maxErrorBytes = 1000

// Error returns the reply for a failure.
func Error(failure *fault.Error) []byte {
	type reply struct {
		Error string `json:"error"`
		Hint  string `json:"hint"`
	}
	for n := maxErrorBytes; ; n = n * 3 / 4 {
		if text := Marshal(reply{Clip(failure.Error(), n), Clip(failure.Hint, n)}); len(text) <= maxErrorBytes {
			return text
		}
	}
}

// Clip shortens text to about n bytes, at a character boundary.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "…"
}

// Some lists the first few names.
func Some(names []string) string {
	const most = 8
	shown := Clip(strings.Join(names[:min(len(names), most)], ", "), 300)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", shown, len(names)-most)
	}
	return shown
}
