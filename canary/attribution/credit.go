package attribution

import (
	"math"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// holdFor is how long a conversion waits for its exposure or its request to reach the stream.
	holdFor = day
	// lead is how long before a user's exposure their conversion may have happened. Anything earlier was not its effect,
	// and a new comparison would be thinned by all that users did before it.
	lead = 10 * time.Minute
)

// held is a conversion at one upstream.
type held struct {
	Upstream, Goal     string
	User, Request, Key hash
	Value              float64
	// Time is when it happened or, if it came ahead of its exposure, the time of that.
	Time, Stored int64
	Credited     bool
}

func (l *ledger) receive(c conversion) {
	for _, upstream := range c.Upstreams {
		l.book(upstream).Received++
		l.admit(&held{Upstream: upstream, Goal: c.Goal, User: c.User, Request: c.Request, Key: c.Key, Value: c.Value, Time: c.Time})
	}
}

// resolve admits again, now with their user, the conversions that named a request.
func (l *ledger) resolve(r resolution) {
	if r.User == 0 {
		return
	}
	waiting := l.byRequest[r.Request]
	delete(l.byRequest, r.Request)
	for _, h := range waiting {
		resolved := *h
		resolved.User, h.Request = r.User, 0
		l.admit(&resolved)
	}
}

func (l *ledger) admit(h *held) {
	key := h.Key ^ h.User ^ hash(xxhash.Sum64String(h.Upstream))
	if h.User == 0 {
		key ^= h.Request
	}
	if _, duplicate := l.Keys.get(key); duplicate {
		l.book(h.Upstream).Duplicates++
		return
	}
	l.Keys.put(key, true, l.bounds.Keys)
	h.Stored = l.Now
	l.creditAll(h)
	l.Held = append(l.Held, h)
	l.index(h)
	l.release()
}

// creditAll credits a conversion in each open comparison that its user had entered by then, or else in the next.
func (l *ledger) creditAll(h *held) {
	comparisons, earliest := l.opened(h.Upstream), int64(math.MaxInt64)
	for _, c := range comparisons {
		if e, found := c.Users[h.User]; found {
			earliest = min(earliest, e.time())
		}
	}
	if !h.follows(earliest) {
		return
	}
	h.Time = max(h.Time, earliest)
	for _, c := range comparisons {
		if e, found := c.Users[h.User]; found && e.time() <= h.Time {
			l.credit(c, h)
		}
	}
}

// creditHeld credits the conversions that came before a user's first exposure did. If they had a later one, before is
// that, and what followed it has been credited already.
func (l *ledger) creditHeld(upstream string, c *comparison, e exposure, before entry) {
	for _, h := range l.byUser[e.User] {
		if h.Upstream == upstream && h.follows(e.Time) && (before == 0 || !h.Credited || h.Time < before.time()) {
			h.Time = max(h.Time, e.Time)
			l.credit(c, h)
		}
	}
}

// follows reports whether the conversion can be the effect of an exposure. It runs ahead of one at most.
func (h *held) follows(exposed int64) bool {
	return h.Time >= exposed || !h.Credited && h.Time >= exposed-lead.Milliseconds()
}

func (l *ledger) credit(c *comparison, h *held) {
	if !h.Credited {
		h.Credited = true
		l.book(h.Upstream).Credited++
	}
	l.Entries += c.credit(h.User, h.Goal, h.Value, l.Entries < l.bounds.AllEntries)
}

// indexOf returns where a conversion is looked up, and under what. One that has been resolved is under neither.
func (l *ledger) indexOf(h *held) (map[hash][]*held, hash) {
	if h.User != 0 {
		return l.byUser, h.User
	}
	return l.byRequest, h.Request
}

func (l *ledger) index(h *held) {
	if index, key := l.indexOf(h); key != 0 {
		index[key] = append(index[key], h)
	}
}

// release lets go of the conversions that are too old or too many.
func (l *ledger) release() {
	for len(l.Held) > l.bounds.Held || len(l.Held) > 0 && l.Now-l.Held[0].Stored > holdFor.Milliseconds() {
		oldest := l.Held[0]
		l.Held[0], l.Held = nil, l.Held[1:]
		if index, key := l.indexOf(oldest); len(index[key]) > 0 && index[key][0] == oldest {
			if index[key][0], index[key] = nil, index[key][1:]; len(index[key]) == 0 {
				delete(index, key)
			}
		}
	}
}
