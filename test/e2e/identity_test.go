package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	acmeSecret, qaSecret, soloSecret = "acme-s3cret", "qa-s3cret", "solo-s3cret"

	asAcme, asQA, asSolo = "X-Api-Key: " + acmeSecret, "X-Api-Key: " + qaSecret, "X-Api-Key: " + soloSecret
)

var threeConsumers = fmt.Sprintf(`consumers:
  acme: { keys: [%s], group: ml, tier: gold }
  qa: { keys: ["sha256:%x"], group: ml, certificates: ["spiffe://mesh/qa"] }
  solo: { keys: [%s] }
`, acmeSecret, sha256.Sum256([]byte(qaSecret)), soloSecret)

// echoAsApp returns the `upstreams` section of one upstream, app, that echoes.
func echoAsApp(t *testing.T) string {
	return fmt.Sprintf("upstreams: { app: { endpoints: [%s] } }\n", harness.StartUpstream(t, "app").URL)
}

// handlerAsApp is echoAsApp for an upstream with its own handler.
func handlerAsApp(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf("upstreams: { app: { endpoints: [%s] } }\n", server.URL)
}

func consumerSeen(t *testing.T, reply harness.Reply) string {
	t.Helper()
	return strings.Join(reply.Echo(t).Header["X-Consumer"], ",")
}

func TestAKeyIdentifiesItsConsumerAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`routes:
  open: { match: { prefix: / }, upstream: app }
  keyed: { match: { prefix: /keyed }, upstream: app, auth: api_key }
  named: { match: { prefix: /named }, upstream: app, auth: api_key, key_header: x-token }
`)
	for _, c := range [][3]string{
		{"/keyed", asAcme, "acme"}, {"/keyed", asQA, "qa"}, {"/keyed", "Authorization: bEaReR " + qaSecret, "qa"},
		{"/named", "X-Token: " + acmeSecret, "acme"}, {"/named", asAcme, "acme"},
		{"/", asAcme, ""}, {"/", "Authorization: Bearer " + qaSecret, ""}, {"/", "X-Token: " + acmeSecret, ""},
	} {
		reply := node.Get(c[0], c[1])
		expect(t, c[0]+" with "+c[1], consumerSeen(t, reply), c[2])
		expectLacks(t, "what the upstream got", reply.Body, "s3cret")
	}
	both := node.Get("/keyed", asAcme, "Authorization: Bearer the-upstreams-own")
	expect(t, "a credential that is not ours", both.Echo(t).Header.Get("Authorization"), "Bearer the-upstreams-own")
	expectFields(t, "log", node.Logged(t, both.RequestID()), map[string]any{"consumer": "acme", "groups": "[ml]", "tier": "gold", "auth": "api_key"})

	for _, header := range []string{"X-Consumer: acme", "X-Api-Key: wrong-s3cret", "X-Token: " + acmeSecret} {
		reply := node.Get("/keyed?key="+acmeSecret, header)
		expectRefusal(t, reply, 401, "unauthenticated", "keyed")
		expectContains(t, "WWW-Authenticate", reply.Header.Get("WWW-Authenticate"), "Bearer")
	}
	shown := node.Admin("/metrics").Body + node.Admin("/api/v1/status", adminBearer).Body
	node.Stop()
	expectLacks(t, "all that the node shows", shown+node.Stdout.String()+node.Stderr.String(), "s3cret")
}

func TestACallerCannotSayWhoTheyAreByHeaderOrTrailer(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = r.Header.Write(w)
		_ = r.Trailer.Write(w)
	})+`routes:
  open: { match: { prefix: / }, upstream: app, request_headers: { set: { X-Role: guest } } }
  keyed: { match: { prefix: /keyed }, upstream: app, auth: api_key, request_headers: { remove: X-Role } }
`)
	names := strings.Fields("X-Consumer x_consumer X.Consumer X-Consumer-Tier X_Consumer-Group X-Tidegate-Priority x_tidegate_tier X_Forwarded_For X-Role X_Role")
	forged := strings.Join(names, ": forged\r\n") + ": forged\r\n"
	for path, consumers := range map[string]int{"/": 0, "/keyed": 1} {
		reply := harness.Link{Address: node.Address}.Open(t).Send("POST " + path + " HTTP/1.1\r\nHost: a\r\n" + asSolo + "\r\n" + forged +
			"Connection: X-Consumer\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sum, X-Api-Key, " + strings.Join(names[:5], ", ") + "\r\n\r\n" +
			"1\r\na\r\n0\r\n" + forged + asAcme + "\r\nX-Sum: 1\r\n\r\n").Reply()
		expectContains(t, "what the upstream got", reply.Body, "X-Sum: 1")
		expectLacks(t, "what the upstream got", reply.Body, "forged")
		expectLacks(t, "what the upstream got", reply.Body, "s3cret")
		expect(t, "X-Consumer lines", strings.Count(reply.Body, "X-Consumer: solo"), consumers)
		expect(t, "the logged tier", node.Logged(t, reply.RequestID())["tier"], nil)
	}
}

