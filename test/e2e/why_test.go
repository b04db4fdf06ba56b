package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// unaligned returns a command's output with one space between its columns.
func unaligned(output string) string {
	var lines strings.Builder
	for line := range strings.Lines(output) {
		fmt.Fprintln(&lines, strings.Join(strings.Fields(line), " "))
	}
	return lines.String()
}

func TestWhyTellsTheWholeStoryOfARequest(t *testing.T) {
	t.Parallel()
	app, dead := harness.StartUpstream(t, "app").URL, "http://"+harness.ReserveAddress(t)
	node := harness.StartNode(t, threeConsumers+fmt.Sprintf(`limits: { hourly: { key: consumer, rate: 1/h, burst: 2 } }
upstreams:
  shop:
    releases: { stable: { endpoints: [%[1]s] }, gray: { endpoints: [%[1]s] } }
    canary: { baseline: stable, weights: { stable: 100, gray: 0 } }
  down: { endpoints: [%[2]s, "http://%[3]s"] }
routes:
  shop: { match: { prefix: /shop }, upstream: shop, auth: api_key, limits: hourly }
  down: { match: { prefix: /down }, upstream: down }
`, app, dead, harness.ReserveAddress(t)))
	why := func(reply harness.Reply) string {
		node.AwaitIdle()
		return unaligned(node.MustRun("why", reply.RequestID()))
	}
	expectContains(t, "a request that passed", why(node.Get("/shop/cart?page=2", asAcme)), "200 OK, from the upstream",
		"Request GET http://127.0.0.1/shop/cart\n", "Caller acme, by api_key, from 127.0.0.1; groups ml; tier gold", "Route shop, at revision 1",
		"Release stable of shop: drawn by the weights", "auth shop passed", "local_limit hourly passed 1 of 2", "\n1 stable "+app, "Ending by the upstream")
	expectContains(t, "a tagged one", why(node.Get("/shop", asAcme, "X-Release-Tag: stable")), "the request asked for it by its tag", "passed 2 of 2")
	refused := node.Get("/shop", asAcme)
	expectContains(t, "a limited one", why(refused), "429 Too Many Requests: rate_limited, by hourly", "local_limit hourly refused 2 of 2 room in ")
	expectContains(t, "an unknown caller's", why(node.Get("/shop", "X-Api-Key: guess")), "401 Unauthorized", "auth shop refused")
	expectContains(t, "a failed one", why(node.Get("/down")), "502 Bad Gateway", dead, "\n1 ", "\n2 ", "nothing was sent")
	expectContains(t, "one without a route", why(node.Get("/other")), "404 Not Found: no_route", "Route none")

	var found struct{ Records []map[string]any }
	must(t, json.Unmarshal([]byte(node.MustRun("why", refused.RequestID(), "--json")), &found))
	expectFields(t, "the record", found.Records[0], node.Logged(t, refused.RequestID()))

	for _, id := range []string{"a+b/c==", "50%25?x#y", ".."} {
		expectContains(t, "a caller's own id", why(node.Get("/other", "X-Request-Id: "+id)), "Id "+id+"\n")
	}
	expect(t, "an id as other clients send it", node.Call("GET", "/requests/a+b%2Fc==", "").Status, 200)
	code, _, stderr := node.Run("why", "unknown")
	expect(t, "the exit status for an unknown id", code, 1)
	expectContains(t, "the error", stderr, "No record has that id", "access log")
}

