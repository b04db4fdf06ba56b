package upstream

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxTries allows one retry of a request that could not connect. Names get more, since half of a name's
	// addresses may be of a family that this machine cannot reach.
	maxTries, maxTriesWithNames = 2, 4
)

// Pool lets a release's addresses take turns.
type Pool struct {
	turns *atomic.Uint64
	fixed []Target
	names []*name
}

// NewPool returns the pool of a list of endpoints. It takes over the turn, and what is known of each name,
// from the previous pool, which may be nil.
func NewPool(endpoints []Endpoint, dns DNS, now func() time.Time, previous *Pool) *Pool {
	if previous == nil {
		previous = &Pool{turns: new(atomic.Uint64)}
	}
	known := map[Endpoint]*name{}
	for _, n := range previous.names {
		known[n.endpoint] = n
	}
	p := &Pool{turns: previous.turns}
	for _, e := range endpoints {
		switch n := known[e]; {
		case !e.named():
			p.fixed = append(p.fixed, Target{Endpoint: e, Dial: e.Address})
		case n != nil && n.dns.equal(dns):
			p.names = append(p.names, n)
		default:
			p.names = append(p.names, &name{endpoint: e, dns: dns, resolver: dns.resolver(), now: now})
		}
	}
	return p
}

// Turn is one request's place among the addresses of the moment.
type Turn struct {
	targets []Target
	first   uint64
	// Tries is how many attempts the request may make to connect. It is 0 if there is no address.
	Tries int
}

// Next returns the next request's turn. It may wait for a name to be looked up, until ctx is done.
func (p *Pool) Next(ctx context.Context) Turn {
	targets, tries := slices.Clip(p.fixed), maxTries
	for _, n := range p.names {
		if tries = maxTriesWithNames; len(targets) == 0 {
			targets = slices.Clip(n.targets(ctx))
		} else {
			targets = append(targets, n.targets(ctx)...)
		}
	}
	return Turn{targets: targets, first: p.turns.Add(1) - 1, Tries: min(tries, len(targets))}
}

// Pick returns the address for an attempt, counted from 0. A retry moves on from the request's own turn and
// does not take another, or a dead endpoint would be first in line for every request.
func (t Turn) Pick(attempt int) Target {
	return t.targets[(t.first+uint64(attempt))%uint64(len(t.targets))]
}

// Unreachable notes that an address could not be connected to. If it is one of several of a name, the others
// are used for a while.
func (p *Pool) Unreachable(target Target) {
	for _, n := range p.names {
		if n.endpoint == target.Endpoint {
			n.avoid(target.Dial)
		}
	}
}
