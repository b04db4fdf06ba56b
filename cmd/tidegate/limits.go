package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
)

const keyHelp = "KEY is the values of the limit's key, separated by commas, or an id from `tidegate limits top` or `tidegate why`."

func limitsCommand() *cobra.Command {
	cmd := remoteCommand(&cobra.Command{
		Use: "limits", Short: "See what limits refuse, and reset, top up or override them",
		Long: "Limits lists each limit with what it has lately refused on all nodes.",
	}, func(ctx context.Context, node *remote, out *screen, _ []string) error {
		all, err := fetch[admin.Limits](ctx, node, call{path: "/limits"})
		return show(out, all, err, printLimits)
	})
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unexpected %q; `tidegate limits` lists them all, and top, usage, reset, top-up and override take one's name", args[0])
		}
		return nil
	}
	for _, sub := range []*cobra.Command{topCommand(), usageCommand(), resetCommand(), topUpCommand(), overrideCommand()} {
		sub.GroupID, sub.ValidArgsFunction = "", completeLimit
		cmd.AddCommand(sub)
	}
	return cmd
}

func completeLimit(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return namesOf("limits")(cmd, args, typed)
}

func limitPath(name, action string) string { return "/limits/" + url.PathEscape(name) + action }

// keyOf returns the key that follows the limit's name in the arguments.
func keyOf(args []string, tier string) admin.KeyParams {
	return admin.KeyParams{Key: strings.Join(args[1:], ","), Tier: tier}
}

func keyQuery(key admin.KeyParams) url.Values {
	return url.Values{"key": {key.Key}, "tier": {key.Tier}}
}

func tierFlag(cmd *cobra.Command, tier *string) *cobra.Command {
	cmd.Flags().StringVar(tier, "tier", "", "the caller's `TIER`, if the settings do not say")
	return cmd
}

func topCommand() *cobra.Command {
	var count int
	cmd := remoteCommand(&cobra.Command{
		Use: "top LIMIT", Short: "List the keys that a limit has refused most, or as a shadow would have", Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		one, err := fetch[admin.Limits](ctx, node, call{path: limitPath(args[0], ""), query: url.Values{"top": {strconv.Itoa(count)}}})
		return show(out, one, err, func(out *screen, one admin.Limits) {
			printLimits(out, one)
			for _, limit := range one.Limits {
				printKeys(out, limit)
			}
		})
	})
	cmd.Flags().IntVarP(&count, "limit", "n", 20, "how many keys to list")
	return cmd
}

func usageCommand() *cobra.Command {
	var tier string
	return tierFlag(remoteCommand(&cobra.Command{
		Use: "usage LIMIT [KEY]", Short: "Show what one key has used", Long: "Usage shows how one key's counter stands. " + keyHelp, Args: cobra.MinimumNArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		usage, err := fetch[admin.Usage](ctx, node, call{path: limitPath(args[0], "/usage"), query: keyQuery(keyOf(args, tier))})
		return show(out, usage, err, func(out *screen, usage admin.Usage) { printUsage(out, usage, len(args) > 1) })
	}), &tier)
}

func printLimits(out *screen, all admin.Limits) {
	if len(all.Limits) == 0 {
		out.line("The settings have no limits.")
		return
	}
	rows := [][]string{{"LIMIT", "AMOUNT", "SCOPE", "KEY", "REFUSED", "AS A SHADOW"}}
	for _, limit := range all.Limits {
		shadow := ""
		if limit.Enforced < 1 {
			shadow = fmt.Sprintf("for %.4g%% of keys: %s", (1-limit.Enforced)*100, shadowCounts(limit.Counts))
		}
		if limit.Overrides > 0 {
			limit.Amount += fmt.Sprintf(" (overrides: %d)", limit.Overrides)
		}
		rows = append(rows, []string{limit.Name, limit.Amount, limit.Scope, limit.Key, strconv.FormatInt(limit.Refused, 10), strings.TrimPrefix(shadow, "for 100% of keys: ")})
	}
	out.table(rows)
	out.line("Counted since %s; nodes: %d.", localTime(all.Since), all.Nodes)
	noteCoverage(out, all.Coverage)
}

func shadowCounts(c limits.Counts) string {
	return fmt.Sprintf("would refuse %d that passed and %d that were refused; had room for %d that were refused", c.Stricter, c.Agreed, c.Looser)
}

func printKeys(out *screen, limit admin.Limit) {
	if len(limit.Keys) == 0 {
		return
	}
	rows := [][]string{{"KEY", "REFUSED", "WOULD REFUSE", "ID"}}
	for _, key := range limit.Keys {
		rows = append(rows, []string{key.Label, strconv.FormatInt(key.Refused, 10), strconv.FormatInt(key.Stricter+key.Agreed, 10), key.ID})
	}
	out.line("")
	out.table(rows)
}

func printUsage(out *screen, usage admin.Usage, keyed bool) {
	heading := usage.Limit
	if keyed {
		heading += " for " + cmp.Or(usage.Label, usage.ID)
	}
	if usage.Caveat != "" {
		heading += " (" + usage.Caveat + ")"
	}
	if heading += ": " + usage.Amount; usage.Overridden {
		heading += ", by an override"
	}
	if out.line("%s", heading); len(usage.Counters) == 0 {
		return
	}
	rows := [][]string{{"COUNTED IN", "USED", "LEFT", "ROOM", "EMPTY"}}
	when := func(d time.Duration) string {
		if d <= 0 {
			return "now"
		}
		return "in " + roughly(d)
	}
	for _, c := range usage.Counters {
		if c.Used == 0 {
			c.EmptiesIn = 0 // a quota gives its period's end
		}
		place := cmp.Or(c.Node, "Redis")
		if c.Alone {
			place += ", without Redis"
		}
		rows = append(rows, []string{place, usedOf(c.Used, c.Limit, usage.Unit), usage.Unit.Number(float64(max(0, c.Limit-c.Used))), when(time.Duration(c.RoomIn)), when(time.Duration(c.EmptiesIn))})
	}
	out.line("")
	out.table(rows)
	noteCoverage(out, usage.Coverage)
}

func usedOf(used, limit int64, unit record.Unit) string {
	return unit.Number(float64(used)) + " of " + unit.Text(float64(limit))
}

func noteCoverage(out *screen, coverage fleet.Coverage) {
	if coverage.Alone {
		out.note("NATS is unreachable, so this is from one node only.")
	} else if len(coverage.Missing) > 0 {
		out.note("No answer from %s.", strings.Join(coverage.Missing, ", "))
	}
}
