package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/overlay"
)

// The kinds of operating state that move users between releases.
const (
	// RolloutKind is a rollout.State, under its own name.
	RolloutKind = "rollout"
	// WeightsKind is a WeightsOrder, under its upstream's name.
	WeightsKind = "weights"
)

// WeightsOrder stands in for an upstream's `weights` until those are edited.
type WeightsOrder struct {
	Shares map[string]float64 `json:"shares"`
	// Over is the shares that the settings gave.
	Over map[string]float64 `json:"over"`
}

// RolloutStates returns those among the items.
func RolloutStates(items overlay.Items) rollout.States {
	states := rollout.States{}
	for _, item := range items {
		var state rollout.State
		if item.Kind == RolloutKind && json.Unmarshal(item.Value, &state) == nil {
			states[item.Name] = state
		}
	}
	return states
}

// Canary is an upstream with several releases, and what steers it. It never changes.
type Canary struct {
	Upstream, Baseline string
	Releases           []string
	// Configured is the shares that the settings give, and Shares those in force.
	Configured, Shares map[string]float64
	// Order is nil unless an operator has set the weights.
	Order *WeightsOrder
	// Plan and Witness are nil unless the settings have a rollout.
	Plan    *rollout.Plan
	Witness *rollout.Witness
	// State is that of a promotion which the settings have yet to acknowledge, or else the plan's, or else nil.
	State *rollout.State
	// Checked is set if the upstream has health checks.
	Checked bool
	service *service
}

// Planned reports whether the state is the plan's own.
func (c *Canary) Planned() bool { return c.Plan != nil && c.State.Identity == c.Plan.Identity }

// Probe returns why a release has no healthy endpoint, or nil.
func (c *Canary) Probe(ctx context.Context, release string) error {
	if err := c.service.releases[release].pool.Probe(ctx); err != nil {
		return fmt.Errorf("%s has no healthy endpoint (%w)", release, err)
	}
	return nil
}

// Canaries returns them by upstream. The map must not be changed.
func (g *Gateway) Canaries() map[string]*Canary { return *g.canaries.Load() }

func (g *Gateway) laySteering(items overlay.Items) {
	g.committing.Lock()
	defer g.committing.Unlock()
	g.rollouts, g.weights = RolloutStates(items), map[string]*WeightsOrder{}
	for _, item := range items {
		order := new(WeightsOrder)
		if item.Kind == WeightsKind && json.Unmarshal(item.Value, order) == nil {
			g.weights[item.Name] = order
		}
	}
	g.steer(g.current.Load())
}

// steer puts the weights into force that follow from the settings and the operating state. It needs g.committing.
func (g *Gateway) steer(snap *snapshot) {
	canaries, steerings := map[string]*Canary{}, map[string]canary.Steering{}
	for name, s := range snap.services {
		if len(s.releases) > 1 {
			canaries[name], steerings[name] = g.steering(s)
		}
	}
	snap.lanes.Steer(steerings)
	g.canaries.Store(&canaries)
}

func (g *Gateway) steering(s *service) (c *Canary, steering canary.Steering) {
	c = &Canary{
		Upstream: s.name, Baseline: s.splitter.Baseline(), Releases: slices.Sorted(maps.Keys(s.releases)), Configured: s.settings.Canary.Shares(),
		Plan: s.rollout, Witness: s.witness, Checked: s.settings.Health != nil, service: s,
	}
	order := g.weights[s.name]
	if promotion, found := g.rollouts.Unacknowledged(s.name, c.Baseline, s.rollout); found && s.releases[promotion.Candidate] != nil {
		c.State, steering.Weights = &promotion, canary.Weights{promotion.Candidate: 1}
	} else if s.rollout != nil {
		c.State = new(g.rollouts.Of(s.rollout.Identity))
		s.witness.Follow(*c.State)
		steering = canary.SteeringOf(*c.State)
	} else if order != nil && maps.Equal(order.Over, c.Configured) && s.hasAll(order.Shares) {
		c.Order, steering.Weights = order, canary.WeightsOf(order.Shares)
	}
	if c.Shares = steering.Weights.Shares(); len(c.Shares) == 0 {
		c.Shares = c.Configured
	}
	return c, steering
}

func (s *service) hasAll(shares map[string]float64) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(shares)), func(name string) bool { return s.releases[name] == nil })
}

// Vet adds to a document's problems each edit that would undo a promotion without saying so. A node that has no choice,
// because it is starting or following its fleet, keeps the promoted release instead.
func (g *Gateway) Vet(doc *config.Document, plan *Plan) {
	g.committing.Lock()
	defer g.committing.Unlock()
	for name, s := range plan.snapshot.services {
		promotion, found := g.rollouts.Unacknowledged(name, s.splitter.Baseline(), s.rollout)
		serving := g.Canaries()[name]
		if !found || serving == nil || serving.State == nil || serving.State.Identity != promotion.Identity {
			continue
		}
		kept, at := s.releases[promotion.Candidate] != nil, doc.At.Key("upstreams").Key(name)
		unedited := serving.Baseline == s.splitter.Baseline() && maps.Equal(serving.Configured, s.settings.Canary.Shares()) && identityOf(serving.Plan) == identityOf(s.rollout)
		if kept && (unedited || s.rollout == nil && len(s.settings.Canary.Weights) == 0) {
			continue
		}
		if at.Key("canary").Key("baseline").Present() {
			at = at.Key("canary").Key("baseline")
		}
		at.KeyErrorf("%s was promoted and has all users, so this edit would move them off it; set `baseline: %s`, or first run `tidegate rollout abort %s` to return them to %s",
			check.Quote(promotion.Candidate), promotion.Candidate, name, check.Quote(promotion.Baseline))
	}
}

func identityOf(plan *rollout.Plan) (id rollout.Identity) {
	if plan != nil {
		id = plan.Identity
	}
	return id
}

// HasUpstream reports whether the settings have one of that name.
func (g *Gateway) HasUpstream(name string) bool { return g.current.Load().services[name] != nil }

// RolledBack reports whether the rollout of that name was.
func (g *Gateway) RolledBack(name string) bool {
	g.committing.Lock()
	defer g.committing.Unlock()
	return g.rollouts[name].Phase == rollout.RolledBack
}
