package sqlite

import "readgate/internal/engine"

const datePart = "Use CAST(strftime('%Y', t) AS INTEGER), with %m, %d or %H for other parts."

var idioms = engine.EachWord(map[string]string{
	"year( month( day( hour( minute(":    datePart,
	"extract date_part datepart":         datePart,
	"date_trunc":                         "Use strftime('%Y-%m-01', t), or date(t, 'start of month').",
	"to_char date_format":                "Use strftime('%Y-%m-%d', t).",
	"now( getdate sysdate curdate":       "Use datetime('now') or date('now').",
	"datediff timestampdiff age(":        "Use julianday(a) - julianday(b), which gives days.",
	"dateadd date_add date_sub interval": "Use a modifier, as in date(t, '+1 day').",
	"from_unixtime to_timestamp":         "Use datetime(n, 'unixepoch').",
	"ilike":                              "Use LIKE, which ignores the case of ASCII letters.",
	"top rownum":                         "Put LIMIT n at the end.",
	"::":                                 "Use CAST(x AS type).",
	"nvl":                                "Use coalesce(a, b).",
	"greatest( least(":                   "Use max(a, b) or min(a, b).",
	"strpos position( charindex locate(": "Use instr(text, part).",
	"array_agg listagg":                  "Use group_concat(x) or json_group_array(x).",
	"qualify":                            "Compute the window in a subquery, and filter outside it.",
	"len( char_length":                   "Use length(text).",
	"rand(":                              "Use random().",
})
