package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// pricedAtACent makes the stand-in's 25 tokens of input and 15 of output cost 0.25 and 0.30.
const pricedAtACent = "llm: { prices: { gpt-4o: { input: 10000, output: 20000 } } }\n"

func pricedSettings(p *harness.Provider, budget string) string {
	return pricedAtACent + modelSettings(p, "openai", budget, "")
}

// makeMixedCalls has three of gpt-4o reported, one of them streamed; one of an unpriced model estimated; and one refunded.
func makeMixedCalls(p *harness.Provider, node *harness.Node) {
	p.Follow("made-up", harness.Script{Status: http.StatusNotFound, Body: `{"error":{"code":"model_not_found"}}`})
	callModel(node, chatPath, chatCall("gpt-4o"))
	callModel(node, chatPath, chatCall("GPT-4o"))
	callModel(node, chatPath, chatCall("gpt-4o", `"stream":true`))
	callModel(node, chatPath, chatCall("small", `"stream":true`), "X-Behave: silent")
	callModel(node, chatPath, chatCall("made-up"))
	node.AwaitIdle()
}

type seenShare struct {
	Name                       string
	Calls, Estimated, Unpriced int
	Input                      int `json:"input_tokens"`
	Spend                      float64
	FirstToken                 *struct{ P50 float64 } `json:"first_token_ms"`
}

type seenUsage struct {
	Total     seenShare
	Models    struct{ Shares []seenShare } `json:"by_model"`
	Consumers struct{ Shares []seenShare } `json:"by_consumer"`
	Groups    struct{ Shares []seenShare } `json:"by_group"`
}

func awaitModelCalls(t *testing.T, node *harness.Node, query string, calls int) (usage seenUsage) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("the usage has ", calls, " calls for ", query), func() bool {
		if reply := node.Call(http.MethodGet, "/models?"+query, ""); reply.Status == http.StatusOK {
			usage = seenUsage{}
			reply.Decode(t, &usage)
		}
		return usage.Total.Calls == calls
	})
	return usage
}

func TestMetricsCountTokensSpendAndHowCallsWereMetered(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, pricedSettings(p, tokensAnHour(100_000)))
	makeMixedCalls(p, node)
	callModel(node, chatPath, chatCall("small"), "X-Behave: odd")
	node.AwaitIdle()

	const route = `provider="openai",release="default",route="models",upstream="models"}`
	metrics := node.Metrics()
	expectFields(t, "the metrics", metrics, map[string]any{
		`tidegate_llm_tokens_total{consumer="acme",model="gpt-4o",type="input"}`:     75,
		`tidegate_llm_group_tokens_total{group="ml",model="gpt-4o",type="output"}`:   45,
		`tidegate_llm_calls_total{metered_by="reported",model="gpt-4o",` + route:     3,
		`tidegate_llm_calls_total{metered_by="reported",model="small",` + route:      0,
		`tidegate_llm_calls_total{metered_by="refunded",model="(unserved)",` + route: 1,
		`tidegate_llm_first_token_seconds_count{model="gpt-4o",` + route:             1,
		`tidegate_llm_memory_bytes`: 0,
	})
	expect(t, "calls without usage or in an unknown shape",
		metrics[`tidegate_llm_calls_total{metered_by="estimated",model="small",`+route]+metrics[`tidegate_llm_calls_total{metered_by="reserved",model="small",`+route], 2)
	expect(t, "the spend", fmt.Sprintf("%.6f", metrics[`tidegate_llm_spend_total{consumer="acme",model="gpt-4o"}`]), "1.650000")
	for _, absent := range []string{"made-up", `spend_total{consumer="acme",model="small"`, "tidegate_llm_account_limit", "sk-one"} {
		expectLacks(t, "the metrics", node.Admin("/metrics").Body, absent)
	}
}

