package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// routeEach returns settings with a route /NAME for each upstream.
func routeEach(upstreams map[string]string) string {
	services, routes := "upstreams:\n", "routes:\n"
	for name, settings := range upstreams {
		services += fmt.Sprintf("  %s: { %s }\n", name, settings)
		routes += fmt.Sprintf("  %s: { match: { prefix: /%[1]s }, upstream: %[1]s }\n", name)
	}
	return services + routes
}

func showing(c harness.Certificate) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.TLS}}
}

func TestUpstreamCertificateIsVerified(t *testing.T) {
	t.Parallel()
	ca, dns := harness.NewCA(t), harness.StartDNS(t)
	dns.Set("app.test", "127.0.0.1")
	app := harness.Serving{TLS: showing(ca.Issue("app.test"))}.Start(t, "app")
	byAddress, byName := "endpoints: ["+app.URL+"]", "endpoints: ["+strings.Replace(app.URL, "127.0.0.1", "app.test", 1)+"]"
	node := harness.StartNode(t, dnsAt(dns.Address)+routeEach(map[string]string{
		"named":     byName + ", tls: { ca: " + ca.File + " }",
		"renamed":   byAddress + ", tls: { ca: " + ca.File + ", server_name: app.test }",
		"system":    byName,
		"stranger":  byName + ", tls: { ca: " + harness.NewCA(t).File + " }",
		"wrongname": byAddress + ", tls: { ca: " + ca.File + " }",
	}))
	for _, name := range []string{"named", "renamed"} {
		expect(t, "the server name sent by "+name, node.Get("/"+name).Echo(t).ServerName, "app.test")
	}
	for _, name := range []string{"system", "stranger", "wrongname"} {
		reply := node.Get("/" + name)
		expectRefusal(t, reply, http.StatusBadGateway, "upstream_unreachable", name)
		expectContains(t, "the log", fmt.Sprint(node.Logged(t, reply.RequestID())), "certificate not trusted")
	}
	expect(t, "requests that arrived", app.Requests.Load(), 2)
}

func TestOnlyTheAttemptThatOpensAConnectionRecordsTimeForThat(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	node := harness.StartNode(t, routeEach(map[string]string{
		"secure": "endpoints: [" + harness.Serving{TLS: showing(ca.Issue("127.0.0.1"))}.Start(t, "app").URL + "], tls: { ca: " + ca.File + " }",
		"plain":  "endpoints: [" + harness.StartUpstream(t, "app").URL + "]",
	}))
	for _, path := range []string{"/secure", "/plain"} {
		times := func() (opening, latency float64) {
			attempt := node.Logged(t, node.Get(path).RequestID())["attempts"].([]any)[0].(map[string]any)
			opening, _ = attempt["opening_ms"].(float64)
			return opening, attempt["latency_ms"].(float64)
		}
		if opening, latency := times(); opening <= 0 || opening >= latency {
			t.Errorf("%s: %v ms of %v went on opening", path, opening, latency)
		}
		harness.Eventually(t, path+" finds its connection open", func() bool { opening, _ := times(); return opening == 0 })
	}
}

func TestUpstreamConnectionsAreNotReusedOnceTheirFilesChange(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	config, identity := showing(ca.Issue("127.0.0.1")), ca.Issue("gateway-1")
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, ca.Pool()
	trusting := "endpoints: [" + harness.Serving{TLS: config}.Start(t, "app").URL + "], tls: { ca: " + ca.File
	node := harness.StartNode(t, routeEach(map[string]string{"known": trusting + ", " + pairOf(identity) + " }", "anonymous": trusting + " }"}))
	expect(t, "the client certificate", node.Get("/known").Echo(t).ClientName, "gateway-1")
	expect(t, "an upstream without one", node.Get("/anonymous").Status, http.StatusBadGateway)

	renameOver(t, ca.Issue("gateway-2"), identity)
	node.AwaitRevision(2)
	expect(t, "the renewed client certificate", node.Get("/known").Echo(t).ClientName, "gateway-2")
	must(t, os.Rename(harness.NewCA(t).File, ca.File))
	node.AwaitRevision(3)
	expectRefusal(t, node.Get("/known"), http.StatusBadGateway, "upstream_unreachable", "known")
}

func TestEndpointsSchemeChoosesTheProtocol(t *testing.T) {
	t.Parallel()
	// A socket's path must be short, and a test's own folder is not.
	dir, err := os.MkdirTemp("", "sock") //nolint:usetesting
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ca, socket, secureSocket := harness.NewCA(t), filepath.Join(dir, "a"), filepath.Join(dir, "b")
	config, trust := showing(ca.Issue("127.0.0.1", "localhost")), "], tls: { ca: "+ca.File+" }"
	both := harness.Serving{HTTP2: true}.Start(t, "tcp")
	harness.Serving{Address: socket, HTTP2: true}.Start(t, "socket")
	harness.Serving{Address: secureSocket, TLS: config, HTTP2: true}.Start(t, "secure socket")
	cases := map[string]struct{ endpoint, want string }{
		"http":      {both.URL + "]", "tcp HTTP/1.1"},
		"h2c":       {strings.Replace(both.URL, "http", "h2c", 1) + "]", "tcp HTTP/2.0"},
		"https":     {harness.Serving{TLS: config}.Start(t, "tls").URL + trust, "tls HTTP/1.1"},
		"alpn":      {harness.Serving{TLS: config, HTTP2: true}.Start(t, "tls").URL + trust, "tls HTTP/2.0"},
		"unix":      {"unix://" + socket + "]", "socket HTTP/1.1"},
		"unixh2c":   {"unix+h2c://" + socket + "]", "socket HTTP/2.0"},
		"unixhttps": {"unix+https://" + secureSocket + trust, "secure socket HTTP/2.0"},
	}
	upstreams := map[string]string{"missing": "endpoints: [unix://" + dir + "/none]"}
	for name, c := range cases {
		upstreams[name] = "endpoints: [" + c.endpoint
	}
	node := harness.StartNode(t, routeEach(upstreams))
	for name, c := range cases {
		echo := node.Send(http.MethodPost, "/"+name+"/a%2Fb?q", "order").Echo(t)
		expect(t, name, echo.Upstream+" "+echo.Proto+" "+echo.Target+" "+echo.Body, c.want+" /"+name+"/a%2Fb?q order")
		openTunnel(t, node, "/"+name+"/tunnel").expectEcho(t)
	}
	expectRefusal(t, node.Get("/missing"), http.StatusBadGateway, "upstream_unreachable", "missing")
}
