package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/canary/attribution"
)

func resultsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "results [UPSTREAM]", Short: "Compare releases and groups by errors, latency and conversions", Args: cobra.MaximumNArgs(1), ValidArgsFunction: namesOf("upstreams"),
	}
	asCSV := cmd.Flags().Bool("csv", false, "print CSV, for a spreadsheet")
	all := cmd.Flags().Bool("all", false, "show earlier comparisons too, as JSON and CSV always do")
	return remoteCommand(cmd, func(ctx context.Context, node *remote, out *screen, args []string) error {
		if *asCSV && out.asJSON {
			return errors.New("give --csv or --json, not both")
		}
		path := "/results"
		if len(args) > 0 {
			path += "/" + url.PathEscape(args[0])
		}
		results, err := fetch[attribution.Results](ctx, node, call{path: path})
		if err == nil && *asCSV {
			out.write(string(results.CSV()))
			return nil
		}
		return show(out, results, err, func(out *screen, results attribution.Results) { printResults(out, results, *all) })
	})
}

func printResults(out *screen, results attribution.Results, all bool) {
	printWarnings(out, results.Health.Warnings)
	if len(results.Upstreams) == 0 {
		out.line("There are no results. They begin when an upstream splits its users between releases or the groups of an experiment.")
	}
	for i, u := range results.Upstreams {
		if i > 0 {
			out.line("")
		}
		h := u.Health
		out.line("%s: conversions received %d, credited %d, duplicate %d, unmatched %d", u.Name, h.Received, h.Credited, h.Duplicates, h.Unmatched)
		if printWarnings(out, h.Warnings); len(u.Comparisons) == 0 {
			out.line("No request has been drawn into one of several releases or groups yet.")
		}
		shown := slices.DeleteFunc(slices.Clone(u.Comparisons), func(c attribution.Comparison) bool { return !c.Current && !all })
		for _, c := range shown {
			out.line("")
			printComparison(out, u.Name, c)
		}
		if hidden := len(u.Comparisons) - len(shown); hidden > 0 {
			out.note("%s: --all also shows earlier comparisons, of which there are %d", u.Name, hidden)
		}
	}
}

func printWarnings(out *screen, warnings []string) {
	for _, warning := range warnings {
		out.line("! %s", warning)
	}
}

func comparisonTitle(upstream string, c attribution.Comparison) string {
	title := upstream + " by " + map[attribution.By]string{
		attribution.ByRelease: "release", attribution.ByGroup: "group of " + c.Experiment, attribution.ByBoth: "release and group of " + c.Experiment,
	}[c.By]
	if title += ", from " + localTime(c.Started) + " to " + localTime(c.LastSeen); c.Closed != nil {
		title += " (final)"
	}
	return title
}

func printComparison(out *screen, upstream string, c attribution.Comparison) {
	h := c.Health
	out.line("%s", comparisonTitle(upstream, c))
	out.line("Data health: %s (sample ratio p = %.2g, dropped events %d, users who saw both %d)", h.Status, h.SampleRatio.P, h.Dropped, h.SawBoth)
	printWarnings(out, h.Warnings)
	if len(c.Strata) > 1 {
		out.line("Users entered under %d sets of weights. Lifts compare within each, so they can differ from the plain rates.", len(c.Strata))
	}
	latency := func(ms float64) string { return roughly(time.Duration(ms * float64(time.Millisecond))) }
	rows := [][]string{{"ARM", "USERS", "REQUESTS", "ERRORS", "P50", "P90", "P99"}}
	for _, a := range c.Arms {
		rows = append(rows, []string{a.Name, fmt.Sprint(a.Users), fmt.Sprint(a.Requests), countAndRate(a.Errors, a.ErrorRate), latency(a.P50), latency(a.P90), latency(a.P99)})
	}
	out.table(rows)
	for goal := range c.Arms[0].Goals {
		out.line("")
		printGoal(out, c.Arms, goal)
	}
}

func countAndRate(count int64, rate float64) string {
	return fmt.Sprintf("%d (%.2f%%)", count, 100*rate)
}

func printGoal(out *screen, arms []attribution.Arm, goal int) {
	valued := slices.ContainsFunc(arms, func(a attribution.Arm) bool { return a.Goals[goal].ValueEffect != nil })
	rows := [][]string{{"GOAL " + arms[0].Goals[goal].Goal, "CONVERTED", "LIFT (95%)", "VALUE", "PER USER", "LIFT (95%)"}}
	var verdicts []string
	lift := func(e *attribution.Effect) string {
		if e == nil {
			return "control"
		}
		if verdicts = append(verdicts, e.Summary); e.Lift == nil {
			return "-"
		}
		return e.Lift.String()
	}
	for _, a := range arms {
		g := a.Goals[goal]
		rows = append(rows, []string{a.Name, countAndRate(g.Converted, g.Rate), lift(g.RateEffect), amount(g.Value, 2), amount(g.ValuePerUser, 4), lift(g.ValueEffect)})
	}
	for i := range rows {
		if !valued {
			rows[i] = rows[i][:3]
		}
	}
	out.table(rows)
	for _, verdict := range verdicts {
		out.line("%s", verdict)
	}
}

func amount(value float64, decimals int) string {
	return cmp.Or(strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', decimals, 64), "0"), "."), "0")
}
