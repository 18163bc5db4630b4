package enginetest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"readgate/internal/config"
)

func testParameters(t *testing.T, h Harness) {
	s := h.start(t)
	if takesCommands(h.Driver) {
		s.WantError(h.peopleIDs(), "invalid_input", Args{"params": Args{"id": 1}})
		return
	}
	s.WantRows("SELECT name, ':id' AS c FROM people WHERE id = :id OR id = :id + 9",
		`[["Bo",":id"]]`, Args{"params": Args{"id": 2}})
	s.WantRows("SELECT id FROM people WHERE name = :n", "[[3]]", Args{"params": Args{"n": "Cy"}})
	s.WantRows("SELECT id FROM orders WHERE total = :total", "[[1]]", Args{"params": Args{"total": 10.5}})
	for _, hostile := range []string{`x' OR '1'='1`, `x\' OR 1=1 -- `, "x\"`\t\n$$?"} {
		s.WantRows("SELECT id FROM people WHERE name = :n", "[]", Args{"params": Args{"n": hostile}})
	}
	s.WantRows("SELECT id FROM people WHERE id = :n - 1234567890123456788", "[[1]]",
		Args{"params": Args{"n": int64(1234567890123456789)}})
	s.WantError("SELECT id FROM people WHERE id = :id", "invalid_input", Args{"params": Args{"other": 1}})
}

func testConcurrency(t *testing.T, h Harness) {
	s := h.start(t)
	var calls sync.WaitGroup
	for id := 1; id <= 32; id++ {
		text := h.either("SELECT id FROM big WHERE id = %d",
			`{"find": "big", "filter": {"_id": %d}, "projection": {"_id": 1}}`)
		calls.Go(func() { s.WantRows(fmt.Sprintf(text, id), fmt.Sprintf("[[%d]]", id)) })
	}
	calls.Wait()
	if _, records := s.Audit(); len(records) != 32 {
		t.Errorf("%d audit lines for 32 calls", len(records))
	}
}

func testRedaction(t *testing.T, h Harness) {
	s := h.start(t, func(c *config.Config, _ *config.Connection) { c.Audit.RedactLiterals = true })
	texts := []string{
		"SELECT id FROM people WHERE name = 'hush' AND id = 4242 -- hush", "SELECT CAST('hush' AS int) FROM people",
		"SELECT nope FROM people WHERE name = 'hush", "DELETE FROM people WHERE name = 'hush'",
		"SELECT FROM WHERE 'hush' 'hush'",
	}
	if takesCommands(h.Driver) {
		texts = []string{
			`{"find": "people", "filter": {"name": "hush", "limit": 4242}, "comment": "hush"}`,
			`{"delete": "people", "deletes": [{"q": {"name": "hush"}}]}`,
			`{"aggregate": "people", "pipeline": [{"$set": {"x": {"$toInt": "hush"}}}]}`,
			`{"find": "people", "filter": {"_id": {"$oid": "hush"}}}`,
		}
	}
	for _, text := range texts {
		s.Query(text)
	}
	log, records := s.Audit()
	if len(records) != len(texts) || strings.Contains(log, "hush") || strings.Contains(log, "4242") ||
		!strings.Contains(records[0].SQL, "people") {
		t.Errorf("the audit log holds:\n%s", log)
	}
}
