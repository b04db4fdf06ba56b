package harness

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Upstream is a service whose behaviour is chosen by the last segment of the path:
//
//	fail    replies 500
//	drop    closes the connection without a reply
//	hold    replies once Release has been called
//	queue   waits for one of two workers, which takes 20 ms, until Release has been called
//	stream  sends one event at once and another after Release
//	tunnel  switches protocols and echoes
//
// Anything else gets 200 at once. The body of a 200 is an Echo, except for a stream.
type Upstream struct {
	URL string
	// Requests and Connections count what has arrived.
	Requests, Connections atomic.Int64
	Release               func()

	name     string
	released chan struct{}
	workers  chan struct{}
}

// Echo is what an upstream says about a request.
type Echo struct {
	Upstream, Target, Body string
	Header                 http.Header
	// Proto is as in "HTTP/2.0". Over TLS, ServerName is the SNI and ClientName the client certificate's.
	Proto, ServerName, ClientName string
}

// Echo returns what the upstream got.
func (r Reply) Echo(t testing.TB) (echo Echo) {
	t.Helper()
	if r.Status != http.StatusOK {
		t.Fatalf("status %d, want 200: %s", r.Status, r.Body)
	}
	r.Decode(t, &echo)
	return echo
}

const queueWorkers, queueServiceTime = 2, 20 * time.Millisecond

// StartUpstream returns a running service that gives that name in its echoes.
func StartUpstream(t testing.TB, name string) *Upstream { return Serving{}.Start(t, name) }

// Serving is how an upstream listens. The zero value is HTTP/1.1 in the clear on a free port.
type Serving struct {
	// Address is host:port, or a Unix socket's absolute path.
	Address string
	TLS     *tls.Config
	// HTTP2 offers that protocol too.
	HTTP2 bool
}

// Start returns a running service that gives that name in its echoes.
func (s Serving) Start(t testing.TB, name string) *Upstream {
	t.Helper()
	u := &Upstream{name: name, released: make(chan struct{}), workers: make(chan struct{}, queueWorkers)}
	u.Release = sync.OnceFunc(func() { close(u.released) })
	server := httptest.NewUnstartedServer(http.HandlerFunc(u.serve))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			u.Connections.Add(1)
		}
	}
	if s.Address != "" {
		network := "tcp"
		if path.IsAbs(s.Address) {
			network = "unix"
		}
		listener, err := net.Listen(network, s.Address)
		if err != nil {
			t.Fatal(err)
		}
		_ = server.Listener.Close()
		server.Listener = listener
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetHTTP2(s.HTTP2)
	server.Config.Protocols.SetUnencryptedHTTP2(s.HTTP2)
	if s.TLS == nil {
		server.Start()
	} else {
		if server.TLS = s.TLS.Clone(); s.HTTP2 {
			server.TLS.NextProtos = []string{"h2", "http/1.1"}
		}
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	t.Cleanup(u.Release)
	u.URL = server.URL
	return u
}

// AwaitRequests waits until so many requests have arrived.
func (u *Upstream) AwaitRequests(t testing.TB, count int64) {
	t.Helper()
	Eventually(t, "requests reach "+u.name, func() bool { return u.Requests.Load() >= count })
}

func (u *Upstream) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	u.Requests.Add(1)
	switch path.Base(r.URL.Path) {
	case "fail":
		w.WriteHeader(http.StatusInternalServerError)
		return
	case "drop":
		panic(http.ErrAbortHandler)
	case "hold":
		<-u.released
	case "queue":
		u.work()
	case "stream":
		u.stream(w)
		return
	case "tunnel":
		echoTunnel(w)
		return
	}
	echo := Echo{Upstream: u.name, Target: r.RequestURI, Body: string(body), Header: r.Header, Proto: r.Proto}
	if r.TLS != nil {
		if echo.ServerName = r.TLS.ServerName; len(r.TLS.PeerCertificates) > 0 {
			echo.ClientName = r.TLS.PeerCertificates[0].Subject.CommonName
		}
	}
	_ = json.NewEncoder(w).Encode(echo)
}

func (u *Upstream) work() {
	u.workers <- struct{}{}
	defer func() { <-u.workers }()
	select {
	case <-time.After(queueServiceTime):
	case <-u.released:
	}
}

func (u *Upstream) stream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "data: first\n\n")
	_ = http.NewResponseController(w).Flush()
	<-u.released
	_, _ = io.WriteString(w, "data: last\n\n")
}

func echoTunnel(w http.ResponseWriter) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffered.Reader)
}
