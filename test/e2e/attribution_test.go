package e2e

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// measuredShop splits its users between two releases and two groups. Its /orders answers 201, with a total of 25.
func measuredShop(t *testing.T, nextWeight int) string {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/orders":
			w.Header().Set("X-Total", "25")
			w.WriteHeader(http.StatusCreated)
		case "/fail":
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(backend.Close)
	return fmt.Sprintf(`
upstreams:
  shop:
    releases: { stable: { endpoints: [%[1]s] }, next: { endpoints: [%[1]s] } }
    canary:
      baseline: stable
      weights: { stable: 50, next: %[2]d }
      sticky: header:X-User-Id
      experiments: { button: { groups: { control: 1, red: 1 } } }
      goals:
        - purchase
        - { name: order, when: 'method == "POST" && path == "/orders"', status: [201], value_header: X-Total }
routes:
  shop: { match: { prefix: / }, upstream: shop }
`, backend.URL, nextWeight)
}

type shopResults struct {
	Health struct {
		Received   int `json:"conversions_received"`
		Duplicates int `json:"duplicate_conversions"`
		Unmatched  int `json:"unmatched_conversions"`
	}
	Comparisons []struct {
		By     string
		Health struct {
			Status  string
			SawBoth int `json:"users_who_saw_both"`
		}
		Strata []struct{}
		Arms   []struct {
			Name                    string
			Users, Requests, Errors int
			Goals                   []struct {
				Converted int `json:"converted_users"`
				Value     float64
			}
		}
	}
}

func resultsText(t *testing.T, node *harness.Node) string {
	t.Helper()
	_, upstreams, found := strings.Cut(node.Call(http.MethodGet, "/results/shop", "").Body, `"upstreams"`)
	expect(t, "the results have upstreams", found, true)
	return upstreams
}

// awaitResults allows for a node that is too busy to answer another in time.
func awaitResults(t *testing.T, node *harness.Node, what string, fits func(shopResults) bool) (shop shopResults) {
	t.Helper()
	harness.Eventually(t, what, func() bool {
		var all struct{ Upstreams []shopResults }
		if node.Call(http.MethodGet, "/results", "").Decode(t, &all); len(all.Upstreams) != 1 {
			return false
		}
		shop = all.Upstreams[0]
		return fits(shop)
	})
	return shop
}

// armTotals is an arm's figures, with the values of the two goals.
type armTotals struct {
	users, requests, errors int
	purchases, orders       float64
}

func (r shopResults) arms(comparison int) map[string]armTotals {
	arms := map[string]armTotals{}
	if comparison < len(r.Comparisons) {
		for _, a := range r.Comparisons[comparison].Arms {
			arms[a.Name] = armTotals{a.Users, a.Requests, a.Errors, a.Goals[0].Value, a.Goals[1].Value}
		}
	}
	return arms
}

func (r shopResults) total(comparison int) (sum armTotals) {
	for _, a := range r.arms(comparison) {
		sum = armTotals{sum.users + a.users, sum.requests + a.requests, sum.errors + a.errors, sum.purchases + a.purchases, sum.orders + a.orders}
	}
	return sum
}

func shopper(i int) string { return fmt.Sprintf("X-User-Id: shopper-%d", i) }

func reportPurchase(t *testing.T, node *harness.Node, fields string) {
	t.Helper()
	reply := node.Call(http.MethodPost, "/conversions", `{"goal": "purchase", `+fields+`}`)
	expect(t, "the answer to a conversion", strings.TrimSpace(reply.Body), `{"accepted":1}`)
}

