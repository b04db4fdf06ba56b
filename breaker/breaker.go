// Package breaker stops sending requests to a release or a route that is failing or slow.
package breaker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// State is closed, open or half_open.
type State string

// The states of a breaker.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half_open"
)

// Change is a move between states. The evidence is the window that opened a closed breaker.
type Change struct {
	From, To State
	Why      Why
	Evidence
	// Pause is how long it will be open.
	Pause time.Duration
}

// Force is an operator's order. The zero value is none.
type Force struct {
	State State
	Until time.Time
}

// Breaker guards one release or route. It reads the system clock, as gobreaker does.
type Breaker struct {
	name     string
	onChange func(Change)

	mu     sync.Mutex // guards the fields below, and every hold
	policy policy
	state  State
	since  time.Time
	window window
	// era counts changes of state. A result counts only in the era in which its request was admitted.
	era uint64
	// repeats counts the trips since the breaker last stayed closed, not counting the first.
	repeats int
	// probes has when each request that a half-open breaker is waiting for began. After open_for it stops waiting, so
	// one that hangs cannot keep the breaker refusing.
	probes map[*hold]time.Time
	passed int
	// force is the one of the orders that holds.
	orders []Force
	force  Force
}

// New returns a closed breaker. onChange must not block or call the breaker.
func New(name string, settings Settings, onChange func(Change)) *Breaker {
	p := settings.policy()
	return &Breaker{name: name, onChange: onChange, policy: p, state: Closed, window: newWindow(p.window), repeats: -1}
}

// Configure applies edited settings. It never closes the breaker. A new length of window starts an empty one.
func (b *Breaker) Configure(settings Settings) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.policy
	if b.policy = settings.policy(); b.policy.window != old.window {
		b.window = newWindow(b.policy.window)
	}
}

// Force holds the breaker open or closed by the first of the orders that has not ended, and lets it go once all have.
// One that is let go after being held open probes first.
func (b *Breaker) Force(orders ...Force) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.orders = orders
	b.catchUp(time.Now())
}

func (b *Breaker) move(change Change, now time.Time) {
	change.From, b.state, b.since, b.probes, b.passed = b.state, change.To, now, map[*hold]time.Time{}, 0
	if b.era++; change.To == Closed {
		b.window = newWindow(b.policy.window)
	} else if change.To == Open {
		change.Pause = b.reopensAt().Sub(now)
	}
	b.onChange(change)
}

func (b *Breaker) trip(why Why, evidence Evidence, now time.Time) {
	// Closed for longer than it was last open, and than a window, the trouble was over.
	if b.state == Closed && now.Sub(b.since) > b.policy.pause(b.repeats)+b.policy.window {
		b.repeats = -1
	}
	b.repeats++
	b.move(Change{To: Open, Why: why, Evidence: evidence}, now)
}

func (b *Breaker) reopensAt() time.Time {
	if b.force.State == Open {
		return b.force.Until
	}
	return b.since.Add(b.policy.pause(b.repeats))
}

// catchUp makes the changes that time alone brings.
func (b *Breaker) catchUp(now time.Time) {
	forced := b.force.State
	b.force = Force{}
	if i := slices.IndexFunc(b.orders, func(f Force) bool { return now.Before(f.Until) }); i >= 0 {
		b.force = b.orders[i]
	}
	switch {
	case b.force.State != "":
		if b.force.State != forced {
			b.move(Change{To: b.force.State, Why: Forced}, now)
		}
	case forced == Open:
		b.repeats = -1
		b.move(Change{To: HalfOpen, Why: ForceEnded}, now)
	case forced == Closed:
		b.repeats = -1
		b.move(Change{To: Closed, Why: ForceEnded}, now)
	case b.state == Open && !now.Before(b.reopensAt()):
		b.move(Change{To: HalfOpen, Why: PauseOver}, now)
	case b.state == HalfOpen:
		maps.DeleteFunc(b.probes, func(_ *hold, began time.Time) bool { return now.Sub(began) > b.policy.openFor })
	}
}

// State returns the breaker's state, and whether an operator has forced it.
func (b *Breaker) State() (state State, forced bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp(time.Now())
	return b.state, b.force.State != ""
}

// Admit refuses while the breaker is open, and lets its probes through while it is half-open.
func (b *Breaker) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if refusal := b.refusal(req, now); refusal != nil {
		return nil, refusal
	}
	if req.Note(b.verdict(record.Passed)); req.Trial != nil || b.force.State == Closed {
		return nil, nil
	}
	h := &hold{breaker: b, era: b.era, probe: b.state == HalfOpen}
	if h.probe {
		b.probes[h] = now
	}
	return h, nil
}

func (b *Breaker) verdict(outcome record.Outcome) record.Verdict {
	v := record.Verdict{Gate: record.Breaker, Rule: b.name, Outcome: outcome, Overridden: b.force.State != ""}
	if b.state == HalfOpen {
		v.Cause = "half open"
	}
	return v
}

func (b *Breaker) refusal(req *gate.Request, now time.Time) *gate.Refusal {
	wait := time.Second
	switch b.catchUp(now); {
	case b.state == Open:
		wait = b.reopensAt().Sub(now)
	case b.state == Closed || len(b.probes) < max(1, b.policy.probes-b.passed):
		return nil
	}
	verdict := b.verdict(record.Refused)
	verdict.RetryAfter = record.Millis(wait)
	req.Note(verdict)
	return &gate.Refusal{Reason: record.BreakerOpen, Rule: b.name, RetryAfter: wait}
}

// Lookout returns a gate that refuses when the breaker would, and holds nothing. It goes ahead of the
// shedder, so that no request queues only to find the breaker open, and a probe is still taken last.
func (b *Breaker) Lookout() gate.Gate { return lookout{b} }

type lookout struct{ *Breaker }

func (l lookout) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return nil, l.refusal(req, time.Now())
}
