package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestTheConsoleNeedsNoTokenAndHasAStrictPolicy(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	nonces := map[string]bool{}
	for _, target := range []string{"/", "/routes", "/limits/per-ip?key=x", "/config/history"} {
		page := node.Admin(target)
		policy := page.Header.Get("Content-Security-Policy")
		expect(t, target, [2]any{page.Status, page.Header.Get("Cache-Control")}, [2]any{http.StatusOK, "no-store"})
		expectContains(t, "the policy", policy, "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for 'script'")
		expect(t, "the policy allows something unsafe", strings.Contains(policy, "unsafe"), false)
		nonce := regexp.MustCompile(`'nonce-(\w+)'`).FindStringSubmatch(policy)[1]
		expectContains(t, "the page", page.Body, `nonce="`+nonce+`"`)
		nonces[nonce] = true
	}
	expect(t, "different nonces", len(nonces), 4)

	script := regexp.MustCompile(`/assets/[^"]+\.js`).FindString(node.Admin("/").Body)
	plain, packed := node.Admin(script, "Accept-Encoding: identity"), node.Admin(script, "Accept-Encoding: gzip")
	expectContains(t, "the script's headers", plain.Header.Get("Content-Type")+plain.Header.Get("Cache-Control"), "text/javascript", "immutable")
	expect(t, "it is compressed on request", [2]any{packed.Header.Get("Content-Encoding"), 2*len(packed.Body) < len(plain.Body)}, [2]any{"gzip", true})
	for _, target := range []string{"/health", "/assets/", "/assets/missing.js", "/routesx"} {
		expectRefusal(t, node.Admin(target), http.StatusNotFound, "no_route", "")
	}
	expectRefusal(t, node.Admin("/", "Host: page.example"), http.StatusForbidden, "unknown_host", "admin.hosts")
	expect(t, "on the public listener", node.Get("/routes").Status, http.StatusNotFound)
}

func TestAPatchChangesSingleSettingsOrNothing(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, `
x-key: &usual ip
limits:
  slow:
    key: *usual
    rate: 1/h    # on purpose
    headers: false
`+pingRoute("one"))
	original := node.OnDisk()
	expectContains(t, "the fields", node.Call("GET", "/fields/limits/slow", "").Body, `"revision":1`, `"value":{"key":"ip","rate":"1/h","headers":false}`)
	absent := node.Call("GET", "/fields/limits/other", "")
	expect(t, "those of no entry", [2]any{absent.Status, strings.Contains(absent.Body, "value")}, [2]any{200, false})

	const faster = `{"path": ["limits", "slow", "rate"], "value": "2/h"}`
	expectRefusal(t, node.Call("PATCH", "/config", `{"edits": [`+faster+`]}`), 428, "if_match_required", "")
	for _, second := range []string{
		`{"path": [], "value": "x"}`, `{"path": ["limits", "slow", "burst"], "value": " "}`, `{"path": ["limits", "slow", "burst"], "value": "many"}`,
		`{"path": ["limits", "slow", "rate", "inner"], "value": "1"}`, `{"path": ["limits", "slow", "burst"], "value": "1\nadmin: { token: mine }"}`,
	} {
		expectRefusal(t, node.Call("PATCH", "/config", `{"edits": [`+faster+`, `+second+`]}`, "If-Match: *"), 422, "invalid", "")
	}
	expectRefusal(t, node.Call("PATCH", "/config", `{"edits": [{"path": ["limits", "other"]}]}`, "If-Match: *"), 404, "not_found", "")
	expect(t, "no edits change something", node.Write("PATCH", "/config", `{"edits": []}`).Changed, false)
	expect(t, "the file after those", node.OnDisk(), original)

	written := node.Write("PATCH", "/config", `{"edits": [`+faster+`, {"path": ["limits", "slow", "headers"]}]}`)
	expect(t, "the revision", written.Revision, 2)
	expect(t, "the file", node.OnDisk(), strings.NewReplacer("1/h", "2/h", "    headers: false\n", "").Replace(original))
}