func TestConversionsAreCreditedOnceAndEveryNodeHasTheSameResults(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	bus := harness.StartNATS(t, harness.JetStream(store))
	settings := natsAt(bus) + measuredShop(t, 50)
	a, b := harness.StartNode(t, settings), harness.StartNode(t, settings)
	awaitWholeFleet(t, a, b)

	// Each way of reporting has its own digit of the value, and all are the first shopper's.
	reportPurchase(t, a, `"user": "shopper-0", "value": 1`)
	reportPurchase(t, b, `"request_id": "still-to-end", "value": 10`)
	release := a.Get("/", shopper(0), "X-Request-Id: still-to-end").Header.Get("X-Release-Tag")
	reportPurchase(t, b, `"user": "shopper-0", "value": 1`)
	reportPurchase(t, b, fmt.Sprintf(`"request_id": %q, "id": "order-7", "value": 100`, a.Get("/fail", shopper(0)).RequestID()))
	reportPurchase(t, a, `"user": "shopper-0", "id": "order-7", "value": 100`)
	reportPurchase(t, a, `"user": "a-stranger", "value": 5`)
	conn := bus.JetStream().Conn()
	must(t, conn.Publish("tidegate.conversions", []byte(`[{"goal": "purchase", "user": "shopper-0", "value": 1000}]`)))
	for body, want := range map[string]string{`{"goal": "purchase", "user": "shopper-0", "value": 10000}`: `{"accepted":1}`, `{"goal": "purchase"}`: `"retry":false`} {
		answer, err := conn.Request("tidegate.conversions", []byte(body), harness.Patience)
		must(t, err)
		expectContains(t, "the answer on NATS", string(answer.Data), want)
	}
	b.Send(http.MethodPost, "/orders", "", shopper(0))
	for i := 1; i < 40; i++ {
		a.Get("/", shopper(i))
		b.Get("/", shopper(i))
	}
	b.Get("/", shopper(99), "X-Release-Tag: next")

	want := armTotals{users: 40, requests: 81, errors: 1, purchases: 11111, orders: 25}
	shop := awaitResults(t, b, "all is counted", func(r shopResults) bool {
		a.AwaitIdle()
		return r.total(0) == want && r.total(1).requests == 82
	})
	expect(t, "the first shopper's release", shop.arms(0)[release].purchases, want.purchases)
	expect(t, "users by group, with the one who chose a release", shop.total(1).users, 41)
	expect(t, "by both", shop.total(2), want)
	expect(t, "received, duplicate and unmatched", [3]int{shop.Health.Received, shop.Health.Duplicates, shop.Health.Unmatched}, [3]int{9, 2, 1})
	expect(t, "health", shop.Comparisons[0].Health.Status, "ok")
	before := resultsText(t, b)
	expect(t, "the other node's results", resultsText(t, a), before)

	e := bus.Replay("tidegate_attribution_events").Await(1, "attribution.exposures")[0]
	expect(t, "an exposure's envelope", e.SpecVersion+" "+e.Type+" "+e.Header.Get("Content-Type"), "1.0 tidegate.attribution.exposures application/cloudevents+json")
	a.Kill()
	b.Kill()
	bus.Kill()
	must(t, filepath.WalkDir(store, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		expectLacks(t, path, string(content), "shopper-")
		return err
	}))
	bus.Start()
	expect(t, "a new node's results, after all were killed", resultsText(t, harness.StartNode(t, settings)), before)
}

