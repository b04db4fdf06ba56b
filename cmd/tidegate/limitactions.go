package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/units"
)

// actionFlags is what the actions on a limit share.
type actionFlags struct{ tier, note string }

func (f *actionFlags) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&f.note, "note", "m", "", "a `NOTE` for the history")
	return tierFlag(cmd, &f.tier)
}

func (f *actionFlags) post(ctx context.Context, node *remote, out *screen, path string, body any) error {
	item, err := fetch[overlay.Item](ctx, node, call{method: http.MethodPost, path: path, query: url.Values{"note": {f.note}}, body: body})
	return show(out, item, err, func(out *screen, item overlay.Item) { out.line("Done: %s.", item.Summary) })
}

func resetCommand() *cobra.Command {
	var flags actionFlags
	return flags.addTo(remoteCommand(&cobra.Command{
		Use: "reset LIMIT [KEY]", Short: "Forget what one key has used", Long: "Reset empties one key's counter on all nodes. " + keyHelp, Args: cobra.MinimumNArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		return flags.post(ctx, node, out, limitPath(args[0], "/reset"), keyOf(args, flags.tier))
	}))
}

func topUpCommand() *cobra.Command {
	var flags actionFlags
	return flags.addTo(remoteCommand(&cobra.Command{
		Use: "top-up LIMIT [KEY] AMOUNT", Short: "Give one key more room, once", Args: cobra.MinimumNArgs(2),
		Long:    "Top-up takes an amount, in the limit's unit, off what one key has used. A quota keeps any excess until its period ends. " + keyHelp,
		Example: "  tidegate limits top-up monthly acme 5000\n  tidegate limits top-up spend acme 2.50",
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		last := len(args) - 1
		var amount units.Number
		if err := amount.UnmarshalText([]byte(args[last])); err != nil || amount <= 0 {
			return fmt.Errorf("%q is not an amount; give a number above zero last, in the limit's unit", args[last])
		}
		return flags.post(ctx, node, out, limitPath(args[0], "/top-up"), admin.TopUp{KeyParams: keyOf(args[:last], flags.tier), Amount: float64(amount)})
	}))
}

func overrideCommand() *cobra.Command {
	var flags actionFlags
	var override admin.Override
	var end bool
	cmd := flags.addTo(remoteCommand(&cobra.Command{
		Use: "override LIMIT [KEY]", Short: "Change a limit for a time", Args: cobra.MinimumNArgs(1),
		Long:    "Override changes a limit on all nodes, for one key or for all, and ends by itself. `tidegate status` lists those in effect. " + keyHelp,
		Example: "  tidegate limits override plan acme --times 2 --for 1h\n  tidegate limits override plan acme --end",
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		path := limitPath(args[0], "/override")
		if override.KeyParams = keyOf(args, flags.tier); end {
			query := keyQuery(override.KeyParams)
			query.Set("note", flags.note)
			state, err := fetch[admin.State](ctx, node, call{method: http.MethodDelete, path: path, query: query})
			return show(out, state, err, func(out *screen, _ admin.State) { out.line("Done: the override has ended.") })
		}
		if override.Times <= 0 && override.To <= 0 && !override.Unlimited {
			return errors.New("say what changes: --times or --to with a number above zero, --unlimited, or --end")
		}
		if override.For == "" {
			return errors.New("say how long it lasts, as in --for 1h")
		}
		return flags.post(ctx, node, out, path, override)
	}))
	cmd.Flags().Float64Var(&override.Times, "times", 0, "multiply the amount by this `FACTOR`")
	cmd.Flags().Func("to", "replace the number of the rate, quota or concurrency by this `AMOUNT`, in the limit's unit", func(text string) error {
		return (*units.Number)(&override.To).UnmarshalText([]byte(text))
	})
	cmd.Flags().BoolVar(&override.Unlimited, "unlimited", false, "lift the limit")
	cmd.Flags().StringVar(&override.For, "for", "", "how long it lasts, as a `DURATION` such as 1h")
	cmd.Flags().BoolVar(&end, "end", false, "end the override now")
	cmd.MarkFlagsMutuallyExclusive("times", "to", "unlimited", "end")
	cmd.MarkFlagsMutuallyExclusive("for", "end")
	return cmd
}
