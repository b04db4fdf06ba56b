package main

import (
	"context"
	"io"
	"strconv"

	"github.com/spf13/cobra"
)

type settingsDocument struct {
	Revision uint64 `json:"revision"`
	ETag     string `json:"etag"`
	Document string `json:"document"`
}

func configCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "config [REVISION]",
		Short: "Print the settings, with secrets masked",
		Long:  "Config prints the latest settings, or an earlier revision. Edit the output and give it to `tidegate apply`.",
		Args:  cobra.MaximumNArgs(1), ValidArgsFunction: revisionNumbers,
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		settings, err := fetchSettings(ctx, node, out, args)
		return show(out, settings, err, func(out *screen, s settingsDocument) {
			if out.terminal {
				out.block("", s.Document)
			} else {
				out.write(s.Document) // byte for byte, so that applying it changes nothing
			}
		})
	})
}

func fetchSettings(ctx context.Context, node *remote, out *screen, args []string) (settingsDocument, error) {
	if len(args) > 0 {
		number, err := parseRevision(args[0])
		if err != nil {
			return settingsDocument{}, err
		}
		r, err := fetchRevision(ctx, node, number, 0)
		return settingsDocument{r.Revision, r.ETag, r.Document}, err
	}
	response, err := node.send(ctx, call{path: "/config"})
	if err != nil {
		return settingsDocument{}, err
	}
	defer response.Body.Close()
	number, _ := strconv.ParseUint(response.Header.Get("X-Tidegate-Revision"), 10, 64)
	if response.Header.Get("X-Tidegate-Stale") != "" {
		out.note("NATS could not be asked, so this is revision %d, the last that the node knows.", number)
	}
	content, err := io.ReadAll(response.Body)
	return settingsDocument{number, response.Header.Get("ETag"), string(content)}, err
}
