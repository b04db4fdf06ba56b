package protect

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	rule = "protect"
	// fewRequests are let in however short memory is. If it is not requests that hold it, refusing them all would
	// be an outage that never ends.
	fewRequests = 32
)

// Admit implements gate.Gate. It never waits, and notes a verdict only when it refuses.
func (p *Protector) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	orders := p.orders.Load()
	if orders.off {
		return nil, nil
	}
	i, trial := req.Record.Priority-record.Low, req.Trial != nil
	o := &orders.byPriority[i]
	hit := p.boundHit(o, &p.rations[i], trial)
	if !trial {
		p.offered[i].Add(1)
		if hit == nil && p.enter(o.inFlight) {
			return place{&p.inFlight}, nil
		}
		if hit == nil {
			hit = o.inFlight
		}
		p.refused[hit.why.index()].Add(1)
	}
	if hit == nil {
		return nil, nil
	}
	req.Note(hit.verdict())
	return nil, &gate.Refusal{Reason: record.Overloaded, Rule: rule, RetryAfter: time.Second}
}

// boundHit returns the first bound that a request is past, or nil.
func (p *Protector) boundHit(o *order, ration *pacer, trial bool) *bound {
	switch {
	case o.memory != nil && p.inFlight.Load() >= fewRequests:
		return o.memory
	case o.inFlight != nil && p.inFlight.Load() >= o.inFlight.limit:
		return o.inFlight
	case o.cpu != nil && !ration.take(o.cpu.pace, p.sinceEpoch(), trial):
		return &o.cpu.bound
	case o.rate != nil && !p.inbound.take(o.rate.pace, p.sinceEpoch(), trial):
		return &o.rate.bound
	}
	return nil
}

// enter takes a place, unless other requests have just taken the last.
func (p *Protector) enter(most *bound) bool {
	if most == nil {
		p.inFlight.Add(1)
		return true
	}
	for taken := p.inFlight.Load(); taken < most.limit; taken = p.inFlight.Load() {
		if p.inFlight.CompareAndSwap(taken, taken+1) {
			return true
		}
	}
	return false
}

// place is a request's hold. It is one pointer, so granting it allocates nothing.
type place struct{ inFlight *atomic.Int64 }

func (place) Headers(gate.Result) {}
func (p place) Done(gate.Result)  { p.inFlight.Add(-1) }
