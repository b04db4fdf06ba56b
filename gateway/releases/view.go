package releases

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway"
)

// View is how an upstream's users are split between its releases.
type View struct {
	Upstream string   `json:"upstream"`
	Baseline string   `json:"baseline"`
	By       string   `json:"by" enum:"settings,operator,rollout" doc:"Where the shares in force come from"`
	Releases []Share  `json:"releases"`
	Rollout  *Rollout `json:"rollout,omitempty"`
}

// Share is one release's part of the users, from 0 to 1.
type Share struct {
	Name       string  `json:"name"`
	Share      float64 `json:"share"`
	Configured float64 `json:"configured" doc:"What the settings alone would give it"`
}

// Rollout is one as it stands.
type Rollout struct {
	rollout.State
	Steps       []float64 `json:"steps" doc:"The candidate's shares, from 0 to 1"`
	HoldSeconds float64   `json:"hold_seconds"`
	Status      string    `json:"status" doc:"In plain words: what it waits for, or why it ended"`
	WaitSeconds int64     `json:"wait_seconds,omitempty" doc:"About how long until the next step, if that can be said"`
	Decider     string    `json:"decider,omitempty" doc:"The node that decides while it runs"`
	Frozen      bool      `json:"frozen,omitempty" doc:"NATS cannot be used, so it does not advance"`
	LocalOnly   bool      `json:"local_only,omitempty" doc:"Its rollback is in effect on this node, and reaches the others when NATS can be used"`
	// Blocked is the candidate of the settings' own rollout.
	Blocked string `json:"blocked,omitempty" doc:"The candidate of another rollout in the settings, which waits until the baseline names this one"`
}

// Views returns those of all upstreams that have several releases, in order.
func (p *Pilot) Views() []View {
	views, canaries := []View{}, p.Gateway.Canaries()
	for _, name := range slices.Sorted(maps.Keys(canaries)) {
		views = append(views, p.view(canaries[name]))
	}
	return views
}

// View returns one upstream's.
func (p *Pilot) View(upstream string) (View, error) {
	c, err := p.canary(upstream)
	if err != nil {
		return View{}, err
	}
	return p.view(c), nil
}

func (p *Pilot) view(c *gateway.Canary) View {
	v := View{Upstream: c.Upstream, Baseline: c.Baseline, By: "settings"}
	for _, name := range c.Releases {
		v.Releases = append(v.Releases, Share{name, c.Shares[name], c.Configured[name]})
	}
	if c.Order != nil {
		v.By = "operator"
	}
	if c.State != nil {
		v.By, v.Rollout = "rollout", p.rollout(c)
	}
	return v
}

// evidence returns nil unless the rollout is running or paused.
func (p *Pilot) evidence(c *gateway.Canary) *rollout.Evidence {
	if !c.Planned() {
		return nil
	}
	return c.Witness.Evidence(c.Plan, *c.State, p.Gateway.Now())
}

func (p *Pilot) rollout(c *gateway.Canary) *Rollout {
	r := &Rollout{State: *c.State, Steps: []float64{}, LocalOnly: p.Overlay.Urged(gateway.RolloutKind, c.State.Name())}
	if c.Planned() {
		r.Steps, r.HoldSeconds = c.Plan.Steps, c.Plan.Hold.Seconds()
	} else if c.Plan != nil {
		r.Blocked = c.Plan.Candidate
	}
	last, obstacle := r.Last(), p.obstacle(r.Name())
	switch r.Phase {
	case rollout.Promoted:
		r.Status = cmp.Or(last.Why, "by "+last.By) + "; " + blockage(c)
	case rollout.RolledBack:
		r.Status = cmp.Or(last.Why, "aborted by "+last.By)
	case rollout.Waiting:
		if r.Status = "it is starting"; c.Plan.Manual {
			r.Status = "it starts with `tidegate rollout start`"
		} else if obstacle != nil {
			r.Status = "it cannot start yet: " + obstacle.Error()
		}
	default:
		p.judge(c, r, cmp.Or(p.Overlay.Problem(), obstacle))
	}
	return r
}

func (p *Pilot) judge(c *gateway.Canary, r *Rollout, obstacle error) {
	r.Status, r.Decider = "it is changing step", p.peers.decider(r.Name())
	if r.Evidence = p.evidence(c); r.Evidence != nil {
		verdict := c.Plan.Judge(r.State, r.Evidence, p.Gateway.Now())
		r.Status, r.WaitSeconds = verdict.Why, int64(math.Ceil(verdict.Wait.Seconds()))
	}
	if p.StartedAt.After(r.Since) {
		if r.Status += "; this node has the evidence only since it started"; r.Decider != p.Link.Node && r.Decider != "" {
			r.Status, r.WaitSeconds = r.Status+", and the older "+r.Decider+" decides", 0
		}
	}
	if r.Frozen = obstacle != nil; r.Frozen {
		r.Status, r.WaitSeconds = fmt.Sprintf("it is frozen, since %v; harm still rolls it back on this node", obstacle), 0
	}
}

// blockage is for an upstream whose state is a promotion.
func blockage(c *gateway.Canary) string {
	return fmt.Sprintf("%[1]s has all users, and nothing else can move them until the settings have `baseline: %[1]s`", c.State.Candidate)
}
