package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// listenOn returns the node settings for those listeners.
func listenOn(listeners ...string) string {
	return "listen: [" + strings.Join(listeners, ", ") + "]\nadmin: { listen: 127.0.0.1:0, token: " + harness.AdminToken + " }\n"
}

// listenerWith returns a listener on a free port that has those settings.
func listenerWith(settings ...string) string {
	return "{ " + strings.Join(append([]string{"address: 127.0.0.1:0"}, settings...), ", ") + " }"
}

func pairOf(c harness.Certificate) string {
	return fmt.Sprintf("cert: %s, key: %s", c.CertFile, c.KeyFile)
}

func tlsOf(c harness.Certificate) string { return "tls: { " + pairOf(c) + " }" }

// linkOverTLS returns a link that asks for a name, and verifies it against the authority.
func linkOverTLS(address string, ca *harness.CA, name string) harness.Link {
	return harness.Link{Address: address, TLS: &tls.Config{RootCAs: ca.Pool(), ServerName: name}}
}

// everyLink is a node that serves the same routes in every protocol, and a link for each.
type everyLink struct {
	*harness.Node
	http1, h2c, https, h2 harness.Link
}

func startOnEveryLink(t *testing.T, settings string, env ...string) everyLink {
	t.Helper()
	ca := harness.NewCA(t)
	listeners := listenOn(listenerWith("redirect_to_https: false"), listenerWith(tlsOf(ca.Issue("gateway.test"))))
	n := everyLink{Node: harness.StartNode(t, listeners+settings, env...)}
	n.http1, n.https = harness.Link{Address: n.Address}, linkOverTLS(n.Addresses[1], ca, "gateway.test")
	n.h2c, n.h2 = n.http1, n.https
	n.h2c.HTTP2, n.h2.HTTP2 = true, true
	return n
}

func (n everyLink) all() map[string]harness.Link {
	return map[string]harness.Link{"HTTP/1": n.http1, "h2c": n.h2c, "HTTP/1 over TLS": n.https, "HTTP/2 over TLS": n.h2}
}

func (n everyLink) onlyHTTP1() []harness.Link { return []harness.Link{n.http1, n.https} }

func expectBothEvents(t *testing.T, stream io.Reader) {
	t.Helper()
	events, err := io.ReadAll(stream)
	must(t, err)
	expect(t, "the stream", string(events), "data: first\n\ndata: last\n\n")
}

func awaitConnections(t *testing.T, node *harness.Node, open int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d connections are open", open), func() bool { return node.Status().Connections.Open == open })
}
