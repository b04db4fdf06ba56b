package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tidegate/tidegate/test/harness"
)

const fallbackHeader = "X-Tidegate-Fallback"

func expectFallback(t *testing.T, node *harness.Node, reply harness.Reply, reason, upstream string) {
	t.Helper()
	expect(t, fallbackHeader, reply.Header.Get(fallbackHeader), reason)
	line := node.Logged(t, reply.RequestID())
	recorded, _ := line["fallback"].(map[string]any)
	name, _ := recorded["upstream"].(string)
	expect(t, "the record", fmt.Sprint(line["status"], line["reason"], recorded["reason"], name), fmt.Sprint(reply.Status, nil, reason, upstream))
}

func TestEveryKindOfTroubleHasItsFallbackAndIsMarked(t *testing.T) {
	t.Parallel()
	spare, app, hung := harness.StartUpstream(t, "spare"), harness.StartUpstream(t, "app"), startMoody(t, hanging)
	sick := startMoody(t, http.StatusInternalServerError)
	sick.health.Store(http.StatusServiceUnavailable)
	troubles := map[string]failureCase{
		"upstream_unreachable": {endpoints(deadEndpoint(t)), ""},
		"upstream_broke":       {endpoints(startMoody(t, dropping).URL), ""},
		"upstream_failed":      {endpoints(sick.URL), ""},
		"upstream_timeout":     {endpoints(hung.URL), "timeout: 2s, "},
		"no_endpoint":          {endpoints(sick.URL) + checkedBy("path: /healthz"), ""},
		"breaker_open":         {endpoints(sick.URL) + ", breaker: { failure_count: 1, open_for: 1h }", ""},
		"overloaded":           {endpoints(app.URL) + ", shed: { max: 1 }", ""},
		"rate_limited":         {endpoints(app.URL), "limits: [once], "},
	}
	const on = "fallback: { on: [shed, breaker_open, failed, limited], "
	cases := map[string]failureCase{"spare": {endpoints(spare.URL), ""}}
	for reason, c := range troubles {
		cases["fixed-"+reason] = failureCase{c.upstream, c.route + on + "reply: { status: 203, body: sorry } }, reply_headers: { set: { Cache-Control: max-age=60 } }"}
		cases["spare-"+reason] = failureCase{c.upstream, c.route + on + "upstream: spare }"}
	}
	node := harness.StartNode(t, "limits: { once: { rate: 1/h } }\n"+settingsFor(cases))
	expect(t, "the mark on a usual reply", node.Get("/fixed-rate_limited").Header.Get(fallbackHeader), "")
	for i, kind := range []string{"fixed-", "spare-"} {
		awaitStanding(t, node, kind+"no_endpoint", "down")
		node.Get("/" + kind + "breaker_open")
		defer sendAside(t, node, "/"+kind+"overloaded/hold", "")()
		app.AwaitRequests(t, int64(i+2))
	}
	defer app.Release()

	body, plain, multiplexed := randomBody(), harness.Link{Address: node.Address}.Client(t), harness.Link{Address: node.Address, HTTP2: true}.Client(t)
	for reason := range troubles {
		clients := []*harness.Client{plain, multiplexed}
		if reason == "upstream_timeout" {
			clients = clients[:1]
		}
		for _, client := range clients {
			fixed, err := client.Try(http.MethodPost, "/fixed-"+reason, "order")
			must(t, err)
			expect(t, "the fixed reply for "+reason, fmt.Sprint(fixed.Status, " ", fixed.Body, " ", fixed.Header["Cache-Control"]), "203 sorry [no-store]")
			expectFallback(t, node, fixed, reason, "")
			other, err := client.Try(http.MethodPut, "/spare-"+reason, body, "Expect: 100-continue")
			must(t, err)
			echo := other.Echo(t)
			expect(t, "the spare got the whole body for "+reason, echo.Upstream == "spare" && echo.Body == body, true)
			expectFallback(t, node, other, reason, "spare")
		}
	}
	expectContains(t, "the story", node.MustRun("why", node.Get("/spare-upstream_failed").RequestID()), "spare, for upstream_failed", "at the fallback")
	expectContains(t, "the explanation", node.MustRun("explain", "/spare-breaker_open"), "It would be passed to spare", "spare, for breaker_open", spare.URL)
	tail := harness.Spawn(t, harness.Command(t, nil, "tail", "--path", "/fixed-upstream_failed", "-c", node.File))
	harness.Eventually(t, "tail marks the fallback", func() bool { return strings.Contains(tail.Stdout.String(), "fallback for upstream_failed") })
}

