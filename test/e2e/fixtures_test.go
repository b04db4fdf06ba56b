package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// quickSpans makes a node export without the SDK's five-second delay.
const quickSpans = "OTEL_BSP_SCHEDULE_DELAY=20"

// allTo returns settings whose one route, all, leads to the upstream app.
func allTo(endpoint string) string {
	return fmt.Sprintf("upstreams: { app: { endpoints: [%s] } }\nroutes:\n  all: { match: { prefix: / }, upstream: app }\n", endpoint)
}

// allToEcho is allTo for a new upstream.
func allToEcho(t *testing.T) string { return allTo(harness.StartUpstream(t, "app").URL) }

// patientRedis returns settings under which a busy machine is not taken for a failing Redis.
func patientRedis(redis *harness.Redis) string {
	return fmt.Sprintf("redis: { url: %s, timeout: 20s }\n", redis.Address)
}

func natsAt(server *harness.NATS) string { return fmt.Sprintf("nats: { url: %s }\n", server.Address) }

func tracingTo(endpoint string) string { return fmt.Sprintf("tracing: { endpoint: %s }\n", endpoint) }

// startOnRedis returns a node that is counting in Redis.
func startOnRedis(t *testing.T, settings string, env ...string) *harness.Node {
	t.Helper()
	node := harness.StartNode(t, settings, env...)
	awaitRedis(t, node, true)
	return node
}

func awaitRedis(t *testing.T, node *harness.Node, up bool) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("redis.up is %t", up), func() bool { return node.Status().Redis.Up == up })
}

// settingsFile writes settings into a new folder.
func settingsFile(t *testing.T, settings string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tidegate.yaml")
	must(t, os.WriteFile(file, harness.Settings(settings), 0o600))
	return file
}

// runToExit runs a command that ends by itself.
func runToExit(t *testing.T, env []string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	p := harness.Spawn(t, harness.Command(t, env, args...))
	return p.Wait(), p.Stdout.String(), p.Stderr.String()
}

// sendAside sends a POST, which no client repeats by itself, and returns a function that waits for the reply.
func sendAside(t *testing.T, node *harness.Node, target, body string) func() harness.Reply {
	var reply harness.Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = node.Try(http.MethodPost, target, body)
		done <- err
	}()
	return func() harness.Reply {
		t.Helper()
		must(t, <-done)
		return reply
	}
}

// openExchange is a connection whose reply has begun.
type openExchange struct {
	net.Conn
	status int
	// body is the reply's body, or the upstream's side of a tunnel.
	body *bufio.Reader
}

func beginExchange(t *testing.T, node *harness.Node, target, headerLines string) openExchange {
	t.Helper()
	conn, err := net.Dial("tcp", node.Address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(4*harness.Patience)))
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: gateway.test\r\n%s\r\n", target, headerLines)
	must(t, err)
	reader := bufio.NewReader(conn)
	reply, err := http.ReadResponse(reader, nil) //nolint:bodyclose // closing the connection ends the body
	must(t, err)
	if reply.StatusCode != http.StatusSwitchingProtocols {
		reader = bufio.NewReader(reply.Body)
	}
	return openExchange{Conn: conn, status: reply.StatusCode, body: reader}
}

func openTunnel(t *testing.T, node *harness.Node, target string) openExchange {
	t.Helper()
	tunnel := beginExchange(t, node, target, "Connection: Upgrade\r\nUpgrade: echo\r\n")
	expect(t, "status of the upgrade", tunnel.status, http.StatusSwitchingProtocols)
	return tunnel
}

func (x openExchange) expectEcho(t *testing.T) {
	t.Helper()
	_, err := io.WriteString(x, "ping\n")
	must(t, err)
	line, err := x.body.ReadString('\n')
	must(t, err)
	expect(t, "the tunnel's echo", line, "ping\n")
}

func (x openExchange) expectWholeStream(t *testing.T) {
	t.Helper()
	events, err := io.ReadAll(x.body)
	must(t, err)
	expect(t, "the stream", string(events), "data: first\n\ndata: last\n\n")
}
