package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/test/harness"
)

func TestCallersWhoLeaveCountAgainstNoBreakerUnlessTheUpstreamWasSlow(t *testing.T) {
	t.Parallel()
	hung := startMoody(t, hanging)
	slowAfter := func(wait string) string {
		return ", breaker: { min_requests: 1, open_for: 1h, slow_after: " + wait + " }"
	}
	node := harness.StartNode(t, settingsFor(map[string]failureCase{
		"early":   {endpoints(hung.URL) + slowAfter("1h"), ""},
		"upload":  {endpoints(hung.URL) + slowAfter("1ms"), ""},
		"late":    {endpoints(hung.URL) + slowAfter("1ms"), ""},
		"timeout": {endpoints(hung.URL) + slowAfter("1h"), "timeout: 50ms"},
	}))
	leave := func(id, head, body string) {
		t.Helper()
		requests, abandoned := hung.requests.Load(), hung.abandoned.Load()
		wire := harness.Link{Address: node.Address}.Open(t).Send(head + " HTTP/1.1\r\nHost: gateway.test\r\nX-Request-Id: " + id + "\r\n" + body)
		awaitCount(t, "requests arrive", &hung.requests, requests+1)
		arrived := time.Now()
		harness.Eventually(t, "a short slow_after has passed", func() bool { return time.Since(arrived) > 2*time.Millisecond })
		must(t, wire.Close())
		awaitCount(t, "requests are cancelled", &hung.abandoned, abandoned+1)
		expectFields(t, "the record", node.Logged(t, id), map[string]any{"status": 499, "ended_by": "client", "reason": "client_left"})
	}
	for i := range 3 {
		leave(fmt.Sprint("early-", i), "GET /early", "\r\n")
		leave(fmt.Sprint("upload-", i), "POST /upload", "Content-Length: 100000\r\n\r\n"+strings.Repeat("x", 10000))
	}
	leave("late", "GET /late", "\r\n")
	expect(t, "a timeout", node.Get("/timeout").Status, http.StatusGatewayTimeout)
	node.AwaitIdle()
	for name, want := range map[string]string{"early": "closed up", "upload": "closed up", "late": "open up", "timeout": "open up"} {
		expect(t, name, standing(node, name), want)
	}
}

func TestABreakerClosesThoughItsProbeIsLimitedCancelledHungOrEndless(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := harness.StartNode(t, fmt.Sprintf(`limits: { once: { rate: 1/h } }
upstreams: { app: { endpoints: [%s], breaker: { failure_count: 1, open_for: 100ms, max_open_for: 100ms } } }
routes:
  all: { match: { prefix: / }, upstream: app }
  limited: { match: { prefix: /limited }, upstream: app, limits: [once] }
`, app.URL))
	defer app.Release()
	node.Get("/limited")
	probe := func(target string) *harness.Wire {
		before := app.Requests.Load()
		wire := harness.Link{Address: node.Address}.Open(t).Send("GET " + target + " HTTP/1.1\r\nHost: gateway.test\r\n\r\n")
		app.AwaitRequests(t, before+1)
		return wire
	}
	for name, lose := range map[string]func(){
		"limited":   func() { expect(t, "the limited probe", node.Get("/limited").Status, http.StatusTooManyRequests) },
		"cancelled": func() { must(t, probe("/hold").Close()) },
		"hung":      func() { probe("/hold") },
		"endless":   func() { probe("/stream"); awaitStanding(t, node, "app", "closed up") },
	} {
		expect(t, "the failure", node.Get("/fail").Status, http.StatusInternalServerError)
		awaitStanding(t, node, "app", "half_open up")
		lose()
		harness.Eventually(t, "a request passes after a probe that is "+name, func() bool { return node.Get("/").Status == http.StatusOK })
		awaitStanding(t, node, "app", "closed up")
	}
}

