// Package queue hands work from requests to a background goroutine without ever blocking them.
package queue

import (
	"context"
	"sync/atomic"
)

// Queue is bounded and lossy: when it is full, new items are dropped and counted. Do not use it for anything
// that must be counted exactly, since it drops most under the very load that matters.
type Queue[T any] struct {
	items   chan T
	closing chan struct{}
	drained chan struct{}
	dropped atomic.Uint64
}

// maxBatch bounds what the consumer holds outside the queue.
const maxBatch = 256

// New starts a queue. consume gets the items in order, in batches of whatever is waiting, and must not keep
// the slice.
func New[T any](capacity int, consume func(batch []T)) *Queue[T] {
	q := &Queue[T]{items: make(chan T, capacity), closing: make(chan struct{}), drained: make(chan struct{})}
	go q.run(consume)
	return q
}

// Offer adds an item, or drops it and returns false if the queue is full.
func (q *Queue[T]) Offer(item T) bool {
	select {
	case q.items <- item:
		return true
	default:
		q.dropped.Add(1)
		return false
	}
}

// Lost counts items that were accepted, or never offered, and could not be delivered.
func (q *Queue[T]) Lost(n int) { q.dropped.Add(uint64(n)) }

// Dropped returns how many items were not delivered.
func (q *Queue[T]) Dropped() uint64 { return q.dropped.Load() }

// Close waits until what is queued has been consumed, or ctx is done. Call it once.
func (q *Queue[T]) Close(ctx context.Context) {
	close(q.closing)
	select {
	case <-q.drained:
	case <-ctx.Done():
	}
}

func (q *Queue[T]) run(consume func([]T)) {
	defer close(q.drained)
	batch := make([]T, 0, maxBatch)
	for {
		select {
		case item := <-q.items:
			batch = append(batch, item)
		case <-q.closing:
			if len(q.items) == 0 {
				return
			}
		}
		for len(batch) < maxBatch && len(q.items) > 0 {
			batch = append(batch, <-q.items)
		}
		consume(batch)
		clear(batch)
		batch = batch[:0]
	}
}
