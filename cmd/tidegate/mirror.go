package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/record"
)

const mirrorHint = "add `mirror: { release: NAME }` to an upstream's `canary`"

func mirrorCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use: "mirror [UPSTREAM]", Aliases: []string{"mirrors"}, Short: "Show how a release answers copies of real requests",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: namesOf("upstreams"),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		all, err := fetch[admin.Mirrors](ctx, node, call{path: "/mirrors"})
		if err == nil && len(args) > 0 {
			if all.Mirrors = slices.DeleteFunc(all.Mirrors, func(m admin.MirrorReport) bool { return m.Upstream != args[0] }); len(all.Mirrors) == 0 {
				return fmt.Errorf("no upstream named %q has a mirror; %s", args[0], mirrorHint)
			}
		}
		return show(out, all, err, printMirrors)
	})
}

func printMirrors(out *screen, all admin.Mirrors) {
	if len(all.Mirrors) == 0 {
		out.line("Nothing is mirrored; %s.", mirrorHint)
	}
	for i, m := range all.Mirrors {
		if i > 0 {
			out.line("")
		}
		out.line("%s: %s of requests are copied to %s. Since %s:", m.Upstream, rollout.Percent(m.Share), m.Release, localTime(m.Since))
		out.line("%s", mirrorTotals(m))
		for _, rows := range [][][]string{mirrorPairRows(m), mirrorLatencyRows(m.Latency), mirrorSkipRows(m.Skipped)} {
			if len(rows) > 1 {
				out.line("")
				out.table(rows)
			}
		}
	}
	noteCoverage(out, all.Coverage)
}

func mirrorTotals(m admin.MirrorReport) string {
	text := fmt.Sprintf("%d sent", m.Sent)
	if m.Sent > 0 {
		text += fmt.Sprintf(", of which %d (%s) ended differently", m.Different, rollout.Percent(float64(m.Different)/float64(m.Sent)))
	}
	if m.CutOff > 0 {
		text += fmt.Sprintf("; %d cut off for the reply's length", m.CutOff)
	}
	if m.InFlight > 0 {
		text += fmt.Sprintf("; %d in flight", m.InFlight)
	}
	return text + "."
}

func mirrorPairRows(m admin.MirrorReport) [][]string {
	rows := [][]string{{"REAL", "COPY", "REQUESTS", "LATEST THAT DIFFER"}}
	for _, pair := range m.Pairs {
		var ids []string
		for _, example := range pair.Examples {
			ids = append(ids, example.RequestID)
		}
		rows = append(rows, []string{pair.Real, pair.Copy, fmt.Sprint(pair.Count), strings.Join(ids, " ")})
	}
	return rows
}

func mirrorLatencyRows(l *admin.MirrorLatency) [][]string {
	if l == nil {
		return nil
	}
	row := func(side string, p admin.MirrorPercentiles) []string {
		return []string{side, fmt.Sprintf("%.5gms", p.P50), fmt.Sprintf("%.5gms", p.P90), fmt.Sprintf("%.5gms", p.P99), fmt.Sprint(l.Requests)}
	}
	return [][]string{{"LATENCY", "P50", "P90", "P99", "REQUESTS"}, row("real", l.Real), row("copy", l.Copy)}
}

func mirrorSkipRows(skipped map[string]int64) [][]string {
	rows := [][]string{{"SKIPPED", "REQUESTS", "BECAUSE"}}
	for _, cause := range slices.Sorted(maps.Keys(skipped)) {
		rows = append(rows, []string{cause, fmt.Sprint(skipped[cause]), record.MirrorSkips[record.MirrorSkip(cause)]})
	}
	return rows
}

// mirrorDecision is the line of a request's story.
func mirrorDecision(m *record.Mirroring) string {
	if m.Skipped == "" {
		return "copied to " + m.Release
	}
	return fmt.Sprintf("not copied to %s, since %s", m.Release, record.MirrorSkips[m.Skipped])
}
