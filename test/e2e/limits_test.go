package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tidegate/tidegate/test/harness"
)

func TestLimitsOfEveryKindStackOnOneRoute(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := startOnRedis(t, patientRedis(harness.StartRedis(t))+threeConsumers+limitRoutes(app,
		`per-ip: { key: ip, rate: 50/s, burst: 100, on_missing_key: shared }`,
		`plan: { scope: global, key: consumer, rate: 3/h, tiers: { gold: { rate: 6000/h } }, on_store_failure: share }`,
		`plan-next: { scope: global, key: consumer, rate: 2/h, mode: shadow }`,
		`monthly: { scope: global, key: consumer, quota: 10000, MONTH, tiers: { gold: unlimited } }`,
		`exports: { key: consumer, concurrency: 1, when: method == "POST" }`,
	)+"  orders: { match: { prefix: /orders }, upstream: app, auth: api_key, limits: [per-ip, plan, plan-next, monthly, exports] }\n")

	first := node.Get("/orders", asSolo)
	expectContains(t, "RateLimit-Policy", first.Header.Get("RateLimit-Policy"), `"per-ip";q=100;w=2, "plan";q=3;w=3600, "monthly";q=10000;w=`)
	expectContains(t, "RateLimit", first.Header.Get("RateLimit"), `"plan";a=2;w=`, `"monthly";a=9999;w=`)
	expectFields(t, "the headers", first.Header, map[string]any{"X-Ratelimit-Limit": "[3]", "X-Ratelimit-Remaining": "[2]"})
	expect(t, "past the shadow's amount", node.Statuses(2, "/orders", asSolo), "200 200")
	refused := node.Get("/orders", asSolo)
	expectRefusal(t, refused, http.StatusTooManyRequests, "rate_limited", "plan")
	expectFields(t, "a refusal's headers", refused.Header, map[string]any{"X-Ratelimit-Remaining": "[0]", "X-Ratelimit-Reset": refused.Header["Retry-After"]})
	awaitLimitUsed(t, node, "monthly", "solo", "3")

	node.AwaitIdle()
	const series = `tidegate_limit_shadow_total{enforced="%s",release="default",route="orders",rule="plan-next",shadow="%s",upstream="app"}`
	expectFields(t, "metrics", node.Metrics(), map[string]any{
		fmt.Sprintf(series, "passed", "passed"): 2, fmt.Sprintf(series, "passed", "would_refuse"): 1, fmt.Sprintf(series, "refused", "would_refuse"): 1,
	})
	expectContains(t, "the shadow's report", unaligned(node.MustRun("limits", "top", "plan-next")), "would refuse 1 that passed and 1 that were refused", "\nsolo 0 2 id:")

	harness.Link{Address: node.Address}.Open(t).Send("POST /orders/hold HTTP/1.1\r\nHost: gateway.test\r\n" + asAcme + "\r\n\r\n")
	app.AwaitRequests(t, 4)
	expect(t, "a second export", node.Send(http.MethodPost, "/orders", "", asAcme).Status, http.StatusTooManyRequests)
	expect(t, "a gold caller's reads", node.Statuses(4, "/orders", asAcme), "200 200 200 200")
	policies := node.Get("/orders", asAcme).Header.Get("RateLimit-Policy")
	expect(t, "a gold caller's policies", policies, `"per-ip";q=100;w=2, "plan";q=6000;w=3600`)
}

