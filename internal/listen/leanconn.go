package listen

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/listen/lean"
)

// The states of a connection in the lean loop.
const (
	awaiting int32 = iota
	serving
	dismissed
)

// leanOwner holds a connection in the lean loop to the rules of the budget and of draining.
type leanOwner struct {
	server *Server
	sock   *socket
	state  atomic.Int32
	// arrived is nil once the first request has come.
	arrived func()
}

// serveLean reports whether the HTTP server is to go on with the connection. arrived is called at its first request.
func (s *Server) serveLean(c *stream, arrived func()) (goesOn bool) {
	s.looping.Add(1)
	defer s.looping.Add(-1)
	o := &leanOwner{server: s, sock: socketOf(c), arrived: arrived}
	loop := &lean.Conn{Conn: c.halfCloser, Owner: o, FirstBy: time.Now().Add(s.headerTimeout()), IdleTimeout: s.idleTimeout()}
	if secure, ok := c.halfCloser.(*tls.Conn); ok {
		loop.TLS = new(secure.ConnectionState())
	}
	defer context.AfterFunc(s.gone, func() { _ = o.sock.Close() })()
	defer context.AfterFunc(s.shut, func() {
		if o.state.CompareAndSwap(awaiting, dismissed) {
			_ = c.Close()
		}
	})()
	// ReverseProxy reports a reply that breaks off only if it finds a server in the context.
	if c.unread = loop.Serve(context.WithValue(s.base, http.ServerContextKey, s.http)); o.arrived != nil {
		c.headBy = loop.FirstBy
	} else {
		c.midway = true
	}
	return len(c.unread) > 0 && o.state.CompareAndSwap(awaiting, serving)
}

func (o *leanOwner) ServeHTTP(w http.ResponseWriter, r *http.Request) { o.server.handle(w, r) }

func (o *leanOwner) Begins() bool {
	if o.server.stir(); o.arrived != nil {
		o.sock.heard()
		o.arrived()
		o.arrived = nil
	}
	return o.state.CompareAndSwap(awaiting, serving)
}

func (o *leanOwner) Ends() bool {
	o.server.stir()
	o.state.Store(awaiting)
	return !o.Closing()
}

func (o *leanOwner) Closing() bool { return o.server.shut.Err() != nil }

func (o *leanOwner) Rests(resting bool) { o.server.budget.setIdle(o.sock, resting, lean.RestsAfter) }
