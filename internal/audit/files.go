package audit

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"time"
)

// Files returns the backups of the log at path and the log, oldest first. The
// file .0 exists only during a rotation, or after one that was cut short.
func Files(path string) []string {
	return []string{path + ".3", path + ".2", path + ".1", path + ".0", path}
}

// rotate makes the log backup .1. The log moves to .0 first, so that no backup
// is dropped if it cannot move.
func rotate(path string) error {
	files := Files(path)
	if err := shift(files); err != nil {
		return err
	}
	return shift(files[:len(files)-1])
}

// shift moves the last of files one place back. Older files make room as far as
// the first gap. Where there is no gap, the oldest is dropped.
func shift(files []string) error {
	last := len(files) - 1
	if _, err := os.Stat(files[last-1]); err == nil && last > 1 {
		if err := shift(files[:last]); err != nil {
			return err
		}
	}
	return os.Rename(files[last], files[last-1])
}

// When returns the record's time, or the zero time if it has none.
func (r Record) When() time.Time {
	when, err := time.Parse(time.RFC3339, r.Time)
	if err != nil {
		when, _ = time.Parse("2006-01-02T15:04:05", r.Time)
	}
	return when
}

// EachLine calls visit with each line of a file, its line break included. A
// file that does not exist has none.
func EachLine(path string, visit func(line []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	defer file.Close()
	return eachLine(file, visit)
}

func eachLine(from io.Reader, visit func(line []byte) error) error {
	for reader := bufio.NewReaderSize(from, 64<<10); ; {
		line, err := reader.ReadBytes('\n')
		if len(line) > 0 {
			if err := visit(line); err != nil {
				return err
			}
		}
		if err != nil {
			return ignore(err, io.EOF)
		}
	}
}
