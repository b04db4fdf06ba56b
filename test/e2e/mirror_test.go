package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/test/harness"
)

// mirroredShop serves everything from stable, and copies to dark. Each field but the endpoints is more keys.
type mirroredShop struct{ stable, dark, mirror, upstream, route string }

func (m mirroredShop) settings() string {
	return fmt.Sprintf(`
preview: [anyone]
upstreams:
  shop: { releases: { stable: { endpoints: [%s] }, dark: { endpoints: [%s] } }, canary: { baseline: stable, mirror: { release: dark, %s } }, %s }
routes:
  shop: { match: { prefix: /shop }, upstream: shop, %s }
  other: { match: { prefix: / }, upstream: shop }
`, m.stable, m.dark, m.mirror, m.upstream, m.route)
}

const copyAll = "share: 100%"

type mirrorReport struct {
	Release, Since  string
	Sent, Different int
	InFlight        int `json:"in_flight"`
	CutOff          int `json:"cut_off"`
	Skipped         map[string]int
	Pairs           []struct {
		Real, Copy string
		Count      int
		Examples   []struct {
			RequestID string `json:"request_id"`
		}
	}
	Latency struct {
		Requests   int
		Real, Copy map[string]float64
	}
}

// pairs returns them as in "200>200:3 200>500:1".
func (r mirrorReport) pairs() string {
	var words []string
	for _, p := range r.Pairs {
		words = append(words, fmt.Sprintf("%s>%s:%d", p.Real, p.Copy, p.Count))
	}
	return strings.Join(words, " ")
}

func mirrorOf(t *testing.T, node *harness.Node) mirrorReport {
	t.Helper()
	var all struct{ Mirrors []mirrorReport }
	node.Call(http.MethodGet, "/mirrors", "").Decode(t, &all)
	if len(all.Mirrors) != 1 {
		t.Fatalf("%d mirrors, want 1", len(all.Mirrors))
	}
	return all.Mirrors[0]
}

// settledMirror waits until every request and every copy has ended.
func settledMirror(t *testing.T, node *harness.Node) (report mirrorReport) {
	t.Helper()
	node.AwaitIdle()
	harness.Eventually(t, "no copy is in flight", func() bool { report = mirrorOf(t, node); return report.InFlight == 0 })
	return report
}

func serveCopies(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { _ = server.Config.Close() })
	return server.URL
}

// collectCopies returns an endpoint, and a function that waits for the next request there.
func collectCopies(t *testing.T) (string, func() harness.Echo) {
	copies := make(chan harness.Echo, 16)
	url := serveCopies(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for name, values := range r.Trailer {
			r.Header["Trailer-"+name] = values
		}
		copies <- harness.Echo{Target: r.RequestURI, Body: string(body), Header: r.Header}
		w.Header().Set("Set-Cookie", "from=dark")
	})
	return url, func() harness.Echo {
		t.Helper()
		harness.Eventually(t, "a copy arrives", func() bool { return len(copies) > 0 })
		return <-copies
	}
}

func TestACopyGoesOutAsTheRealRequestDidAndSpendsNoLimit(t *testing.T) {
	t.Parallel()
	dark, nextCopy := collectCopies(t)
	node := harness.StartNode(t, "consumers: { acme: { keys: acme-key-0123456789 } }\nlimits: { two: { rate: 2/h } }"+mirroredShop{
		stable: harness.StartUpstream(t, "stable").URL, dark: dark, mirror: copyAll,
		route: "auth: api_key, limits: [two], rewrite: { prefix: / }, request_headers: { set: { X-Shop: north } }",
	}.settings())
	const key = "X-Api-Key: acme-key-0123456789"

	reply := node.Get("/shop/a%2Cb?x=1", key, "X-Tidegate-Mirror: true", "Baggage: a=b")
	served, copied := reply.Echo(t), nextCopy()
	expect(t, "the reply's release and cookie", reply.Header.Get("X-Release-Tag")+reply.Header.Get("Set-Cookie"), "stable")
	expect(t, "a caller's own mark", served.Header.Get("X-Tidegate-Mirror"), "")
	expect(t, "the copy's target", copied.Target, "/a%2Cb?x=1")
	expect(t, "the key and the route's header", copied.Header.Get("X-Api-Key")+copied.Header.Get("X-Shop"), "north")
	want := served.Header.Clone()
	want.Set("X-Tidegate-Mirror", "true")
	want.Set("X-Release-Tag", "dark")
	want.Set("Baggage", "release-tag=dark,a=b")
	expect(t, "the copy's headers", fmt.Sprint(copied.Header), fmt.Sprint(want))
	node.AwaitIdle()
	expectContains(t, "why", node.MustRun("why", reply.RequestID()), "copied to dark")

	node.MustRun("explain", "/")
	expect(t, "the limit, and a stranger", node.Statuses(2, "/shop", key)+" "+node.Statuses(1, "/shop"), "200 429 401")
	expect(t, "an unsafe method", node.Send(http.MethodDelete, "/", "").Status, http.StatusOK)
	expect(t, "a safe one, with an offer of h2c", node.Send(http.MethodHead, "/", "", "Connection: Upgrade", "Upgrade: h2c").Status, http.StatusOK)
	report := settledMirror(t, node)
	expect(t, "pairs and skips", fmt.Sprint(report.pairs(), " ", report.Skipped), "200>200:3 map[]")
}

