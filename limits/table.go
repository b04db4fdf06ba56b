package limits

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
)

// DefaultMaxKeys is how many counters a node keeps, for all limits together.
const DefaultMaxKeys = 1 << 20

const shardCount = 64

// Table is the Store of one process. It is bounded: when full it drops a counter that is little used, and never
// one that is at its limit. If it finds none to drop, new keys share one counter for each rule.
type Table struct {
	clock      func() time.Time
	epoch      time.Time
	shards     [shardCount]shard
	overflowed atomic.Uint64
	sweptBytes atomic.Int64
}

// NewTable returns a table of about maxKeys counters.
func NewTable(maxKeys int, now func() time.Time) *Table {
	t := &Table{clock: now, epoch: now()}
	t.visit(func(s *shard) { s.maxKeys = max(1, maxKeys/shardCount) })
	return t
}

// now is in Unix microseconds. Only a quota follows the clock when that is set.
func (t *Table) now(p *Policy) int64 {
	if p.Kind == Quota {
		return t.clock().UnixMicro()
	}
	return t.epoch.UnixMicro() + t.clock().Sub(t.epoch).Microseconds()
}

func (t *Table) shardOf(key selector.Key) *shard { return &t.shards[key[0]%shardCount] }

// Apply does an Op on a claim's counter. If the table has no room for that, it returns the claim on the counter
// that it used instead.
func (t *Table) Apply(claim Claim, op Op) (Result, Claim) {
	if claim.Policy.Kind == Concurrency {
		// Places that are held must not turn into a rate's use when the rule is edited, nor the other way round.
		claim.Key[len(claim.Key)-1] ^= 1
	}
	result, fits := t.try(claim, op, false)
	if !fits {
		t.overflowed.Add(1)
		claim.Key = selector.NewKey(claim.Policy.Rule, "", claim.Policy.Kind.String(), claim.Policy.Variant)
		result, _ = t.try(claim, op, true)
	}
	if claim.Policy.Kind == Concurrency {
		claim.Key[len(claim.Key)-1] ^= 1
	}
	return result, claim
}

func (t *Table) try(claim Claim, op Op, insist bool) (result Result, fits bool) {
	s, p := t.shardOf(claim.Key), claim.Policy
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.find(claim.Key)
	if s.entries[i].policy == nil && s.count >= s.maxKeys && (op.Verb == Take || op.Verb == Force) && !insist {
		if !s.evict(p.Rule, t.now) {
			return result, false
		}
		i = s.find(claim.Key)
	}
	c := s.load(&s.entries[i])
	r := c.reckon(p, p.resizes(s.entries[i].policy), t.now(p))
	if s.crowded() {
		r.cell = p.crowdedCell()
	}
	result, changed := r.apply(op)
	if changed {
		s.store(i, claim.Key, p, c)
	}
	return result, true
}

// Take implements Store.
func (t *Table) Take(_ context.Context, claim Claim) Grant {
	result, claim := t.Apply(claim, Op{Verb: Take, Count: claim.Cost, Within: claim.Within})
	grant := Grant{Standing: result.Standing}
	if len(result.Portions) > 0 {
		portion := result.Portions[0]
		grant.Delay, grant.Undo = portion.After, func() { t.Correct(claim, -portion.Count, portion.Stamp) }
		if claim.Reserves {
			grant.Stamp, grant.Correct = portion.Stamp, func(by int64) { t.Correct(claim, by, portion.Stamp) }
		}
	}
	return grant
}

// Correct implements Store. It goes by the policy that the counter now has. The claim's may since
// have been edited, and would forget what has been used under the new one.
func (t *Table) Correct(claim Claim, by, stamp int64) {
	if claim.Policy.Kind != Concurrency {
		s := t.shardOf(claim.Key)
		s.mu.Lock()
		claim.Policy = cmp.Or(s.entries[s.find(claim.Key)].policy, claim.Policy)
		s.mu.Unlock()
	}
	t.Apply(claim, Correction(by, stamp))
}

// Do implements Store.
func (t *Table) Do(_ context.Context, claim Claim, verb Verb) (Grant, error) {
	result, _ := t.Apply(claim, Op{Verb: verb, Count: claim.Cost})
	return Grant{Standing: result.Standing}, nil
}