func TestExplainShowsWhatWouldHappenAndWhyOtherRoutesLost(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app").URL
	node := harness.StartNode(t, threeConsumers+`upstreams: { app: { endpoints: [`+app+`] } }
routes:
  order: { match: { path: "/api/orders/{id}" }, upstream: app, auth: api_key }
  api: { match: { prefix: /api }, upstream: app, strip_prefix: true }
  upload: { match: { prefix: /api, methods: [PUT], headers: { X-Kind: bulk } }, upstream: app }
  partner: { match: { host: partner.test, prefix: / }, upstream: app }
  old: { match: { prefix: /old }, redirect: { to: /api } }
`)
	explain := func(args ...string) string { return unaligned(node.MustRun(append([]string{"explain"}, args...)...)) }
	expectContains(t, "with a key", explain("GET", "http://shop.test/api/orders/7", "-H", asAcme), "It would be passed to app, as /api/orders/7.",
		"Caller acme, by api_key", "Route order", "Endpoints "+app, "api it matches, but order has a path, which comes before a prefix",
		"upload it takes only PUT; it needs the header X-Kind", "partner its host is partner.test", "old its prefix is /old")
	expectContains(t, "without one", explain("/api/orders/7"), "It would get 401", "auth order refused")
	expectContains(t, "as a consumer", explain("/api/orders/7", "--as", "qa", "--client", "192.0.2.7"), "It would be passed", "Caller qa", "192.0.2.7")
	expectContains(t, "as one on an open route", explain("/api", "--as", "qa"), "Caller 127.0.0.1", "--as has no effect")
	expectContains(t, "a stripped prefix", explain("put", "shop.test/api/x", "-H", "X-Kind: small"), "as /x.", "upload it needs another value of X-Kind")
	expectContains(t, "a redirect", explain("/old"), "It would get 30", "Location /api")
	expectContains(t, "no route", explain("/nothing"), "It would get 404", "api its prefix is /api")
	for mistake, args := range map[string][]string{
		"is not a URL": {"ftp://shop.test/"}, "is not of the form Name: value": {"/", "-H", "bulk"}, "is not an address": {"/", "--client", "me"},
		"no listener has that address": {"/", "--listener", "1"}, "give a URL after the method": {"GET"}, `no consumer is named "nobody"`: {"/api", "--as", "nobody"},
	} {
		code, _, stderr := node.Run(append([]string{"explain"}, args...)...)
		expect(t, "the exit status for "+mistake, code, 1)
		expectContains(t, "the error", stderr, mistake)
	}
}

func TestExplainSpendsNothing(t *testing.T) {
	t.Parallel()
	redis, app := harness.StartRedis(t), harness.StartUpstream(t, "app")
	node := startOnRedis(t, patientRedis(redis)+threeConsumers+`auth_failures: { rate: 1/h, burst: 1 }
limits: { here: { rate: 1/h, burst: 1 }, shared: { scope: global, rate: 1/h, burst: 1 } }
upstreams:
  app: { endpoints: [`+app.URL+`], shed: adaptive }
  frail: { endpoints: [`+app.URL+`], breaker: { min_requests: 1, failure_ratio: 1%, window: 1h, open_for: 100ms } }
routes:
  here: { match: { prefix: /here }, upstream: app, limits: here }
  shared: { match: { prefix: /shared }, upstream: app, limits: shared }
  keyed: { match: { prefix: /keyed }, upstream: app, auth: api_key }
  frail: { match: { prefix: /frail }, upstream: frail }
`)
	wouldGet := func(target string) int {
		var explanation struct{ Record struct{ Status int } }
		reply := node.Call("POST", "/explain", `{"url": "`+target+`", "headers": ["X-Api-Key: guess"]}`)
		expect(t, "explain's own status", reply.Status, 200)
		reply.Decode(t, &explanation)
		return explanation.Record.Status
	}
	expectEach := func(what, want string) {
		t.Helper()
		expect(t, what, fmt.Sprint(wouldGet("/here"), wouldGet("/shared"), wouldGet("/keyed"), wouldGet("/frail")), want)
	}
	expect(t, "the failure that opens the breaker", node.Get("/frail/fail").Status, 500)
	node.AwaitIdle()
	harness.Eventually(t, "the breaker would take a probe", func() bool { return wouldGet("/frail") == 0 })
	ownMetrics := func() string {
		metrics := node.Metrics()
		maps.DeleteFunc(metrics, func(name string, _ float64) bool {
			return !strings.HasPrefix(name, "tidegate_") || strings.HasPrefix(name, "tidegate_protect_") || name == "tidegate_redis_calls_total"
		})
		return fmt.Sprint(metrics)
	}
	metrics := ownMetrics()
	for range 5 {
		expectEach("what would happen", "0 0 401 0")
	}
	expect(t, "the metrics", ownMetrics(), metrics)
	expect(t, "counters in Redis", fmt.Sprint(redis.Do("KEYS", "*:limit:*")), "[]")
	expect(t, "requests to the upstream, and records", [2]any{app.Requests.Load(), strings.Count(node.Call("GET", "/requests", "").Body, `"request_id"`)}, [2]any{int64(1), 1})

	for target, want := range map[string]string{"/here": "200", "/shared": "200", "/keyed": "401", "/frail": "200"} {
		expect(t, "a real request to "+target, node.Statuses(1, target, "X-Api-Key: guess"), want)
	}
	node.AwaitIdle()
	expectEach("what would happen after real requests", "429 429 429 0")
	node.Stop()
	expect(t, "lines in the access log", strings.Count(node.Stdout.String(), "\n"), 5)
}

