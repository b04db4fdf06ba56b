package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/recent"
)

func whyCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "why REQUEST_ID",
		Short: "Show what happened to a request, and why",
		Long:  "Why finds a recent request on whichever node served it. The id is in the reply's X-Request-Id header.",
		Args:  cobra.ExactArgs(1),
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		id := strings.TrimSpace(args[0])
		if id == "" {
			return errors.New("the request id is empty")
		}
		found, err := fetch[recent.Found](ctx, node, call{path: "/requests/" + url.PathEscape(id)})
		return show(out, found, err, func(out *screen, found recent.Found) {
			if count := len(found.Records) + found.Omitted; count > 1 {
				out.note("%d requests have this id; the latest comes last.", count)
			}
			for i := range found.Records {
				if i > 0 {
					out.line("")
				}
				printServed(out, &found.Records[i])
			}
		})
	})
}

func printServed(out *screen, served *recent.Served) {
	rec := &served.Record
	out.line("%s", ending(rec))
	out.line("")
	rows := slices.Concat([][]string{{"Id", rec.RequestID}, {"Time", localTime(rec.Start) + ", on " + served.Node}}, decisions(rec), [][]string{{"Ending",
		fmt.Sprintf("by the %s, while %s, after %s; %d bytes in, %d out", rec.By, rec.Phase, roughly(time.Duration(rec.Duration)), rec.BytesIn, rec.BytesOut),
	}})
	if rec.TraceID != (record.TraceID{}) {
		rows = append(rows, []string{"Trace", fmt.Sprintf("%x", rec.TraceID[:])})
	}
	out.table(rows)
	printVerdicts(out, rec.Verdicts)
	printAttempts(out, rec.Attempts)
}
