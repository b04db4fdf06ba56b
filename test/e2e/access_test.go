package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// adminWith returns the node settings, with more keys in `admin`.
func adminWith(keys string) string {
	return "listen: 127.0.0.1:0\nadmin:\n  listen: 127.0.0.1:0\n  " + keys + "\n"
}

func withToken(token string) string { return "Authorization: Bearer " + token }

// namedTokens has the usual token, and three whose values are NAME-s3cret. The viewer's is given as its hash.
var namedTokens = adminWith(fmt.Sprintf(`token: %s
  tokens:
    deploy: { role: admin, token: deploy-s3cret }
    on-call: { role: viewer, token: "sha256:%x" }
    backend: { role: reporter, token: backend-s3cret }`, harness.AdminToken, sha256.Sum256([]byte("on-call-s3cret"))))

// describedCalls returns the method and a target of each call in the OpenAPI document.
func describedCalls(t *testing.T, node *harness.Node) (calls [][2]string) {
	t.Helper()
	var document struct{ Paths map[string]map[string]any }
	node.Call("GET", "/openapi.json", "").Decode(t, &document)
	parameter := regexp.MustCompile(`\{\w+\}`)
	for path, methods := range document.Paths {
		for method := range methods {
			calls = append(calls, [2]string{strings.ToUpper(method), parameter.ReplaceAllString(path, "1")})
		}
	}
	expect(t, "the document has the calls", len(calls) > 25, true)
	return append(calls, [2]string{"GET", "/openapi.json"}, [2]string{"GET", "/openapi.yaml"}, [2]string{"GET", "/openapi-3.0.json"})
}

func TestEveryCallNeedsATokenWithItsRole(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, namedTokens+pingRoute("one"))
	for _, call := range describedCalls(t, node) {
		method, target := call[0], call[1]
		reason := func(headers ...string) string {
			// The unknown parameter ends a call that is let in, also a stream.
			return node.Call(method, target+"?unknown=1", "{}", headers...).Header.Get("X-Tidegate-Reason")
		}
		what := method + " " + target
		expect(t, what+" without a token", reason("Authorization: "), "unauthenticated")
		reports := target == "/conversions" || target == "/limits/1/check" || strings.HasPrefix(target, "/limits/1/reservations")
		expect(t, what+" is forbidden to a reporter", reason(withToken("backend-s3cret")) == "forbidden", !reports)
		expect(t, what+" is forbidden to a viewer", reason(withToken("on-call-s3cret")) == "forbidden", reports || method != "GET" && method != "HEAD" && target != "/explain")
		expect(t, what+" is forbidden to an admin", reason(withToken("deploy-s3cret")) == "forbidden", false)
		expect(t, what+" from another site", reason("Sec-Fetch-Site: cross-site"), "cross_site")
		expect(t, what+" on the public listener", node.Send(method, "/api/v1"+target, "", adminBearer).Header.Get("X-Tidegate-Reason"), "no_route")
	}
	expectContains(t, "a viewer's session", node.Call("GET", "/session", "", withToken("on-call-s3cret")).Body, `"name":"on-call"`, `"role":"viewer"`)
	hash := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("on-call-s3cret")))
	expect(t, "a hash in place of its token", node.Call("GET", "/session", "", withToken(hash)).Status, 401)
	expect(t, "a mask in place of its token", node.Call("GET", "/session", "", withToken("<masked admin.token>")).Status, 401)
	expect(t, "a token was generated", fileExists(filepath.Join(node.DataDir(), "admin-token")), false)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestPagesOfOtherSitesAndReboundNamesAreRefused(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, adminWith("token: "+harness.AdminToken+"\n  hosts: [admin.example.com]")+pingRoute("one"))
	for header, reason := range map[string]string{
		"Origin: https://page.example": "cross_site", "Origin: null": "cross_site", "Origin: http://127.0.0.1:1": "cross_site",
		"Sec-Fetch-Site: same-site": "cross_site", "Sec-Fetch-Site: same-origin": "", "Origin: http://" + node.AdminAddress: "",
		"Host: page.example": "unknown_host", "Host: 127.0.0.1.page.example": "unknown_host", "Host: localhost.page.example:9901": "unknown_host",
		"Host: localhost:9901": "", "Host: [::1]:9901": "", "Host: edge.internal": "", "Host: Admin.Example.com:443": "",
	} {
		expect(t, "a read with "+header, node.Call("GET", "/config", "", header).Header.Get("X-Tidegate-Reason"), reason)
		expect(t, "a write with "+header, node.Call("PUT", "/config/routes/ping", pingEntry("one"), "If-Match: *", header).Header.Get("X-Tidegate-Reason"), reason)
	}
	expectRefusal(t, node.Admin("/metrics", "Host: page.example"), 403, "unknown_host", "admin.hosts")
	expect(t, "a probe by any name", node.Admin("/readyz", "Host: page.example").Status, 200)
	preflight := node.Call("OPTIONS", "/config", "", "Origin: https://page.example", "Access-Control-Request-Method: PUT")
	expect(t, "a preflight", [2]any{preflight.Status, preflight.Header.Get("Access-Control-Allow-Origin")}, [2]any{403, ""})
}

func TestCommandsFindTheGeneratedTokenEvenWhileTheFileIsBroken(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, adminWith("")+"data_dir: state\n"+pingRoute("one"))
	good := node.OnDisk()
	expectContains(t, "status", node.MustRun("status"), "ready")
	for _, mistake := range []string{"limitz: {}\n", "limits: { slow: [\n", "\tlimits: 'open\n"} {
		breakSettings(t, node, good+mistake)
		expectContains(t, "status", node.MustRun("status"), "ready", "tidegate.yaml:")
	}
	good = adminWith("token: typed-in-the-file") + "data_dir: state\n" + pingRoute("one")
	node.Replace([]byte(good))
	node.AwaitApplied(2)
	breakSettings(t, node, good+"limits: { slow: [\n")
	expectContains(t, "status by the file's own token", node.MustRun("status"), "ready")
}

