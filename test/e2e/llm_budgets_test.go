package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestEveryAPIIsChargedWhatItReportsAndPassesUnchanged(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(provider, "openai", tokensAnHour(100_000), ""))
	direct := harness.Link{Address: strings.TrimPrefix(provider.URL, "http://")}.Client(t)
	const streamed, generation = `"stream":true`, "/api/v1/services/aigc/text-generation/generation"
	used := 0
	for _, c := range []struct {
		path, body, header string
		tokens             int
	}{
		{chatPath, chatCall("m"), "", 40},
		{chatPath, chatCall("m", streamed, `"stream_options":{"include_usage":true}`), "", 40},
		{"/v1/responses", `{"model":"m","input":"Hi"}`, "", 40},
		{"/v1/responses", `{"model":"m","input":"Hi","stream":true}`, "", 40},
		{"/v1/messages", chatCall("m", `"max_tokens":500`), "", 40},
		{"/v1/messages", chatCall("m", `"max_tokens":500`, streamed), "", 40},
		{"/v1/embeddings", `{"model":"m","input":"Hi"}`, "", 25},
		{"/v1beta/models/m:generateContent", `{"contents":[{"parts":[{"text":"Hi"}]}]}`, "", 40},
		{"/v1beta/models/m:streamGenerateContent?alt=sse", `{"contents":[{"parts":[{"text":"Hi"}]}]}`, "", 40},
		{generation, `{"model":"m","input":{"prompt":"Hi"}}`, "", 40},
		{generation, `{"model":"m","input":{"prompt":"Hi"}}`, "X-DashScope-SSE: enable", 40},
	} {
		for _, encoding := range []string{"identity", "gzip"} {
			headers := []string{"X-Behave: gzip", "Accept-Encoding: " + encoding}
			if c.header != "" {
				headers = append(headers, c.header)
			}
			want, err := direct.Try(http.MethodPost, c.path, c.body, headers...)
			must(t, err)
			got, what := callModel(node, c.path, c.body, headers...), c.path+" "+c.body+" in "+encoding
			expect(t, "the reply to "+what, got.Body, want.Body)
			expect(t, "the body of "+what, provider.Last().Body, c.body)
			used += c.tokens
			expect(t, "the use after "+what, limitUsed(t, node, "budget", ""), strconv.Itoa(used))
			expectFields(t, what, loggedCall(t, node, got.RequestID()), map[string]any{"model": "m", "input_tokens": 25, "metered_by": "reported"})
		}
	}
	expectLacks(t, "the log", node.Stdout.String()+node.Stderr.String(), "ello")
}

func TestAStreamsUsageIsAskedForAndHiddenOrElseEstimated(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(provider, "openai", tokensAnHour(100_000), ""))
	body := chatCall("m", `"stream":true`, `"max_tokens":1000`)

	reply := callModel(node, chatPath, body, "X-Behave: gzip", "Accept-Encoding: gzip")
	expectContains(t, "the call", provider.Last().Body, `"stream_options":{"include_usage":true}`)
	expectContains(t, "the stream", reply.Body, " there", "data: [DONE]\n\n")
	expectLacks(t, "the stream", reply.Body, `"choices":[]`)
	expect(t, "the use", limitUsed(t, node, "budget", ""), "40")

	reply = callModel(node, chatPath, body, "X-Behave: silent")
	expectFields(t, "a call without usage", loggedCall(t, node, reply.RequestID()), map[string]any{"metered_by": "estimated", "input_tokens": 7, "output_tokens": 3})
	expect(t, "the use", limitUsed(t, node, "budget", ""), "50")

	reply = callModel(node, chatPath, chatCall("m", `"max_tokens":1000`), "X-Behave: odd")
	expectFields(t, "a reply of an unknown shape", loggedCall(t, node, reply.RequestID()), map[string]any{"metered_by": "reserved"})
	expect(t, "the use", limitUsed(t, node, "budget", ""), "1057")

	strict := harness.StartNode(t, modelSettings(provider, "mistral", tokensAnHour(100_000), ""))
	callModel(strict, chatPath, body)
	expect(t, "the call to a provider that does not take the option", provider.Last().Body, body)
}

