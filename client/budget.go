package client

import (
	"net/http"
	"sync"
	"time"
)

// A transport may make retryReserve retries at once. Each request earns it retryShare of one more, and so does time, by retriesASecond.
const retryReserve, retryShare, retriesASecond = 20, 0.2, 2

// budget keeps retries from multiplying the load on a service that is failing. The zero value is full.
type budget struct {
	mu    sync.Mutex // guards the fields below
	spent float64
	at    time.Time
}

func (b *budget) earn() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(0, b.spent-retryShare)
}

// spend reports whether there may be a retry after that reply, which is nil for an error. One that waits out a 429 costs
// nothing: the limit holds the load, and the wait is its own.
func (b *budget) spend(res *http.Response) bool {
	if res != nil && res.StatusCode == http.StatusTooManyRequests && retryAfter(res.Header) > 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.spent, b.at = max(0, b.spent-now.Sub(b.at).Seconds()*retriesASecond), now; b.spent+1 > retryReserve {
		return false
	}
	b.spent++
	return true
}
