package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// impatientlyTo is allTo with a timeout of two seconds.
func impatientlyTo(endpoints string) string {
	return strings.Replace(allTo(endpoints), "upstream: app }", "upstream: app, timeout: 2s }", 1)
}

// lossyPath relays connections to an upstream, and can make those that exist lose all their bytes.
type lossyPath struct {
	address string
	// Connections are numbered from 1. Those up to lost pass nothing.
	opened, lost, closed atomic.Int64
}

func startLossyPath(t *testing.T, to *harness.Upstream) *lossyPath {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &lossyPath{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", strings.TrimPrefix(to.URL, "http://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			number := p.opened.Add(1)
			go p.pass(number, near, far)
			go func() { p.pass(number, far, near); p.closed.Add(1) }()
		}
	}()
	return p
}

func (p *lossyPath) pass(number int64, to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if number > p.lost.Load() {
			_, _ = to.Write(buffer[:n])
		}
	}
}

// startOnDeadConnection returns a node whose pooled HTTP/2 connection has just died.
func startOnDeadConnection(t *testing.T) (*harness.Node, *lossyPath) {
	path := startLossyPath(t, harness.Serving{HTTP2: true}.Start(t, "app"))
	node := harness.StartNode(t, impatientlyTo("h2c://"+path.address))
	harness.Eventually(t, "a request passes", func() bool { return node.Get("/").Status == http.StatusOK })
	path.lost.Store(path.opened.Load())
	return node, path
}

func TestDeadHTTP2ConnectionCostsOneTimeoutAndIsClosed(t *testing.T) {
	t.Parallel()
	node, path := startOnDeadConnection(t)
	expect(t, "the statuses", node.Statuses(3, "/"), "504 200 200")
	harness.Eventually(t, "the dead connection is closed", func() bool { return path.closed.Load() >= path.lost.Load() })
}

func TestDeadHTTP2ConnectionIsLeftEvenIfCallersGiveUpBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	node, _ := startOnDeadConnection(t)
	client := harness.Link{Address: node.Address}.Client(t)
	client.HTTP.Timeout = time.Second
	harness.Eventually(t, "a request passes again", func() bool {
		reply, _ := client.Try(http.MethodGet, "/", "")
		return reply.Status == http.StatusOK
	})
}

func TestTimeoutOnAnHTTP2ConnectionLeavesItsQuietStreamsAlone(t *testing.T) {
	t.Parallel()
	app := harness.Serving{HTTP2: true}.Start(t, "app")
	node := harness.StartNode(t, impatientlyTo(strings.Replace(app.URL, "http", "h2c", 1)))
	stream := harness.Link{Address: node.Address}.Client(t).Begin("/stream")
	expect(t, "slow requests", node.Statuses(2, "/hold"), "504 504")
	app.Release()
	events, err := io.ReadAll(stream)
	must(t, err)
	expect(t, "the stream", string(events), "data: first\n\ndata: last\n\n")
}

func TestUpstreamConnectionsAreCappedAndIdleOnesMakeRoom(t *testing.T) {
	t.Parallel()
	app, other := harness.StartUpstream(t, "app"), harness.StartUpstream(t, "other")
	file := settingsFile(t, fmt.Sprintf(`upstreams:
  app: { endpoints: [%s] }
  other: { endpoints: [%s] }
routes:
  app: { match: { prefix: / }, upstream: app }
  other: { match: { prefix: /other }, upstream: other }
`, app.URL, other.URL))
	run := harness.Command(t, nil, "run", "-c", file)
	limited := exec.Command("sh", append([]string{"-c", `ulimit -n 400 && exec "$@"`, "sh"}, run.Args...)...)
	limited.Env = run.Env
	node := harness.NewNode(harness.Await(t, harness.Spawn(t, limited), file))
	client, most := harness.Link{Address: node.Address, HTTP2: true}.Client(t), node.Status().Connections.Max

	var streams []io.Reader
	for range most {
		streams = append(streams, client.Begin("/stream"))
	}
	for range 50 {
		expectRefusal(t, client.Get("/other"), http.StatusServiceUnavailable, "too_many_connections", "connections")
	}
	app.Release()
	for _, stream := range streams {
		_, err := io.Copy(io.Discard, stream)
		must(t, err)
	}
	node.AwaitIdle()
	expect(t, "who serves once the connections are idle", client.Get("/other").Echo(t).Upstream, "other")
}

