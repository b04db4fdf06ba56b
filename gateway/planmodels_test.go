package gateway

import "testing"

func TestAMistakeAboutLanguageModelsGetsOneMessage(t *testing.T) {
	const openAI, budget = "llm: { provider: openai }", "limits: { l: { unit: tokens, rate: 1000/m } }"
	for text, cause := range map[string]string{
		file("", "llm: { provider: openai, api_key: hunter2 }", ""):                           "`auth: none` if that is meant",
		file("", openAI+", endpoints: [{ url: a:1, api_key: hunter2 }]", ""):                  "`auth: none` if that is meant",
		file("", "endpoints: [{ url: a:1, api_key: hunter2 }]", ""):                           "needs `llm` on the upstream",
		file("", "llm: { provider: openai, api_key: Bearer hunter2 }", "auth: none"):          "without Bearer",
		file("", "llm: { provider: openai, api_key: [hunter2, hunter2] }", "auth: none"):      "the same as an earlier key",
		file("", "llm: { provider: opnai }", ""):                                              "openai",
		file("", "llm: {}", ""):                                                               `"provider" is missing`,
		file("", "llm: { provider: openai, max_tokens: 5 }", ""):                              "has no effect",
		file("", "llm: { provider: openai, multimodal: m }", ""):                              "has no effect",
		file("", "llm: { provider: anthropic, stream_usage: true }", ""):                      "has no effect",
		file("", "llm: { provider: openai, base_path: openai }", ""):                          "is not a path",
		file("", "llm: { provider: openai, breaker_per_model: true }", ""):                    "needs `breaker`",
		file("", "llm: { provider: openai, models: { a: x, A: y } }", ""):                     "ignore case",
		file("", openAI, "match: { model: gpt-*-mini }"):                                      "before its end",
		file("", openAI, "model: gpt-*"):                                                      "not the name of one model",
		file("", openAI, "free: [v1/models]"):                                                 "is not a path",
		file("", "", "model: m"):                                                              "needs `llm`",
		file(budget, "", "limits: [l]"):                                                       "needs an upstream with `llm`",
		file("limits: { l: { key: model, rate: 1/s } }", "", "limits: [l]"):                   "counts by model",
		file("limits: { l: { unit: money, rate: 1/s } }", openAI, ""):                         "`llm.prices`",
		file("limits: { l: { rate: 1/s, cost: output_tokens } }", openAI, ""):                 "needs `unit: tokens`",
		file("limits: { l: { unit: tokens, quota: 0.5, per: day } }", openAI, ""):             "not a whole number",
		file("limits: { l: { unit: tokens, quota: 10.000, per: day } }", openAI, ""):          "ambiguous",
		file("limits: { l: { unit: money, cost: 1, quota: 2000000, per: day } }", openAI, ""): "to 1000000 in money",
		file("llm: { prices: { m: { input: 1 } } }", openAI, ""):                              `"output" is missing`,
		file(`llm: { prices: { m: { input: "2,50", output: 1 } } }`, openAI, ""):              "with a point for decimals",
		file("llm: { memory: 100MiB }", openAI, ""):                                           "at least 4 times",
	} {
		expectOneMessage(t, text, cause)
	}
}