func TestACallerWhoLeavesStopsTheProviderAndIsChargedOnce(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(provider, "openai", tokensAnHour(100_000), ""))
	used := 0
	for i, c := range []struct {
		behave, stream, by string
		tokens             int
	}{
		{"pause", "true", "estimated", 9},
		{"hold", "true", "estimated", 7},
		{"hold", "false", "reserved", 1007},
	} {
		id := fmt.Sprint("leaver-", i)
		call := beginCall(t, node, id, chatCall("m", `"max_tokens":1000`, `"stream":`+c.stream), c.behave)
		if provider.AwaitCalls(t, i+1); c.behave == "pause" {
			expectContains(t, "the first event, with the rest still to come", call.firstLine(t), "Hello")
		}
		expect(t, "the reservation", limitUsed(t, node, "budget", ""), strconv.Itoa(used+1007))
		call.leave()
		harness.Eventually(t, "the provider is stopped", func() bool { return provider.Abandoned.Load() == int64(i+1) })
		expectFields(t, id, loggedCall(t, node, id), map[string]any{"metered_by": c.by})
		used += c.tokens
		expect(t, "the use after "+id, limitUsed(t, node, "budget", ""), strconv.Itoa(used))
	}
}

func TestTenCallsAtOnceOnTwoNodesWithRedisAdmitThreeUnderEveryKind(t *testing.T) {
	t.Parallel()
	for name, amount := range map[string]string{
		"window": "rate: 1000/h", "bucket": "rate: 1/h, burst: 1000", "quota": "quota: 1000, per: month", "concurrency": "concurrency: 1000",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider, redis := harness.StartProvider(t), harness.StartRedis(t)
			settings := patientRedis(redis) + modelSettings(provider, "openai", "scope: global, key: group, unit: tokens, "+amount, "")
			nodes := []*harness.Node{startOnRedis(t, settings), startOnRedis(t, settings)}
			statuses := make(chan int, 10)
			for i := range cap(statuses) {
				go func() {
					reply, _ := nodes[i%2].Try(http.MethodPost, chatPath, chatCall("m", `"max_tokens":293`), asModelCaller, "X-Behave: hold")
					statuses <- reply.Status
				}()
			}
			for range 7 {
				expect(t, "a call with no room", <-statuses, http.StatusTooManyRequests)
			}
			provider.AwaitCalls(t, 3)
			expect(t, "what is set aside", limitUsed(t, nodes[0], "budget", "ml"), "900")
			provider.Release()
			for range 3 {
				expect(t, "a call with room", <-statuses, http.StatusOK)
			}
			settled := map[bool]string{false: "120", true: "0"}[name == "concurrency"]
			awaitLimitUsed(t, nodes[1], "budget", "ml", settled)
			expect(t, "a call once the rest has been given back", callModel(nodes[1], chatPath, chatCall("m", `"max_tokens":293`)).Status, http.StatusOK)
		})
	}
}

func TestABudgetIsSettledWhileRedisIsDownAndRepaidAfterwards(t *testing.T) {
	t.Parallel()
	provider, redis := harness.StartProvider(t), harness.NewRedis(t)
	node := harness.StartNode(t, patientRedis(redis)+modelSettings(provider, "openai", "scope: global, unit: tokens, quota: 1000, per: month", ""))
	for range 5 {
		expect(t, "a call that fits only if the last was settled", callModel(node, chatPath, chatCall("m", `"max_tokens":600`)).Status, http.StatusOK)
	}
	redis.Start()
	awaitRedis(t, node, true)
	awaitLimitUsed(t, node, "budget", "", "200")
}

