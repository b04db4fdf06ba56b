package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/status"
)

func upstreamsCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use: "upstreams [UPSTREAM]", Short: "Show each node's addresses, breakers, learned limits and providers' accounts", Args: cobra.MaximumNArgs(1), ValidArgsFunction: namesOf("upstreams"),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		all, err := fetch[admin.Upstreams](ctx, node, call{path: "/upstreams"})
		found := len(args) == 0
		for id, view := range all.Views {
			if len(args) > 0 {
				view = status.Protection{Upstreams: slices.DeleteFunc(view.Upstreams, func(u status.Upstream) bool { return u.Name != args[0] })}
				all.Views[id], found = view, found || len(view.Upstreams) > 0
			}
		}
		if err == nil && !found {
			return fmt.Errorf("no upstream is named %q", args[0])
		}
		return show(out, all, err, printViews)
	})
}

func printViews(out *screen, all admin.Upstreams) {
	addresses := [][]string{{"RELEASE", "NODE", "ADDRESS", "IN FLIGHT", "WEIGHT", "CONDITION"}}
	breakers := [][]string{{"BREAKER", "NODE", "STATE"}}
	shedders := [][]string{{"SHEDDING", "NODE", "LIMIT", "IN FLIGHT", "QUEUED", "BASELINE", "LATENCY", "WHY"}}
	for _, node := range slices.Sorted(maps.Keys(all.Views)) {
		for _, u := range all.Views[node].Upstreams {
			if u.Shed != nil {
				shedders = append(shedders, shedRow(u.Name, node, u.Shed))
			}
			for _, r := range u.Releases {
				for _, a := range r.Addresses {
					addresses = append(addresses, []string{u.Name + "/" + r.Name, node, a.Address, strconv.Itoa(a.InFlight), fmt.Sprint(math.Round(a.Weight*100) / 100), strings.TrimSuffix(a.Condition+": "+a.Cause, ": ")})
				}
				if r.Breaker != "" {
					breakers = append(breakers, []string{u.Name + "/" + r.Name, node, breakerState(r.Breaker, r.Forced)})
				}
				for _, model := range slices.Sorted(maps.Keys(r.ModelBreakers)) {
					breakers = append(breakers, []string{u.Name + "/" + r.Name, node, r.ModelBreakers[model] + " for the model " + model})
				}
			}
		}
		for _, b := range all.Views[node].RouteBreakers {
			breakers = append(breakers, []string{"route:" + b.Route, node, breakerState(b.State, b.Forced)})
		}
	}
	for i, rows := range slices.DeleteFunc([][][]string{addresses, breakers, shedders, accountRows(all, time.Now())}, func(rows [][]string) bool { return len(rows) < 2 }) {
		if slices.SortStableFunc(rows[1:], func(a, b []string) int { return strings.Compare(a[0], b[0]) }); i > 0 {
			out.line("")
		}
		out.table(rows)
	}
	noteCoverage(out, all.Coverage)
}

func shedRow(name, node string, s *status.Shed) []string {
	if s.Pool != "" {
		name += " (pool " + s.Pool + ")"
	}
	limit := "-"
	if s.Limit > 0 {
		limit = strconv.Itoa(s.Limit)
	}
	latency := func(ms float64) string {
		if ms == 0 {
			return "-"
		}
		return roughly(time.Duration(ms * float64(time.Millisecond)))
	}
	return []string{name, node, limit, strconv.Itoa(s.InFlight), strconv.Itoa(s.Queued), latency(s.BaselineMS), latency(s.LatencyMS), s.Why}
}

func breakerState(state string, forced bool) string {
	if forced {
		return state + " (forced)"
	}
	return state
}
