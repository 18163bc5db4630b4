package duckdb

import "readgate/internal/engine"

var idioms = engine.EachWord(map[string]string{
	"to_char date_format formatdatetime": "Use strftime(t, '%Y-%m-%d').",
	"to_date str_to_date":                "Use strptime(text, '%Y-%m-%d').",
	"dateadd adddate":                    "Add an interval, as in t + INTERVAL 1 DAY.",
	"timestampdiff julianday":            "Use date_diff('day', a, b).",
	"getdate sysdate curdate":            "Use now() or current_date.",
	"from_unixtime":                      "Use to_timestamp(seconds).",
	"top rownum":                         "Put LIMIT n at the end.",
	"nvl":                                "Use coalesce(a, b).",
	"iif":                                "Use if(condition, a, b).",
	"charindex locate(":                  "Use strpos(text, part).",
	"regexp rlike":                       "Use regexp_matches(text, 'pattern').",
	"rand(":                              "Use random().",
})
