package clickhouse

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// The server's error codes.
const (
	codeSyntax          = 62
	codeUnknownDatabase = 81
	codeTimeout         = 159
	codeReadOnly        = 164
	codeConstraint      = 452
)

var (
	loginCodes   = []int32{192, 193, 194, 195, 516}
	missingCodes = map[int32]fault.Cause{
		60: fault.MissingTable, 390: fault.MissingTable, 47: fault.MissingColumn,
		46: fault.MissingFunction, 63: fault.MissingFunction,
	}
	// wrongQueryCodes are those of syntax, arguments, types and values.
	wrongQueryCodes = []int32{
		6, 10, 16, 26, 27, 34, 35, 36, 38, 41, 42, 43, 44, 50, 53, 59, 62, 69, 70, 72, 81, 124, 125, 130, 153, 174, 179,
		184, 190, 206, 207, 215, 258, 349, 352, 376, 386, 403, 407, 427, 440, 456, 457, 467, 675, 676, 691,
	}

	hints = []struct {
		codes []int32
		text  string
	}{
		{[]int32{codeReadOnly}, "ClickHouse allows few table functions in read-only mode. Use numbers() for zeros(), " +
			"values() for format(), the name for dictionary(), and EXPLAIN as a statement of its own."},
		{
			[]int32{497},
			"The account lacks that privilege. Use what describe_table shows as readable, or tell the user.",
		},
		{
			[]int32{241},
			"It needs too much memory. Filter first, group by less, or put the smaller table last in a join.",
		},
		{[]int32{158, 160, 191, 307, 396}, "The account's profile limits how much a query may take. Read less."},
		{[]int32{201, 202}, "The server or the account's quota takes no more queries now. Try again later."},
		{[]int32{473}, "The table is locked by other work. Try again later."},
		{[]int32{236, 394}, "Someone stopped the query, or the server is shutting down. Ask before you repeat it."},
		{
			[]int32{209, 210, 279, 369},
			"Another server of the cluster did not answer. Try again later, or tell the user.",
		},
		{[]int32{186}, "The server lacks that collation; system.collations lists those that it has."},
		{[]int32{344}, "The server has that feature turned off. Write the query in another way."},
	}

	missingName = regexp.MustCompile("['`]([^'`]+)['`]|(?:Table|function) (\\S+?)\\.?(?: |$)")
	// trailer starts what is left out of a message: suggestions, which could name
	// a hidden table, the echo of the query, and the server's version.
	trailer = regexp.MustCompile(`(?is)[\s.,:(]*` +
		`(?:maybe you meant|did you mean|\bin scope |while executing '|stack trace|\([A-Z_]+\) \(version ).*`)

	errNoDatabase = fault.NoConnection("the database does not exist",
		"Check the database in the connection's URL, and default_schema. A proxy's path must end with a slash.")
	errFrozen = engine.ErrTimedOut.WithHint(
		"The server did not answer a request to stop it either, so it may be frozen or cut off. Tell the user.")
)

// translate classifies the server's complaint.
func translate(complaint *proto.Exception) error {
	if slices.Contains(loginCodes, complaint.Code) {
		return engine.LoginFailed()
	}
	reason := trailer.ReplaceAllString(strings.TrimSpace(complaint.Message), "")
	reason, _, _ = strings.Cut(reason, ". Expected one of:")
	failure := &fault.Error{Code: fault.DB, Reason: reason, Native: strconv.Itoa(int(complaint.Code))}
	for _, hint := range hints {
		if slices.Contains(hint.codes, complaint.Code) {
			failure.Hint = hint.text
		}
	}
	cause, isMissing := missingCodes[complaint.Code]
	switch match := missingName.FindStringSubmatch(reason); {
	case complaint.Code == codeTimeout:
		return failure.Because(fault.TimedOut, "")
	case isMissing && match != nil:
		return failure.Because(cause, match[1]+match[2])
	case isMissing, slices.Contains(wrongQueryCodes, complaint.Code):
		return failure.Because(fault.WrongQuery, "")
	}
	return failure
}

func hasCode(err error, code int) bool {
	return err != nil && fault.From(err).Native == strconv.Itoa(code)
}

// idioms holds the words of other dialects that ClickHouse lacks.
var idioms = map[string]string{
	"getdate": "Use now().", "sysdate": "Use now().", "newid": "Use generateUUIDv4().", "random": "Use rand().",
	"strftime": "Use formatDateTime(t, '%Y-%m-%d').", "to_char": "Use formatDateTime(t, '%Y-%m-%d') or toString(x).",
	"to_date": "Use toDate(x) or parseDateTime(x, format).", "to_timestamp": "Use toDateTime(x).",
	"datepart": "Use toYear(t), toMonth(t) and their kin.", "julianday": "Use dateDiff('day', a, b).",
	"nvl": "Use coalesce(a, b).", "iif": "Use if(test, a, b).", "decode": "Use CASE or transform().",
	"len": "Use lengthUTF8(x).", "charindex": "Use position(text, part).", "regexp_like": "Use match(text, pattern).",
	"split_part": "Use splitByString(separator, text)[n].", "convert": "Use CAST(x AS Type).",
	"listagg": "Use arrayStringConcat(groupArray(x), ', ').", "json_extract": "Use JSONExtractString(json, 'key').",
	"percentile_cont": "Use quantileExactInclusive(0.5)(x).", "lateral": "Use ARRAY JOIN, or a plain join.",
	"rownum": "Use LIMIT n.", "tablesample": "Use SAMPLE 0.1, or WHERE rand() % 10 = 0.",
}