func TestAllowGoesByConsumerGroupAndNetwork(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`trusted_proxies: [127.0.0.1]
routes:
  consumer: { match: { prefix: /consumer }, upstream: app, auth: api_key, allow: { consumers: [acme] } }
  group: { match: { prefix: /group }, upstream: app, auth: api_key, allow: { groups: [ml] } }
  network: { match: { prefix: /network }, upstream: app, allow: { networks: [192.0.2.0/24] } }
  all: { match: { prefix: /all }, upstream: app, auth: api_key, allow: { consumers: solo, groups: ml, networks: 192.0.2.0/24 } }
`)
	const inside, outside = "X-Forwarded-For: 192.0.2.7", "X-Forwarded-For: 192.0.2.7, 198.51.100.1"
	for _, c := range [][4]string{
		{"/consumer", asAcme, outside, "200"}, {"/consumer", asQA, outside, "403"}, {"/consumer", "A: b", outside, "401"},
		{"/group", asQA, outside, "200"}, {"/group", asSolo, outside, "403"},
		{"/network", "A: b", inside, "200"}, {"/network", asAcme, outside, "403"},
		{"/all", asSolo, inside, "200"}, {"/all", asQA, inside, "200"}, {"/all", asQA, outside, "403"},
		{"/all", "X-Api-Key: guess", inside, "401"}, {"/all", "X-Api-Key: guess", outside, "403"},
	} {
		expect(t, fmt.Sprint(c), node.Statuses(1, c[0], c[1], c[2]), c[3])
	}
	expectRefusal(t, node.Get("/group", asSolo), 403, "forbidden", "group")
}

func TestFailedAuthenticationIsLimitedByAddressAndAValidKeyStillPasses(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`trusted_proxies: [127.0.0.1]
auth_failures: { rate: 1/h, burst: 2 }
limits: { shared: { rate: 4/h } }
routes:
  keyed: { match: { prefix: / }, upstream: app, auth: api_key, limits: shared }
`)
	expect(t, "a valid key", node.Statuses(3, "/", asAcme), "200 200 200")
	expect(t, "guesses", node.Statuses(3, "/", "X-Api-Key: guess"), "401 401 429")
	expectRefusal(t, node.Get("/"), 429, "rate_limited", "auth/failures")
	expect(t, "a guess from elsewhere", node.Statuses(1, "/", "X-Forwarded-For: 192.0.2.1"), "401")
	expect(t, "the valid key, whose quota no guess has spent", node.Statuses(2, "/", asAcme), "200 429")
}

func TestLimitsAndReleasesFollowTheConsumer(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+fmt.Sprintf(`preview: [qa]
limits:
  each: { key: consumer, rate: 1/h }
  team: { key: group, rate: 2/h, on_missing_key: deny }
upstreams:
  app:
    releases: { a: { endpoints: [%s] }, b: { endpoints: [%[1]s] }, dark: { endpoints: [%[1]s] } }
    canary: { baseline: a, weights: { a: 1, b: 1, dark: 0 } }
routes:
  each: { match: { prefix: /each }, upstream: app, auth: api_key, limits: each }
  team: { match: { prefix: /team }, upstream: app, auth: api_key, limits: team }
  split: { match: { prefix: /split }, upstream: app, auth: api_key }
`, harness.StartUpstream(t, "app").URL))
	expect(t, "by consumer", node.Statuses(2, "/each", asAcme)+" "+node.Statuses(2, "/each", asQA), "200 429 200 429")
	expect(t, "by group", node.Statuses(1, "/team", asAcme)+" "+node.Statuses(2, "/team", asQA)+" "+node.Statuses(1, "/team", asSolo), "200 200 429 400")

	own := node.Get("/split", asAcme).Header.Get("X-Release-Tag")
	for i := range 20 {
		reply := node.Get("/split", asAcme, "X-Release-Tag: dark", "X-Consumer: qa", fmt.Sprint("Cookie: tidegate_id=", i))
		expect(t, "acme's release and cookie", reply.Header.Get("X-Release-Tag")+reply.Header.Get("Set-Cookie"), own)
	}
	expect(t, "the previewer's release", node.Get("/split", asQA, "X-Release-Tag: dark").Header.Get("X-Release-Tag"), "dark")
}

