package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestAConnectionThatFailsBeforeHTTPHasAReason(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, listenOn(
		listenerWith("proxy_protocol: true", "redirect_to_https: false"), listenerWith(tlsOf(harness.NewCA(t).Issue("api.test"))),
	)+"trusted_proxies: [127.0.0.1]\n"+allToEcho(t))
	proxied := harness.Link{Address: node.Address}
	expectRefusal(t, proxied.Open(t).Get("/"), http.StatusBadRequest, "bad_proxy_header", "connections")

	inPieces := proxied.Open(t).Send("PROXY TCP4 203.0.113.7 ")
	harness.Link{Address: node.Addresses[1]}.Open(t).Send("\x16not a handshake").Rest()
	harness.Eventually(t, "the handshake is logged", func() bool { return strings.Contains(node.Stdout.String(), `"reason":"tls_failed"`) })
	reply := inPieces.Send("192.0.2.1 40000 80\r\n").Get("/")
	expect(t, "the client of a header in two pieces", reply.Echo(t).Header.Get("X-Forwarded-For"), "203.0.113.7")
	expect(t, "the certificate's expiry is ahead", node.Metrics()[`tidegate_certificate_expiry_timestamp_seconds{name="api.test"}`] > float64(time.Now().Unix()), true)
}

func TestASilentConnectionDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	node := startOnEveryLink(t, "connections: { header_timeout: 1h }\ndrain: { deadline: 1h }\n"+allToEcho(t))
	node.http1.Open(t)
	node.https.Open(t)
	harness.Link{Address: node.https.Address}.Open(t)
	awaitConnections(t, node.Node, 3)
	beginStopping(node.Node)
	expect(t, "the exit status", node.Wait(), 0)
}

// trickling reads slowly through a small buffer, so that the end of a reply waits on the gateway's side.
type trickling struct{ net.Conn }

func (c trickling) Read(p []byte) (int, error) {
	time.Sleep(50 * time.Millisecond)
	return c.Conn.Read(p[:min(len(p), 2<<10)])
}

func TestAnHTTP2ReplyStillInTheSystemsBufferSurvivesAStop(t *testing.T) {
	t.Parallel()
	const size = 140 << 10
	node := harness.StartNode(t, handlerAsApp(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) })+
		"routes: { all: { match: { prefix: / }, upstream: app } }\n")
	transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return trickling{conn}, conn.(*net.TCPConn).SetReadBuffer(32 << 10)
	}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	reply, err := (&http.Client{Transport: transport, Timeout: harness.Patience}).Get("http://" + node.Address)
	must(t, err)
	defer reply.Body.Close()
	beginStopping(node)
	got, err := io.Copy(io.Discard, reply.Body)
	must(t, err)
	expect(t, "the bytes received", got, size)
	expect(t, "the exit status", node.Wait(), 0)
}
