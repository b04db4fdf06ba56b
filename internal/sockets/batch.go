package sockets

import (
	"cmp"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// batchFull is how much may wait before a Write does.
const batchFull = 32 << 10

var batchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Batch stands for the writing side of a connection. Once begun, it writes in the background, so that what comes in quick
// succession takes one system call, where net/http makes one for each frame of HTTP/2. An error is then reported by the
// Writes that come after it. Writes must not overlap.
type Batch struct {
	conn net.Conn
	// begun follows wanted at the next Write.
	wanted, begun atomic.Bool

	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	// pending is nil when there is nothing, so that a quiet connection holds no buffer.
	pending *[]byte
	busy    bool
	by      time.Time
	err     error
	written chan struct{}
}

// NewBatch returns one that passes each call straight on, until Begin.
func NewBatch(conn net.Conn) *Batch {
	b := &Batch{conn: conn}
	b.changed.L = &b.mu
	return b
}

// Begin may be called at any time, and more than once.
func (b *Batch) Begin() { b.wanted.Store(true) }

func (b *Batch) Write(p []byte) (int, error) {
	if !b.wanted.Load() {
		return b.conn.Write(p)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil && b.pending != nil && len(*b.pending) >= batchFull {
		if !b.wait() {
			return 0, os.ErrDeadlineExceeded
		}
	}
	if b.err != nil {
		return 0, b.err
	}
	if !b.begun.Swap(true) {
		_ = b.conn.SetWriteDeadline(time.Time{})
	}
	if b.pending == nil {
		b.pending = batchBuffers.Get().(*[]byte)
	}
	if *b.pending = append(*b.pending, p...); !b.busy {
		b.busy = true
		go b.flush()
	}
	return len(p), nil
}

// wait returns at a change, or false at once if the deadline has passed.
func (b *Batch) wait() bool {
	if !b.by.IsZero() {
		left := time.Until(b.by)
		if left <= 0 {
			return false
		}
		defer time.AfterFunc(left, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.changed.Broadcast()
		}).Stop()
	}
	b.changed.Wait()
	return true
}

// SetWriteDeadline bounds a Write's wait for room. What has been taken is written however long that needs.
func (b *Batch) SetWriteDeadline(by time.Time) error {
	if !b.begun.Load() {
		return b.conn.SetWriteDeadline(by)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.by = by
	b.changed.Broadcast()
	return nil
}

func (b *Batch) flush() {
	// The goroutines that are ready may have more to add.
	runtime.Gosched()
	b.mu.Lock()
	for b.pending != nil {
		out := b.pending
		b.pending = nil
		b.changed.Broadcast()
		b.mu.Unlock()
		_, err := b.conn.Write(*out)
		*out = (*out)[:0]
		batchBuffers.Put(out)
		if b.mu.Lock(); err != nil {
			b.err, b.pending = err, nil
			b.changed.Broadcast()
		}
	}
	if b.busy = false; b.written != nil {
		close(b.written)
	}
	b.mu.Unlock()
}

// Finish refuses further Writes in the background. It returns nil if nothing is left of the others, and otherwise a channel
// that is closed once they are written or have failed.
func (b *Batch) Finish() (written <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err = cmp.Or(b.err, net.ErrClosed)
	b.changed.Broadcast()
	if b.busy && b.written == nil {
		b.written = make(chan struct{})
	}
	return b.written
}
