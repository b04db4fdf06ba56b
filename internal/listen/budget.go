package listen

import (
	"cmp"
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/listen/lean"
)

const (
	maxRefusing = 64
	// evictAfter is how long a connection must have been idle to give way to a new one. One that is in use
	// would lose the request that is on its way.
	evictAfter = lean.RestsAfter
)

// Budget counts the connections of the servers that share it.
type Budget struct {
	limits Limits
	most   int64
	open   atomic.Int64
	// refusing has a place for each connection that is being told that there is no room.
	refusing chan struct{}

	mu sync.Mutex // guards the lists, and each socket's place in them
	// Each is of *socket, longest idle first. The lean loop's are in rested, since it tells of them only later.
	idle, rested list.List
}

// NewBudget returns a budget with no connection open.
func NewBudget(limits Limits) *Budget {
	return &Budget{limits: limits, most: cmp.Or(limits.Max, DefaultMax()), refusing: make(chan struct{}, maxRefusing)}
}

// Use returns how many connections are open, and how many may be.
func (b *Budget) Use() (open, most int64) { return b.open.Load(), b.most }

// take counts a new connection, closing the one that has been idle longest if that is the only way.
func (b *Budget) take() bool {
	if b.open.Add(1) <= b.most {
		return true
	}
	var victim *socket
	b.mu.Lock()
	b.passOverThoseBehind()
	longest := evictAfter
	for _, first := range []*list.Element{b.idle.Front(), b.rested.Front()} {
		if first == nil {
			continue
		}
		if c := first.Value.(*socket); time.Since(c.idleSince) >= longest {
			victim, longest = c, time.Since(c.idleSince)
		}
	}
	if victim != nil {
		victim.idleIn.Remove(victim.idle)
	}
	b.mu.Unlock()
	if victim == nil {
		b.open.Add(-1)
		return false
	}
	_ = victim.Close()
	return true
}

// passOverThoseBehind sends to the back any whose caller has yet to take its last frames, since closing it would free nothing.
func (b *Budget) passOverThoseBehind() {
	for range b.idle.Len() {
		c := b.idle.Front().Value.(*socket)
		if time.Since(c.idleSince) < evictAfter || !c.callerIsBehind() {
			return
		}
		b.idle.MoveToBack(c.idle)
		c.idleSince = time.Now()
	}
}

// setIdle is told for how long the connection has been so already, which is nothing or at least evictAfter.
func (b *Budget) setIdle(c *socket, idle bool, already time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.idle != nil {
		c.idleIn.Remove(c.idle)
	}
	if c.idle = nil; !idle || c.closed.Load() {
		return
	}
	line := &b.idle
	if already > 0 {
		line = &b.rested
	}
	c.idle, c.idleIn, c.idleSince = line.PushBack(c), line, time.Now().Add(-already)
}
