package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/gateway/releases"
)

func releaseCommand() *cobra.Command {
	cmd := remoteCommand(&cobra.Command{
		Use: "release [UPSTREAM]", Aliases: []string{"releases"}, Short: "Show or set how users are split between releases",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: namesOf("upstreams"),
		Example: "  tidegate release\n  tidegate release set orders v2=25%\n  tidegate release reset orders",
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		views, err := fetchViews(ctx, node, args)
		return show(out, views, err, printShares)
	})
	for _, sub := range []*cobra.Command{setWeightsCommand(), resetWeightsCommand()} {
		sub.GroupID, sub.ValidArgsFunction = "", namesOf("upstreams")
		cmd.AddCommand(sub)
	}
	return cmd
}

func releasesPath(upstream, rest string) string {
	return "/releases/" + url.PathEscape(upstream) + rest
}

// fetchViews returns that of the upstream in args, or all.
func fetchViews(ctx context.Context, node *remote, args []string) ([]releases.View, error) {
	if len(args) == 0 {
		return fetch[[]releases.View](ctx, node, call{path: "/releases"})
	}
	view, err := fetch[releases.View](ctx, node, call{path: releasesPath(args[0], "")})
	return []releases.View{view}, err
}

func printShares(out *screen, views []releases.View) {
	if len(views) == 0 {
		out.line("No upstream has more than one release.")
		return
	}
	rows := [][]string{{"UPSTREAM", "RELEASE", "SHARE", "SET BY"}}
	for _, v := range views {
		for _, r := range v.Releases {
			name, by := r.Name, v.By
			if name == v.Baseline {
				name += " (baseline)"
			}
			if v.Rollout != nil {
				by += ", " + phaseWords(v.Rollout.Phase)
			} else if r.Share != r.Configured {
				by += "; the settings have " + rollout.Percent(r.Configured)
			}
			rows = append(rows, []string{v.Upstream, name, rollout.Percent(r.Share), by})
		}
	}
	out.table(rows)
}

// steerFlags are those of every action on releases.
type steerFlags struct {
	note  string
	force bool
}

func (f *steerFlags) add(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&f.note, "note", "m", "", "a `NOTE` for the history")
	cmd.Flags().BoolVar(&f.force, "force", false, "give users to a release even if it has no healthy endpoint")
	return cmd
}

func (f *steerFlags) send(ctx context.Context, node *remote, c call) (releases.View, error) {
	c.query = url.Values{"note": {f.note}, "force": {strconv.FormatBool(f.force)}}
	return fetch[releases.View](ctx, node, c)
}

func (f *steerFlags) changeWeights(ctx context.Context, node *remote, out *screen, c call) error {
	view, err := f.send(ctx, node, c)
	return show(out, view, err, func(out *screen, v releases.View) { printShares(out, []releases.View{v}) })
}

func setWeightsCommand() *cobra.Command {
	var flags steerFlags
	return flags.add(remoteCommand(&cobra.Command{
		Use: "set UPSTREAM RELEASE=WEIGHT...", Short: "Set the weights on all nodes", Args: cobra.MinimumNArgs(2),
		Long: "Set the weights on all nodes, until they are reset or those of the settings are edited.\n\n" +
			"With the baseline among them, they are relative and other releases get 0. Without it they are percentages: other releases keep\n" +
			"their shares, and the baseline has the rest.",
		Example: "  tidegate release set orders v2=25%\n  tidegate release set orders stable=3 v2=1",
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		views, err := fetchViews(ctx, node, args[:1])
		if err != nil {
			return err
		}
		weights, err := weightsFrom(args[1:], views[0])
		if err != nil {
			return err
		}
		return flags.changeWeights(ctx, node, out, call{method: http.MethodPut, path: releasesPath(args[0], "/weights"), body: admin.Weights{Weights: weights}})
	}))
}

func weightsFrom(args []string, current releases.View) (map[string]float64, error) {
	const whole, slack = 100, 1e-6
	weights, total, percentages := map[string]float64{}, 0.0, false
	for _, word := range strings.FieldsFunc(strings.Join(args, " "), func(r rune) bool { return r == ',' || r == ' ' }) {
		name, text, _ := strings.Cut(word, "=")
		var weight canary.Weight
		if _, twice := weights[name]; twice {
			return nil, fmt.Errorf("%s is given twice", name)
		} else if weight.UnmarshalText([]byte(text)) != nil {
			return nil, fmt.Errorf("%q is not of the form RELEASE=WEIGHT, as in v2=25%% or v2=0.5%%", word)
		}
		weights[name], total, percentages = float64(weight), total+float64(weight), percentages || strings.HasSuffix(text, "%")
	}
	if _, listed := weights[current.Baseline]; listed {
		if percentages && (total < whole-0.5 || total > whole+0.5) {
			return nil, fmt.Errorf("the percentages add up to %.6g, not 100", total)
		}
		if len(weights) == 1 && total != whole {
			return nil, fmt.Errorf("a weight for the baseline alone would give it all users; write %s=100, or name the other releases", current.Baseline)
		}
		return weights, nil
	}
	for _, r := range current.Releases {
		if _, listed := weights[r.Name]; !listed && r.Name != current.Baseline {
			weights[r.Name], total = whole*r.Share, total+whole*r.Share
		}
	}
	if total > whole+slack {
		return nil, fmt.Errorf("the releases other than %s would have %.6g%% together", current.Baseline, total)
	}
	if weights[current.Baseline] = 0; total < whole-slack {
		weights[current.Baseline] = whole - total
	}
	return weights, nil
}

func resetWeightsCommand() *cobra.Command {
	var flags steerFlags
	return flags.add(remoteCommand(&cobra.Command{
		Use: "reset UPSTREAM", Short: "Return to the weights of the settings", Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		return flags.changeWeights(ctx, node, out, call{method: http.MethodDelete, path: releasesPath(args[0], "/weights")})
	}))
}
