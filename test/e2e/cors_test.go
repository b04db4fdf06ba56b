package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const fromPage = "Origin: https://page.test"

func allowedOrigins(reply harness.Reply) string {
	return strings.Join(reply.Header["Access-Control-Allow-Origin"], ",")
}

func TestAPreflightIsAnsweredByTheRouteOfTheRequestItAsksAbout(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`x-page: &page { origins: https://page.test }
limits: { once: { rate: 1/h } }
routes:
  read: { match: { prefix: /a, methods: GET }, upstream: app, cors: { origins: "*" } }
  write:
    { match: { prefix: /a, methods: PUT }, upstream: app, auth: api_key, limits: once,
      cors: { origins: https://page.test, headers: [X-Api-Key], credentials: true, max_age: 1h } }
  tenant-a: { match: { prefix: /t, headers: { X-Tenant: a } }, upstream: app, auth: api_key, cors: { origins: https://other.test } }
  tenant-b: { match: { prefix: /t, headers: { X-Tenant: b } }, upstream: app, auth: api_key, cors: *page }
  by-accept: { match: { prefix: /v, headers: { Accept: text/csv } }, upstream: app, auth: api_key, cors: *page }
  its-own: { match: { prefix: /own }, upstream: app }
`)
	ask := func(path, origin, method, headers string) harness.Reply {
		return node.Send(http.MethodOptions, path, "", origin, "Access-Control-Request-Method: "+method, "Access-Control-Request-Headers: "+headers)
	}
	for range 2 {
		reply := ask("/a", fromPage, "PUT", "x-api-key")
		expect(t, "status", reply.Status, 204)
		expectFields(t, "preflight", reply.Header, map[string]any{
			"Access-Control-Allow-Origin": "[https://page.test]", "Access-Control-Allow-Methods": "[PUT]", "Access-Control-Allow-Headers": "[x-api-key]",
			"Access-Control-Allow-Credentials": "[true]", "Access-Control-Max-Age": "[3600]",
			"Vary": "[Origin, Access-Control-Request-Method, Access-Control-Request-Headers]",
		})
	}
	expect(t, "the request, whose limit no preflight has spent", node.Send(http.MethodPut, "/a", "", fromPage, asAcme).Status, 200)
	expect(t, "for GET", allowedOrigins(ask("/a", fromPage, "GET", "")), "*")
	expect(t, "one tenant's", allowedOrigins(ask("/t", "Origin: https://other.test", "GET", "x-tenant")), "https://other.test")
	expect(t, "the other's", allowedOrigins(ask("/t", fromPage, "GET", "x-api-key,x-tenant")), "https://page.test")
	expect(t, "by a header that is never announced", allowedOrigins(ask("/v", fromPage, "GET", "x-api-key")), "https://page.test")
	expect(t, "without cors, who answers", ask("/own", fromPage, "PUT", "").Echo(t).Upstream, "app")

	for _, c := range [][5]string{
		{"/a", "Origin: https://evil.test", "PUT", "", "write"}, {"/a", fromPage, "PUT", "x-other", "write"}, {"/a", fromPage, "DELETE", "", "write"},
		{"/t", "Origin: https://evil.test", "GET", "x-tenant", "tenant-a"},
	} {
		reply := ask(c[0], c[1], c[2], c[3])
		expectRefusal(t, reply, 403, "cors_refused", c[4])
		expect(t, "allowed origins", allowedOrigins(reply), "")
	}
	expectRefusal(t, node.Send(http.MethodOptions, "/a", "", fromPage), 405, "method_not_allowed", "write")
}

func TestAPageCanReadEveryReplyAndRefusal(t *testing.T) {
	t.Parallel()
	app := handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Vary", "Origin")
	})
	node := harness.StartNode(t, threeConsumers+app+`limits: { twice: { rate: 2/h } }
routes:
  purge: { match: { prefix: /, methods: PURGE }, upstream: app, auth: api_key }
  all:
    { match: { prefix: /, methods: GET }, upstream: app, auth: api_key, allow: { groups: ml }, limits: twice,
      cors: { origins: https://page.test, methods: GET } }
`)
	for _, c := range []struct {
		method, path, key string
		status            int
	}{
		{"GET", "/", asAcme, 200}, {"GET", "/drop", asAcme, 502}, {"GET", "/", asAcme, 429},
		{"GET", "/", "A: b", 401}, {"GET", "/", asSolo, 403}, {"POST", "/", asAcme, 405},
	} {
		reply := node.Send(c.method, c.path, "", fromPage, c.key)
		expect(t, "status", reply.Status, c.status)
		expectFields(t, http.StatusText(c.status), reply.Header, map[string]any{"Access-Control-Allow-Origin": "[https://page.test]", "Vary": "[Origin]"})
		expectContains(t, "exposed headers", reply.Header.Get("Access-Control-Expose-Headers"), "Retry-After", "X-Tidegate-Reason")
	}
	expect(t, "for another origin", allowedOrigins(node.Get("/", "Origin: https://evil.test")), "")
}
