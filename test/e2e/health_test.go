package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tidegate/tidegate/test/harness"
)

// checkedBy returns a `health` that is quick to notice, and patient with a busy machine.
func checkedBy(keys string) string { return ", health: { every: 100ms, timeout: 20s, " + keys + " }" }

// serveHealth returns the address of a gRPC server that has only that service.
func serveHealth(t *testing.T, service *health.Server, network, address string, config *tls.Config) string {
	listener, err := net.Listen(network, address)
	must(t, err)
	var options []grpc.ServerOption
	if config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	server := grpc.NewServer(options...)
	grpc_health_v1.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestHealthChecksReachEveryKindOfEndpoint(t *testing.T) {
	t.Parallel()
	// A socket's path must be short, and a test's own folder is not.
	dir, err := os.MkdirTemp("", "sock") //nolint:usetesting
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ca, dns, service := harness.NewCA(t), harness.StartDNS(t), health.NewServer()
	dns.Set("app.test", "127.0.0.1")
	service.SetServingStatus("orders", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	config, trust, socket := showing(ca.Issue("app.test")), ", tls: { ca: "+ca.File+" }", filepath.Join(dir, "http")
	named := strings.NewReplacer("127.0.0.1", "app.test").Replace
	harness.Serving{Address: socket}.Start(t, "socket")
	secure := named(harness.Serving{TLS: config, HTTP2: true}.Start(t, "tls").URL)
	byHTTP, byGRPC := [2]string{"path: /fail", "path: /ok"}, [2]string{"grpc: true, service: orders", "grpc: true"}
	kinds := map[string]struct {
		upstream string
		checks   [2]string
	}{
		"h2c":      {endpoints(strings.Replace(harness.Serving{HTTP2: true}.Start(t, "h2c").URL, "http", "h2c", 1)), byHTTP},
		"tls":      {endpoints(secure) + trust, byHTTP},
		"unix":     {endpoints("unix://" + socket), byHTTP},
		"grpc":     {endpoints(named(serveHealth(t, service, "tcp", "127.0.0.1:0", nil))), byGRPC},
		"grpctls":  {endpoints("https://"+named(serveHealth(t, service, "tcp", "127.0.0.1:0", config))) + trust, byGRPC},
		"grpcunix": {endpoints("unix://" + serveHealth(t, service, "unix", filepath.Join(dir, "grpc"), nil)), byGRPC},
	}
	settings := func(passing int) string {
		upstreams := map[string]string{"untrusted": endpoints(secure) + checkedBy(byHTTP[1])}
		for name, kind := range kinds {
			upstreams[name] = kind.upstream + checkedBy(kind.checks[passing])
		}
		return dnsAt(dns.Address) + routeEach(upstreams)
	}
	node := harness.StartNode(t, settings(0))
	for name := range kinds {
		awaitStanding(t, node, name, "down")
	}
	awaitStanding(t, node, "untrusted", "down")
	shown := node.MustRun("upstreams")
	expectContains(t, "the addresses", shown, "down: certificate not trusted")
	expect(t, "failed by HTTP and by gRPC", fmt.Sprint(strings.Count(shown, "down: status 500"), strings.Count(shown, "down: not serving")), "3 3")
	expectRefusal(t, node.Get("/unix"), http.StatusServiceUnavailable, "no_endpoint", "unix")
	_, explained, _ := node.Run("explain", "/unix")
	expectContains(t, "the explanation", explained, "no_endpoint")

	node.Reload(settings(1))
	for name := range kinds {
		awaitStanding(t, node, name, "up")
	}
	expect(t, "who serves again", node.Get("/unix").Echo(t).Upstream, "socket")
	node.AwaitStderr("endpoint.changed")
}

func TestAReloadKeepsHealthEjectionBreakersAndConnectionsAndLeavesNoChecker(t *testing.T) {
	t.Parallel()
	app, sick, clock := harness.StartUpstream(t, "app"), startMoody(t, http.StatusOK), startMoody(t, http.StatusOK)
	other, failing := harness.StartUpstream(t, "other"), startMoody(t, http.StatusInternalServerError)
	sick.health.Store(http.StatusServiceUnavailable)
	const tripping = "breaker: { failure_count: 1, open_for: 1h }"
	cases := map[string]failureCase{
		// The address will pass its checks again, so only what is remembered keeps it down.
		"checked":  {endpoints(sick.URL, other.URL) + checkedBy("path: /healthz, up_after: 100000"), ""},
		"clock":    {endpoints(clock.URL) + checkedBy("path: /healthz"), ""},
		"ejecting": {endpoints(failing.URL, app.URL) + ", eject: { after: 1, for: 1h }", ""},
		"release":  {endpoints(other.URL) + ", " + tripping, ""},
		"route":    {endpoints(other.URL), tripping},
	}
	node := harness.StartNode(t, settingsFor(cases))
	awaitStanding(t, node, "checked", "down up")
	sick.health.Store(http.StatusOK)
	expect(t, "an address that fails", node.Statuses(3, "/ejecting"), "500 200 200")
	for _, name := range []string{"release", "route"} {
		expect(t, "the breaker of the "+name, node.Statuses(2, "/"+name+"/fail"), "500 503")
	}

	for i := range 2 {
		cases[fmt.Sprint("new", i)] = failureCase{endpoints(other.URL), ""}
		node.Reload(settingsFor(cases))
		expect(t, "the rest", node.Statuses(2, "/checked")+" "+node.Statuses(2, "/ejecting"), "200 200 200 200")
		expectRefusal(t, node.Get("/release"), http.StatusServiceUnavailable, "breaker_open", "release/default")
		expectRefusal(t, node.Get("/route"), http.StatusServiceUnavailable, "breaker_open", "route:route")
	}
	expect(t, "requests to the address that is down", sick.requests.Load(), 0)
	expect(t, "requests to the one that is ejected", failing.requests.Load(), 1)
	expect(t, "connections to the one that serves", app.Connections.Load(), 1)
	expectContains(t, "the addresses", node.MustRun("upstreams"), "down: status 503", "ejected: failed requests", "route:route")

	delete(cases, "checked")
	node.Reload(settingsFor(cases))
	harness.Eventually(t, "the checks have stopped", func() bool {
		before := sick.checks.Load()
		awaitCount(t, "checks of another upstream", &clock.checks, clock.checks.Load()+4)
		return sick.checks.Load() == before
	})
}
