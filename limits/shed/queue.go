package shed

import (
	"net/netip"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	maxQueued = 512
	// maxCallers bounds the callers whose turns are remembered. It is more than maxQueued.
	maxCallers = 4096
	// credit is how many turns a caller that has been quiet may take ahead of those that keep the queue full.
	credit = 32
	// priorities is how many there are, for a route and for a caller.
	priorities = int(record.Critical-record.Low) + 1
)

// caller is who shares fairly with whom: those of one rank.
type caller struct {
	rank     int
	consumer string
	network  netip.Addr
}

func rank(route, consumer record.Priority) int {
	return int(route-record.Low)*priorities + int(consumer-record.Low)
}

func callerOf(r *record.Record) caller {
	c := caller{rank: rank(r.Priority, r.CallerPriority), consumer: r.Consumer}
	if c.consumer == "" {
		if c.network = r.Client.Unmap(); c.network.Is6() {
			c.network = netip.PrefixFrom(c.network, 64).Masked().Addr()
		}
	}
	return c
}

// line is one caller's waiting tickets, linked from oldest to newest.
type line struct {
	rank int
	// turn counts the caller's admissions from the queue. The lowest goes next.
	turn           int64
	length         int
	oldest, newest *ticket
}

// queue orders the tickets that wait for a slot. The zero value is empty.
type queue struct {
	// length counts the tickets, and urgent those of them that are.
	length, urgent int
	lines          map[caller]*line
	// waiting is the lines that are not empty.
	waiting []*line
	// turns is where a quiet caller starts in each rank: credit behind the highest turn taken.
	turns [priorities * priorities]int64
}

func (q *queue) push(t *ticket, from caller) {
	l := q.lines[from]
	if l == nil {
		l = q.open(from)
	}
	if l.length == 0 {
		l.turn, l.oldest = max(l.turn, q.turns[l.rank]), t
		q.waiting = append(q.waiting, l)
	} else {
		l.newest.newer = t
	}
	t.line, t.older, l.newest = l, l.newest, t
	l.length++
	if q.length++; t.urgent {
		q.urgent++
	}
}

func (q *queue) open(from caller) *line {
	if q.lines == nil {
		q.lines = map[caller]*line{}
	}
	if len(q.lines) >= maxCallers {
		for known, l := range q.lines {
			if l.length == 0 {
				delete(q.lines, known)
			}
		}
	}
	l := &line{rank: from.rank}
	q.lines[from] = l
	return l
}

func (q *queue) remove(t *ticket) {
	l := t.line
	if t.older == nil {
		l.oldest = t.newer
	} else {
		t.older.newer = t.newer
	}
	if t.newer == nil {
		l.newest = t.older
	} else {
		t.newer.older = t.older
	}
	t.line, t.older, t.newer = nil, nil, nil
	if q.length--; t.urgent {
		q.urgent--
	}
	if l.length--; l.length == 0 {
		i := slices.Index(q.waiting, l)
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
}

// charge counts a turn for the caller of a ticket that is about to be admitted.
func (q *queue) charge(t *ticket) {
	l := t.line
	l.turn++
	q.turns[l.rank] = max(q.turns[l.rank], l.turn-credit)
}

// overShare reports whether a ticket's caller has all but used up its credit.
func (q *queue) overShare(t *ticket) bool { return t.line.turn-q.turns[t.line.rank] > credit*3/4 }

// best returns the ticket to admit next: of the highest rank, from the caller who has had the fewest turns.
// The queue must not be empty.
func (q *queue) best(newestFirst bool) *ticket {
	best := q.waiting[0]
	for _, l := range q.waiting[1:] {
		switch {
		case l.rank != best.rank:
			if l.rank > best.rank {
				best = l
			}
		case l.turn != best.turn:
			if l.turn < best.turn {
				best = l
			}
		case newestFirst && l.newest.number > best.newest.number, !newestFirst && l.oldest.number < best.oldest.number:
			best = l
		}
	}
	if newestFirst {
		return best.newest
	}
	return best.oldest
}

// worst returns the ticket to turn out next: of the lowest rank, the oldest of the caller with the most waiting.
// The queue must not be empty.
func (q *queue) worst() *ticket {
	worst := q.waiting[0]
	for _, l := range q.waiting[1:] {
		switch {
		case l.rank != worst.rank:
			if l.rank < worst.rank {
				worst = l
			}
		case l.length > worst.length, l.length == worst.length && l.oldest.number < worst.oldest.number:
			worst = l
		}
	}
	return worst.oldest
}
