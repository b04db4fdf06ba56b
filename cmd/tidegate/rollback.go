package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
)

func rollbackCommand() *cobra.Command {
	var flags writeFlags
	cmd := remoteCommand(&cobra.Command{
		Use:   "rollback [REVISION]",
		Short: "Go back to an earlier revision, after showing the diff",
		Long: "Rollback makes an earlier revision, or the previous one, the latest again. Keys, tokens, other secrets\n" +
			"and the settings that need a restart stay as they are.",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: revisionNumbers,
	}, func(ctx context.Context, node *remote, out *screen, args []string) (err error) {
		var to admin.Rollback
		if len(args) > 0 {
			if to.Revision, err = parseRevision(args[0]); err != nil {
				return err
			}
		}
		return flags.write(ctx, node, out, call{method: http.MethodPost, path: "/config/rollback", body: to})
	})
	flags.addTo(cmd)
	return cmd
}
