// Package releases moves users between releases: by operators' orders, and by itself as a rollout's evidence allows.
//
// Every node gathers the whole fleet's evidence, so any can take over. The oldest one that has a rollout decides it, and
// each decision is a compare-and-set on the operating state, so two that both think so cannot both act.
package releases

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/overlay"
)

const (
	lookEvery = 250 * time.Millisecond
	// retryAfter spaces the tries at what could not be done.
	retryAfter = time.Second
)

// Options is what a Pilot works with.
type Options struct {
	Gateway *gateway.Gateway
	Overlay *overlay.Overlay
	Link    *broker.Link
	// StartedAt is when the node did.
	StartedAt time.Time
}

// Pilot is a node's part in steering releases.
type Pilot struct {
	Options
	peers *peers
	// unused has when each item was first found to steer nothing on any node. Only Run touches it.
	unused map[leftover]time.Time
	chores sync.WaitGroup

	mu sync.Mutex // guards errands
	// errands are by rollout, or empty for tidying.
	errands map[string]errand
}

// errand is work that waits for NATS or an upstream, and so must not hold up a rollback.
type errand struct {
	// ended is zero while it runs.
	ended time.Time
	err   error
}

// New returns a pilot that hears the other nodes, and does nothing until Run.
func New(options Options) (*Pilot, error) {
	p := &Pilot{Options: options, unused: map[leftover]time.Time{}, errands: map[string]errand{}}
	var err error
	p.peers, err = newPeers(options)
	return p, err
}

// Run shares evidence and makes decisions until ctx is done.
func (p *Pilot) Run(ctx context.Context) {
	defer p.chores.Wait()
	defer p.peers.leave()
	for tick := time.Tick(lookEvery); ; {
		canaries := p.Gateway.Canaries()
		p.peers.tell(canaries)
		for _, c := range canaries {
			if c.Planned() {
				p.look(ctx, c)
			}
		}
		p.tidy(ctx)
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (p *Pilot) look(ctx context.Context, c *gateway.Canary) {
	state, now := *c.State, p.Gateway.Now()
	if state.Phase == rollout.Waiting && !c.Plan.Manual {
		p.send(state.Name(), func() error { return p.startByItself(ctx, c) })
	}
	evidence := c.Witness.Evidence(c.Plan, state, now)
	if evidence == nil || p.peers.decider(state.Name()) != p.Link.Node {
		return
	}
	verdict := c.Plan.Judge(state, evidence, now)
	decision := rollout.Decision{Action: verdict.Action, By: rollout.Itself, Why: verdict.Why}
	switch {
	case verdict.Action == rollout.RollBack:
		_ = p.withdraw(state, decision, "", evidence) // it fails only for what has been rolled back already
	case verdict.Action != "" && p.peers.heardAll():
		p.send(state.Name(), func() error { return p.decide(ctx, c, decision, "", evidence) })
	}
}

// startByItself waits for the candidate only if the settings say what healthy means. Otherwise one that cannot be
// reached is rolled back, while the baseline serves its users.
func (p *Pilot) startByItself(ctx context.Context, c *gateway.Canary) error {
	if c.Checked {
		if err := c.Probe(ctx, c.Plan.Candidate); err != nil {
			return err
		}
	}
	return p.decide(ctx, c, rollout.Decision{Action: rollout.Start, By: rollout.Itself, Why: "it is in the settings"}, "", nil)
}

// send runs an errand unless the last of that name is still running, or has only just failed.
func (p *Pilot) send(name string, work func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.Gateway.Now()
	maps.DeleteFunc(p.errands, func(_ string, e errand) bool { return !e.ended.IsZero() && now.Sub(e.ended) > 3*retryAfter })
	last, found := p.errands[name]
	if found && (last.ended.IsZero() || last.err != nil && now.Sub(last.ended) < retryAfter) {
		return
	}
	p.errands[name] = errand{err: last.err}
	p.chores.Go(func() {
		err := work()
		if errors.Is(err, errOvertaken) {
			err = nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.errands[name] = errand{p.Gateway.Now(), err}
	})
}

// obstacle returns why a rollout's last errand failed, if it did so lately.
func (p *Pilot) obstacle(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.errands[name]; e.ended.IsZero() || p.Gateway.Now().Sub(e.ended) < 3*retryAfter {
		return e.err
	}
	return nil
}

var errOvertaken = errors.New("the rollout has moved on meanwhile; look at it again")

// decide stores a decision, if the rollout still is as the canary has it.
func (p *Pilot) decide(ctx context.Context, c *gateway.Canary, d rollout.Decision, note string, evidence *rollout.Evidence) error {
	d.Time = p.Gateway.Now().UTC()
	next, err := c.State.After(d, c.Plan, evidence)
	if err != nil {
		return err
	}
	item := itemOf(next)
	err = p.Overlay.Change(ctx, journal.Act{Author: d.By, Summary: item.Summary, Note: note}, func(items overlay.Items) (overlay.Items, error) {
		states := gateway.RolloutStates(items)
		promotion, blocked := states.Unacknowledged(c.Upstream, c.Baseline, c.Plan)
		if !states.Of(next.Identity).Last().Time.Equal(c.State.Last().Time) || blocked && slices.Contains(c.Releases, promotion.Candidate) {
			return nil, errOvertaken
		}
		return withoutOutdated(items, states, next).With(item), nil
	})
	if err == nil {
		p.announce(next, evidence)
	}
	return err
}

// withdraw takes the candidate's users away on this node before it turns to NATS.
func (p *Pilot) withdraw(state rollout.State, d rollout.Decision, note string, evidence *rollout.Evidence) error {
	d.Time = p.Gateway.Now().UTC()
	next, err := state.After(d, nil, evidence)
	if err == nil {
		item := itemOf(next)
		p.Overlay.Urge(journal.Act{Author: d.By, Summary: item.Summary, Note: note}, item)
		p.announce(next, evidence)
	}
	return err
}

func itemOf(state rollout.State) overlay.Item {
	value, _ := json.Marshal(state) // its figures are all finite
	last := state.Last()
	return overlay.Item{Kind: gateway.RolloutKind, Name: state.Name(), Summary: state.Summary(), Author: last.By, Since: last.Time, Value: value}
}

// Supersedes is the overlay's function of that name.
func Supersedes(stored, urged overlay.Item) bool {
	name := urged.Name
	return gateway.RolloutStates(overlay.Items{stored})[name].Supersedes(gateway.RolloutStates(overlay.Items{urged})[name])
}

// Decided is the event of a decision. Its time is left to the event and the log's line, which have their own.
type Decided struct {
	rollout.Identity
	Action   rollout.Action    `json:"action"`
	Share    float64           `json:"share"`
	By       string            `json:"by"`
	Why      string            `json:"why"`
	Phase    rollout.Phase     `json:"phase"`
	Evidence *rollout.Evidence `json:"evidence,omitempty"`
}

// Kind implements events.Change.
func (Decided) Kind() string { return "rollout.changed" }

// Trouble implements events.Change.
func (d Decided) Trouble() bool { return d.Action == rollout.RollBack }

func (p *Pilot) announce(state rollout.State, evidence *rollout.Evidence) {
	last := state.Last()
	p.Gateway.Reporter.Announce(Decided{state.Identity, last.Action, last.Share, last.By, last.Why, state.Phase, evidence})
}
