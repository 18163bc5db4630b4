//go:build !noduckdb

package files

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"readgate/internal/engine"
)

const (
	maxTextBytes = 16 << 30
	// maxUnpacking is how many times its size a .gz file may grow, beyond freeUnpacking bytes.
	maxUnpacking, freeUnpacking = 200, 256 << 20
)

// decode writes a text file to the private folder as UTF-8, and returns the copy's path.
func (j *job) decode(f file, format engine.FileFormat) (path string, mixedEnds bool, err error) {
	limit := min(maxTextBytes, freeUnpacking+maxUnpacking*f.info.Size())
	tooLarge := fmt.Errorf("it has more than %d MB of text, which is the limit; save it as Parquet", limit>>20)
	if f.info.Size() > limit {
		return "", false, tooLarge
	}
	opened, err := os.Open(f.path)
	if err != nil {
		return "", false, errNoOpen
	}
	defer opened.Close()
	damaged := errors.New("it is damaged or cut short; save it again")
	var in io.Reader = bufio.NewReaderSize(opened, 1<<16)
	if isPacked(f.relative) {
		if in, err = gzip.NewReader(in); err != nil {
			return "", false, damaged
		}
	}
	out, err := os.Create(j.newPath(j.scratchDir(), ".txt"))
	if err != nil {
		return "", false, j.written(err)
	}
	defer out.Close()
	name := cmp.Or(format.Encoding, "utf-8")
	named, _ := htmlindex.Get(name) // the config has checked it
	var before, after tally
	text := transform.NewReader(io.TeeReader(in, &before),
		transform.Chain(unicode.BOMOverride(named.NewDecoder()), encoding.UTF8Validator))
	buffered := bufio.NewWriterSize(out, 1<<16)
	size, err := io.Copy(io.MultiWriter(buffered, &after), io.LimitReader(text, limit+1))
	switch {
	case j.written(buffered.Flush()) != nil:
		return "", false, errNoTemp
	// A decoder puts U+FFFD for bytes that it cannot read.
	case errors.Is(err, encoding.ErrInvalidUTF8), after.replacements > before.replacements, after.hasNUL:
		return "", false, fmt.Errorf("it has a NUL, or bytes that are not %s text; save it as UTF-8, or set %s "+
			"to what it is, such as windows-1252 or utf-16le", name, setting(format, "encoding"))
	case err != nil:
		return "", false, damaged
	case size > limit:
		return "", false, tooLarge
	}
	return out.Name(), after.crlfs > 0 && after.crlfs < after.lfs, nil
}

// tally counts the characters in a stream that show a wrong encoding, and its line ends.
type tally struct {
	replacements, lfs, crlfs int
	hasNUL                   bool
	window                   []byte // the last bytes of the previous write, in which a match may have begun
}

func (t *tally) Write(data []byte) (int, error) {
	const replacement = "\uFFFD"
	old := len(t.window)
	t.window = append(t.window, data...)
	count := func(text string) int { return bytes.Count(t.window[max(0, old-len(text)+1):], []byte(text)) }
	t.replacements += count(replacement)
	t.lfs += count("\n")
	t.crlfs += count("\r\n")
	t.hasNUL = t.hasNUL || count("\x00") > 0
	t.window = append(t.window[:0], t.window[max(0, len(t.window)-len(replacement)):]...)
	return len(data), nil
}
