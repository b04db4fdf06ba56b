package releases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/telemetry/events"
)

// Fault is why an order was refused, in the terms that a caller acts on.
type Fault int

// The faults.
const (
	// Missing means that there is no such upstream or rollout.
	Missing Fault = iota + 1
	// Invalid is a mistake in the order.
	Invalid
	// Conflict means that it cannot be done as things stand.
	Conflict
	// Unsafe means that only force would do it.
	Unsafe
)

// Refusal is an error with its fault. Other errors are those of the store.
type Refusal struct {
	Fault Fault
	Cause error
}

func (r Refusal) Error() string { return r.Cause.Error() }

func refuse(fault Fault, format string, values ...any) error {
	return Refusal{fault, fmt.Errorf(format, values...)}
}

// Order is what every operator's action has.
type Order struct {
	Upstream, Author, Note string
	// Force gives users to a release that looks unfit for them.
	Force bool
}

func (p *Pilot) canary(upstream string) (*gateway.Canary, error) {
	if c := p.Gateway.Canaries()[upstream]; c != nil {
		return c, nil
	}
	if p.Gateway.HasUpstream(upstream) {
		return nil, refuse(Missing, "%s has only one release", upstream)
	}
	return nil, refuse(Missing, "no upstream is named %s", check.Quote(upstream))
}

func (o Order) requireHealthy(ctx context.Context, c *gateway.Canary, release string) error {
	if o.Force {
		return nil
	}
	if err := c.Probe(ctx, release); err != nil {
		return refuse(Unsafe, "%w; use force to give it users all the same", err)
	}
	return nil
}

// Act starts, pauses, promotes or aborts an upstream's rollout. To ask for what the fleet is known to have already is no
// error. Nor is an abort that has reached only this node so far, which the rollout's view tells.
func (p *Pilot) Act(ctx context.Context, o Order, action rollout.Action) error {
	c, err := p.withRollout(o.Upstream)
	// An abort that has users to take back here does not wait for NATS.
	var unknown error
	if action != rollout.Abort || err == nil && c.State.Phase == rollout.RolledBack {
		unknown = p.Overlay.CatchUp(ctx)
		c, err = p.withRollout(o.Upstream)
	}
	if err != nil {
		return err
	}
	state, decision := *c.State, rollout.Decision{Action: action, By: o.Author}
	if action != rollout.Abort && c.Plan != nil && !c.Planned() {
		return refuse(Conflict, "%s", blockage(c))
	}
	if action == rollout.Abort && unknown != nil {
		// Another node may have started it again, so the abort is made anew, to stand against any start until now.
		state.Phase, state.Since = rollout.Waiting, time.Time{}
	}
	next, err := state.After(decision, c.Plan, nil)
	if errors.Is(err, rollout.ErrDone) {
		return unknown
	} else if err != nil {
		return Refusal{Conflict, err}
	}
	if err := o.vet(ctx, c, next); err != nil {
		return err
	}
	if action != rollout.Abort {
		if err = p.decide(ctx, c, decision, o.Note, p.evidence(c)); errors.Is(err, errOvertaken) {
			return Refusal{Conflict, err}
		}
		return err
	}
	err = p.withdraw(state, decision, o.Note, cmp.Or(p.evidence(c), state.Evidence))
	_ = p.Overlay.Deliver(ctx) // it is tried again until it succeeds
	return err
}

func (p *Pilot) withRollout(upstream string) (*gateway.Canary, error) {
	c, err := p.canary(upstream)
	if err == nil && c.State == nil {
		return nil, refuse(Missing, "%s has no rollout; add `rollout` under its `canary`", upstream)
	}
	return c, err
}

func (o Order) vet(ctx context.Context, c *gateway.Canary, next rollout.State) error {
	switch {
	case c.State.Phase == rollout.RolledBack && next.Phase == rollout.Promoted && !o.Force:
		return refuse(Unsafe, "%s was rolled back; start it again, or use force to give it all users at once", next.Candidate)
	case next.Share > c.State.Share:
		return o.requireHealthy(ctx, c, next.Candidate)
	case c.State.Phase == rollout.Promoted:
		// It has had no users since, and may have been shut down.
		return o.requireHealthy(ctx, c, c.Baseline)
	}
	return nil
}

