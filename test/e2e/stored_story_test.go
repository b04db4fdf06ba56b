package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// This file gives a node some of everything that it stores, and tells whether a later node still has it.

const withAcmesKey, withRevokedKey = "X-Api-Key: key-of-acme", "X-Api-Key: key-of-gone"

// storedDocument names its servers by variables, so that it means the same wherever it is opened.
func storedDocument() string {
	return `consumers:
  acme: { keys: [key-of-acme] }
  gone: { keys: [key-of-gone] }
limits:
  monthly: { key: consumer, scope: global, exact: true, quota: 20, ` + distantMonth() + ` }
  weekly: { key: consumer, scope: global, exact: true, rate: 100/7d }
  bucket: { key: consumer, rate: 1/d, burst: 50 }
  lifted: { rate: 1/7d }
upstreams:
  app: { endpoints: ["${APP}"] }
  held: { endpoints: ["${APP}"], breaker: {} }
  models: { endpoints: ["${PROVIDER}"], llm: { provider: openai } }
  shop:
    releases: &releases { v1: { endpoints: ["${APP}"] }, v2: { endpoints: ["${APP}"] } }
    canary:
      baseline: v1
      weights: { v1: 50, v2: 50 }
      sticky: header:X-User-Id
      experiments: { button: { groups: { control: 1, red: 1 } } }
      goals: [purchase, order]
  paused: { releases: *releases, canary: { baseline: v1, rollout: { candidate: v2, steps: [25%, 100%], start: manual } } }
  aborted: { releases: *releases, canary: { baseline: v1, rollout: { candidate: v2, start: manual } } }
  weighted: { releases: *releases, canary: { baseline: v1, weights: { v1: 1, v2: 0 } } }
routes:
  metered: { match: { prefix: /metered }, upstream: app, auth: api_key, limits: [monthly, weekly, bucket] }
  lifted: { match: { prefix: /lifted }, upstream: app, limits: [lifted] }
  held: { match: { prefix: /held }, upstream: held }
  models: { match: { prefix: /v1 }, upstream: models, auth: api_key }
  shop: { match: { prefix: /shop }, upstream: shop }
  paused: { match: { prefix: /paused }, upstream: paused }
  aborted: { match: { prefix: /aborted }, upstream: aborted }
  weighted: { match: { prefix: /weighted }, upstream: weighted }
`
}

// storedServers starts those that storedDocument names, and returns its variables.
func storedServers(t *testing.T) []string {
	return []string{"APP=" + harness.StartUpstream(t, "app").URL, "PROVIDER=" + harness.StartProvider(t).URL}
}

// act makes a call that must succeed, once the stores that it needs are there.
func act(t *testing.T, node *harness.Node, method, target, body string) (reply harness.Reply) {
	t.Helper()
	harness.Eventually(t, method+" "+target+" is not unavailable", func() bool {
		reply = node.Call(method, target, body)
		return reply.Status != http.StatusServiceUnavailable
	})
	if reply.Status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, target, reply.Status, reply.Body)
	}
	return reply
}

const firstPurchase = `{"goal": "purchase", "user": "shopper-0", "id": "order-1", "value": 19.5}`

// story is what a node was given, and what it then said.
type story struct {
	// Reservation is the id of one that is open.
	Reservation string
	// Lasting, Timed and Traffic are replies of the API, by their targets. The first hold for good, the second until
	// counters, reservations and orders expire, and the last for a day.
	Lasting, Timed, Traffic map[string]any
}

// tellStory takes a node that has just started on storedDocument.
func tellStory(t *testing.T, node *harness.Node) (s story) {
	t.Helper()
	node.Write("PUT", "/config/routes/ping?note=for+the+launch", pingEntry("one"))
	node.Write("DELETE", "/config/consumers/gone", "")
	node.Write("PUT", "/config/routes/ping", pingEntry("two"))
	node.Write("POST", "/config/rollback", "{}")

	act(t, node, "POST", "/limits/lifted/override?note=for+the+sale", `{"times": 1000, "for": "366d"}`)
	act(t, node, "POST", "/breakers/force", `{"breaker": "held", "state": "open", "for": "366d"}`)
	act(t, node, "PUT", "/releases/weighted/weights", `{"weights": {"v1": 0, "v2": 1}}`)
	for _, order := range []string{"paused/rollout/start", "paused/rollout/pause", "aborted/rollout/start", "aborted/rollout/abort"} {
		act(t, node, "POST", "/releases/"+order, "")
	}

	expect(t, "metered requests", node.Statuses(3, "/metered", withAcmesKey), "200 200 200")
	var reserved reservation
	act(t, node, "POST", "/limits/weekly/reservations", `{"key": "acme", "amount": 10, "idempotency_key": "export", "for": "24h"}`).Decode(t, &reserved)
	s.Reservation = reserved.ID
	expect(t, "a request that draws on it", node.Get("/metered", withAcmesKey, "X-Tidegate-Reservation: "+reserved.ID).Status, 200)
	expect(t, "a call to a model", node.Send("POST", chatPath, chatCall("gpt-4o"), withAcmesKey, "Content-Type: application/json").Status, 200)
	expect(t, "the breaker", node.Get("/held").Status, 503)

	const shoppers = 12
	for i := range shoppers {
		node.Get("/shop", shopper(i))
	}
	act(t, node, "POST", "/conversions", firstPurchase)
	act(t, node, "POST", "/conversions", `{"goal": "order", "user": "shopper-1", "value": 7}`)
	awaitResults(t, node, "all is counted", func(r shopResults) bool {
		return r.total(0) == armTotals{users: shoppers, requests: shoppers, purchases: 19.5, orders: 7}
	})
	node.AwaitIdle()

	s.Lasting = repliesOf(t, node, "/history", "/config/revisions/1", "/config/revisions/2", "/config/revisions/3", "/config/revisions/4", "/config/revisions/5", "/results/shop")
	s.Timed = repliesOf(t, node, "/state", "/limits/weekly/reservations/"+reserved.ID)
	return s
}

