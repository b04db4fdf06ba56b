package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestTwoNodesShowEveryLinkOfTheChain(t *testing.T) {
	t.Parallel()
	redis, bus, collector := harness.StartRedis(t), harness.StartNATS(t, harness.JetStream(t.TempDir())), harness.StartCollector(t)
	stable, gray, busy := harness.StartUpstream(t, "stable"), harness.StartUpstream(t, "gray"), harness.StartUpstream(t, "busy")
	events := bus.Subscribe("tidegate.events.>")
	settings := patientRedis(redis) + natsAt(bus) + tracingTo(collector.URL) + fmt.Sprintf(`
limits:
  each: { key: ip, rate: 1/h, burst: 2 }
  together: { scope: global, key: ip, rate: 3/h }
upstreams:
  busy: { endpoints: [%[3]s], shed: adaptive }
  flaky: { endpoints: [%[1]s], breaker: { min_requests: 3, window: 1h, open_for: 1h } }
  shop:
    releases: { stable: { endpoints: [%[1]s] }, v2-gray: { endpoints: [%[2]s] } }
    canary: { baseline: stable, weights: { stable: 95, v2-gray: 5 } }
routes:
  local: { match: { prefix: /local }, upstream: shop, limits: [each] }
  global: { match: { prefix: /global }, upstream: shop, limits: [together] }
  shop: { match: { prefix: /shop }, upstream: shop }
  busy: { match: { prefix: /busy }, upstream: busy }
  flaky: { match: { prefix: /flaky }, upstream: flaky }
`, stable.URL, gray.URL, busy.URL)
	a, b := startOnRedis(t, settings, quickSpans), startOnRedis(t, settings, quickSpans)

	expect(t, "the local bucket on one node", a.Statuses(3, "/local"), "200 200 429")
	expect(t, "the local bucket on the other", b.Statuses(3, "/local"), "200 200 429")

	expect(t, "the global limit on one node", a.Statuses(2, "/global"), "200 200")
	expect(t, "the global limit on the other", b.Statuses(2, "/global"), "200 429")
	expectRefusal(t, a.Get("/global"), http.StatusTooManyRequests, "rate_limited", "together")

	expectRefusal(t, overloadUntilRefused(t, a, busy), http.StatusServiceUnavailable, "overloaded", "busy")

	expect(t, "the failing upstream", b.Statuses(3, "/flaky/fail"), "500 500 500")
	expectRefusal(t, b.Get("/flaky"), http.StatusServiceUnavailable, "breaker_open", "flaky/default")
	expect(t, "the other node's breaker", a.Get("/flaky").Status, http.StatusOK)

	for _, node := range []*harness.Node{a, b} {
		reply := node.Get("/shop", "X-Release-Tag: v2-gray")
		expect(t, "the release that served", reply.Echo(t).Upstream, "gray")
		expect(t, "the tag on the reply", reply.Header.Get("X-Release-Tag"), "v2-gray")
		span, _ := collector.Await(reply.RequestID())
		expect(t, "the span's release", span.Attributes["tidegate.release"], "v2-gray")
		expect(t, "the span's node", span.Resource["service.instance.id"], node.Status().ID)
	}

	opened := events.Await(1, "state.breaker.changed")[0]
	expectFields(t, "the breaker's event", opened.Data, map[string]any{"upstream": "flaky", "from": "closed", "to": "open"})
	expect(t, "the breaker's node", strings.TrimPrefix(opened.Source, "/tidegate/nodes/"), b.Status().ID)
	expectFields(t, "the shedder's event", events.Await(1, "state.shed.changed")[0].Data, map[string]any{"upstream": "busy"})
}

// overloadUntilRefused lets the node learn the upstream's unloaded latency, then sends more than its workers
// can serve without waiting for replies. It returns the first reply that is not a 200.
func overloadUntilRefused(t *testing.T, node *harness.Node, busy *harness.Upstream) harness.Reply {
	t.Helper()
	harness.Eventually(t, "the unloaded latency is learned", func() bool {
		expect(t, "a lone request", node.Get("/busy/queue").Status, http.StatusOK)
		return node.Status().Upstreams[0].Shed.BaselineMS > 0
	})
	var refused atomic.Pointer[harness.Reply]
	var callers sync.WaitGroup
	defer callers.Wait()
	defer busy.Release()
	harness.Eventually(t, "a request is shed", func() bool {
		for range 2 {
			callers.Go(func() {
				if reply, err := node.Try(http.MethodGet, "/busy/queue", ""); err == nil && reply.Status != http.StatusOK {
					refused.CompareAndSwap(nil, &reply)
				}
			})
		}
		return refused.Load() != nil
	})
	return *refused.Load()
}
