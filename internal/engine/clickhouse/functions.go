package clickhouse

import (
	"regexp"
	"slices"
	"strings"

	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

// Every table function that the server lists is refused unless it is in one of
// the first two sets. That goes by name, so the position does not matter.
var (
	// generators make rows from their arguments.
	generators = set(`numbers numbers_mt zeros zeros_mt primes generate_series generateSeries generateRandom values
		SQLStandardValues null format view viewIfPermitted`)
	// readers read tables of this server that their arguments name.
	readers = set(`merge dictionary mergeTreeIndex mergeTreeProjection mergeTreeTextIndex timeSeriesData timeSeriesSamples
		timeSeriesTags timeSeriesMetrics timeSeriesSelector prometheusQuery prometheusQueryRange`)

	// outside holds well-known table functions that reach beyond the database,
	// so that they are refused alike on every server, and with none.
	outside = set(`url urlCluster fileCluster filesystem remote remoteSecure cluster clusterAllReplicas executable input eval loop
		s3 s3Cluster gcs oss cosn hdfs hdfsCluster azureBlobStorage azureBlobStorageCluster iceberg deltaLake hudi hive arrowFlight
		mysql postgresql sqlite mongodb redis jdbc odbc`)

	// effectful holds the scalar functions that wait, write, or reach files, the
	// network or secrets. readonly=1 stops few of them.
	effectful = set(`file sleep sleepEachRow catboostEvaluate modelEvaluate generateSerialID logTrace showCertificate
		getClientHTTPHeader addressToLine addressToLineWithInlines addressToSymbol
		aiGenerate aiClassify aiExtract aiTranslate aiEmbed`)

	// higherOrder holds the functions whose first argument may name a function.
	higherOrder = set(`arrayMap arrayFilter arrayExists arrayAll arrayCount arraySum arrayAvg arrayMin arrayMax arrayProduct
		arrayFirst arrayFirstOrNull arrayFirstIndex arrayLast arrayLastOrNull arrayLastIndex arrayFold arrayFill arrayReverseFill
		arraySplit arrayReverseSplit arraySort arrayReverseSort arrayPartialSort arrayPartialReverseSort arrayTopK arrayBottomK
		arrayCompact arrayDifference arrayCumSum arrayCumSumNonNegative
		mapApply mapFilter mapExists mapAll mapSort mapReverseSort mapPartialSort mapPartialReverseSort`)

	columnExpression = regexp.MustCompile(`(?is)\w.*(\b|\\.)(default|alias|materialized|ephemeral|ttl|settings)\b.*\w`)
)

// call is a name that may run a function.
type call struct {
	name string // in lower case
	at   int    // its token
	// indirect says that it has no arguments of its own: APPLY or a higher-order
	// function would call it.
	indirect bool
}

func callsIn(tokens sqlscan.Tokens) (calls []call) {
	passesName := false
	for i, token := range tokens {
		if !token.IsName() {
			continue
		}
		if tokens.At(i + 1).Is("(") {
			name := strings.ToLower(nameOf(token))
			calls = append(calls, call{name: name, at: i})
			passesName = passesName || higherOrder[name] && takesName(tokens, i+1)
		}
		// After APPLY, or first in any function on arrays or maps that we may not know.
		before := i - 1
		for tokens.At(before).Is("(", "+") {
			before--
		}
		if callee := tokens.At(before); !tokens.At(i+1).Is("(") && (callee.Is("APPLY") || before < i-1 && tokens.At(i+1).Is(",") && onCollections(callee)) {
			calls = append(calls, call{strings.ToLower(nameOf(token)), i, true})
		}
	}
	for i := 0; passesName && i < len(tokens); i++ { // an alias or a lambda can hand any name on
		if tokens[i].IsName() && !tokens.At(i+1).Is("(") {
			calls = append(calls, call{strings.ToLower(nameOf(tokens[i])), i, true})
		}
	}
	return calls
}

func onCollections(callee sqlscan.Token) bool {
	name := strings.ToLower(nameOf(callee))
	return strings.HasPrefix(name, "array") && name != "array" || strings.HasPrefix(name, "map") && name != "map"
}

// takesName reports whether the call has several arguments, and the first is
// not a lambda.
func takesName(tokens sqlscan.Tokens, open int) bool {
	depth := tokens[open].Depth + 1
	for i := open + 1; i < len(tokens) && tokens[i].Depth >= depth; i++ {
		if tokens[i].Depth == depth && (tokens[i].Is(",") || tokens.Match(i, "-", ">")) {
			return tokens[i].Is(",")
		}
	}
	return false
}

func checkCall(tokens sqlscan.Tokens, c call) error {
	arguments := func() []sqlscan.Tokens {
		if c.indirect {
			return nil
		}
		return items(tokens, c.at+1)
	}
	harmless := !effectful[c.name] && (c.indirect || !outside[c.name])
	switch c.name {
	case "hascolumnintable": // with more arguments it connects to a host
		harmless = len(arguments()) == 3
	case "merge":
		harmless = c.indirect || avoidsSystem(tokens, arguments())
	case "values", "null", "generaterandom", "format", "structuretoprotobufschema", "structuretocapnprotoschema":
		if !hasPlainStructure(tokens, c, arguments()) {
			return refuse("ColumnExpression", "Start with a plain string of column names and types, such as 'id UInt32, name String'.")
		}
	}
	if !harmless {
		return guard.Function(c.name)
	}
	return nil
}

// avoidsSystem reports whether merge() plainly names a database other than
// system, where a pattern could match a table of credentials.
func avoidsSystem(tokens sqlscan.Tokens, arguments []sqlscan.Tokens) bool {
	if len(arguments) < 2 {
		return true
	}
	database, name := arguments[0], nameOf(arguments[0][0])
	if len(database) != 1 || strings.Contains(strings.ToLower(name), "system") {
		return len(database) == 3 && database.Match(0, "currentDatabase", "(", ")")
	}
	if !database[0].IsName() {
		return isPlainString(database[0])
	}
	const maxMerges = 32 // each takes a pass over the tokens
	merges := 0
	for i, token := range tokens {
		if tokens.Match(i-2, "merge", "(") {
			merges++
		} else if token.IsName() && nameOf(token) == name && !tokens.At(i+1).Is(".") { // it could be an alias
			return false
		}
	}
	return merges <= maxMerges
}

// hasPlainStructure checks the argument that lists columns. It is SQL in a
// string: the server evaluates a DEFAULT or an ALIAS in it.
func hasPlainStructure(tokens sqlscan.Tokens, c call, arguments []sqlscan.Tokens) bool {
	if c.name == "values" && tokens.At(c.at-1).Is("(") && tokens.At(c.at-2).Is("FROM", "JOIN", "AS", ",") {
		return true // the standard VALUES clause, which has no structure
	}
	if c.name == "format" { // the scalar function of that name starts with a pattern
		if len(arguments) != 3 || len(arguments[0]) == 1 && strings.Contains(arguments[0][0].Text, "{") {
			return true
		}
		arguments = arguments[1:]
	}
	if len(arguments) == 0 {
		return !c.indirect || !strings.HasPrefix(c.name, "structure")
	}
	structure := arguments[0]
	switch first, whole := structure[0], len(structure)-1; {
	case whole == 0 && first.Kind == sqlscan.String:
		return isPlainString(first) && !columnExpression.MatchString(first.Text)
	case first.Is("generateRandomStructure", "tuple") && structure.At(1).Is("(") && structure.Closing(1) == whole,
		first.Is("[") && structure.Closing(0) == whole, first.Is("(") && structure.Closing(0) == whole && len(items(structure, 0)) > 1:
		return true
	}
	return !slices.ContainsFunc(structure, func(t sqlscan.Token) bool {
		return t.Kind != sqlscan.Number && !t.Is("-", "NULL", "true", "false")
	})
}

// checkDefined refuses the server's other table functions, and users' functions
// that run a program or whose SQL would be refused.
func (db *database) checkDefined(calls []call, server *profile, seen map[string]bool) error {
	for _, c := range calls {
		if db.settings.Vouches("", c.name) {
			continue
		}
		if !c.indirect && server.tableFunctions[c.name] && !generators[c.name] && !readers[c.name] {
			return guard.Function(c.name)
		}
		definitions := server.userFunctions[c.name]
		if len(definitions) == 0 || seen[c.name] {
			continue
		}
		seen[c.name] = true
		for _, definition := range definitions {
			_, tokens, err := syntax.Statement(definition)
			var inner []call
			if err == nil {
				inner, err = db.inspect(tokens)
			}
			if err != nil || db.checkDefined(inner, server, seen) != nil {
				return guard.Function(c.name)
			}
		}
	}
	return nil
}
