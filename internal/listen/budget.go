package listen

import (
	"cmp"
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxRefusing = 64
	// evictAfter is how long a connection must have been idle to give way to a new one. One that is in use
	// would lose the request that is on its way.
	evictAfter = time.Second
)

// Budget counts the connections of the servers that share it.
type Budget struct {
	limits Limits
	most   int64
	open   atomic.Int64
	// refusing has a place for each connection that is being told that there is no room.
	refusing chan struct{}

	mu   sync.Mutex // guards idle, and each socket's place in it
	idle list.List  // of *socket, longest idle first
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
	if first := b.idle.Front(); first != nil && time.Since(first.Value.(*socket).idleSince) >= evictAfter {
		victim = b.idle.Remove(first).(*socket)
	}
	b.mu.Unlock()
	if victim == nil {
		b.open.Add(-1)
		return false
	}
	_ = victim.Close()
	return true
}

func (b *Budget) setIdle(c *socket, idle bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.idle != nil {
		b.idle.Remove(c.idle)
	}
	if c.idle = nil; idle && !c.closed.Load() {
		c.idle, c.idleSince = b.idle.PushBack(c), time.Now()
	}
}
