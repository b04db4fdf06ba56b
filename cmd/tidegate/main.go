// Tidegate is an edge API gateway: it decides who gets in, keeps overloaded services useful, routes users to
// releases, and says why for every decision.
package main

import (
	"fmt"
	"os"

	"github.com/gin-gonic/gin"
	"github.com/spf13/cobra"
)

func main() {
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
	root.AddCommand(runCommand(), checkCommand(), keyCommand(), demoCommand(), versionCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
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
	return cmd.Flags().StringP("config", "c", "tidegate.yaml", "the settings `FILE`, in YAML or JSON")
}
