// Package lean serves plain HTTP/1.1 requests with less work than net/http does.
//
// It takes a request only if that is strictly well formed, and has come whole with any body. At the first that is not, it
// gives the connection up with every unread byte, for net/http to serve from there on. It repairs and rejects nothing.
package lean

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/sockets"
)

const (
	// maxRequest bounds a head and its body together.
	maxRequest = 16 << 10
	// restWait is how long the rest of a request may follow its start, as when a client writes the body apart.
	restWait = 2 * time.Millisecond
	// RestsAfter is how long a connection waits for its next request before it gives up its buffer.
	RestsAfter = time.Second
)

var requestBuffers = sync.Pool{New: func() any { return new([maxRequest]byte) }}

// Owner is told how a connection stands, on its goroutine.
type Owner interface {
	http.Handler
	// Begins comes before each request, and Ends after it. If either returns false, the connection is to be closed.
	Begins() bool
	Ends() bool
	// Closing reports whether Ends is sure to return false, so that a reply can say so. Any goroutine may ask.
	Closing() bool
	// Rests says that a connection has been idle for RestsAfter, or no longer is.
	Rests(resting bool)
}

// Conn is a connection to be served.
type Conn struct {
	net.Conn
	Owner Owner
	// TLS is nil for cleartext.
	TLS *tls.ConnectionState
	// FirstBy ends the wait for the first request, and IdleTimeout those for the others.
	FirstBy     time.Time
	IdleTimeout time.Duration

	// unread is in buffer, unless that is nil.
	unread []byte
	buffer *[maxRequest]byte
	// spare is how many CRs and LFs may come before the next request.
	spare  int
	readBy sockets.Deadline
	reply  reply
	watch  watch
}

// Serve returns with any bytes that it has read and not served. If there are none, the connection is to be closed. ctx is
// that of the requests, which also ends when the caller leaves.
func (c *Conn) Serve(ctx context.Context) (unread []byte) {
	ctx, c.watch.leave = context.WithCancel(ctx)
	defer c.watch.leave()
	c.watch.conn, c.reply.conn, c.reply.owner = c.Conn, c.Conn, c.Owner
	blank := (&http.Request{RemoteAddr: c.RemoteAddr().String(), TLS: c.TLS}).WithContext(ctx)
	for first := true; c.await(first); first = false {
		if c.skipLineEnds(); len(c.unread) == 0 {
			continue
		}
		r := c.next(blank)
		if r == nil {
			_ = c.SetDeadline(time.Time{})
			return c.release()
		}
		if c.unread = c.release(); !c.Owner.Begins() || !c.serve(r) || !c.Owner.Ends() {
			break
		}
	}
	c.release()
	return nil
}

// release gives the buffer back, and returns a copy of what is unread in it.
func (c *Conn) release() (unread []byte) {
	if c.buffer == nil {
		return c.unread
	}
	unread = append(unread, c.unread...)
	requestBuffers.Put(c.buffer)
	c.buffer, c.unread = nil, nil
	return unread
}

// fill reads once, and reports the error if that brought nothing.
func (c *Conn) fill(by time.Time, slack time.Duration) error {
	if c.buffer == nil {
		c.buffer = requestBuffers.Get().(*[maxRequest]byte)
		c.unread = append(c.buffer[:0], c.unread...)
	}
	if c.readBy.Moves(by, slack) {
		_ = c.SetReadDeadline(c.readBy.At)
	}
	n, err := c.Read(c.buffer[len(c.unread):])
	if c.unread = c.buffer[:len(c.unread)+n]; n > 0 {
		return nil
	}
	return err
}

// await reports whether a request has begun in time.
func (c *Conn) await(first bool) bool {
	if len(c.unread) > 0 {
		return true
	}
	sockets.Gather()
	now := time.Now()
	by := now.Add(c.IdleTimeout)
	if first {
		by = c.FirstBy
	}
	patience := min(RestsAfter, by.Sub(now))
	if err := c.fill(now.Add(patience), patience/8); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err == nil
	}
	if c.release(); !first {
		c.Owner.Rests(true)
		defer c.Owner.Rests(false)
	}
	c.readBy.At, c.unread = by, make([]byte, 1)
	_ = c.SetReadDeadline(by)
	n, _ := c.Read(c.unread)
	c.unread = c.unread[:n]
	return n > 0
}

// skipLineEnds drops what some clients send after the body of a POST. net/http takes that too, but only from a connection on
// which it has served the POST itself.
func (c *Conn) skipLineEnds() {
	for ; c.spare > 0 && len(c.unread) > 0 && (c.unread[0] == '\r' || c.unread[0] == '\n'); c.spare-- {
		c.unread = c.unread[1:]
	}
	// What is unread in a buffer must be at its start.
	if cap(c.unread) < maxRequest {
		c.unread = c.release()
	}
}

// next returns nil if what has come is not for this loop.
func (c *Conn) next(blank *http.Request) *http.Request {
	// Each read is followed by a parse from the start, so there may be only a few.
	const mostReads = 8
	for range mostReads {
		r := new(*blank)
		size, v := parse(c.unread, r)
		if v == whole {
			if c.unread, c.spare = c.unread[size:], 0; r.Method == http.MethodPost {
				c.spare = len(fields.End)
			}
			return r
		}
		if v == foreign || len(c.unread) >= maxRequest || c.fill(time.Now().Add(restWait), 0) != nil {
			break
		}
	}
	return nil
}

// serve reports whether the connection can take another request.
func (c *Conn) serve(r *http.Request) (reusable bool) {
	c.reply.begin(r)
	c.watch.start()
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				slog.Error("panic", "cause", cause, "stack", string(debug.Stack()))
			}
		}
		if heard, watched := c.watch.stop(); watched {
			c.readBy.At, c.unread = past, append(c.unread, heard...)
		}
		reusable = reusable && r.Context().Err() == nil
	}()
	c.Owner.ServeHTTP(&c.reply, r)
	return c.reply.end()
}
