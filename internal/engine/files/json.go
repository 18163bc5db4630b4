//go:build !noduckdb

package files

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// readJSON takes objects, one after another or in arrays. It keeps each number's
// digits, which DuckDB's reader would round to a double.
func (j *job) readJSON(_ context.Context, f file, b *builder) error {
	path, _, err := j.decode(f, b.format)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	text, err := os.Open(path)
	if err != nil {
		return j.written(err)
	}
	defer text.Close()
	b.pointIsCertain = true
	decoder := json.NewDecoder(bufio.NewReaderSize(text, 1<<16))
	inArray := false
	for record := 1; ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && !inArray:
			return nil
		case err != nil:
			return invalidJSON(record)
		case token == json.Delim('[') && !inArray, token == json.Delim(']'):
			inArray = !inArray
		case token != json.Delim('{'):
			return fmt.Errorf("record %d is not an object; save the rows as objects, in an array or one a line", record)
		default:
			if err := readObject(decoder, b, record); err != nil {
				return err
			}
			record++
		}
	}
}

func invalidJSON(record int) error {
	return fmt.Errorf("it is not valid JSON at record %d; mend the file", record)
}

// readObject adds the object whose brace has been read as a row.
func readObject(decoder *json.Decoder, b *builder, record int) error {
	for decoder.More() {
		key, err := decoder.Token()
		name, isName := key.(string)
		var raw json.RawMessage
		if err != nil || !isName || decoder.Decode(&raw) != nil {
			return invalidJSON(record)
		}
		at, err := b.columnNamed(name)
		if err != nil {
			return err
		}
		b.row[at] = jsonCell(raw)
	}
	if _, err := decoder.Token(); err != nil {
		return invalidJSON(record)
	}
	return b.endRow()
}

func jsonCell(raw json.RawMessage) cell {
	switch raw[0] {
	case 'n':
		return cell{}
	case '{', '[':
		var compact bytes.Buffer
		_ = json.Compact(&compact, raw) // the decoder has checked it
		return cell{text: compact.String(), kind: nested}
	case '"':
		quoted := cell{kind: declaredText}
		_ = json.Unmarshal(raw, &quoted.text) // likewise
		return quoted
	}
	return cell{text: string(raw)}
}