func TestSmallBodiesOfListedMethodsAreCopied(t *testing.T) {
	t.Parallel()
	dark, nextCopy := collectCopies(t)
	stable, nextServed := collectCopies(t)
	node := harness.StartNode(t, mirroredShop{stable: stable, dark: dark, mirror: copyAll + `, methods: [post, PUT], when: 'path != "/pay"'`}.settings())
	upload := func(body string, trailer http.Header) {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+node.Address, io.MultiReader(strings.NewReader(body)))
		must(t, err)
		req.Trailer = trailer
		res, err := http.DefaultClient.Do(req)
		must(t, err)
		must(t, res.Body.Close())
	}
	largest := strings.Repeat("x", 64<<10)
	for _, body := range []string{"small", largest} {
		node.Send(http.MethodPut, "/", body, "Expect: 100-continue")
		expect(t, "a body of declared length, on both sides", nextServed().Body == body && nextCopy().Body == body, true)
		upload(body, http.Header{"Sum": {"7"}})
		for _, got := range []harness.Echo{nextServed(), nextCopy()} {
			expect(t, "a chunked body and its trailer", got.Body == body && got.Header.Get("Trailer-Sum") == "7", true)
		}
	}
	node.Send(http.MethodPost, "/", largest+"y")
	upload(largest+"y", nil)
	for range 2 {
		expect(t, "a larger body at the real release", nextServed().Body == largest+"y", true)
	}
	node.Send(http.MethodPost, "/pay", "once")
	node.Get("/")
	report := settledMirror(t, node)
	expect(t, "pairs and skips", fmt.Sprint(report.pairs(), " ", report.Skipped), "200>200:4 map[body_too_large:2]")
}

func TestABrokenMirrorIsReportedAndChangesNothingReal(t *testing.T) {
	t.Parallel()
	dark := serveCopies(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/error":
			w.WriteHeader(http.StatusInternalServerError)
		case "/endless":
			for chunk := make([]byte, 32<<10); r.Context().Err() == nil; {
				_, _ = w.Write(chunk)
			}
		case "/torn":
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	})
	shop := mirroredShop{stable: harness.StartUpstream(t, "stable").URL, dark: dark, mirror: copyAll, upstream: touchyBreaker}
	node := harness.StartNode(t, shop.settings())
	var ids []string
	for _, path := range strings.Fields("/endless /torn /torn /error /error /error /error") {
		reply := node.Get(path)
		expect(t, "who served "+path, servedBy(t, reply), "stable")
		ids = slices.Insert(ids, 0, reply.RequestID())
	}
	report := settledMirror(t, node)
	expect(t, "pairs", report.pairs(), "200>500:4 200>upstream_broke:2 200>200:1")
	expect(t, "replies cut off", report.CutOff, 1)
	expectContains(t, "the command", node.MustRun("mirror", "shop"), "100% of requests are copied to dark", "7 sent, of which 6", strings.Join(ids[:3], " ")+"\n")

	shop.dark = deadEndpoint(t) + ", " + deadEndpoint(t)
	node.Reload(shop.settings())
	expect(t, "beside a dead mirror", node.Statuses(5, "/"), "200 200 200 200 200")
	after := settledMirror(t, node)
	expect(t, "pairs after an edit", after.pairs(), "200>upstream_unreachable:5 "+report.pairs())
	expect(t, "the start after an edit", after.Since, report.Since)
	expect(t, "requests with two latencies", after.Latency.Requests, 7)
	expectFields(t, "metrics", node.Metrics(), map[string]any{
		`tidegate_mirror_copies_total{release="dark",result="different",upstream="shop"}`: 11,
		`tidegate_mirror_copies_total{release="dark",result="same",upstream="shop"}`:      1,
		`tidegate_breaker_state{release="dark",state="closed",upstream="shop"}`:           1,
		`tidegate_upstream_addresses{condition="up",release="dark",upstream="shop"}`:      2,
	})
}

