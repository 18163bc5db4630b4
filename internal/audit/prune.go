package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// prune drops the expired records, unless another process is doing so. Lines
// without a time stay.
func (f *logFile) prune() {
	pruner := flock.New(f.options.Path + ".prune.lock")
	mine, err := pruner.TryLock()
	if mine {
		// Newest first: a rotation moves files the same way, so none is missed.
		for _, path := range slices.Backward(Files(f.options.Path)) {
			err = errors.Join(err, f.pruneFile(path, time.Now().Add(-f.options.Retention)))
		}
		err = errors.Join(err, pruner.Unlock())
	}
	if err != nil {
		f.options.Log.Error("expired lines could not be dropped from the audit log", "error", err)
	}
}

var errNoneExpired = errors.New("no line has expired")

// pruneFile copies the lines to keep while calls go on. It locks the log only to
// open the file, and to put the copy in its place.
func (f *logFile) pruneFile(path string, cutoff time.Time) error {
	var old *os.File
	var opened fs.FileInfo
	err := f.locked(func() (err error) {
		if opened, err = os.Stat(path); err == nil && opened.Mode().IsRegular() {
			old, err = os.Open(path)
		}
		return err
	})
	if old == nil {
		return ignore(err, fs.ErrNotExist)
	}
	defer old.Close()
	kept, err := os.OpenFile(f.options.Path+".prune", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(kept.Name())
	defer kept.Close()
	if err := copyUnexpired(kept, io.LimitReader(old, opened.Size()), cutoff); err != nil {
		return ignore(err, errNoneExpired)
	}
	return f.locked(func() error {
		// Meanwhile lines may have been added, and the file may have been rotated.
		// Windows replaces no open file, so ours are closed first.
		_, err := io.Copy(kept, old)
		if err := errors.Join(err, kept.Sync(), kept.Close(), old.Close(), f.release()); err != nil {
			return err
		}
		for _, name := range Files(f.options.Path) {
			if info, err := os.Stat(name); err == nil && os.SameFile(info, opened) {
				return os.Rename(kept.Name(), name)
			}
		}
		return nil // it was the oldest backup, and has been dropped
	})
}

func copyUnexpired(to *os.File, from io.Reader, cutoff time.Time) error {
	out, dropped := bufio.NewWriterSize(to, 64<<10), false
	err := eachLine(from, func(line []byte) error {
		switch when := timeOf(line); {
		case when.IsZero(), line[len(line)-1] != '\n': // the next write will end a torn line
		case when.Before(cutoff):
			dropped = true
			return nil
		case !dropped:
			return errNoneExpired // lines are in order of time
		}
		_, err := out.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	if !dropped {
		return errNoneExpired
	}
	return errors.Join(out.Flush(), to.Sync())
}

// timeOf reads a line's time alone, which is many times faster than decoding it.
// Quotes within values are escaped, so "ts": can only be the key.
func timeOf(line []byte) time.Time {
	_, rest, _ := bytes.Cut(line, []byte(`"ts":`))
	text, _, _ := bytes.Cut(bytes.TrimLeft(rest, ` "`), []byte(`"`))
	return Record{Time: string(text)}.When()
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
