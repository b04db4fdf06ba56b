package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/admin"
)

func historyCommand() *cobra.Command {
	var limit, offset int
	cmd := remoteCommand(&cobra.Command{
		Use: "history", Short: "List revisions and operators' actions", Args: cobra.NoArgs,
	}, func(ctx context.Context, node *remote, out *screen, _ []string) error {
		trail, err := fetch[admin.Trail](ctx, node, call{path: "/history", query: url.Values{"limit": {strconv.Itoa(limit)}, "offset": {strconv.Itoa(offset)}}})
		return show(out, trail, err, func(out *screen, trail admin.Trail) {
			rows := [][]string{{"REVISION", "TIME", "AUTHOR", "CHANGE"}}
			for _, change := range trail.Changes {
				revision := ""
				if change.Revision != 0 {
					revision = strconv.FormatUint(change.Revision, 10)
				}
				rows = append(rows, []string{revision, localTime(change.Time), change.Author, described(change)})
			}
			out.table(rows)
			if next := offset + len(trail.Changes); next < trail.Total {
				out.note("There are %d more; see them with --offset %d.", trail.Total-next, next)
			}
			if trail.Incomplete != "" {
				out.note("Operators' actions are missing: %s", trail.Incomplete)
			}
		})
	})
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "how many to list, the latest first")
	cmd.Flags().IntVar(&offset, "offset", 0, "how many of the latest to pass over")
	return cmd
}

func described(change admin.Change) string {
	if change.Note == "" {
		return change.Summary
	}
	return fmt.Sprintf("%s (%s)", change.Summary, change.Note)
}

func parseRevision(text string) (uint64, error) {
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("%q is not the number of a revision; `tidegate history` lists them", text)
	}
	return number, nil
}

func fetchRevision(ctx context.Context, node *remote, number, against uint64) (admin.Revision, error) {
	return fetch[admin.Revision](ctx, node, call{path: fmt.Sprintf("/config/revisions/%d", number), query: url.Values{"against": {strconv.FormatUint(against, 10)}}})
}

var revisionNumbers = completing(func(ctx context.Context, node *remote) (offers []cobra.Completion, err error) {
	trail, err := fetch[admin.Trail](ctx, node, call{path: "/history"})
	for _, change := range trail.Changes {
		if change.Revision != 0 {
			offers = append(offers, cobra.CompletionWithDesc(strconv.FormatUint(change.Revision, 10), inert(described(change), "")))
		}
	}
	return offers, err
})
