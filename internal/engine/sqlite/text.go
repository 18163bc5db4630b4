package sqlite

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// noteWordsTakenAsText finds the "words" that name no column. It compiles the
// statement with backticks in their place, which SQLite never takes for a string.
func (c *connection) noteWordsTakenAsText(statement guard.Statement, sink engine.Sink) {
	const mostWords = 8
	words := slices.DeleteFunc(slices.Clone(statement.Tokens), func(t sqlscan.Token) bool { return t.Text[0] != '"' })
	for n := 0; n < mostWords && len(words) > 0; n++ {
		var edits []sqlscan.Edit
		for _, word := range words {
			edits = append(edits, sqlscan.Replace(word.Start, word.End(), " "+syntax.Quote(word.Name())+" "))
		}
		compiled, _, err := c.Prepare(sqlscan.Apply(statement.Text, edits))
		if err == nil {
			_ = compiled.Close()
			return
		}
		failure, before := fault.From(translate(err)), len(words)
		words = slices.DeleteFunc(words, func(t sqlscan.Token) bool { return t.Name() == failure.Name })
		if failure.Cause != fault.MissingColumn || len(words) == before {
			return
		}
		engine.Notify(sink, engine.Notice{TakenAsText: failure.Name})
	}
}

// recoder serves a file whose text is not the UTF-8 that SQLite takes it for. The
// zero recoder changes nothing.
type recoder struct{ encoding.Encoding }

func recoderFor(name string) recoder {
	if stored, err := htmlindex.Get(name); err == nil && name != "utf-8" {
		return recoder{stored}
	}
	return recoder{}
}

func (r recoder) decode(text []byte) []byte {
	if r.Encoding != nil {
		text, _ = r.NewDecoder().Bytes(text) // a decoder takes any byte
	}
	return text
}

// encode returns text and its parameters with their strings in the stored encoding.
// A string becomes an expression, so that it cannot name a table.
func (r recoder) encode(text string, statement guard.Statement) (string, guard.Statement, error) {
	if r.Encoding == nil {
		return text, statement, nil
	}
	var failure error
	stored := func(text string) string {
		encoded, err := r.NewEncoder().String(text)
		if err != nil {
			failure = fault.New(fault.DB, "the query holds a character that the connection's encoding lacks").
				WithHint("No stored text can hold it. Leave it out.")
		}
		return encoded
	}
	var edits []sqlscan.Edit
	tokens, _ := syntax.Scan(text) // the guard has accepted it
	for _, token := range tokens {
		if token.Kind == sqlscan.String &&
			strings.ContainsFunc(token.Text, func(r rune) bool { return r > unicode.MaxASCII }) {
			edits = append(edits,
				sqlscan.Replace(token.Start, token.End(), fmt.Sprintf("(x'%x' || '')", stored(token.Name()))))
		}
	}
	statement.Args, statement.Named = slices.Clone(statement.Args), slices.Clone(statement.Named)
	for _, args := range [][]sqlscan.Arg{statement.Args, statement.Named} {
		for i := range args {
			args[i].Text = stored(args[i].Text)
		}
	}
	return sqlscan.Apply(text, edits), statement, failure
}
