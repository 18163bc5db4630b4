// Package audit keeps the record of every call as JSON Lines. Several
// processes may share one file.
package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Values of Record.Status.
const (
	OK       = "ok"
	Rejected = "rejected"
	Failed   = "failed"
	// Started marks the line that a streamed call writes before its first row.
	// The call's last line has the same ID.
	Started = "started"
)

// Record is one line. The names and their order are part of the format.
type Record struct {
	Time        string `json:"ts"` // set by Write
	Connection  string `json:"conn"`
	SQL         string `json:"sql"`
	Rows        int    `json:"rows"`
	MS          int64  `json:"ms"`
	Status      string `json:"status"`
	Reason      string `json:"reason,omitempty"`
	CostCheckMS *int64 `json:"cost_check_ms,omitempty"`
	Tool        string `json:"tool"`
	Client      string `json:"client"`
	Caller      string `json:"caller,omitempty"`
	Subject     string `json:"subject,omitempty"`
	Target      string `json:"target,omitempty"` // the table or pattern of a catalog call
	ID          string `json:"id,omitempty"`
	Error       string `json:"error,omitempty"` // the error's code
}

const timeLayout = "2006-01-02T15:04:05-07:00"

// Options configures a Log.
type Options struct {
	Path        string
	Stream      io.Writer // if set, takes the lines in place of a file
	RotateBytes int64
	Retention   time.Duration // 0 keeps every line
	Location    *time.Location
	// Lazy flushes to disk within a second, not before Write returns.
	Lazy bool
	// Log is told of failures that no call waits for. It may be nil.
	Log *slog.Logger
}

// Log appends records. It is safe for concurrent use.
type Log struct {
	options Options
	// lock orders the processes. It is a file of its own, because the log
	// itself is renamed and replaced.
	lock *flock.Flock

	mu       sync.Mutex
	file     *os.File
	identity fs.FileInfo // of file
	size     int64       // of file after our last line
	pruned   time.Time
	written  uint64 // lines so far
	timer    *time.Timer

	flushMu sync.Mutex
	flushed uint64
	lazyErr error // guarded by mu
}

// New returns a Log. The file is opened by the first Write.
func New(options Options) *Log {
	return &Log{options: options, lock: flock.New(options.Path + ".lock")}
}

// Write appends a record. Unless the log is lazy, it is on disk on return.
func (l *Log) Write(record Record) error {
	record.Time = time.Now().In(l.options.Location).Format(timeLayout)
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		return err
	}
	ticket, err := l.append(line.Bytes())
	if err != nil || l.options.Lazy {
		return err
	}
	return l.flush(ticket)
}

func (l *Log) append(line []byte) (ticket uint64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.options.Stream != nil {
		_, err := l.options.Stream.Write(line)
		return 0, err
	}
	if err, l.lazyErr = l.lazyErr, nil; err != nil {
		return 0, err
	}
	if err = l.lock.Lock(); errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(l.options.Path), 0o700); err == nil {
			err = l.lock.Lock()
		}
	}
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, l.lock.Unlock()) }()

	size, err := l.ready()
	if err != nil {
		return 0, err
	}
	if last := []byte{'\n'}; size > 0 && size != l.size {
		// Another process wrote last, and may have died in mid-line.
		if _, err := l.file.ReadAt(last, size-1); err != nil || last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	if _, err := l.file.Write(line); err != nil {
		_ = l.file.Truncate(size) // a part of a line that stays is closed by the next
		return 0, err
	}
	l.size, l.written = size+int64(len(line)), l.written+1
	if l.options.Lazy && l.timer == nil {
		l.timer = time.AfterFunc(time.Second/2, l.flushLazily)
	}
	return l.written, nil
}

// ready prunes and rotates if that is due, makes file the one now at the path,
// and returns its size. The caller holds both locks.
func (l *Log) ready() (int64, error) {
	if l.options.Retention > 0 && time.Since(l.pruned) > time.Hour {
		l.pruned = time.Now()
		// A full disk must not stop lines that would fit; this is tried again.
		_ = prune(l.options.Path, l.pruned.Add(-l.options.Retention))
	}
	info, err := os.Stat(l.options.Path)
	if err == nil && info.Mode().IsRegular() && info.Size() >= l.options.RotateBytes {
		if err := l.release(); err != nil {
			return 0, err
		}
		// Windows cannot rename a file that another process has open; the line
		// then goes to the old file, and the next one tries again.
		_ = rotate(l.options.Path)
	}
	if err == nil && l.file != nil && os.SameFile(info, l.identity) {
		return info.Size(), nil
	}
	if err := l.release(); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(l.options.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if l.identity, err = file.Stat(); err != nil {
		return 0, errors.Join(err, file.Close())
	}
	if l.identity.Mode().IsRegular() {
		_ = file.Chmod(0o600) // dbread's logs are wider; only the owner can narrow one
	}
	l.file, l.size = file, -1
	return l.identity.Size(), nil
}

// release flushes and closes the file. The caller holds mu.
func (l *Log) release() error {
	if l.file == nil {
		return nil
	}
	file := l.file
	if l.file = nil; !l.identity.Mode().IsRegular() { // a device cannot be flushed
		return file.Close()
	}
	return errors.Join(file.Sync(), file.Close())
}

// flush returns once the line with that ticket is on disk. Callers that wait
// together share one fsync.
func (l *Log) flush(ticket uint64) error {
	l.flushMu.Lock()
	defer l.flushMu.Unlock()
	if ticket <= l.flushed {
		return nil
	}
	l.mu.Lock()
	file, written, onDisk := l.file, l.written, l.file != nil && l.identity.Mode().IsRegular()
	l.mu.Unlock()
	// A file that was closed meanwhile was flushed by release.
	if onDisk {
		if err := file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
			return err
		}
	}
	l.flushed = written
	return nil
}

// flushLazily leaves a failure for the next Write to report.
func (l *Log) flushLazily() {
	l.mu.Lock()
	ticket := l.written
	l.timer = nil
	l.mu.Unlock()
	if err := l.flush(ticket); err != nil {
		l.mu.Lock()
		l.lazyErr = err
		l.mu.Unlock()
	}
}

// Close flushes the log.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	return l.release()
}
