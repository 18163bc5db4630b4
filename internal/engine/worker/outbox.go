package worker

import (
	"encoding/gob"
	"errors"
	"log"
	"os"
	"sync"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/value"
)

// batchBytes is about what a pipe takes without making the writer wait.
const batchBytes = 32 << 10

// outbox is the child's sink. It gathers a result into batches, so that a small
// one costs a single write.
type outbox struct {
	mu      sync.Mutex
	encoder *gob.Encoder
	batch   reply
	size    int
}

func (o *outbox) Columns(columns []engine.Column) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batch.HasColumns, o.batch.Columns = true, columns
}

func (o *outbox) Row(row []value.Value) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, cell := range row {
		o.batch.Kinds = append(o.batch.Kinds, cell.Kind())
		o.batch.Cells = append(o.batch.Cells, cell.Raw())
		o.size += 2 + len(cell.Raw())
	}
	if o.size >= batchBytes {
		o.send()
	}
	return nil
}

func (o *outbox) Notice(notice engine.Notice) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batch.Notices = append(o.batch.Notices, notice)
}

func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.send()
}

func (o *outbox) finish(result []byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batch.Done, o.batch.Result = true, result
	if err != nil && !errors.As(err, &o.batch.Err) {
		// Only a fault.Error is known to be safe to show.
		log.Printf("a worker failed: %v", err)
		o.batch.Err = fault.New(fault.DB, "the worker could not finish the call").WithHint("See the server's log.")
	}
	o.send()
}

// send needs o.mu.
func (o *outbox) send() {
	if o.encoder.Encode(&o.batch) != nil {
		os.Exit(0) // the parent has gone
	}
	clear(o.batch.Cells)
	o.batch, o.size = reply{Kinds: o.batch.Kinds[:0], Cells: o.batch.Cells[:0]}, 0
}
