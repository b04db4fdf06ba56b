package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const throttledBody = `{"error":{"message":"Rate limit reached","type":"tokens","code":"rate_limit_exceeded"}}`

func keysUsed(p *harness.Provider) string {
	var keys []string
	for _, call := range p.Calls() {
		keys = append(keys, call.Key)
	}
	return strings.Join(keys, " ")
}

func openModelRoute(upstream, route string) string {
	return modelCallers + fmt.Sprintf("upstreams: { models: { %s } }\nroutes: { models: { match: { prefix: / }, upstream: models, auth: api_key, %s } }\n", upstream, route)
}

func TestAProviderGetsItsOwnKeyAndHostAndNothingOfTheCallers(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	p.Follow("sk-one", harness.Script{Headers: []string{"X-Ratelimit-Remaining-Tokens: 987654", "Openai-Organization: our-org", "Anthropic-Ratelimit-Tokens-Limit: 987654"}})
	const key = "acme-key-0123456789abcdef"
	for _, c := range []struct{ provider, sentIn, keyIn, path, target string }{
		{"openai", "Authorization: Bearer ", "Authorization", chatPath, chatPath},
		{"anthropic", "X-Api-Key: ", "X-Api-Key", "/v1/messages", "/v1/messages"},
		{"azure, models: { m: prod }", "Api-Key: ", "Api-Key", "/openai/deployments/m/chat/completions?api-version=1", "/openai/deployments/prod/chat/completions?api-version=1"},
		{"gemini", "X-Goog-Api-Key: ", "X-Goog-Api-Key", "/v1beta/models/m:generateContent?key=" + key + "&alt=json", "/v1beta/models/m:generateContent?alt=json"},
		{"groq, base_path: /openai/v1", "Authorization: Bearer ", "Authorization", chatPath, "/openai" + chatPath},
	} {
		node := harness.StartNode(t, modelSettings(p, c.provider, tokensAnHour(1000), ""))
		reply := node.Send(http.MethodPost, c.path, chatCall("m"), c.sentIn+key, "Host: ai.example.com", "OpenAI-Project: other", "Cookie: session=1")
		call := p.Last()
		expect(t, c.provider+": the status", reply.Status, http.StatusOK)
		expect(t, c.provider+": where the call went", "http://"+call.Host+call.Target, p.URL+c.target)
		expectContains(t, c.provider+": the key", call.Header.Get(c.keyIn), "sk-one")
		for _, private := range []string{key, "other", "session"} {
			expectLacks(t, c.provider+": the call", fmt.Sprint(call), private)
		}
		for _, private := range []string{"987654", "our-org"} {
			expectLacks(t, c.provider+": the reply", fmt.Sprint(reply.Header), private)
		}
		document, _ := node.Config()
		expectLacks(t, "what the node shows", document+node.Call(http.MethodGet, "/status", "").Body+node.Admin("/metrics").Body+node.Stdout.String(), "sk-one")
	}
}

func TestRoutesMatchOnTheModelAndCanRenameIt(t *testing.T) {
	t.Parallel()
	first, second, app := harness.StartProvider(t), harness.StartProvider(t), harness.StartUpstream(t, "app")
	node := harness.StartNode(t, modelCallers+fmt.Sprintf(`
upstreams:
  first: { endpoints: [%s], llm: { provider: openai } }
  second: { endpoints: [%s], llm: { provider: vllm } }
  app: { endpoints: [%s] }
routes:
  family: { match: { prefix: /v1, model: gpt-* }, upstream: first, auth: api_key, cors: { origins: [https://example.com] } }
  banned: { match: { prefix: /v1, model: gpt-5-pro }, reply: { status: 403, body: too dear } }
  alias: { match: { prefix: /v1, model: [fast, quick] }, upstream: second, model: Qwen/Qwen3-8B }
  own: { match: { prefix: /v1, model: homemade }, upstream: app }
  renamed: { match: { path: /ask, model: cheap }, upstream: second }
  rest: { match: { path: /ask }, rewrite: { path: /v1/chat/completions }, upstream: second }
`, first.URL, second.URL, app.URL))
	expect(t, "a model of the family", callModel(node, chatPath, chatCall("gpt-4o")).Status, http.StatusOK)
	expect(t, "what its provider got", first.Last().Body, chatCall("gpt-4o"))
	expectModelRefusal(t, node.Send(http.MethodPost, chatPath, chatCall("gpt-4o")), http.StatusUnauthorized, "unauthenticated")
	expect(t, "an exact name, in any case", callModel(node, chatPath, chatCall("GPT-5-Pro")).Body, "too dear")

	reply := callModel(node, chatPath, "{ \"seed\" : 12345678901234567890,\n\"model\" : \"quick\" }", "Expect: 100-continue")
	expect(t, "a renamed call", second.Last().Body, "{ \"seed\" : 12345678901234567890,\n\"model\" : \"Qwen/Qwen3-8B\" }")
	expectFields(t, "its record", loggedCall(t, node, reply.RequestID()), map[string]any{"model": "Qwen/Qwen3-8B", "provider": "vllm"})
	callModel(node, "/v1/images/generations", `{"model":"fast"}`)
	expect(t, "a renamed call that is not metered", second.Last().Body, `{"model":"Qwen/Qwen3-8B"}`)
	expect(t, "the body at a plain upstream", callModel(node, chatPath, chatCall("homemade")).Echo(t).Body, chatCall("homemade"))

	expectContains(t, "an unknown model", expectModelRefusal(t, callModel(node, chatPath, chatCall("other")), http.StatusNotFound, "no_route"), "this model")
	expectModelRefusal(t, callModel(node, chatPath, chatCall("fast", `"model":"gpt-5-pro"`)), http.StatusBadRequest, "bad_model_call")
	expectModelRefusal(t, node.Send(http.MethodPost, "/ask", chatCall("cheap"), "Content-Type: text/plain"), http.StatusBadRequest, "bad_model_call")
	preflight := node.Send(http.MethodOptions, chatPath, "", "Origin: https://example.com", "Access-Control-Request-Method: POST")
	expect(t, "a preflight", preflight.Header.Get("Access-Control-Allow-Origin"), "https://example.com")

	expectContains(t, "the explanation", node.MustRun("explain", chatPath, "-d", chatCall("gpt-5-pro")), "banned has a more specific model", "its model is fast or quick")
	node.AwaitIdle()
	expectContains(t, "the status", node.Call(http.MethodGet, "/status", "").Body, `"llm_memory_bytes":0`)
}

func TestAThrottledKeyRestsAndCallsFailOverBeforeTheFirstByte(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	settings := openModelRoute(endpoints(p.URL)+", llm: { provider: openai, api_key: [sk-one, sk-two] }", "")
	node := harness.StartNode(t, settings)
	p.Follow("sk-one", harness.Script{Status: http.StatusTooManyRequests, Body: throttledBody, Headers: []string{"Retry-After: 300"}, Times: 1})
	large := chatCall("m", `"stream":true`, `"user":"`+strings.Repeat("x", 1<<20)+`"`)
	for range 3 {
		expectContains(t, "the stream", callModel(node, chatPath, large).Body, "[DONE]")
	}
	node.Reload(settings + "# an edit\n")
	callModel(node, chatPath, chatCall("m"))
	expect(t, "the keys", keysUsed(p), "sk-one sk-two sk-two sk-two sk-two")
	node.AwaitStderr("account.resting")

	p.Follow("sk-two", harness.Script{Status: http.StatusTooManyRequests, Body: throttledBody, Headers: []string{"Retry-After: 20"}, Times: 1})
	last := callModel(node, chatPath, chatCall("m"))
	expect(t, "the last key's refusal", fmt.Sprint(last.Status, last.Header["Retry-After"], last.Body), "429 [20]"+throttledBody)
	resting := callModel(node, chatPath, chatCall("m"))
	expectModelRefusal(t, resting, http.StatusTooManyRequests, "provider_throttled")
	wait, _ := strconv.Atoi(resting.Header.Get("Retry-After-Ms"))
	expect(t, "the wait is the shortest rest", wait > 0 && wait <= 20_000 && resting.Header.Get("X-Should-Retry") == "true", true)
	expect(t, "the calls while both rest", len(p.Calls()), 6)
	expect(t, "another model", callModel(node, chatPath, chatCall("other")).Status, http.StatusOK)
}

func TestCallsGoWhereThereIsHeadroomAndPastDeadDeployments(t *testing.T) {
	t.Parallel()
	east, west := harness.StartProvider(t), harness.StartProvider(t)
	quota := func(left int) harness.Script {
		return harness.Script{Headers: []string{"X-Ratelimit-Limit-Tokens: 1000000", fmt.Sprint("X-Ratelimit-Remaining-Tokens: ", left), "X-Ratelimit-Reset-Tokens: 3600"}}
	}
	east.Follow("east-key", quota(100))
	west.Follow("west-key", quota(900_000))
	node := harness.StartNode(t, openModelRoute(fmt.Sprintf(
		"endpoints: [%s, { url: %s, api_key: east-key }, { url: %s, api_key: west-key }], llm: { provider: azure }", deadEndpoint(t), east.URL, west.URL), ""))
	for range 10 {
		expect(t, "a call", callModel(node, chatPath, chatCall("m", `"max_tokens":20000`)).Status, http.StatusOK)
	}
	expect(t, "the deployment without room", keysUsed(east), "east-key")
	expectContains(t, "the status", node.Call(http.MethodGet, "/status", "").Body, `"remaining":100,`, `"remaining":900000,`)

	west.Follow("west-key", harness.Script{Status: http.StatusInternalServerError, Times: 1})
	expect(t, "a call that the best deployment fails", callModel(node, chatPath, chatCall("m", `"max_tokens":20000`)).Status, http.StatusOK)
	expect(t, "where it went then", len(east.Calls()), 2)
}

func TestWhatAProviderSaysOfABadKeyStaysWithTheGateway(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	p.Follow("sk-one", harness.Script{Status: http.StatusUnauthorized, Body: `{"error":{"message":"Incorrect API key provided: sk-one"}}`})
	node := harness.StartNode(t, modelSettings(p, "openai", tokensAnHour(1000), ""))
	for range 2 {
		reply := callModel(node, chatPath, chatCall("m"))
		expectModelRefusal(t, reply, http.StatusBadGateway, "provider_key_refused")
		expectLacks(t, "the reply", reply.Body, "sk-one")
		expect(t, "the advice", reply.Header.Get("X-Should-Retry"), "false")
	}
	expect(t, "the use", limitUsed(t, node, "budget", ""), "0")
}

func TestFailoverCrossesProvidersUnlessSomethingWouldBeLost(t *testing.T) {
	t.Parallel()
	for provider, path := range map[string]string{"anthropic": "/v1/messages", "dashscope": "/api/v1/services/aigc/text-generation/generation"} {
		own, spare := harness.StartProvider(t), harness.StartProvider(t)
		node := harness.StartNode(t, modelCallers+fmt.Sprintf(`
limits: { budget: { unit: tokens, rate: 10000/h } }
upstreams:
  own: { endpoints: [%s], llm: { provider: openai, api_key: sk-one } }
  spare: { endpoints: [%s], llm: { provider: %s, api_key: sk-spare, models: { gpt-*: stand-in } } }
routes:
  chat: { match: { prefix: /v1 }, upstream: own, auth: api_key, limits: [budget], fallback: { upstream: spare } }
  direct: { match: { prefix: /direct }, strip_prefix: true, upstream: spare, auth: api_key, limits: [budget] }
`, own.URL, spare.URL, provider))
		own.Follow("sk-one", harness.Script{Status: http.StatusInternalServerError, Body: "down"})
		whole := callModel(node, chatPath, chatCall("gpt-4o"))
		expectContains(t, provider+": the reply", whole.Body, `"chat.completion"`, `"content":"Hello there"`, `"finish_reason":"stop"`, `"total_tokens":40`)
		expect(t, provider+": the call", spare.Last().Target+" "+spare.Last().Key, path+" sk-spare")
		expectFields(t, provider+": the record", loggedCall(t, node, whole.RequestID()), map[string]any{
			"model": "gpt-4o", "provider": provider, "provider_model": "stand-in", "translated": true, "output_tokens": 15,
		})

		lossy := chatCall("gpt-4o", `"logit_bias":{"50256":-100}`)
		expect(t, provider+": a call that only the first can take", callModel(node, chatPath, lossy).Body, "down")
		expect(t, provider+": another API", callModel(node, "/v1/embeddings", `{"model":"e","input":"Hi"}`).Body, "down")
		expectContains(t, provider+": the refusal", expectModelRefusal(t, callModel(node, "/direct"+chatPath, lossy), http.StatusBadRequest, "untranslatable"), "logit_bias")

		own.Follow("sk-one", harness.Script{Status: http.StatusTooManyRequests, Body: throttledBody, Headers: []string{"Retry-After: 300"}})
		for range 2 {
			stream := callModel(node, chatPath, chatCall("gpt-4o", `"stream":true`))
			expectContains(t, provider+": the stream", stream.Body, `"content":"Hello"`, `"content":" there"`, "data: [DONE]\n\n")
			expectLacks(t, provider+": the stream", stream.Body, "total_tokens")
			expect(t, provider+": its mark", stream.Header.Get(fallbackHeader), "provider_throttled")
		}
		expect(t, provider+": the use", limitUsed(t, node, "budget", ""), "120")
	}
}

