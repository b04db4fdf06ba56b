package attribution

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
)

// bounds caps a ledger, and with it a node's memory and a checkpoint's size.
type bounds struct {
	// Entries is where new users are turned away, and AllEntries where those who are in can reach no further goal.
	Entries, AllEntries int
	// Keys is the fewest conversions that are remembered, to tell duplicates, and Held the most that wait.
	Keys, Held int
}

var standardBounds = bounds{Entries: 3_500_000, AllEntries: 4_000_000, Keys: 400_000, Held: 100_000}

// ledger is the fold of the stream's events. Its exported fields are a checkpoint, and its times are in milliseconds.
// All that it does depends on those events alone.
type ledger struct {
	// Sequence is the last message folded, Now the stream's time at it, and Bytes the size of all so far.
	Sequence uint64
	Now      int64
	Bytes    int64
	// Writers has each node's last event, since one whose write was not confirmed is sent again.
	Writers map[string]writer
	Books   map[string]*book
	Entries int
	// FullSince is when the entries reached their bound, or 0.
	FullSince int64
	// Closings rises whenever users are forgotten.
	Closings          int64
	SweptAt           int64
	Dropped, Rejected int64
	Keys              generations[bool]
	// Held is the latest conversions, oldest first, for exposures that are still on their way.
	Held []*held

	bounds    bounds
	byUser    map[hash][]*held
	byRequest map[hash][]*held
}

type writer struct {
	Serial uint32
	At     int64
}

// book is one upstream's part of the ledger.
type book struct {
	// Comparisons is in the order of opening.
	Comparisons                    []*comparison
	Received, Credited, Duplicates int64
	Touched                        int64
}

func newLedger(b bounds) *ledger {
	return &ledger{Writers: map[string]writer{}, Books: map[string]*book{}, bounds: b, byUser: map[hash][]*held{}, byRequest: map[hash][]*held{}}
}

// fold takes the stream's next message. Any that it has skipped are gone.
func (l *ledger) fold(message broker.Stored) {
	l.Dropped += int64(message.Sequence - l.Sequence - 1)
	l.Sequence, l.Bytes = message.Sequence, l.Bytes+int64(len(message.Body)+broker.HeaderRoom)
	e, err := decodeEvent(message.Body)
	if err != nil || e.Data.Retention < int64(minRetention.Seconds()) {
		l.Dropped++
		return
	}
	if e.Serial != 0 {
		if e.Serial <= l.Writers[e.Source].Serial {
			return
		}
		l.Writers[e.Source] = writer{e.Serial, message.Time.UnixMilli()}
	}
	l.apply(e.Data, message.Time, e.Time)
}

// apply takes facts that were stored at one time, and sent at another by their node's clock.
func (l *ledger) apply(f facts, stored, sent time.Time) {
	l.Now = max(l.Now, stored.UnixMilli())
	l.sweep(time.Duration(f.Retention) * time.Second)
	for _, group := range f.Exposures {
		if group.valid() {
			l.expose(group, sent.UnixMilli())
		}
	}
	for _, m := range f.Moves {
		l.move(m)
	}
	for _, c := range f.Conversions {
		l.receive(c)
	}
	for _, r := range f.Requests {
		l.resolve(r)
	}
	for _, t := range f.Traffic {
		l.count(t)
	}
}

func (l *ledger) book(upstream string) *book {
	if l.Books[upstream] == nil {
		l.Books[upstream] = &book{}
	}
	l.Books[upstream].Touched = l.Now
	return l.Books[upstream]
}

// find returns the open comparison that a place belongs to, or nil.
func (l *ledger) find(p place) *comparison {
	id := p.comparisonID()
	for _, c := range l.opened(p.Upstream) {
		if c.ID == id {
			return c
		}
	}
	return nil
}

func (l *ledger) opened(upstream string) []*comparison {
	if l.Books[upstream] == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.Books[upstream].Comparisons), func(c *comparison) bool { return !c.open() })
}

func (l *ledger) findOrOpen(p place) *comparison {
	b, c := l.book(p.Upstream), l.find(p)
	if c == nil {
		l.makeRoomIn(b)
		c = newComparison(p, l.Now)
		b.Comparisons = append(b.Comparisons, c)
	}
	return c
}

func (l *ledger) expose(group exposures, sent int64) {
	c := l.findOrOpen(group.place)
	stratum, arm := c.stratum(group.place), c.arm(group.place)
	for _, e := range group.Users {
		c.touch(e.Time, e.Time)
		before, found := c.Users[e.User]
		if stratum < 0 || !found && !l.admits(e.Time, sent) {
			c.TurnedAway++
			continue
		}
		if !found {
			l.Entries++
		}
		if c.expose(e.User, newEntry(e.Time, stratum, arm)) {
			l.creditHeld(group.Upstream, c, e, before)
		}
	}
}

// admits draws the line at a time, not at a count. Events list users arm by arm, so a count would cut one arm short.
func (l *ledger) admits(exposed, sent int64) bool {
	if l.FullSince == 0 && l.Entries >= l.bounds.Entries {
		l.FullSince = sent
	}
	return l.FullSince == 0 || exposed <= l.FullSince && l.Entries < l.bounds.AllEntries
}

func (l *ledger) count(t traffic) {
	l.Rejected += t.Rejected
	if t.valid() {
		c := l.findOrOpen(t.place)
		c.touch(t.First, t.Last)
		c.Counts[c.arm(t.place)].add(t.counts)
		return
	}
	affected := l.opened(t.Upstream)
	for _, c := range affected {
		c.Dropped += t.Dropped
	}
	if len(affected) == 0 {
		l.Dropped += t.Dropped
	}
}

func (l *ledger) upstreams() []string { return slices.Sorted(maps.Keys(l.Books)) }