func TestUploadThatTheUpstreamReadsSlowlyOutlastsTheTimeout(t *testing.T) {
	t.Parallel()
	const size, piece = 1_500_000, 10_000
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for range size / piece {
			if _, err := io.CopyN(io.Discard, r.Body, piece); err != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			time.Sleep(40 * time.Millisecond)
		}
	}))
	// What waits in the upstream's own buffer counts against the timeout.
	app.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		_ = conn.(*net.TCPConn).SetReadBuffer(64 << 10)
		return ctx
	}
	app.Start()
	t.Cleanup(app.Close)
	node := harness.StartNode(t, impatientlyTo(app.URL))
	expect(t, "the status", node.Send(http.MethodPost, "/", strings.Repeat("x", size)).Status, http.StatusOK)
}

// listenWithoutAccepting returns the address of a server that has hung. With a full backlog, it drops SYNs too.
func listenWithoutAccepting(t *testing.T, full bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	address := listener.Addr().String()
	if !full {
		return address
	}
	socket, err := listener.(*net.TCPListener).SyscallConn()
	must(t, err)
	must(t, socket.Control(func(fd uintptr) { must(t, syscall.Listen(int(fd), 1)) }))
	harness.Eventually(t, "the backlog is full", func() bool {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		return err != nil
	})
	return address
}

func TestEndpointThatNeverOpensAConnectionIsPassedOverWithinAShortTimeout(t *testing.T) {
	t.Parallel()
	for scheme, cause := range map[string]string{
		"http": "connection timed out", "https": "connection timed out", "h2c": "endpoint does not speak HTTP/2",
	} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			hung := scheme + "://" + listenWithoutAccepting(t, scheme == "http")
			node := harness.StartNode(t, impatientlyTo(hung+", "+harness.StartUpstream(t, "app").URL))
			reply := node.Send(http.MethodPost, "/", "order")
			expect(t, "the body at the next endpoint", reply.Echo(t).Body, "order")
			first := node.Logged(t, reply.RequestID())["attempts"].([]any)[0].(map[string]any)
			expect(t, "the first attempt", fmt.Sprint(first["reason"], ": ", first["cause"]), "upstream_unreachable: "+cause)
		})
	}
}

func TestEachChangeInANamesStateIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	dns := harness.StartDNS(t)
	dns.Set("app.test", "127.0.0.2")
	node := harness.StartNode(t, dnsAt(dns.Address)+allTo(startOnOnePort(t, "127.0.0.2")))
	announced := func() (lines []string) {
		for line := range strings.Lines(node.Stderr.String()) {
			if strings.Contains(line, "dns.changed") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	settle := func(count int) {
		before := dns.Queries.Load()
		harness.Eventually(t, "the name has been looked up several times", func() bool {
			node.Get("/")
			return dns.Queries.Load() > before+20 && len(announced()) >= count
		})
	}
	settle(0)
	dns.Set("app.test")
	settle(1)
	dns.Set("app.test", "127.0.0.2")
	settle(2)
	dns.Failing.Store(true)
	settle(3)

	lines := announced()
	if len(lines) != 3 {
		t.Fatalf("announced %q, want three changes", lines)
	}
	for i, want := range []string{"does not exist", "ok=true", "server misbehaving"} {
		if !strings.Contains(lines[i], want) || !strings.Contains(lines[i], "name=app.test") {
			t.Errorf("announced %q, want app.test and %q", lines[i], want)
		}
	}
}
