package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway/releases"
	"github.com/tidegate/tidegate/internal/auth"
)

// UpstreamParams names an upstream.
type UpstreamParams struct {
	Upstream string `path:"upstream"`
}

// SteerParams is what every action on an upstream's releases takes.
type SteerParams struct {
	UpstreamParams
	ActParams
	Force bool `query:"force" doc:"Do it though the reply without it was needs_force, as for a release with no healthy endpoint"`
}

// Weights stands in for an upstream's own.
type Weights struct {
	Weights map[string]float64 `json:"weights" doc:"Relative, by release. One that is left out has 0; the baseline must be listed"`
}

func (s *site) registerReleases() {
	handle(s, operation("list-releases", "GET /releases", auth.Viewer, "The shares and rollouts of each upstream that has several releases"),
		func(context.Context, *struct{}) ([]releases.View, error) { return s.Pilot.Views(), nil })

	handle(s, operation("get-releases", "GET /releases/{upstream}", auth.Viewer, "One upstream's shares, and its rollout with the evidence"),
		func(_ context.Context, in *UpstreamParams) (releases.View, error) {
			view, err := s.Pilot.View(in.Upstream)
			return view, asSteeringProblem(err)
		})

	handle(s, operation("set-weights", "PUT /releases/{upstream}/weights", auth.Admin, "Set the weights on all nodes, until they are reset or those of the settings are edited"),
		func(ctx context.Context, in *struct {
			SteerParams
			Body Weights
		}) (releases.View, error) {
			weights := canary.WeightsOf(in.Body.Weights)
			return s.steer(ctx, in.SteerParams, func(o releases.Order) error { return s.Pilot.SetWeights(ctx, o, weights) })
		})

	handle(s, operation("reset-weights", "DELETE /releases/{upstream}/weights", auth.Admin, "Return to the weights of the settings"),
		func(ctx context.Context, in *SteerParams) (releases.View, error) {
			return s.steer(ctx, *in, func(o releases.Order) error { return s.Pilot.ResetWeights(ctx, o) })
		})

	for action, summary := range map[rollout.Action]string{
		rollout.Start:   "Start a rollout, let a paused one go on, or try one again that was rolled back",
		rollout.Pause:   "Keep a rollout at its step. Harm still rolls it back",
		rollout.Promote: "Give the candidate all users, whatever the evidence",
		rollout.Abort:   "Return all users to the baseline. It takes effect on this node even while NATS is down",
	} {
		handle(s, operation(string(action)+"-rollout", "POST /releases/{upstream}/rollout/"+string(action), auth.Admin, summary),
			func(ctx context.Context, in *SteerParams) (releases.View, error) {
				return s.steer(ctx, *in, func(o releases.Order) error { return s.Pilot.Act(ctx, o, action) })
			})
	}
}

func (s *site) steer(ctx context.Context, p SteerParams, act func(releases.Order) error) (view releases.View, err error) {
	if err = act(releases.Order{Upstream: p.Upstream, Author: sessionOf(ctx).Name, Note: p.Note, Force: p.Force}); err == nil {
		view, err = s.Pilot.View(p.Upstream)
	}
	return view, asSteeringProblem(err)
}

func asSteeringProblem(err error) error {
	switch refusal, _ := errors.AsType[releases.Refusal](err); refusal.Fault {
	case releases.Missing:
		return newProblem(http.StatusNotFound, "", err.Error())
	case releases.Invalid:
		return invalid(err)
	case releases.Conflict:
		return newProblem(http.StatusConflict, "", err.Error())
	case releases.Unsafe:
		return newProblem(http.StatusConflict, "needs_force", err.Error())
	}
	return err
}
