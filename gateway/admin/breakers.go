package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/internal/units"
)

// Upstreams is each node's view of the upstreams and of the routes' breakers. Nodes learn and trip alone.
type Upstreams struct {
	Views map[string]status.Protection `json:"views" doc:"By node"`
	fleet.Coverage
}

// Force holds a breaker open or closed.
type Force struct {
	Breaker string `json:"breaker" doc:"UPSTREAM for those of all its releases, UPSTREAM/RELEASE or route:ROUTE"`
	gateway.ForceOrder
	For string `json:"for" doc:"How long it lasts, as in 10m"`
}

func (s *site) registerBreakers() {
	handle(s, operation("list-upstream-states", "GET /upstreams", auth.Viewer, "Each node's addresses, breakers and learned limits"),
		func(ctx context.Context, _ *struct{}) (Upstreams, error) {
			views, coverage := s.Questions.upstreams.Ask(ctx, struct{}{})
			return Upstreams{views, coverage}, nil
		})

	handle(s, operation("force-breaker", "POST /breakers/force", auth.Admin, "Hold a breaker open or closed on all nodes, for a time"),
		func(ctx context.Context, in *struct {
			ActParams
			Body Force
		}) (overlay.Item, error) {
			force, known := in.Body, s.Gateway.Breakers()
			var life units.Duration
			if err := life.UnmarshalText([]byte(force.For)); err != nil {
				return overlay.Item{}, invalid(fmt.Errorf("for %w", err))
			}
			if names := slices.Sorted(maps.Keys(known)); !known[force.Breaker] {
				const shown = 10
				return overlay.Item{}, newProblem(http.StatusNotFound, "", fmt.Sprintf("No breaker is named %q; an upstream or a route needs `breaker` to have one. Known breakers: %s",
					force.Breaker, cmp.Or(strings.Join(names[:min(len(names), shown)], ", "), "none")))
			}
			summary := fmt.Sprintf("forced the breaker %s %s, for %s", force.Breaker, force.State, strings.TrimSpace(force.For))
			return s.lay(ctx, in.ActParams, overlay.Item{Kind: gateway.ForceKind, Name: force.Breaker, Summary: summary}, force.ForceOrder, time.Duration(life))
		})

	handle(s, operation("end-force", "DELETE /breakers/force", auth.Admin, "Let a forced breaker go early"),
		func(ctx context.Context, in *struct {
			ActParams
			Breaker string `query:"breaker" required:"true" doc:"As it was forced"`
		}) (State, error) {
			return s.clear(ctx, in.ActParams, gateway.ForceKind, in.Breaker, "let go of the breaker "+in.Breaker)
		})
}
