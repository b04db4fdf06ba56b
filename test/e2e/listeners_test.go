package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestRouteNamedByAListenerIsServedNowhereElse(t *testing.T) {
	t.Parallel()
	ca, otherCA := harness.NewCA(t), harness.NewCA(t)
	public, partner := tlsOf(ca.Issue("api.test")), tlsOf(otherCA.Issue("partner.test"))
	settings := func(internal string) string {
		return listenOn(listenerWith(public), listenerWith(partner, "routes: [b]"), listenerWith("routes: "+internal)) + `routes:
  a: { match: { prefix: /a }, reply: { status: 200 } }
  b: { match: { prefix: /b }, reply: { status: 200 } }
  c: { match: { prefix: /c }, reply: { status: 200 } }
`
	}
	node := harness.StartNode(t, settings("[b, c]"))
	clients := []*harness.Client{
		linkOverTLS(node.Addresses[0], ca, "api.test").Client(t),
		linkOverTLS(node.Addresses[1], otherCA, "partner.test").Client(t),
		harness.Link{Address: node.Addresses[2]}.Client(t),
	}
	served := func() string {
		routes := make([]string, len(clients))
		for i, client := range clients {
			for _, name := range []string{"a", "b", "c"} {
				if reply := client.Get("/" + name); reply.Status == http.StatusOK {
					routes[i] += name
				} else {
					expectRefusal(t, reply, http.StatusNotFound, "no_route", "")
				}
			}
		}
		return strings.Join(routes, " ")
	}
	expect(t, "each listener's routes", served(), "a b bc")
	node.Reload(settings("[a]"))
	expect(t, "each listener's routes after the edit", served(), "c b a")
}

func TestAddingAListenerNeedsARestart(t *testing.T) {
	t.Parallel()
	routes := allToEcho(t)
	node := harness.StartNode(t, routes)
	node.Replace([]byte(listenOn(listenerWith(), listenerWith()) + routes))
	node.AwaitStderr("changing listen needs a restart")
	expect(t, "the old listener", node.Get("/").Status, http.StatusOK)
}

const (
	proxyV1          = "PROXY TCP4 203.0.113.7 192.0.2.1 40000 443\r\n"
	proxyV2Signature = "\r\n\r\n\x00\r\nQUIT\n"
	proxyV2          = proxyV2Signature + "\x21\x11\x00\x0c" + "\xcb\x00\x71\x08" + "\xc0\x00\x02\x01" + "\x9c\x40\x01\xbb"
	// proxyV2Extended ends in a field of its own, as cloud load balancers send.
	proxyV2Extended = proxyV2Signature + "\x21\x11\x00\x12" + "\xcb\x00\x71\x09" + "\xc0\x00\x02\x01" + "\x9c\x40\x01\xbb" + "\xea\x00\x03abc"
	proxyV2Local    = proxyV2Signature + "\x20\x00\x00\x00"
)

func TestPROXYHeaderIsRequiredOfTrustedPeersAndReadFromNoOthers(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	node := harness.StartNode(t, listenOn(
		listenerWith("proxy_protocol: true", "redirect_to_https: false"), listenerWith("proxy_protocol: true", tlsOf(ca.Issue("api.test"))),
	)+"trusted_proxies: [127.0.0.2]\n"+allToEcho(t))
	for _, link := range []harness.Link{{Address: node.Address}, linkOverTLS(node.Addresses[1], ca, "api.test")} {
		for _, link.HTTP2 = range []bool{false, true} {
			for _, c := range []struct{ from, preamble, client string }{
				{"127.0.0.2", proxyV1, "203.0.113.7"},
				{"127.0.0.2", "PROXY TCP6 2001:db8::7 2001:db8::1 40000 443\r\n", "2001:db8::7"},
				{"127.0.0.2", proxyV2, "203.0.113.8"},
				{"127.0.0.2", proxyV2Extended, "203.0.113.9"},
				{"127.0.0.2", proxyV2Local, "127.0.0.2"},
				{"127.0.0.2", "PROXY UNKNOWN\r\n", "127.0.0.2"},
				{"127.0.0.2", "", ""},
				{"127.0.0.2", "PROXY TCP4 nonsense\r\n", ""},
				{"127.0.0.3", "", "127.0.0.3"},
				{"127.0.0.3", proxyV1, ""},
				{"127.0.0.3", proxyV2, ""},
			} {
				link.From, link.Preamble = c.from, c.preamble
				var client string
				if reply, _ := link.Client(t).Try(http.MethodPost, "/", "body"); reply.Status == http.StatusOK {
					client = reply.Echo(t).Header.Get("X-Forwarded-For")
				}
				expect(t, fmt.Sprintf("the client of %+v", link), client, c.client)
			}
		}
	}

	wire := harness.Link{Address: node.Address, From: "127.0.0.2"}.Open(t)
	reply := wire.Send(proxyV1 + "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 198.51.100.1\r\n\r\n").Reply()
	expect(t, "the client, who is not trusted as their proxy is", node.Logged(t, reply.RequestID())["client"], any("203.0.113.7"))
}

