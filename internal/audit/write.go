package audit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// logFile is the live file, which other processes write, rotate and prune too.
// Any of its methods may hang.
type logFile struct {
	options Options
	// lock orders the processes. It is a file of its own, because the log
	// itself is renamed and replaced.
	lock *flock.Flock

	mu       sync.Mutex
	file     *os.File
	identity fs.FileInfo // of file
	size     int64       // of file after our last line
	flushDue bool        // a lazy flush of file is scheduled
	lazyErr  error       // from a lazy flush, for the next flush to report
}

// locked runs work while no other goroutine or process changes the log's files.
func (f *logFile) locked(work func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.lock.Lock()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(f.options.Path), 0o700); err == nil {
			err = f.lock.Lock()
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(work(), f.lock.Unlock())
}

func (f *logFile) append(lines []byte) error {
	return f.locked(func() error {
		size, err := f.open()
		if err != nil {
			return err
		}
		if size > 0 && size != f.size {
			// Another process wrote last, and may have died in mid-line.
			var last [1]byte
			if _, err := f.file.ReadAt(last[:], size-1); err != nil || last[0] != '\n' {
				lines = append([]byte{'\n'}, lines...)
			}
		}
		if _, err := f.file.Write(lines); err != nil {
			_ = f.file.Truncate(size) // if part of a line stays, the next write ends it
			return err
		}
		f.size = size + int64(len(lines))
		return nil
	})
}

// open rotates if that is due, makes file the one now at the path, and returns
// its size. The caller holds both locks.
func (f *logFile) open() (int64, error) {
	info, err := os.Stat(f.options.Path)
	full := err == nil && info.Mode().IsRegular() && info.Size() >= f.options.RotateBytes
	if err == nil && !full && f.file != nil && os.SameFile(info, f.identity) {
		return info.Size(), nil
	}
	if err := f.release(); err != nil {
		return 0, err
	}
	if full {
		// Windows cannot rename a file that another process has open; the line
		// then goes to the old file, and the next one tries again.
		_ = rotate(f.options.Path)
	}
	file, err := os.OpenFile(f.options.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if f.identity, err = file.Stat(); err != nil {
		return 0, errors.Join(err, file.Close())
	}
	if f.identity.Mode().IsRegular() {
		_ = file.Chmod(0o600) // dbread's logs are wider; only the owner can narrow one
	}
	f.file, f.size = file, -1
	return f.identity.Size(), nil
}

// flush puts the lines on disk, or with Lazy arranges for that to happen soon.
func (f *logFile) flush() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.file
	switch {
	case file == nil || !f.identity.Mode().IsRegular():
		return nil // release has flushed it, or it is a device
	case !f.options.Lazy:
		return file.Sync()
	case !f.flushDue:
		f.flushDue = true
		time.AfterFunc(time.Second/2, func() { f.flushLazily(file) })
	}
	err := f.lazyErr
	f.lazyErr = nil
	return err
}

// flushLazily lets writes go on while the disk works.
func (f *logFile) flushLazily(file *os.File) {
	f.mu.Lock()
	f.flushDue = false
	f.mu.Unlock()
	if err := file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		f.mu.Lock()
		f.lazyErr = err
		f.mu.Unlock()
	}
}

func (f *logFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.release()
}

// release flushes and closes the file. The caller holds mu.
func (f *logFile) release() error {
	file := f.file
	f.file, f.flushDue = nil, false
	switch {
	case file == nil:
		return nil
	case !f.identity.Mode().IsRegular(): // a device cannot be flushed
		return file.Close()
	}
	return errors.Join(file.Sync(), file.Close())
}