func TestARoutesBreakerIsItsOwnAndGRPCIsJudgedByItsStatus(t *testing.T) {
	t.Parallel()
	const tripping = "breaker: { min_requests: 3, window: 1h, open_for: 1h }"
	node := harness.StartNode(t, fmt.Sprintf(`upstreams:
  app: { endpoints: [%s] }
  grpc: { endpoints: [%s], %[3]s }
routes:
  all: { match: { prefix: / }, upstream: app }
  report: { match: { prefix: /report }, upstream: app, %[3]s }
  grpc: { match: { prefix: /grpc.testing.TestService }, upstream: grpc }
`, harness.StartUpstream(t, "app").URL, startGRPCService(t).URL, tripping))
	expect(t, "another route's failures", node.Statuses(3, "/fail"), "500 500 500")
	expect(t, "the route's own", node.Statuses(3, "/report/fail"), "500 500 500")
	refused := node.Get("/report")
	expectRefusal(t, refused, http.StatusServiceUnavailable, "breaker_open", "route:report")
	expect(t, "the other route", node.Get("/").Status, http.StatusOK)
	expect(t, "the metric", node.Metrics()[`tidegate_route_breaker_state{route="report",state="open"}`], 1)
	expectContains(t, "the story", node.MustRun("why", refused.RequestID()), "breaker_open, by route:report")

	caller := dialGRPC(t, node)
	for range 5 {
		expect(t, "a caller's mistake", status.Code(caller.unary("missing").err), codes.NotFound)
	}
	// One status is in the headers, and two follow a message.
	expect(t, "a failure", status.Code(caller.unary("broken").err), codes.Internal)
	for range 2 {
		chat := caller.chat()
		chat.expectEcho("hello")
		chat.say("broken")
		expect(t, "a late failure", status.Code(chat.end().err), codes.Internal)
	}
	awaitStanding(t, node, "grpc", "open up")
	caller.unary("hello").expectRefusal(t, codes.Unavailable, "breaker_open")
}

func TestTwoNodesHoldABreakerAsAnOperatorSays(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	events := rig.bus.Subscribe("tidegate.events.>")
	nodes := startFleetAtOnce(t, rig.joining(), rig.joining()+settingsFor(map[string]failureCase{
		"app":    {endpoints(rig.app) + ", breaker: { failure_count: 1, open_for: 1h }", ""},
		"report": {endpoints(rig.app), "breaker: {}"},
	}))
	a, b := nodes[0], nodes[1]
	awaitFleetRoute(t, "app", http.StatusOK, a, b)
	awaitWholeFleet(t, a, b)
	force := func(breaker, state, life string) harness.Reply {
		return b.Call(http.MethodPost, "/breakers/force", fmt.Sprintf(`{"breaker": %q, "state": %q, "for": %q}`, breaker, state, life), "Content-Type: application/json")
	}
	expectContains(t, "an unknown breaker", force("report", "open", "1h").Body, "No breaker is named", "route:report")
	for _, mistake := range [][2]string{{"half_open", "1h"}, {"open", "0s"}, {"open", "soon"}} {
		expect(t, fmt.Sprint(mistake), force("app", mistake[0], mistake[1]).Status, http.StatusUnprocessableEntity)
	}

	a.MustRun("breaker", "open", "app", "--for", "1h", "-m", "a drill")
	awaitFleetRoute(t, "app", http.StatusServiceUnavailable, a, b)
	for _, event := range events.Await(2, "state.breaker.changed") {
		expectFields(t, "the event", event.Data, map[string]any{"upstream": "app", "release": "default", "to": "open", "why": "forced"})
	}
	addFleetRoute(t, a, "edited")
	awaitFleetRoute(t, "edited", http.StatusServiceUnavailable, a, b)
	expect(t, "nodes that show it", strings.Count(b.MustRun("upstreams", "app"), "open (forced)"), 2)

	expect(t, "an order for one release", force("app/default", "closed", "1h").Status, http.StatusOK)
	awaitFleetRoute(t, "app", http.StatusOK, a, b)
	expect(t, "failures while it is held closed", a.Statuses(3, "/app/fail"), "500 500 500")
	expect(t, "letting the release go", b.Call(http.MethodDelete, "/breakers/force?breaker=app/default", "").Status, http.StatusOK)
	awaitFleetRoute(t, "app", http.StatusServiceUnavailable, a, b)
	b.MustRun("breaker", "auto", "app")
	awaitFleetRoute(t, "app", http.StatusOK, a, b)

	expect(t, "an order that ends by itself", force("route:report", "open", "2s").Status, http.StatusOK)
	harness.Eventually(t, "its end is announced, with no request to prompt that", func() bool {
		return slices.ContainsFunc(events.Events("state.breaker.changed"), func(e harness.Event) bool { return e.Data["route"] == "report" && e.Data["why"] == "force_ended" })
	})
	harness.Eventually(t, "the history has the orders", func() bool {
		history := a.Call(http.MethodGet, "/history", "").Body
		return strings.Contains(history, "forced the breaker route:report open, for 2s")
	})
	expectContains(t, "the history", a.MustRun("history"), "forced the breaker app open, for 1h", "a drill", "let go of the breaker app")
}
