package limits

import (
	"math"
	"slices"
)

// counter is what one key has used. It stores use, not what is left, so it keeps its meaning when the policy
// changes, even from one kind to another. The Redis script follows this file step by step.
type counter struct {
	used float64
	// at is when used was last brought up to date. It never moves back.
	at int64
	// slots is a window's requests, oldest first. Their counts add up to used, and the last may be in the future.
	slots []slot
	warmth
}

type slot struct{ at, count int64 }

// warmth is how much traffic a limit has lately had, which is Sentinel's stored tokens counted from the other end.
type warmth struct {
	level float64
	// passed is what has been charged in the second of that number.
	passed float64
	second int64
}

const (
	// coldFactor is how many times lower a cold limit is.
	coldFactor = 3
	// portions bounds the parts in which a Take books the future, besides its first.
	portions = 8
)

// advance returns the part of the limit that holds. Traffic warms it, not time; less than the cold rate cools it.
func (w *warmth) advance(p *Policy, now int64) float64 {
	if p.WarmUp == 0 {
		*w = warmth{}
		return 1
	}
	rate := p.Refill() * float64(second)
	half := rate * float64(p.WarmUp) / float64(second) / 2
	if elapsed := now/second - w.second; elapsed > 0 {
		if w.level > half || w.passed < 0.9*math.Floor(rate/coldFactor) {
			w.level = max(0, w.level-rate)
		}
		*w = warmth{level: max(0, min(w.level+w.passed, 2*half)-rate*float64(elapsed-1)), second: now / second}
	}
	return 1 / (1 + (coldFactor-1)*max(0, half-w.level)/half)
}

// reckoning is a counter at one moment, under one policy.
type reckoning struct {
	*counter
	policy           *Policy
	capacity, refill float64
	cell             int64
	// start and end are those of a quota's period.
	start, end int64
}

// reckon releases what has expired by now. edited says that the counter was last kept under another capacity.
func (c *counter) reckon(p *Policy, edited bool, now int64) reckoning {
	now = max(now, c.at)
	part := c.advance(p, now)
	r := reckoning{counter: c, policy: p, capacity: max(1, math.Floor(float64(p.Capacity)*part+slack)), refill: p.Refill() * part, cell: p.Cell()}
	if p.Kind != Window && len(c.slots) > 0 {
		c.at, c.slots = min(c.at, c.slots[len(c.slots)-1].at), nil
	}
	switch p.Kind {
	case Bucket:
		if edited {
			c.used = min(c.used, float64(p.Capacity))
		}
		c.used = max(0, c.used-float64(now-c.at)*r.refill)
	case Window:
		if c.used = max(0, math.Ceil(c.used-slack)); len(c.slots) == 0 && c.used > 0 {
			c.slots = []slot{{at: c.at, count: int64(c.used)}}
		}
		for len(c.slots) > 0 && c.slots[0].at+p.Period <= now {
			c.used, c.slots = c.used-float64(c.slots[0].count), c.slots[1:]
		}
	case Quota:
		if r.start, r.end = p.Calendar.Period(now); c.at < r.start {
			c.used = 0
		}
		c.used = math.Ceil(c.used - slack)
	}
	c.at = now
	return r
}

// apply also reports whether the counter has changed in a way that must be kept.
func (r reckoning) apply(op Op) (result Result, changed bool) {
	switch op.Verb {
	case Take:
		result.Portions = r.take(op)
	case Give:
		r.give(op.Count, op.Stamp)
	case Force:
		result.Portions = []Portion{{Count: op.Count, Stamp: r.charge(op.Count, r.at)}}
	case Credit:
		r.credit(op.Count)
	case Clear:
		r.used, r.slots = 0, nil
	}
	result.Standing = r.standing(op.Count)
	return result, op.Verb != Look && (op.Verb != Take || len(result.Portions) > 0)
}

