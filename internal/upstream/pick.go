package upstream

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tidegate/tidegate/internal/selector"
)

// lineupLife bounds how long the weights of a slow start, and the end of an ejection, go unnoticed.
const lineupLife = 100 * time.Millisecond

// lineup is the seats that take requests for now, with their weights as they now are.
type lineup struct {
	seats []seat
	// sums has the weights added up to each seat. even is set if they are all the same.
	sums  []float64
	even  bool
	epoch uint64
	until time.Time
}

// Want is what a request asks of its address.
type Want struct {
	// Key is set for a request that has the values to hash by.
	Key *selector.Key
	// Tried is the addresses of earlier attempts, in order.
	Tried []string
	// Again allows one of those if there is no other, and the last one only if it is alone.
	Again bool
	// Only, if set, is the endpoint whose address it must be, as InService names it.
	Only string
}

// Pick returns an address for an attempt, or nil if there is none. It may wait for a name to be looked up, until ctx
// is done. The attempt must be ended.
func (p *Pool) Pick(ctx context.Context, want Want) *Use {
	p.lock(ctx)
	defer p.mu.Unlock()
	chosen, found := p.choose(want, true)
	if !found {
		return nil
	}
	chosen.inFlight++
	return &Use{Target: chosen.Target, pool: p, server: chosen.server, era: chosen.era}
}

// Offers reports whether Pick would find an address for a retry.
func (p *Pool) Offers(want Want) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, found := p.choose(want, false)
	return found
}

// InService returns the endpoints that have an address to give, besides those that were tried. It may wait as Pick does.
func (p *Pool) InService(ctx context.Context, tried []string) (endpoints []string) {
	p.lock(ctx)
	defer p.mu.Unlock()
	for _, s := range p.lineUp(tried, "", p.Now()).seats {
		endpoints = append(endpoints, s.Endpoint.String())
	}
	return endpoints
}

// AllDown reports whether there are addresses, and the health checks have taken every one out.
func (p *Pool) AllDown() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.seats) > 0 && len(p.lineUp(nil, "", p.Now()).seats) == 0
}

func (p *Pool) choose(want Want, takeTurn bool) (seat, bool) {
	now, l := p.Now(), &p.lineup
	if want.Only != "" {
		l = new(p.lineUp(nil, want.Only, now))
	} else if l.epoch != p.epoch || !now.Before(l.until) {
		*l = p.lineUp(nil, "", now)
	}
	if len(want.Tried) > 0 {
		// A retry goes to the next in the list, where a name's addresses alternate their families. It takes no turn, or
		// a dead address would be first in line for every request.
		others := p.lineUp(want.Tried, want.Only, now)
		if len(others.seats) == 0 && want.Again {
			others = p.lineUp(want.Tried[len(want.Tried)-1:], want.Only, now)
		}
		if len(others.seats) > 0 || !want.Again {
			l = &others
		}
	}
	switch {
	case len(l.seats) == 0:
		return seat{}, false
	case want.Key != nil:
		return l.byHash(*want.Key), true
	case len(want.Tried) > 0 || !takeTurn:
		return l.seats[0], true
	}
	p.turn++
	return l.lessLoaded(p.turn - 1), true
}

// lineUp leaves out those that were tried, and starts after the last of them. It takes the best priority that has an
// address in service. Failing that it takes those that are ejected, since ejection is a guess.
func (p *Pool) lineUp(tried []string, only string, now time.Time) lineup {
	l, start, best := lineup{epoch: p.epoch, until: now.Add(lineupLife), even: true}, 0, math.MaxInt
	if len(tried) > 0 {
		start = slices.IndexFunc(p.seats, func(s seat) bool { return s.Dial == tried[len(tried)-1] }) + 1
	}
	for i := range p.seats {
		s := p.seats[(start+i)%len(p.seats)]
		rank := s.priority
		if now.Before(s.ejectedUntil) && !p.Eject.off {
			rank += len(p.seats)
		}
		if s.down && p.Health != nil || slices.Contains(tried, s.Dial) || rank > best || only != "" && s.Endpoint.String() != only {
			continue
		}
		if rank < best {
			best, l.seats = rank, nil
		}
		s.weight *= p.warmth(s.server, now)
		l.seats = append(l.seats, s)
	}
	var sum float64
	for _, s := range l.seats {
		sum += s.weight
		l.sums, l.even = append(l.sums, sum), l.even && s.weight == l.seats[0].weight
	}
	return l
}

// warmth returns the part of its weight that a server has.
func (p *Pool) warmth(s *server, now time.Time) float64 {
	const least = 0.05
	if p.SlowStart == 0 || s.joined.IsZero() {
		return 1
	}
	return min(1, max(least, float64(now.Sub(s.joined))/float64(p.SlowStart)))
}

func (l *lineup) at(fraction float64) seat {
	return l.seats[min(sort.SearchFloat64s(l.sums, fraction*l.sums[len(l.sums)-1]), len(l.seats)-1)]
}

// lessLoaded compares the seat whose turn it is with one at random, and keeps the first on a tie. So idle addresses
// get exactly their weights' shares, and a slow one is passed over.
func (l *lineup) lessLoaded(turn uint64) seat {
	count := uint64(len(l.seats))
	first, second := l.seats[turn%count], l.seats[(turn+1+rand.Uint64N(max(1, count-1)))%count]
	if !l.even {
		// Steps of the golden ratio spread each seat's turns evenly.
		const golden = 0x9E3779B97F4A7C15
		first, second = l.at(float64(turn*golden>>11)/(1<<53)), l.at(rand.Float64())
	}
	if float64(second.inFlight)/second.weight < float64(first.inFlight)/first.weight {
		return second
	}
	return first
}

// byHash is weighted rendezvous hashing. All nodes agree, and only the keys of an address that comes or goes move.
func (l *lineup) byHash(key selector.Key) (winner seat) {
	shortest := math.Inf(1)
	for _, s := range l.seats {
		var both [len(key) + 8]byte
		binary.BigEndian.PutUint64(both[copy(both[:], key[:]):], xxhash.Sum64String(s.Dial))
		uniform := (float64(xxhash.Sum64(both[:])>>12) + 0.5) / (1 << 52)
		if draw := -math.Log(uniform) / s.weight; draw < shortest {
			winner, shortest = s, draw
		}
	}
	return winner
}
