package clickhouse

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// boundPrefix keeps a :name apart from the text's own {name:Type}, and from
// the settings, with which the native protocol confuses it.
const boundPrefix = "readgate_"

func placeholder(_ int, arg sqlscan.Arg) string {
	return "{" + boundName(arg) + ":" + parameterType(arg) + "}"
}

// boundName spells the items of a list, such as ids[0], as words.
func boundName(arg sqlscan.Arg) string {
	if list, item, isItem := strings.Cut(arg.Name, "["); isItem {
		return boundPrefix + strings.TrimSuffix(item, "]") + "_" + list
	}
	return boundPrefix + arg.Name
}

// longList is the most items that travel one by one. Over HTTP the server takes
// only 1,000 parameters.
const longList = 50

// withPackedLists binds each long list of like items as one array.
func withPackedLists(statement guard.Statement) guard.Statement {
	lists := map[string][]sqlscan.Arg{}
	for _, arg := range statement.Args {
		name, item, isItem := strings.Cut(arg.Name, "[")
		if isItem && item == strconv.Itoa(len(lists[name]))+"]" { // a second use repeats the items
			lists[name] = append(lists[name], arg)
		}
	}
	packed := statement
	for name, items := range lists {
		if len(items) <= longList {
			continue
		}
		array := sqlscan.Arg{Name: name, Kind: sqlscan.JSONArg, Text: string(arrayJSON(items))}
		if elementType(array) != "" {
			spelt := convert(items, func(item sqlscan.Arg) string { return placeholder(0, item) })
			packed.Text = strings.ReplaceAll(packed.Text, "("+strings.Join(spelt, ", ")+")",
				"("+placeholder(0, array)+")")
			packed.Args = append(slices.Clip(packed.Args), array)
		}
	}
	if packed.Text != statement.Text {
		packed.Tokens, _ = syntax.Scan(packed.Text) // only placeholders have changed
	}
	return packed
}

func arrayJSON(items []sqlscan.Arg) []byte {
	text, _ := json.Marshal(convert(items, func(item sqlscan.Arg) any { // each is a string or valid JSON
		switch item.Kind {
		case sqlscan.StringArg:
			return item.Text
		case sqlscan.BytesArg:
			return map[string]string{"$bytes": item.Text}
		}
		return json.RawMessage(item.Text)
	}))
	return text
}

// floatDigits is how many decimal digits a Float64 always keeps.
const floatDigits = 15

// parameterType gives a parameter the type that the same literal would have,
// or a wider one where that would lose digits.
func parameterType(arg sqlscan.Arg) string {
	switch arg.Kind {
	case sqlscan.NullArg:
		return "Nullable(Nothing)"
	case sqlscan.BoolArg:
		return "Bool"
	case sqlscan.IntArg:
		return "Int64"
	case sqlscan.DecimalArg:
		whole, fraction, _ := strings.Cut(strings.TrimLeft(arg.Text, "-0"), ".")
		switch digits := len(whole) + len(fraction); {
		case digits <= floatDigits, strings.ContainsAny(arg.Text, "eE"):
			return "Float64"
		case fraction == "" && digits <= 38:
			return "Int128"
		case digits <= 38:
			return fmt.Sprintf("Decimal(38, %d)", len(fraction))
		}
		return fmt.Sprintf("Decimal(76, %d)", len(fraction))
	case sqlscan.JSONArg:
		if element := elementType(arg); element != "" {
			return "Array(" + element + ")"
		}
	}
	return "String"
}

// elementType returns the type that the scalars of a JSON array share, if any.
func elementType(array sqlscan.Arg) string {
	elements, err := sqlscan.ParseArgs([]byte(array.Text))
	if err != nil || array.Text[0] != '[' {
		return ""
	}
	var types []string
	format := "%s"
	for _, element := range elements {
		switch element.Kind {
		case sqlscan.JSONArg:
			return ""
		case sqlscan.NullArg:
			format = "Nullable(%s)"
		default:
			types = append(types, parameterType(element))
		}
	}
	slices.Sort(types)
	switch types = slices.Compact(types); {
	case len(types) == 0:
		return fmt.Sprintf(format, "Nothing")
	case len(types) == 1, len(types) == 2 && types[1] == "Int64" && types[0] != "Bool":
		return fmt.Sprintf(format, types[0])
	}
	return ""
}

// parametersOf returns the value for each {name:Type} in the statement. Those of
// an array are called p1, p2 and so on.
func parametersOf(statement guard.Statement) map[string]string {
	given := map[string]sqlscan.Arg{}
	for _, arg := range statement.Named {
		given[arg.Name] = arg
	}
	for i, arg := range statement.Args {
		if arg.Name == "" {
			given["p"+strconv.Itoa(i+1)] = arg
		} else {
			given[boundName(arg)] = arg
		}
	}
	parameters, tokens := map[string]string{}, statement.Tokens
	for i := 0; len(given) > 0 && i+3 < len(tokens); i++ {
		arg, known := given[tokens[i+1].Text]
		if !known || !tokens[i].Is("{") || !tokens[i+2].Is(":") {
			continue
		}
		text := escaped(arg.Text)
		switch {
		case arg.Kind == sqlscan.NullArg:
			text = `\N`
		case arg.Kind == sqlscan.BytesArg:
			text = escapedBytes(arg)
		case arg.Kind == sqlscan.JSONArg && tokens[i+3].Is("Array", "Map"):
			text = literal(arg, 0)
		}
		parameters[tokens[i+1].Text] = text
	}
	return parameters
}

// escaped writes text as the server reads a parameter: as a tab-separated field.
func escaped(text string) string {
	return strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`).Replace(text)
}

var hexPair = regexp.MustCompile(`..`)

func escapedBytes(arg sqlscan.Arg) string { return hexPair.ReplaceAllString(arg.Text, `\x$0`) }

// maxLiteralDepth bounds the work on nested JSON. What lies deeper is left for
// the server to complain of.
const maxLiteralDepth = 8

// literal writes JSON as the text of an Array or a Map parameter.
func literal(arg sqlscan.Arg, depth int) string {
	if arg.Kind == sqlscan.StringArg {
		return syntax.Literal(arg.Text)
	}
	if arg.Kind == sqlscan.BytesArg {
		return "'" + escapedBytes(arg) + "'"
	}
	if arg.Kind != sqlscan.JSONArg || depth == maxLiteralDepth {
		return arg.Text
	}
	elements, err := sqlscan.ParseArgs([]byte(arg.Text))
	if err != nil {
		return arg.Text
	}
	parts := make([]string, len(elements))
	for i, element := range elements {
		if parts[i] = literal(element, depth+1); element.Name != "" {
			parts[i] = syntax.Literal(element.Name) + ":" + parts[i]
		}
	}
	return arg.Text[:1] + strings.Join(parts, ",") + arg.Text[len(arg.Text)-1:]
}

// arrayOf writes the value of an Array(String) parameter.
func arrayOf(texts []string) string {
	return "[" + strings.Join(convert(texts, syntax.Literal), ",") + "]"
}