func TestEstimatesLockNobodyOutAndACallThatNeverFitsIsToldSo(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	large, small := harness.StartNode(t, modelSettings(provider, "openai", tokensAnHour(50_000), "")), harness.StartNode(t, modelSettings(provider, "openai", tokensAnHour(100), ""))
	image := `{"model":"m","messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("iVBO", 700_000) + `"}}]}]}`
	expect(t, "a 2 MiB image", callModel(large, chatPath, image).Status, http.StatusOK)
	expect(t, "the image arrives whole", provider.Last().Body == image, true)

	never := callModel(small, chatPath, chatCall("m", `"max_tokens":500`))
	expectContains(t, "the message", expectModelRefusal(t, never, http.StatusBadRequest, "never_fits"), "507 tokens", "100 tokens")
	expect(t, "its advice", fmt.Sprint(never.Header["Retry-After"], never.Header["Retry-After-Ms"], never.Header["X-Should-Retry"]), "[] [] [false]")

	expect(t, "a call without a cap", callModel(small, chatPath, chatCall("m")).Status, http.StatusOK)
	expect(t, "one that outruns its reservation", callModel(small, chatPath, chatCall("m"), "X-Behave: costly").Status, http.StatusOK)
	expect(t, "the use", limitUsed(t, small, "budget", ""), "340")
	refused := callModel(small, chatPath, chatCall("m"))
	expectModelRefusal(t, refused, http.StatusTooManyRequests, "rate_limited")
	wait, _ := strconv.Atoi(refused.Header.Get("Retry-After-Ms"))
	expect(t, "the wait is most of an hour", wait > 3_000_000 && wait <= 3_600_000, true)
	expect(t, "the advice on a wait that long", refused.Header.Get("X-Should-Retry"), "false")

	var anthropic struct {
		Type  string
		Error struct{ Type string }
	}
	callModel(small, "/v1/messages", chatCall("m", `"max_tokens":5`)).Decode(t, &anthropic)
	expect(t, "a refusal in Anthropic's shape", fmt.Sprint(anthropic), "{error {rate_limit_error}}")
}

func TestACallThatTheProviderRefusesOrNeverGetsIsRefunded(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	node := harness.StartNode(t, modelSettings(provider, "openai", tokensAnHour(1000)+", cost: 100 + input_tokens", ""))
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
		provider.Follow("sk-one", harness.Script{Status: status, Body: `{"error":{"message":"no"}}`, Times: 1})
		reply := callModel(node, chatPath, chatCall("m"))
		expect(t, "the provider's own reply", fmt.Sprint(reply.Status, reply.Body), fmt.Sprint(status, `{"error":{"message":"no"}}`))
		expectFields(t, "the call", loggedCall(t, node, reply.RequestID()), map[string]any{"metered_by": "refunded", "input_tokens": 0})
	}
	node.Reload(modelSettings(&harness.Provider{URL: deadEndpoint(t)}, "openai", tokensAnHour(1000), ""))
	unreached := callModel(node, chatPath, chatCall("m"))
	expectModelRefusal(t, unreached, http.StatusBadGateway, "upstream_unreachable")
	expect(t, "the use", limitUsed(t, node, "budget", ""), "0")
}

