package retry

import (
	"sync"
	"time"
)

const (
	// A budget is one retry for each requestsPerRetry of the last budgetSeconds, and at least leastEachSecond.
	requestsPerRetry, budgetSeconds, leastEachSecond = 10, 10, 10
)

// Budget keeps retries from multiplying the load on an upstream that is failing. The zero value is ready to use.
type Budget struct {
	mu      sync.Mutex // guards seconds
	seconds [budgetSeconds]second
}

type second struct{ number, requests, retries int64 }

func (b *Budget) at(now time.Time) *second {
	number := now.Unix()
	s := &b.seconds[number%budgetSeconds]
	if s.number != number {
		*s = second{number: number}
	}
	return s
}

// Earn counts a request that was let through to the upstream.
func (b *Budget) Earn(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.at(now).requests++
}

// Spend reports whether there was room for a retry. A server that dies breaks all its connections at once, so a retry
// of a broken one may also use what the earlier seconds have left of their least.
func (b *Budget) Spend(now time.Time, broken bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	current, requests, retries := b.at(now), int64(0), int64(0)
	for _, s := range b.seconds {
		if current.number-s.number < budgetSeconds {
			requests, retries = requests+s.requests, retries+s.retries
		}
	}
	saved := broken && retries < leastEachSecond*budgetSeconds
	if !saved && current.retries >= leastEachSecond && (retries+1)*requestsPerRetry > requests {
		return false
	}
	current.retries++
	return true
}
