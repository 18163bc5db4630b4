package enginetest

import (
	"fmt"
	"strings"
	"testing"

	"readgate/internal/config"
	"readgate/internal/result"
)

func testRowCap(t *testing.T, h Harness) {
	s := h.start(t)
	for _, c := range []struct {
		args      Args
		rows      string
		truncated bool
	}{
		{Args{"max_rows": 2}, "[[1],[2]]", true},
		{Args{"max_rows": 3}, "[[1],[2],[3]]", false},
		{Args{"max_rows": 1, "offset": 1}, "[[2]]", true},
		{Args{"max_rows": 1, "offset": 2}, "[[3]]", false},
		{Args{"offset": 9}, "[]", false},
	} {
		reply := s.WantRows(h.peopleIDs(), c.rows, c.args)
		if reply.Truncated != c.truncated || c.truncated != strings.HasPrefix(reply.Text, `{"note":`) {
			t.Errorf("%v: got %s", c.args, reply.Text)
		}
	}
	if reply := s.Query(h.endless(), Args{"max_rows": 5}); reply.RowCount != 5 || !reply.Truncated {
		t.Errorf("an endless result gave %s", reply.Text)
	}
	if !takesCommands(h.Driver) {
		union := "/* x */ SELECT id FROM people WHERE id = 1 UNION ALL SELECT id FROM people WHERE id = 1 -- y"
		if reply := s.WantRows(union, "[[1]]", Args{"max_rows": 1}); !reply.Truncated {
			t.Errorf("a cut union is not marked: %s", reply.Text)
		}
	}
}

func testByteCap(t *testing.T, h Harness) {
	s := h.start(t, func(_ *config.Config, c *config.Connection) { c.MaxResultBytes = 5000 })
	reply := s.Query(h.either("SELECT * FROM big", `{"find": "big"}`))
	if n := len(reply.Text); n < 4800 || n > 5000 || !reply.Truncated ||
		!strings.Contains(reply.Note, fmt.Sprintf("offset=%d", reply.RowCount)) {
		t.Errorf("got %d bytes: %s", n, result.Clip(reply.Text, 300))
	}
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
}

func testCostGuard(t *testing.T, h Harness) {
	if !h.Driver.Estimates {
		t.Skip("the engine cannot estimate")
	}
	// Engines that read in blocks count a whole block for one row.
	s := h.start(t, func(_ *config.Config, c *config.Connection) { c.MaxRowsEstimate = BigRows * 3 / 4 })
	s.WantRows(h.peopleIDs(), "[[1],[2],[3]]")
	scan := h.either("SELECT sum(v) FROM big", `{"count": "big", "filter": {"v": 5}}`)
	s.WantError(scan, "cost_guard_error")
	everything := h.either("SELECT * FROM big", `{"find": "big"}`)
	for _, text := range []string{scan, everything} {
		reply := s.Call("explain", s.Statement(text, Args{"analyze": true}))
		if !strings.HasPrefix(reply.Error, "cost_guard_error") {
			t.Errorf("explain with analyze went round the cost guard: %s", reply.Text)
		}
	}
	if reply := s.Call("explain", s.Statement(scan)); reply.Error != "" {
		t.Errorf("a plan costs nothing, but got %s", reply.Text)
	}
	if reply := s.Query(everything, Args{"max_rows": 5}); reply.RowCount != 5 {
		t.Errorf("a scan that stops early was refused: %s", reply.Text)
	}
}
