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
	// It is never more than a quarter of the call's timeout.
	continueWait = 500 * time.Millisecond
	// longSilence is how long the caller must have sent nothing for an upstream's hanging up to be its fault.
	longSilence = time.Second
	// Linger is how long the server may go on reading a body that nobody wants. Closing on unread bytes would
	// reset the connection, and the caller could lose the reply.
	Linger = time.Second
)

var (
	errExchangeOver = errors.New("the exchange is over")
	errTooLarge     = errors.New("the body is too large")
)

// upload is the request's body as the transport reads it, on its own goroutine. The methods that the
// exchange calls accept a nil upload, which is a request without a body.
type upload struct {
	x    *exchange
	body io.Reader
	// over is done when the exchange is cancelled or the upstream's connection is closed.
	over    context.Context
	setOver context.CancelFunc
	// unfollow stops watching the upstream's connection.
	unfollow func() bool
	trailer  http.Header
	// announced is set if the caller declared trailers.
	announced bool
	// expecting is true until the caller has been told to send the body; wanted is closed when the upstream
	// asks for it. Only Read touches expecting.
	expecting bool
	wanted    chan struct{}
	wantOnce  sync.Once

	mu      sync.Mutex // guards the fields below
	changed sync.Cond  // signalled when reading or ended changes
	count   int64
	readAt  time.Time
	// complete, broken and tooLarge say how the caller's body ended.
	reading, complete, broken, tooLarge bool
	// ended refuses further reads, and interrupted is set if that broke one off.
	ended, interrupted bool
	// hungUp is set if the upstream's connection closed, and silent if the caller had long sent nothing by then.
	hungUp, silent bool
}

func newUpload(ctx context.Context, x *exchange) *upload {
	u := &upload{
		x: x, body: x.in.Body, announced: len(x.in.Trailer) > 0, wanted: make(chan struct{}),
		expecting: x.in.ProtoAtLeast(1, 1) && httpguts.HeaderValuesContainsToken(x.in.Header["Expect"], "100-continue"),
	}
	u.over, u.setOver = context.WithCancel(ctx)
	u.changed.L = &u.mu
	return u
}

// attach makes the upload the body of the outgoing request.
func (u *upload) attach(out *http.Request) {
	if out.Trailer == nil {
		out.Trailer = http.Header{}
	}
	out.Body, u.trailer = u, out.Trailer
	u.editTrailers()
	if len(u.trailer) > 0 {
		out.ContentLength = -1 // HTTP/2 can have both a length and trailers, but HTTP/1 cannot
	}
}

// editTrailers drops the fields that may only be headers, which the route and the limits have not seen.
func (u *upload) editTrailers() {
	maps.DeleteFunc(u.trailer, func(name string, _ []string) bool { return !httpguts.ValidTrailerHeader(name) })
	u.x.call.Hooks.EditTrailers(u.trailer)
}

// follow ends the upload when the upstream's HTTP/1 connection closes. The transport reports nothing until its
// read of the body returns, and that is up to the caller.
func (u *upload) follow(conn *patientConn) {
	u.unfollow = context.AfterFunc(conn.closed, func() {
		if u.x.out.Context().Err() != nil {
			return
		}
		u.noteHangUp()
		u.holds(func() bool { u.hungUp = true; return true })
		u.setOver()
		u.interrupt()
	})
}

// noteHangUp records whether the upstream, which has just given up, had long been waiting for the caller.
func (u *upload) noteHangUp() {
	u.holds(func() bool {
		u.silent = u.reading && time.Since(u.readAt) >= longSilence
		return true
	})
}

func (u *upload) Read(p []byte) (int, error) {
	if u.expecting {
		// Reading would make the server say 100 Continue before the upstream has had its say.
		select {
		case <-u.wanted:
		case <-time.After(min(continueWait, u.x.call.Timeout/4)):
		case <-u.over.Done():
			return 0, errExchangeOver
		}
		u.expecting = false
		u.x.reply.inform(http.StatusContinue, nil)
		u.x.watchdog.moved()
	}
	u.mu.Lock()
	if u.complete || u.ended {
		defer u.mu.Unlock()
		if u.complete {
			return 0, io.EOF
		}
		return 0, errExchangeOver
	}
	u.reading, u.readAt = true, time.Now()
	u.mu.Unlock()

	n, err := u.body.Read(p)
	complete := errors.Is(err, io.EOF)
	if complete && len(u.x.in.Trailer) > 0 {
		maps.Copy(u.trailer, u.x.in.Trailer)
		u.editTrailers()
	}

	u.mu.Lock()
	u.count += int64(n)
	u.reading, u.complete, u.broken = false, complete, err != nil && !complete && !u.ended
	if limit := u.x.call.MaxBody; limit > 0 && u.count > limit {
		u.complete, u.tooLarge, complete = false, true, false
		n, err = 0, errTooLarge
	}
	if err != nil && !complete && u.ended {
		err = errExchangeOver
	}
	u.changed.Broadcast()
	u.mu.Unlock()
	if err == nil || complete {
		u.x.watchdog.moved()
	}
	return n, err
}

// Close leaves the caller's body open, for another attempt or for the server to finish.
func (u *upload) Close() error {
	u.interrupt()
	return nil
}

// await returns once the transport has sent all of the body that it will.
func (u *upload) await() {
	u.holds(func() bool {
		for !u.ended {
			u.changed.Wait()
		}
		return true
	})
}

func (u *upload) proceed() {
	if u != nil {
		u.wantOnce.Do(func() { close(u.wanted) })
	}
}

// interrupt refuses further reads and breaks off one that is waiting for the caller.
func (u *upload) interrupt() {
	u.holds(func() bool {
		u.ended = true
		u.changed.Broadcast()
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
	if u != nil && u.unfollow != nil {
		u.unfollow()
	}
	u.interrupt()
	spoiled := u.holds(func() bool {
		for u.reading {
			u.changed.Wait()
		}
		return u.interrupted || !u.complete && u.x.sent
	})
	if spoiled {
		u.x.reply.closeAfter()
		_ = u.x.reply.control().SetReadDeadline(time.Now().Add(Linger))
	}
}

func (u *upload) unfinished() bool        { return u.holds(func() bool { return !u.complete }) }
func (u *upload) waitingForCaller() bool  { return u.holds(func() bool { return u.reading }) }
func (u *upload) failed() bool            { return u.holds(func() bool { return u.broken }) }
func (u *upload) overLimit() bool         { return u.holds(func() bool { return u.tooLarge }) }
func (u *upload) abandoned() bool         { return u.holds(func() bool { return u.hungUp }) }
func (u *upload) outwaitedUpstream() bool { return u.holds(func() bool { return u.silent }) }

// endedWaiting reports whether the upload ended in a read of the caller's body.
func (u *upload) endedWaiting() bool {
	return u.holds(func() bool { return u.broken || u.interrupted })
}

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