func TestAnAccountsQuotaAndRestShowInMetricsAndCommands(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, pricedSettings(p, tokensAnHour(100_000)))
	expectContains(t, "before any call", node.MustRun("models"), "No calls since", "not called yet")
	p.Follow("gpt-4o", harness.Script{Headers: []string{"X-Ratelimit-Limit-Tokens: 9000", "X-Ratelimit-Remaining-Tokens: 8960", "X-Ratelimit-Reset-Tokens: 6m0s"}})
	p.Follow("busy", harness.Script{Status: http.StatusTooManyRequests, Headers: []string{"Retry-After: 50"}})
	callModel(node, chatPath, chatCall("gpt-4o"))
	callModel(node, chatPath, chatCall("busy"))
	node.AwaitIdle()

	account := strings.TrimPrefix(p.URL, "http://") + "#1"
	series := func(name, before, model, after string) string {
		return fmt.Sprintf(`tidegate_llm_account_%s{account=%q,%smodel=%q,release="default",%supstream="models"}`, name, account, before, model, after)
	}
	expectFields(t, "the metrics", node.Metrics(), map[string]any{
		series("limit", "", "gpt-4o", `unit="tokens",`): 9000, series("remaining", "", "gpt-4o", `unit="tokens",`): 8960,
		series("resting", `cause="throttled",`, "busy", ""): 1,
	})
	expectLacks(t, "the metrics", node.Admin("/metrics").Body, `unit="requests"`)
	for _, verb := range []string{"models", "upstreams"} {
		expectContains(t, verb, unaligned(node.MustRun(verb)), account, "gpt-4o 0 unknown 8960 of 9000, whole in ", "busy 0 unknown unknown rests for ", "the provider throttled it")
	}
}

func TestSpansOfACallFollowTheGenAIConventionsAndHoldNoText(t *testing.T) {
	t.Parallel()
	p, collector := harness.StartProvider(t), harness.StartCollector(t)
	settings := strings.Replace(pricedSettings(p, tokensAnHour(100_000)), "provider: openai, api_key: sk-one", "provider: azure, api_key: [sk-one, sk-two], models: { smart: gpt-4o }", 1)
	node := harness.StartNode(t, tracingTo(collector.URL)+settings)
	p.Follow("gpt-4o", harness.Script{Status: http.StatusTooManyRequests, Times: 1})
	id := callModel(node, chatPath, chatCall("smart", `"stream":true`, `"max_tokens":50`)).RequestID()
	node.Stop()

	server, attempts := collector.Await(id)
	if len(attempts) != 2 {
		t.Fatalf("the attempts are %+v", attempts)
	}
	expect(t, "the names", attempts[0].Name+", "+attempts[1].Name, "chat, chat gpt-4o")
	expect(t, "the model that was asked for", server.Attributes["gen_ai.request.model"], "smart")
	expectFields(t, "the attempt that was served", attempts[1].Attributes, map[string]any{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "azure.ai.openai", "gen_ai.request.model": "gpt-4o", "gen_ai.request.max_tokens": 50,
		"gen_ai.usage.input_tokens": 25, "gen_ai.usage.output_tokens": 15, "tidegate.metered_by": "reported",
	})
	expectContains(t, "its attributes", fmt.Sprint(attempts[1].Attributes), "gen_ai.response.time_to_first_chunk", "tidegate.spend", "tidegate.account")
	expectLacks(t, "the other spans", fmt.Sprint(server, attempts[0]), "gen_ai.usage")
	for _, text := range []string{"Say hello", "Hello", "sk-one", "sk-two"} {
		expectLacks(t, "the spans", fmt.Sprint(server, attempts), text)
	}
}

