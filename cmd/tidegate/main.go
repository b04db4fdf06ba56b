// Tidegate is an edge API gateway: it decides who gets in, keeps overloaded services useful, routes users to
// releases, and says why for every decision.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/gin-gonic/gin"
	"github.com/spf13/cobra"
)

// The groups in which help lists the commands.
const startGroup, liveGroup = "start", "live"

func main() {
	cobra.EnableCommandSorting = false
	gin.SetMode(gin.ReleaseMode)
	root := &cobra.Command{
		Use:           "tidegate",
		Short:         "An edge API gateway that says why",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddGroup(&cobra.Group{ID: startGroup, Title: "Getting started:"}, &cobra.Group{ID: liveGroup, Title: "With a running node:"})
	for _, cmd := range []*cobra.Command{demoCommand(), initCommand(), importCommand(), schemaCommand(), checkCommand(), runCommand(), keyCommand()} {
		cmd.GroupID = startGroup
		root.AddCommand(cmd)
	}
	root.AddCommand(
		statusCommand(), whyCommand(), explainCommand(), tailCommand(), limitsCommand(), upstreamsCommand(), modelsCommand(), breakerCommand(), releaseCommand(), rolloutCommand(), mirrorCommand(),
		resultsCommand(), configCommand(), applyCommand(), historyCommand(), diffCommand(), rollbackCommand(), versionCommand(),
	)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, inert(err.Error(), "\n\t"))
		os.Exit(1)
	}
}

// configFlag adds -c to a command that takes no other arguments.
func configFlag(cmd *cobra.Command) *string {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unexpected %q; name the file with -c, as in `%s -c FILE`", args[0], cmd.CommandPath())
		}
		return nil
	}
	return cmd.Flags().StringP("config", "c", cmp.Or(os.Getenv(fileVariable), defaultConfig), "the settings `FILE`, in YAML or JSON; $"+fileVariable+" sets the default")
}