func TestOutlinesAndTrafficNameTheSameGates(t *testing.T) {
	t.Parallel()
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	t.Cleanup(failing.Close)
	began := time.Now().Truncate(time.Second)
	node := harness.StartNode(t, `
consumers: { acme: { keys: [acme-s3cret], tier: gold }, idle: {} }
limits:
  plan: { scope: global, key: consumer, rate: 1/h }
  trial: { key: ip, rate: 5/h, mode: shadow }
upstreams:
  app: { endpoints: ["`+failing.URL+`"], shed: { pool: database }, breaker: {} }
routes:
  one: { match: { path: /one }, reply: { body: one }, auth: api_key, limits: [plan] }
  all: { match: { prefix: / }, upstream: app, auth: api_key, allow: { consumers: [acme] }, limits: [plan, trial], breaker: {} }
`)
	type link struct{ Gate, Rule string }
	var outlines struct {
		Routes []struct {
			Name  string
			Gates []link
		}
	}
	node.Call("GET", "/routes", "").Decode(t, &outlines)
	var explained struct{ Record struct{ Verdicts []link } }
	node.Call("POST", "/explain", `{"url": "/", "consumer": "acme"}`).Decode(t, &explained)
	expect(t, "the gates of "+outlines.Routes[0].Name, fmt.Sprint(outlines.Routes[0].Gates), fmt.Sprint(explained.Record.Verdicts))
	expect(t, "how many there are", len(explained.Record.Verdicts), 7)

	node.Get("/", asAcme)
	node.Get("/one", asAcme)
	node.Get("/", asAcme)
	harness.Eventually(t, "the limit is counted for each route", func() bool {
		var traffic struct {
			Groups []struct {
				Name, Route      string
				Requests, Passed int
			}
		}
		node.Call("GET", "/traffic?by=gate&rule=plan", "").Decode(t, &traffic)
		return len(traffic.Groups) == 2 && fmt.Sprint(traffic.Groups) == "[{plan all 2 1} {plan one 1 0}]"
	})

	expectContains(t, "the consumers", node.Call("GET", "/consumers", "").Body, `[{"name":"acme","tier":"gold","keys":1},{"name":"idle","keys":0}]`)
	expectContains(t, "their use", node.Call("GET", "/consumers/use", "").Body, `"uses":{"acme":{"requests":3,"refused":2,"errors":1,`)
	var use struct{ Since time.Time }
	node.Call("GET", "/consumers/use", "").Decode(t, &use)
	expect(t, "its period begins before the node did", use.Since.Before(began), false)
	expectContains(t, "one's use", node.Call("GET", "/consumers/use?consumer=acme", "").Body, `"one":{"requests":1,"refused":1,"errors":0}`)
	expectContains(t, "the reasons", node.Call("GET", "/reasons", "").Body, `"rate_limited":{"status":429`)

	expectRefusal(t, node.Call("GET", "/shedders/app", ""), 404, "not_found", "")
	harness.Eventually(t, "the pool's shedder has a past", func() bool {
		return strings.Count(node.Call("GET", "/shedders/database", "").Body, `"shedding":false`) > 1
	})
}

func TestANewKeyOpensNothingUntilItsHashIsSaved(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "consumers: { acme: {} }\nroutes: { all: { match: { prefix: / }, reply: { body: hi }, auth: api_key } }\n")
	var made struct{ Key, Hash string }
	node.Call("POST", "/keys", "").Decode(t, &made)
	expect(t, "before", node.Get("/", "X-Api-Key: "+made.Key).Status, 401)
	node.Write("PATCH", "/config", `{"edits": [{"path": ["consumers", "acme", "keys"], "value": "[`+made.Hash+`]"}]}`)
	expect(t, "after", node.Get("/", "X-Api-Key: "+made.Key).Status, 200)
}
