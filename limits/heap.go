package limits

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// The collector is left alone until the tables take largeTables, and always lets the heap grow by leastGrowth percent.
	largeTables              = 16 << 20
	usualGrowth, leastGrowth = 100, 15
)

// heap is the part of the process's that all tables take.
var heap tableHeap

// tableHeap keeps the collector from reserving as much again as the tables take, which make little garbage.
type tableHeap struct {
	mu    sync.Mutex // guards bytes
	bytes int
}

// grow leaves an operator's GOGC in force.
func (h *tableHeap) grow(by int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasLarge := h.bytes >= largeTables
	if h.bytes += by; (wasLarge || h.bytes >= largeTables) && os.Getenv("GOGC") == "" {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(growthFor(h.bytes, int(live[0].Value.Uint64())))
	}
}

// growthFor returns the percentage that gives the rest of the heap the room that it would have without the tables.
func growthFor(tables, live int) int {
	if tables < largeTables {
		return usualGrowth
	}
	return max(leastGrowth, usualGrowth*(live-tables)/max(live, tables))
}
