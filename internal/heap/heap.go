// Package heap paces the garbage collector to a node's work.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	paceEvery = 500 * time.Millisecond
	// A node is busy if it allocates busyBytes in that time. Its heap may then grow by at least busyRoom, since each
	// collection of a small heap costs far more than the garbage that it frees.
	busyBytes, busyRoom = 4 << 20, 48 << 20
	// Tables count from largeTables on, and the heap may always grow by leastGrowth percent.
	largeTables, leastGrowth = 16 << 20, 15
	// leastLive is what the runtime takes a smaller heap for.
	leastLive = 4 << 20
)

// Pace runs until ctx is done, unless GOGC is set. tables returns the part of the heap that makes little garbage.
func Pace(ctx context.Context, tables func() int) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocated uint64
	for ticks, growth := time.Tick(paceEvery), 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(samples)
		busy := allocated > 0 && samples[1].Value.Uint64()-allocated > busyBytes
		allocated = samples[1].Value.Uint64()
		// To set it stops the world, so small changes are left.
		if next := growthFor(tables(), int(samples[0].Value.Uint64()), busy); max(next, growth) > min(next, growth)*9/8 {
			growth = next
			debug.SetGCPercent(growth)
		}
	}
}

// growthFor returns the percentage that gives the rest of the heap the room that it would have without the tables.
func growthFor(tables, live int, busy bool) int {
	live = max(live, tables, leastLive)
	room := live
	if tables >= largeTables {
		room -= tables
	} else if busy {
		room = max(room, busyRoom)
	}
	return max(leastGrowth, 100*room/live)
}