func TestUsageOfModelsOutlastsARestart(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, pricedSettings(p, tokensAnHour(100_000)))
	makeMixedCalls(p, node)
	node.Stop()
	node = reviveNode(t, node)

	for _, last := range []string{"last=5m", "last=24h"} {
		usage := awaitModelCalls(t, node, last, 5)
		dearest := usage.Models.Shares[0]
		expect(t, "the dearest model", fmt.Sprint(dearest.Name, " ", dearest.Calls, dearest.Input, dearest.Spend, dearest.FirstToken != nil), "gpt-4o 3 75 1.65 true")
		expect(t, "the others", usage.Models.Shares[1].Name+" "+usage.Models.Shares[2].Name, "small (unserved)")
		expect(t, "the estimated and the unpriced", fmt.Sprint(usage.Total.Estimated, usage.Total.Unpriced), "1 1")
		expect(t, "who spent it", usage.Consumers.Shares[0].Name+" "+usage.Groups.Shares[0].Name, "acme ml")
	}
	expectContains(t, "the command", unaligned(node.MustRun("models")), "\ngpt-4o 3 0 0 75 15 45 1.65 ", " unknown ", "\nacme 5 ", "\nml 5 ", "has no price: 1")
	expectContains(t, "for one model", node.MustRun("models", "--model", "gpt-4o", "--json"), `"total":{"calls":3,`)
	code, _, stderr := node.Run("models", "--last", "48h")
	expectContains(t, "too long a period", fmt.Sprint(code, " ", stderr), "1 ", "minutes for 24h")
}

func TestNATSUsageOfModelsCoversTheFleetAndAccountsShowWithoutIt(t *testing.T) {
	t.Parallel()
	p, bus := harness.StartProvider(t), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	settings := natsAt(bus) + pricedSettings(p, tokensAnHour(100_000))
	a, b := harness.StartNode(t, settings), harness.StartNode(t, settings)
	summaries := bus.Subscribe("tidegate.events.summary")
	callModel(a, chatPath, chatCall("gpt-4o"))
	callModel(b, chatPath, chatCall("gpt-4o"))
	expect(t, "the fleet's spend", awaitModelCalls(t, a, "group=ml", 2).Total.Spend, 1.1)
	expectContains(t, "a summary", fmt.Sprint(summaries.Await(1, "summary")[0].Data), "consumer:acme", "input_tokens:25")

	bus.Kill()
	harness.Eventually(t, "the node misses NATS", func() bool { return a.Metrics()["tidegate_nats_up"] == 0 })
	code, stdout, stderr := a.Run("models")
	expectContains(t, "without NATS", fmt.Sprint("exit ", code, stdout, stderr), "exit 1", "#1", "NATS")
}

func TestWhyExplainAndTailTellOfACallInWords(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, pricedSettings(p, "unit: money, quota: 49.99, per: month"))
	body := chatCall("gpt-4o", `"stream":true`, `"max_tokens":50`)
	id := callModel(node, chatPath, body).RequestID()
	node.AwaitIdle()
	expectContains(t, "why", unaligned(node.MustRun("why", id)), "Model gpt-4o, at openai; chat; streamed; at most 50 tokens of output",
		"Tokens 25 in (5 from the cache) and 15 out, as the provider reported", "Spend 0.55", "First token after", "of 49.99 in money sets aside 1.", "on the account 127.0.0.1:")
	expectContains(t, "explain", unaligned(node.MustRun("explain", chatPath, "--as", "acme", "-d", chatCall("gpt-4o", `"max_tokens":5000`))), "never_fits", "needs 100.")

	other := callModel(node, chatPath, chatCall("other")).RequestID()
	tail := harness.Spawn(t, harness.Command(t, nil, "tail", "--model", "GPT-4o", "-c", node.File))
	harness.Eventually(t, "tail shows the call", func() bool { return strings.Contains(tail.Stdout.String(), "gpt-4o: 25 tokens in, 15 out, spend 0.55") })
	expectLacks(t, "tail", tail.Stdout.String(), other)
}