func TestLimitsMeanTheSameInTheNodeAndInRedis(t *testing.T) {
	t.Parallel()
	for _, scope := range []string{"local", "global"} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			settings := patientRedis(harness.StartRedis(t)) + "trusted_proxies: [127.0.0.1]\n" + strings.ReplaceAll(limitRoutes(harness.StartUpstream(t, "app"),
				`window: { SCOPE, rate: 10/h }`,
				`bucket: { SCOPE, rate: 1/h, burst: 10 }`,
				`rows: { SCOPE, quota: 10, MONTH, cost: 'int(query("count"))', when: 'query("free") == ""' }`,
				`paced: { SCOPE, rate: 20/s, wait: 1m }`,
				`each: { SCOPE, key: ip, rate: 1/h }`,
				`places: { SCOPE, concurrency: 1 }`,
			), "SCOPE", "scope: "+scope)
			node := startOnRedis(t, settings)

			for _, target := range []string{"/window", "/bucket"} {
				expect(t, "the whole of "+target+" at once", node.Statuses(11, target), strings.Repeat("200 ", 10)+"429")
			}
			node.Reload(settings + limitRoute("another", ""))
			expect(t, "after an edit elsewhere", node.Statuses(1, "/window")+" "+node.Statuses(1, "/bucket"), "429 429")

			expect(t, "costly requests", node.Statuses(3, "/rows?count=4"), "200 200 429")
			expectRefusal(t, node.Get("/rows?count=11"), http.StatusRequestEntityTooLarge, "cost_too_high", "rows")
			expect(t, "negative costs", node.Statuses(3, "/rows?count=-5"), "200 200 429")
			expect(t, "outside the condition", node.Get("/rows?count=4&free=1").Status, http.StatusOK)

			harness.Eventually(t, "a request waits for its turn", func() bool {
				expect(t, "a paced request", node.Get("/paced").Status, http.StatusOK)
				return strings.Contains(node.Stdout.String(), `"waited_ms"`)
			})

			var statuses []int
			for _, client := range []string{"2001:db8:0:1::1", "2001:db8:0:1::2", "2001:db8:0:2::1", "203.0.113.1", "::ffff:203.0.113.1"} {
				statuses = append(statuses, node.Get("/each", "X-Forwarded-For: "+client).Status)
			}
			expect(t, "addresses of three subscribers", fmt.Sprint(statuses), "[200 429 200 200 429]")

			for what, begin := range map[string]func() openExchange{
				"stream": func() openExchange { return beginExchange(t, node, "/places/stream", "") },
				"tunnel": func() openExchange { return openTunnel(t, node, "/places/tunnel") },
			} {
				held := begin()
				expect(t, "beside a "+what, node.Get("/places").Status, http.StatusTooManyRequests)
				must(t, held.Close())
				awaitLimitStatus(t, node, http.StatusOK, "/places")
				awaitLimitUsed(t, node, "places", "", "0")
			}
		})
	}
}

func TestLimitHeadersReachPagesAndGRPCCallers(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, fmt.Sprintf(`
limits: { calls: { rate: 1/h }, pages: { rate: 1/h } }
upstreams: { service: { endpoints: [%s] } }
routes:
  calls: { match: { prefix: / }, upstream: service, limits: calls }
  pages: { match: { prefix: /page }, reply: { status: 200 }, limits: pages, cors: { origins: https://page.test } }
`, startGRPCService(t).URL))
	for _, status := range []int{http.StatusOK, http.StatusTooManyRequests} {
		reply := node.Get("/page", fromPage)
		expect(t, "status", reply.Status, status)
		for _, name := range []string{"Ratelimit", "Ratelimit-Policy", "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"} {
			expect(t, "values of "+name, len(reply.Header[name]), 1)
			expectContains(t, "exposed headers", reply.Header.Get("Access-Control-Expose-Headers"), name+",")
		}
	}
	caller := dialGRPC(t, node)
	must(t, caller.unary("one").err)
	refused := caller.unary("two")
	refused.expectRefusal(t, codes.ResourceExhausted, "rate_limited")
	expectFields(t, "metadata", refused.trailer, map[string]any{"ratelimit-policy": `["calls";q=1;w=3600]`, "x-ratelimit-remaining": "[0]"})
}

func TestQuotaWithoutRedisOutlastsACrashAndARestart(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, limitRoutes(harness.StartUpstream(t, "app"), `own: { quota: 5, MONTH }`, `shared: { scope: global, rate: 5/24h }`)+limitRoute("both", "own, shared"))
	expect(t, "at first", node.Statuses(1, "/own"), "200")
	harness.Eventually(t, "the counters are saved", func() bool {
		saved, err := os.Stat(filepath.Join(node.DataDir(), "counters"))
		return err == nil && saved.Size() > 0
	})
	node = reviveNode(t, node)
	expect(t, "after a crash", limitUsed(t, node, "own", ""), "1")

	expect(t, "two more", node.Statuses(2, "/both"), "200 200")
	node.Stop()
	node = startAgain(t, node)
	expect(t, "the quota after a restart", node.Statuses(3, "/own"), "200 200 429")
	expect(t, "the rate after a restart", node.Statuses(4, "/shared"), "200 200 200 429")
}

func TestManyLimitedRoutesCostNoGoroutinesAndLittleMemory(t *testing.T) {
	t.Parallel()
	routes := effort(300, 1500)
	app := harness.StartUpstream(t, "app")
	var limits []string
	for i := range routes {
		limits = append(limits, fmt.Sprintf("l%d: { key: ip, rate: 1/h }", i))
	}
	node := harness.StartNode(t, limitRoutes(app, limits...))
	expect(t, "one of the routes", node.Statuses(2, "/l299"), "200 429")
	metrics := node.Metrics()
	for series, most := range map[string]float64{"go_goroutines": 280, "go_memstats_heap_alloc_bytes": 200 << 20, "tidegate_limit_keys": 1} {
		expect(t, fmt.Sprintf("%s of %.0f is at most %.0f", series, metrics[series], most), metrics[series] > 0 && metrics[series] <= most, true)
	}
}
