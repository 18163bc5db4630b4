package oracle

import "readgate/internal/engine"

var idioms = engine.EachWord(map[string]string{
	"::":                      "Write CAST(x AS NUMBER), TO_CHAR(x) or TO_DATE(x, 'YYYY-MM-DD').",
	"limit top":               "Write FETCH FIRST n ROWS ONLY at the end of the query.",
	"ilike":                   "Write LOWER(x) LIKE LOWER(y).",
	"now getdate":             "Write CURRENT_TIMESTAMP.",
	"date_trunc":              "Write TRUNC(x) for a day, or TRUNC(x, 'MM') for a month.",
	"date_part datepart":      "Write EXTRACT(YEAR FROM x).",
	"dateadd":                 "Write x + INTERVAL '1' DAY, or ADD_MONTHS(x, 1).",
	"datediff":                "Subtract the dates, which gives days, or write MONTHS_BETWEEN(x, y).",
	"date_format strftime":    "Write TO_CHAR(x, 'YYYY-MM-DD').",
	"substring":               "Write SUBSTR(x, start, length).",
	"len":                     "Write LENGTH(x).",
	"group_concat string_agg": "Write LISTAGG(x, ', ') WITHIN GROUP (ORDER BY x).",
	"ifnull isnull":           "Write COALESCE(x, y).",
	"rand random":             "Write DBMS_RANDOM.VALUE.",
})
