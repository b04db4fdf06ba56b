package limits

import (
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/tidegate/tidegate/internal/selector"
)

// shard is a hash table with open addressing. A Go map takes twice the memory for each counter, and the garbage
// collector doubles that again.
type shard struct {
	mu      sync.Mutex // guards all that follows
	entries []entry
	count   int
	// rests has the counters that do not fit in an entry, and slots how many slots those hold.
	rests map[selector.Key]*counter
	slots int
	// unsaved is the lasting counters that have changed. It is nil unless the table is being saved.
	unsaved map[selector.Key]bool
}

// entry is free if it has no policy. For a window, at is the time of its last slot.
type entry struct {
	key    selector.Key
	used   float64
	at     int64
	policy *Policy
}

// homeSeed keeps callers from choosing keys that crowd one place.
var homeSeed = maphash.MakeSeed()

func (s *shard) home(key selector.Key) int {
	place, _ := bits.Mul64(maphash.Comparable(homeSeed, key), uint64(len(s.entries)))
	return int(place)
}

// find returns the key's entry, or the free one where it belongs.
func (s *shard) find(key selector.Key) int {
	if len(s.entries) == 0 {
		s.resize()
	}
	i := s.home(key)
	for s.entries[i].policy != nil && s.entries[i].key != key {
		i = (i + 1) % len(s.entries)
	}
	return i
}

// resize leaves the table some three fifths full.
func (s *shard) resize() {
	const least = 16
	old := s.entries
	s.entries = make([]entry, max(least, s.count*5/3))
	for _, e := range old {
		if e.policy != nil {
			s.entries[s.find(e.key)] = e
		}
	}
}

// load returns a copy of an entry's counter. Its slots are shared, so it must be stored if they are changed.
func (s *shard) load(e *entry) counter {
	if e.policy != nil && (e.policy.Kind == Window || e.policy.WarmUp > 0) {
		if rest := s.rests[e.key]; rest != nil {
			return *rest
		}
	}
	return counter{used: e.used, at: e.at}
}

// store puts a counter at the place that find gave.
func (s *shard) store(i int, key selector.Key, p *Policy, c counter) {
	if c.used == 0 && c.warmth == (warmth{}) {
		s.remove(i)
		return
	}
	e, at := &s.entries[i], c.at
	if e.policy == nil {
		s.count++
	}
	if len(c.slots) > 0 {
		at = c.slots[len(c.slots)-1].at
	}
	s.noteChange(e)
	*e = entry{key: key, used: c.used, at: at, policy: p}
	s.noteChange(e)
	if s.dropRest(key); len(c.slots) > 1 || at > c.at || p.WarmUp > 0 {
		if s.rests == nil {
			s.rests = map[selector.Key]*counter{}
		}
		s.rests[key], s.slots = new(c), s.slots+len(c.slots)
	}
	if s.count*6 > len(s.entries)*5 {
		s.resize()
	}
}

func (s *shard) dropRest(key selector.Key) {
	if rest := s.rests[key]; rest != nil {
		s.slots -= len(rest.slots)
		delete(s.rests, key)
	}
}

func (s *shard) noteChange(e *entry) {
	if s.unsaved != nil && e.policy != nil && e.policy.Lasting() {
		s.unsaved[e.key] = true
	}
}

// remove frees an entry, and moves up those that had to pass it.
func (s *shard) remove(hole int) {
	if s.entries[hole].policy == nil {
		return
	}
	s.noteChange(&s.entries[hole])
	s.dropRest(s.entries[hole].key)
	size := len(s.entries)
	for i := (hole + 1) % size; s.entries[i].policy != nil; i = (i + 1) % size {
		if (i-s.home(s.entries[i].key)+size)%size >= (i-hole+size)%size {
			s.entries[hole], hole = s.entries[i], i
		}
	}
	s.entries[hole], s.count = entry{}, s.count-1
}

// removeIf may ask twice about an entry that it keeps.
func (s *shard) removeIf(unwanted func(*entry) bool) {
	for i := range s.entries {
		for s.entries[i].policy != nil && unwanted(&s.entries[i]) {
			s.remove(i)
		}
	}
	if s.count*4 < len(s.entries) {
		s.resize()
	}
	if len(s.rests) == 0 {
		s.rests = nil // a map never gives its memory back
	}
}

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
		c := s.load(e)
		if c.reckon(e.policy, false, now(e.policy)).wait(1) > 0 {
			continue
		}
		if sampled++; math.Abs(c.used) < least {
			victim, least = i, math.Abs(c.used)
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
		return float64(now-e.at-p.cooling())*slowest >= e.used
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
