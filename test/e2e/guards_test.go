package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestNoSpellingOfAHostOrHeaderGetsPastAGuard(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`routes:
  open: { match: { prefix: / }, upstream: app }
  host: { match: { host: [admin.test, "::1"] }, upstream: app, auth: api_key }
  tenant: { match: { prefix: /, headers: { X-Tenant: acme } }, upstream: app, auth: api_key }
`)
	for head, want := range map[string]int{
		"Host: ADMIN.test.:80": 401, "Host: admin.test:": 401, "Host: [0:0::1]:80": 401, "Host: other.test": 200,
		"Host: admin.test:80:80": 400, "Host: admin.test..": 400, "Host: admin.test,x": 400, "Host: admin.tes%74": 400,
		"Host: a\r\nX-Tenant: acme": 401, "Host: a\r\nX-Tenant: other": 200,
		"Host: a\r\nX_Tenant: acme": 400, "Host: a\r\nX-Tenant: other\r\nX-Tenant: acme": 400,
	} {
		wire := harness.Link{Address: node.Address}.Open(t)
		wire.Send("GET / HTTP/1.1\r\n" + head + "\r\n\r\n")
		expect(t, head, wire.Reply().Status, want)
	}
}

func TestARegexAndAPrefixNeverHideEachOthersGuard(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`routes:
  v1: { match: { prefix: /v1 }, upstream: app }
  admin: { match: { regex: '/v\d+/admin/.*' }, upstream: app, auth: api_key }
  images: { match: { regex: '.*\.png' }, upstream: app }
  private: { match: { prefix: /private }, upstream: app, auth: api_key }
  avatars: { match: { regex: '/private/avatars/\w+' }, upstream: app }
`)
	expectRefusal(t, node.Get("/v1/admin/x"), 401, "unauthenticated", "admin")
	expectRefusal(t, node.Get("/private/a.png"), 400, "ambiguous_path", "private")
	for _, path := range []string{"/v1/a", "/v1/a.png", "/private/avatars/7"} {
		expect(t, path, node.Get(path).Status, 200)
	}
}

func TestPathParametersDoNotMakeANewCounter(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, echoAsApp(t)+`limits: { each: { key: param:id, rate: 1/h }, path: { key: path, rate: 1/h } }
routes:
  account: { match: { path: "/accounts/{id}" }, upstream: app, limits: each }
  login: { match: { prefix: /login }, upstream: app, limits: path }
`)
	for _, paths := range [][]string{{"/accounts/7", "/accounts/7;a"}, {"/login", "/login/"}, {"/login/a", "/login/a;b"}} {
		expect(t, paths[0], node.Get(paths[0]).Status, 200)
		expect(t, paths[1], node.Get(paths[1]).Status, 429)
	}
}

func TestNoUncheckedTokenOrRespelledKeyReachesTheUpstream(t *testing.T) {
	t.Parallel()
	seen := handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("Authorization")+r.Header.Get("X_Api_Key"))
	})
	node := harness.StartNode(t, threeConsumers+seen+`jwt: { issuer: i, audience: a, algorithms: RS256, jwks_url: "http://`+harness.ReserveAddress(t)+`" }
routes:
  all: { match: { prefix: / }, upstream: app, auth: [api_key, jwt] }
`)
	reply := node.Get("/", asAcme, strings.Replace(asAcme, "X-Api-Key", "X_Api_Key", 1), "Authorization: Bearer e30.e30.")
	expect(t, "the status", reply.Status, 200)
	expect(t, "what the upstream saw", reply.Header.Get("Seen"), "")
}
