package audit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Follow calls visit with each line that is added to the log from now on,
// through rotations, until ctx ends. It holds the file only while it reads.
func Follow(ctx context.Context, path string, every time.Duration, visit func(line []byte)) error {
	last, _ := os.Stat(path) // nil until the file exists
	var offset int64
	if last != nil {
		offset = last.Size()
	}
	for ticks := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		// Find the file that was read last, which may be a backup by now.
		files := Files(path)
		start := len(files) - 1
		for ; last != nil && start >= 0; start-- {
			if info, err := os.Stat(files[start]); err == nil && os.SameFile(info, last) {
				break
			}
		}
		if start < 0 { // pruning has rewritten it, so its old lines are skipped
			if last, _ = os.Stat(path); last != nil {
				offset = last.Size()
			}
			continue
		}
		for _, file := range files[start:] {
			info, end, err := readFrom(file, last, offset, visit)
			if err == nil {
				last, offset = info, end
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
}

// readFrom visits the whole lines of a file: after offset if it is the file
// last, and otherwise all.
func readFrom(path string, last fs.FileInfo, offset int64, visit func([]byte)) (fs.FileInfo, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	if last == nil || !os.SameFile(info, last) || info.Size() < offset {
		offset = 0
	}
	err = eachLine(io.NewSectionReader(file, offset, info.Size()-offset), func(line []byte) error {
		if line[len(line)-1] == '\n' {
			offset += int64(len(line))
			visit(line)
		}
		return nil
	})
	return info, offset, err
}
