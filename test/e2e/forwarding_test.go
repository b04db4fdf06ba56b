package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestRequestIDIsKeptOrMadeSentUpstreamAndReturned(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, allToEcho(t))
	seen := map[string]bool{"": true}
	for given, kept := range map[string]bool{"order-7": true, "": false, "two words": false, strings.Repeat("x", 500): false} {
		reply := node.Get("/", "X-Request-Id: "+given)
		id := reply.RequestID()
		expect(t, fmt.Sprintf("%q is kept", given), id == given, kept)
		expect(t, "the id is new", seen[id], false)
		expectFields(t, "the upstream's headers", reply.Echo(t).Header, map[string]any{"X-Request-Id": []string{id}})
		node.Logged(t, id)
		seen[id] = true
	}
}

func TestEndpointsTakeTurnsAndADeadOneIsPassedOver(t *testing.T) {
	t.Parallel()
	a, b := harness.StartUpstream(t, "a"), harness.StartUpstream(t, "b")
	node := harness.StartNode(t, allTo(a.URL+", "+b.URL))
	var order string
	for range 6 {
		order += node.Get("/").Echo(t).Upstream
	}
	expect(t, "the order", order, "ababab")

	node.Reload(allTo(a.URL + ", " + harness.ReserveAddress(t) + ", " + b.URL))
	for range 6 {
		expect(t, "the body", node.Send(http.MethodPost, "/", "whole").Echo(t).Body, "whole")
	}
	expect(t, "requests that arrived", a.Requests.Load()+b.Requests.Load(), 12)
}

func TestTimeoutEndsTheWaitForHeadersAndSparesAStream(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := harness.StartNode(t, strings.Replace(allTo(app.URL), "upstream: app", "upstream: app, timeout: 1s", 1))
	var stream openExchange
	harness.Eventually(t, "a stream begins", func() bool {
		stream = beginExchange(t, node, "/stream", "")
		return stream.status == http.StatusOK
	})
	expectRefusal(t, node.Get("/hold"), http.StatusGatewayTimeout, "upstream_timeout", "all")
	app.Release()
	stream.expectWholeStream(t)
}

func TestBreakerClosesOnceAProbeSucceeds(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, strings.Replace(allToEcho(t), "] }", "], breaker: { min_requests: 2, window: 1h, open_for: 200ms } }", 1))
	expect(t, "failures", node.Statuses(2, "/fail"), "500 500")
	node.AwaitStderr("to=open")
	harness.Eventually(t, "a probe passes", func() bool { return node.Get("/").Status == http.StatusOK })
	expect(t, "traffic", node.Statuses(3, "/"), "200 200 200")
	expect(t, "the breaker", node.Status().Upstreams[0].Releases[0].Breaker, "closed")
}