func TestOperatorsTypeAmountsInALimitsOwnUnit(t *testing.T) {
	t.Parallel()
	p := harness.StartProvider(t)
	node := harness.StartNode(t, strings.Replace(pricedSettings(p, "unit: money, key: consumer, quota: 1, per: month"),
		"limits: { ", "limits: { calls: { rate: 5/s }, words: { unit: tokens, rate: 900/m }, ", 1))
	call := func() int { return callModel(node, chatPath, chatCall("gpt-4o", `"max_tokens":30`)).Status }
	usage := func() string { return unaligned(node.MustRun("limits", "usage", "budget", "acme")) }
	expect(t, "at first", fmt.Sprint(call(), call()), "200 429")
	expectContains(t, "the usage", usage(), "0.55 of 1 in money 0.45 ")

	expectContains(t, "a top-up", node.MustRun("limits", "top-up", "budget", "acme", "2.50"), "by 2.5 in money")
	expectContains(t, "the usage", usage(), "-1.95 of 1 in money 2.95 ")
	expect(t, "after it", call(), http.StatusOK)
	expectContains(t, "an override", node.MustRun("limits", "override", "budget", "acme", "--to", "0.75", "--for", "1h"), "an amount of 0.75 in money")
	expectContains(t, "the usage", usage(), "0.75 in money a month, by an override")
	expectContains(t, "one in tokens", node.MustRun("limits", "override", "words", "--to", "5000", "--for", "1h"), "an amount of 5000 tokens")
	expectContains(t, "the API", node.Call(http.MethodGet, "/limits/budget/usage?key=acme", "").Body, `"unit":"money"`, `"limit":750000`)
	expectContains(t, "the API", node.Call(http.MethodGet, "/limits", "").Body, `"unit":"money"`, `"unit":"tokens"`)

	for command, want := range map[string]string{
		"top-up calls 2.5":                      "calls counts requests, so the amount must be a whole number",
		"override calls --to 0.5 --for 1h":      "must be a whole number",
		"top-up words 0.4":                      "words counts tokens",
		"top-up budget acme 0.0000001":          "out of range",
		"top-up budget acme 2,50":               "is not an amount",
		"override budget --to 2000000 --for 1h": "out of range",
		"override budget --to NaN --for 1h":     "is not a number",
	} {
		code, _, stderr := node.Run(append([]string{"limits"}, strings.Fields(command)...)...)
		expectContains(t, command, fmt.Sprint("exit ", code, " ", stderr), "exit 1", want)
	}
}

func TestDemoHasOneConsumerRunIntoItsTokenBudget(t *testing.T) {
	d := demoSpawn(t).await(t)
	harness.Eventually(t, "the copywriter has had time to spend its burst", func() bool { return len(demoLine.FindAllString(d.Stdout.String(), -1)) >= 5 })
	var shown string
	refusedAndServed := regexp.MustCompile(`(?s)\ntide-reasoner [1-9].*\ncopywriter \d+ [1-9]`)
	harness.Eventually(t, "the copywriter is refused", func() bool {
		_, stdout, _ := runToExit(t, nil, "models", "-c", d.file)
		shown = unaligned(stdout)
		return refusedAndServed.MatchString(shown)
	})
	for _, pattern := range []string{`\nhelpdesk [1-9]\d* 0 0 `, `\nanalyst [1-9]\d* 0 0 `, `#1 .* of 60000`, `#2 .* of 30000`} {
		expect(t, pattern+" is in\n"+shown, regexp.MustCompile(pattern).MatchString(shown), true)
	}
	expectLacks(t, "the usage", shown, "estimated")

	curl := regexp.MustCompile(`curl -i http://\S+?(/v1\S+) -H '(.+)' \\\n +-H '(.+)' \\\n +-d '(.+)'`).FindStringSubmatch(d.Stdout.String())
	reply, err := harness.Link{Address: d.address}.Client(t).Try(http.MethodPost, curl[1], curl[4], curl[2], curl[3])
	must(t, err)
	expectContains(t, "the reply to the curl line", reply.Body, "the tide comes in")
	d.Signal(os.Interrupt)
	d.wantCleanEnd(t)
}
