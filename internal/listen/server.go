package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/sockets"
	"github.com/tidegate/tidegate/internal/units"
)

const (
	// MaxHeaders and MaxTarget are the stated limits, which the handler holds exactly. The server gives up a
	// little past both together, with a plain 431.
	MaxHeaders, MaxTarget = 64 << 10, 16 << 10
	maxHead               = 2 * MaxHeaders
	maxUnsent             = 128 << 10
	maxStreams            = 250
	// A connection's window holds several streams', so an upload that its upstream is not reading does not
	// stop the caller's others.
	streamWindow, connectionWindow = 256 << 10, 4<<20 - 1
	// writeStall bounds a write to an HTTP/2 connection, which no deadline of one of its streams can break off.
	writeStall = 10 * time.Minute
)

// Front is what happens on a connection before HTTP. It is read for each one, so it can change while running.
type Front struct {
	// TLS is nil on a cleartext listener.
	TLS *tls.Config
	// ProxyFrom is the peers whose connections start with a PROXY header.
	ProxyFrom units.Networks
	// Lean has HTTP/1.1 served by the lean loop, for as long as the requests suit that, and the frames of HTTP/2 written in batches.
	Lean bool
	// HTTP2, if set, is given each connection that speaks that protocol, and must close it by the end of a drain.
	HTTP2 func(net.Conn)
}

// Site is what a server serves.
type Site interface {
	http.Handler
	Front() Front
	// RefuseConnection answers, and accounts for, a connection that has not produced a request.
	RefuseConnection(w http.ResponseWriter, peer string, reason record.Reason)
}

// Server is one listener.
type Server struct {
	port    *net.TCPListener
	budget  *Budget
	site    Site
	http    *http.Server
	handoff *Handoff
	// base is the context of every request. Ending it is the only thing that reaches a tunnel.
	base   context.Context
	cutOff context.CancelCauseFunc
	// gone is done once every connection is to be closed.
	gone     context.Context
	closeAll context.CancelFunc
	drainState
}

// Open takes a port. setting names it in an error.
func Open(setting string, address Address, budget *Budget) (*Server, error) {
	port, err := (&net.ListenConfig{Control: sockets.LimitUnsent(maxUnsent)}).Listen(context.Background(), "tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	s := &Server{port: port.(*net.TCPListener), budget: budget, handoff: NewHandoff(port.Addr())}
	s.base, s.cutOff = context.WithCancelCause(context.Background())
	s.gone, s.closeAll = context.WithCancel(context.Background())
	s.shut, s.shutIdle = context.WithCancel(s.gone)
	s.accepted = make(chan struct{})
	s.unheard, s.dropUnheard = context.WithCancel(s.base)
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.handle),
		BaseContext:       func(net.Listener) context.Context { return s.base },
		ConnContext:       gate.WithConn,
		ConnState:         noteState,
		ReadHeaderTimeout: s.headerTimeout(), IdleTimeout: s.idleTimeout(), MaxHeaderBytes: maxHead,
		Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, WriteByteTimeout: writeStall,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow,
		},
		// What callers get wrong is theirs to see, and must not let them fill the log.
		ErrorLog:                     slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		DisableGeneralOptionsHandler: true,
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	return s, nil
}

func (s *Server) headerTimeout() time.Duration {
	return s.budget.limits.HeaderTimeout.Or(defaultHeaderTimeout)
}

func (s *Server) idleTimeout() time.Duration {
	return s.budget.limits.IdleTimeout.Or(defaultIdleTimeout)
}

// Address returns the address that the server listens on.
func (s *Server) Address() string { return s.port.Addr().String() }

// Serve returns nil once the server has been drained or closed.
func (s *Server) Serve(site Site) error {
	s.site = site
	go s.accept()
	if err := s.http.Serve(s.handoff); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	s.handling.Add(1)
	defer s.handling.Add(-1)
	if s.windingDown.Load() && r.Header["Upgrade"] == nil {
		// Over HTTP/2 the server turns this into GOAWAY. In a 101 it would spoil the handshake.
		w.Header().Set("Connection", "close")
	}
	if _, arrived := r.Body.(*gate.Arrived); r.ContentLength != 0 && !arrived {
		defer s.endReadsAtCutOff(w)()
	}
	if isStream(r) {
		hastenStream(r)
	}
	s.site.ServeHTTP(w, r)
}

// Close ends every connection at once.
func (s *Server) Close() {
	s.cutOff(gate.ErrStopping)
	s.closeAll()
	_ = s.http.Close()
	_ = s.port.Close()
}
