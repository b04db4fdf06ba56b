package limits

import (
	"math"
	"slices"
	"time"
)

// Policy is the arithmetic of a limit: a token bucket if Refill is set, a sliding window if Span is. Times
// are in microseconds, as in the Redis script, which follows this file step by step.
type Policy struct {
	// Capacity is a bucket's burst, or the most that a window admits.
	Capacity int64
	// Refill is a bucket's tokens for each microsecond.
	Refill float64
	// Span is a window's length.
	Span int64
}

const (
	// maxSlots bounds a window's memory. A larger window merges the requests of each 1/maxSlots of its span
	// and dates them by the latest, so it never admits too many and holds a place at most that much too long.
	maxSlots = 128
	// slack absorbs rounding in a bucket's refill.
	slack = 1e-9
)

// Cell returns the time within which a window's requests share a slot.
func (p Policy) Cell() int64 {
	if p.Capacity <= maxSlots {
		return 1
	}
	return p.Span/maxSlots + 1
}

// counter is what one key has used. It stores use, not what is left, so it keeps its meaning when the policy
// changes, even from one kind to the other.
type counter struct {
	used float64
	// at is when used was last brought up to date. It never moves back.
	at int64
	// slots is a window's requests, oldest first. Their counts add up to used.
	slots []slot
}

type slot struct{ at, count int64 }

// advance releases what has expired by now.
func (c *counter) advance(p Policy, now int64) {
	now = max(now, c.at)
	if p.Span == 0 {
		c.slots = nil
		c.used = max(0, min(c.used, float64(p.Capacity))-float64(now-c.at)*p.Refill)
		c.at = now
		return
	}
	if len(c.slots) == 0 && c.used > 0 {
		c.used = math.Ceil(c.used)
		c.slots = []slot{{at: c.at, count: int64(c.used)}}
	}
	for len(c.slots) > 0 && c.slots[0].at+p.Span <= now {
		c.used -= float64(c.slots[0].count)
		c.slots = c.slots[1:]
	}
	c.at = now
}

// standing describes a counter that has been advanced.
func (c *counter) standing(p Policy) Standing {
	s := Standing{Used: int64(math.Ceil(c.used - slack))}
	excess := c.used + 1 - float64(p.Capacity)
	switch {
	case excess <= slack:
	case p.Span == 0:
		s.Wait = time.Duration(math.Ceil(excess/p.Refill)) * time.Microsecond
	default:
		for _, slot := range c.slots {
			if excess -= float64(slot.count); excess <= 0 {
				s.Wait = time.Duration(slot.at+p.Span-c.at) * time.Microsecond
				break
			}
		}
	}
	return s
}

// charge counts a request on a counter that has been advanced.
func (c *counter) charge(p Policy) {
	c.used++
	if p.Span == 0 {
		return
	}
	if last := len(c.slots) - 1; last >= 0 && c.slots[last].at/p.Cell() == c.at/p.Cell() {
		c.slots[last] = slot{at: c.at, count: c.slots[last].count + 1}
		return
	}
	c.slots = append(c.slots, slot{at: c.at, count: 1})
}

// refund takes back a request that was charged at that time, from a counter that has been advanced.
func (c *counter) refund(p Policy, chargedAt int64) {
	if p.Span == 0 {
		c.used = max(0, c.used-1)
		return
	}
	i := slices.IndexFunc(c.slots, func(s slot) bool { return s.at >= chargedAt })
	if i < 0 || chargedAt+p.Span <= c.at {
		return
	}
	c.used--
	if c.slots[i].count--; c.slots[i].count == 0 {
		c.slots = slices.Delete(c.slots, i, i+1)
	}
}

// idleAt returns when the counter will be empty, and so no different from a new one.
func (c *counter) idleAt(p Policy) int64 {
	if len(c.slots) > 0 {
		return c.slots[len(c.slots)-1].at + p.Span
	}
	if c.used == 0 {
		return c.at
	}
	return c.at + int64(min(math.Ceil(c.used/p.Refill), longestLife))
}

// longestLife, about a century, keeps the life of a huge and slow bucket within an int64.
const longestLife = 3e15
