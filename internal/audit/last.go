package audit

import "slices"

// Last returns the last n calls that the filter selects, oldest first. A call that
// has ended is given by its last line alone.
func Last(path string, filter Filter, n int) ([]Record, error) {
	calls := []Record{}
	for _, file := range Files(path) {
		if err := EachLine(file, func(line []byte) error {
			if record, selected := filter.Select(line); selected {
				calls = append(calls[max(0, len(calls)-2*n):], record) // each call may have two lines
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	ended := map[string]bool{}
	for _, call := range calls {
		ended[call.ID] = ended[call.ID] || call.Status != Started
	}
	calls = slices.DeleteFunc(calls, func(call Record) bool { return call.Status == Started && ended[call.ID] })
	return calls[max(0, len(calls)-n):], nil
}