// Recall implements Store. Taking from a table is no dearer than recalling, so it is never sure.
func (t *Table) Recall(claim Claim) (grant Grant, sure bool) {
	grant, _ = t.Do(context.Background(), claim, Look)
	return grant, false
}

// Adjusted implements Store.
func (t *Table) Adjusted(claim Claim, verb Verb) { t.Apply(claim, Op{Verb: verb, Count: claim.Cost}) }

// Seed replaces a counter by one that stands so, with a window's use spread evenly over the times at which it frees.
func (t *Table) Seed(claim Claim, standing Standing) {
	s, p := t.shardOf(claim.Key), claim.Policy
	c := counter{used: float64(standing.Used), at: t.now(p)}
	for parts, n := min(standing.Used, 2*crowdedSlots), int64(0); p.Kind == Window && n < parts; n++ {
		frees := standing.Frees + (standing.Empties-standing.Frees)/time.Duration(max(1, parts-1))*time.Duration(n)
		c.slots = append(c.slots, slot{at: c.at + frees.Microseconds() - p.Period, count: standing.Used*(n+1)/parts - standing.Used*n/parts})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil || s.entries[s.find(claim.Key)].policy != nil || s.count < s.maxKeys || s.evict(p.Rule, t.now) {
		s.store(s.find(claim.Key), claim.Key, p, c)
	}
}

// Drain removes up to so many counters, and returns them as claims whose cost is their use.
func (t *Table) Drain(most int) (claims []Claim) {
	t.visit(func(s *shard) {
		if s.count == 0 || len(claims) == most {
			return
		}
		s.removeIf(func(e *entry) bool {
			if len(claims) == most {
				return false
			}
			c := s.load(e)
			if used := c.reckon(e.policy, false, t.now(e.policy)).standing(0).Used; used != 0 {
				claims = append(claims, Claim{Key: e.key, Policy: e.policy, Cost: used})
			}
			return true
		})
	})
	return claims
}

// Sweep drops the counters that have emptied. Call it every few seconds.
func (t *Table) Sweep() {
	var bytes int64
	t.visit(func(s *shard) {
		steady, wall := t.now(&Policy{}), t.now(&Policy{Kind: Quota})
		s.removeIf(func(e *entry) bool {
			if e.policy.Kind == Quota {
				return e.idle(wall)
			}
			return e.idle(steady)
		})
		s.compact(steady)
		bytes += int64(s.bytes())
	})
	t.sweptBytes.Store(bytes)
}

// Bytes returns the memory that the table took at the last sweep.
func (t *Table) Bytes() int { return int(t.sweptBytes.Load()) }

// Revise implements Store.
func (t *Table) Revise(rules Rules) {
	edited := map[string]*Rule{}
	for _, rule := range rules {
		edited[rule.Name] = rule
	}
	if len(edited) == 0 {
		return
	}
	t.visit(func(s *shard) {
		var revised []Claim
		for _, e := range s.entries {
			if e.policy == nil || e.policy.Kind == Concurrency || edited[e.policy.Rule] == nil {
				continue
			}
			p := edited[e.policy.Rule].variant(e.policy.Variant)
			if p != nil && e.policy.Scale != 0 {
				p = new(p.Times(e.policy.Scale))
			}
			if p != nil && p.Kind != Concurrency && *p != *e.policy {
				revised = append(revised, Claim{Key: e.key, Policy: p})
			}
		}
		for _, claim := range revised {
			i := s.find(claim.Key)
			c := s.load(&s.entries[i])
			c.reckon(claim.Policy, claim.Policy.resizes(s.entries[i].policy), t.now(claim.Policy))
			s.store(i, claim.Key, claim.Policy, c)
		}
	})
}

// Len returns the number of counters.
func (t *Table) Len() (total int) {
	t.visit(func(s *shard) { total += s.count })
	return total
}

// visit goes through the shards, holding one at a time.
func (t *Table) visit(fn func(*shard)) {
	for i := range t.shards {
		t.shards[i].mu.Lock()
		fn(&t.shards[i])
		t.shards[i].mu.Unlock()
	}
}

// Overflowed returns how often a key had to use its rule's shared counter.
func (t *Table) Overflowed() uint64 { return t.overflowed.Load() }
