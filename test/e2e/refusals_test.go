package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestEveryRefusalIsAProblemThatNamesItsReasonAndRule(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, fmt.Sprintf(`
limits:
  one: { rate: 1/h }
  keyed: { key: "header:X-User", rate: 1/h, on_missing_key: deny }
upstreams:
  app: { endpoints: [%[1]s] }
  dead: { endpoints: [%[2]s] }
  flaky: { endpoints: [%[1]s], breaker: { min_requests: 1, open_for: 1h } }
routes:
  app: { match: { prefix: /app }, upstream: app }
  hasty: { match: { prefix: /hasty }, upstream: app, timeout: 100ms }
  scarce: { match: { prefix: /scarce }, upstream: app, limits: [one] }
  keyed: { match: { prefix: /keyed }, upstream: app, limits: [keyed] }
  dead: { match: { prefix: /dead }, upstream: dead }
  flaky: { match: { prefix: /flaky }, upstream: flaky }
`, harness.StartUpstream(t, "app").URL, harness.ReserveAddress(t)))
	node.Get("/scarce")
	own := node.Get("/flaky/fail")
	expect(t, "an upstream's own error", [3]any{own.Status, own.Body, own.Header.Get("X-Tidegate-Reason")}, [3]any{500, "", ""})
	for _, want := range []struct {
		target       string
		status       int
		reason, rule string
	}{
		{"/keyed", 400, "missing_key", "keyed"},
		{"/nowhere", 404, "no_route", ""},
		{"/scarce", 429, "rate_limited", "one"},
		{"/dead", 502, "upstream_unreachable", "dead"},
		{"/app/drop", 502, "upstream_broke", "app"},
		{"/flaky", 503, "breaker_open", "flaky/default"},
		{"/hasty/hold", 504, "upstream_timeout", "hasty"},
	} {
		reply := node.Get(want.target)
		expectRefusal(t, reply, want.status, want.reason, want.rule)
		expectLacks(t, "the problem", reply.Body, "127.0.0.1")
		expectFields(t, "the log of "+want.target, node.Logged(t, reply.RequestID()), map[string]any{"status": want.status, "reason": want.reason})
	}
}

func TestWaitingForRetryAfterWorks(t *testing.T) {
	t.Parallel()
	for name, limits := range map[string]string{
		"bucket":              "a: { rate: 2/3s, burst: 1 }, b: { rate: 100/s }",
		"global window":       "a: { rate: 100/s }, b: { scope: global, rate: 1/2s }",
		"global waits longer": "a: { rate: 1/s }, b: { scope: global, rate: 1/3s, burst: 1 }",
		"local waits longer":  "a: { rate: 1/3s }, b: { scope: global, rate: 1/s }",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			routes := strings.Replace(allToEcho(t), "upstream: app", "upstream: app, limits: [a, b]", 1)
			node := startOnRedis(t, patientRedis(harness.StartRedis(t))+"limits: { "+limits+" }\n"+routes)
			var reply harness.Reply
			harness.Eventually(t, "a request is refused", func() bool {
				reply = node.Get("/")
				return reply.Status != http.StatusOK
			})
			var problem struct{ Rule string }
			reply.Decode(t, &problem)
			time.Sleep(expectRefusal(t, reply, http.StatusTooManyRequests, "rate_limited", problem.Rule))
			expect(t, "the retry", node.Get("/").Status, http.StatusOK)
		})
	}
}

func TestRefusalSpendsNoQuota(t *testing.T) {
	t.Parallel()
	for _, scopes := range [][2]string{{"local", "global"}, {"global", "local"}, {"global", "global"}} {
		t.Run(scopes[0]+" user and "+scopes[1]+" total", func(t *testing.T) {
			t.Parallel()
			node := startOnRedis(t, patientRedis(harness.StartRedis(t))+fmt.Sprintf(`
limits:
  total: { scope: %[2]s, rate: 1/h, burst: 4 }
  user: { scope: %[1]s, key: "header:X-User", rate: 2/h }
upstreams:
  app: { endpoints: [%[3]s] }
  dead: { endpoints: [%[4]s], breaker: { min_requests: 3, window: 1h, open_for: 1h } }
routes:
  app: { match: { prefix: / }, upstream: app, limits: [total, user] }
  dead: { match: { prefix: /dead }, upstream: dead, limits: [total, user] }
`, scopes[0], scopes[1], harness.StartUpstream(t, "app").URL, harness.ReserveAddress(t)))
			expect(t, "a greedy caller", node.Statuses(8, "/", "X-User: a"), "200 200 429 429 429 429 429 429")
			expect(t, "requests that reach no upstream", node.Statuses(5, "/dead", "X-User: b"), "502 502 502 503 503")
			expect(t, "what their caller has left", node.Statuses(2, "/", "X-User: b"), "200 200")
			expectRefusal(t, node.Get("/", "X-User: c"), http.StatusTooManyRequests, "rate_limited", "total")
		})
	}
}
