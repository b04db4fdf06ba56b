package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/status"
)

// maxQuietUpstreams is how many upstreams are listed even though nothing is wrong with them.
const maxQuietUpstreams = 20

// fleetStatus is the state of the node that was asked, and of the others.
type fleetStatus struct {
	status.Node
	Nodes []status.Member `json:"nodes"`
	State []overlay.Item  `json:"state"`
}

func statusCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use: "status", Short: "Show each node's version, revision and health", Args: cobra.NoArgs,
	}, func(ctx context.Context, node *remote, out *screen, _ []string) error {
		own, err := fetch[status.Node](ctx, node, call{path: "/status"})
		if err != nil {
			return err
		}
		fleet, err := fetch[admin.Fleet](ctx, node, call{path: "/nodes"})
		if err != nil {
			return err
		}
		state, err := fetch[admin.State](ctx, node, call{path: "/state"})
		return show(out, fleetStatus{own, fleet.Nodes, state.Items}, err, printStatus)
	})
}

func printStatus(out *screen, s fleetStatus) {
	source := "NATS"
	if s.Config.Source == "file" {
		source = s.Config.File
	}
	out.line("Fleet %s, revision %d from %s; routes: %d", s.Fleet, s.Config.Saved, source, s.Routes)
	if s.RLS != "" {
		out.line("The rate limit service is at %s", s.RLS)
	}
	out.line("")
	rows := [][]string{{"NODE", "VERSION", "STATE", "REVISION", "REDIS", "NATS", "UP"}}
	for _, m := range s.Nodes {
		revision := strconv.FormatUint(m.Config.Revision, 10)
		if m.Config.Saved > m.Config.Revision {
			revision += fmt.Sprintf(" of %d", m.Config.Saved)
		}
		rows = append(rows, []string{m.ID, m.Version, nodeState(m), revision, serviceState(m.Redis, "none"), serviceState(m.NATS, "embedded"), roughly(m.SeenAt.Sub(m.StartedAt).Round(time.Second))})
	}
	out.table(rows)
	for _, m := range s.Nodes {
		if troubles := troublesOf(m); troubles != "" {
			out.line("")
			out.line("%s:", m.ID)
			out.block("  ", troubles)
		}
	}
	if s.Protect.Acting {
		out.line("")
		out.line("%s is refusing requests to protect itself: %s", s.ID, s.Protect.Why)
	}
	printUpstreams(out, s.Upstreams)
	printState(out, s.State)
}

func nodeState(m status.Member) string {
	switch {
	case m.Silent:
		return "silent"
	case m.Ready:
		return "ready"
	}
	return "unready"
}

func serviceState(s status.Service, inProcess string) string {
	switch {
	case !s.Up:
		return "down"
	case s.External:
		return "up"
	}
	return inProcess
}

func troublesOf(m status.Member) string {
	troubles := m.Problems
	for _, t := range [][2]string{{"", m.Config.Error}, {"Redis: ", m.Redis.Cause}, {"NATS: ", m.NATS.Cause}} {
		if t[1] != "" {
			troubles = append(troubles, t[0]+t[1])
		}
	}
	return strings.Join(troubles, "\n")
}

func printUpstreams(out *screen, upstreams []status.Upstream) {
	rows, hidden := [][]string{{"UPSTREAM", "RELEASE", "SHARE", "BREAKER", "SHEDDING"}}, 0
	for i, u := range upstreams {
		shedding := "-"
		if u.Shed != nil {
			if shedding = "no"; u.Shed.Shedding {
				shedding = fmt.Sprintf("above %d in flight: %s", u.Shed.Limit, u.Shed.Why)
			}
		}
		for _, r := range u.Releases {
			if i >= maxQuietUpstreams && (r.Breaker == "" || r.Breaker == "closed") && (u.Shed == nil || !u.Shed.Shedding) {
				hidden++
				continue
			}
			rows = append(rows, []string{u.Name, r.Name, fmt.Sprintf("%.4g%%", r.Share*100), breakerState(r.Breaker, r.Forced), shedding})
		}
	}
	if len(rows) > 1 {
		out.line("")
		out.table(rows)
	}
	if hidden > 0 {
		out.line("and %d more releases, none of them refusing; --json lists all", hidden)
	}
}

func printState(out *screen, items []overlay.Item) {
	// A reset or a top-up is kept a while for nodes that were away, and does not end when its item does.
	items = slices.DeleteFunc(slices.Clone(items), func(item overlay.Item) bool { return item.Kind == gateway.AdjustmentKind })
	if len(items) == 0 {
		return
	}
	rows := [][]string{{"UNTIL", "AUTHOR", "IN EFFECT"}}
	for _, item := range items {
		until := "it is cleared"
		if !item.Until.IsZero() {
			until = localTime(item.Until)
		}
		rows = append(rows, []string{until, item.Author, item.Summary})
	}
	out.line("")
	out.table(rows)
}
