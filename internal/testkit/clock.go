package testkit

import (
	"sync/atomic"
	"time"
)

// Clock moves only when told to. The zero value is ready to use.
type Clock struct{ elapsed atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return time.Unix(1_800_000_000, c.elapsed.Load()) }

// Advance moves the clock on.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }
