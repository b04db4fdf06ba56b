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

func TestCallsAreMeteredAndFailOverWithHTTP2OnBothSides(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	p := harness.StartProviderOver(t, showing(ca.Issue("models.test")))
	node := harness.StartNode(t, "limits: { budget: { unit: tokens, rate: 10000000/h } }\n"+openModelRoute(
		endpoints(p.URL)+", tls: { ca: "+ca.File+", server_name: models.test }, llm: { provider: openai, api_key: [sk-one, sk-two] }", "limits: [budget]"))
	p.Follow("sk-one", harness.Script{Status: http.StatusTooManyRequests, Body: throttledBody, Headers: []string{"Retry-After: 300"}})
	caller := harness.Link{Address: node.Address, HTTP2: true}.Client(t)
	for _, stream := range []string{"false", "true"} {
		reply, err := caller.Try(http.MethodPost, chatPath, chatCall("m", `"stream":`+stream, `"user":"`+strings.Repeat("x", 5<<20)+`"`), asModelCaller)
		must(t, err)
		expectContains(t, "the reply", reply.Body, " there")
	}
	expect(t, "the calls", keysUsed(p)+" "+p.Last().Protocol, "sk-one sk-two sk-two HTTP/2.0")
	expect(t, "the use", limitUsed(t, node, "budget", ""), "80")

	call := beginCall(t, node, "leaver", chatCall("m", `"stream":true`), "pause")
	call.firstLine(t)
	call.leave()
	harness.Eventually(t, "the provider is stopped", func() bool { return p.Abandoned.Load() == 1 })
	awaitLimitUsed(t, node, "budget", "", "89")
}

func TestARefusalThatComesBeforeTheBodyIsReadIsRefunded(t *testing.T) {
	t.Parallel()
	hasty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) }))
	t.Cleanup(hasty.Close)
	node := harness.StartNode(t, modelSettings(&harness.Provider{URL: hasty.URL}, "openai", tokensAnHour(100_000_000), ""))
	for range 3 {
		expect(t, "the status", callModel(node, chatPath, chatCall("m", `"user":"`+strings.Repeat("x", 16<<20)+`"`)).Status, http.StatusRequestEntityTooLarge)
	}
	awaitLimitUsed(t, node, "budget", "", "0")
}

func TestAStreamThatStallsIsCutAndChargedWhatCame(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(p, "openai", tokensAnHour(1000), "idle_timeout: 500ms"))
	_, err := io.ReadAll((<-beginCall(t, node, "stalled", chatCall("m", `"stream":true`), "pause").begun).Body)
	expect(t, "the caller sees the cut", err != nil, true)
	awaitLimitUsed(t, node, "budget", "", "9")
}

func TestACallIsSettledAcrossAReloadAndAnOutageOfRedis(t *testing.T) {
	t.Parallel()
	p, redis := harness.StartProvider(t), harness.RedisAccess{}.Start(t, "appendonly yes", "appendfsync always")
	settings := func(quota int) string {
		return patientRedis(redis) + modelSettings(p, "openai", fmt.Sprintf("scope: global, unit: tokens, quota: %d, per: month", quota), "")
	}
	node := startOnRedis(t, settings(10_000))
	calls := []openCall{
		beginCall(t, node, "over", chatCall("m", `"max_tokens":1000`), "hold"), beginCall(t, node, "under", chatCall("m", `"max_tokens":10`), "hold costly"),
	}
	p.AwaitCalls(t, 2)
	node.Reload(settings(20_000))
	redis.Kill()
	awaitRedis(t, node, false)
	p.Release()
	for _, call := range calls {
		expect(t, "the status", (<-call.begun).StatusCode, http.StatusOK)
	}
	node.AwaitIdle()
	redis.Start()
	awaitRedis(t, node, true)
	awaitLimitUsed(t, node, "budget", "", "340")
}

func TestAFleetSharesAProvidersKeyWithoutShowingIt(t *testing.T) {
	t.Parallel()
	p, rig := harness.StartProvider(t), newFleetRig(t)
	const env = "PROVIDER_KEY=sk-from-env"
	first := harness.StartNode(t, rig.joining()+openModelRoute(endpoints(p.URL)+`, llm: { provider: openai, api_key: "${PROVIDER_KEY}" }`, ""), env)
	second := harness.StartNode(t, rig.joining(), env)
	awaitWholeFleet(t, first, second)
	expect(t, "a call", callModel(second, chatPath, chatCall("m")).Status, http.StatusOK)
	expect(t, "its key", keysUsed(p), "sk-from-env")
	document, _ := second.Config()
	expectLacks(t, "what a node shows", document+second.Call(http.MethodGet, "/status", "").Body+second.Stderr.String(), "sk-from-env")
}

func TestAStreamDoesNotKeepItsCallsBodyInMemory(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, openModelRoute(endpoints(p.URL)+", llm: { provider: openai }", ""), "GOGC=10")
	const calls, size = 12, 8 << 20
	body := chatCall("m", `"stream":true`, `"user":"`+strings.Repeat("x", size)+`"`)
	for i := range calls {
		beginCall(t, node, fmt.Sprint("long-", i), body, "pause").firstLine(t)
	}
	if heap := node.Metrics()["go_memstats_heap_alloc_bytes"]; heap == 0 || heap > calls*size*3/4 {
		t.Errorf("the heap has %.0f bytes", heap)
	}
}
