package proxy

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// continueWait is how long an upstream has to answer Expect: 100-continue before the body is sent anyway.
	continueWait = 500 * time.Millisecond
	// Linger is how long the server may go on reading a body that nobody wants. Closing on unread bytes would
	// reset the connection, and the caller could lose the reply.
	Linger = time.Second
)

var errExchangeOver = errors.New("the exchange is over")

// upload is the request's body as the transport reads it, on its own goroutine. The methods that the
// exchange calls accept a nil upload, which is a request without a body.
type upload struct {
	x *exchange
	// over is closed when the exchange is cancelled.
	over    <-chan struct{}
	trailer http.Header
	// expecting is true until the caller has been told to send the body; wanted is closed when the upstream
	// asks for it. Only Read touches expecting.
	expecting bool
	wanted    chan struct{}
	wantOnce  sync.Once

	mu                                 sync.Mutex // guards the fields below
	idle                               sync.Cond  // signalled when a read returns
	count                              int64
	started, reading, complete, broken bool
	ended, interrupted                 bool
}

func newUpload(ctx context.Context, x *exchange) *upload {
	u := &upload{
		x: x, over: ctx.Done(), wanted: make(chan struct{}),
		expecting: x.in.ProtoAtLeast(1, 1) && httpguts.HeaderValuesContainsToken(x.in.Header["Expect"], "100-continue"),
	}
	u.idle.L = &u.mu
	return u
}

// attach makes the upload the body of the outgoing request.
func (u *upload) attach(out *http.Request) {
	if out.Trailer == nil {
		out.Trailer = http.Header{}
	}
	u.x.call.Hooks.EditTrailers(out.Trailer)
	out.Body, u.trailer = u, out.Trailer
}

func (u *upload) Read(p []byte) (int, error) {
	if u.expecting {
		// Reading would make the server say 100 Continue before the upstream has had its say.
		select {
		case <-u.wanted:
		case <-time.After(continueWait):
		case <-u.over:
			return 0, errExchangeOver
		}
		u.expecting = false
		u.x.reply.sendContinue()
	}
	u.mu.Lock()
	if u.complete || u.ended {
		defer u.mu.Unlock()
		if u.complete {
			return 0, io.EOF
		}
		return 0, errExchangeOver
	}
	u.started, u.reading = true, true
	u.mu.Unlock()

	n, err := u.x.in.Body.Read(p)
	complete := errors.Is(err, io.EOF)
	if complete && len(u.x.in.Trailer) > 0 {
		maps.Copy(u.trailer, u.x.in.Trailer)
		u.x.call.Hooks.EditTrailers(u.trailer)
	}

	u.mu.Lock()
	u.count += int64(n)
	u.reading, u.complete, u.broken = false, complete, err != nil && !complete && !u.ended
	u.idle.Broadcast()
	u.mu.Unlock()
	if err == nil || complete {
		u.x.watchdog.moved()
	}
	return n, err
}

// Close leaves the caller's body open, for another attempt or for the server to finish.
func (u *upload) Close() error { return nil }

func (u *upload) proceed() {
	if u != nil {
		u.wantOnce.Do(func() { close(u.wanted) })
	}
}

// interrupt refuses further reads and breaks off one that is waiting for the caller.
func (u *upload) interrupt() {
	u.holds(func() bool {
		u.ended = true
		if u.reading && !u.interrupted {
			u.interrupted = true
			_ = u.x.reply.control().SetReadDeadline(time.Unix(1, 0))
		}
		return true
	})
}

// end returns once the caller's body is no longer being read. A connection with a body half read cannot be
// used again.
func (u *upload) end() {
	u.interrupt()
	spoiled := u.holds(func() bool {
		for u.reading {
			u.idle.Wait()
		}
		return u.interrupted || !u.complete && (u.started || u.x.reply.replied.Load())
	})
	if spoiled {
		u.x.reply.closeAfter()
		_ = u.x.reply.control().SetReadDeadline(time.Now().Add(Linger))
	}
}

func (u *upload) unfinished() bool       { return u.holds(func() bool { return !u.complete }) }
func (u *upload) waitingForCaller() bool { return u.holds(func() bool { return u.reading }) }
func (u *upload) failed() bool           { return u.holds(func() bool { return u.broken }) }

func (u *upload) bytes() (count int64) {
	u.holds(func() bool { count = u.count; return true })
	return count
}

// holds evaluates a condition under the lock. It is false for a nil upload.
func (u *upload) holds(condition func() bool) bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return condition()
}
