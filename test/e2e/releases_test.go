package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// shopWithReleases splits /shop evenly between stable and gray, gives dark no weight, and has one release at /stock.
func shopWithReleases(t *testing.T) string {
	return fmt.Sprintf(`
trusted_proxies: [127.0.0.1/32]
preview: [127.0.0.2/32]
upstreams:
  shop:
    releases: { stable: { endpoints: [%[1]s] }, gray: { endpoints: [%[2]s] }, dark: { endpoints: [%[3]s] } }
    canary: { baseline: stable, weights: { stable: 50, gray: 50, dark: 0 }, sticky: "header:X-User-Id" }
  stock:
    releases: { stable: { endpoints: [%[1]s] } }
routes:
  shop: { match: { prefix: /shop }, upstream: shop }
  stock: { match: { prefix: /stock }, upstream: stock }
`, harness.StartUpstream(t, "stable").URL, harness.StartUpstream(t, "gray").URL, harness.StartUpstream(t, "dark").URL)
}

// servedBy returns the release that served, and holds the reply's tag to it.
func servedBy(t *testing.T, reply harness.Reply) string {
	t.Helper()
	release := reply.Echo(t).Upstream
	expect(t, "the tag on the reply", reply.Header.Get("X-Release-Tag"), release)
	return release
}

func TestUsersKeepTheirReleaseOnEveryNode(t *testing.T) {
	t.Parallel()
	settings := shopWithReleases(t)
	a, b := harness.StartNode(t, settings), harness.StartNode(t, settings)
	users := map[string]int{}
	for i := range 60 {
		user := fmt.Sprintf("X-User-Id: user-%d", i)
		reply := a.Get("/shop", user)
		users[servedBy(t, reply)]++
		expect(t, "the release for "+user, servedBy(t, b.Get("/shop", user)), servedBy(t, reply))
		expect(t, "a cookie despite the sticky key", reply.Header.Get("Set-Cookie"), "")
	}
	expect(t, fmt.Sprint(users, " is near the weights"), users["stable"] >= 15 && users["gray"] >= 15 && users["dark"] == 0, true)

	for range 20 {
		first := a.Get("/shop")
		cookie, err := http.ParseSetCookie(first.Header.Get("Set-Cookie"))
		must(t, err)
		again := b.Get("/shop", "Cookie: "+cookie.Name+"="+cookie.Value)
		expect(t, "the release for a cookie", servedBy(t, again), servedBy(t, first))
		expect(t, "a second cookie", again.Header.Get("Set-Cookie"), "")
	}
}

func TestTagsReachOnlyWhatTheCallerMayUseAndCrossOtherUpstreams(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, shopWithReleases(t))
	var user string
	for i := 0; user == "" || servedBy(t, node.Get("/shop", user)) != "stable"; i++ {
		user = fmt.Sprintf("X-User-Id: user-%d", i)
	}
	const anyone, previewer = "127.0.0.3", "127.0.0.2"
	for _, c := range []struct{ target, caller, tag, served, forwarded string }{
		{"/shop", anyone, "gray", "gray", "gray"},
		{"/shop", anyone, "unknown", "stable", ""},
		{"/shop", anyone, "dark", "stable", ""},
		{"/shop", previewer, "dark", "dark", "dark"},
		{"/stock", anyone, "gray", "stable", "gray"},
		{"/stock", anyone, "dark", "stable", ""},
		{"/stock", previewer, "dark", "stable", "dark"},
	} {
		reply := node.Get(c.target, user, "X-Forwarded-For: "+c.caller, "X-Release-Tag: "+c.tag)
		expect(t, fmt.Sprint("the release for ", c), servedBy(t, reply), c.served)
		expect(t, fmt.Sprint("the tag forwarded for ", c), reply.Echo(t).Header.Get("X-Release-Tag"), c.forwarded)
	}
}

func TestALaneTravelsInBaggageAndOtherMembersAreLeftAlone(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, shopWithReleases(t))
	for _, c := range []struct{ target, sent, served, forwarded string }{
		{"/shop", "a=1, release-tag=gray;p, b=%20", "gray", "release-tag=gray,a=1,b=%20"},
		{"/stock", "release-tag=gray", "stable", "release-tag=gray"},
		{"/stock", "a=1,release-tag=dark", "stable", "a=1"},
		{"/stock", "a=1 , not baggage", "stable", "a=1 , not baggage"},
	} {
		reply := node.Get(c.target, "Baggage: "+c.sent)
		expect(t, fmt.Sprint("the release for ", c), servedBy(t, reply), c.served)
		expect(t, fmt.Sprint("the baggage for ", c), reply.Echo(t).Header.Get("Baggage"), c.forwarded)
	}
}

func TestAStoppedCanaryCostsOnlyThoseWhoAskForIt(t *testing.T) {
	t.Parallel()
	stable, dead := harness.StartUpstream(t, "stable"), deadEndpoint(t)
	weighted := func(weights string) string {
		return fmt.Sprintf(`preview: [anyone]
upstreams:
  shop: { releases: { stable: { endpoints: [%s] }, gray: { endpoints: [%s] } }, canary: { baseline: stable, weights: %s, sticky: "header:X-User-Id" } }
routes:
  shop: { match: { prefix: / }, upstream: shop }
`, stable.URL, dead, weights)
	}
	node := harness.StartNode(t, weighted("{ stable: 100, gray: 0 }"))
	retreats := func() (count int) {
		for user := range 60 {
			reply := node.Send(http.MethodPost, "/", "an order", fmt.Sprint("X-User-Id: ", user))
			expect(t, "what the baseline got", servedBy(t, reply)+" "+reply.Echo(t).Body+reply.Echo(t).Header.Get("X-Release-Tag"), "stable an order")
			if reply.Header.Get("X-Tidegate-Fallback") == "upstream_unreachable" {
				count++
				expectFields(t, "the record", node.Logged(t, reply.RequestID()), map[string]any{"release": "gray", "status": 200.0})
			}
		}
		expect(t, "a request that names it", node.Get("/", "X-Release-Tag: gray").Status, http.StatusBadGateway)
		return count
	}
	expect(t, "requests tried at weight 0", retreats(), 0)
	node.Reload(weighted("{ stable: 50, gray: 50 }"))
	expect(t, "requests tried at weight 50", retreats() > 15, true)
	node.Reload(weighted("{ stable: 0, gray: 100 }"))
	expect(t, "a baseline that is out of service", node.Get("/").Status, http.StatusBadGateway)
}
