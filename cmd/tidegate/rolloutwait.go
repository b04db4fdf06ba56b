package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
		Example: "  tidegate rollout wait checkout --candidate v3 --timeout 2h\n  tidegate rollout wait checkout --id \"$COMMIT\"",
	}, func(ctx context.Context, node *remote, out *screen, args []string) error {
		if timeout < 0 {
			return errors.New("--timeout cannot be negative")
		} else if timeout > 0 {
			w.deadline = time.Now().Add(timeout)
		}
		w.upstream = args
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
	cmd.Flags().StringVar(&w.id, "id", "", "the same for the rollout with this `ID`, which tells it from an earlier one of that release")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this `DURATION`, such as 2h; the rollout goes on")
	return cmd
}

// waiter follows one rollout, and does not take another's end for its own.
type waiter struct {
	// upstream has one name, or none until the rollout has been found.
	upstream      []string
	candidate, id string
	deadline      time.Time

	following  *rollout.Identity
	answeredAt time.Time
	// said is the last headline, and standing all that was last known.
	said, standing string
	saidAt         time.Time
}

// expects reports whether the rollout has been named, and so may be yet to come.
func (w *waiter) expects() bool { return w.candidate != "" || w.id != "" }

func (w *waiter) await(ctx context.Context, node *remote, out *screen) (releases.View, error) {
	if !w.deadline.IsZero() {
		// A look that has begun may end, unless the node hangs.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, w.deadline.Add(dialTimeout))
		defer cancel()
	}
	for tick := time.Tick(waitPoll); ; <-tick {
		if view, ended, err := w.look(ctx, node, out); ended || err != nil {
			return view, err
		}
		if !w.deadline.IsZero() && time.Now().After(w.deadline) {
			return releases.View{}, errors.New("timed out; " + w.standing)
		}
	}
}

// look returns an error only for what waiting will not mend.
func (w *waiter) look(ctx context.Context, node *remote, out *screen) (view releases.View, ended bool, err error) {
	views, err := fetchViews(ctx, node, w.upstream)
	problem, refused := errors.AsType[*admin.Problem](err)
	switch {
	case err == nil:
	case refused && problem.Status == http.StatusNotFound && (w.expects() || w.following != nil):
		views = nil
	case refused && problem.Status < http.StatusInternalServerError, time.Since(w.answeredAt) > waitOutage:
		return view, false, err
	default:
		w.note(out, "waiting for an answer", err.Error())
		return view, false, nil
	}
	w.answeredAt = time.Now()
	ours := slices.DeleteFunc(slices.Clone(views), func(v releases.View) bool { return !w.matches(v.Rollout) })
	switch {
	case len(ours) > 0:
	case w.following != nil:
		return view, false, fmt.Errorf("the rollout of %s was taken out of the settings", w.following.Candidate)
	case w.expects():
		w.noteAbsence(out, views)
		return view, false, nil
	case len(w.upstream) > 0:
		return view, false, fmt.Errorf("%s has no rollout; to wait for one that is being deployed, add --candidate", w.upstream[0])
	}
	if view, err = onlyRollout(ours); err != nil {
		return view, false, err
	}
	ended, err = w.see(out, view.Rollout)
	return view, ended, err
}

func (w *waiter) matches(r *releases.Rollout) bool {
	return r != nil && (w.following == nil || r.Identity == *w.following) &&
		(w.candidate == "" || r.Candidate == w.candidate) && (w.id == "" || r.ID == w.id)
}

func (w *waiter) see(out *screen, r *releases.Rollout) (ended bool, err error) {
	switch {
	case r.Blocked != "" && !w.expects() && w.following == nil:
		return false, fmt.Errorf("the rollout of %s cannot start: %s", r.Blocked, r.Status)
	case r.Phase == rollout.Promoted || r.Phase == rollout.RolledBack:
		return true, nil
	}
	w.following, w.upstream = &r.Identity, []string{r.Upstream}
	w.note(out, headline(r), r.Status)
	return false, nil
}

func (w *waiter) noteAbsence(out *screen, views []releases.View) {
	absent, detail := "there is no rollout", "see `tidegate status` if an edit was refused"
	if w.candidate != "" {
		absent += " of " + w.candidate
	}
	if w.id != "" {
		absent += " with the id " + w.id
	}
	for _, v := range views {
		if r := v.Rollout; r != nil && r.Blocked != "" && (w.candidate == "" || r.Blocked == w.candidate) {
			detail = fmt.Sprintf("that of %s cannot start: %s", r.Blocked, r.Status)
		}
	}
	w.note(out, absent+" yet", detail)
}

func (w *waiter) note(out *screen, headline, detail string) {
	if w.standing = headline + "; " + detail; headline != w.said || time.Since(w.saidAt) > waitRepeat {
		w.said, w.saidAt = headline, time.Now()
		out.note("%s", w.standing)
	}
}
