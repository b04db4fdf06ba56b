package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestARouteSetsAndRemovesHeadersBothWays(t *testing.T) {
	t.Parallel()
	app := handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "app/1.0")
		w.Header().Set("X-Frame-Options", "ALLOWALL")
		_ = r.Header.Write(w)
	})
	node := harness.StartNode(t, threeConsumers+app+`routes:
  all:
    match: { prefix: / }
    upstream: app
    auth: api_key
    request_headers: { set: { authorization: "Bearer ${APP_TOKEN}" }, remove: [Cookie, User-Agent] }
    reply_headers: { set: { X-Frame-Options: DENY }, remove: [server, Date] }
`, "APP_TOKEN=for-the-app")
	reply := node.Get("/", "Authorization: Bearer "+acmeSecret, "Cookie: a=b")
	expectContains(t, "what the upstream got", reply.Body, "Authorization: Bearer for-the-app\r\n")
	for _, gone := range []string{"Cookie", "User-Agent", acmeSecret} {
		expectLacks(t, "what the upstream got", reply.Body, gone)
	}
	for _, reply := range []harness.Reply{reply, node.Get("/")} {
		expect(t, "the edited headers", fmt.Sprint(reply.Header["X-Frame-Options"], reply.Header["Server"], reply.Header["Date"]), "[DENY] [] []")
	}
}

func TestARewriteChangesWhatTheUpstreamSeesAndIsUndoneInLocation(t *testing.T) {
	t.Parallel()
	app := handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", strings.ReplaceAll(r.Header.Get("X-Location"), "HOST", r.Host))
		fmt.Fprint(w, r.Host, r.RequestURI, " ", r.Header["X-Forwarded-Prefix"], " ", r.Header.Get("X-Forwarded-Host"))
	})
	node := harness.StartNode(t, app+`routes:
  strip: { match: { prefix: /s }, upstream: app, strip_prefix: true }
  prefix: { match: { prefix: /p }, upstream: app, rewrite: { prefix: /v2, host: app.internal } }
  param: { match: { path: "/p/users/{id}" }, upstream: app, rewrite: { path: "/people/{id}/card" } }
  regex: { match: { regex: '/p/(?P<year>\d{4})/(?P<slug>.+)' }, upstream: app, rewrite: { path: "/posts/{slug}/{year}" } }
  endpoint: { match: { prefix: /e }, upstream: app, rewrite: { host: endpoint } }
`)
	wire := harness.Link{Address: node.Address}.Open(t)
	for target, want := range map[string]string{
		"/s": "gateway.test/ [/s]", "/s/a%2fb?q=%20": "gateway.test/a%2fb?q=%20 [/s]", "/p/a/": "app.internal/v2/a/ [/p]",
		"/p/users/a%2Fb?q": "gateway.test/people/a%2Fb/card?q []", "/p/2024/a%20b": "gateway.test/posts/a%20b/2024 []", "/p/24/a": "app.internal/v2/24/a [/p]",
	} {
		expect(t, target, wire.Get(target, "X-Forwarded-Prefix: /forged").Body, want+" gateway.test")
	}
	expectContains(t, "the endpoint's own host", wire.Get("/e").Body, "127.0.0.1:")
	for _, c := range [][3]string{
		{"/s", "/login?a=b", "/s/login?a=b"}, {"/s", "/s/login", "/s/login"}, {"/s", "login", "login"},
		{"/s", "http://HOST/login", "http://gateway.test/s/login"}, {"/s", "https://other.test/login", "https://other.test/login"},
		{"/p", "http://HOST/v2/login", "http://gateway.test/p/login"}, {"/e", "http://HOST/e/login", "http://gateway.test/e/login"},
	} {
		expect(t, c[1]+" from "+c[0], wire.Get(c[0], "X-Location: "+c[1]).Header.Get("Location"), c[2])
	}
}

func TestARouteCanRedirectOrReplyByItself(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+`limits: { twice: { rate: 2/h } }
routes:
  moved: { match: { prefix: /old }, redirect: "{rest}" }
  away: { match: { path: "/u/{id}" }, redirect: { to: "https://www.{host}/users/{id}", status: 301 } }
  fixed: { match: { path: /version }, reply: { body: '{"v": 1}' }, reply_headers: { set: { X-A: b } } }
  empty: { match: { path: /empty }, reply: { status: 204 } }
  gone: { match: { path: /gone }, reply: { status: 404 } }
  counted: { match: { path: /counted }, reply: {}, auth: api_key, limits: twice }
`)
	wire := harness.Link{Address: node.Address}.Open(t)
	for target, want := range map[string]string{
		"/old/a%2Fb?q=1&r": "307 /a%2Fb?q=1&r", "/old//evil.test": "307 /evil.test", `/old/\evil.test`: "307 /evil.test",
		"/u/7?q": "301 https://www.gateway.test/users/7?q",
	} {
		reply := wire.Get(target)
		expect(t, target, fmt.Sprint(reply.Status, " ", reply.Header.Get("Location")), want)
	}
	for _, http2 := range []bool{false, true} {
		client := harness.Link{Address: node.Address, HTTP2: http2}.Client(t)
		for request, want := range map[string]string{
			"GET /version": `200 [8] [application/json] [b] {"v": 1}`, "HEAD /version": "200 [8] [application/json] [b] ",
			"GET /empty": "204 [] [] [] ", "GET /gone": "404 [0] [] [] ",
		} {
			method, path, _ := strings.Cut(request, " ")
			reply, err := client.Try(method, path, "")
			must(t, err)
			expect(t, request, fmt.Sprintf("%d %v %v %v %s", reply.Status, reply.Header["Content-Length"], reply.Header["Content-Type"], reply.Header["X-A"], reply.Body), want)
			expectFields(t, "log", node.Logged(t, reply.RequestID()), map[string]any{"status": reply.Status, "ended_by": "gateway", "bytes_out": len(reply.Body)})
		}
	}
	expect(t, "without a key, then with", node.Statuses(1, "/counted")+" "+node.Statuses(3, "/counted", asAcme), "401 200 200 429")
}

func TestABodyOverMaxBodyIsRefusedWhetherOrNotItsLengthIsDeclared(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, echoAsApp(t)+"routes: { all: { match: { prefix: / }, upstream: app, max_body: 1KiB } }\n")
	most := strings.Repeat("a", 1024)
	expect(t, "the largest body", node.Send(http.MethodPost, "/", most).Echo(t).Body, most)
	for _, rest := range []string{"Content-Length: 1025\r\nExpect: 100-continue\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n401\r\na" + most + "\r\n0\r\n\r\n"} {
		expectRefusal(t, harness.Link{Address: node.Address}.Open(t).Send("POST / HTTP/1.1\r\nHost: a\r\n"+rest).Reply(), 413, "body_too_large", "all")
	}
}
