package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

type trafficFigures struct {
	Name                     string
	Requests, Passed, Errors int
	Refused                  map[string]int
	Latency                  struct{ P50, P90, P99 float64 } `json:"latency_ms"`
}

func (f trafficFigures) String() string {
	return fmt.Sprintf("%s: %d passed, %d errors, refused %v", f.Name, f.Passed, f.Errors, f.Refused)
}

type trafficBreakdown struct {
	Total          trafficFigures
	Groups, Points []trafficFigures
	Nodes          int
	Alone          bool
}

// awaitTrafficTotal waits until the history has so many requests, and expects no more.
func awaitTrafficTotal(t *testing.T, node *harness.Node, query string, requests int) (history trafficBreakdown) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the traffic of %q has %d requests", query, requests), func() bool {
		history = trafficBreakdown{}
		node.Call(http.MethodGet, "/traffic?"+query, "").Decode(t, &history)
		return history.Total.Requests >= requests
	})
	expect(t, "requests in the traffic of "+query, history.Total.Requests, requests)
	expect(t, "requests in its points", requestsIn(history.Points), requests)
	return history
}

func requestsIn(figures []trafficFigures) (sum int) {
	for _, f := range figures {
		sum += f.Requests
	}
	return sum
}

// watchTraffic returns once a node streams its live traffic. The function returns each second's total so far, and whether
// the node was alone in the latest.
func watchTraffic(t *testing.T, node *harness.Node) func() (totals []trafficFigures, alone bool) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+node.AdminAddress+"/api/v1/live/traffic", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+harness.AdminToken)
	reply, err := http.DefaultClient.Do(request) //nolint:bodyclose // the reader below closes it
	must(t, err)
	expect(t, "Content-Type", reply.Header.Get("Content-Type"), "text/event-stream")
	var mu sync.Mutex
	var totals []trafficFigures
	var alone bool
	go func() {
		defer reply.Body.Close()
		for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
			var second trafficBreakdown
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &second) == nil {
				mu.Lock()
				totals, alone = append(totals, second.Total), second.Alone
				mu.Unlock()
			}
		}
	}()
	seen := func() ([]trafficFigures, bool) {
		mu.Lock()
		defer mu.Unlock()
		return totals, alone
	}
	harness.Eventually(t, "a second without traffic is sent", func() bool { totals, _ := seen(); return len(totals) > 0 })
	return seen
}

func TestNATSTrafficOfTwoNodesIsExactLiveAndAsHistoryThroughOutagesAndRestarts(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	settings := natsAt(rig.bus) + fmt.Sprintf(`
limits: { twice: { key: ip, rate: 1/h, burst: 2 } }
upstreams:
  app: { endpoints: [%[1]s] }
  shop:
    releases: { stable: { endpoints: [%[1]s] }, gray: { endpoints: [%[1]s] } }
    canary: { baseline: stable, weights: { stable: 50, gray: 50 } }
routes:
  limited: { match: { prefix: /limited }, upstream: app, limits: [twice] }
  shop: { match: { prefix: /shop }, upstream: shop }
`, rig.app)
	nodes := startFleetAtOnce(t, settings, settings)
	a, b := nodes[0], nodes[1]
	live := watchTraffic(t, a)
	awaitLive := func(requests int, wantAlone bool) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(requests, " requests are seen live"), func() bool {
			totals, alone := live()
			return requestsIn(totals) == requests && alone == wantAlone
		})
	}
	for _, node := range nodes {
		expect(t, "the limited route", node.Statuses(5, "/limited"), "200 200 429 429 429")
		node.Statuses(2, "/shop", "X-Release-Tag: stable")
		node.Get("/shop/fail", "X-Release-Tag: gray")
	}
	awaitLive(16, false)
	for query, want := range map[string]string{
		"by=route":               "[limited: 4 passed, 0 errors, refused map[rate_limited:6] shop: 6 passed, 2 errors, refused map[]]",
		"by=rule&step=minute":    "twice: 4 passed, 0 errors, refused map[rate_limited:6]",
		"by=upstream&last=24h":   "shop: 6 passed, 2 errors, refused map[]",
		"by=release&last=10m":    "stable: 4 passed, 0 errors, refused map[] gray: 2 passed, 2 errors, refused map[]",
		"top=1&series=0&last=1h": "[limited: 4 passed, 0 errors, refused map[rate_limited:6]]",
	} {
		history := awaitTrafficTotal(t, b, query, 16)
		expectContains(t, query, fmt.Sprint(history.Groups), want)
		latency := history.Total.Latency
		expect(t, "the quantiles are in order", 0 < latency.P50 && latency.P50 <= latency.P90 && latency.P90 <= latency.P99, true)
		expect(t, "nodes", history.Nodes, 2)
	}
	awaitTrafficTotal(t, a, "upstream=shop&release=gray", 2)
	for _, query := range []string{"last=25h", "last=16m&step=second", "last=soon", "by=caller"} {
		expect(t, query, a.Call(http.MethodGet, "/traffic?"+query, "").Status, http.StatusUnprocessableEntity)
	}

	rig.restartNATS(func() {
		a.Statuses(3, "/shop")
		b.Statuses(4, "/shop")
		awaitLive(19, true)
		expect(t, "the history without NATS", a.Call(http.MethodGet, "/traffic", "").Status, http.StatusServiceUnavailable)
	})
	awaitTrafficTotal(t, a, "", 23)

	b.Statuses(2, "/shop")
	b.Stop()
	a = reviveNode(t, a)
	a.Get("/shop")
	awaitTrafficTotal(t, a, "step=second", 26)
	awaitTrafficTotal(t, a, "step=minute", 26)

	js := rig.bus.JetStream()
	for name, size := range map[string]int64{"tidegate_traffic_seconds": 64 << 20, "tidegate_traffic_minutes": 256 << 20} {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		expect(t, "the cap of "+name, stream.CachedInfo().Config.MaxBytes, size)
	}
}

func TestTrafficOfALoneNodeOutlastsAStopAndAKill(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, allToEcho(t))
	node.Statuses(3, "/")
	node.Stop()
	node = reviveNode(t, node)
	node.Statuses(2, "/")
	awaitTrafficTotal(t, node, "", 5)
	node = reviveNode(t, node)
	awaitTrafficTotal(t, node, "step=second", 5)
	awaitTrafficTotal(t, node, "step=minute", 5)
}
