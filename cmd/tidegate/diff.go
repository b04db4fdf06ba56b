package main

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
)

func diffCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "diff [REVISION | FROM TO | FILE]",
		Short: "Show what a revision changed, or what a file would",
		Long:  "Diff shows what one revision changed (the latest if none is given), how two differ, or what applying a file would change.",
		Args:  cobra.MaximumNArgs(2), ValidArgsFunction: revisionNumbers,
	}, func(ctx context.Context, node *remote, out *screen, args []string) (err error) {
		if len(args) == 1 && strings.Trim(args[0], "0123456789") != "" {
			content, err := readDocument(args[0])
			if err != nil {
				return err
			}
			return blaming(args[0], (&writeFlags{dryRun: true}).write(ctx, node, out, call{method: http.MethodPut, path: "/config", body: content}))
		}
		var numbers [2]uint64
		slices.Reverse(args)
		for i, arg := range args {
			if numbers[i], err = parseRevision(arg); err != nil {
				return err
			}
		}
		revision, err := fetchRevision(ctx, node, numbers[0], numbers[1])
		return show(out, revision, err, func(out *screen, r admin.Revision) {
			if len(args) < 2 {
				out.line("Revision %d, by %s at %s: %s", r.Revision, r.Author, localTime(r.Time), described(r.Change))
			}
			out.diff(r.Diff)
		})
	})
}
