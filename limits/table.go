package limits

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
)

// DefaultMaxKeys is how many counters a node keeps, for all limits together.
const DefaultMaxKeys = 1 << 20

const (
	// shardCount is the width of the mask with which a request locks its shards.
	shardCount = 64
	// evictionSample is how many counters a full shard looks at for one to drop.
	evictionSample = 16
)

// Table holds a node's counters. It is bounded: when full it drops a counter that is little used, and never
// one that is at its limit. If it finds none to drop, new keys share one counter for each rule.
type Table struct {
	now        func() time.Time
	epoch      time.Time
	shardSize  int
	shards     [shardCount]shard
	overflowed atomic.Uint64
}

type shard struct {
	mu      sync.Mutex // guards entries and what they point to
	entries map[selector.Key]*entry
}

type entry struct {
	counter
	rule string
	// policy is the rule's latest. It tells eviction how the counter stands.
	policy Policy
}

// NewTable returns a table of about maxKeys counters.
func NewTable(maxKeys int, now func() time.Time) *Table {
	t := &Table{now: now, epoch: now(), shardSize: max(1, maxKeys/shardCount)}
	for i := range t.shards {
		t.shards[i].entries = map[selector.Key]*entry{}
	}
	return t
}

// Take charges every claim if all have room. It may point a claim at its rule's shared counter.
func (t *Table) Take(claims []Claim) Answer {
	answer := Answer{Charged: true, Standings: make([]Standing, len(claims))}
	t.with(claims, func(entries []*entry, now int64) {
		answer.At = now
		for _, e := range entries {
			answer.Charged = answer.Charged && e.standing(e.policy).Wait == 0
		}
		for i, e := range entries {
			if answer.Charged {
				e.charge(e.policy)
			}
			answer.Standings[i] = e.standing(e.policy)
		}
	})
	return answer
}

// Refund takes back claims that Take charged at that time.
func (t *Table) Refund(claims []Claim, chargedAt int64) {
	t.with(claims, func(entries []*entry, _ int64) {
		for _, e := range entries {
			e.refund(e.policy, chargedAt)
		}
	})
}

// Wait implements Store.
func (t *Table) Wait(claim Claim) time.Duration { return t.look(claim).Wait }

// Peek implements Store.
func (t *Table) Peek(_ context.Context, claims []Claim) (answer Answer) {
	for _, claim := range claims {
		answer.Standings = append(answer.Standings, t.look(claim))
	}
	return answer
}

// look creates no counter.
func (t *Table) look(claim Claim) Standing {
	s := &t.shards[shardOf(claim.Key)]
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[claim.Key]
	if e == nil {
		return Standing{}
	}
	e.policy = claim.Rule.Policy
	e.advance(e.policy, t.micros())
	return e.standing(e.policy)
}

// with calls fn with each claim's counter, up to date and locked.
func (t *Table) with(claims []Claim, fn func(entries []*entry, now int64)) {
	for !t.tryWith(claims, fn) {
		t.overflowed.Add(1)
	}
}

// tryWith returns false after pointing a claim that found no room at its rule's shared counter.
func (t *Table) tryWith(claims []Claim, fn func([]*entry, int64)) bool {
	var mask uint64
	for _, claim := range claims {
		mask |= 1 << shardOf(claim.Key)
	}
	// Locking in the order of the shards rules out a deadlock.
	t.eachShard(mask, (*sync.Mutex).Lock)
	defer t.eachShard(mask, (*sync.Mutex).Unlock)

	now := t.micros()
	entries := make([]*entry, len(claims))
	for i, claim := range claims {
		s := &t.shards[shardOf(claim.Key)]
		e := s.entries[claim.Key]
		if e == nil {
			if len(s.entries) >= t.shardSize && !s.evict(now, entries[:i]) {
				if shared := selector.NewKey(claim.Rule.Name, ""); claim.Key != shared {
					claims[i].Key = shared
					return false
				}
			}
			e = &entry{rule: claim.Rule.Name}
			s.entries[claim.Key] = e
		}
		e.policy = claim.Rule.Policy
		e.advance(e.policy, now)
		entries[i] = e
	}
	fn(entries, now)
	return true
}

func (t *Table) eachShard(mask uint64, fn func(*sync.Mutex)) {
	for ; mask != 0; mask &= mask - 1 {
		fn(&t.shards[bits.TrailingZeros64(mask)].mu)
	}
}

// evict drops the least used of a random sample, sparing those at their limit and those in use.
func (s *shard) evict(now int64, inUse []*entry) bool {
	var victim selector.Key
	least, sampled := 1.0, 0
	for key, e := range s.entries {
		e.advance(e.policy, now)
		share := e.used / float64(e.policy.Capacity)
		if share < least && e.standing(e.policy).Wait == 0 && !slices.Contains(inUse, e) {
			victim, least = key, share
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	if least == 1 {
		return false
	}
	delete(s.entries, victim)
	return true
}

// Sweep drops the counters that have emptied. Call it every few seconds.
func (t *Table) Sweep() {
	t.visit(func(entries map[selector.Key]*entry) {
		now := t.micros()
		maps.DeleteFunc(entries, func(_ selector.Key, e *entry) bool { return e.idleAt(e.policy) <= now })
	})
}

// Revise implements Store.
func (t *Table) Revise(rules Rules) {
	policies := map[string]Policy{}
	for _, rule := range rules {
		policies[rule.Name] = rule.Policy
	}
	if len(policies) == 0 {
		return
	}
	t.visit(func(entries map[selector.Key]*entry) {
		now := t.micros()
		for _, e := range entries {
			if policy, edited := policies[e.rule]; edited {
				e.policy = policy
				e.advance(policy, now)
			}
		}
	})
}

// Len returns the number of counters.
func (t *Table) Len() (total int) {
	t.visit(func(entries map[selector.Key]*entry) { total += len(entries) })
	return total
}

// visit goes through the shards, holding one at a time.
func (t *Table) visit(fn func(map[selector.Key]*entry)) {
	for i := range t.shards {
		t.shards[i].mu.Lock()
		fn(t.shards[i].entries)
		t.shards[i].mu.Unlock()
	}
}

// Overflowed returns how often a key had to use its rule's shared counter.
func (t *Table) Overflowed() uint64 { return t.overflowed.Load() }

// micros counts from the table's start, on the monotonic clock.
func (t *Table) micros() int64 { return t.now().Sub(t.epoch).Microseconds() }

func shardOf(key selector.Key) int { return int(key[0] % shardCount) }
