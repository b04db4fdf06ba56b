package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// ownSeries returns the gateway's own series, one to a line, once every request has been counted.
func ownSeries(node *harness.Node) string {
	node.AwaitIdle()
	names := slices.Sorted(maps.Keys(node.Metrics()))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "tidegate_") }), "\n")
}

func TestMetricsCountEachRequestByRouteAndReason(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, fmt.Sprintf(`
limits: { three: { rate: 3/h } }
upstreams: { app: { endpoints: [%s], breaker: {} } }
routes: { api: { match: { prefix: /api }, upstream: app, limits: [three] } }
`, harness.StartUpstream(t, "app").URL))
	node.Get("/api/fail")
	node.Statuses(3, "/api")
	node.Get("/nowhere")
	node.AwaitIdle()
	const api = `release="default",route="api",upstream="app"`
	metrics := node.Metrics()
	expectFields(t, "metrics", metrics, map[string]any{
		`tidegate_requests_total{code="200",` + api + `}`:                                                                 2,
		`tidegate_requests_total{code="429",` + api + `}`:                                                                 1,
		`tidegate_requests_total{code="500",` + api + `}`:                                                                 1,
		`tidegate_requests_total{code="404",release="",route="",upstream=""}`:                                             1,
		`tidegate_request_reasons_total{reason="rate_limited",release="default",route="api",rule="three",upstream="app"}`: 1,
		`tidegate_upstream_attempts_total{outcome="failed",` + api + `}`:                                                  1,
		`tidegate_request_duration_seconds_count{` + api + `}`:                                                            4,
		`tidegate_upstream_latency_seconds_count{` + api + `}`:                                                            3,
		`tidegate_breaker_state{release="default",state="closed",upstream="app"}`:                                         1,
		`tidegate_requests_in_flight`:                                                                                     0,
	})
	for name := range metrics {
		family, _, _ := strings.Cut(name, "_")
		expect(t, name+" has a known prefix", slices.Contains([]string{"tidegate", "go", "process"}, family), true)
	}
}

func TestNoCallerCanAddASeries(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, fmt.Sprintf(`
limits: { each: { key: path, rate: 5/h } }
upstreams: { app: { endpoints: [%s] } }
routes: { item: { match: { path: "/items/{id}" }, upstream: app, limits: [each] } }
`, harness.StartUpstream(t, "app").URL))
	sendRandom := func() {
		for _, prefix := range []string{"/items/", "/"} {
			node.Send(rand.Text(), prefix+rand.Text(), "", "Host: "+rand.Text()+".test", "X-Release-Tag: "+rand.Text())
		}
	}
	sendRandom()
	before := ownSeries(node)
	for range 50 {
		sendRandom()
	}
	expectContains(t, "the series", before, `route="item"`, `code="404"`)
	expect(t, "the series", ownSeries(node), before)
}

func TestSeriesOfARemovedRouteGoThoughARequestOutlivesIt(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := harness.StartNode(t, allTo(app.URL)+"  gone: { match: { prefix: /gone }, upstream: app }\n")
	node.Get("/")
	node.Get("/gone")
	expectContains(t, "the series", ownSeries(node), `route="gone"`)
	held := sendAside(t, node, "/gone/hold", "")
	app.AwaitRequests(t, 3)
	node.Reload(allTo(app.URL))
	app.Release()
	expect(t, "the request that outlived its route", held().Status, http.StatusOK)
	expectLacks(t, "the series", ownSeries(node), `route="gone"`)
	expectFields(t, "the route that stayed", node.Metrics(), map[string]any{
		`tidegate_requests_total{code="200",release="default",route="all",upstream="app"}`: 1,
	})
}
