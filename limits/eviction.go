package limits

import (
	"math"
	"math/rand/v2"
)

const (
	// evictionSample is how many counters a full shard compares, and evictionReach how many it looks at to find them.
	evictionSample, evictionReach = 16, 256
)

// evict makes room for a key of a rule, by dropping the least used of a sample. It spares a counter that is at its
// limit or holds places, and another rule's that is lasting: a flood on one limit must not cost another its quotas.
func (s *shard) evict(rule string, now func(*Policy) int64) bool {
	victim, least, sampled, start := -1, math.Inf(1), 0, rand.IntN(len(s.entries))
	for n := 0; n < min(evictionReach, len(s.entries)) && sampled < evictionSample; n++ {
		i := (start + n) % len(s.entries)
		e := &s.entries[i]
		if e.policy == nil || e.policy.Kind == Concurrency || e.policy.Rule != rule && e.policy.Lasting() {
			continue
		}
		used, atLimit := s.gauge(e, now(e.policy))
		if atLimit {
			continue
		}
		if sampled++; math.Abs(used) < least {
			victim, least = i, math.Abs(used)
		}
	}
	if victim >= 0 {
		s.remove(victim)
	}
	return victim >= 0
}

// idle reports whether the counter has emptied and cooled, and so is no different from a new one.
func (e *entry) idle(now int64) bool {
	switch p := e.policy; p.Kind {
	case Window:
		return e.at+p.Period+p.cooling() <= now
	case Bucket:
		slowest := p.Refill()
		if p.WarmUp > 0 {
			slowest /= coldFactor
		}
		return float64(now-e.at-p.cooling())*slowest >= e.used()
	case Quota:
		start, _ := p.Calendar.Period(now)
		return e.at < start
	}
	return false
}

// cooling returns how long a limit takes to go from warm to cold.
func (p *Policy) cooling() int64 {
	if p.WarmUp == 0 {
		return 0
	}
	return p.WarmUp + 2*second
}
