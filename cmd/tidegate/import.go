package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/sentinel"
	"github.com/tidegate/tidegate/internal/upstream"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import", Short: "Turn Sentinel's rules into settings",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what the files are from, as in `tidegate import sentinel FILE...`")
		},
	}
	cmd.AddCommand(importSentinelCommand())
	return cmd
}

func importSentinelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sentinel FILE...",
		Short: "Turn Sentinel's rules into settings",
		Long: "Sentinel reads flow, isolation, hotspot, breaker and system rules, in the JSON of Sentinel for Go, for Java or\n" +
			"of its dashboard, and prints settings. Each rule that it cannot carry over is listed, with the reason.",
		Example: "  tidegate import sentinel flow.json degrade.json --upstream http://127.0.0.1:3000 > tidegate.yaml\n" +
			"  tidegate import sentinel hotspot.json --param 0=query:id --param '/users/{id}#0=param:id'",
		Args: cobra.MinimumNArgs(1),
	}
	var options sentinel.Options
	cmd.Flags().StringVar(&options.Upstream, "upstream", "", "the `URL` of the service; left out, a placeholder")
	cmd.Flags().StringArrayVar(&options.Params, "param", nil, "where a request has a hotspot rule's argument, as `[RESOURCE#]INDEX=SELECTOR`")
	cmd.Flags().StringVar(&options.Format, "format", "", "the `FORMAT` of all the files: go or java")
	cmd.Flags().StringVar(&options.Kind, "kind", "", "the `KIND` of each file that can be of it: flow, isolation, hotspot, breaker or system")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		result, err := importSentinel(paths, options)
		if err != nil {
			return err
		}
		for _, line := range result.LeftOut {
			fmt.Fprintln(cmd.ErrOrStderr(), "left out:", line)
		}
		for _, line := range result.Unrouted {
			fmt.Fprintln(cmd.ErrOrStderr(), "on no route:", line)
		}
		_, err = cmd.OutOrStdout().Write(result.YAML)
		return err
	}
	return cmd
}

// importSentinel returns only settings that pass `check`.
func importSentinel(paths []string, options sentinel.Options) (result sentinel.Result, err error) {
	if err := new(upstream.Endpoint).UnmarshalText([]byte(options.Upstream)); options.Upstream != "" && err != nil {
		return result, fmt.Errorf("--upstream %w", err)
	}
	files := make([]sentinel.File, len(paths))
	for i, path := range paths {
		files[i].Name = path
		if files[i].Content, err = config.Read(path); err != nil {
			return result, err
		}
	}
	if result, err = sentinel.Import(files, options); err != nil {
		return result, err
	}
	doc, err := config.Load("imported", func(string) ([]byte, error) { return result.YAML, nil }, nil)
	if err == nil {
		_, err = gateway.Prepare(doc)
	}
	if err != nil {
		return result, fmt.Errorf("the rules make settings that a node would refuse:\n%w", err)
	}
	return result, nil
}