func TestOneNodeKeepsItsResultsThroughNewWeightsAndRestarts(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, measuredShop(t, 5))
	first := map[string]int{}
	for i := range 30 {
		first[node.Get("/", shopper(i)).Header.Get("X-Release-Tag")]++
	}
	node.Reload(measuredShop(t, 450))
	for i := range 40 {
		if release := node.Get("/", shopper(i)).Header.Get("X-Release-Tag"); i >= 30 {
			first[release]++
		}
	}
	node.Stop()

	node = reviveNode(t, node)
	reportPurchase(t, node, `"user": "shopper-1", "value": 3`)
	node = reviveNode(t, node)
	shop := awaitResults(t, node, "there are results", func(shopResults) bool { return true })
	expect(t, "the totals", shop.total(0), armTotals{users: 40, requests: 70, purchases: 3})
	expect(t, "users stay with their first release", shop.arms(0)["stable"].users, first["stable"])
	expect(t, "strata", len(shop.Comparisons[0].Strata), 2)
	expect(t, "some saw both", shop.Comparisons[0].Health.SawBoth > 0, true)

	expectContains(t, "the command's output", node.MustRun("results", "shop"), "shop by release", "Data health: warning", "shop by group of button", "cannot be judged yet")
	exported := node.Call(http.MethodGet, "/results?format=csv", "")
	rows, err := csv.NewReader(strings.NewReader(exported.Body)).ReadAll()
	must(t, err)
	expect(t, "a header, and two goals for each of eight arms", len(rows), 17)
	expectContains(t, "the type", exported.Header.Get("Content-Type"), "text/csv")
	expect(t, "the command's CSV", node.MustRun("results", "--csv"), exported.Body)
}

func TestAReporterMayOnlyReportAndIsToldWhatWasNotStored(t *testing.T) {
	t.Parallel()
	const reporter, viewer = "Authorization: Bearer reporter-token", "Authorization: Bearer viewer-token"
	node := harness.StartNode(t, natsAt(harness.StartNATS(t))+measuredShop(t, 50)+fmt.Sprintf(`
listen: 127.0.0.1:0
admin:
  listen: 127.0.0.1:0
  token: %s
  tokens: { backend: { role: reporter, token: reporter-token }, analyst: { role: viewer, token: viewer-token } }
`, harness.AdminToken))
	const purchase = `{"goal": "purchase", "user": 1}`
	for _, c := range []struct {
		method, target, body, token string
		status                      int
		detail                      string
	}{
		{http.MethodGet, "/results", "", reporter, http.StatusForbidden, "viewer"},
		{http.MethodPost, "/conversions", purchase, viewer, http.StatusForbidden, "reporter"},
		{http.MethodPost, "/conversions", `goal=purchase`, reporter, http.StatusBadRequest, "not JSON"},
		{http.MethodPost, "/conversions", `{"goal": "buy", "user": 1}`, reporter, http.StatusUnprocessableEntity, "the goals are order, purchase"},
		{http.MethodPost, "/conversions", purchase, reporter, http.StatusServiceUnavailable, "no JetStream"},
		{http.MethodGet, "/results", "", viewer, http.StatusServiceUnavailable, "no JetStream"},
	} {
		reply := node.Call(c.method, c.target, c.body, c.token)
		expect(t, fmt.Sprint("the status for ", c), reply.Status, c.status)
		expectContains(t, fmt.Sprint("the answer to ", c), reply.Body, c.detail)
	}
	expect(t, "traffic without JetStream", node.Get("/", shopper(1)).Status, http.StatusOK)
}

func TestResultsOutliveTheLeaderOfTheirStream(t *testing.T) {
	t.Parallel()
	onlyInFull(t, "elections take long")
	cluster := harness.StartCluster(t)
	settings := fmt.Sprintf("nats: { url: %q }\n", cluster.URL()) + measuredShop(t, 50)
	a, b := harness.StartNode(t, settings), harness.StartNode(t, settings)
	shop := func(first int) {
		for i := first; i < first+40; i++ {
			purchase := fmt.Sprintf(`{"goal": "purchase", "request_id": %q, "value": 1}`, a.Get("/", shopper(i)).RequestID())
			harness.Eventually(t, "a conversion is stored", func() bool { return b.Call(http.MethodPost, "/conversions", purchase).Status == http.StatusOK })
		}
	}
	shop(0)
	cluster.Leader("tidegate_attribution_events").Kill()
	shop(40)
	for _, node := range []*harness.Node{a, b, harness.StartNode(t, settings)} {
		awaitResults(t, node, "all is counted once", func(r shopResults) bool { return r.total(0) == armTotals{users: 80, requests: 80, purchases: 80} })
	}
}
