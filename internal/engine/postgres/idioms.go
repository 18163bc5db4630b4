package postgres

import "readgate/internal/engine"

var idioms = engine.EachWord(map[string]string{
	"year( month( day( hour( quarter( datepart": "Use EXTRACT(YEAR FROM t), or date_trunc('month', t).",
	"strftime date_format formatdatetime":       "Use to_char(t, 'YYYY-MM-DD').",
	"str_to_date strptime":                      "Use to_date(text, 'YYYY-MM-DD') or to_timestamp.",
	"datediff timestampdiff julianday":          "Subtract: dates give days, and timestamps an interval.",
	"dateadd date_sub adddate":                  "Add an interval, as in t + INTERVAL '1 day'.",
	"getdate sysdate curdate":                   "Use now() or current_date.",
	"ifnull nvl":                                "Use coalesce(a, b).",
	"iif if(":                                   "Use CASE WHEN … THEN … ELSE … END.",
	"group_concat listagg":                      "Use string_agg(text, ', ').",
	"instr charindex locate(":                   "Use strpos(text, part).",
	"json_extract":                              "Use column ->> 'key', or jsonb_path_query.",
	"top rownum":                                "Put LIMIT n at the end.",
	"regexp rlike":                              "Use text ~ 'pattern'.",
	"qualify":                                   "Compute the window in a subquery, and filter outside it.",
	"median(":                                   "Use percentile_cont(0.5) WITHIN GROUP (ORDER BY x).",
	"len(":                                      "Use length(text).",
	"rand(":                                     "Use random().",
})
