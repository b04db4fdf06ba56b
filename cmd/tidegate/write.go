package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/gateway/control"
)

// writeFlags is what apply and rollback share.
type writeFlags struct {
	dryRun, yes, force bool
	note               string
}

func (f *writeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the diff and change nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask; it is asked only at a terminal")
	cmd.Flags().BoolVar(&f.force, "force", false, "overwrite a settings file that holds an edit which was refused")
	cmd.Flags().StringVarP(&f.note, "note", "m", "", "a `NOTE` for the history")
}

// write shows a dry run of the call, and then makes it on the very revision that was shown.
func (f *writeFlags) write(ctx context.Context, node *remote, out *screen, c call) error {
	query := url.Values{"force": {strconv.FormatBool(f.force)}, "note": {f.note}}
	c.query = maps.Clone(query)
	c.query.Set("dry_run", "true")
	outcome, err := fetch[control.Outcome](ctx, node, c)
	if err != nil || f.dryRun || !outcome.Changed {
		return show(out, outcome, err, func(out *screen, o control.Outcome) {
			if printOutcome(out, o); o.Changed {
				out.note("This is what would change; nothing was changed.")
			}
		})
	}
	if !out.asJSON {
		if outcome.Warning != "" {
			return errors.New(withFlags(outcome.Warning))
		}
		printOutcome(out, outcome)
		if !f.yes && isTerminal(os.Stdin) && !confirmed(out) {
			return errors.New("nothing was changed")
		}
	}
	c.query, c.ifMatch = query, outcome.ETag
	outcome, err = fetch[control.Outcome](ctx, node, c)
	return show(out, outcome, err, func(out *screen, o control.Outcome) { out.line("Revision %d is live: %s", o.Revision, o.Summary) })
}

func printOutcome(out *screen, o control.Outcome) {
	switch {
	case !o.Changed:
		out.line("No change: the settings stay at revision %d.", o.Revision)
	case o.Diff == "":
		out.line("The text stays as it is; the change is: %s.", o.Summary)
	}
	out.diff(o.Diff)
	for _, reset := range o.Resets {
		out.line("Resets %s %s: %s.", reset.Kind, reset.Name, reset.Why)
	}
	if len(o.Kept) > 0 {
		out.line("Kept as they are now: %s.", strings.Join(o.Kept, ", "))
	}
	if o.Warning != "" {
		out.note("%s.", withFlags(o.Warning))
	}
}

func confirmed(out *screen) bool {
	fmt.Fprint(out.notes, "Apply this? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
