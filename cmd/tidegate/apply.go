package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func applyCommand() *cobra.Command {
	var flags writeFlags
	var file string
	var base uint64
	cmd := remoteCommand(&cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the settings, after showing the diff",
		Long: "Apply sends a whole document, or standard input for -. Masks from `tidegate config` stand for the current secrets.\n" +
			"If the settings change between the diff and the write, nothing is written.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		if (file == "") == (len(args) == 0) {
			return errors.New("name one file to apply, as in `tidegate apply new.yaml`; -c only says which node to talk to")
		}
		name := file + strings.Join(args, "")
		content, err := readDocument(name)
		c := call{method: http.MethodPut, path: "/config", body: content}
		if err == nil && base != 0 {
			var revision admin.Revision
			revision, err = fetchRevision(ctx, node, base, 0)
			c.ifMatch = revision.ETag
		}
		if err != nil {
			return err
		}
		return blaming(name, flags.write(ctx, node, out, c))
	})
	flags.addTo(cmd)
	cmd.Flags().StringVarP(&file, "file", "f", "", "the `FILE`, if it is not the argument")
	cmd.Flags().Uint64Var(&base, "if-revision", 0, "write only if the settings are still at this `REVISION`")
	return cmd
}

func readDocument(name string) ([]byte, error) {
	path := name
	if name == "-" {
		path = "/dev/stdin"
	}
	content, err := config.Read(path)
	switch {
	case err != nil:
	case len(content) == 0:
		err = fmt.Errorf("%s is empty", name)
	case len(content) > yamldoc.MaxSize:
		err = fmt.Errorf("%s is over the limit of 16 MiB", name)
	}
	return content, err
}

// blaming names the file that was sent in the mistakes that the node found in it.
func blaming(name string, err error) error {
	if problem, ok := errors.AsType[*admin.Problem](err); ok {
		problem.Detail = strings.ReplaceAll("\n"+problem.Detail, "\n"+config.Sent+":", "\n"+name+":")[1:]
	}
	return err
}
