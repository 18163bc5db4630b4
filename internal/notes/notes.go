// Package notes reads what a database's owner knows and its schema does not say.
package notes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"readgate/internal/config"
	"readgate/internal/fault"
)

// MaxFileBytes bounds a file of notes.
const MaxFileBytes = 16 << 20

// Notes is a file of notes. A nil *Notes has none.
type Notes struct {
	About  string
	Tables map[string]Table // by table or schema.table, in lower case
	Joins  []Join
	Terms  map[string]string
}

// Table is the entry for one table.
type Table struct {
	Note     string
	Synonyms []string
	Columns  map[string]Column // by name in lower case
	line     int
}

// Column is the entry for one column.
type Column struct {
	Note string
	line int
}

// Join is pairs of equal columns, each written table.column or schema.table.column.
type Join struct {
	pairs [][2]string
	line  int
}

// Load reads a file. An error names the line at fault.
func Load(path string) (*Notes, error) {
	text, err := config.ReadText(path, MaxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("notes: %w", err)
	}
	notes, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return notes, nil
}

// Parse reads the text of a file.
func Parse(text []byte) (*Notes, error) {
	notes := &Notes{Tables: map[string]Table{}, Terms: map[string]string{}}
	var root, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return notes, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s. Put text that holds \": \" or \" #\" in quotes, use plain spaces and no "+
			"tabs or no-break spaces, and remove any ``` line",
			strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errorAt(&second, "the file holds a second document; remove the --- before it")
	}
	return notes, eachPair(root.Content[0], func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "about":
			notes.About, err = textOf(value)
		case "tables":
			err = eachPair(value, notes.addTable)
		case "joins":
			err = eachItem(value, notes.addJoin)
		case "terms":
			err = eachPair(value, func(term, meaning *yaml.Node) (err error) {
				notes.Terms[term.Value], err = textOf(meaning)
				return err
			})
		default:
			err = unknownKey(key, "about", "tables", "joins", "terms")
		}
		return err
	})
}

func (n *Notes) addTable(name, entry *yaml.Node) (err error) {
	table := Table{Columns: map[string]Column{}, line: name.Line}
	defer func() { n.Tables[plain(name.Value)] = table }()
	if entry.Kind == yaml.ScalarNode { // the note alone
		table.Note, err = textOf(entry)
		return err
	}
	return eachPair(entry, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "note":
			table.Note, err = textOf(value)
		case "synonyms":
			err = eachItem(value, func(item *yaml.Node) error {
				synonym, err := textOf(item)
				table.Synonyms = append(table.Synonyms, synonym)
				return err
			})
		case "columns":
			err = eachPair(value, func(column, note *yaml.Node) error {
				text, err := textOf(note)
				table.Columns[plain(column.Value)] = Column{text, column.Line}
				return err
			})
		default:
			err = unknownKey(key, "note", "synonyms", "columns")
		}
		return err
	})
}

var and = regexp.MustCompile(`(?i)\s+AND\s+`)

func (n *Notes) addJoin(item *yaml.Node) error {
	join := Join{line: item.Line}
	for _, condition := range and.Split(item.Value, -1) {
		left, right, found := strings.Cut(condition, "=")
		if !found || !strings.Contains(left, ".") || !strings.Contains(right, ".") || strings.Contains(right, "=") {
			return errorAt(item, "write a join as orders.customer_id = customers.id, with AND between several columns")
		}
		join.pairs = append(join.pairs, [2]string{plain(left), plain(right)})
	}
	n.Joins = append(n.Joins, join)
	return nil
}

var unquote = strings.NewReplacer(`"`, "", "`", "", "[", "", "]", "")

// plain is the form in which names are compared.
func plain(name string) string { return strings.ToLower(unquote.Replace(strings.TrimSpace(name))) }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

func unknownKey(key *yaml.Node, known ...string) error {
	return errorAt(key, "unknown key %q. %s", key.Value, fault.Suggest("keys", key.Value, known))
}

// textOf takes any scalar as it is written, so that 007 and no stay text.
func textOf(node *yaml.Node) (string, error) {
	switch {
	case node.Alias != nil:
		return textOf(node.Alias)
	case node.Kind != yaml.ScalarNode:
		return "", errorAt(node, "text belongs here; put it in quotes if it holds \": \" or starts with a bracket")
	case node.Tag == "!!null":
		return "", nil
	}
	return strings.TrimSpace(node.Value), nil
}

func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		return errorAt(node, "lines of the form name: value belong here")
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		if line, repeated := seen[plain(pair[0].Value)]; repeated {
			return errorAt(pair[0], "%q is in line %d already", pair[0].Value, line)
		}
		// In {a: one, two}, YAML ends the text at the comma and makes a key of the rest.
		if node.Style == yaml.FlowStyle && pair[1].Tag == "!!null" && len(seen) > 0 {
			return errorAt(pair[0], "%q has no value; inside braces, put text that holds a comma in quotes",
				pair[0].Value)
		}
		seen[plain(pair[0].Value)] = pair[0].Line
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// eachItem takes a list, or one item without the list.
func eachItem(node *yaml.Node, visit func(*yaml.Node) error) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode && node.Tag != "!!null" {
		items = []*yaml.Node{node}
	}
	for _, item := range items {
		if err := visit(item); err != nil {
			return err
		}
	}
	return nil
}
