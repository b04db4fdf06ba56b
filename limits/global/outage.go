package global

import (
	"context"
	"math"
	"time"

	"github.com/tidegate/tidegate/limits"
)

const (
	// priorWeight is how many requests for a key it takes for them to say as much as the node's share of all.
	priorWeight = 4
	// repaidFrom is the shortest memory of a limit that is charged for an outage. A shorter one has forgotten most of
	// it by then.
	repaidFrom = time.Minute
)

// standing is a node's in its fleet.
type standing struct {
	nodes int
	// share is its part of all requests that have global limits.
	share float64
	at    time.Time
}

// standingIn credits each node with a little demand, so that the shares of an idle fleet are even.
func standingIn(fleet census, demand float64) *standing {
	const little = 1
	nodes := max(1, fleet.nodes)
	return &standing{nodes: nodes, share: min(1, (demand+little)/(fleet.demand+little*float64(nodes))), at: time.Now()}
}

// share returns the claim under this node's part of its limit. That is its part of what was lately admitted for the key,
// or of all requests where there were too few to tell. Either way the nodes' parts add up to the whole.
func (s *Store) share(claim limits.Claim, a *account) limits.Claim {
	fleet, asked, whole := s.standing.Load(), claim.Policy, *claim.Policy
	share := fleet.share
	if a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		age := decay(fleet.at.Sub(a.answeredAt))
		share = (min(a.own, a.flow)*age + priorWeight*share) / (a.flow*age + priorWeight)
		if a.standing.Limit > 0 && whole.WarmUp > 0 {
			share *= float64(a.standing.Limit) / float64(a.claim.Policy.Capacity)
		}
	}
	// The fleet's figures are rounded and a window rounds down, so 1.999 requests would become one.
	if count := whole.Count * share; whole.Kind == limits.Window && math.Ceil(count)-count < 0.05 {
		share = math.Ceil(count) / whole.Count
	}
	whole.WarmUp = 0
	claim.Policy = new(whole.Times(share))
	if a != nil && a.standing.Limit > 0 && !a.seeded && whole.Kind != limits.Concurrency {
		// The node keeps the same part of what was left.
		standing := carriedOver(a.standingFor(1, s.Now()), a.claim.Policy, asked)
		left := math.Ceil(float64(max(0, standing.Limit-standing.Used)) * float64(claim.Policy.Capacity) / float64(standing.Limit))
		standing.Used, a.seeded = claim.Policy.Capacity-int64(left), true
		s.Alone.Seed(claim, standing)
	}
	return claim
}

func (s *Store) takeAlone(claim limits.Claim, a *account) (grant limits.Grant) {
	switch {
	case claim.OnFailure == limits.Deny:
		return limits.Grant{Alone: true, Unavailable: true}
	case claim.Policy.Kind == limits.Concurrency:
		return s.placeAlone(claim, a)
	case claim.OnFailure == limits.Allow:
		grant.Undo, grant.Correct = func() {}, func(int64) {}
	default:
		own := s.share(claim, a)
		if claim.Policy.Kind == limits.Quota && claim.Cost > own.Policy.Capacity {
			return limits.Grant{Alone: true, Unavailable: true}
		}
		grant = s.Alone.Take(context.Background(), own)
	}
	if grant.Alone = true; grant.Undo == nil || claim.Policy.Memory() < repaidFrom {
		return grant
	}
	owed, stamp := s.owe(claim)
	undo, correct := grant.Undo, grant.Correct
	grant.Undo = func() {
		undo()
		s.Owed.Correct(owed, -claim.Cost, stamp)
	}
	if claim.Reserves {
		grant.Correct = func(by int64) {
			correct(by)
			s.Owed.Correct(owed, by, stamp)
		}
	}
	return grant
}

// owe keeps a charge for when Redis is back. One that the table has no room for lands on a counter that is nobody's, and is lost.
func (s *Store) owe(claim limits.Claim) (owed limits.Claim, stamp int64) {
	if claim.Policy.Memory() < repaidFrom {
		return claim, 0
	}
	result, owed := s.Owed.Apply(claim, limits.Op{Verb: limits.Force, Count: claim.Cost})
	return owed, result.Portions[0].Stamp
}

func (s *Store) forceAlone(claim limits.Claim, a *account) (grant limits.Grant) {
	if claim.OnFailure != limits.Allow && claim.OnFailure != limits.Deny {
		grant, _ = s.Alone.Do(context.Background(), s.share(claim, a), limits.Force)
	}
	grant.Alone, grant.Unavailable = true, claim.OnFailure == limits.Deny
	return grant
}

func (s *Store) placeAlone(claim limits.Claim, a *account) limits.Grant {
	grant, limit := limits.Grant{Alone: true}, int64(-1)
	if claim.OnFailure != limits.Allow {
		limit = max(s.share(claim, a).Policy.Capacity, claim.Cost)
		grant.Limit = limit
	}
	var added bool
	if grant.Used, added = s.places.addWithin(claim, claim.Cost, limit); added {
		grant.Undo = func() {
			// Redis has not heard of the place, and a report for each would crowd refunds out of the queue.
			if s.places.add(claim, -claim.Cost); s.Healthy() {
				s.report(claim)
			}
		}
	} else {
		grant.Wait = time.Second
	}
	return grant
}

func (s *Store) lookAlone(claim limits.Claim, a *account) (grant limits.Grant) {
	switch {
	case claim.OnFailure == limits.Deny:
		grant.Unavailable = true
	case claim.OnFailure == limits.Allow:
	case claim.Policy.Kind == limits.Concurrency:
		if grant.Limit, grant.Used = s.share(claim, a).Policy.Capacity, s.places.held(idOf(claim)); grant.Used >= grant.Limit {
			grant.Wait = time.Second
		}
	default:
		grant, _ = s.Alone.Recall(s.share(claim, a))
	}
	grant.Alone = true
	return grant
}
