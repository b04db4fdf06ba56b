package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// touchyBreaker opens on the first failure, and stays open.
const touchyBreaker = "breaker: { min_requests: 1, failure_ratio: 1%, window: 1h, open_for: 1h }"

// dialect is a version of HTTP, with or without TLS.
type dialect struct {
	name, scheme string
	major        int
}

var (
	overHTTP1    = dialect{"h1", "http", 1}
	overHTTP1TLS = dialect{"h1tls", "https", 1}
	overH2C      = dialect{"h2c", "h2c", 2}
	overH2       = dialect{"h2", "https", 2}
)

// serve starts a server that speaks only the dialect, and returns its endpoint.
func (d dialect) serve(t *testing.T, certificate harness.Certificate, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	if d.scheme == "https" {
		server.EnableHTTP2, server.TLS = d.major == 2, &tls.Config{Certificates: []tls.Certificate{certificate.TLS}}
		server.StartTLS()
	} else {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(d.major == 1)
		server.Config.Protocols.SetUnencryptedHTTP2(d.major == 2)
		server.Start()
	}
	t.Cleanup(func() { _ = server.Config.Close() })
	return d.scheme + "://" + server.Listener.Addr().String()
}

// pairing is a caller and an upstream with the gateway between them. It has a route and a breaker of its own.
type pairing struct {
	caller, upstream dialect
	t                *testing.T
	node             *harness.Node
	client           *harness.Client
	handler          atomic.Pointer[http.HandlerFunc]
	sent             int
}

func (p *pairing) name() string { return p.caller.name + "-" + p.upstream.name }

// eachPairing runs a test for all pairings at once, except the plain HTTP/1 that test/fidelity covers. route
// is further entries for the route's settings.
func eachPairing(t *testing.T, route string, test func(t *testing.T, p *pairing)) {
	t.Parallel()
	ca := harness.NewCA(t)
	certificate := ca.Issue("127.0.0.1")
	var pairings []*pairing
	upstreams, routes := "upstreams:\n", "routes:\n"
	for _, caller := range []dialect{overHTTP1, overH2C, overH2} {
		for _, upstream := range []dialect{overHTTP1, overHTTP1TLS, overH2C, overH2} {
			if caller == overHTTP1 && upstream == overHTTP1 {
				continue
			}
			p := &pairing{caller: caller, upstream: upstream}
			pairings = append(pairings, p)
			service := fmt.Sprintf("endpoints: [%s], %s", upstream.serve(t, certificate, p), touchyBreaker)
			if upstream.scheme == "https" {
				service += fmt.Sprintf(", tls: { ca: %q }", ca.File)
			}
			upstreams += fmt.Sprintf("  %s: { %s }\n", p.name(), service)
			routes += fmt.Sprintf("  %s: { match: { host: %[1]s.test, prefix: / }, upstream: %[1]s, %s }\n", p.name(), route)
		}
	}
	node := harness.StartNode(t, fmt.Sprintf(`
listen:
  - { address: "127.0.0.1:0", redirect_to_https: false }
  - { address: "127.0.0.1:0", tls: { cert: %q, key: %q } }
admin: { listen: 127.0.0.1:0, token: %s }
`, certificate.CertFile, certificate.KeyFile, harness.AdminToken)+upstreams+routes)

	var running sync.WaitGroup
	for _, p := range pairings {
		link := harness.Link{Address: node.Address, HTTP2: p.caller.major == 2}
		if p.caller.scheme == "https" {
			link.Address, link.TLS = node.Addresses[1], &tls.Config{RootCAs: ca.Pool(), ServerName: "127.0.0.1"}
		}
		running.Go(func() {
			t.Run(p.name(), func(t *testing.T) {
				p.t, p.node, p.client = t, node, link.Client(t)
				test(t, p)
			})
		})
	}
	running.Wait()
	node.AwaitIdle()
	expectLacks(t, "stderr", node.Stderr.String(), "panic")
}

func (p *pairing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	(*p.handler.Load())(w, r)
}

// handle sets what the upstream does from now on.
func (p *pairing) handle(handler http.HandlerFunc) { p.handler.Store(&handler) }

func (p *pairing) requestID() string { return fmt.Sprint(p.name(), "-", p.sent) }

func (p *pairing) request(method string, body io.Reader) *http.Request {
	ctx, cancel := context.WithCancel(p.t.Context())
	p.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, p.client.URL+"/", body)
	must(p.t, err)
	p.sent++
	req.Host = p.name() + ".test"
	req.Header.Set("X-Request-Id", p.requestID())
	return req
}

// begun is a response whose body is closed when the test ends.
type begun struct{ *http.Response }

func (p *pairing) begin(req *http.Request) begun {
	p.t.Helper()
	res, err := p.client.HTTP.Do(req)
	must(p.t, err)
	p.t.Cleanup(func() { _ = res.Body.Close() })
	expect(p.t, "the caller's version", res.ProtoMajor, p.caller.major)
	return begun{res}
}

func (p *pairing) send(req *http.Request) harness.Reply {
	p.t.Helper()
	reply, err := harness.ReadReply(p.begin(req).Response, nil)
	must(p.t, err)
	return reply
}

// openBody returns a body that is written to as the test goes. It gives up by itself, since a client that has
// failed says nothing while it is reading.
func (p *pairing) openBody() (*io.PipeReader, *io.PipeWriter) {
	r, w := io.Pipe()
	ctx, cancel := context.WithTimeout(p.t.Context(), harness.Patience)
	p.t.Cleanup(cancel)
	context.AfterFunc(ctx, func() { _ = w.CloseWithError(ctx.Err()) })
	return r, w
}

// expectUpstreamEnded checks the log of the last request.
func (p *pairing) expectUpstreamEnded(status int, reason string) {
	p.t.Helper()
	expectEnded(p.t, p.node, p.requestID(), status, "upstream", reason)
}

func expectEnded(t *testing.T, node *harness.Node, requestID string, status int, by, reason string) {
	t.Helper()
	line := node.Logged(t, requestID)
	got, _ := line["reason"].(string)
	if line["status"] != float64(status) || line["ended_by"] != by || got != reason {
		t.Errorf("want status %d, ended by %s, reason %q; got %v", status, by, reason, line)
	}
}

func (p *pairing) expectBreakerClosed() {
	p.t.Helper()
	p.handle(func(http.ResponseWriter, *http.Request) {})
	expect(p.t, "status of the next request", p.send(p.request(http.MethodGet, nil)).Status, http.StatusOK)
}

func flushText(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func expectNext(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	must(t, err)
	expect(t, "the next bytes", string(got), want)
}

func awaitValue[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(harness.Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// patterned returns size bytes in which a lost, doubled or moved piece shows.
func patterned(size int) string {
	const unit = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXY"
	return strings.Repeat(unit, size/len(unit)+1)[:size]
}

// unsized hides a body's length from the client, which then streams it.
func unsized(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
