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
// from the previous pool, which may be nil. onChange is told when a name starts failing or is gone, and with a
// nil cause when it works again.
func NewPool(endpoints []Endpoint, dns DNS, now func() time.Time, previous *Pool, onChange func(name string, cause error)) *Pool {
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
			fresh := &name{endpoint: e, dns: dns, resolvers: dns.resolvers(), now: now, onChange: onChange}
			if n != nil {
				_, fresh.state = n.known()
			}
			p.names = append(p.names, fresh)
		}
	}
	return p
}

// Turn is the addresses that one request may try, in order.
type Turn struct {
	targets [maxTriesWithNames]Target
	// Tries is how many attempts the request may make to connect. It is 0 if there is no address.
	Tries int
}

// Next returns the next request's turn. It may wait for a name to be looked up, until ctx is done.
//
// A retry moves on from the request's own turn and does not take another, or a dead endpoint would be first in
// line for every request. After those that take turns come the addresses of a lower priority, or being avoided.
func (p *Pool) Next(ctx context.Context) (turn Turn) {
	usable, tries := p.fixed, maxTries
	var spare []Target
	for _, n := range p.names {
		some, all := n.targets(ctx)
		usable, spare, tries = join(usable, some), join(spare, all), maxTriesWithNames
	}
	first := p.turns.Add(1) - 1
	turn.fill(usable, first, tries)
	turn.fill(spare, 0, tries)
	return turn
}

// join never writes to either list, and copies only if it has to.
func join(a, b []Target) []Target {
	if len(a) == 0 {
		return b
	}
	return append(slices.Clip(a), b...)
}

// fill goes once round the targets from first, and takes each address once, until there are so many tries.
func (t *Turn) fill(targets []Target, first uint64, tries int) {
	for i, count := uint64(0), uint64(len(targets)); i < count && t.Tries < tries; i++ {
		target := targets[(first+i)%count]
		if !slices.ContainsFunc(t.targets[:t.Tries], func(taken Target) bool { return taken.Dial == target.Dial }) {
			t.targets[t.Tries] = target
			t.Tries++
		}
	}
}

// Pick returns the address for an attempt, counted from 0.
func (t *Turn) Pick(attempt int) Target { return t.targets[attempt] }

// Unreachable notes that an address could not be connected to. If it is one of several of a name, the others
// are used for a while.
func (p *Pool) Unreachable(target Target) {
	for _, n := range p.names {
		if n.endpoint == target.Endpoint {
			n.avoid(target.Dial)
		}
	}
}
