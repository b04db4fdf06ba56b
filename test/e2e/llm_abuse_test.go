package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestOneCallersOddCallNeitherRestsTheAccountNorOpensTheBreaker(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, openModelRoute(endpoints(p.URL)+", llm: { provider: openai, api_key: sk-one }, breaker: { failure_count: 1, open_for: 1h }", "model: m"))
	const mistake = `{"error":{"type":"invalid_request_error","code":"context_length_exceeded"}}`
	for _, c := range []struct {
		path, header string
		script       harness.Script
		status       int
	}{
		{"/v1/organization/chat/completions", "X-Any: 1", harness.Script{Status: http.StatusUnauthorized}, http.StatusBadGateway},
		{chatPath, "Anthropic-Beta: oauth", harness.Script{Status: http.StatusUnauthorized}, http.StatusBadGateway},
		{"/v1/fine_tuning/jobs", "X-Any: 1", harness.Script{Status: http.StatusTooManyRequests, Headers: []string{"Retry-After: 300"}}, http.StatusTooManyRequests},
		{chatPath, "X-Any: 1", harness.Script{Status: http.StatusOK, Body: mistake}, http.StatusOK},
	} {
		c.script.Times = 1
		p.Follow("sk-one", c.script)
		expect(t, "the odd call to "+c.path, callModel(node, c.path, chatCall("m"), c.header).Status, c.status)
		node.AwaitIdle()
		expect(t, "a usual call after that to "+c.path, callModel(node, chatPath, chatCall("m")).Status, http.StatusOK)
	}
}

func TestAThrottleWithinAWholeReplyRestsTheAccount(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	p.Follow("sk-one", harness.Script{Status: http.StatusOK, Body: `{"error":{"code":402,"message":"No credit"}}`})
	node := harness.StartNode(t, modelSettings(p, "openrouter", tokensAnHour(1000), ""))
	expectContains(t, "the reply", callModel(node, chatPath, chatCall("m")).Body, "No credit")
	expectModelRefusal(t, callModel(node, chatPath, chatCall("m")), http.StatusTooManyRequests, "provider_throttled")
	expect(t, "the use", limitUsed(t, node, "budget", ""), "0")
}

func TestAnErrorThatQuotesTheProvidersKeyLosesIt(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	p.Follow("long-secret", harness.Script{Status: http.StatusForbidden, Body: `{"error":{"message":"api_key:long-secret is suspended"}}`})
	node := harness.StartNode(t, openModelRoute(endpoints(p.URL)+", llm: { provider: gemini, api_key: long-secret }", ""))
	const body = `{"model":"models/m","content":{}}`
	expect(t, "the error", callModel(node, "/v1beta/models/m:embedContent", body).Body, `{"error":{"message":"api_key:*** is suspended"}}`)
	expect(t, "the call", p.Last().Body, body)
}

func TestACallThatHidesItsUsageIsRefusedByABudgetButNotByAShadow(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(p, "openai", tokensAnHour(1000), ""))
	shadow := harness.StartNode(t, modelSettings(p, "openai", tokensAnHour(1000)+", mode: shadow", ""))
	for _, path := range []string{"/v1/responses", "/v1beta/models/m:generateContent?fields=candidates", "/v1/moderations"} {
		const body = `{"model":"m","background":true}`
		expect(t, "the reason for "+path, callModel(node, path, body).Header.Get("X-Tidegate-Reason"), "unmetered")
		expect(t, path+" under a shadow", callModel(shadow, path, body).Status, http.StatusOK)
	}
}

func TestAWholeReplyThatBreaksOffIsChargedAtLeastWhatPassed(t *testing.T) {
	t.Parallel()
	cutter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000000")
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"`+strings.Repeat("word", 10_000))
	}))
	t.Cleanup(cutter.Close)
	node := harness.StartNode(t, modelSettings(&harness.Provider{URL: cutter.URL}, "openai", tokensAnHour(100_000), ""))
	for i, c := range []struct{ member, used string }{{`"n":1`, "10008"}, {`"max_tokens":9000`, "19015"}} {
		id := fmt.Sprint("cut-", i)
		_, _ = node.Try(http.MethodPost, chatPath, chatCall("m", c.member), asModelCaller, "X-Request-Id: "+id)
		node.Logged(t, id)
		expect(t, "the use with "+c.member, limitUsed(t, node, "budget", ""), c.used)
	}
}