func TestCostsWeighTokensAndPricesGiveBudgetsInMoney(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	node := harness.StartNode(t, modelCallers+fmt.Sprintf(`
llm: { prices: { dear: { input: 1000, output: 2000, cached: 100 }, cheap-*: { input: $0.50, output: 1 } } }
limits:
  weighed: { unit: tokens, key: model, rate: 100000/h, cost: '(input_tokens - cached_tokens + 4 * output_tokens) * (model == "dear" ? 10 : 1)' }
  wallet: { unit: money, quota: 0.10, per: month }
  calls: { rate: 100/h }
upstreams: { models: { endpoints: [%s], llm: { provider: openai } } }
routes: { models: { match: { prefix: / }, upstream: models, auth: api_key, limits: [weighed, wallet, calls] } }
`, provider.URL))
	reply := callModel(node, chatPath, chatCall("dear", `"max_tokens":20`))
	expectFields(t, "the call", loggedCall(t, node, reply.RequestID()), map[string]any{"spend": 0.0505, "cached_tokens": 5})
	expectContains(t, "the policies", reply.Header.Get("Ratelimit-Policy"), `"weighed";q=100000;qu="tokens"`, `"wallet";q=100000;qu="money-millionths"`)
	expect(t, "the caller's own limits", fmt.Sprint(reply.Header["X-Ratelimit-Limit-Tokens"], reply.Header["X-Ratelimit-Remaining-Tokens"], reply.Header["X-Ratelimit-Remaining-Requests"]), "[100000] [99130] [99]")
	expect(t, "the weighed use", limitUsed(t, node, "weighed", "dear"), "800")

	expectModelRefusal(t, callModel(node, chatPath, chatCall("dear", `"max_tokens":30`)), http.StatusTooManyRequests, "quota_exhausted")
	expect(t, "a cheap model", callModel(node, chatPath, chatCall("CHEAP-1", `"max_tokens":30`)).Status, http.StatusOK)
	expect(t, "its weighed use", limitUsed(t, node, "weighed", "cheap-1"), "80")
	expectModelRefusal(t, callModel(node, chatPath, chatCall("other")), http.StatusBadRequest, "unpriced_model")
	expect(t, "the calls that were counted", limitUsed(t, node, "calls", ""), "2")
}

func TestNoCallEscapesABudgetByItsPathOrItsBody(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t)
	node := harness.StartNode(t, "llm: { max_body: 1MiB }\n"+modelSettings(provider, "openai", tokensAnHour(1000), "free: [GET /v1/models*, /v1/moderations]"))
	for _, path := range []string{"/v1/batches", "/v1/models", "/v1/chat/c%6fmpletions", "/v1/chat/completions;x", "/v1/moderations/x", "/v1//moderations"} {
		expectModelRefusal(t, callModel(node, path, chatCall("m")), http.StatusForbidden, "unmetered")
	}
	expectModelRefusal(t, node.Get("/v1/models/../files", asModelCaller), http.StatusBadRequest, "ambiguous_path")
	for body, cause := range map[string]string{
		chatCall("cheap", `"model":"dear"`):                   "model twice",
		chatCall("cheap", `"\u006dodel":"dear"`):              "model twice",
		chatCall("m", `"max_tokens":1`, `"max_tokens":99999`): "max_tokens twice",
		chatCall("m", `"Max_Tokens":99999`):                   "spells max_tokens",
		chatCall("m", `"max_tokens":"99999"`):                 "max_tokens must be a number",
		chatCall("m") + chatCall("dear"):                      "goes on",
		"\uFEFF" + chatCall("m"):                              "byte order mark",
		`{"model":`:                                           "not valid JSON",
		"":                                                    "not a JSON object",
	} {
		expectContains(t, "the refusal of "+body, expectModelRefusal(t, callModel(node, chatPath, body), http.StatusBadRequest, "bad_model_call"), cause)
	}
	expectModelRefusal(t, callModel(node, chatPath, chatCall("m", `"n":10`, `"max_tokens":100`)), http.StatusBadRequest, "never_fits")
	expectModelRefusal(t, callModel(node, chatPath, chatCall("m", `"user":"`+strings.Repeat("x", 1<<20)+`"`)), http.StatusRequestEntityTooLarge, "body_too_large")
	expect(t, "the calls that reached the provider", len(provider.Calls()), 0)

	expect(t, "a free path", node.Get("/v1/models/ft%3Agpt", asModelCaller).Status, http.StatusOK)
	expect(t, "another", callModel(node, "/v1/moderations", `{"input":"Hi"}`).Status, http.StatusOK)
	expect(t, "its key and body", provider.Last().Key+provider.Last().Body, `sk-one{"input":"Hi"}`)
	expect(t, "the use", limitUsed(t, node, "budget", ""), "0")
}
