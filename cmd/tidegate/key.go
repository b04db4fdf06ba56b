package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
)

func keyCommand() *cobra.Command {
	create := &cobra.Command{
		Use:   "new NAME",
		Short: "Make an API key for a consumer",
		Long:  "New prints a key, and the entry for `consumers` that holds only its hash. It stores nothing.",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := create.Flags().Bool("json", false, "print the consumer, the key and the hash as JSON")
	create.RunE = func(cmd *cobra.Command, args []string) (err error) {
		name, key := args[0], auth.NewKey()
		if err := check.Name(name); err != nil {
			return err
		}
		hash := auth.HashKey(key).String()
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"consumer": name, "key": key, "hash": hash})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(),
			"Give this key to %s. It cannot be shown again:\n\n  %s\n\nAdd this to the settings or the consumers_file:\n\nconsumers:\n  %s: { keys: [%q] }\n",
			name, key, name, hash)
		return err
	}
	cmd := &cobra.Command{Use: "key", Short: "Make API keys", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(create)
	return cmd
}