func TestCopiesThatHangAreBoundedAndDoNotDelayStopping(t *testing.T) {
	t.Parallel()
	dark := startMoody(t, hanging)
	node := harness.StartNode(t, mirroredShop{
		stable: harness.StartUpstream(t, "stable").URL, dark: dark.URL, mirror: copyAll + ", timeout: 1h", upstream: "shed: { max: 2 }", route: "timeout: 1h",
	}.settings()+"drain: { deadline: 1h }\n")
	expect(t, "real replies", node.Statuses(70, "/shop"), strings.TrimSpace(strings.Repeat("200 ", 70)))
	awaitCount(t, "copies hang", &dark.requests, 64)
	node.AwaitIdle()
	report := mirrorOf(t, node)
	expect(t, "in flight and skipped", fmt.Sprint(report.InFlight, report.Skipped), "64 map[busy:6]")
	node.Stop()
	awaitCount(t, "copies are dropped", &dark.abandoned, 64)
}

func TestACopyThatTakesTooLongIsCutOff(t *testing.T) {
	t.Parallel()
	dark := serveCopies(t, func(w http.ResponseWriter, r *http.Request) {
		for r.URL.Path == "/trickle" && r.Context().Err() == nil {
			_, _ = io.WriteString(w, ".")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(10 * time.Millisecond)
		}
		<-r.Context().Done()
	})
	node := harness.StartNode(t, mirroredShop{stable: harness.StartUpstream(t, "stable").URL, dark: dark, mirror: copyAll + ", timeout: 600ms"}.settings())
	expect(t, "real replies", node.Statuses(1, "/silent")+" "+node.Statuses(1, "/trickle"), "200 200")
	report := settledMirror(t, node)
	expect(t, "pairs", report.pairs(), "200>upstream_timeout:2")
	expect(t, "the wait counts as latency", report.Latency.Copy["p99_ms"] > report.Latency.Real["p99_ms"], true)
}

func TestEachSkippedCopyHasItsCause(t *testing.T) {
	t.Parallel()
	stable, dark := harness.StartUpstream(t, "stable"), harness.StartUpstream(t, "dark")
	node := harness.StartNode(t, mirroredShop{
		stable: stable.URL, dark: dark.URL, mirror: copyAll, upstream: "breaker: { min_requests: 100 }", route: "fallback: [{ reply: { status: 200 } }]",
	}.settings())
	expect(t, "who served a tag", servedBy(t, node.Get("/", "X-Release-Tag: dark")), "dark")
	tunnel := openTunnel(t, node, "/tunnel")
	tunnel.expectEcho(t)
	must(t, tunnel.Close())
	must(t, beginExchange(t, node, "/stream", "").Close())
	expect(t, "a fallback", node.Get("/shop/fail").Status, http.StatusOK)
	node.AwaitIdle()
	node.MustRun("breaker", "open", "shop/dark", "--for", "1h")
	reply := node.Get("/")
	node.MustRun("breaker", "open", "shop/stable", "--for", "1h")
	expect(t, "a refusal", node.Get("/").Status, http.StatusServiceUnavailable)

	report := settledMirror(t, node)
	expect(t, "skips", fmt.Sprint(report.Sent, report.Skipped), "0 map[abandoned:1 breaker_open:1 fallback:1 refused:1 same_release:1 tunnel:1]")
	expect(t, "requests at the mirror", dark.Requests.Load(), 1)
	expectContains(t, "why", node.MustRun("why", reply.RequestID()), "not copied to dark, since the release's breaker was open")
	expectFields(t, "metrics", node.Metrics(), map[string]any{`tidegate_mirror_skipped_total{cause="tunnel",release="dark",upstream="shop"}`: 1})
}