func TestTailFollowsWhatPassesItsFiltersUntilItsTokenIsRemoved(t *testing.T) {
	t.Parallel()
	routes := threeConsumers + echoAsApp(t) + "routes:\n  keyed: { match: { prefix: /keyed }, upstream: app, auth: api_key }\n  ping: " + pingEntry("one") + "\n"
	node := harness.StartNode(t, namedTokens+routes)
	send := func(id, target string, headers ...string) { node.Get(target, append(headers, "X-Request-Id: "+id)...) }
	tail := func(token string, args ...string) *harness.Process {
		p := harness.Spawn(t, harness.Command(t, []string{"TIDEGATE_ADMIN_TOKEN=" + token}, append([]string{"tail", "--admin", node.AdminAddress}, args...)...))
		harness.Eventually(t, "tail shows an earlier record", func() bool { return p.Stdout.String() != "" || p.Exited() })
		return p
	}
	send("too-early", "/keyed")
	send("earlier", "/keyed")
	send("earlier-acme", "/keyed", asAcme)
	node.AwaitIdle()
	refusals, acme := tail("on-call-s3cret", "--outcome", "refused", "--route", "keyed", "-n", "1"), tail(harness.AdminToken, "--consumer", "acme", "--json")
	send("by-qa", "/keyed", asQA)
	send("unrouted", "/other")
	send("later", "/keyed")
	send("later-acme", "/keyed/fail", asAcme)
	harness.Eventually(t, "both follow", func() bool {
		return strings.Contains(refusals.Stdout.String(), "later") && strings.Contains(acme.Stdout.String(), "later")
	})

	node.Reload(routes)
	expect(t, "the exit status once the token is removed", refusals.Wait(), 1)
	expectContains(t, "the error", refusals.Stderr.String(), "no valid token")
	expect(t, "lines of refusals", strings.Count(refusals.Stdout.String(), "\n"), 2)
	expectContains(t, "the refusals", unaligned(refusals.Stdout.String()), " 401 ", "keyed earlier GET /keyed unauthenticated by keyed\n", "keyed later GET")

	send("last-acme", "/keyed", asAcme)
	harness.Eventually(t, "the other still follows", func() bool { return strings.Contains(acme.Stdout.String(), "last-acme") })
	acme.Signal(syscall.SIGINT)
	expect(t, "the exit status after an interrupt", acme.Wait(), 0)
	var ids []string
	for line := range strings.Lines(acme.Stdout.String()) {
		var record map[string]any
		must(t, json.Unmarshal([]byte(line), &record))
		ids = append(ids, fmt.Sprint(record["request_id"]))
	}
	expect(t, "acme's requests", strings.Join(ids, " "), "earlier-acme later-acme last-acme")

	for _, filter := range []string{"status=6xx", "reason=unknown", "client=me", "outcome=good"} {
		expectRefusal(t, node.Call("GET", "/live/requests?"+filter, ""), 422, "invalid", "")
	}
}

func TestALimitShowsNoKeyThatItLacksAndNoTimeBeforeTheNodeStarted(t *testing.T) {
	t.Parallel()
	before := time.Now()
	node := harness.StartNode(t, limitRoutes(harness.StartUpstream(t, "app"),
		"all: { rate: 1/h }", "each: { key: ip, rate: 1/h }", "needy: { key: header:X-User, rate: 1/h, on_missing_key: deny }"))
	for limit, hasKey := range map[string]bool{"all": false, "each": true, "needy": false} {
		node.Get("/" + limit)
		refused := node.Get("/" + limit)
		node.AwaitIdle()
		story := node.MustRun("why", refused.RequestID())
		expectContains(t, "the story", story, "refused")
		expect(t, "a key in the story of "+limit, strings.Contains(story, "key id:"), hasKey)
	}
	expectLacks(t, "the top keys", node.MustRun("limits", "top", "all"), "id:")
	var all struct{ Since time.Time }
	node.Call("GET", "/limits", "").Decode(t, &all)
	expect(t, fmt.Sprint("counted since ", all.Since), all.Since.After(before), true)
}
