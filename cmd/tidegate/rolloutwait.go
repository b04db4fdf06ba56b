package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/gateway/releases"
)

const (
	waitPoll = 250 * time.Millisecond
	// waitOutage is how long a node that has answered may then be away, as for a restart.
	waitOutage = 2 * time.Minute
	// waitRepeat is how often a hold is explained again.
	waitRepeat = 30 * time.Second
)

func rolloutWaitCommand() *cobra.Command {
	var w waiter
	var timeout time.Duration
	cmd := remoteCommand(&cobra.Command{
		Use: "wait [UPSTREAM]", Short: "Wait for its end, and exit with 0 only if it was promoted", Args: cobra.MaximumNArgs(1),
		Example: "  tidegate rollout wait checkout --candidate v3 --timeout 2h",
	}, func(ctx context.Context, node *remote, out *screen, args []string) (err error) {
		if timeout > 0 {
			w.deadline = time.Now().Add(timeout)
		}
		if w.upstream, err = theUpstream(ctx, node, args); err != nil {
			return err
		}
		view, err := w.await(ctx, node, out)
		if err := show(out, view, err, func(out *screen, v releases.View) { printRollout(out, v.Rollout) }); err != nil {
			return err
		}
		if view.Rollout.Phase != rollout.Promoted {
			return fmt.Errorf("%s was rolled back", view.Rollout.Candidate)
		}
		return nil
	})
	cmd.Flags().StringVar(&w.candidate, "candidate", "", "wait for the rollout of this `RELEASE`, also if the settings do not have it yet")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this `DURATION`, such as 2h; the rollout goes on")
	return cmd
}

// waiter follows one rollout, and does not take another's end for its own.
type waiter struct {
	upstream, candidate string
	deadline            time.Time

	following  *rollout.Identity
	answeredAt time.Time
	// said is the last headline, and standing all that was last known.
	said, standing string
	saidAt         time.Time
}

func (w *waiter) await(ctx context.Context, node *remote, out *screen) (releases.View, error) {
	for tick := time.Tick(waitPoll); ; <-tick {
		view, err := fetch[releases.View](ctx, node, call{path: releasesPath(w.upstream, "")})
		if _, refused := errors.AsType[*admin.Problem](err); refused && w.candidate == "" || err != nil && !refused && time.Since(w.answeredAt) > waitOutage {
			return view, err
		} else if err != nil {
			w.note(out, "waiting for an answer", err.Error())
		} else if ended, err := w.see(out, view); ended || err != nil {
			return view, err
		}
		if !w.deadline.IsZero() && time.Now().After(w.deadline) {
			return view, errors.New("timed out; " + w.standing)
		}
	}
}

func (w *waiter) see(out *screen, view releases.View) (ended bool, err error) {
	r := view.Rollout
	w.answeredAt = time.Now()
	switch {
	case w.following != nil && (r == nil || r.Identity != *w.following):
		return false, fmt.Errorf("the rollout of %s was taken out of the settings", w.following.Candidate)
	case w.candidate != "" && (r == nil || r.Candidate != w.candidate):
		w.note(out, w.upstream+" has no rollout of "+w.candidate+" yet", "see `tidegate status` if an edit was refused")
		return false, nil
	case r == nil:
		return false, fmt.Errorf("%s has no rollout; to wait for one that is being deployed, add --candidate", w.upstream)
	case r.Blocked != "" && w.candidate == "":
		return false, fmt.Errorf("the rollout of %s cannot start: %s", r.Blocked, r.Status)
	case r.Phase == rollout.Promoted || r.Phase == rollout.RolledBack:
		return true, nil
	}
	w.following = &r.Identity
	w.note(out, headline(r), r.Status)
	return false, nil
}

func (w *waiter) note(out *screen, headline, detail string) {
	if w.standing = headline + "; " + detail; headline != w.said || time.Since(w.saidAt) > waitRepeat {
		w.said, w.saidAt = headline, time.Now()
		out.note("%s", w.standing)
	}
}
