package mysql

import "readgate/internal/engine"

var idioms = engine.EachWord(map[string]string{
	"::":                 "Write CAST(x AS CHAR), or AS SIGNED, DECIMAL(10, 2), DATE or DATETIME.",
	"ilike":              "Write LIKE, which ignores letter case in most collations, or LOWER(x) LIKE LOWER(y).",
	"top":                "Write LIMIT n at the end of the query.",
	"rownum":             "Write LIMIT n at the end of the query, or ROW_NUMBER() OVER ().",
	"nulls":              "NULLs sort first. To put them last, write ORDER BY x IS NULL, x.",
	"filter":             "Write SUM(CASE WHEN condition THEN x END) in place of FILTER (WHERE …).",
	"full":               "There is no FULL JOIN. Write a LEFT JOIN, then UNION ALL the right side's unmatched rows.",
	"qualify":            "Put the window function in a subquery, and filter on it with WHERE.",
	"date_trunc":         "Write DATE(x), or DATE_FORMAT(x, '%Y-%m-01') for a month.",
	"date_part datepart": "Write EXTRACT(YEAR FROM x), YEAR(x) or MONTH(x).",
	"dateadd":            "Write x + INTERVAL 1 DAY.",
	"strftime":           "Write DATE_FORMAT(x, '%Y-%m-%d').",
	"to_char":            "Write DATE_FORMAT(x, '%Y-%m-%d'), or FORMAT(x, 2) for a number.",
	"to_date":            "Write STR_TO_DATE(x, '%Y-%m-%d').",
	"getdate":            "Write NOW().",
	"string_agg listagg": "Write GROUP_CONCAT(x SEPARATOR ', ').",
	"array_agg":          "Write JSON_ARRAYAGG(x).",
	"split_part":         "Write SUBSTRING_INDEX(SUBSTRING_INDEX(x, ',', n), ',', -1).",
	"len":                "Write CHAR_LENGTH(x).",
	"nvl":                "Write COALESCE(x, y).",
	"iif":                "Write IF(condition, x, y).",
	"random":             "Write RAND().",
	"generate_series":    "Write WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 10).",
})
