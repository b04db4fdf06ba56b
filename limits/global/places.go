package global

import (
	"sync"
	"time"

	"github.com/tidegate/tidegate/limits"
)

// placeLife is how long Redis counts a node's places unless they are renewed, so how long a killed node keeps them.
const placeLife = 8 * time.Second

// places is what this node's requests hold of concurrency limits. Each call tells Redis the whole number, not a
// change, so none that is lost or repeated can leak a place. It has an entry only while a request is in flight.
type places struct {
	mu       sync.Mutex // guards holdings
	holdings map[counterID]limits.Claim
}

func (p *places) held(id counterID) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holdings[id].Cost
}

func (p *places) add(claim limits.Claim, count int64) { p.addWithin(claim, count, -1) }

// addWithin changes nothing if that would exceed a limit that is not below zero. It returns what is then held.
func (p *places) addWithin(claim limits.Claim, count, limit int64) (held int64, added bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := idOf(claim)
	if claim.Cost = p.holdings[id].Cost + count; limit >= 0 && claim.Cost > limit {
		return claim.Cost - count, false
	}
	if p.holdings == nil {
		p.holdings = map[counterID]limits.Claim{}
	}
	if p.holdings[id] = claim; claim.Cost == 0 {
		delete(p.holdings, id)
	}
	return claim.Cost, true
}

func (s *Store) takePlace(claim limits.Claim) limits.Grant {
	a := s.accounts.of(claim, s.Healthy())
	result, ok := s.ask(&job{claim: claim, account: a, op: limits.Op{Verb: limits.Take, Count: claim.Cost}})
	if !ok {
		return s.takeAlone(claim, a)
	}
	grant := limits.Grant{Standing: result.Standing}
	if len(result.Portions) > 0 {
		grant.Undo = func() { s.freePlace(claim) }
	}
	return grant
}

func (s *Store) freePlace(claim limits.Claim) {
	s.places.add(claim, -claim.Cost)
	s.report(claim)
}

// report has Redis told what is held. After an outage, all that still is gets renewed, and the rest has lapsed or
// soon will.
func (s *Store) report(claim limits.Claim) {
	s.submit(&job{claim: claim, account: s.accounts.of(claim, false), op: limits.Op{Verb: limits.Give, Count: 1}})
}

func (s *Store) renewPlaces() {
	s.places.mu.Lock()
	defer s.places.mu.Unlock()
	for _, claim := range s.places.holdings {
		if s.Healthy() {
			s.report(claim)
		}
	}
}
