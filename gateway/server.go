package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	headerTimeout   = 10 * time.Second
	idleConnTimeout = 2 * time.Minute
	maxHeaderBytes  = 64 << 10
	drainPoll       = 10 * time.Millisecond
	// cutOffGrace is how long requests that were cut off at the deadline get to record that.
	cutOffGrace = time.Second
)

// Server is one listener.
type Server struct {
	listener net.Listener
	server   *http.Server
	// cutOff ends every request's context. It is the only thing that reaches a tunnel.
	cutOff   context.CancelFunc
	handling atomic.Int64
}

// Listen opens a port. setting names it in an error.
func Listen(setting, address string, handler http.Handler) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	base, cutOff := context.WithCancel(context.Background())
	s := &Server{listener: listener, cutOff: cutOff}
	s.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.handling.Add(1)
			defer s.handling.Add(-1)
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return base },
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleConnTimeout, MaxHeaderBytes: maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		// This is the only place where running out of file descriptors shows.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	return s, nil
}

// Address returns the address that the server listens on.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Serve returns nil once the server has been drained or closed.
func (s *Server) Serve() error {
	if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Drain stops accepting, lets requests finish until ctx is done, and then closes tunnels and whatever is left.
func (s *Server) Drain(ctx context.Context) {
	_ = s.server.Shutdown(ctx)
	s.Close()
	for deadline := time.Now().Add(cutOffGrace); s.handling.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(drainPoll)
	}
}

// Close ends every connection at once.
func (s *Server) Close() {
	s.cutOff()
	_ = s.server.Close()
	_ = s.listener.Close()
}
