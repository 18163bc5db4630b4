package gate

import (
	"errors"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// window passes on the rows after the offset and up to the cap. It remembers why
// it ended a result, so no engine has to tell that from a failure of its own.
type window struct {
	sink       engine.Sink
	skip, room int
	passed     int
	capped     bool
	stopped    error // ErrEnough, or the sink's failure
	notices    []engine.Notice
}

func (w *window) Notice(notice engine.Notice) { w.notices = append(w.notices, notice) }

func (w *window) Columns(columns []engine.Column) { w.sink.Columns(columns) }

func (w *window) Row(row []value.Value) error {
	switch {
	case w.stopped != nil:
	case w.skip > 0:
		w.skip--
	case w.passed == w.room:
		w.capped, w.stopped = true, engine.ErrEnough
	default:
		w.passed++
		w.stopped = w.sink.Row(row)
	}
	if w.stopped != nil {
		return engine.ErrEnough
	}
	return nil
}

// outcome returns the error of a read, given the one that its engine returned.
func (w *window) outcome(engineErr error) error {
	switch {
	case w.stopped == nil:
		return engineErr
	case errors.Is(w.stopped, engine.ErrEnough):
		return nil
	}
	return fault.Unwritten(w.stopped)
}
