// Package protect keeps the gateway itself from drowning. It refuses requests, lowest priority first, when the
// process is out of CPU or memory, or past a stated number in flight or rate.
//
// A [Protector] is told the process's [Load] a few times a second. From that, a pure function decides what the
// gate is to let in until the next reading.
package protect

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// Status is how the node stands, as of its last reading.
type Status struct {
	Load
	Why Why
	// Queued is the requests that wait for the CPU.
	Queued float64
	// Rate is the requests that arrive each second, and Allowance those that the CPU is given, or 0 for all.
	Rate, Allowance float64
}

// Protector is the gate. One serves a node for all its life.
type Protector struct {
	now      func() time.Time
	epoch    time.Time
	onChange func(Status)

	orders   atomic.Pointer[orders]
	inFlight atomic.Int64
	// offered and refused count since the last reading.
	offered [priorities]atomic.Int64
	refused [len(reasons)]atomic.Int64
	// inbound keeps to `rate`, and rations to each priority's share of the CPU.
	inbound pacer
	rations [priorities]pacer

	mu       sync.Mutex // guards the fields below
	settings Settings
	// ranks is, for each priority, how many higher ones are in use.
	ranks  [priorities]int64
	state  state
	last   reading
	readAt time.Time
}

// New returns a protector with the default settings. onChange is told when it starts or stops acting, or acts for
// another reason, and must not block.
func New(now func() time.Time, onChange func(Status)) *Protector {
	p := &Protector{now: now, epoch: now(), readAt: now(), onChange: onChange}
	p.issue()
	return p
}

// Configure applies settings from the next request. Room is kept only for the priorities that are in use, so where
// all routes are alike they get the whole of each bound.
func (p *Protector) Configure(settings Settings, inUse map[record.Priority]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if settings.Rate != p.settings.Rate {
		p.inbound.reset()
	}
	p.settings = settings
	var above int64
	for priority := record.Critical; priority >= record.Low; priority-- {
		if p.ranks[priority-record.Low] = above; inUse[priority] {
			above++
		}
	}
	p.issue()
}

// Observe takes the load since the last call, and decides what to let in.
func (p *Protector) Observe(load Load) {
	if status, changed := p.step(load); changed {
		p.onChange(status)
	}
}

func (p *Protector) step(load Load) (_ Status, changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	r := reading{Load: load, elapsed: max(now.Sub(p.readAt), time.Millisecond)}
	for i := range r.offered {
		r.offered[i] = float64(p.offered[i].Swap(0)) / r.elapsed.Seconds()
	}
	for i := range r.refused {
		r.refused[i] = float64(p.refused[i].Swap(0)) / r.elapsed.Seconds()
	}
	before := p.state.why
	p.state, p.last, p.readAt = decide(p.settings, p.state, r), r, now
	p.issue()
	return p.status(), p.state.why != before
}

// Status returns how the node stands.
func (p *Protector) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status()
}

func (p *Protector) status() Status {
	return Status{Load: p.last.Load, Why: p.state.why, Queued: p.last.queued(), Rate: p.last.arriving(), Allowance: p.state.allowance}
}

func (p *Protector) issue() {
	next := newOrders(p.settings, p.ranks, p.state, p.last)
	for i, o := range next.byPriority {
		if o.cpu != nil {
			p.rations[i].forgive(o.cpu.pace, p.sinceEpoch())
		}
	}
	p.orders.Store(next)
}

func (p *Protector) sinceEpoch() time.Duration { return p.now().Sub(p.epoch) }
