package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestStreamsAndTunnelsHoldNoPlaceInAPoolButAWaitingRequestDoes(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	onePlace := endpoints(app.URL) + ", shed: { pool: shop, max: 1 }"
	node := harness.StartNode(t, settingsFor(map[string]failureCase{"checkout": {onePlace, ""}, "search": {onePlace, "priority: low"}}))
	stream, tunnel := beginExchange(t, node, "/checkout/stream", ""), openTunnel(t, node, "/checkout/tunnel")
	expect(t, "a request beside a stream and a tunnel", node.Get("/search").Status, http.StatusOK)

	held := sendAside(t, node, "/checkout/hold", "")
	app.AwaitRequests(t, 4)
	refused := node.Get("/search")
	expectRefusal(t, refused, http.StatusServiceUnavailable, "overloaded", "shop")
	node.Logged(t, refused.RequestID())
	expectContains(t, "the story", unaligned(node.MustRun("why", refused.RequestID())), "Priority low", "shed shop refused 1 of 1 no place came free in time")
	expectContains(t, "the explanation", node.MustRun("explain", "/search"), "It would get 503", "the upstream is at its limit")
	expectContains(t, "the upstreams", unaligned(node.MustRun("upstreams", "search")), "search (pool shop) "+node.Status().ID+" 1 1 0 - - learning")

	app.Release()
	expect(t, "the request that held the place", held().Status, http.StatusOK)
	tunnel.expectEcho(t)
	stream.expectWholeStream(t)
}

func TestWhatANodeLearnsInAnOverloadIsShownKeptAndToldToAnother(t *testing.T) {
	t.Parallel()
	const slowness = 300 * time.Millisecond
	bus, busy := harness.StartNATS(t, harness.JetStream(t.TempDir())), harness.StartUpstream(t, "busy")
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-time.After(slowness) }))
	t.Cleanup(slow.Close)
	settings := func(url, route string) string {
		return natsAt(bus) + settingsFor(map[string]failureCase{"busy": {endpoints(url) + ", shed: adaptive", route}})
	}
	told := bus.Subscribe("tidegate.nodes.learned")
	newcomer, veteran := harness.StartNode(t, settings(slow.URL, "")), harness.StartNode(t, settings(busy.URL, ""))

	overloadUntilRefused(t, veteran, busy)
	veteran.AwaitIdle()
	limit := veteran.Status().Upstreams[0].Shed.Limit
	veteran.Reload(settings(busy.URL, "timeout: 30s"))
	expect(t, "the limit after an edit", veteran.Status().Upstreams[0].Shed.Limit, limit)
	const reason = `(queueing|headroom|measuring_baseline)`
	for output, want := range map[string]string{
		veteran.Call(http.MethodGet, "/upstreams", "").Body: fmt.Sprintf(`"shedding":true,"limit":%d,[^}]*"why":"%s"`, limit, reason),
		unaligned(veteran.MustRun("upstreams")):             fmt.Sprintf(`busy %s %d 0 0 \S+s \S+s %s`, veteran.Status().ID, limit, reason),
		veteran.MustRun("status"):                           fmt.Sprintf(`above %d in flight: %s`, limit, reason),
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("no %s in:\n%s", want, output)
		}
	}

	harness.Eventually(t, "a probe has confirmed a baseline to tell", func() bool {
		veteran.Get("/busy")
		return len(told.Events("")) > 0
	})
	harness.Eventually(t, "the newcomer has a baseline", func() bool {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { _, _ = newcomer.Try(http.MethodGet, "/busy", "") })
		}
		callers.Wait()
		return newcomer.Status().Upstreams[0].Shed.BaselineMS > 0
	})
	baseline := newcomer.Status().Upstreams[0].Shed.BaselineMS
	expect(t, fmt.Sprintf("%g ms is less than the newcomer could have seen", baseline), baseline < float64(slowness.Milliseconds()), true)
}
