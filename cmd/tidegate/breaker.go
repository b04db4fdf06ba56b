package main

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/admin"
)

const breakerHelp = "BREAKER is UPSTREAM for those of all its releases, UPSTREAM/RELEASE, or route:ROUTE."

func breakerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "breaker", Short: "Hold a breaker open or closed on all nodes", GroupID: liveGroup, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, sub := range []*cobra.Command{
		forceCommand("open", breaker.Open, "Refuse all of a breaker's requests for a time"),
		forceCommand("close", breaker.Closed, "Let all of a breaker's requests through for a time"),
		autoCommand(),
	} {
		sub.GroupID, sub.ValidArgsFunction = "", namesOf("upstreams")
		cmd.AddCommand(sub)
	}
	return cmd
}

func forceCommand(verb string, state breaker.State, short string) *cobra.Command {
	var flags actionFlags
	force := admin.Force{ForceOrder: gateway.ForceOrder{State: state}}
	cmd := remoteCommand(&cobra.Command{
		Use: verb + " BREAKER", Short: short, Long: short + ". " + breakerHelp, Args: cobra.ExactArgs(1),
		Example: "  tidegate breaker " + verb + " orders/stable --for 10m",
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		force.Breaker = args[0]
		return flags.post(ctx, node, out, "/breakers/force", force)
	})
	cmd.Flags().StringVar(&force.For, "for", "", "how long it lasts, as a `DURATION` such as 10m")
	cmd.Flags().StringVarP(&flags.note, "note", "m", "", "a `NOTE` for the history")
	cobra.CheckErr(cmd.MarkFlagRequired("for"))
	return cmd
}

func autoCommand() *cobra.Command {
	var note string
	cmd := remoteCommand(&cobra.Command{
		Use: "auto BREAKER", Short: "Let a forced breaker judge for itself again", Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		state, err := fetch[admin.State](ctx, node, call{method: http.MethodDelete, path: "/breakers/force", query: url.Values{"breaker": args, "note": {note}}})
		return show(out, state, err, func(out *screen, _ admin.State) { out.line("Done: the breaker is no longer forced.") })
	})
	cmd.Flags().StringVarP(&note, "note", "m", "", "a `NOTE` for the history")
	return cmd
}
