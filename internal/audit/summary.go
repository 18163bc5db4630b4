package audit

import (
	"encoding/json"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"
)

// Filter selects records. Its zero value selects all.
type Filter struct {
	Since      time.Time
	Connection string
	Caller     string // a client's name, or a person's subject or address
	Table      string // with or without its schema
	SlowMS     int64
	Rejected   bool
}

// Select returns the record on a line, if it is one and passes the filter.
func (f Filter) Select(line []byte) (record Record, ok bool) {
	ok = json.Unmarshal(line, &record) == nil && record.Status != "" &&
		(f.Since.IsZero() || !record.When().Before(f.Since)) &&
		(f.Connection == "" || record.Connection == f.Connection) &&
		(f.Caller == "" || slices.ContainsFunc([]string{record.Caller, record.Subject, record.Email}, f.isCaller)) &&
		(f.Table == "" || slices.ContainsFunc(record.Tables, f.isTable) || f.isTargetOf(record)) &&
		record.MS >= f.SlowMS && (!f.Rejected || record.Status == Rejected)
	return record, ok
}

// Summary sums up any number of records in bounded memory.
type Summary struct {
	Total        int                 `json:"total"`
	ByStatus     map[string]int      `json:"by_status"`
	ByConnection map[string]int      `json:"by_connection"`
	ByReason     map[string]int      `json:"by_rejection_reason"`
	MeanOKMS     float64             `json:"mean_ok_ms"`
	Slowest      []Record            `json:"slowest"`
	Examples     map[string][]Record `json:"examples,omitempty"` // the latest for each reason
	// Unfinished holds the latest calls that started and have no last line.
	Unfinished []Record `json:"unfinished,omitempty"`
}

const (
	maxKeys        = 200 // in each count; the rest go under otherKey
	otherKey       = "(other)"
	examplesEach   = 5
	maxExampleText = 1000
	maxOpenCalls   = 1000 // started calls that wait for their last line; one more ends the wait of the oldest
)

// Summarize reads the log at path and its backups, and keeps that many of the
// slowest records. Lines that are no records are passed over. A call with a
// started line and a last line counts once.
func Summarize(path string, filter Filter, slowest int) (*Summary, error) {
	s := &Summary{
		ByStatus: map[string]int{}, ByConnection: map[string]int{}, ByReason: map[string]int{}, Slowest: []Record{},
	}
	if filter.Rejected {
		s.Examples = map[string][]Record{}
	}
	var open []Record
	for _, file := range Files(path) {
		if err := EachLine(file, func(line []byte) error {
			record, selected := filter.Select(line)
			if runes := []rune(record.SQL); len(runes) > maxExampleText {
				record.SQL = string(runes[:maxExampleText]) + "…"
			}
			if record.ID != "" { // a last line ends its call even if the filter leaves it out
				open = slices.DeleteFunc(open, func(started Record) bool { return started.ID == record.ID })
			}
			if selected && record.Status == Started {
				open = append(open, record)
			} else if selected {
				s.add(record, slowest)
			}
			if len(open) > maxOpenCalls {
				s.add(open[0], slowest)
				open = open[1:]
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	for _, record := range open {
		s.add(record, slowest)
	}
	return s, nil
}

func tally(counts map[string]int, key string) string {
	if counts[key] == 0 && len(counts) >= maxKeys {
		key = otherKey
	}
	counts[key]++
	return key
}

func (s *Summary) add(record Record, slowest int) {
	s.Total++
	tally(s.ByStatus, record.Status)
	tally(s.ByConnection, record.Connection)
	switch record.Status {
	case OK:
		s.MeanOKMS += (float64(record.MS) - s.MeanOKMS) / float64(s.ByStatus[OK])
	case Started:
		s.Unfinished = append(s.Unfinished[max(0, len(s.Unfinished)+1-examplesEach):], record)
		return // its duration is unknown
	case Rejected:
		if reason := tally(s.ByReason, record.Reason); s.Examples != nil {
			earlier := s.Examples[reason]
			s.Examples[reason] = append(earlier[max(0, len(earlier)+1-examplesEach):], record)
		}
	}
	place := sort.Search(len(s.Slowest), func(i int) bool { return s.Slowest[i].MS < record.MS })
	if place < slowest {
		s.Slowest = slices.Insert(s.Slowest, place, record)
		s.Slowest = s.Slowest[:min(len(s.Slowest), slowest)]
	}
}

func (f Filter) isCaller(name string) bool { return strings.EqualFold(name, f.Caller) }

// isTable lets either name lack its schema.
func (f Filter) isTable(name string) bool {
	logged, wanted := "."+strings.ToLower(name), "."+strings.ToLower(f.Table)
	return strings.HasSuffix(logged, wanted) || strings.HasSuffix(wanted, logged)
}

// isTargetOf serves lines that list no tables: those of schema tools, and of the first release.
func (f Filter) isTargetOf(record Record) bool {
	words := strings.FieldsFunc(record.Target+" "+record.SQL, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.'
	})
	return record.Tables == nil && slices.ContainsFunc(words, f.isTable)
}