func TestTheAdminListenerCanUseTLS(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	node := harness.StartNode(t, adminWith("token: "+harness.AdminToken+"\n  "+tlsOf(ca.Issue("admin.test", "127.0.0.1")))+pingRoute("one"))
	expect(t, "over TLS", linkOverTLS(node.AdminAddress, ca, "admin.test").Client(t).Get("/api/v1/status", adminBearer).Status, 200)
	expectRefusal(t, node.Call("GET", "/status", ""), 400, "tls_required", "admin.tls")
	expectRefusal(t, node.Admin("/metrics"), 400, "tls_required", "admin.tls")
	expect(t, "a probe in cleartext", node.Admin("/readyz").Status, http.StatusOK)

	expectContains(t, "status on the node's machine", node.MustRun("status"), "ready")
	elsewhere := []string{"TIDEGATE_ADMIN=https://" + node.AdminAddress, "TIDEGATE_ADMIN_TOKEN=" + harness.AdminToken}
	code, stdout, _ := runToExit(t, elsewhere, "status", "--ca", ca.File)
	expect(t, "status with the authority", [2]any{code, strings.Contains(stdout, "ready")}, [2]any{0, true})
	code, _, stderr := runToExit(t, elsewhere, "status")
	expect(t, "the exit status without it", code, 1)
	expectContains(t, "the error", stderr, "certificate", "--ca")
}

func TestNoReplyRevisionOrNATSEventShowsASecret(t *testing.T) {
	t.Parallel()
	server := harness.StartNATS(t)
	events := server.Subscribe("tidegate.>")
	node := harness.StartNode(t, namedTokens+natsAt(server)+`redis: { url: "redis://:redis-s3cret@`+harness.ReserveAddress(t)+`" }
# token: former-s3cret
consumers: { acme: { keys: [acme-s3cret, "${OTHER_KEY}"] } }
`+echoAsApp(t)+`routes:
  all:
    match: { prefix: /, headers: { X-Origin-Verify: origin-s3cret } }
    upstream: app
    auth: api_key
    request_headers: { set: { Authorization: Bearer upstream-s3cret } }
`, "OTHER_KEY=variable-s3cret")
	var shown strings.Builder
	show := func(method, target, body string) {
		reply := node.Call(method, target, body, "If-Match: *")
		fmt.Fprintln(&shown, method, target, reply.Header, reply.Body)
	}
	expect(t, "a request", node.Get("/?key=query-s3cret", asAcme, "X-Origin-Verify: origin-s3cret", "X-Request-Id: 1").Status, 200)
	node.AwaitIdle()
	node.Write("PUT", "/config/consumers/new", "{ keys: [new-s3cret] }")
	node.Reload(strings.Replace(node.OnDisk(), "upstream-s3cret", "rotated-s3cret", 1))
	show("PUT", "/config?dry_run=true", strings.Replace(node.OnDisk(), "rotated-s3cret", "third-s3cret", 1))
	show("POST", "/config/rollback", `{"revision": 1}`)
	show("POST", "/explain", `{"url": "/?key=query-s3cret", "headers": ["X-Api-Key: acme-s3cret", "X-Origin-Verify: wrong-s3cret"]}`)
	show("POST", "/explain", `{"url": "/", "headers": "X-Api-Key: acme-s3cret"}`)
	good := node.OnDisk()
	for _, slip := range [][2]string{
		{"token: deploy-s3cret", "tokn: deploy-s3cret"}, {"token: deploy-s3cret", "token: [deploy-s3cret]"}, {"token: deploy-s3cret", `token: "deploy-s3cret`},
		{"{ role: admin, token: deploy-s3cret }", "deploy-s3cret"}, {"{ keys: [acme-s3cret,", "{ keys: [sha256:acme-s3cret,"}, {"redis://:", "redis:/:"},
		{"token: deploy-s3cret", "token:deploy-s3cret"}, {"token: deploy-s3cret", "token: *deploy-s3cret"},
	} {
		broken := strings.Replace(good, slip[0], slip[1], 1)
		show("PUT", "/config", broken)
		breakSettings(t, node, broken)
		show("GET", "/status", "")
	}
	for _, call := range describedCalls(t, node) {
		if call[0] == "GET" && !strings.HasPrefix(call[1], "/live/") {
			show("GET", call[1], "")
		}
	}
	for _, target := range []string{"/fields/routes/all", "/fields/consumers/acme", "/config/routes/all", "/config/consumers/acme", "/config/revisions/2", "/config/revisions/3", "/config/revisions/4"} {
		show("GET", target, "")
	}
	node.Stop()
	revisions, err := filepath.Glob(filepath.Join(node.DataDir(), "revisions", "*"))
	must(t, err)
	expect(t, "revision files", len(revisions), 4)
	for _, path := range revisions {
		file, err := os.Open(path)
		must(t, err)
		_, err = gunzip(t, file).WriteTo(&shown)
		must(t, err)
		must(t, file.Close())
	}
	events.Await(1, "config.rejected")
	events.Await(1, "node.stopping")
	for _, event := range events.Events("") {
		fmt.Fprintf(&shown, "%s %s\n", event.Subject, event.Raw)
	}
	for line := range strings.Lines(shown.String() + node.Stdout.String() + node.Stderr.String()) {
		expectLacks(t, "a line", line, "s3cret")
		expectLacks(t, "a line", line, harness.AdminToken)
	}
}
