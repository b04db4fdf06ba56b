package traffic

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const maxBacklogBytes = 16 << 20

// parcel is a message for one of the streams.
type parcel struct {
	shelf *shelf
	// start is its slice's.
	start int64
	// id lets the server drop a copy, when a write that seemed to fail is made again.
	id   string
	body []byte
}

// backlog holds what waits to be stored. In an outage it keeps what the streams would: the latest of each. If that is too
// much, seconds make room for minutes, which are kept for longer.
type backlog struct {
	added   chan struct{}
	dropped atomic.Uint64

	mu      sync.Mutex // guards the fields below
	parcels []parcel
	bytes   int
}

func newBacklog() *backlog { return &backlog{added: make(chan struct{}, 1)} }

func (b *backlog) add(p parcel) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.parcels, b.bytes = append(b.parcels, p), b.bytes+len(p.body)
	b.dropWhere(func(old parcel) bool { return p.start-old.start > int64(old.shelf.span/time.Second) })
	b.dropWhere(func(old parcel) bool { return b.bytes > maxBacklogBytes && old.shelf.step == time.Second })
	b.dropWhere(func(parcel) bool { return b.bytes > maxBacklogBytes })
	select {
	case b.added <- struct{}{}:
	default:
	}
}

// dropWhere goes from the oldest to the latest.
func (b *backlog) dropWhere(unwanted func(parcel) bool) {
	b.parcels = slices.DeleteFunc(b.parcels, func(p parcel) bool {
		if !unwanted(p) {
			return false
		}
		b.bytes -= len(p.body)
		b.dropped.Add(1)
		return true
	})
}

// take waits for the oldest parcel. It returns false once closing is closed and none is left.
func (b *backlog) take(closing <-chan struct{}) (parcel, bool) {
	for {
		if p, ok := b.pop(); ok {
			return p, true
		}
		select {
		case <-b.added:
		case <-closing:
			return b.pop()
		}
	}
}

func (b *backlog) pop() (parcel, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.parcels) == 0 {
		return parcel{}, false
	}
	p := b.parcels[0]
	b.parcels, b.bytes = slices.Delete(b.parcels, 0, 1), b.bytes-len(p.body)
	return p, true
}
