package attribution

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// These bound what waits for the store. While NATS is up, that is a second's worth.
	maxQueuedExposures, maxQueuedConversions, maxCells = 1 << 19, 1 << 16, 1 << 13

	// maxPlaces is those of a request with a release and eight experiments.
	maxPlaces = 17
)

// tally gathers what records say until it is taken. Counts are exact. Exposures and conversions queue up to a bound,
// beyond which they are dropped and counted.
type tally struct {
	dropped atomic.Uint64

	mu    sync.Mutex // guards all below, and is never held for I/O
	cells map[cellKey]*cell
	// seen spares the queue the users who are back with the same arms. Forgetting one only costs a look at the ledger.
	seen        marks
	exposures   int
	conversions []Conversion
	// lost is by upstream, or under "" where that is not known.
	lost     map[string]int64
	rejected int64
	// undrawn is the users who may have moved, at the upstreams in compared.
	undrawn       map[destination][]sighting
	queuedUndrawn int
	compared      map[string]bool
}

// cellKey goes by the addresses of splits, which never change.
type cellKey struct {
	upstream, experiment, release, group string
	releases, groups                     *record.Split
}

type cell struct {
	traffic
	fingerprint uint64
	users       []sighting
}

type sighting struct {
	user digest
	time int64
}

func newTally() *tally {
	return &tally{cells: map[cellKey]*cell{}, lost: map[string]int64{}, undrawn: map[destination][]sighting{}, compared: map[string]bool{}}
}

// count takes a request that was drawn into a release or a group.
func (t *tally) count(rec *record.Record) {
	service, wait := rec.Service()
	if service == record.Untried {
		return
	}
	bin, now := latencyBin(wait), rec.Start.UnixMilli()
	t.mu.Lock()
	defer t.mu.Unlock()
	cells := make([]*cell, 0, maxPlaces)
	if rec.Split != nil {
		cells = t.appendCell(cells, cellKey{upstream: rec.Upstream, release: rec.Release, releases: rec.Split}, now)
	}
	for _, g := range rec.ABGroups {
		key := cellKey{upstream: rec.Upstream, experiment: g.Experiment, group: g.Group, groups: g.Split}
		if cells = t.appendCell(cells, key, now); rec.Split != nil {
			key.release, key.releases = rec.Release, rec.Split
			cells = t.appendCell(cells, key, now)
		}
	}
	mark := binary.LittleEndian.Uint64(rec.User.Key[:])
	for _, c := range cells {
		c.count(service, bin, rec.User.Known)
		c.First, c.Last, mark = min(c.First, now), max(c.Last, now), mark+c.fingerprint
	}
	if rec.User.Known {
		t.expose(cells, sighting{rec.User.Key, now}, mark)
	}
}

func (t *tally) appendCell(cells []*cell, key cellKey, now int64) []*cell {
	c := t.cells[key]
	if c == nil {
		if len(t.cells) >= maxCells {
			t.lose(key.upstream, 1)
			return cells
		}
		at := key.place()
		c = &cell{traffic: traffic{place: at, counts: counts{Latency: map[int]int64{}}, First: now}, fingerprint: at.fingerprint()}
		if t.cells[key] = c; key.releases != nil {
			t.compared[key.upstream] = true
		}
	}
	return append(cells, c)
}

func (k cellKey) place() place {
	p := place{Upstream: k.upstream, Experiment: k.experiment}
	if k.releases != nil {
		p.Rollout, p.Release = k.releases.Rollout, &draw{k.release, k.releases.Control, k.releases.Shares}
	}
	if k.groups != nil {
		p.Group = &draw{k.group, k.groups.Control, k.groups.Shares}
	}
	return p
}

// expose does not mark a user whose exposure is dropped, so their next request makes up for it.
func (t *tally) expose(cells []*cell, s sighting, mark uint64) {
	if t.seen.has(mark) {
		return
	}
	if t.exposures+len(cells) > maxQueuedExposures {
		for _, c := range cells {
			c.Dropped++
		}
		t.dropped.Add(uint64(len(cells)))
		return
	}
	t.seen.add(mark)
	t.exposures += len(cells)
	for _, c := range cells {
		c.users = append(c.users, s)
	}
}

// forgetUsers has every user exposed again, for a ledger that may have lost them.
func (t *tally) forgetUsers() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = marks{}
}

// convert queues conversions for which nobody awaits an answer.
func (t *tally) convert(conversions ...Conversion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range conversions {
		if len(t.conversions) < maxQueuedConversions {
			t.conversions = append(t.conversions, c)
			continue
		}
		for _, upstream := range c.upstreams {
			t.lose(upstream, 1)
		}
	}
}

func (t *tally) lose(upstream string, n int64) {
	t.lost[upstream] += n
	t.dropped.Add(uint64(n))
}

// miss counts messages that could not be used: those lost unread, and those that were not valid.
func (t *tally) miss(lost, rejected int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rejected += rejected; lost > 0 {
		t.lose("", lost)
	}
}

func (t *tally) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.cells)+len(t.conversions)+len(t.lost)+len(t.undrawn) == 0 && t.rejected == 0
}

// harvest is what was taken from a tally.
type harvest struct {
	sightings   []sightings
	conversions []Conversion
	traffic     []traffic
}

type sightings struct {
	place
	users []sighting
}

// take empties the queues, and the counts too if asked.
func (t *tally) take(withCounts bool) (h harvest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h.conversions, t.conversions, t.exposures = t.conversions, nil, 0
	for _, c := range t.cells {
		if len(c.users) > 0 {
			h.sightings, c.users = append(h.sightings, sightings{c.place, c.users}), nil
		}
		if withCounts {
			h.traffic = append(h.traffic, c.traffic)
		}
	}
	if !withCounts {
		return h
	}
	for upstream, n := range t.lost {
		h.traffic = append(h.traffic, traffic{place: place{Upstream: upstream}, counts: counts{Dropped: n}})
	}
	if t.rejected > 0 {
		h.traffic = append(h.traffic, traffic{Rejected: t.rejected})
	}
	clear(t.cells)
	clear(t.lost)
	t.rejected = 0
	return h
}
