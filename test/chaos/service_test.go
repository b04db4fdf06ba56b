package chaos

import (
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// service stands for an upstream or a trace collector. It answers 200, and keeps nothing of what it is sent.
type service struct {
	run     *run
	address string
	server  *http.Server
	// illness, if set, is given each request first.
	illness atomic.Pointer[illness]
	// closing has each connection closed after its reply.
	closing atomic.Bool
	// arrived counts all requests, and answered those that met no illness.
	arrived, answered atomic.Int64

	mu sync.Mutex // guards stays
	// stays are the times for which requests to /places were here.
	stays []span
}

type illness func(http.ResponseWriter, *http.Request)

func (r *run) startService() *service {
	s := &service{run: r, address: harness.ReserveAddress(r.t)}
	s.start()
	r.t.Cleanup(s.kill)
	return s
}

func (s *service) url() string { return "http://" + s.address }

func (s *service) start() {
	listener, err := net.Listen("tcp", s.address)
	s.run.must(err)
	server := &http.Server{Handler: s}
	s.server = server
	go func() { _ = server.Serve(listener) }()
}

func (s *service) kill() { _ = s.server.Close() }

func (s *service) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	s.arrived.Add(1)
	if ill := s.illness.Load(); ill != nil {
		(*ill)(w, request)
		return
	}
	if s.closing.Load() {
		w.Header().Set("Connection", "close")
	}
	if request.URL.Path == "/places" {
		from := s.run.now()
		time.Sleep(s.run.period / 5)
		s.mu.Lock()
		s.stays = append(s.stays, span{from, s.run.now()})
		s.mu.Unlock()
	}
	s.answered.Add(1)
}

// hang never answers, also after the service has been cured.
func hang(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

func reset(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	}
}

func dawdle(http.ResponseWriter, *http.Request) { time.Sleep(500 * time.Millisecond) }

// awaitMore waits until a counter of a service has risen.
func (r *run) awaitMore(what string, counter *atomic.Int64) {
	before := counter.Load()
	r.await(what, func() error { return unless(counter.Load() > before, "none has") })
}
