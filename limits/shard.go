package limits

import (
	"hash/maphash"
	"maps"
	"math"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tidegate/tidegate/internal/selector"
)

// shard is a hash table with open addressing. A Go map takes twice the memory for each counter, and the garbage
// collector doubles that again.
type shard struct {
	mu      sync.Mutex // guards all that follows
	entries []entry
	count   int
	// maxKeys never changes.
	maxKeys int
	// rests has the counters that do not fit in an entry, and restBytes is about the memory that they take.
	rests     map[selector.Key]*counter
	restBytes int
	// scaled has the scaled policies stored since the last sweep. Each request makes its own, and keys share one.
	scaled map[Policy]*Policy
	// unsaved is the lasting counters that have changed. It is nil unless the table is being saved.
	unsaved map[selector.Key]bool
}

// entry is free if it has no policy. For a window, at is the time of its last slot.
type entry struct {
	key selector.Key
	// use is the bits of the counter's used, or a window's packed slots.
	use    uint64
	at     int64
	policy *Policy
}

func (e *entry) used() float64 { return math.Float64frombits(e.use) }

const (
	// bytesPerKey is a shard's memory for each key that it may hold. A little of that is left when it holds them all.
	bytesPerKey = 53
	// restOverhead is a counter and its place in a map.
	restOverhead = 104
)

func (s *shard) bytes() int { return len(s.entries)*int(unsafe.Sizeof(entry{})) + s.restBytes }

func (c *counter) bytes() int { return restOverhead + cap(c.slots)*int(unsafe.Sizeof(slot{})) }

// crowded reports whether windows must make do with less memory.
func (s *shard) crowded() bool { return s.bytes() > s.maxKeys*bytesPerKey }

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

// resize leaves the table three fifths full, or up to four fifths as it nears the most keys that it may hold.
func (s *shard) resize() {
	const least = 16
	old := s.entries
	s.entries = make([]entry, max(least, min(s.count*5/3, max(s.count, s.maxKeys)*5/4+1)))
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
		if e.policy.Kind == Window && e.use&packedFlag != 0 {
			return unpack(e.use, e.at, e.policy)
		}
	}
	return counter{used: e.used(), at: e.at}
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
	*e = entry{key: key, use: math.Float64bits(c.used), at: at, policy: s.intern(p)}
	s.noteChange(e)
	if s.dropRest(key); len(c.slots) > 1 || at > c.at || p.WarmUp > 0 {
		s.storeRest(e, c)
	}
	if s.count*6 > len(s.entries)*5 {
		s.resize()
	}
}

func (s *shard) intern(p *Policy) *Policy {
	if p.Scale == 0 {
		return p
	}
	if s.scaled == nil {
		s.scaled = map[Policy]*Policy{}
	}
	if s.scaled[*p] == nil {
		s.scaled[*p] = p
	}
	return s.scaled[*p]
}

func (s *shard) storeRest(e *entry, c counter) {
	if s.crowded() {
		if packed, fits := pack(c, e.policy); fits {
			e.use = packed
			return
		}
	}
	if s.rests == nil {
		s.rests = map[selector.Key]*counter{}
	}
	s.rests[e.key], s.restBytes = new(c), s.restBytes+c.bytes()
}

// compact packs windows for as long as the shard is crowded. It spares one at its limit, whose caller has been told
// when to come back.
func (s *shard) compact(now int64) {
	before := len(s.rests)
	for key, rest := range s.rests {
		if !s.crowded() {
			break
		}
		e := &s.entries[s.find(key)]
		if _, atLimit := s.gauge(e, now); atLimit {
			continue
		}
		if packed, fits := pack(*rest, e.policy); fits {
			e.use = packed
			s.dropRest(key)
			s.noteChange(e)
		}
	}
	if len(s.rests) < before {
		s.rests = maps.Collect(maps.All(s.rests)) // a map never gives its memory back
	}
}

// gauge returns how an entry stands, without changing it.
func (s *shard) gauge(e *entry, now int64) (used float64, atLimit bool) {
	c := s.load(e)
	atLimit = c.reckon(e.policy, false, now).wait(1) > 0
	return c.used, atLimit
}

func (s *shard) dropRest(key selector.Key) {
	if rest := s.rests[key]; rest != nil {
		s.restBytes -= rest.bytes()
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
	if s.scaled = nil; len(s.rests) == 0 {
		s.rests = nil // a map never gives its memory back
	}
}
