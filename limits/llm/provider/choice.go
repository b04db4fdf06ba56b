package provider

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// nearlyEqual is the ratio of costs within which accounts take turns.
	nearlyEqual = 1.1
	// leastHeadroom keeps the cost finite of a call that only just fits.
	leastHeadroom = 0.001
)

// A standing outranks any cost. The lowest is the best.
type standing int

const (
	hasRoom standing = iota
	lacksRoom
	latelyOverloaded
)

type candidate struct {
	member *member
	// model is nil if nothing is known of it on this account.
	model    *model
	standing standing
	cost     float64
}

// eligible appends the accounts that are in service and untried. It needs no lock.
func (a *Accounts) eligible(candidates []candidate, want Want) []candidate {
	for _, m := range a.members {
		if !slices.Contains(want.Tried, m.Label) && (want.InService == nil || want.InService(m.Endpoint)) {
			candidates = append(candidates, candidate{member: m})
		}
	}
	return candidates
}

// awake keeps the candidates that are not resting, and returns the shortest wait for one of the others.
func awake(candidates []candidate, name string, manner uint64, now time.Time) (kept []candidate, shortest time.Duration) {
	kept = candidates[:0]
	for _, c := range candidates {
		var wait time.Duration
		if c.model = c.member.models[name]; c.model != nil && c.model.rest.covers(manner) {
			wait = c.model.rest.wait(now)
		}
		if wait == 0 {
			kept = append(kept, c)
		} else if shortest == 0 || wait < shortest {
			shortest = wait
		}
	}
	return kept, shortest
}

// byHeadroom chooses the cheapest candidate of the best standing. Near equals take turns by weight.
func byHeadroom(candidates []candidate, tokens float64, now time.Time) *member {
	best := &candidates[0]
	for i := range candidates {
		c := &candidates[i]
		c.assess(tokens, now)
		if c.standing < best.standing || c.standing == best.standing && c.cost < best.cost {
			best = c
		}
	}
	chosen, total := best.member, 0.0
	for _, c := range candidates {
		if c.standing == best.standing && c.cost <= best.cost*nearlyEqual {
			c.member.credit += c.member.weight
			total += c.member.weight
			if c.member.credit > chosen.credit {
				chosen = c.member
			}
		}
	}
	chosen.credit -= total
	return chosen
}

// assess makes the cost load over headroom where the call fits, and elsewhere the time until it would.
func (c *candidate) assess(tokens float64, now time.Time) {
	c.cost = 1 + float64(c.member.inFlight)/c.member.weight
	m := c.model
	if m == nil {
		return
	}
	if shortfall := max(m.requests.untilFits(1, now), m.tokens.untilFits(tokens, now)); shortfall > 0 {
		c.standing, c.cost = lacksRoom, shortfall
	} else {
		c.cost /= max(min(m.requests.headroom(1, now), m.tokens.headroom(tokens, now)), leastHeadroom)
	}
	if now.Before(m.avoidUntil) {
		c.standing = latelyOverloaded
	}
}

// byHash is weighted rendezvous hashing: an account that drops out moves no calls but its own.
func byHash(candidates []candidate, hash *[16]byte) *member {
	var input [24]byte
	copy(input[:], hash[:])
	chosen, highest := candidates[0].member, 0.0
	for _, c := range candidates {
		binary.BigEndian.PutUint64(input[16:], c.member.identity)
		uniform := (float64(xxhash.Sum64(input[:])>>12) + 0.5) / (1 << 52)
		if score := c.member.weight / -math.Log(uniform); score > highest {
			chosen, highest = c.member, score
		}
	}
	return chosen
}
