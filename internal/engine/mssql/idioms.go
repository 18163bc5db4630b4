package mssql

import "readgate/internal/engine"

var idioms = engine.EachWord(map[string]string{
	"limit":                        "Write SELECT TOP (n) …, or ORDER BY … OFFSET m ROWS FETCH NEXT n ROWS ONLY.",
	"rownum":                       "Write SELECT TOP (n) …, or ROW_NUMBER() OVER (ORDER BY …).",
	"ilike":                        "Write LIKE, which ignores letter case in most collations.",
	"interval":                     "Write DATEADD(day, 1, x).",
	"using":                        "Write JOIN … ON a.id = b.id.",
	"qualify":                      "Put the window function in a subquery, and filter on it with WHERE.",
	"true false":                   "Write 1 for true and 0 for false.",
	"now sysdate":                  "Write SYSDATETIME().",
	"extract date_part":            "Write DATEPART(year, x).",
	"date_trunc":                   "Write DATEFROMPARTS(YEAR(x), MONTH(x), 1), or since 2022 DATETRUNC(month, x).",
	"date_format strftime to_char": "Write FORMAT(x, 'yyyy-MM-dd').",
	"to_date":                      "Write CAST(x AS date).",
	"length":                       "Write LEN(x).",
	"substr":                       "Write SUBSTRING(x, start, length).",
	"instr":                        "Write CHARINDEX(part, x).",
	"group_concat listagg":         "Write STRING_AGG(x, ', ').",
	"ifnull nvl":                   "Write COALESCE(x, y).",
	"random":                       "Write NEWID() to sort at random.",
})
