package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func startWithPolicy(t *testing.T, policy, more string) (*harness.Node, *harness.Upstream) {
	app := harness.StartUpstream(t, "app")
	return harness.StartNode(t, "consumers: { acme: { keys: [key-of-acme] } }\nlimits: { plan: { key: 'header:X-User', rate: 1/h, tiers: { gold: { rate: 10/h } } } }\n"+
		strings.Replace(allTo(app.URL), "upstream: app", "upstream: app, policy: { "+policy+" }"+more, 1)+"  open: { match: { prefix: /open }, upstream: app }\n"), app
}

const rego = `package gateway

allow if input.consumer == "acme"

decision := {"allow": true, "tier": "gold", "priority": "high", "cost": 4, "headers": {"x-user": input.consumer}} if {
	input.method == "GET"
	startswith(input.path, "/reports/")
	not input.headers["x-api-key"]
} else := {"allow": true, "headers": {"x-unlisted": "1"}} if {
	input.path == "/careless"
} else := {"allow": false}
`

func TestARealOPADecides(t *testing.T) {
	t.Parallel()
	file, address := filepath.Join(t.TempDir(), "gateway.rego"), harness.ReserveAddress(t)
	must(t, os.WriteFile(file, []byte(rego), 0o600))
	opa := harness.Spawn(t, exec.Command("opa", "run", "--server", "--skip-version-check", "--log-level=error", "--addr", address, file))
	probe := harness.Link{Address: address}.Client(t)
	harness.Eventually(t, "OPA is up", func() bool { _, err := probe.Try(http.MethodGet, "/health", ""); return err == nil })
	const key = "X-Api-Key: key-of-acme"

	node, app := startWithPolicy(t, "opa: 'http://"+address+"/v1/data/gateway/decision', add_headers: X-User, timeout: 20s", ", auth: api_key, limits: [plan]")
	reply := node.Get("/reports/1", key, "X-User: root", "X_user: root", "Connection: x-user")
	got := reply.Echo(t).Header
	expect(t, "who the upstream is told", fmt.Sprint(got["X-User"], got["X_user"]), "[acme] []")
	expectFields(t, "the record", node.Logged(t, reply.RequestID()), map[string]any{"tier": "gold", "priority": "high"})
	expect(t, "the requests at that tier and cost", node.Statuses(2, "/reports/2", key), "200 429")
	for path, want := range map[string]string{"/admin": "policy_denied", "/reports/../admin": "ambiguous_path", "/reports/..;/admin": "ambiguous_path", "/open/..;/admin": "ambiguous_path", "/careless": "policy_unavailable"} {
		expect(t, "the reason for "+path, harness.Link{Address: node.Address}.Open(t).Get(path, key).Header.Get("X-Tidegate-Reason"), want)
	}

	plain, _ := startWithPolicy(t, "opa: 'http://"+address+"/v1/data/gateway/allow', timeout: 20s", ", auth: api_key")
	undefined, _ := startWithPolicy(t, "opa: 'http://"+address+"/v1/data/gateway/alow', timeout: 20s", "")
	expect(t, "a rule that is true, and one that is undefined", plain.Statuses(1, "/", key)+" "+undefined.Statuses(1, "/"), "200 403")
	opa.Kill()
	expect(t, "the status without OPA", node.Get("/reports/1", key).Status, http.StatusServiceUnavailable)
	expect(t, "the requests that arrived", app.Requests.Load(), 2)
}

// startForwardAuth answers by the cookie, and counts its calls.
func startForwardAuth(t *testing.T) (url string, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		switch session, header := r.Header.Get("Cookie"), w.Header(); session {
		case "":
			header.Set("Set-Cookie", "nonce=1")
			http.Redirect(w, r, "https://login.test/?to="+r.Header.Get("X-Forwarded-Uri"), http.StatusSeeOther)
		case "expired":
			header.Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case "banned":
			w.WriteHeader(http.StatusForbidden)
		case "broken":
			w.WriteHeader(http.StatusNotFound)
		case "slow":
			<-r.Context().Done()
		case "greedy":
			header.Set("X-Tidegate-Cost", "-1")
		default:
			header.Set("X-User", session)
			header.Set("X-Private", "the service's own")
			header.Set("X-Saw", fmt.Sprint(r.Header["X-Forwarded-Method"], r.Header["X-Forwarded-For"], r.Header["X-Consumer"], r.Header["X-Other"]))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, calls
}

func TestForwardAuthDecidesAndFailsClosed(t *testing.T) {
	t.Parallel()
	url, _ := startForwardAuth(t)
	node, app := startWithPolicy(t, "forward_auth: '"+url+"', add_headers: [X-User, X-Saw], timeout: 1s", "")
	echo := node.Send(http.MethodPost, "/a", "the body", "Cookie: ann", "X-Forwarded-Method: GET", "X-Forwarded-For: 10.0.0.1", "X-Consumer: root", "X-Other: 1").Echo(t)
	expect(t, "what arrived", fmt.Sprint(echo.Body, echo.Header["X-User"], echo.Header["X-Private"], echo.Header["X-Saw"]), "the body[ann] [] [[POST] [127.0.0.1] [] [1]]")
	for session, want := range map[string]string{
		"": "302 policy_redirect https://login.test/?to=/a?b=c nonce=1", "expired": "401 unauthenticated Basic", "banned": "403 policy_denied",
		"broken": "503 policy_unavailable", "slow": "503 policy_unavailable", "greedy": "503 policy_unavailable",
	} {
		reply := harness.Link{Address: node.Address}.Open(t).Get("//a?b=c", "Cookie: "+session)
		got := fmt.Sprintln(reply.Status, reply.Header.Get("X-Tidegate-Reason"), reply.Header.Get("Location"), reply.Header.Get("Set-Cookie"), reply.Header.Get("WWW-Authenticate"))
		expect(t, "the reply to "+session, strings.Join(strings.Fields(got), " "), want)
	}
	expect(t, "the requests that arrived", app.Requests.Load(), 1)
}

func TestAPolicysCacheServesOnlyTheSameQuestion(t *testing.T) {
	t.Parallel()
	url, calls := startForwardAuth(t)
	node, _ := startWithPolicy(t, "forward_auth: '"+url+"', add_headers: X-User, send_headers: Cookie, cache: 1h, timeout: 20s", "")
	var users []string
	for i, request := range [][2]string{{"/a", "ann"}, {"/a", "ann"}, {"/a", "bob"}, {"/b", "ann"}, {"/a?c", "ann"}, {"/a", "bob"}} {
		users = append(users, node.Get(request[0], "Cookie: "+request[1], fmt.Sprint("X-Other: ", i)).Echo(t).Header.Get("X-User"))
	}
	expect(t, "the users and the calls", fmt.Sprint(users, calls.Load()), "[ann ann bob ann ann bob] 4")
	node.Statuses(2, "/a", "Cookie: banned")
	node.Statuses(2, "/a", "Cookie: broken")
	expect(t, "the calls with one refusal kept, and no failure", calls.Load(), 7)
}
