package clickhouse

import (
	"fmt"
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
	return "{" + boundPrefix + arg.Name + ":" + parameterType(arg) + "}"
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
			given[boundPrefix+arg.Name] = arg
		}
	}
	parameters, tokens := map[string]string{}, statement.Tokens
	for i := 0; len(given) > 0 && i+3 < len(tokens); i++ {
		arg, known := given[tokens[i+1].Text]
		if !known || !tokens[i].Is("{") || !tokens[i+2].Is(":") {
			continue
		}
		text := escaped(arg.Text)
		if arg.Kind == sqlscan.NullArg {
			text = `\N`
		} else if arg.Kind == sqlscan.JSONArg && tokens[i+3].Is("Array", "Map") {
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

// maxLiteralDepth bounds the work on nested JSON. What lies deeper is left for
// the server to complain of.
const maxLiteralDepth = 8

// literal writes JSON as the text of an Array or a Map parameter.
func literal(arg sqlscan.Arg, depth int) string {
	if arg.Kind == sqlscan.StringArg {
		return syntax.Literal(arg.Text)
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
