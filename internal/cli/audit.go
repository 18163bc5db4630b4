package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"readgate/internal/audit"
	"readgate/internal/config"
)

func (a *app) auditCommand() *cobra.Command {
	var (
		filter       audit.Filter
		path, since  string
		tail, asJSON bool
		last         int
	)
	command := &cobra.Command{
		Use:     "audit",
		Short:   "Sum up the audit log, or follow it",
		Example: "  readgate audit --since 24h\n  readgate audit --conn shop --slow 500\n  readgate audit --rejected --tail",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if since != "" {
				age, err := parseAge(since)
				if err != nil || age < 0 {
					return usageError("--since takes a number and s, m, h or d, such as 90m or 7d")
				}
				filter.Since = time.Now().Add(-age)
			}
			if path, err = a.auditPath(path); err != nil {
				return err
			}
			if command.Flags().Changed("last") {
				err := a.printLast(path, filter, last, asJSON)
				if err != nil || !tail {
					return err
				}
			}
			if tail {
				fmt.Fprintln(a.stderr, "Following", path+"; press Ctrl-C to stop.")
				return audit.Follow(command.Context(), path, time.Second/4, func(line []byte) {
					if _, ok := filter.Select(line); ok {
						_ = a.printText(string(line)) // a closed pipe ends the process
					}
				})
			}
			slowOnly, slowest := command.Flags().Changed("slow"), 10
			if slowOnly {
				slowest = 20
			}
			summary, err := audit.Summarize(path, filter, slowest)
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printJSON(summary)
			}
			fmt.Fprintf(a.stdout, "%s in %s\n", count(summary.Total, "call"), path)
			a.printSummary(summary, filter.Rejected, slowOnly)
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&path, "path", "", "the log `file` (default: the config's)")
	flags.StringVar(&since, "since", "", "only calls within this `age`, such as 30m, 12h or 7d")
	flags.StringVar(&filter.Connection, "conn", "", "only calls to this `connection`")
	flags.StringVar(&filter.Caller, "caller", "", "only calls by this client, subject or e-mail `address`")
	flags.StringVar(&filter.Table, "table", "", "only calls that name this `table`")
	flags.Int64Var(&filter.SlowMS, "slow", 0, "list the 20 slowest calls that took at least this many `ms`")
	flags.BoolVar(&filter.Rejected, "rejected", false, "only refused calls, by reason")
	flags.IntVar(&last, "last", 0, "list the last `n` calls")
	flags.BoolVar(&tail, "tail", false, "print new lines as they are written")
	flags.BoolVar(&asJSON, "json", false, "print the summary as JSON")
	_ = command.RegisterFlagCompletionFunc("conn", a.completeConnection) // the flag exists
	return command
}

func (a *app) printLast(path string, filter audit.Filter, n int, asJSON bool) error {
	const mostCalls, width = 100_000, 100
	if n < 1 || n > mostCalls {
		return usageError("--last takes 1 to %d", mostCalls)
	}
	calls, err := audit.Last(path, filter, n)
	if err != nil {
		return err
	}
	if asJSON {
		return a.printJSON(calls)
	}
	var rows [][]string
	for _, r := range calls {
		outcome := strings.Join(append([]string{cmp.Or(r.Error, r.Status)}, r.Warnings...), ", ")
		call := strings.Join(strings.Fields(cmp.Or(r.SQL, r.Tool+" "+cmp.Or(r.Target, r.Reason))), " ")
		who := cmp.Or(r.Email, r.Subject, r.Caller, r.Client)
		rows = append(rows, []string{r.Time, who, r.Connection, outcome, fmt.Sprint(r.Rows), fmt.Sprint(r.MS), call})
	}
	return a.printText(table([]string{"TIME", "WHO", "CONNECTION", "OUTCOME", "ROWS", "MS", "CALL"}, rows, width))
}

func parseAge(text string) (time.Duration, error) {
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		n, err := strconv.ParseFloat(days, 64)
		return time.Duration(min(n, 100_000) * float64(24*time.Hour)), err
	}
	return time.ParseDuration(text)
}

// auditPath falls back on dbread's log while readgate has written none.
func (a *app) auditPath(flag string) (string, error) {
	if named := cmp.Or(flag, os.Getenv("DBREAD_AUDIT_PATH")); named != "" {
		return config.Resolve("", named), nil
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return "", err
	}
	if cfg.Audit.Path == config.AuditToStdout {
		return "", usageError("this config sends the audit log to standard output; name a saved copy with --path")
	}
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if old := config.Resolve("", "~/.dbread/audit.jsonl"); !slices.ContainsFunc(audit.Files(cfg.Audit.Path), exists) && exists(old) {
		return old, nil
	}
	return cfg.Audit.Path, nil
}

func byCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

func (a *app) printSummary(s *audit.Summary, rejectedOnly, slowOnly bool) {
	const width = 70
	printCalls := func(title string, records []audit.Record) {
		var rows [][]string
		for _, r := range records {
			rows = append(rows, []string{strconv.FormatInt(r.MS, 10), r.Time, r.Connection, r.Status, cmp.Or(r.SQL, strings.TrimSpace(r.Tool+" "+r.Target))})
		}
		fmt.Fprintf(a.stdout, "\n%s\n%s", a.paint(bold, escape(title)), table([]string{"MS", "TIME", "CONNECTION", "STATUS", "CALL"}, rows, width))
	}
	printCounts := func(what string, counts map[string]int) {
		var rows [][]string
		for _, key := range byCount(counts) {
			rows = append(rows, []string{cmp.Or(key, "-"), strconv.Itoa(counts[key])})
		}
		if rows != nil && !slowOnly {
			fmt.Fprint(a.stdout, "\n", table([]string{what, "CALLS"}, rows, width))
		}
	}
	switch {
	case s.Total == 0:
	case rejectedOnly:
		for _, reason := range byCount(s.ByReason) {
			printCalls(fmt.Sprintf("%s (%d)", reason, s.ByReason[reason]), s.Examples[reason])
		}
	default:
		printCounts("STATUS", s.ByStatus)
		printCounts("CONNECTION", s.ByConnection)
		printCounts("REJECTED FOR", s.ByReason)
		printCalls(fmt.Sprintf("Slowest (a successful call took %.1f ms on average)", s.MeanOKMS), s.Slowest)
		if len(s.Unfinished) > 0 {
			printCalls("Started and not ended (still running, or the process was killed)", s.Unfinished)
		}
	}
}
