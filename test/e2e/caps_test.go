package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestHeadersAndTargetAreRefusedOneBytePastTheirLimits(t *testing.T) {
	t.Parallel()
	node := startOnEveryLink(t, allToEcho(t))
	const maxHeaders, maxTarget = 64 << 10, 16 << 10
	const agent = "User-Agent: test"
	padding := "X-Pad: " + strings.Repeat("x", maxHeaders-len("Host: gateway.test\r\n"+agent+"\r\nX-Pad: \r\n"))
	target := "/?" + strings.Repeat("x", maxTarget-2)
	for name, link := range node.all() {
		t.Run(name, func(t *testing.T) {
			client := link.Client(t)
			expect(t, "the target with both at their limits", client.Get(target, agent, padding).Echo(t).Target, target)
			expectRefusal(t, client.Get("/", agent, padding+"x"), http.StatusRequestHeaderFieldsTooLarge, "headers_too_large", "")
			expectRefusal(t, client.Get(target+"x"), http.StatusRequestURITooLong, "target_too_long", "")
		})
	}
	for _, link := range node.onlyHTTP1() {
		endless := link.Open(t).Send("GET / HTTP/1.1\r\n" + strings.Repeat(padding+"\r\n", 3))
		expect(t, "headers that do not end", endless.Reply().Status, http.StatusRequestHeaderFieldsTooLarge)
	}
}

func TestHeaderTimeoutEndsSlowHeadersAndNothingElse(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := startOnEveryLink(t, "connections: { header_timeout: 2s, idle_timeout: 1h }\n"+allTo(app.URL))
	var streams []io.Reader
	for _, link := range node.all() {
		streams = append(streams, link.Client(t).Begin("/stream"))
	}
	var spared, slow, silent []*harness.Wire
	for _, link := range node.onlyHTTP1() {
		idle := link.Open(t)
		idle.Send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n").Reply()
		spared = append(spared, idle.Send("\r\n"))
		for _, start := range []string{"GET", "GET / HTTP/1.1\r\nHost: a\r\nX-Sl"} {
			reused := link.Open(t)
			reused.Get("/")
			slow = append(slow, reused.Send(start), link.Open(t).Send(start))
		}
		silent = append(silent, link.Open(t))
	}
	handshaking := harness.Link{Address: node.https.Address}
	silent = append(silent, handshaking.Open(t), handshaking.Open(t).Send("\x16\x03\x01"))

	for _, wire := range slow {
		reply := wire.Reply()
		expectRefusal(t, reply, http.StatusRequestTimeout, "headers_too_slow", "connections")
		expect(t, "what follows the refusal", wire.Rest(), "")
		expectFields(t, "the log", node.Logged(t, reply.RequestID()), map[string]any{"status": 408, "client": "127.0.0.1"})
	}
	for _, wire := range silent {
		expect(t, "the reply to no request", wire.Rest(), "")
	}
	for _, wire := range spared {
		expect(t, "a connection that was idle meanwhile", wire.Get("/").Status, http.StatusOK)
	}
	app.Release()
	for _, stream := range streams {
		expectBothEvents(t, stream)
	}
}

func TestIdleConnectionsAreClosedAndQuietStreamsAreNot(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := startOnEveryLink(t, "connections: { idle_timeout: 1s }\n"+allTo(app.URL))
	tunnel := node.https.Open(t)
	tunnel.Upgrade()
	var streams []io.Reader
	for _, link := range node.all() {
		streams = append(streams, link.Client(t).Begin("/stream"))
	}
	idle := node.http1.Open(t)
	idle.Get("/")
	for _, link := range node.all() {
		link.Client(t).Get("/")
	}
	expect(t, "what an idle connection is told", idle.Rest(), "")
	awaitConnections(t, node.Node, len(streams)+1)

	tunnel.ExpectEcho()
	app.Release()
	for _, stream := range streams {
		expectBothEvents(t, stream)
	}
}

func TestConnectionsPastTheMaximumAreRefusedAndAdminStillAnswers(t *testing.T) {
	t.Parallel()
	node := startOnEveryLink(t, "connections: { max: 2 }\n"+allToEcho(t))
	first, second := node.http1.Open(t), node.https.Open(t)
	first.Upgrade()
	second.Upgrade()

	expectRefusal(t, node.http1.Open(t).Get("/"), http.StatusServiceUnavailable, "too_many_connections", "connections")
	_, err := node.https.Dial(t.Context())
	expect(t, "a handshake fails", err != nil, true)
	harness.Eventually(t, "both are logged", func() bool { return strings.Count(node.Stdout.String(), "too_many_connections") == 2 })
	expect(t, "what admin says", node.Status().Connections, struct{ Open, Max int }{2, 2})
	second.ExpectEcho()

	must(t, first.Close())
	awaitConnections(t, node.Node, 1)
	expect(t, "a connection in the free place", node.h2.Client(t).Get("/").Status, http.StatusOK)
}

func TestAnIdleConnectionGivesWayToANewOne(t *testing.T) {
	t.Parallel()
	node := startOnEveryLink(t, "connections: { max: 2 }\n"+allToEcho(t))
	busy, idle := node.http1.Open(t), node.https.Open(t)
	busy.Upgrade()
	idle.Get("/")
	client := node.http1.Client(t)
	harness.Eventually(t, "a new caller is served", func() bool {
		reply, _ := client.Try(http.MethodGet, "/", "")
		return reply.Status == http.StatusOK
	})
	expect(t, "what the idle connection got", idle.Rest(), "")
	busy.ExpectEcho()
}

func TestEveryKindOfCloseGivesItsPlaceBack(t *testing.T) {
	t.Parallel()
	node := startOnEveryLink(t, allToEcho(t))
	// The one that stays open shows a place that is given back twice.
	node.http1.Open(t).Get("/")
	for _, link := range node.onlyHTTP1() {
		link.Open(t).Get("/", "Connection: close")
		link.Open(t).Send("not a request at all\r\n\r\n").Rest()
		tunnel := link.Open(t)
		tunnel.Upgrade()
		for _, wire := range []*harness.Wire{
			tunnel, link.Open(t), link.Open(t).Send("GET / HT"), link.Open(t).Send("GET /stream HTTP/1.1\r\nHost: a\r\n\r\n"),
		} {
			must(t, wire.Close())
		}
	}
	for _, link := range []harness.Link{node.h2c, node.h2} {
		client := link.Client(t)
		client.Get("/")
		client.HTTP.CloseIdleConnections()
		link.Open(t).Send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nnot a frame").Rest()
	}
	handshaking := harness.Link{Address: node.https.Address}
	handshaking.Open(t).Send("\x16not a handshake").Rest()
	must(t, handshaking.Open(t).Close())
	_, err := linkOverTLS(node.https.Address, harness.NewCA(t), "gateway.test").Dial(t.Context())
	expect(t, "a caller refuses the certificate", err != nil, true)
	awaitConnections(t, node.Node, 1)
}