func TestNothingIsCopiedWhileTheUpstreamIsFull(t *testing.T) {
	t.Parallel()
	stable := harness.StartUpstream(t, "stable")
	node := harness.StartNode(t, mirroredShop{
		stable: stable.URL, dark: harness.StartUpstream(t, "dark").URL, mirror: copyAll, upstream: "shed: { max: 1 }",
	}.settings())
	// A stream gives up its place at the headers, so it can end while another request has that.
	streaming, held := beginExchange(t, node, "/stream", ""), harness.StartUpstream(t, "held")
	node.Reload(mirroredShop{stable: held.URL, dark: deadEndpoint(t), mirror: copyAll, upstream: "shed: { max: 1 }"}.settings())
	heldReply := sendAside(t, node, "/hold", "")
	held.AwaitRequests(t, 1)
	stable.Release()
	streaming.expectWholeStream(t)
	harness.Eventually(t, "the stream is reported", func() bool { return node.Status().InFlight == 1 })
	held.Release()
	expect(t, "the held request", heldReply().Status, http.StatusOK)
	report := settledMirror(t, node)
	expect(t, "skips", fmt.Sprint(report.Sent, report.Skipped), "0 map[shedding:1]")
}

func TestGRPCCopiesAreComparedByTheirOwnStatus(t *testing.T) {
	t.Parallel()
	shop := mirroredShop{stable: startGRPCService(t).URL, dark: startGRPCService(t).URL, mirror: copyAll + ", methods: [POST]"}
	node := harness.StartNode(t, shop.settings())
	caller := dialGRPC(t, node)
	expect(t, "a call", caller.unary("hello").text, "hello")
	expect(t, "a call that fails", status.Code(caller.unary("missing").err), codes.NotFound)
	settledMirror(t, node)
	shop.dark = overH2C.serve(t, harness.Certificate{}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 5))
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "13")
	}))
	node.Reload(shop.settings())
	expect(t, "a call whose copy fails", caller.unary("hello").text, "hello")
	expect(t, "pairs", settledMirror(t, node).pairs(), "grpc:NotFound>grpc:NotFound:1 grpc:OK>grpc:Internal:1 grpc:OK>grpc:OK:1")
}

func TestMirrorsCopyTheirShareAndReportForTheFleet(t *testing.T) {
	t.Parallel()
	dark := startMoody(t, http.StatusNotFound)
	shop := mirroredShop{stable: harness.StartUpstream(t, "stable").URL, dark: dark.URL, mirror: "share: 50%"}
	bus := natsAt(harness.StartNATS(t, harness.JetStream(t.TempDir())))
	a, b := harness.StartNode(t, bus+shop.settings()), harness.StartNode(t, bus+shop.settings())
	awaitFleetMembers(t, a, 2, "both are known", func(fleetMember) bool { return true })
	a.Statuses(60, "/")
	b.Statuses(60, "/")
	b.AwaitIdle()
	report := settledMirror(t, a)
	expect(t, fmt.Sprint(report.Sent, " of 120 is near the share"), report.Sent > 30 && report.Sent < 90, true)
	expect(t, "pairs", report.pairs(), fmt.Sprint("200>404:", dark.requests.Load()))
	expect(t, "examples", len(report.Pairs[0].Examples), 3)
	expect(t, "requests with two latencies", report.Latency.Requests, report.Sent)
	var printed struct{ Nodes int }
	must(t, json.Unmarshal([]byte(a.MustRun("mirror", "--json")), &printed))
	expect(t, "nodes", printed.Nodes, 2)

	a.Reload(bus + strings.Replace(shop.settings(), "release: dark", "release: stable", 1))
	report = mirrorOf(t, a)
	expect(t, "after an edit of the release on one node", fmt.Sprint(report.Release, report.Sent), "stable0")
}

func TestMistakesInAMirrorAreExplained(t *testing.T) {
	t.Parallel()
	const one = "endpoints: [http://127.0.0.1:3000]"
	const two = "releases: { v1: { " + one + " }, v2: { " + one + " } }, canary: { baseline: v1, mirror: "
	for upstream, want := range map[string]string{
		two + "{ share: 5% } }":                       "release: v2",
		two + "{ release: v3 } }":                     `no release is named "v3"`,
		two + "{ release: v2, share: 5 } }":           "has no unit",
		two + "{ release: v2, methods: [] } }":        "nothing would be copied",
		two + "{ release: v2, methods: [CONNECT] } }": "is not a method that can be copied",
		one + ", canary: { mirror: { release: v2 } }": "needs `releases`",
		"releases: { v1: { " + one + " } }, canary: { baseline: v1, mirror: { release: v1 } }": "needs a second release",
	} {
		code, _, stderr := runToExit(t, nil, "check", "-c", settingsFile(t, "upstreams: { app: { "+upstream+" } }\nroutes: { all: { match: { prefix: / }, upstream: app } }\n"))
		expect(t, "exit status", code, 1)
		expectContains(t, upstream, stderr, want)
	}
}
