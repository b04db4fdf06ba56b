package main

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/routes"
)

func explainCommand() *cobra.Command {
	var sample gateway.Sample
	cmd := remoteCommand(&cobra.Command{
		Use:     "explain [METHOD] URL",
		Short:   "Show what would happen to a request",
		Long:    "Explain takes a request through the node's routes and gates. It spends no quota and sends nothing upstream.",
		Example: "  tidegate explain GET http://api.example.com/orders -H 'X-User-Id: 7' --as acme",
		Args:    cobra.RangeArgs(1, 2),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		if sample.URL = args[len(args)-1]; len(args) > 1 {
			sample.Method = args[0]
		} else if new(routes.Method).UnmarshalText([]byte(sample.URL)) == nil {
			return errors.New("give a URL after the method, as in `tidegate explain GET /orders`")
		}
		explanation, err := fetch[gateway.Explanation](ctx, node, call{method: http.MethodPost, path: "/explain", body: sample})
		return show(out, explanation, err, printExplanation)
	})
	cmd.Flags().StringArrayVarP(&sample.Headers, "header", "H", nil, "a `HEADER`, as 'Name: value'")
	cmd.Flags().StringVar(&sample.Client, "client", "", "the `ADDRESS` that the request comes from (default 127.0.0.1)")
	cmd.Flags().StringVar(&sample.Consumer, "as", "", "take the caller for this `CONSUMER`, without their key")
	cmd.Flags().StringVar(&sample.Listener, "listener", "", "the listener's `PORT` or address (default: by the URL)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("as", namesOf("consumers")))
	return cmd
}

func printExplanation(out *screen, e gateway.Explanation) {
	rows := append(decisions(&e.Record), []string{"Listener", e.Listener})
	if e.Record.Status == 0 {
		upstream, _ := e.Record.Destination()
		out.line("It would be passed to %s, as %s.", upstream, e.UpstreamPath)
		rows = append(rows, []string{"Endpoints", strings.Join(e.Endpoints, ", ")})
	} else {
		out.line("It would get %s", ending(&e.Record))
	}
	if e.Location != "" {
		rows = append(rows, []string{"Location", e.Location})
	}
	out.line("")
	out.table(rows)
	if e.Anonymous {
		out.line("--as has no effect, since no route with `auth` takes the request.")
	}
	if e.Drawn {
		out.line("The request has no sticky key, so another like it may get another release.")
	}
	printVerdicts(out, e.Record.Verdicts)
	if len(e.Losers) == 0 {
		return
	}
	losers := [][]string{{"OTHER ROUTE", "WHY NOT"}}
	for _, loser := range e.Losers {
		losers = append(losers, []string{loser.Route, loser.Why})
	}
	out.line("")
	if out.table(losers); e.Omitted > 0 {
		out.line("and %d more, which are further off", e.Omitted)
	}
}
