package export

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"readgate/internal/fault"
)

// plainName leaves out separators, hidden files, invisible characters, and what
// Windows does not allow.
var plainName = regexp.MustCompile(`^[^.\s\pC/\\:*?"<>|][^\pC/\\:*?"<>|]*$`)

// PathIn returns the path for a name that a caller chose, and makes the folder if needed.
func PathIn(folder, name string) (string, error) {
	const maxNameBytes = 200
	if folder == "" {
		return "", fault.New(fault.InvalidInput, "export.dir is not set").
			WithHint("Ask the user to set it in the config.")
	}
	if len(name) > maxNameBytes || !plainName.MatchString(name) || !filepath.IsLocal(name) {
		return "", fault.New(fault.InvalidInput, "name is not a plain file name").
			WithHint("Use one such as orders.csv, with no folder and at most %d bytes.", maxNameBytes)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", fault.Unwritten(err)
	}
	return filepath.Join(folder, name), nil
}

// draft is a file that gets its name only once it is whole. Until then it lies in
// a hidden folder beside its place, with whatever else the export puts on disk.
type draft struct {
	path, folder string
	maxBytes     int64
	out          *boundedFile
}

var errExists = fault.New(fault.InvalidInput, "a file of that name exists, and is never overwritten").
	WithHint("Choose another name.")

func newDraft(path string, maxBytes int64) (d *draft, err error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, errExists
	}
	d = &draft{path: path, maxBytes: maxBytes}
	if d.folder, err = os.MkdirTemp(filepath.Dir(path), ".readgate-export-"); err != nil {
		return nil, fault.Unwritten(err)
	}
	if d.out, err = d.create("draft"); err != nil {
		_ = os.Remove(d.folder)
		return nil, err
	}
	return d, nil
}

func (d *draft) create(name string) (*boundedFile, error) {
	file, err := os.Create(filepath.Join(d.folder, name))
	if err != nil {
		return nil, fault.Unwritten(err)
	}
	return &boundedFile{file: file, buffer: bufio.NewWriterSize(file, bufferBytes), maxBytes: d.maxBytes}, nil
}

// publish gives the file its name. A rename would replace a file that has appeared
// meanwhile, so the name is first claimed with an empty one.
func (d *draft) publish() error {
	if err := d.out.close(); err != nil {
		return fault.Unwritten(err)
	}
	claim, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errExists
	}
	if err != nil {
		return fault.Unwritten(err)
	}
	_ = claim.Close() // nothing was written to it
	if err := os.Rename(d.out.file.Name(), d.path); err != nil {
		d.withdraw()
		return fault.Unwritten(err)
	}
	return nil
}

// withdraw removes the published file.
func (d *draft) withdraw() { _ = os.Remove(d.path) }

// discard removes all but a published file.
func (d *draft) discard() {
	_ = d.out.file.Close()
	_ = os.RemoveAll(d.folder)
}

const bufferBytes = 256 << 10

// boundedFile is a buffered file that refuses to grow past export.max_mb.
type boundedFile struct {
	file           *os.File
	buffer         *bufio.Writer
	size, maxBytes int64
}

func (f *boundedFile) Write(data []byte) (int, error) {
	f.size += int64(len(data))
	if f.size > f.maxBytes {
		return 0, fault.New(fault.Output, "the export is larger than export.max_mb (%.6g MB)",
			float64(f.maxBytes)/(1<<20)).WithHint("Select fewer rows or columns, or export it in parts.")
	}
	n, err := f.buffer.Write(data)
	if err != nil {
		return n, fault.Unwritten(err)
	}
	return n, nil
}

// close syncs, since some file systems report a full disk only then.
func (f *boundedFile) close() error {
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	return f.file.Close()
}
