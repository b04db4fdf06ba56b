package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway/releases"
)

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollout", Short: "Follow or steer a rollout", GroupID: liveGroup, Args: cobra.NoArgs,
		Long: "Follow or steer a rollout. UPSTREAM can be left out while only one has a rollout.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, sub := range []*cobra.Command{
		rolloutStatusCommand(),
		rolloutActionCommand(rollout.Start, "Start it, let a paused one go on, or try one again that was rolled back"),
		rolloutActionCommand(rollout.Pause, "Keep it at its step; harm still rolls it back"),
		rolloutActionCommand(rollout.Promote, "Give the candidate all users, whatever the evidence"),
		rolloutActionCommand(rollout.Abort, "Return all users to the baseline"),
		rolloutWaitCommand(),
	} {
		sub.GroupID, sub.ValidArgsFunction = "", namesOf("upstreams")
		cmd.AddCommand(sub)
	}
	return cmd
}

// fetchRollouts is fetchViews for upstreams that have a rollout.
func fetchRollouts(ctx context.Context, node *remote, args []string) ([]releases.View, error) {
	views, err := fetchViews(ctx, node, args)
	if views = slices.DeleteFunc(views, func(v releases.View) bool { return v.Rollout == nil }); err == nil && len(args) > 0 && len(views) == 0 {
		err = fmt.Errorf("%s has no rollout; add `rollout` under its `canary`", args[0])
	}
	return views, err
}

// theUpstream returns the one in args, or else the only one with a rollout.
func theUpstream(ctx context.Context, node *remote, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	views, err := fetchRollouts(ctx, node, nil)
	if err != nil {
		return "", err
	}
	view, err := onlyRollout(views)
	return view.Upstream, err
}

// onlyRollout takes the views that a command could mean, and fails unless there is just one.
func onlyRollout(views []releases.View) (releases.View, error) {
	var names []string
	for _, v := range views {
		names = append(names, v.Upstream)
	}
	switch {
	case len(names) == 0:
		return releases.View{}, errors.New("no upstream has a rollout")
	case len(names) > 1:
		return releases.View{}, errors.New("name the upstream; these have rollouts: " + strings.Join(names, ", "))
	}
	return views[0], nil
}

func rolloutStatusCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use: "status [UPSTREAM]", Short: "Show its step, its evidence and what it waits for", Args: cobra.MaximumNArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		views, err := fetchRollouts(ctx, node, args)
		return show(out, views, err, func(out *screen, views []releases.View) {
			if len(views) == 0 {
				out.line("No upstream has a rollout.")
			}
			for i, v := range views {
				if i > 0 {
					out.line("")
				}
				printRollout(out, v.Rollout)
			}
		})
	})
}

func rolloutActionCommand(action rollout.Action, short string) *cobra.Command {
	var flags steerFlags
	cmd := flags.add(remoteCommand(&cobra.Command{
		Use: string(action) + " [UPSTREAM]", Short: short, Args: cobra.MaximumNArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		upstream, err := theUpstream(ctx, node, args)
		if err != nil {
			return err
		}
		view, err := flags.send(ctx, node, call{method: http.MethodPost, path: releasesPath(upstream, "/rollout/"+string(action))})
		return show(out, view, err, func(out *screen, v releases.View) {
			if v.Rollout == nil {
				printShares(out, []releases.View{v})
			} else {
				printStanding(out, v.Rollout)
			}
		})
	}))
	cmd.Flag("force").Hidden = action == rollout.Pause
	return cmd
}

func phaseWords(phase rollout.Phase) string { return strings.ReplaceAll(string(phase), "_", " ") }

func headline(r *releases.Rollout) string {
	text := fmt.Sprintf("%s: %s to %s, %s", r.Upstream, r.Baseline, r.Candidate, phaseWords(r.Phase))
	if r.Phase.Live() {
		text += " at " + rollout.Percent(r.Share)
	}
	return text
}

func printStanding(out *screen, r *releases.Rollout) {
	out.line("%s", headline(r))
	out.line("  %s", r.Status)
	if r.WaitSeconds > 0 {
		out.line("  the next step should come in about %s", roughly(time.Duration(r.WaitSeconds)*time.Second))
	}
	if r.Blocked != "" {
		out.line("  the rollout of %s waits for that", r.Blocked)
	}
	if r.LocalOnly {
		out.line("  ONLY ON THIS NODE so far: the others follow when NATS can be used. Abort on each of them to act sooner")
	}
}

func printRollout(out *screen, r *releases.Rollout) {
	printStanding(out, r)
	if len(r.Steps) > 0 {
		steps := make([]string, len(r.Steps))
		for i, step := range r.Steps {
			if steps[i] = rollout.Percent(step); step == r.Share {
				steps[i] = "[" + steps[i] + "]"
			}
		}
		out.line("  steps %s, each for at least %s", strings.Join(steps, " "), roughly(time.Duration(r.HoldSeconds*float64(time.Second))))
	}
	if e := r.Evidence; e != nil {
		side := func(name string, s rollout.Side, errors, slow, lagging float64) []string {
			cell := func(rate float64, count int64) string { return fmt.Sprintf("%s (%d)", rollout.Percent(rate), count) }
			return []string{name, fmt.Sprint(s.Users), fmt.Sprint(s.Requests), cell(errors, s.Errors), cell(slow, s.Slow), cell(lagging, s.Lagging)}
		}
		both := func(label string, text func(rollout.Comparison) string) []string {
			return []string{label, "", "", text(e.Errors), text(e.Slow), text(e.Lagging)}
		}
		out.line("")
		out.table([][]string{
			{"AT " + rollout.Percent(e.Share), "USERS", "REQUESTS", "ERRORS", "SLOW", "LAGGING"},
			side(r.Baseline, e.Baseline, e.Errors.Baseline, e.Slow.Baseline, e.Lagging.Baseline),
			side(r.Candidate, e.Candidate, e.Errors.Candidate, e.Slow.Candidate, e.Lagging.Candidate),
			both("difference, points", func(c rollout.Comparison) string { return fmt.Sprintf("%+.2f to %+.2f", 100*c.Lower, 100*c.Upper) }),
			both("margin, points", func(c rollout.Comparison) string { return fmt.Sprintf("%.2f", 100*c.Margin) }),
		})
	}
	if len(r.History) > 0 {
		rows := [][]string{{"TIME", "DECISION", "SHARE", "BY", "WHY"}}
		for _, d := range r.History {
			rows = append(rows, []string{localTime(d.Time), strings.ReplaceAll(string(d.Action), "_", " "), rollout.Percent(d.Share), d.By, d.Why})
		}
		out.line("")
		out.table(rows)
	}
}