func TestAModelThatIsListedAsMultimodalIsAskedSoEvenForText(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(p, "dashscope, multimodal: [qwen3-vl-*]", tokensAnHour(1000), ""))
	expectContains(t, "the reply", callModel(node, chatPath, chatCall("qwen3-vl-plus")).Body, "Hello there")
	expectContains(t, "the call", p.Last().Target+p.Last().Body, "/multimodal-generation/", `[{"text":"Say hello"}]`)
}

func TestEachModelCanHaveABreakerWhichAlsoSeesErrorsInStreams(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, openModelRoute(endpoints(p.URL)+", llm: { provider: openai, breaker_per_model: true }, breaker: { failure_count: 2, open_for: 1h }", ""))
	for range 2 {
		reply := callModel(node, chatPath, chatCall("sick", `"stream":true`), "X-Behave: broken")
		expectContains(t, "the stream", reply.Body, "Hello", "server_is_overloaded")
		expectContains(t, "the record", fmt.Sprint(node.Logged(t, reply.RequestID())), "an error within the reply")
	}
	expectModelRefusal(t, callModel(node, chatPath, chatCall("sick")), http.StatusServiceUnavailable, "breaker_open")
	expect(t, "another model", callModel(node, chatPath, chatCall("well")).Status, http.StatusOK)
	expectContains(t, "the status", node.Call(http.MethodGet, "/status", "").Body, `"model_breakers":{"sick":"open"}`)
	node.MustRun("breaker", "open", "models", "--for", "1h")
	expectModelRefusal(t, callModel(node, chatPath, chatCall("well")), http.StatusServiceUnavailable, "breaker_open")
}

func TestBodiesShareABoundedMemoryThatStrangersCannotFill(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, "llm: { max_body: 1MiB, memory: 4MiB }\n"+strings.Replace(openModelRoute(endpoints(p.URL)+", llm: { provider: openai }", ""), "prefix: /", "model: m", 1))
	body := chatCall("m", `"user":"`+strings.Repeat("x", 900<<10)+`"`)
	holds := func(least, most int) func() bool {
		return func() bool {
			var status struct {
				Bytes int `json:"llm_memory_bytes"`
			}
			node.Call(http.MethodGet, "/status", "").Decode(t, &status)
			return status.Bytes >= least && status.Bytes <= most
		}
	}
	slow, err := harness.Link{Address: node.Address}.Dial(t.Context())
	must(t, err)
	_, err = fmt.Fprintf(slow, "POST %s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", chatPath, len(body), body[:len(body)-1])
	must(t, err)
	harness.Eventually(t, "the stranger's body is held", holds(len(body), 1<<20))
	expectModelRefusal(t, node.Send(http.MethodPost, chatPath, body[:200<<10]), http.StatusServiceUnavailable, "overloaded")

	for i := range 3 {
		beginCall(t, node, fmt.Sprint("held-", i), body, "hold")
		p.AwaitCalls(t, i+1)
	}
	expectModelRefusal(t, callModel(node, chatPath, body), http.StatusServiceUnavailable, "overloaded")
	expect(t, "a small call", callModel(node, chatPath, chatCall("m")).Status, http.StatusOK)
	must(t, slow.Close())
	p.Release()
	harness.Eventually(t, "all is given back", holds(0, 0))
}
