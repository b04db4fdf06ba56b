package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/recent"
)

func tailCommand() *cobra.Command {
	var last int
	filters := map[string]*string{}
	cmd := remoteCommand(&cobra.Command{
		Use:     "tail",
		Short:   "Follow requests on all nodes as they end",
		Example: "  tidegate tail --outcome refused --consumer acme\n  tidegate tail --route orders --status 5xx --json",
		Args:    cobra.NoArgs,
	}, func(_ context.Context, node *remote, out *screen, _ []string) error {
		query := url.Values{"last": {strconv.Itoa(last)}}
		for name, value := range filters {
			if *value != "" {
				query.Set(name, *value)
			}
		}
		ctx, stop := untilStopped()
		defer stop()
		err := node.follow(ctx, call{path: "/live/requests", query: query}, func(event string, data []byte) error {
			return cmp.Or(printEvent(out, event, data), out.err)
		})
		stopped := ctx.Err() != nil || out.err != nil
		if errors.Is(out.err, syscall.EPIPE) {
			out.err = nil // a reader that has had enough, such as head
		}
		if stopped {
			return nil
		}
		return err
	})
	cmd.Flags().IntVarP(&last, "last", "n", 10, "how many earlier records to start with")
	for field := range reflect.TypeFor[recent.Filter]().Fields() {
		name, doc := field.Tag.Get("query"), field.Tag.Get("doc")
		filters[name] = cmd.Flags().String(strings.ReplaceAll(name, "_", "-"), "", strings.ToLower(doc[:1])+doc[1:])
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(record.Reasons)) {
		reasons = append(reasons, string(reason))
	}
	for flag, offers := range map[string]cobra.CompletionFunc{
		"route": namesOf("routes"), "upstream": namesOf("upstreams"), "consumer": namesOf("consumers"), "rule": namesOf("limits"),
		"reason":  cobra.FixedCompletions(reasons, cobra.ShellCompDirectiveNoFileComp),
		"outcome": cobra.FixedCompletions([]string{"passed", "refused", "failed"}, cobra.ShellCompDirectiveNoFileComp),
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, offers))
	}
	return cmd
}

func printEvent(out *screen, event string, data []byte) error {
	switch event {
	case "record":
		var served recent.Served
		err := json.Unmarshal(data, &served)
		return show(out, served, err, printLine)
	case "gap":
		var gap admin.Gap
		err := json.Unmarshal(data, &gap)
		if gap.Omitted > 0 {
			out.note("%d records came too fast to show; narrow the filter.", gap.Omitted)
		}
		noteCoverage(out, gap.Coverage)
		return err
	}
	return nil
}

func reasonBy(reason record.Reason, rule string) string {
	return strings.TrimSuffix(string(reason)+" by "+rule, " by ")
}

func printLine(out *screen, s recent.Served) {
	why := ""
	if s.Reason != "" {
		why = "  " + reasonBy(s.Reason, s.Rule)
	}
	if f := s.Fallback; f != nil {
		why += "  fallback for " + reasonBy(f.Reason, f.Rule)
	}
	if s.LLM != nil {
		why = "  " + callSummary(s.LLM) + why
	}
	out.line("%s  %d  %7s  %-15s  %-12s  %s  %s %s%s", s.Start.Local().Format("15:04:05.000"), s.Status, roughly(time.Duration(s.Duration)),
		cmp.Or(s.Consumer, s.Client.String()), cmp.Or(s.Route, "-"), s.RequestID, s.Method, s.Path, why)
}
