package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// cost is what one fault did, over all its episodes.
type cost struct {
	failed, quotaOff int
	latencies        []time.Duration
	// errors are by how much each rate limit's admissions in each episode differed from an ideal limiter's, in percent.
	errors []float64
	// refusals and recoveries have one entry for each episode.
	refusals, recoveries []time.Duration
}

func (r *run) costs() map[string]*cost {
	costs, calls := map[string]*cost{}, r.load.where(func(c call) bool { return c.route != "flood" })
	for _, e := range r.episodes {
		if costs[e.name] == nil {
			costs[e.name] = &cost{}
		}
		c, longest := costs[e.name], time.Duration(0)
		for _, sent := range sentIn(calls, span{e.from - r.period/4, e.to}) {
			if sent.failed() {
				c.failed++
			}
			if sent.route != "places" { // its upstream is slow on purpose
				c.latencies = append(c.latencies, sent.to-sent.due)
			}
		}
		for _, wait := range r.ledger.waits {
			if wait.overlaps(e.span) {
				longest = max(longest, wait.length())
			}
		}
		c.refusals, c.recoveries = append(c.refusals, longest), append(c.recoveries, e.to-e.healed)
		if abs(e.quotaOff) > abs(c.quotaOff) {
			c.quotaOff = e.quotaOff
		}
	}
	for _, l := range rules {
		own := r.load.where(func(c call) bool { return c.route == l.name })
		ideal := l.ideal(own, r.period)
		for _, e := range r.episodes {
			// Whole periods, since a window admits in waves.
			s := span{e.from, e.from + max(r.period, e.length().Truncate(r.period))}
			if want := count(ideal, func(at time.Duration) bool { return s.contains(span{at, at}) }); want > 0 {
				costs[e.name].errors = append(costs[e.name].errors, 100*float64(count(sentIn(own, s), call.served)-want)/float64(want))
			}
		}
	}
	return costs
}

func (r *run) printCosts() {
	rows := [][]string{{"FAULT", "TURNS", "REQUESTS", "FAILED", "P50", "P99", "SLOWEST", "RATES' ERROR", "QUOTA OFF", "WRITES REFUSED", "RECOVERY"}}
	costs := r.costs()
	for _, f := range append([]fault{calm}, faults...) {
		c := costs[f.name]
		if c == nil || len(c.latencies) == 0 || len(c.errors) == 0 {
			continue
		}
		milliseconds := func(rank int) string { return fmt.Sprintf("%.0f ms", 1000*percentile(c.latencies, rank).Seconds()) }
		rows = append(rows, []string{
			f.name, fmt.Sprint(len(c.recoveries)), fmt.Sprint(len(c.latencies)), fmt.Sprint(c.failed), milliseconds(50), milliseconds(99), milliseconds(100),
			fmt.Sprintf("%+.0f to %+.0f%%", slices.Min(c.errors), slices.Max(c.errors)), fmt.Sprint(c.quotaOff), medianAndMost(c.refusals), medianAndMost(c.recoveries),
		})
	}
	printTable(rows)
	fmt.Printf("Times are the median turn's and the worst's. %d requests were sent, and %d were not because the machine was behind.\n", len(r.load.calls), r.load.unsent.Load())
	fmt.Printf("%d revisions, %d aborts and %d conversions were acknowledged.\n", r.ledger.acknowledgedRevisions(), len(r.ledger.aborts), r.ledger.conversions)
}

func percentile(values []time.Duration, rank int) time.Duration {
	slices.Sort(values)
	return values[(len(values)-1)*rank/100]
}

func medianAndMost(values []time.Duration) string {
	return fmt.Sprintf("%.1f; %.1f s", percentile(values, 50).Seconds(), percentile(values, 100).Seconds())
}

func printTable(rows [][]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_, _ = fmt.Fprintln(table)
	_ = table.Flush()
}