func TestListenerSettingsFollowTheFile(t *testing.T) {
	t.Parallel()
	ca, rest := harness.NewCA(t), "trusted_proxies: [127.0.0.1]\n"+allToEcho(t)
	node := harness.StartNode(t, listenOn(listenerWith("ready_path: /ready"))+rest)
	probe := node.Get("/ready")
	expect(t, "the probe", [2]any{probe.Status, probe.RequestID()}, [2]any{http.StatusOK, ""})
	expect(t, "a path under it", node.Get("/ready/x").Echo(t).Target, "/ready/x")

	node.Reload(listenOn(listenerWith("ready_path: /up", "proxy_protocol: true", tlsOf(ca.Issue("api.test")))) + rest)
	link := linkOverTLS(node.Address, ca, "api.test")
	link.Preamble = proxyV1
	expect(t, "the client at the old probe's path", link.Client(t).Get("/ready").Echo(t).Header.Get("X-Forwarded-For"), "203.0.113.7")
	expect(t, "a cleartext probe", harness.Link{Address: node.Address, Preamble: proxyV2Local}.Client(t).Get("/up").Status, http.StatusOK)

	node.Reload(rest)
	expect(t, "with all of that removed", harness.Link{Address: node.Address}.Client(t).Get("/up").Echo(t).Target, "/up")
}

func TestCleartextIsRedirectedToHTTPS(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	node := harness.StartNode(t, listenOn(listenerWith(), listenerWith(tlsOf(ca.Issue("api.test"))))+"trusted_proxies: [127.0.0.2]\n"+allToEcho(t))
	_, port, _ := strings.Cut(node.Addresses[1], ":")
	for _, c := range []struct{ address, host, want string }{
		{node.Address, "api.test", "api.test"},
		{node.Address, "api.test:80", "api.test"},
		{node.Address, "api.test:8080", "api.test:" + port},
		{node.Address, "[::1]:8080", "[::1]:" + port},
		{node.Addresses[1], "api.test:8443", "api.test:8443"},
	} {
		reply, err := harness.Link{Address: c.address}.Client(t).Try(http.MethodPost, "/a%2Fb?q=1", "body", "Host: "+c.host, "X-Forwarded-Proto: https")
		must(t, err)
		expect(t, "status for "+c.host, reply.Status, http.StatusPermanentRedirect)
		expect(t, "Location for "+c.host, reply.Header.Get("Location"), "https://"+c.want+"/a%2Fb?q=1")
	}

	proxy := harness.Link{Address: node.Address, From: "127.0.0.2"}.Client(t)
	expect(t, "the scheme behind a proxy that ends TLS", proxy.Get("/", "X-Forwarded-Proto: https").Echo(t).Header.Get("X-Forwarded-Proto"), "https")
	expect(t, "cleartext through that proxy", proxy.Get("/", "X-Forwarded-Proto: http").Status, http.StatusPermanentRedirect)
}

func TestCallersMaySpeakHTTP1OrHTTP2WithOrWithoutTLS(t *testing.T) {
	t.Parallel()
	node := startOnEveryLink(t, allToEcho(t))
	for link, want := range map[harness.Link]string{
		node.http1: "HTTP/1.1 http", node.h2c: "HTTP/2.0 http", node.https: "HTTP/1.1 https", node.h2: "HTTP/2.0 https",
	} {
		reply, err := link.Client(t).Try(http.MethodPost, "/", "order")
		must(t, err)
		echo := reply.Echo(t)
		expect(t, "protocol, scheme and body", reply.Proto+" "+echo.Header.Get("X-Forwarded-Proto")+" "+echo.Body, want+" order")
	}
}
