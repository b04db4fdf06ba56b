package main

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/config"
)

func schemaCommand() *cobra.Command {
	var api bool
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the settings, for editors",
		Long: "Schema prints a JSON Schema, with which an editor completes, describes and checks the settings.\n" +
			"Save it beside the settings file, and start that file with:\n\n" +
			"  # yaml-language-server: $schema=tidegate.schema.json",
		Example: "  tidegate schema > tidegate.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			text := config.Schema()
			if api {
				text, err = admin.OpenAPI(version())
			}
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&api, "api", false, "print the OpenAPI document of the admin API instead")
	return cmd
}
