package llm

import (
	"errors"
	"io"
	"sync/atomic"
)

const (
	// memoryPerBody lets the largest body be translated, and be read for a stranger: all of those have one such part.
	memoryPerBody = 4
	firstRead     = 16 << 10
)

// The errors of reading a body, besides the reader's own.
var (
	ErrTooLarge = errors.New("the body is too large")
	ErrNoMemory = errors.New("other calls hold all the memory")
)

// Bounds is the most bytes that one body may take, and all of them.
type Bounds struct{ Body, All int64 }

// Memory counts what a node's calls hold. The zero value is ready.
type Memory struct{ held, byStrangers atomic.Int64 }

// Held returns the bytes.
func (m *Memory) Held() int64 { return m.held.Load() }

// Claim is one call's part of the memory. It is not safe for concurrent use.
type Claim struct {
	Memory *Memory
	// Limit is how full the memory may be made.
	Limit int64
	// Stranger is set while nobody knows who is calling. Strangers cannot take the memory from the rest.
	Stranger bool
	size     int64
}

// Grow takes more, or reports that there is no room.
func (c *Claim) Grow(bytes int64) bool {
	fits := c.add(bytes)
	if !fits {
		c.add(-bytes)
	}
	return fits
}

func (c *Claim) add(bytes int64) (fits bool) {
	c.size, fits = c.size+bytes, c.Memory.held.Add(bytes) <= c.Limit
	// The largest body takes one byte more than it has.
	return (!c.Stranger || c.Memory.byStrangers.Add(bytes) <= c.Limit/memoryPerBody+1) && fits
}

// Vouch says that the caller has been let in.
func (c *Claim) Vouch() {
	if c.Stranger {
		c.Stranger = false
		c.Memory.byStrangers.Add(-c.size)
	}
}

// Release gives all back.
func (c *Claim) Release() { c.add(-c.size) }

// Read returns a whole body of the declared length, which is -1 if there is none. It claims memory as the bytes come, so
// that declaring a large body holds none. before is called ahead of each read, with what has come so far.
func (c *Claim) Read(r io.Reader, declared, most int64, before func(received int)) ([]byte, error) {
	if declared > most {
		return nil, ErrTooLarge
	}
	// One more byte than can come lets the last read find the end.
	room := most + 1
	if declared >= 0 {
		room = declared + 1
	}
	var body []byte
	for {
		if len(body) == cap(body) {
			size := min(max(firstRead, 2*int64(cap(body))), room)
			if size == int64(len(body)) {
				return nil, ErrTooLarge
			}
			if !c.Grow(size - int64(cap(body))) {
				return nil, ErrNoMemory
			}
			body = append(make([]byte, 0, size), body...)
		}
		before(len(body))
		n, err := r.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
		case int64(len(body)) > most:
			return nil, ErrTooLarge
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}
