package listen

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
)

const (
	// Closing a port resets the connections that the system has accepted for it. So those are taken first:
	// until none comes for backlogWait, and at most maxBacklog.
	backlogWait, maxBacklog = 2 * time.Millisecond, 512
	// quietFor is how long connections must have been still before the idle ones are closed. A request may be
	// on its way on any of them.
	quietFor = 500 * time.Millisecond
	// firstBytes is how long a connection that has sent no request gets to begin one. Browsers open spares.
	firstBytes = 2 * time.Second
	drainPoll  = 5 * time.Millisecond
	// cutOffGrace is how long requests that are cut off at the deadline get to say so.
	cutOffGrace = time.Second
)

// drainState is what a drain waits for.
type drainState struct {
	windingDown, closing atomic.Bool
	// accepted is closed once the port is.
	accepted chan struct{}
	// arriving counts connections that have yet to make their first request, and requests whose headers have
	// begun. The HTTP server's own shutdown would drop them.
	open, arriving, handling atomic.Int64
	// looping counts connections in the lean loop, which writes the end of a reply after its handler has returned.
	looping atomic.Int64
	stirred atomic.Bool
	// unheard is done when connections that have sent no request are to be closed.
	unheard     context.Context
	dropUnheard context.CancelFunc
	// shut is done when the lean loop's connections are to be closed as they fall idle.
	shut     context.Context
	shutIdle context.CancelFunc
}

func (d *drainState) beginArrival() { d.arriving.Add(1) }

func (d *drainState) endArrival() {
	d.stir()
	d.arriving.Add(-1)
}

func (d *drainState) stir() {
	if d.closing.Load() {
		d.stirred.Store(true)
	}
}

// WindDown makes every further reply close its connection, so that callers move to other nodes.
func (s *Server) WindDown() { s.windingDown.Store(true) }

// Drain stops accepting, and lets requests, streams and tunnels finish until ctx is done. It then cuts off
// what is left. Serve must have been called.
func (s *Server) Drain(ctx context.Context) {
	s.WindDown()
	s.closing.Store(true)
	_ = s.port.SetDeadline(time.Now().Add(backlogWait))
	<-s.accepted
	defer time.AfterFunc(firstBytes, s.dropUnheard).Stop()

	quietSince := time.Now()
	await(ctx, func() bool {
		if s.stirred.Swap(false) || s.arriving.Load() > 0 {
			quietSince = time.Now()
		}
		return s.open.Load() == 0 || time.Since(quietSince) >= quietFor
	})
	s.shutIdle()
	_ = s.http.Shutdown(ctx)
	idle := func() bool { return s.handling.Load() == 0 && s.looping.Load() == 0 }
	await(ctx, func() bool { return idle() && s.open.Load() == 0 })

	s.cutOff(gate.ErrStopping)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cutOffGrace)
	defer cancel()
	await(grace, idle)
	_ = s.http.Shutdown(grace)
	s.Close()

	// A request that was stuck writing to its caller ends only now, and has yet to be reported.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), cutOffGrace)
	defer cancel()
	await(last, idle)
}

// endReadsAtCutOff breaks off a read of the request's body, which ending its context does not, and for which
// the reply would wait. Call the result before the handler returns.
func (s *Server) endReadsAtCutOff(w http.ResponseWriter) (release func()) {
	ended := make(chan struct{})
	stop := context.AfterFunc(s.base, func() {
		defer close(ended)
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	})
	return func() {
		if !stop() {
			<-ended
		}
	}
}

func await(ctx context.Context, condition func() bool) {
	for !condition() && ctx.Err() == nil {
		time.Sleep(drainPoll)
	}
}
