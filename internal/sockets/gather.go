package sockets

import (
	"runtime"
	"sync/atomic"
	"time"
)

var (
	started = time.Now()
	// gatheredAt is when Gather was last called, since started.
	gatheredAt atomic.Int64
	// crowdedGap is the time between calls under which every core is busy.
	crowdedGap = 60 * time.Microsecond / time.Duration(runtime.GOMAXPROCS(0))
)

// Gather comes before a system call on a socket. On a busy node it lets the requests that are ready run first, so that their
// calls follow one another. A write then seldom has to wake its reader, and a read more often finds something.
func Gather() {
	now := time.Since(started)
	if now-time.Duration(gatheredAt.Swap(int64(now))) < crowdedGap {
		runtime.Gosched()
	}
}
