package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/traffic"
)

// modelReport is what `tidegate models` prints.
type modelReport struct {
	// Usage is nil if it could not be read.
	Usage     *traffic.ModelUsage `json:"usage,omitempty"`
	Providers admin.Upstreams     `json:"providers"`
}

func modelsCommand() *cobra.Command {
	var view traffic.ModelView
	var last string
	cmd := remoteCommand(&cobra.Command{
		Use: "models", Short: "Show the tokens and spend of language models, and the providers' quotas", Args: cobra.NoArgs,
		Long:    "Models shows what calls have used on all nodes, by model, consumer and group, and what each node knows of the providers' accounts.",
		Example: "  tidegate models --last 24h\n  tidegate models --group research --model gpt-4o",
	}, func(ctx context.Context, node *remote, out *screen, _ []string) error {
		providers, err := fetch[admin.Upstreams](ctx, node, call{path: "/upstreams"})
		if err != nil {
			return err
		}
		for id, known := range providers.Views {
			providers.Views[id] = status.Protection{Upstreams: slices.DeleteFunc(known.Upstreams, func(u status.Upstream) bool { return u.Provider == "" })}
		}
		query := url.Values{"last": {last}, "consumer": {view.Consumer}, "group": {view.Group}, "model": {view.Model}, "top": {strconv.Itoa(view.Top)}}
		usage, err := fetch[traffic.ModelUsage](ctx, node, call{path: "/models", query: query})
		if err != nil && providers.Alone {
			// The accounts need no NATS, and may be what is wanted.
			return errors.Join(show(out, modelReport{Providers: providers}, nil, printModels), err)
		}
		return show(out, modelReport{&usage, providers}, err, printModels)
	})
	cmd.Flags().StringVar(&last, "last", "1h", "how far back, as a `DURATION` of up to 24h")
	cmd.Flags().StringVar(&view.Consumer, "consumer", "", "count only this `CONSUMER`'s calls")
	cmd.Flags().StringVar(&view.Group, "group", "", "count only the calls of this `GROUP`")
	cmd.Flags().StringVar(&view.Model, "model", "", "count only the calls to this `MODEL`")
	cmd.Flags().IntVarP(&view.Top, "limit", "n", 20, "how many models, consumers and groups to list")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("consumer", namesOf("consumers")))
	return cmd
}

func printModels(out *screen, report modelReport) {
	if report.Usage != nil {
		printModelUsage(out, report.Usage)
	}
	if accounts := accountRows(report.Providers, time.Now()); len(accounts) > 1 {
		out.line("")
		out.table(accounts)
	} else {
		out.line("No upstream has `llm`.")
	}
	noteCoverage(out, report.Providers.Coverage)
}

func printModelUsage(out *screen, usage *traffic.ModelUsage) {
	total := usage.Total
	if total.Calls == 0 {
		out.line("No calls since %s.", localTime(usage.From))
		return
	}
	out.line("Since %s: calls %d, tokens %d, spend %s.", localTime(usage.From), total.Calls, total.Input+total.Output, spendText(total))
	if total.Estimated > 0 {
		out.line("Calls whose tokens are estimated: %d.", total.Estimated)
	}
	if total.Unpriced > 0 {
		out.line("Calls that the spend leaves out, since their model has no price: %d.", total.Unpriced)
	}
	printModelShares(out, "MODEL", usage.Models)
	printModelShares(out, "CONSUMER", usage.Consumers)
	printModelShares(out, "GROUP", usage.Groups)
}

// printModelShares leaves out a list in which nothing has a name.
func printModelShares(out *screen, heading string, list traffic.ModelShares) {
	if !slices.ContainsFunc(list.Shares, func(s traffic.ModelShare) bool { return s.Name != "" }) {
		return
	}
	rows := [][]string{{heading, "CALLS", "REFUSED", "ERRORS", "INPUT", "CACHED", "OUTPUT", "SPEND", "FIRST TOKEN P50", "P99"}}
	for _, s := range list.Shares {
		row := []string{cmp.Or(s.Name, "(none)")}
		for _, count := range []int64{s.Calls, s.Refused, s.Errors, s.Input, s.Cached, s.Output} {
			row = append(row, strconv.FormatInt(count, 10))
		}
		median, slowest := "-", "-"
		if s.FirstToken != nil {
			median, slowest = roughly(time.Duration(s.FirstToken.P50*float64(time.Millisecond))), roughly(time.Duration(s.FirstToken.P99*float64(time.Millisecond)))
		}
		rows = append(rows, append(row, spendText(s.ModelFigures), median, slowest))
	}
	out.line("")
	if out.table(rows); list.Omitted > 0 {
		out.line("and %d more", list.Omitted)
	}
}

func spendText(f traffic.ModelFigures) string {
	if f.Unpriced > 0 && f.Spend == 0 {
		return "unknown"
	}
	return money(f.Spend)
}