// wait returns how long until there is room for so many. A place of a concurrency limit may come free at any moment,
// so for it that is only a guess.
func (r reckoning) wait(count float64) int64 {
	excess := r.used + count - r.capacity
	switch {
	case excess <= slack:
		return 0
	case r.policy.Kind == Bucket:
		// A wait of exactly so many microseconds must not become one more through an error in the last digit.
		return int64(min(math.Ceil((excess-min(slack, r.refill/2))/r.refill), longestLife))
	case r.policy.Kind == Quota:
		return r.end - r.at
	case r.policy.Kind == Concurrency:
		return second
	}
	for _, s := range r.slots {
		if excess -= float64(s.count); excess <= 0 {
			return s.at + r.policy.Period - r.at
		}
	}
	return longestLife
}

// waitAlone is wait for one request. One that costs more than a paced or cold limit holds needs all of it.
func (r reckoning) waitAlone(cost int64) int64 { return r.wait(min(float64(cost), r.capacity)) }

func (r reckoning) take(op Op) []Portion {
	count, wait := op.Count, r.waitAlone(op.Count)
	if wait > 0 && (wait > op.Within || !r.policy.IsRate()) {
		return nil
	}
	if room := math.Floor(r.capacity - r.used + slack); wait == 0 {
		if r.policy.Kind == Quota {
			// What one node holds no other can spend, so the end of a quota goes out in ever smaller parts.
			room = math.Floor(room / portions)
		}
		count = max(count, min(op.Most, int64(room)))
	}
	taken := []Portion{{Count: count, Stamp: r.charge(count, r.at+wait), After: micros(wait)}}
	for rest := op.Most - count; rest > 0 && r.policy.IsRate(); rest -= count {
		count = min(rest, (op.Most+portions-1)/portions)
		if wait = r.wait(float64(count)); wait > op.Within {
			break
		}
		taken = append(taken, Portion{Count: count, Stamp: r.charge(count, r.at+wait), After: micros(wait)})
	}
	return taken
}

// charge counts from a time that is not in the past, and returns the stamp.
func (r reckoning) charge(count, from int64) int64 {
	if r.used += float64(count); r.policy.WarmUp > 0 {
		r.passed += float64(count)
	}
	if r.policy.Kind != Window {
		return from
	}
	if last := len(r.slots) - 1; last >= 0 {
		if from = max(from, r.slots[last].at); r.slots[last].at/r.cell == from/r.cell {
			r.slots[last] = slot{at: from, count: r.slots[last].count + count}
			return from
		}
	}
	r.slots = append(r.slots, slot{at: from, count: count})
	return from
}

// give takes nothing back that has expired, or it would free another request's place.
func (r reckoning) give(count, stamp int64) {
	switch r.policy.Kind {
	case Quota:
		if stamp >= r.start {
			r.used -= float64(count)
		}
	case Window:
		if i := slices.IndexFunc(r.slots, func(s slot) bool { return s.at >= stamp }); i >= 0 && stamp+r.policy.Period > r.at {
			r.takeOff(i, count)
		}
	default:
		r.used = max(0, r.used-float64(count))
	}
}

// takeOff returns what the slot did not have.
func (r reckoning) takeOff(i int, count int64) int64 {
	taken := min(count, r.slots[i].count)
	r.used -= float64(taken)
	if r.slots[i].count -= taken; r.slots[i].count == 0 {
		r.slots = slices.Delete(r.slots, i, i+1)
	}
	return count - taken
}

func (r reckoning) credit(count int64) {
	if r.policy.Kind != Window {
		r.give(count, r.at)
	}
	for count > 0 && len(r.slots) > 0 {
		count = r.takeOff(len(r.slots)-1, count)
	}
}

func (r reckoning) standing(cost int64) Standing {
	s := Standing{Limit: int64(r.capacity), Used: int64(math.Ceil(r.used - slack)), Wait: micros(r.waitAlone(cost))}
	switch {
	case r.policy.Kind == Quota:
		s.Frees, s.Empties = micros(r.end-r.at), micros(r.end-r.at)
	case r.policy.Kind == Bucket && r.used > 0:
		s.Frees, s.Empties = micros(int64(min(math.Ceil(min(r.used, 1)/r.refill), longestLife))), micros(int64(min(math.Ceil(r.used/r.refill), longestLife)))
	case len(r.slots) > 0:
		s.Frees, s.Empties = micros(r.slots[0].at+r.policy.Period-r.at), micros(r.slots[len(r.slots)-1].at+r.policy.Period-r.at)
	}
	return s
}