// MayClear refuses to have a rollout's state cleared while it steers an upstream. The rollout would start afresh, which
// takes users off a promoted release or gives them to one that was rolled back.
func (p *Pilot) MayClear(kind, name string) error {
	for _, c := range p.Gateway.Canaries() {
		if kind == gateway.RolloutKind && c.State != nil && c.State.Name() == name {
			return refuse(Conflict, "this rollout steers %s; start, promote or abort it, or take it out of the settings", c.Upstream)
		}
	}
	return nil
}

// SetWeights stands in for an upstream's weights on all nodes.
func (p *Pilot) SetWeights(ctx context.Context, o Order, weights canary.Weights) error {
	c, err := p.canary(o.Upstream)
	if err != nil {
		return err
	}
	if err := checkWeights(c, weights); err != nil {
		return err
	}
	shares := weights.Shares()
	if err := o.vetShares(ctx, c, shares); err != nil {
		return err
	}
	value, _ := json.Marshal(gateway.WeightsOrder{Shares: shares, Over: c.Configured}) // they have been checked
	item := overlay.Item{
		Kind: gateway.WeightsKind, Name: c.Upstream, Author: o.Author, Since: p.Gateway.Now().UTC(), Value: value,
		Summary: fmt.Sprintf("set the weights of %s to %s", c.Upstream, describe(shares)),
	}
	return p.change(ctx, o, item.Summary, func(items overlay.Items) overlay.Items { return items.With(item) })
}

func checkWeights(c *gateway.Canary, weights canary.Weights) error {
	switch {
	case c.Plan != nil:
		return refuse(Conflict, "a rollout moves the weights of %s; pause, promote or abort that", c.Upstream)
	case c.State != nil:
		return refuse(Conflict, "%s", blockage(c))
	}
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if !slices.Contains(c.Releases, name) {
			return refuse(Invalid, "%s has no release named %s; it has %s", c.Upstream, check.Quote(name), strings.Join(c.Releases, ", "))
		}
		if w := weights[name]; !(w >= 0 && w < canary.MaxWeight) {
			return refuse(Invalid, "the weight of %s must be from 0 to under %d", name, canary.MaxWeight)
		}
	}
	if _, listed := weights[c.Baseline]; !listed {
		return refuse(Invalid, "the baseline %s has no weight; weights are relative, so give it one, even 0", c.Baseline)
	}
	if len(weights.Shares()) == 0 {
		return refuse(Invalid, "every weight is 0, so no release would serve")
	}
	return nil
}

// vetShares spares a baseline that is in service, so that nothing stands in the way of taking a release's users back.
func (o Order) vetShares(ctx context.Context, c *gateway.Canary, shares map[string]float64) error {
	for _, name := range c.Releases {
		if shares[name] > c.Shares[name]+1e-9 && (name != c.Baseline || c.Shares[name] == 0) {
			if err := o.requireHealthy(ctx, c, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// ResetWeights returns an upstream to the weights of its settings.
func (p *Pilot) ResetWeights(ctx context.Context, o Order) error {
	unknown := p.Overlay.CatchUp(ctx)
	c, err := p.canary(o.Upstream)
	if err != nil || c.Order == nil {
		return cmp.Or(err, unknown)
	}
	if err := o.vetShares(ctx, c, c.Configured); err != nil {
		return err
	}
	summary := fmt.Sprintf("reset the weights of %s to %s", c.Upstream, describe(c.Configured))
	return p.change(ctx, o, summary, func(items overlay.Items) overlay.Items { return items.Without(gateway.WeightsKind, c.Upstream) })
}

func (p *Pilot) change(ctx context.Context, o Order, summary string, change func(overlay.Items) overlay.Items) error {
	act := journal.Act{Author: o.Author, Summary: summary, Note: o.Note}
	err := p.Overlay.Change(ctx, act, func(items overlay.Items) (overlay.Items, error) { return change(items), nil })
	if err == nil {
		p.Gateway.Reporter.Announce(events.OperatorActed{Author: o.Author, Summary: summary})
	}
	return err
}

func describe(shares map[string]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		parts = append(parts, name+" "+rollout.Percent(shares[name]))
	}
	return strings.Join(parts, ", ")
}