// passing are the fields of replies that depend on when they are asked for, or of whom, or that are only wording.
var passing = []string{"until", "expires", "closed", "total", "entries", "capacity", "nodes", "warnings", "rate_effect", "value_effect"}

func repliesOf(t *testing.T, node *harness.Node, targets ...string) map[string]any {
	t.Helper()
	var prune func(any)
	prune = func(value any) {
		if list, ok := value.([]any); ok {
			for _, item := range list {
				prune(item)
			}
		}
		fields, _ := value.(map[string]any)
		maps.DeleteFunc(fields, func(name string, field any) bool {
			prune(field)
			return slices.Contains(passing, name)
		})
	}
	replies := map[string]any{}
	for _, target := range targets {
		var reply any
		act(t, node, "GET", target, "").Decode(t, &reply)
		prune(reply)
		replies[target] = reply
	}
	return replies
}

// covers reports whether a reply still says all that an earlier one did. It may have more fields, and more items.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !covers(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		for _, item := range items {
			if len(want) > 0 && covers(item, want[0]) {
				want = want[1:]
			}
		}
		return len(want) == 0
	}
	return got == want
}

func expectReplies(t *testing.T, node *harness.Node, earlier map[string]any) {
	t.Helper()
	expect(t, "there are replies to compare", len(earlier) > 0, true)
	for target, want := range earlier {
		var got any
		if act(t, node, "GET", target, "").Decode(t, &got); !covers(got, want) {
			gotText, _ := json.Marshal(got)
			wantText, _ := json.Marshal(want)
			t.Errorf("%s is\n%s\nand was\n%s", target, gotText, wantText)
		}
	}
}

func standingOf(t *testing.T, node *harness.Node, upstream string) string {
	t.Helper()
	var view struct{ Rollout rolloutView }
	act(t, node, "GET", "/releases/"+upstream, "").Decode(t, &view)
	return view.Rollout.standing()
}

// expectServing checks the settings and the orders that never expire, which a node has without NATS too.
func expectServing(t *testing.T, node *harness.Node) {
	t.Helper()
	expect(t, "the revision", node.Status().Config.Revision, 5)
	expect(t, "the route that was rolled back", node.Get("/ping").Body, "one")
	expect(t, "a revoked key", node.Get("/metered", withRevokedKey).Status, 401)
	expect(t, "the aborted rollout", standingOf(t, node, "aborted"), "v2 rolled_back 0")
	expect(t, "the release that was given all users", node.Get("/weighted").Header.Get("X-Release-Tag"), "v2")
}

// expectLasting checks all that outlasts any time.
func (s story) expectLasting(t *testing.T, node *harness.Node) {
	t.Helper()
	expectReplies(t, node, s.Lasting)
	expectServing(t, node)
	expect(t, "the paused rollout", standingOf(t, node, "paused"), "v2 paused 0.25")
	// Only the secret of users' hashes, and the keys of earlier conversions, can tell this for a duplicate.
	act(t, node, "POST", "/conversions", firstPurchase)
	awaitResults(t, node, "the repeat is a duplicate", func(r shopResults) bool { return r.Health.Received == 3 && r.Health.Duplicates == 1 })
}

func acmeHasUsed(t *testing.T, node *harness.Node) string {
	t.Helper()
	var used []string
	for _, limit := range []string{"monthly", "weekly", "bucket"} {
		used = append(used, fmt.Sprint(limit, " ", limitUsed(t, node, limit, "acme")))
	}
	return strings.Join(used, ", ")
}

// expectTimed checks what expires, apart from the counters, and ends the reservation.
func (s story) expectTimed(t *testing.T, node *harness.Node) {
	t.Helper()
	expectReplies(t, node, s.Timed)
	expectOrdersInForce(t, node)
	var before, after int
	_, _ = fmt.Sscan(limitUsed(t, node, "weekly", "acme"), &before)
	act(t, node, "POST", "/limits/weekly/reservations/"+s.Reservation+"/release", "")
	harness.Eventually(t, "the release gives back what was not drawn", func() bool {
		_, _ = fmt.Sscan(limitUsed(t, node, "weekly", "acme"), &after)
		return before-after == 9
	})
}

func expectOrdersInForce(t *testing.T, node *harness.Node) {
	t.Helper()
	expect(t, "a limit of 1 that is overridden", node.Statuses(3, "/lifted"), "200 200 200")
	expectRefusal(t, node.Get("/held"), 503, "breaker_open", "held/default")
}

// spentInStory is what tellStory leaves: four requests, one of them paid from a reservation of ten.
const spentInStory = "monthly 4, weekly 13, bucket 4"
