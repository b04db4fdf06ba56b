package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every mistake in a settings file",
		Long:  "Check takes the same path as a reload, without the commit. It opens no port and contacts nothing.",
	}
	path := configFlag(cmd)
	noEnv := cmd.Flags().Bool("no-env", false, "check without secrets: values that use ${NAME}, certificates and keys go unchecked")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		env := config.Env(os.LookupEnv)
		if *noEnv {
			env = nil
		}
		doc, err := config.Load(*path, config.Read, env)
		if err != nil {
			return err
		}
		if _, err := gateway.Prepare(doc); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: ok (routes: %d, upstreams: %d, limits: %d)\n", *path, len(doc.Routes), len(doc.Upstreams), len(doc.Limits))
		return nil
	}
	return cmd
}
