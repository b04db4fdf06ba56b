package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/telemetry/events"
)

// State is the operating state.
type State struct {
	Action uint64         `json:"action" doc:"The number of the last action that it includes"`
	Items  []overlay.Item `json:"items"`
}

// ActParams is what every operator's action takes.
type ActParams struct {
	Note string `query:"note" maxLength:"500" doc:"Kept in the history"`
}

func (s *site) registerOverlay() {
	handle(s, operation("get-state", "GET /state", auth.Viewer, "The operating state: what operators have laid over the settings"),
		func(context.Context, *struct{}) (State, error) { return s.state(), nil })

	handle(s, operation("clear-state", "DELETE /state/{kind}/{name}", auth.Admin, "End one piece of operating state"),
		func(ctx context.Context, in *struct {
			ActParams
			Kind string `path:"kind"`
			Name string `path:"name"`
		}) (State, error) {
			if err := s.Pilot.MayClear(in.Kind, in.Name); err != nil {
				return State{}, asSteeringProblem(err)
			}
			return s.clear(ctx, in.ActParams, in.Kind, in.Name, "cleared "+in.Kind+" "+in.Name)
		})
}

func (s *site) clear(ctx context.Context, p ActParams, kind, name, summary string) (State, error) {
	return s.act(ctx, p, summary, func(items overlay.Items) (overlay.Items, error) {
		if rest := items.Without(kind, name); len(rest) < len(items) {
			return rest, nil
		}
		return nil, newProblem(http.StatusNotFound, "", "No such "+kind+" is in effect.")
	})
}

func (s *site) state() State { return State{Action: s.Overlay.Number(), Items: s.Overlay.Items()} }

// act makes an operator's action, which goes in the audit trail.
func (s *site) act(ctx context.Context, p ActParams, summary string, change func(overlay.Items) (overlay.Items, error)) (State, error) {
	author := sessionOf(ctx).Name
	err := s.Overlay.Change(ctx, journal.Act{Author: author, Summary: summary, Note: p.Note}, change)
	if errors.Is(err, overlay.ErrFull) {
		return State{}, newProblem(http.StatusConflict, "", err.Error())
	}
	if err == nil {
		s.Reporter.Announce(events.OperatorActed{Author: author, Summary: summary})
	}
	return s.state(), err
}
