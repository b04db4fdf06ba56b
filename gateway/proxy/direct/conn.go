package direct

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/sockets"
)

const (
	// MaxRequest is the most that is written as one request. The kernel takes that much without waiting for the upstream.
	MaxRequest = 32 << 10
	bufferSize = 32 << 10
	// The request's context is heeded only once the reply has taken about heedAfter, since most come sooner.
	heedAfter, heedSlack = 15 * time.Millisecond, 10 * time.Millisecond
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Conn is a connection, which one request at a time may use.
type Conn struct {
	// Socket is what it was made from.
	Socket net.Conn
	// Sent is set once any of the current request has been written.
	Sent bool

	pool    *Pool
	address string
	raw     syscall.RawConn
	// advance is step, bound once.
	advance func(fd uintptr) bool
	readBy  sockets.Deadline
	// sweeps counts those since it was last used.
	sweeps int

	unsent []byte
	// stale is set if it had ended, or had stray bytes, before the request was written.
	stale bool
	// got is what has been read of the reply, in buffer, and failure why there is nothing.
	got     []byte
	buffer  *[bufferSize]byte
	failure error
}

// Adopt takes a new connection to an address, with its raw form. It will come back to the pool.
func (p *Pool) Adopt(address string, socket net.Conn, raw syscall.RawConn) *Conn {
	c := &Conn{Socket: socket, pool: p, address: address, raw: raw}
	c.advance = c.step
	return c
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.Socket.Close() }

// Send writes a request on a connection from the pool, and waits for the first bytes of the reply until that time, or
// until ctx is done. It returns false, having closed the connection and sent nothing, if that was no longer fit for use.
// Otherwise Whole or Response must follow, which also tell of any failure.
func (c *Conn) Send(ctx context.Context, request []byte, now, by time.Time) bool {
	sockets.Gather()
	c.unsent, c.Sent, c.failure = request, false, nil
	if soon := now.Add(heedAfter); by.Sub(soon) > heedSlack {
		c.wait(soon, heedSlack)
	}
	if c.got == nil && c.failure == nil && !c.stale && (!c.Sent || len(c.unsent) == 0) {
		stop := context.AfterFunc(ctx, c.Close)
		if c.wait(by, 0); !stop() {
			c.failure = ctx.Err()
		} else if !c.Sent && c.failure == nil {
			// If the time was up already, the connection has not been checked, and Response must not write on it.
			c.failure = os.ErrDeadlineExceeded
		}
	}
	if c.stale {
		c.Close()
	}
	return !c.stale
}

func (c *Conn) wait(by time.Time, slack time.Duration) {
	if c.readBy.Moves(by, slack) {
		_ = c.Socket.SetReadDeadline(c.readBy.At)
	}
	if err := c.raw.Read(c.advance); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.failure = err
	}
}

// step is called at once, and again whenever there is something to read, until it returns true. The read that finds the
// connection quiet is also the one that must come before a wait.
func (c *Conn) step(fd uintptr) (done bool) {
	buffer := buffers.Get().(*[bufferSize]byte)
	n, err := sockets.ReadNow(fd, buffer[:])
	if n > 0 && c.Sent {
		c.buffer, c.got = buffer, buffer[:n]
		return true
	}
	buffers.Put(buffer)
	switch waiting := errors.Is(err, syscall.EAGAIN); {
	case c.Sent:
		if !waiting {
			c.failure = cmp.Or(err, io.ErrUnexpectedEOF)
		}
		return !waiting
	case waiting:
		n, _ = sockets.WriteNow(fd, c.unsent)
		c.unsent, c.Sent = c.unsent[n:], n > 0
	}
	c.stale = !c.Sent
	return c.stale || len(c.unsent) > 0
}

// quiet reports whether an idle connection is still open, and has had no stray bytes.
func (c *Conn) quiet() (quiet bool) {
	_ = c.raw.Control(func(fd uintptr) {
		_, err := sockets.ReadNow(fd, make([]byte, 1))
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet
}
