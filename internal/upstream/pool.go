package upstream

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// Options is what a pool needs besides its members.
type Options struct {
	Balancing
	DNS DNS
	TLS TLS
	Now func() time.Time
	// OnName is told when a name starts failing or is gone, and with a nil cause when it works again. OnAddress is
	// told when an address changes its condition. Neither may block or call the pool.
	OnName    func(name string, cause error)
	OnAddress func(Address)
}

// Pool is the addresses of a release under one revision of the settings.
type Pool struct {
	Options
	*lineage
	fixed []Target
	names []*name
	// weights has each name's.
	weights []int
	stop    context.CancelFunc

	// These are guarded by the lineage's lock.
	answers [][]Target
	seats   []seat
	lineup  lineup
	// waiting has the seats from before an edit of `dns`, until the names have been looked up anew.
	waiting []seat
}

// lineage is what a release's pools share, one after another.
type lineage struct {
	mu   sync.Mutex // guards the fields below, and every server
	turn uint64
	// epoch rises whenever a server's condition changes.
	epoch uint64
}

// seat is an address in a pool.
type seat struct {
	Target
	*server
}

type seatID struct {
	endpoint Endpoint
	dial     string
}

// NewPool takes over the turn, and what is known of each name and address, from the previous pool, which may be nil.
// It starts any health checks, which go on until Stop.
func NewPool(members []Member, options Options, previous *Pool) *Pool {
	previous = cmp.Or(previous, &Pool{lineage: &lineage{}})
	p, known := &Pool{Options: options, lineage: previous.lineage}, map[Endpoint]*name{}
	for _, n := range previous.names {
		known[n.endpoint] = n
	}
	for _, m := range members {
		e, n, weight := m.Endpoint, known[m.Endpoint], cmp.Or(m.Weight, 1)
		if !e.named() {
			p.fixed = append(p.fixed, Target{Endpoint: e, Dial: e.Address, weight: float64(weight)})
			continue
		}
		if n == nil || !n.dns.equal(options.DNS) {
			fresh := &name{endpoint: e, dns: options.DNS, resolvers: options.DNS.resolvers(), now: options.Now, onChange: options.OnName}
			if n != nil {
				_, fresh.state = n.known()
			}
			n = fresh
		}
		p.names, p.weights = append(p.names, n), append(p.weights, weight)
	}
	answers := make([][]Target, len(p.names))
	for i, n := range p.names {
		last, _ := n.known()
		answers[i] = last.targets
	}
	p.mu.Lock()
	before := slices.Concat(previous.waiting, previous.seats)
	p.seats = before
	if p.reseat(answers); p.HasNames() && (previous.waiting != nil || !previous.DNS.equal(p.DNS)) {
		p.waiting = before
	}
	p.mu.Unlock()
	if p.Health != nil {
		var ctx context.Context
		ctx, p.stop = context.WithCancel(context.Background())
		go p.checkAll(ctx)
	}
	return p
}

// Stop ends the health checks.
func (p *Pool) Stop() {
	if p.stop != nil {
		p.stop()
	}
}

// HasNames reports whether any endpoint is looked up in DNS.
func (p *Pool) HasNames() bool { return len(p.names) > 0 }

// lock brings the seats up to date with DNS, and returns with the pool locked. It may wait for a name to be looked
// up, until ctx is done.
func (p *Pool) lock(ctx context.Context) {
	var stack [4][]Target
	answers := stack[:0]
	for _, n := range p.names {
		answers = append(answers, n.targets(ctx))
	}
	p.mu.Lock()
	// An answer is replaced, never changed, so its first element tells it from any other.
	if !slices.EqualFunc(answers, p.answers, func(a, b []Target) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }) {
		p.reseat(slices.Clone(answers))
	}
}

// reseat keeps the servers of the addresses that stay. An address that is listed twice has both weights.
func (p *Pool) reseat(answers [][]Target) {
	targets, servers, places := slices.Clone(p.fixed), map[seatID]*server{}, map[seatID]int{}
	for i, answer := range answers {
		for _, target := range answer {
			target.weight *= float64(p.weights[i])
			targets = append(targets, target)
		}
	}
	for _, s := range slices.Concat(p.waiting, p.seats) {
		servers[seatID{s.Endpoint, s.Dial}] = s.server
	}
	p.answers, p.seats, p.waiting, p.lineup = answers, nil, nil, lineup{}
	for _, target := range targets {
		id := seatID{target.Endpoint, target.Dial}
		if place, twice := places[id]; twice {
			p.seats[place].weight += target.weight
			continue
		}
		s := servers[id]
		target.text = target.String()
		if s == nil {
			// The first addresses of all have nobody to ease in beside.
			if s = new(server); len(servers) > 0 {
				s.joined = p.Now()
			}
		}
		places[id], p.seats = len(p.seats), append(p.seats, seat{target, s})
	}
}

// Addresses returns how each stands. It looks nothing up.
func (p *Pool) Addresses() []Address {
	p.mu.Lock()
	defer p.mu.Unlock()
	addresses, now := make([]Address, len(p.seats)), p.Now()
	for i, s := range p.seats {
		addresses[i] = p.describe(s, now)
	}
	return addresses
}