func TestMissingARouteWithAuthNeverReachesAShorterPath(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`routes:
  open: { match: { prefix: / }, upstream: app }
  prefix: { match: { prefix: /orders, methods: [GET, POST] }, upstream: app, auth: api_key }
  exact: { match: { path: "/users/{id}", methods: [PUT] }, upstream: app, auth: api_key }
  regex: { match: { regex: '/items/\d+', methods: [PUT] }, upstream: app, auth: api_key }
  host: { match: { host: "*.test", prefix: /admin, methods: [PUT] }, upstream: app, auth: api_key }
  header: { match: { prefix: /tenant, headers: { X-Tenant: a } }, upstream: app, auth: api_key }
  read: { match: { prefix: /wiki }, upstream: app }
  erase: { match: { prefix: /wiki, methods: [DELETE] }, upstream: app, auth: api_key }
`)
	for _, c := range [][3]string{{"/orders/1", "prefix", "GET, HEAD, POST"}, {"/users/7", "exact", "PUT"}, {"/items/7", "regex", "PUT"}, {"/admin", "host", "PUT"}} {
		reply := node.Send(http.MethodDelete, c[0], "", "Host: api.test")
		expectRefusal(t, reply, 405, "method_not_allowed", c[1])
		expect(t, "Allow", reply.Header.Get("Allow"), c[2])
	}
	expectRefusal(t, node.Get("/tenant/x", "X-Tenant: b"), 404, "no_route", "header")
	expect(t, "an open route on the same path", node.Statuses(1, "/wiki"), "200")
	expectRefusal(t, node.Send(strings.ToLower(http.MethodDelete), "/wiki", ""), 401, "unauthenticated", "erase")
}

func TestAClientCertificateIdentifiesItsConsumer(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	server := ca.Issue("gateway.test")
	node := harness.StartNode(t, fmt.Sprintf("listen: { address: 127.0.0.1:0, tls: { cert: %s, key: %s, client_ca: %s } }\nadmin: { listen: 127.0.0.1:0 }\n",
		server.CertFile, server.KeyFile, ca.File)+threeConsumers+echoAsApp(t)+`routes:
  open: { match: { prefix: /open }, upstream: app }
  mtls: { match: { prefix: /mtls }, upstream: app, auth: mtls }
  team: { match: { prefix: /team }, upstream: app, auth: [mtls, api_key], allow: { groups: ml } }
`)
	for _, http2 := range []bool{false, true} {
		holding := func(certificate tls.Certificate) *harness.Client {
			return harness.Link{Address: node.Address, HTTP2: http2, TLS: &tls.Config{
				RootCAs: ca.Pool(), ServerName: "gateway.test",
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
			}}.Client(t)
		}
		expect(t, "by common name", consumerSeen(t, holding(ca.Issue("acme").TLS).Get("/team")), "acme")
		expect(t, "by a listed SAN", consumerSeen(t, holding(ca.Issue("pod-7", "spiffe://mesh/qa").TLS).Get("/team")), "qa")
		unlisted, nobody := holding(ca.Issue("pod-8").TLS), holding(tls.Certificate{})
		expect(t, "an unlisted name", consumerSeen(t, unlisted.Get("/mtls")), "pod-8")
		expectRefusal(t, unlisted.Get("/team"), 403, "forbidden", "team")
		expectRefusal(t, nobody.Get("/mtls", asAcme), 401, "unauthenticated", "mtls")
		expect(t, "a key instead", consumerSeen(t, nobody.Get("/team", asAcme)), "acme")
		expect(t, "an open route", consumerSeen(t, nobody.Get("/open")), "")
		if reply, err := holding(harness.NewCA(t).Issue("acme").TLS).Try(http.MethodGet, "/mtls", ""); err == nil {
			t.Errorf("another authority's certificate got %d", reply.Status)
		}
	}
}
