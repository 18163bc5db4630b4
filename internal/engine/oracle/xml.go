package oracle

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/sqlscan"
)

// XML has two ways out of the database: XQuery opens URLs and reads tables by
// name, and the parser fetches the external entities that a DOCTYPE declares.
var (
	openingXQuery = regexp.MustCompile(`(?i)(?:^|[^\w])(?:doc|document|doc-available|collection|uri-collection|view|` +
		`unparsed-text[\w-]*|parse-xml[\w-]*|function-lookup|sql\w*)\s*[(#]|\bimport\s*[\s(]|oradb:`)
	// Once the root element has begun, no DOCTYPE can follow.
	rootFirst = regexp.MustCompile(`^\s*(?:<\?xml[^<>]*\?>\s*)?<[\pL_]`)
)

// xmlCheck judges the XML functions of one statement.
type xmlCheck struct {
	tokens sqlscan.Tokens
	args   []sqlscan.Arg

	// Set by survey.
	derives bool            // any column may be computed by the statement
	derived map[string]bool // these may be
	aliases int             // the offset from which a bare name may be an alias of the select list
}

func (x *xmlCheck) check(call dotted) error {
	if !call.called {
		return nil
	}
	hint, arguments := "", call.rest[1:]
	switch call.last() {
	case "XMLQUERY", "XMLTABLE", "XMLEXISTS":
		if !isClosedXQuery(arguments) {
			hint = "Write the XQuery as one literal, without doc(), collection(), ora:view() or import, and give it values with PASSING."
		}
	case "XMLTYPE", "CREATEXML", "XMLPARSE":
		if call.last() == "XMLPARSE" {
			arguments = arguments[min(1, len(arguments)):] // DOCUMENT or CONTENT
		}
		if !x.lacksDoctype(arguments) {
			hint = "Parse text that starts with its root element, or table.column in a query without subqueries."
		}
	}
	if hint == "" {
		return nil
	}
	return fault.New(fault.SQLGuard, "function_blacklisted: %s", strings.ToLower(call.last())).WithHint("%s", hint)
}

func isClosedXQuery(arguments sqlscan.Tokens) bool {
	if arguments.Match(0, "XMLNAMESPACES", "(") {
		arguments = arguments[min(arguments.Closing(1)+2, len(arguments)):]
	}
	if arguments.At(0).Kind != sqlscan.String || !arguments.At(1).Is(")", "PASSING", "COLUMNS", "RETURNING") {
		return false
	}
	// The paths of XMLTABLE's columns are XQuery too. One that is nested here is
	// judged in its own turn.
	for i, token := range arguments {
		if token.Depth < arguments[0].Depth {
			break
		}
		isQuery := i == 0 || token.Depth == arguments[0].Depth && arguments[i-1].Is("PATH")
		if isQuery && token.Kind == sqlscan.String && openingXQuery.MatchString(content(token)) {
			return false
		}
	}
	return true
}

// lacksDoctype reports whether the caller cannot have put a DOCTYPE in the text
// that arguments start with.
func (x *xmlCheck) lacksDoctype(arguments sqlscan.Tokens) bool {
	switch first := arguments.At(0); {
	case first.Kind == sqlscan.String && rootFirst.MatchString(content(first)):
		return true
	case first.Is(":"):
		// Parameters are bound by position, whatever their numbers say.
		_, err := strconv.Atoi(arguments.At(1).Text)
		return err == nil && arguments.At(2).Is(")", "WELLFORMED") &&
			!slices.ContainsFunc(x.args, func(arg sqlscan.Arg) bool { return strings.Contains(arg.Text, "<!DOCTYPE") })
	case arguments.Match(0, "CURSOR", "("): // its rows are escaped, not parsed
		return true
	}
	// What is left may join a table's own columns and literals without markup.
	x.survey()
	for i := 0; ; i += 3 {
		for arguments.At(i).IsName() && arguments.At(i+1).Is(".") {
			i += 2
		}
		switch term := arguments.At(i); {
		case term.Kind == sqlscan.String && !strings.ContainsAny(content(term), "<!"):
		case !term.IsName(), x.derives, x.derived[spelling(term)], term.Start > x.aliases && !arguments.At(i-1).Is("."):
			return false
		}
		if !arguments.Match(i+1, "|", "|") {
			return arguments.At(i+1).Is(")", ",", "WELLFORMED")
		}
	}
}

// survey finds the columns that are not a table's own.
func (x *xmlCheck) survey() {
	if x.derived != nil {
		return
	}
	x.derived = map[string]bool{"COLUMN_VALUE": true}
	x.aliases = math.MaxInt
	selects, selectDepth, listDepth := 0, 0, -1
	for i, token := range x.tokens {
		if token.Depth < listDepth {
			listDepth = -1
		}
		switch {
		case token.Is("SELECT"):
			selects, selectDepth = selects+1, token.Depth
		case token.Depth <= selectDepth && token.Is("ORDER", "GROUP", "HAVING") && !x.tokens.At(i-1).Is("WITHIN"):
			x.aliases = min(x.aliases, token.Start)
		case token.Is("TABLE", "VALUES", "PIVOT", "UNPIVOT", "MEASURES", "NESTED"):
			x.derives = true
		case listDepth >= 0 && token.IsName():
			x.derived[spelling(token)] = true
		case token.Is("COLUMNS"):
			listDepth = token.Depth
		}
	}
	x.derives = x.derives || selects > 1
}