func TestAFallbackKeepsTheRulesOfItsRoute(t *testing.T) {
	t.Parallel()
	spare, failing, dead := harness.StartUpstream(t, "spare"), startMoody(t, http.StatusInternalServerError), deadEndpoint(t)
	const fixed, toSpare = "fallback: { reply: { status: 200, body: sorry } }", "fallback: { upstream: spare }"
	node := harness.StartNode(t, `consumers: { acme: { keys: [acme-key-0123456789] } }
auth_failures: { rate: 1/h, burst: 1 }
limits: { once: { rate: 1/h }, slow: { rate: 1/h } }
`+settingsFor(map[string]failureCase{
		"spare":   {endpoints(spare.URL), ""},
		"gone":    {endpoints(dead), fixed},
		"twice":   {endpoints(failing.URL), "fallback: { upstream: gone }"},
		"failing": {endpoints(failing.URL), "compress: true, " + toSpare},
		"missing": {endpoints(startMoody(t, http.StatusNotFound).URL), fixed},
		"guarded": {endpoints(dead), "auth: api_key, fallback: { on: [failed, limited], upstream: spare }"},
		"limited": {endpoints(dead), "limits: [once], " + toSpare},
		"polite":  {endpoints(spare.URL), "limits: [slow], fallback: { on: limited, reply: { status: 429, body: slow down } }"},
		"calls":   {endpoints(dead), ""},
		"grpc":    {endpoints(startGRPCService(t).URL), ""},
	})+"  call: { match: { prefix: /grpc.testing.TestService/UnaryCall }, upstream: gone, "+fixed+" }\n"+
		"  chat: { match: { prefix: /grpc.testing.TestService }, upstream: calls, fallback: { upstream: grpc } }\n")

	expect(t, "callers who are not let in", node.Statuses(2, "/guarded", "X-Api-Key: wrong"), "401 429")
	expect(t, "a POST that was sent", attemptsOf(t, node, node.Send(http.MethodPost, "/failing", "order")), "500")
	expect(t, "requests to the spare", spare.Requests.Load(), 0)
	expect(t, "a POST that was not", node.Send(http.MethodPost, "/limited", "order").Echo(t).Body, "order")
	expectRefusal(t, node.Get("/limited"), http.StatusTooManyRequests, "rate_limited", "once")
	expect(t, "a 4xx", node.Get("/missing").Status, http.StatusNotFound)
	expectRefusal(t, node.Get("/twice"), http.StatusBadGateway, "upstream_unreachable", "gone")
	node.Get("/polite")
	polite := node.Get("/polite")
	expect(t, "a fixed refusal says when to return", polite.Body == "slow down" && polite.Header.Get("Retry-After") != "", true)

	zipped := harness.Link{Address: node.Address}.Client(t).Get("/failing?"+strings.Repeat("x", 4000), "Accept-Encoding: gzip")
	reader, err := gzip.NewReader(strings.NewReader(zipped.Body))
	must(t, err)
	unzipped, err := io.ReadAll(reader)
	must(t, err)
	expectContains(t, "the compressed reply", string(unzipped), `"Upstream":"spare"`)
	expectLacks(t, "the compressed reply", string(unzipped), "moody")

	wire := harness.Link{Address: node.Address}.Open(t)
	wire.Send("HEAD /gone HTTP/1.1\r\nHost: gateway.test\r\n\r\nPUT /gone HTTP/1.1\r\nHost: gateway.test\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n")
	head, rest, _ := strings.Cut(wire.Rest(), "\r\n\r\n")
	expectContains(t, "the reply to HEAD", head, "200 OK", fallbackHeader+": upstream_unreachable")
	expect(t, "the next reply comes at once, and asks for no body", strings.HasPrefix(rest, "HTTP/1.1 200 OK") && strings.HasSuffix(rest, "sorry"), true)

	caller := dialGRPC(t, node)
	caller.unary("hello").expectRefusal(t, codes.Unavailable, "upstream_unreachable")
	caller.chat().expectEcho("hello")
}
